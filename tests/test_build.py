import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import UKGEN, require_platform
from ukgen import cache, kernels
from ukgen.build.compiler import compile_sources, link_objects
from ukgen.build.toolchain import find_host_toolchain

KERNEL_NAME = "my_f32_scale__scalar_u2"


@pytest.fixture
def count_compilations(project, tmp_path, monkeypatch):
    """Gives the project an empty cache and a compiler that logs. Returns a counter of its log."""
    project.write("cc", f'#!/bin/sh\necho "$@" >> "{tmp_path}/log"\nexec cc "$@"\n')
    (project.path / "cc").chmod(0o755)
    monkeypatch.setenv("CC", "./cc")
    monkeypatch.setenv("UKGEN_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: (tmp_path / "log").read_text().count("-c src/scale/f32_scalar.c")


def test_cache_key_covers_each_compilation_input(project, count_compilations):
    def count_new_compilations(**options):
        before = count_compilations()
        project.ukgen("build", KERNEL_NAME, **options)
        return count_compilations() - before

    project.ukgen("build", KERNEL_NAME)
    assert count_new_compilations() == 0
    project.edit("templates/scale/kernel.c.j2", "x%s, scale", "scale, x%s")
    assert count_new_compilations() == 1
    project.write(
        "templates/simd/scalar.h", "UK_INLINE vf32 mul_f32(vf32 a, vf32 b) { return b * a; }\n"
    )
    assert count_new_compilations() == 1
    assert count_new_compilations(env={"CFLAGS": "-O1"}) == 1
    project.edit("cc", "exec", "# another version\nexec")
    assert count_new_compilations() == 1


def test_damaged_products_are_rebuilt(project, count_compilations, tmp_path):
    project.verify(KERNEL_NAME)
    for path in (tmp_path / "cache/store").iterdir():
        if path.suffix != ".key":
            os.truncate(path, path.stat().st_size // 2)
    assert project.verify(KERNEL_NAME)[KERNEL_NAME]["status"] == "passed"
    assert count_compilations() == 2


def test_concurrent_runs_share_cold_cache(project, count_compilations):
    shutil.rmtree(project.path / "generated")
    runs = [
        subprocess.Popen([*UKGEN, "verify"], cwd=project.path, stdout=subprocess.DEVNULL)
        for _ in range(3)
    ]
    assert [run.wait() for run in runs] == [0, 0, 0]
    project.ukgen("generate", "--check")


def test_compile_error_names_kernel_and_template(project):
    project.add_variant("{isa: scalar, vectors: 1}")
    project.edit(
        "templates/scale/kernel.c.j2",
        "splat_f32(factor);",
        "splat_f32({{ 'oops' if vectors == 2 else 'factor' }});",
    )
    error = project.run_expecting_error("verify", "scalar")
    assert error.startswith(
        f"{KERNEL_NAME} does not compile. It comes from templates/scale/kernel.c.j2"
    )
    assert "oops" in error


MACRO_TEMPLATE = """\
{% macro get_operand() %}factor{% endmacro %}
{% macro declare_helper() %}
  {% call shared() %}
    #include "scale/helper.h"
    UK_INLINE float get_factor(float factor) {
      return factor; // shared
    }
  {% endcall %}
{% endmacro %}
{% macro scale(x) -%}
  mul_f32({{ x }},
          splat_f32(get_factor(factor))) /* macro */
{%- endmacro %}
"""
KERNEL_TEMPLATE = """\
{% from "loops.j2" import strips %}
{% from "scale/macros.j2" import declare_helper, get_operand, scale %}
{{ declare_helper() }}
{% if get_operand() == "factor" %}(void) factor; /* condition */{% endif %}

{% call(vs) strips("i", "count", f32, vectors) %}
  {% for v in vs %}
    const vf32 x{{ v }} = {{ v.load(T, "input") }}; // call
    {{ v.store(T, "output", scale("x%s" % v)|trim) }}
  {% endfor %}
{% endcall %}
"""


@pytest.mark.parametrize(
    ("file", "old", "expected_lines"),
    [
        ("kernel.c.j2", "// call", ["kernel.c.j2:8", "loops.j2", "kernel.c.j2:6"]),
        ("kernel.c.j2", "/* condition */", ["kernel.c.j2:4"]),
        ("macros.j2", "// shared", ["macros.j2:6"]),
        ("macros.j2", "factor))) /* macro */", ["macros.j2:12", "kernel.c.j2:9"]),
        ("helper.h", "// header", ["helper.h:2"]),
        ("hand.c", "// source", ["hand.c:3"]),
    ],
)
def test_compile_error_names_template_line(project, file, old, expected_lines):
    files = {
        "kernel.c.j2": KERNEL_TEMPLATE,
        "macros.j2": MACRO_TEMPLATE,
        "helper.h": "#pragma once\n// header\n",
        "hand.c": "void scale(size_t count, const float* input, float* output, float factor) {\n"
        "  while (count--) output[count] = input[count] * factor;\n  // source\n}\n",
    }
    new = "oops)))" if "macro" in old else "int y = oops;"
    for name, text in files.items():
        project.write(f"templates/scale/{name}", text.replace(old, new))
    project.add_variant("{isa: scalar, vectors: 1, source: scale/hand.c, symbol: scale}")
    error = project.run_expecting_error("verify", "scalar")
    lines = [line for line in error.splitlines() if line.startswith("templates/")]
    assert lines[0].startswith(f"templates/scale/{expected_lines[0]}: error: ")
    assert "oops" in lines[0]
    for line, expected in zip(lines, expected_lines, strict=False):
        assert expected in line
    assert len(lines) >= len(expected_lines)


def test_missing_compiler_gives_one_line_error(project):
    assert project.run_expecting_error("verify", env={"CC": "no-such-cc"}).splitlines() == [
        'the C compiler "no-such-cc" was not found. Install gcc or clang, or set CC.'
    ]


def test_unparsable_cflags_give_error(project):
    assert project.run_expecting_error("build", env={"CFLAGS": "-D'x"}).startswith(
        "cannot read CFLAGS"
    )


def test_cross_build_ignores_host_machine_options(project):
    require_platform("riscv64")
    project.ukgen("build", "scalar", "--target", "riscv64", env={"CFLAGS": "-march=native"})


def test_generate_keeps_files_on_full_disk(project):
    before = project.read_files()
    project.edit("templates/scale/kernel.c.j2", "x%s, scale", "scale, x%s")
    assert (
        "File too large"
        in project.run(
            "sh", "-c", 'ulimit -f 1; exec "$@"', "sh", *UKGEN, "generate", status=2
        ).stderr
    )
    assert project.read_files() == before
    project.ukgen("generate")


def test_trim_evicts_least_recently_used(tmp_path, monkeypatch):
    monkeypatch.setenv("UKGEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 150_000)
    for age, key in enumerate("abc"):
        os.utime(
            cache.store_entry(key, key.encode() * 100_000, ".o"), (0, time.time() - 10_000 * age)
        )
    cache.trim_store()
    assert [bool(cache.fetch_entry(key)) for key in "abc"] == [True, False, False]


def test_trim_keeps_foreign_files(tmp_path, monkeypatch):
    monkeypatch.setenv("UKGEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 0)
    names = ["scratch/tmp12345678/data", "store/notes", "store/id.key", f"store/{'0' * 40}.o"]
    foreign_files = {tmp_path / name for name in [*names, "store/directory/data", "data"]}
    for path in foreign_files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("user data")
    cache.store_entry("key", b"product", ".o")
    with cache.create_scratch_directory() as scratch:
        Path(scratch, "product.o").touch()
        for path in tmp_path.rglob("*"):
            os.utime(path, (0, 0))
        cache.trim_store()
        assert set(filter(Path.is_file, tmp_path.rglob("*"))) == foreign_files


def test_external_headers_invalidate_objects_and_libraries(tmp_path, monkeypatch):
    first_directory, second_directory = tmp_path / "first", tmp_path / "second #$ directory"
    for directory in (first_directory, second_directory):
        directory.mkdir()
    monkeypatch.setenv("UKGEN_CACHE_DIR", str(tmp_path / "cache"))
    toolchain = find_host_toolchain(f"-I{first_directory}", "-isystem", str(second_directory))
    tree = {"gain.c": "#include <gain.h>\nint get_gain(void) { return GAIN; }\n"}

    def build_library():
        objects = compile_sources(toolchain, tree, {"gain.c": ()})
        return link_objects(toolchain, objects, ["-shared"], ".so")

    for gain, directory in enumerate([second_directory, second_directory, first_directory]):
        (directory / "gain.h").write_text(f"#define GAIN {gain}\n")
        assert cache.fetch_entry("library") is None
        library = cache.fetch_or_build("library", build_library)
        assert ctypes.CDLL(library).get_gain() == gain
        # An entry is valid once it is built at least one clock tick after the header changed.
        wait_until(
            lambda: cache.fetch_or_build("library", build_library) == cache.fetch_entry("library")
        )


def test_read_only_cache_works_only_if_warm(project, count_compilations, tmp_path):
    # Permissions apply to root only without these capabilities.
    launcher = ["setpriv", "--bounding-set=-dac_override,-fowner"] if os.geteuid() == 0 else []
    script = f"from ukgen import kernels; kernels.load('{KERNEL_NAME}')"
    commands = [[*UKGEN, "verify", KERNEL_NAME], [sys.executable, "-c", script]]
    for command in commands:
        project.run(*command)
    project.run("chmod", "-R", "a-w", tmp_path / "cache")
    try:
        for command in commands:
            project.run(*launcher, *command)
        project.edit("templates/scale/kernel.c.j2", "x%s, scale", "scale, x%s")
        project.run(*launcher, *UKGEN, "generate")
        assert "Set UKGEN_CACHE_DIR" in project.run(*launcher, *commands[0], status=2).stderr
    finally:
        project.run("chmod", "-R", "u+w", tmp_path / "cache")


def test_noexec_cache_gives_clear_error(project, tmp_path, monkeypatch):
    monkeypatch.setenv("UKGEN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(os, "statvfs", lambda path: SimpleNamespace(f_flag=os.ST_NOEXEC))
    with pytest.raises(cache.CacheError, match=r"mounted noexec\. Set UKGEN_CACHE_DIR"):
        kernels.load(KERNEL_NAME, project.path)


def test_unusable_cache_gives_clear_error_from_operators(tmp_path):
    (tmp_path / "file").touch()
    script = "import numpy as np; from ukgen import ops; ops.exp(np.float32([1]))"
    environment = os.environ | {"UKGEN_CACHE_DIR": str(tmp_path / "file")}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert b"CacheError: cannot use the cache directory" in result.stderr.splitlines()[-1]


def list_processes_in(directory):
    commands = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == directory:
                commands.append((process / "cmdline").read_text())
        except OSError:
            continue
    return commands


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_verify_leaves_no_process(project, signal_number):
    project.edit(
        "templates/scale/kernel.c.j2",
        "const vf32 scale",
        "for (volatile int go = 1; go;) {}\nconst vf32 scale",
    )
    run = subprocess.Popen(
        [*UKGEN, "verify"],
        cwd=project.path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(
        lambda: any("servers.native" in command for command in list_processes_in(project.path))
    )
    run.send_signal(signal_number)
    assert "Traceback" not in run.communicate()[1]
    assert run.returncode == (130 if signal_number == signal.SIGINT else -signal_number)
    wait_until(lambda: not list_processes_in(project.path))


# Sends SIGKILL before the Nth rename to a matching path. Every file is written by a rename.
KILL_BEFORE_RENAME = """
import itertools, os, signal, sys
from ukgen.cli import main
renames, parent = itertools.count(1), os.getpid()
def audit_hook(event, arguments):
    if event == "os.rename" and sys.argv[1] in str(arguments[1]) and next(renames) == int(sys.argv[2]):
        os.kill(parent, signal.SIGKILL)
sys.addaudithook(audit_hook)
main(sys.argv[3:])
"""


@pytest.mark.parametrize(
    ("path_part", "rename_index", "command"),
    [
        ("generated", 3, ["generate"]),
        (".o", 1, ["build", "scalar"]),
        (".key", 2, ["build", "scalar"]),
        ("tuning", 1, ["tune", "scale", "u1", "--write"]),
        ("generated", 2, ["tune", "scale", "u1", "--write"]),
    ],
)
def test_command_is_atomic_under_sigkill(
    project, count_compilations, monkeypatch, path_part, rename_index, command
):
    monkeypatch.setenv("UKGEN_MAX_ISA", "scalar")
    delay_loop = "for (volatile int i = 0; i < 100000 * {{ vectors - 1 }}; i++) {}\n"
    project.edit("templates/scale/kernel.c.j2", "const vf32 scale", delay_loop + "const vf32 scale")
    project.edit("specs/scale.yaml", "search:", "search:\n  - {isa: scalar, vectors: 1}")
    sources = project.read_files("specs") | project.read_files("templates")
    project.run(
        "python",
        "-c",
        KILL_BEFORE_RENAME,
        path_part,
        rename_index,
        *command,
        status=-signal.SIGKILL,
    )
    wait_until(lambda: not list_processes_in(project.path))
    assert sources.items() <= project.read_files(".").items()
    assert project.verify(KERNEL_NAME)[KERNEL_NAME]["status"] == "passed"
    project.ukgen("generate", "--check")
