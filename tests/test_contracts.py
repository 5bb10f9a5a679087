"""The sweeps, the kernel, the reference and dispatch interpret a spec identically."""

import pytest

from helpers import require_platform
from ukgen.build import compiler

SPEC = "specs/scale.yaml"
TEMPLATE = "templates/scale/kernel.c.j2"
NAME = "my_f32_scale__scalar_u2"
FACTOR = "  factor: {type: f32, value: 1.5, sweep: [0, -0.25]}\n"


def get_status(project, name=NAME):
    return project.verify(name, status=None)[name]["status"]


def get_chosen_kernel(project, count):
    """The name of the plain C kernel that the exported library picks, or "none"."""
    project.ukgen("export", ".", "scalar", "--single-file")
    project.write(
        "main.c",
        '#include <stdio.h>\n#include "my.c"\nint main(void) {'
        f"const char* name = my_f32_scale_choose(my_usable_isas(), {count}, 1).name;"
        'return puts(name ? name : "none") < 0; }',
    )
    project.run("cc", "main.c")
    return project.run("./a.out").stdout.strip()


@pytest.mark.parametrize("key", ["when", "requires"])
def test_dispatch_evaluates_a_knob_derived_from_arguments(project, key):
    project.edit(SPEC, FACTOR, FACTOR + "knobs:\n  total: {type: size, value: count * 3}\n")
    project.add_variant(f"{{isa: scalar, vectors: 1, {key}: total % 2 == 0}}")
    assert [get_chosen_kernel(project, count)[-2:] for count in (4, 5)] == ["u1", "u2"]


@pytest.mark.parametrize("other", ["more.yaml", "zzz.yaml"])
def test_instead_of_replaces_a_kernel_from_any_file(project, other):
    line = "extend: scale\nvariants:\n  - {{isa: scalar, vectors: {}}}\n".format
    project.write(f"specs/{other}", line(3))
    project.write("specs/tuning/scale.yaml", line("4, instead_of: my_f32_scale__scalar_u3"))
    assert get_chosen_kernel(project, 100) == "my_f32_scale__scalar_u4"


def test_sweeps_with_one_name_both_run(project):
    project.edit(SPEC, FACTOR, FACTOR + "sweeps:\n  factor: {count: 77}\n")
    assert get_status(project) == "passed"
    template = project.read(TEMPLATE)
    for fault in ("factor == -0.25f && count == 3", "count == 77"):
        project.write(TEMPLATE, f"if ({fault}) return;\n{template}")
        assert project.verify(NAME, status=1)[NAME]["failure"]["sweep"] == "factor"


def test_float_setting_accepts_a_fraction(project):
    project.edit(SPEC, "{vectors: 2}", "{vectors: 2, slack: 1.0}")
    project.add_variant("{isa: scalar, vectors: 1, factor: 0.5, slack: 0.25}")
    assert get_status(project, "my_f32_scale__scalar_u1") == "passed"


@pytest.mark.parametrize(
    ("argument", "in_c", "in_python"),
    [
        ("extra: {type: f16, value: 1.5}", "extra == 0x3E00", "case.extra == 1.5"),
        (
            f"extra: {{type: u64, value: {2**63 + 1}}}",
            "extra == (1ull << 63) + 1",
            "case.extra > 0",
        ),
        ("algorithm: {type: s8, value: -3}", "algorithm == -3", "case.algorithm == -3"),
    ],
)
def test_kernel_and_reference_see_the_same_scalar(project, argument, in_c, in_python):
    project.edit(SPEC, FACTOR, f"{FACTOR}  {argument}\n")
    project.edit(TEMPLATE, "const vf32 scale", f"if (!({in_c})) return;\nconst vf32 scale")
    project.edit("specs/scale.py", "    product =", f"    assert {in_python}\n    product =")
    assert get_status(project) == "passed"


def test_an_argument_may_be_fixed_at_the_vector_length(project):
    project.edit(SPEC, "{unroll: vectors * lanes}", "{unroll: vectors * lanes, count: lanes}")
    assert "count == 1" in project.ukgen("show", NAME).stdout
    assert "count == (lanes)" in project.ukgen("show", "scale__sve").stdout


def test_include_resolves_relative_to_the_template(project):
    project.write("templates/shared/one.h", "#define ONE 1\n")
    include = '{% call shared() %}\n#include "one.h"\n{% endcall %}\nif (!ONE) return;\n'
    project.write("templates/shared/kernel.c.j2", include + project.read(TEMPLATE))
    project.add_variant("{isa: scalar, vectors: 1, template: shared/kernel.c.j2}")
    assert get_status(project, "my_f32_scale__scalar_u1") == "passed"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{in: T,", "{range: [10, 1], in: T,", "the range of input holds no f32"),
        ("{out: T,", "{in_place: input, out: f16,", "their elements differ in size"),
    ],
)
def test_invalid_buffer_is_rejected(project, old, new, message):
    project.edit(SPEC, old, new)
    assert message in project.run_expecting_error("verify", "scalar")


def test_unknown_argument_in_extension_sweep_is_rejected(project):
    project.write(
        "specs/more.yaml",
        "extend: scale\nalgorithms:\n  big: {sweeps: {big: {cuont: 999}}}\n"
        "variants:\n  - {isa: scalar, algorithm: big}\n",
    )
    assert project.run_expecting_error("generate").startswith("specs/more.yaml:3: ")


def test_failure_includes_only_its_own_output(project):
    logging = (
        '__builtin_printf("count %zu of many\\n", count), fflush(0);\nif (count == 16) return;\n'
    )
    shared = "{% call shared() %}\n#include <stdio.h>\n{% endcall %}\n"
    project.edit(TEMPLATE, "const vf32 scale", f"{shared}{logging}const vf32 scale")
    problem = project.verify(NAME, status=1)[NAME]["failure"]["problem"]
    assert problem.splitlines()[1:] == ["count 16 of many"]


def test_pytest_reports_stale_generated_directory(project):
    project.ukgen("generate")
    project.add_variant("{isa: scalar, vectors: 1}")
    assert "Run: ukgen generate" in project.run("pytest", "-xk", NAME, status=1).stdout
    report = project.run("pytest", "--ukgen-target", "arm", status=2).stdout
    assert 'unknown target "arm"' in report
    assert "testing.py" not in report


# Each condition, in dispatch order, with (count, shift, seed, half) for which it is the first true one.
EDGE_CASES = {
    "shift // 2 == -1 and shift % 4 == 3": (1, -1, 0, 0),
    "seed > 9223372036854775807 and seed + 1 > seed": (1, 0, 2**64 - 1, 0),
    "half < -1": (1, 0, 0, 0xBE00),
    "count * count * count > 1000000": (2**21 + 1, 0, 0, 0),
    "not 100 // shift == 3": (2, 2**30, 0, 0),
}
# The product overflows and the divisor is 0, so neither of those conditions has a value.
FALLBACK_CASE = (2**30, 0, 0, 0)


@pytest.mark.parametrize("target", ["x86_64", "armv7"])
def test_dispatch_is_exact_for_extreme_arguments(project, target):
    scalars = {"shift": "s32", "seed": "u64", "half": "f16"}
    declarations = "".join(f"  {k}: {{type: {v}, value: 1}}\n" for k, v in scalars.items())
    project.edit(SPEC, FACTOR, FACTOR + declarations)
    for index, condition in enumerate(EDGE_CASES):
        project.add_variant(f"{{isa: scalar, vectors: {index + 3}, when: {condition}}}")
    project.ukgen("export", ".", "scalar", "--single-file")
    calls = "".join(
        f"puts(my_f32_scale_choose(1, {count}, 1, {shift}, {seed}u, {half}).name);"
        for count, shift, seed, half in (*EDGE_CASES.values(), FALLBACK_CASE)
    )
    tree = {name: project.read(name) for name in ("my.c", "my.h")}
    tree["main.c"] = f'#include <stdio.h>\n#include "my.h"\nint main(void) {{ {calls} }}\n'
    tools = require_platform(target)
    objects = compiler.compile_sources(tools.toolchain, tree, {"my.c": (), "main.c": ()})
    program = compiler.link_objects(tools.toolchain, objects, ["-static"], ".bin")
    names = project.run(tools.target.emulator, program).stdout.split()
    assert [name[-2:] for name in names] == ["u3", "u4", "u5", "u6", "u7", "u2"]


def test_dispatch_rejects_a_scratch_size_that_overflows(project):
    project.edit(SPEC, FACTOR, FACTOR + "  work: {scratch: f32, shape: [count, 2]}\n")
    assert [get_chosen_kernel(project, count) for count in (2**61 - 1, 2**61)] == [NAME, "none"]


def test_dispatch_matches_a_fixed_float_after_rounding(project):
    project.edit(SPEC, FACTOR, FACTOR + "knobs:\n  share: {type: f32, value: 1 / count}\n")
    project.add_variant("{isa: scalar, vectors: 1, share: 0.1}")
    assert [get_chosen_kernel(project, count)[-2:] for count in (10, 11)] == ["u1", "u2"]
