"""A project's families and operator specs, as numpy functions and as C operators."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from float64 import generate_sample
from helpers import ROOT, WorkingDirectory
from ukgen import ops
from ukgen.model.errors import UkgenError

HEADER = "datatypes: {f32: {T: f32}}\nvariants: [{isa: scalar}]\n"
# Each family's spec, template and reference.
FAMILIES = {
    "axpy": (
        """parallel: count
args:
  count: {type: size, tile: 4}
  x: {in: T, shape: [count], range: [-9, 9]}
  y: {in: T, shape: [count], range: [-9, 9]}
  output: {out: T, shape: [count], in_place: x}
  op: {type: f32, value: 2}
""",
        "for (size_t i = 0; i < count; i++) output[i] = op * x[i] + y[i];",
        "return np.float32(case.op) * case.x + case.y",
    ),
    # Strided rows, a shared input, two outputs, two scratch buffers, and sizes inside a struct.
    "ends": (
        """parallel: rows
args:
  shape: {fields: {rows: {type: u32, tile: 2}, columns: {type: size, tile: 4}}}
  input: {in: T, shape: [rows, columns], strides: [stride], range: [-9, 9]}
  stride: {type: stride}
  offsets: {in: T, shape: [2], range: [-9, 9]}
  one: {scratch: T, shape: [1]}
  two: {scratch: T, shape: [columns]}
  first: {out: T, shape: [rows]}
  last: {out: T, shape: [rows]}
  gain: {type: f32, value: 1 / columns}
""",
        """for (size_t r = 0; r < shape->rows; r++) {
  *one = input[r * stride / 4];
  for (size_t c = 0; c < shape->columns; c++) two[c] = input[r * stride / 4 + c];
  first[r] = *one * gain + offsets[0], last[r] = two[shape->columns - 1] + offsets[1];
}""",
        "x, o = case.input, case.offsets\n"
        "    return {'first': x[:, 0] * np.float32(case.gain) + o[0], 'last': x[:, -1] + o[1]}",
    ),
    # No `parallel`, a shape that is a formula, and a requirement.
    "pairs": (
        """requires: count % 2 == 0
args:
  count: {type: size, tile: 2}
  input: {in: T, shape: [count], range: [-9, 9]}
  total: {inout: T, shape: [count // 2], range: [-9, 9]}
""",
        "for (size_t i = 0; i < count / 2; i++) total[i] += input[2 * i];",
        "return case.total + case.input[::2]",
    ),
    # Formulas that can overflow or be empty.
    "tiled": (
        """args:
  count: {type: size, tile: 2, min: 0}
  input: {in: T, shape: [count]}
  copies: {type: size, value: 2}
  spare: {type: size, value: 1}
  scratch: {scratch: T, shape: [4 * spare]}
  output: {out: T, shape: [count * copies + 1]}
""",
        "for (size_t i = 0; i <= count * copies; i++) output[i] = scratch[0] = 7;",
        "return np.full(case.count * case.copies + 1, 7)",
    ),
    "padded": (
        """parameters: {block: 4}
tile_name: b{block}
args:
  count: {type: size, tile: 2}
  output: {out: T, shape: ["round_up(count, block)"]}
""",
        "for (size_t i = 0; i < (count + {{ block - 1 }}) / {{ block }} * {{ block }}; i++) output[i] = 1;",
        "return np.ones(-(-case.count // 4) * 4)",
    ),
}


def add_family(project, name, spec, template, reference):
    project.write(f"specs/{name}.yaml", f"family: {name}\ntemplate: {name}.c.j2\n{HEADER}{spec}")
    project.write(f"templates/{name}.c.j2", template)
    project.write(
        f"specs/{name}.py", f"import numpy as np\ndef reference(case):\n    {reference}\n"
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = WorkingDirectory(tmp_path_factory.mktemp("demo"))
    project.write("specs/ukgen.yaml", "{name: demo, prefix: my}")
    for name, parts in FAMILIES.items():
        add_family(project, name, *parts)
    project.write("specs/wide.yaml", "extend: padded\nvariants: [{isa: scalar, block: 8}]")
    project.write("specs/mix.yaml", "operator: mix\ncall: mix\nvariants: [{kernel: f32_axpy}]")
    return project


@pytest.fixture(scope="module")
def library(demo):
    return ops.load(demo.path)


def test_generated_operator_tests_pass(demo):
    report = demo.run_json("verify", "axpy", "ends", "pairs")
    assert {(each["name"], each["status"], each["cases"]) for each in report["operators"]} == {
        ("mix[f32_axpy]", "passed", 2),
        ("f32_ends", "passed", 2),
    }
    assert "4 passed" in demo.run("pytest", "-q", "-k", "test_operator").stdout


@settings(max_examples=30)
@given(st.lists(st.integers(0, 70), max_size=3), st.integers(1, 4), st.floats(-2, 2, width=32))
def test_parallel_family_accepts_any_shape(library, shape, threads, factor):
    x, y = generate_sample(shape, np.float32), generate_sample(shape, np.float32, 1)
    expected = np.float32(factor) * x + y
    np.testing.assert_array_equal(
        library.axpy(x, y, op=factor, threads=threads), expected, strict=True
    )
    np.testing.assert_array_equal(library.mix(x, y, op=factor), expected)


def test_output_may_be_any_input(library):
    for target in range(2):
        arrays = [generate_sample(300_001, np.float32, seed) for seed in range(2)]
        expected = 2 * arrays[0] + arrays[1]
        assert library.axpy(*arrays, out=arrays[target], threads=2) is arrays[target]
        np.testing.assert_array_equal(arrays[target], expected)
    x = np.float32([1, 2, 3, 4])
    np.testing.assert_array_equal(library.axpy(x[:3], x[:3], output=x[1:]), [3, 6, 9])


@pytest.mark.parametrize("threads", [1, 3])
def test_several_outputs_with_strides_and_defaults(library, threads):
    x, offsets = generate_sample((3, 20_001, 11), np.float32)[..., 2:10], np.float32([1, 2])
    out = np.empty(x.shape[:2], np.float32), np.empty((2, *x.shape[:2]), np.float32)[1, ::-1]
    for results in (library.ends(x, offsets, threads=threads), library.ends(x, offsets, out=out)):
        np.testing.assert_array_equal(results, [x[..., 0] / 8 + 1, x[..., -1] + 2])
    assert results[1] is out[1]


def test_inout_tensor_is_updated(library):
    total = np.float32([10, 0, 20, 0])
    for expected in ([11, 0, 23, 0], [12, 0, 26, 0]):
        library.pairs(np.float32([1, 2, 3, 4]), total[::2])
        assert total.tolist() == expected


def test_misaligned_empty_input_still_runs(library):
    empty = np.zeros(9, np.uint8)[1:].view(np.float32)[:0]
    assert library.tiled(empty, out=np.zeros(1, np.float32)).tolist() == [7]


@pytest.mark.parametrize(
    "sizes", [{"copies": 2**62}, {"copies": 2**62 + 1}, {"spare": 2**60 - 1}], ids=str
)
def test_overflowing_shape_or_scratch_is_rejected(library, sizes):
    with pytest.raises(ValueError, match="tiled"):
        library.tiled(np.ones(4, np.float32), **sizes)


def test_datatypes_may_have_different_arguments(tmp_path):
    project = WorkingDirectory(tmp_path)
    project.write("specs/ukgen.yaml", "{name: demo, prefix: demo}")
    spec = """args:
  count: {type: size, tile: 1}
  input: {in: T, shape: [count]}
  addend: {in: T, shape: [count], if: not is_float(T)}
  output: {out: T, shape: [count]}
  gain: {type: f32, value: 2, if: is_float(T)}
"""
    template = "for (size_t i = 0; i < count; i++) output[i] = input[i] "
    template += '{{ "* gain" if T.is_float else "+ addend[i]" }};'
    add_family(project, "mixed", spec, template, "return case.input")
    project.edit("specs/mixed.yaml", "{T: f32}", "{T: f32}, s32: {T: s32}")
    mixed, integers = ops.load(tmp_path).mixed, np.int32([3])
    assert (mixed(np.float32([3]), gain=5), mixed(integers, integers)) == (15, 6)
    for call in (lambda: mixed(integers), lambda: mixed(integers, integers, gain=1)):
        with pytest.raises(TypeError, match="no datatype accepts"):
            call()


@pytest.mark.parametrize("conflict", ["struct", "header", "sizes"])
def test_project_with_conflicting_c_names_still_exports(project, conflict):
    if conflict == "struct":
        project.edit(
            "specs/scale.yaml",
            "  factor:",
            "  limits: {struct: window, fields: {low: {type: f32, value: 0}}}\n  factor:",
        )
    elif conflict == "header":
        project.write("templates/own.h", "static inline int my_run(void) { return 1; }")
        project.edit("specs/ukgen.yaml", "name: ", "header: own.h\nname: ")
    else:
        project.write("templates/sizes.h", "#define smaller 1\n")
    project.ukgen("export", "out", "scalar", "--single-file")
    project.run("cc", "-Wall", "-Werror", "-fsyntax-only", "out/my.c")
    if conflict == "struct":
        with pytest.raises(AttributeError, match="the operator runtime defines my_window"):
            ops.load(project.path).scale(np.float32([2]))
    else:
        assert ops.load(project.path).scale(np.float32([2])) == 3


def test_invalid_calls_name_their_cause(library):
    x, two = np.ones(6, np.float32), np.ones(2, np.float32)
    for error, message, call in [
        (ValueError, r"y must have shape \(6,\), not \(5,\)", lambda: library.axpy(x, x[:5])),
        (
            ValueError,
            r"y must have shape \(2, 3\)",
            lambda: library.axpy(x.reshape(2, 3), x.reshape(3, 2)),
        ),
        (TypeError, "y must be float32, not float64", lambda: library.axpy(x, np.ones(6))),
        (TypeError, "op must be a real number", lambda: library.axpy(x, x, op="2")),
        (TypeError, "weight", lambda: library.axpy(x, x, weight=1)),
        (TypeError, "out must be a tuple", lambda: library.ends(x, two, out=x)),
        (
            ValueError,
            "last must not share memory with first",
            lambda: library.ends(x[:, None], two, out=(x, x)),
        ),
        (
            ValueError,
            r"input must have shape \(count\)",
            lambda: library.pairs(x.reshape(2, 3), two),
        ),
        (ValueError, "no kernel accepts", lambda: library.pairs(x[:5], two)),
        (AttributeError, "depends on block", lambda: library.padded),
        (AttributeError, 'Did you mean "axpy"', lambda: library.axpi),
        (UkgenError, "not a directory in a ukgen project", lambda: ops.load(ROOT / "absent")),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_input_dtype_selects_the_variant():
    minmax = ops.load(ROOT / "examples/rows").minmax
    for dtype, name in ((np.float32, "f32"), (np.float16, "f16")):
        x = generate_sample((5, 37), dtype)
        np.testing.assert_array_equal(minmax(x, threads=2), [x.min(1), x.max(1)])
        assert minmax.kernel_name(x).startswith(f"rows_{name}_minmax__")


def test_export_has_the_same_operators(demo, tmp_path):
    directory = WorkingDirectory(tmp_path)
    demo.ukgen("export", tmp_path, "--single-file")
    directory.write(
        "main.c",
        """#include <stdio.h>
#include "demo.h"
int main(void) {
  float input[] = {4, 1, -1, 6, 2, -1}, offsets[] = {1, 2}, first[2], last[2], mixed[2];
  static _Alignas(64) char workspace[1024];
  my_operator* op;
  my_reshaped shape;
  if (my_create_f32_ends(0.5f, &op) || my_reshape_f32_ends(op, 2, 2, 3, 1, &shape)) return 1;
  if (my_setup(op, input, first, workspace) != my_status_invalid_parameter) return 2;
  if (my_setup_f32_ends(op, input, offsets, first, last, workspace) || my_run(op, NULL)) return 3;
  if (my_mix(10, 2, first, last, mixed)) return 4;
  printf("%g %g", mixed[0], mixed[1]);
  my_delete(op);
}""",
    )
    directory.run("cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "main.c", "demo.c", "-o", "main")
    assert directory.run("./main").stdout == "33 44"


def test_verify_rejects_dependent_parallel_size(project):
    spec = "parallel: count\nargs:\n  count: {type: size, tile: 2}\n  output: {out: u32, shape: [count]}"
    template = "for (size_t i = 0; i < count; i++) output[i] = i;"
    add_family(project, "iota", spec, template, "return np.arange(case.count)")
    report = project.ukgen("verify", "iota", status=1).stdout
    assert "FAILED operator f32_iota" in report
    assert "Are the blocks of `parallel: count` independent?" in report


def test_blocks_meet_the_kernels_requirements(project):
    spec = "parallel: count\nrequires: count % 3 == 0\n"
    spec += "args:\n  count: {type: size, tile: 3}\n  output: {out: T, shape: [count]}"
    template = "for (size_t i = 0; i < count; i++) output[i] = count % 3 == 0;"
    add_family(project, "ones", spec, template, "return np.ones(case.count)")
    assert ops.load(project.path).ones(count=600_000, threads=2).all()


def test_loaded_library_is_never_built_from_later_edits(project):
    library = ops.load(project.path)
    project.edit("templates/scale/kernel.c.j2", "mul_f32", "add_f32")
    with pytest.raises(UkgenError, match="has changed since it was loaded"):
        library.scale(np.float32([2]))
    assert ops.load(project.path).scale(np.float32([2])) == 3.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variants: [{kernel: f32_scal}]", '2: unknown dispatch function "f32_scal". Did you mean'),
        ("variants: [{kernel: f32_scale, dtypes: {input: int8}}]", "2: the dtype of input must be"),
        ("call: run\nvariants: [{kernel: f32_scale}]", "1: twice would define my_run"),
        (
            "attributes: {int: {type: f32}}\nvariants: [{kernel: f32_scale}]",
            '1: the name "int" is reserved',
        ),
        (
            "arguments: {count: count + 9}\nvariants: [{kernel: f32_scale}]",
            '2: unknown kernel scalar "count"',
        ),
        ("parallel: factor\nvariants: [{kernel: f32_scale}]", "2: parallel must name a size"),
        (
            "sizes: [n]\nvariants: [{kernel: f32_scale}]",
            "2: with the schedule rows, the family gives sizes",
        ),
        (
            "variants:\n- {kernel: f32_scale}\n- {kernel: f32_scale}",
            "4: each variant needs a select",
        ),
        (
            "arguments: {factor: 2}\nvariants: [{kernel: f32_scale}]",
            "1: this operator needs a reference",
        ),
        (
            "schedule: gemm\nvariants: [{kernel: f32_scale}]",
            "1: the schedule gemm needs an input of 2 axes",
        ),
    ],
)
def test_invalid_operator_spec_is_reported_with_its_line(project, text, message):
    project.write("specs/twice.yaml", f"operator: twice\n{text}")
    assert project.run_expecting_error("generate").startswith(f"specs/twice.yaml:{message}")
