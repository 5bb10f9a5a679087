"""The programs of tests/c: under sanitizers, on other CPUs, and on exports of the whole library."""

import re

import pytest

from exports import (
    PROGRAM,
    WARNING_FLAGS,
    export_library,
    list_program_patterns,
    list_symbols,
    load_built_in_project,
    parse_isas,
)
from helpers import ROOT, WorkingDirectory, compile_library, require_platform
from ukgen.build import compiler

CONSISTENCY_PROGRAM = ROOT / "tests/c/consistency.c"
# Android has all of these from API level 21 on.
ALLOWED_IMPORTS = re.compile(
    r"malloc|free|madvise|getenv|getauxval|mem(cpy|move|set)|sched_yield|sig(fill|del)set"
    r"|pthread_(atfork|create|join|sigmask|mutex_(init|destroy|lock|trylock|unlock))"
    r"|pthread_cond_(init|destroy|wait|signal|broadcast)|__stack_chk_\w+|_GLOBAL_OFFSET_TABLE_"
)
MAX_STACK_BYTES = 32 * 1024  # As docs/c-api.md states it.


def test_program_calls_every_operator():
    called = set(re.findall(r"\buk_(?:create_)?(\w+)", PROGRAM.read_text()))
    assert load_built_in_project().operators.keys() <= called


@pytest.mark.targets
@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
def test_operators_pass_under_sanitizers(sanitizer, tmp_path):
    # Instrumented SIMD kernels take minutes to compile, and guard pages check those anyway.
    patterns = ["pool__scalar", "vcvt__scalar", "f32_vunary__scalar_tanh", *list_program_patterns()]
    directory = export_library(tmp_path, patterns, single_file=True)
    flags = (f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", *WARNING_FLAGS, "-Ivendor")
    directory.run("cc", *flags, "-c", "vendor/ukgen.c")
    for program in (PROGRAM, CONSISTENCY_PROGRAM):
        directory.run("cc", *flags, "-DSCALE=2", program, "ukgen.o", "-pthread")
        # Older sanitizers cannot start under the widest address randomisation.
        assert parse_isas(directory.run("setarch", "-R", "./a.out").stdout) == {"scalar"}


def build_program(tools, source):
    tree = {**tools.tree, "main.c": source.read_text()}
    main = compiler.compile_source(tools.toolchain, tree, "main.c", ["-DSCALE=1"])
    objects = [main, *compile_library(tools)]
    return compiler.link_objects(tools.toolchain, objects, ["-static", "-pthread"], ".bin")


@pytest.mark.parametrize(
    ("target", "cpu", "best"),
    [
        ("x86_64", "qemu64", "sse2"),
        ("x86_64", "Nehalem", "sse41"),
        ("x86_64", "IvyBridge", "f16c"),
        ("x86_64", "Haswell", "avx2"),
        # The CPU has AVX2, but the operating system would not save its registers.
        ("x86_64", "Haswell,-xsave", "sse41"),
        ("aarch64", "cortex-a53", "neonfp16"),
        ("aarch64", "cortex-a76", "neondot"),
        ("aarch64", "max,sve-default-vector-length=32", "sve neoni8mm"),
        ("armv7", "cortex-r5f", "scalar"),
        ("armv7", "cortex-a8", "neon"),
        ("armv7", "cortex-a15", "neonfp16"),
        ("riscv64", "rv64", "scalar"),
    ],
)
def test_dispatch_on_other_cpus(target, cpu, best, tmp_path):
    tools, chosen = require_platform(target), set()
    for source in (PROGRAM, CONSISTENCY_PROGRAM):
        command = (tools.target.emulator, "-cpu", cpu, build_program(tools, source))
        chosen |= parse_isas(WorkingDirectory(tmp_path).run(*command).stdout)
    best_isas = [tools.project.isas[name] for name in best.split()]
    assert best_isas[0].name in chosen
    assert chosen <= {ancestor.name for isa in best_isas for ancestor in isa.ancestor_isas}


def measure_stack_bytes(directory, *library):
    directory.run("cc", "-Ivendor", "-Dmain=run_operators", "-c", PROGRAM)
    directory.run("cc", ROOT / "tests/c/stack.c", "operators.o", *library, "-pthread")
    report = directory.run("./a.out").stdout
    assert parse_isas(report) - {"scalar"}
    return int(report.rpartition("stack bytes: ")[2])


@pytest.fixture(scope="module")
def whole_export(tmp_path_factory):
    return export_library(tmp_path_factory.mktemp("whole"), single_file=True)


@pytest.mark.targets
def test_whole_single_file_runs_unoptimized(whole_export):
    # The limit is on each frame, so it also covers the kernels that the program does not reach.
    frame_limit = f"-Wframe-larger-than={MAX_STACK_BYTES // 2}"
    whole_export.run("cc", "-O0", *WARNING_FLAGS, frame_limit, "-c", "vendor/ukgen.c")
    assert all(
        name.startswith("uk_")
        for name in list_symbols(whole_export, "ukgen.o", "-g", "--defined-only")
    )
    imports = list_symbols(whole_export, "ukgen.o", "-u")
    assert not [name for name in imports if not ALLOWED_IMPORTS.fullmatch(name)]
    assert measure_stack_bytes(whole_export, "ukgen.o") < MAX_STACK_BYTES


@pytest.mark.targets
def test_whole_library_runs_optimized(whole_export):
    objects = compile_library(require_platform("host"))
    assert measure_stack_bytes(whole_export, *objects) < MAX_STACK_BYTES


@pytest.mark.parametrize("target", ["x86_64", "aarch64", "armv7", "riscv64"])
def test_whole_single_file_is_clean_for_clang(target, whole_export):
    tools = require_platform(target)
    flags = (*tools.target.flags, *WARNING_FLAGS, "-fsyntax-only")
    whole_export.run(*tools.toolchain.command, *flags, "vendor/ukgen.c")
