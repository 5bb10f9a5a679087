"""bf16, 4-bit and record types, in the project tests/types."""

import shutil
import sys

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT, WorkingDirectory
from ukgen import kernels, ops
from ukgen.model.elements import STORAGE_ELEMENTS
from ukgen.model.errors import UkgenError
from ukgen.model.nibbles import pack_values, unpack_values
from ukgen.reference import within_ulps
from ukgen.spec.project import load_project

BLOCK = np.dtype([("scale", "f2"), ("values", "u1", 16)])


def copy_project(directory):
    return WorkingDirectory(shutil.copytree(ROOT / "tests/types", directory / "types"))


@pytest.fixture(scope="module")
def types(tmp_path_factory):
    return copy_project(tmp_path_factory.mktemp("types"))


@pytest.fixture(scope="module")
def report(types):
    return types.verify(status=1)


def test_correct_kernels_pass(report):
    correct = [each for name, each in report.items() if name.endswith("__scalar_none")]
    assert [each["status"] for each in correct] == ["passed"] * 7


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("f32_dequantize__scalar_unsigned", "output[0, 0, "),
        ("f32_dequantize__scalar_zero_scale", "0x80000000"),
        ("q4_negate__scalar_last_byte", "output.values[0, 31] is"),
        ("u4_complement__scalar_odd_count", "output[0, 2] is"),
        ("bf16_third__scalar_inexact", "within"),
        ("f16_third__scalar_inexact", "within"),
    ],
)
def test_wrong_kernel_fails(report, name, message):
    assert report[f"quant_{name}"]["status"] == "failed"
    assert message in str(report[f"quant_{name}"]["failure"])


def test_loaded_kernel_takes_records(types):
    blocks = np.zeros((1, 2), BLOCK)
    blocks["scale"], blocks["values"] = 0.5, 0x7F
    output = kernels.load("quant_bf16_dequantize__scalar_none", types.path)(blocks)
    assert output.dtype == ml_dtypes.bfloat16
    assert output.tolist() == [[[-0.5, 3.5] * 16] * 2]


def test_loaded_kernel_takes_packed_bytes(types):
    complement = kernels.load("quant_u4_complement__scalar_none", types.path)
    packed = np.array([[0x21, 0x03]], np.uint8)
    assert complement(packed).tolist() == [[0xDE, 0xFC]]
    with pytest.raises(ValueError, match=r"must have shape \(1, 3\)"):
        complement(packed, count=5)


def test_operators_take_bf16_and_packed_bytes(types):
    library = ops.load(types.path)
    output = library.third(np.array([3, -1.5], ml_dtypes.bfloat16))
    assert (output.dtype, output.tolist()) == (ml_dtypes.bfloat16, [1, -0.5])
    packed = np.array([[0x21, 0x43]], np.uint8)
    assert library.complement(packed, count=4, datatype="u4").tolist() == [[0xDE, 0xBC]]
    with pytest.raises(AttributeError, match="blocks holds records"):
        library.dequantize  # noqa: B018


def test_operator_returns_bf16_to_a_caller_without_ml_dtypes(project):
    project.write(
        "specs/zeros.yaml",
        """
family: zeros
datatypes: {bf16: {}}
template: zeros.c.j2
args: {count: {type: size, tile: 1}, output: {out: bf16, shape: [count]}}
variants: [{isa: scalar}]
""",
    )
    project.write("templates/zeros.c.j2", "while (count--) output[count] = 0;")
    project.write("specs/zeros.py", "")
    script = "from ukgen import ops; print(ops.load().zeros(count=2).dtype)"
    assert project.run(sys.executable, "-c", script).stdout == "bfloat16\n"


def test_bench_counts_record_bytes(types):
    (result,) = types.run_json("bench", "quant_f32_dequantize__scalar_none")["results"]
    assert result["bytes"] == 16 * (18 + 32 * 4)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("ukgen", "type: s4, count: 32", "type: s4, count: 31", "needs an even count"),
        ("ukgen", "type: s4, count: 32", "type: f32", "2 bytes of padding before values"),
        ("ukgen", "type: s4, count: 32", "type: u8", "append 1 bytes of padding"),
        ("ukgen", "type: s4,", "type: s4, range: [9, 12],", "holds no s4"),
        ("ukgen", "type: s4,", "type: s5,", 'unknown type "s5"'),
        ("third", "count: {type: size", "count: {type: bf16", "for buffers only"),
        ("negate", "shape: [count]}", "shape: [count], range: [0, 1]}", "range of each field"),
    ],
)
def test_invalid_type_is_reported_with_its_location(tmp_path, file, old, new, message):
    directory = copy_project(tmp_path)
    directory.edit(f"specs/{file}.yaml", old, new)
    with pytest.raises(UkgenError, match=rf"specs/{file}.yaml:\d+: .*{message}"):
        load_project(directory.path)


def test_new_type_and_primitive_names_stay_free_in_other_families(project):
    project.write(
        "specs/words.yaml",
        """
family: words
datatypes: {bf16: {T: u16, storage: bf16}}
template: words.c.j2
parameters: {mode: plain}
derived: {s4: 2 if storage == "bf16" and mode == "u4" else 1}
args:
  bf16: {type: size, tile: s4}
  u4: {out: T, shape: [bf16]}
variants: [{isa: scalar, mode: u4}]
""",
    )
    project.write(
        "templates/words.c.j2",
        """{% call shared() %}
UK_INLINE uint16_t load_bf16_f32(void) { return {{ s4 if mode == "u4" else 0 }}; }
{% endcall %}
for (size_t i = 0; i < bf16; i++) u4[i] = load_bf16_f32();""",
    )
    project.write(
        "specs/words.py",
        'def reference(case):\n    return [2 * (case.storage == "bf16")] * case.bf16',
    )
    assert project.verify("words")["my_bf16_words__scalar"]["status"] == "passed"


@given(st.sampled_from(["u4", "s4"]), st.lists(st.integers(0, 15), max_size=9))
def test_unpack_inverts_pack(name, offsets):
    element = STORAGE_ELEMENTS[name]
    values = np.array([offsets], np.int8) + element.lowest
    stored = pack_values(element, values)
    assert stored.shape == (1, (len(offsets) + 1) // 2)
    assert unpack_values(element, stored, values.shape).tolist() == values.tolist()


def test_large_f16_bound_counts_float32_ulps():
    expected = within_ulps(np.array([1.0, 1.0]), 8192).adapt_to(np.dtype("f2"))
    assert expected.mismatches(np.array([1 + 2**-10, 1 + 2**-9], "f2")).tolist() == [False, True]
