"""ISA priorities, feature bits and detection."""

import copy
import re

import pytest

from helpers import WorkingDirectory, load_built_in, require_platform
from ukgen.build import compiler
from ukgen.model.errors import UkgenError
from ukgen.render.library import Renderer
from ukgen.spec.project import load_project

# In order of both rank and bit. Programs store these values, so they must never change.
RELEASED = [
    "scalar",
    "neon",
    "rvv",
    "sse2",
    "wasmsimd",
    "neonfp16",
    "sse41",
    "f16c",
    "neondot",
    "sve",
    "avx2",
    "avx512",
    "avx512vnni",
]


@pytest.fixture
def directory(tmp_path):
    directory = WorkingDirectory(tmp_path)
    directory.write("specs/ukgen.yaml", "{name: my, prefix: my}")
    return directory


def add_isa(directory, name, keys, targets="x86_64: {}"):
    text = f"isa: {name}\n{keys}\nvector_bytes: 16\ntargets: {{{targets}}}"
    directory.write(f"specs/isa/{name}.yaml", text)


def read_bits(directory):
    header = Renderer(load_project(directory.path)).render_library()["include/my/isa.h"]
    return {name.lower(): int(bit) for name, bit in re.findall(r"MY_ISA_(\w+) .*<< (\d+)", header)}


def run_program(directory, target, cpu, tree):
    tools = require_platform(target)
    sources = {path: () for path in tree if path.endswith(".c")}
    objects = compiler.compile_sources(tools.toolchain, tree, sources)
    program = compiler.link_objects(tools.toolchain, objects, ["-static"], ".bin")
    return directory.run(tools.target.emulator, "-cpu", cpu, program).stdout


def detect_on_cpu(directory, target, cpu, replacements=()):
    project = load_project(directory.path)
    tree = dict(Renderer(project).render_library())
    for path, old, new in replacements:
        assert old in tree[path]
        tree[path] = tree[path].replace(old, new)
    tree["main.c"] = (
        '#include <stdio.h>\n#include "my.h"\n'
        'int main(void) { return printf("%llu", (unsigned long long) my_detected_isas()) < 0; }\n'
    )
    mask = int(run_program(directory, target, cpu, tree))
    return {name for name, isa in project.isas.items() if mask >> isa.bit & 1}


def test_adding_an_isa_changes_no_bit(directory):
    bits = read_bits(directory)
    assert [bits[name] for name in RELEASED] == list(range(13))
    for name in ("middle", "aaa", "zzz", "avx2"):
        add_isa(directory, name, "extends: sse2")
        previous, bits = bits, read_bits(directory)
        assert previous.items() <= bits.items()
    assert len(set(bits.values())) == len(bits)


def test_colliding_default_bits_are_made_distinct(directory):
    for index in range(32):
        add_isa(directory, f"own{index}", "extends: sse2")
    assert {bit for name, bit in read_bits(directory).items() if "own" in name} == {*range(32, 64)}
    add_isa(directory, "own32", "extends: sse2")
    with pytest.raises(UkgenError, match="at most 32 ISAs"):
        load_project(directory.path)


def test_priority_defaults_to_depth_then_name(directory):
    add_isa(directory, "mine", "extends: sse41")
    add_isa(directory, "first", "extends: sse2\npriority: 1000")
    ranked = [name for name in load_project(directory.path).isas if name in (*RELEASED, "mine")]
    assert ranked == [*RELEASED[:8], "mine", *RELEASED[8:]]
    assert list(load_project(directory.path).isas)[-1] == "first"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("extends: [sse2, avx3]", 'unknown ISA "avx3"'),
        ("extends: [sse2, mine]", "mine extends itself"),
        ("priority: 40\nextends: avx2", "must exceed that of the parent avx2 (40)"),
        ("bit: 3", "needs a bit from 32 to 63"),
        ("bit: 64", "needs a bit from 32 to 63"),
        ("bit: 40", "bit 40 already belongs to earlier"),
    ],
)
def test_invalid_isa_is_reported_with_its_line(directory, keys, message):
    add_isa(directory, "earlier", "bit: 40")
    add_isa(directory, "mine", keys)
    with pytest.raises(UkgenError, match=rf"^specs/isa/mine\.yaml:2: .*{re.escape(message)}"):
        load_project(directory.path)


def test_x86_detection_reads_subleaves_and_requires_every_parent(directory):
    # CPUID leaf 13: EAX bit 1 is SSE state in subleaf 0, and XSAVEC, which Haswell lacks, in 1.
    for name, subleaf in (("state", 0), ("xsavec", 1)):
        detect = f"x86_64: {{detect: 'cpuid_subleaf_has(13, {subleaf}, EAX, 1)'}}"
        add_isa(directory, name, "extends: sse2", detect)
    add_isa(directory, "both", "extends: [state, sse41]")
    add_isa(directory, "partial", "extends: [state, xsavec]")
    detected = detect_on_cpu(directory, "x86_64", "Haswell")
    assert detected & {"state", "xsavec", "both", "partial"} == {"state", "both"}
    ancestors = load_project(directory.path).isas["both"].ancestor_isas
    assert sorted(map(str, ancestors)) == ["both", "scalar", "sse2", "sse41", "state"]


@pytest.mark.parametrize(("cpu", "expected"), [("max", True), ("cortex-a76", False)])
def test_arm_detection_reads_hwcap2(directory, cpu, expected):
    add_isa(directory, "i8mm", "extends: neon", "aarch64: {detect: hwcap2_has(13)}")
    assert ("i8mm" in detect_on_cpu(directory, "aarch64", cpu)) is expected


# QEMU has no RVV 0.7.1. These replace the system call, and request a vtype that is reserved in 1.0.
NO_HWPROBE = ("src/cpu/riscv.h", '"ecall"', '"li a0, -38"')
HWPROBE_WITH_V = ("src/cpu/riscv.h", '"ecall"', '"li a1, 4; sd a1, 8(a0); li a1, 1; li a0, 0"')
HWPROBE_WITHOUT_V = ("src/cpu/riscv.h", '"ecall"', '"li a0, 0"')
RESERVED_VTYPE = ("src/cpu/riscv.h", "(0xC0L)", "(0x1C0L)")


@pytest.mark.parametrize(
    ("cpu", "replacements", "expected"),
    [
        ("rv64", [], False),
        ("rv64,v=true", [], True),
        ("rv64,v=true", [NO_HWPROBE], True),
        ("rv64,v=true", [NO_HWPROBE, RESERVED_VTYPE], False),
        ("rv64,v=true", [HWPROBE_WITH_V, RESERVED_VTYPE], True),
        ("rv64,v=true", [HWPROBE_WITHOUT_V], False),
    ],
)
def test_rvv_detection_requires_version_1_0(directory, cpu, replacements, expected):
    assert ("rvv" in detect_on_cpu(directory, "riscv64", cpu, replacements)) is expected


@pytest.mark.parametrize("built_in_header", ["common.h", "sse2.h"])
def test_project_primitive_takes_precedence_over_later_built_in(directory, built_in_header):
    definition = "UK_INLINE vf32 cube_f32(vf32 v) {{ return {}; }}\n".format
    directory.write("templates/simd/sse2.h", definition("own"))
    directory.write(f"later/simd/{built_in_header}", definition("later"))
    project = load_project(directory.path)
    own, *built_in_directories = project.template_directories
    project = copy.replace(
        project, template_directories=(own, directory.path / "later", *built_in_directories)
    )
    header = Renderer(project).render_primitives(project.isas["sse2"])["src/simd/sse2.h"]
    assert re.findall(r"cube_f32\(.* return (\w+)", header) == ["own"]


@pytest.mark.parametrize(("cpu", "expected"), [("max", True), ("cortex-a76", False)])
def test_neoni8mm_detection(directory, cpu, expected):
    assert ("neoni8mm" in detect_on_cpu(directory, "aarch64", cpu)) is expected


def test_dispatch_never_picks_avxvnni():
    """No emulator runs it, and its kernels have not run on hardware."""
    rules = [rule for family in load_built_in()[0].families.values() for rule in family.rules]
    assert [rule.kernel.name for rule in rules if rule.kernel.isa.name == "avxvnni"] == []


def test_require_run_exempts_only_compiled_kernels_of_the_named_isa(project):
    target = require_platform("host").target.name
    for name, support in (("absent", "detect: '0'"), ("unbuilt", "condition: '0'")):
        add_isa(project, name, "extends: scalar", f"{target}: {{{support}}}")
        project.edit(f"specs/isa/{name}.yaml", "vector_bytes: 16", "vector_bytes: 4")
        project.write(f"templates/simd/{name}.h", '#include "scalar.h"\n')
        project.add_variant(f"{{isa: {name}}}")
    command = "verify", "--require-run", "scalar"
    project.ukgen(*command, "absent", "--exempt", "absent")
    assert (
        "absent_u2 did not" in project.ukgen(*command, "absent", "--exempt=sse2", status=1).stderr
    )
    error = project.ukgen(*command, "unbuilt", "--exempt", "unbuilt", status=1).stderr
    assert "unbuilt_u2 did not run" in error
    assert 'Did you mean "absent"' in project.run_expecting_error(*command, "--exempt", "absnt")
    assert "needs --require-run" in project.run_expecting_error("verify", "--exempt", "absent")


@pytest.mark.parametrize("location", ["primitive", "shared block", "header"])
def test_project_function_may_have_name_of_later_primitive(project, location):
    # Built-in code calls the first two, and only some ISAs have the third.
    definitions = """
UK_INLINE vf32 horner_step(vf32 a, vf32 b) { return mul_f32(a, b); }
UK_INLINE vf32 exp_f32(vf32 a, vf32 b) { return horner_step(a, b); }
UK_INLINE vf32 dot4_lane_s8(vf32 a, vf32 b) { return exp_f32(a, b); }
"""
    template = "templates/scale/kernel.c.j2"
    project.edit(template, "mul_f32(", "dot4_lane_s8(")
    if location == "primitive":
        project.write("templates/simd/common.h", definitions)
    else:
        project.write("templates/scale/outer.h", '#include "inner.h"\n')
        project.write("templates/scale/inner.h", definitions)
        block = '#include "outer.h"' if location == "header" else definitions
        project.write(
            template, f"{{% call shared() %}}\n{block}\n{{% endcall %}}\n{project.read(template)}"
        )
    project.write(
        "specs/more.yaml", "{extend: vunary, variants: [{isa: scalar, algorithm: exp, vectors: 1}]}"
    )
    results = project.verify("f32_scale__scalar", "vunary__scalar_exp_u1")
    assert [each["status"] for each in results.values()] == ["passed"] * 2
