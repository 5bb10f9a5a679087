"""`Linear` with block-quantized weights, and `quantize_weights`."""

import copy
import pickle
import re

import gguf
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import ROOT, WorkingDirectory
from ukgen import ops

both_widths = pytest.mark.parametrize("bits", [4, 8])
widths = st.sampled_from([4, 8])
scale_dtypes = st.sampled_from([np.float16, np.float32])


def make_problem(batch_size, output_count, input_count, bits, scale_dtype=np.float16):
    random = np.random.default_rng([batch_size, output_count, input_count])
    limit = 2 ** (bits - 1)
    values = random.integers(-limit, limit, (output_count, input_count), np.int8)
    scales = random.uniform(-1, 1, (output_count, -(-input_count // 32))) / limit
    weights = ops.QuantizedWeights(values, scales.astype(scale_dtype), bits=bits)
    x = random.standard_normal((batch_size, input_count), np.float32)
    return weights, random.standard_normal(output_count, np.float32), x


def expand_blocks(array, input_count):
    return array.astype(np.float64).repeat(32, axis=1)[:, :input_count]


def find_block_maxima(array):
    """For each element, the largest magnitude in its block."""
    starts = np.arange(0, array.shape[1], 32)
    magnitudes = abs(array.astype(np.float64))
    return expand_blocks(np.maximum.reduceat(magnitudes, starts, axis=1), array.shape[1])


def assert_within_bound(actual, weights, bias, x):
    w = (weights.values * expand_blocks(weights.scales, x.shape[1])).T
    rounding = (len(w) + 2) * (2.0**-24 * (abs(x) @ abs(w) + abs(bias)) + 2.0**-149)
    quantization = (find_block_maxima(x) / 253 + 2.0**-120) @ abs(w)
    assert actual.dtype == np.float32
    np.testing.assert_array_less(abs(actual - (x @ w + bias)), rounding + quantization)


@settings(max_examples=60)
@given(st.integers(1, 140), st.integers(1, 300), st.integers(1, 200), widths, scale_dtypes)
def test_linear_is_within_bound(batch_size, output_count, input_count, bits, scale_dtype):
    weights, bias, x = make_problem(batch_size, output_count, input_count, bits, scale_dtype)
    assert_within_bound(ops.Linear(weights, bias)(x), weights, bias, x)


@both_widths
@pytest.mark.parametrize(
    ("weight_exponent", "input_exponent"),
    [(127, -100), (110, -118), (-130, 125), (-70, -70), (0, -119), (0, -123), (0, -140)],
)
def test_linear_is_within_bound_at_extreme_magnitudes(bits, weight_exponent, input_exponent):
    weights, _, x = make_problem(5, 20, 70, bits, np.float32)
    weights = ops.QuantizedWeights(weights.values, np.ldexp(weights.scales, weight_exponent), bits)
    x = np.ldexp(x, input_exponent)
    assert_within_bound(ops.Linear(weights)(x), weights, 0, x)


@both_widths
@pytest.mark.parametrize("batch_size", [1, 2, 3, 9])
def test_integer_sums_are_exact_at_extremes(bits, batch_size):
    limit = 2 ** (bits - 1)
    values = np.int8([[-limit], [limit - 1]]).repeat(96, axis=1)
    x = np.resize(np.float32([127, -127]), (batch_size, 1)).repeat(96, axis=1)
    layer = ops.Linear(ops.QuantizedWeights(values, np.ones((2, 3), np.float16), bits))
    np.testing.assert_array_equal(layer(x), x.astype(np.int64) @ values.T)


@both_widths
def test_partial_block_counts_and_zero_row_gives_bias(bits):
    weights = ops.QuantizedWeights(np.ones((3, 40), np.int8), np.float16([[1, 2]] * 3), bits)
    bias, x = np.float32([0.1, -7, 1e-30]), np.float32([[127] * 40, [0] * 40])
    y = ops.Linear(weights, bias)(x)
    np.testing.assert_array_equal(y, [np.float32(127 * (32 + 2 * 8)) + bias, bias])


@both_widths
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("activation", [None, "relu", "tanh"])
def test_non_finite_activation_makes_only_its_row_nan(bits, value, activation):
    weights, bias, x = make_problem(6, 21, 70, bits)
    weights.values[3], weights.scales[4] = 0, 0
    layer = ops.Linear(weights, bias, activation=activation, clamp=(-2, 2))
    expected = layer(x)
    x[1, 0] = x[4, 69] = value
    expected[[1, 4]] = np.nan
    np.testing.assert_array_equal(layer(x), expected)


@settings(max_examples=30)
@given(st.integers(2, 14), st.integers(1, 200), st.integers(1, 200), widths)
def test_rows_have_same_bits_in_every_suffix_of_batch(batch_size, output_count, input_count, bits):
    weights, bias, x = make_problem(batch_size, output_count, input_count, bits)
    layer = ops.Linear(weights, bias, activation="gelu")
    expected = layer(x)
    for row in range(batch_size):
        assert layer(x[row:]).tobytes() == expected[row:].tobytes()
        assert layer(x[row]).tobytes() == expected[row].tobytes()


@both_widths
@pytest.mark.parametrize("batch_size", [1, 13, 135])
def test_large_layer_has_same_bits_at_any_thread_count(bits, batch_size):
    weights, bias, x = make_problem(batch_size, 1100, 2100, bits)
    layer, residual = ops.Linear(weights, bias), np.float32(np.random.default_rng(0).random(1100))
    expected = layer(x)
    assert_within_bound(expected, weights, bias, x)
    residual = residual * x[:, :1]
    for thread_count in (2, 7):
        actual = layer(x, residual=residual, threads=thread_count)
        assert actual.tobytes() == (expected + residual).tobytes()


@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize(
    ("activation", "function"),
    [(None, lambda y: y), ("relu", lambda y: np.maximum(y, 0)), ("tanh", np.tanh)],
)
def test_epilogue_on_strided_arrays(batch_size, activation, function):
    weights, bias, x = make_problem(batch_size, 83, 50, 4)
    residual = np.random.default_rng(1).standard_normal((batch_size, 90), np.float32)[:, 3:86]
    expected = np.clip(function(ops.Linear(weights, bias)(x)) + residual, -1, 2)
    layer = ops.Linear(weights, bias, activation=activation, clamp=(-1, 2))
    output = np.full((batch_size, 100), 9, np.float32)
    layer(np.pad(x, ((0, 0), (1, 4)))[:, 1:51], residual=residual, out=output[:, :83])
    np.testing.assert_allclose(output[:, :83], expected, atol=1e-6)
    assert (output[:, 83:] == 9).all()
    assert layer(x, residual=residual, out=residual) is residual
    np.testing.assert_array_equal(residual, output[:, :83])


def test_leading_axes_and_empty_batch():
    weights, bias, x = make_problem(6, 5, 40, 4)
    layer = ops.Linear(weights, bias)
    np.testing.assert_array_equal(layer(x.reshape(2, 3, 40)), layer(x).reshape(2, 3, 5))
    assert layer(x[:0]).shape == (0, 5)


def test_weights_may_have_any_layout_and_change_after_packing():
    weights, bias, x = make_problem(3, 18, 70, 4)
    expected = ops.Linear(weights, bias)(x)
    values, scales = np.asfortranarray(weights.values), weights.scales[::-1].astype(">f4")[::-1]
    layer = ops.Linear(ops.QuantizedWeights(values, scales), bias)
    values[...] = scales[...] = bias[...] = 0
    np.testing.assert_array_equal(layer(x), expected)
    np.testing.assert_array_equal(copy.deepcopy(layer)(x), expected)


@settings(max_examples=40)
@given(
    widths,
    st.lists(st.floats(width=16, allow_nan=False, allow_infinity=False), min_size=6, max_size=6),
    st.sampled_from([1, 65504, 65536, 1 + 2**-10, 1 + 2**-11, 2**-24, 3 * 2**-25, 2**-25, 2**120]),
)
def test_pickle_restores_values_and_scales(bits, halves, last_scale):
    weights, bias, x = make_problem(3, 3, 41, bits, np.float32)
    weights.scales.flat = [*halves[:5], last_scale]
    layer = ops.Linear(weights, bias, activation="relu", clamp=(-1, 1e38))
    restored = pickle.loads(pickle.dumps(layer))
    assert restored(x).tobytes() == layer(x).tobytes()
    stored = layer.__getstate__()["_operator_options"]["weights"]
    np.testing.assert_array_equal(stored.values, weights.values)
    np.testing.assert_array_equal(stored.scales.astype(np.float32), weights.scales)


def test_pickle_moves_between_packed_layouts(tmp_path):
    weights, bias, x = make_problem(5, 19, 70, 4)
    layer = ops.Linear(weights, bias)
    directory = WorkingDirectory(tmp_path)
    directory.write("layer", pickle.dumps((layer, x)))
    script = """import pathlib, pickle
layer, x = pickle.loads(pathlib.Path("layer").read_bytes())
assert "scalar" in layer.kernel_name(x)
pathlib.Path("layer").write_bytes(pickle.dumps((layer, layer(x))))"""
    directory.run("python", "-c", script, env={"UKGEN_MAX_ISA": "scalar"})
    restored, scalar_result = pickle.loads((tmp_path / "layer").read_bytes())
    assert_within_bound(scalar_result, weights, bias, x)
    assert restored(x).tobytes() == layer(x).tobytes()


@pytest.mark.parametrize(("bits", "scale_dtype"), [(4, "float16"), (8, "float32")])
def test_layer_retains_only_packed_weights(bits, scale_dtype):
    script = f"""import gc, pathlib, resource
import numpy as np
from ukgen import ops

def create_layer(size):
    scales = np.full((size, size // 32), 0.1, "{scale_dtype}")
    return ops.Linear(ops.QuantizedWeights(np.ones((size, size), np.int8), scales, {bits}))

def count_resident_bytes():
    gc.collect()
    return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

create_layer(32)
before = count_resident_bytes()
layer = create_layer(4096)
print(count_resident_bytes() - before)"""
    # A fixed threshold makes glibc return large blocks to the system when they are freed.
    result = WorkingDirectory(ROOT).run(
        "python", "-c", script, env={"MALLOC_MMAP_THRESHOLD_": "65536"}
    )
    nominal_bytes = 4096 * 128 * (4 * bits + np.dtype(scale_dtype).itemsize)
    assert 0.9 * nominal_bytes < int(result.stdout) < 1.1 * nominal_bytes


@settings(max_examples=100)
@given(st.integers(1, 40), st.integers(1, 100), widths, st.integers(-149, 125))
def test_quantize_weights_is_within_bound(output_count, input_count, bits, exponent):
    original = np.ldexp(make_problem(output_count, 1, input_count, bits)[2], exponent)
    weights = ops.quantize_weights(original, bits=bits)
    scales, limits = expand_blocks(weights.scales, input_count), np.finfo(weights.scales.dtype)
    error = abs(weights.values * scales - original)
    assert (error <= scales / 2).all()
    largest_step = find_block_maxima(original) / (2 ** (bits - 1) - 1)
    assert (scales <= largest_step * (1 + float(limits.eps) / 2) + 2.0**-149).all()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, ">f4"])
def test_quantize_weights_keeps_representable_weights(dtype):
    values = np.resize(np.arange(-7, 8), (1100, 47))
    original = (values * 2.0 ** (np.arange(1100) % 5)[:, None]).astype(dtype)
    weights = ops.quantize_weights(original)
    assert (weights.bits, weights.shape, weights.scales.dtype) == (4, (1100, 47), np.float16)
    np.testing.assert_array_equal(weights.values, values)
    np.testing.assert_array_equal(weights.dequantize(), original.astype(np.float32))


@pytest.mark.parametrize(
    ("scale", "dtype"), [(0, "f2"), (2**-14, "f2"), (2**-15, "f4"), (65504, "f2"), (65536, "f4")]
)
def test_quantize_weights_gives_half_scales_only_if_all_are_normal(scale, dtype):
    weights = ops.quantize_weights(np.float32([[7], [7 * scale]]))
    assert weights.scales.dtype == dtype
    assert weights.scales.tolist() == [[1], [scale]]


VALUES, SCALES = np.zeros((2, 40), np.int8), np.ones((2, 2), np.float16)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((VALUES, SCALES, 5), ValueError, "bits must be 4 or 8, not 5"),
        ((VALUES, SCALES, 4.0), TypeError, "bits must be an integer"),
        ((VALUES + 8, SCALES), ValueError, "values must lie in [-8, 7], not [8, 8]"),
        ((VALUES - 9, SCALES), ValueError, "values must lie in [-8, 7], not [-9, -9]"),
        ((VALUES.view(np.uint8), SCALES), TypeError, "values must be int8, not uint8"),
        ((VALUES[0], SCALES), ValueError, "values must have shape (out, in)"),
        ((VALUES[:0], SCALES[:0]), ValueError, "not be empty"),
        ((VALUES, SCALES[:, :1]), ValueError, "scales must have shape (2, 2), not (2, 1)"),
        ((VALUES, np.ones((2, 2))), TypeError, "scales must be float16 or float32, not float64"),
        ((VALUES, np.float16([[1, 1], [np.inf, 1]])), ValueError, "scales[1, 0]"),
    ],
)
def test_quantized_weights_rejects_invalid_arguments(arguments, error, message):
    with pytest.raises(error, match=re.escape(message)):
        ops.QuantizedWeights(*arguments)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((np.float32([[1, np.nan]]),), ValueError, "weights[0, 1]"),
        ((np.float16([[1, 2], [-np.inf, 3]]),), ValueError, "weights[1, 0]"),
        ((np.float64([[1, 1e39]]),), ValueError, "weights[0, 1]"),
        ((VALUES,), TypeError, "weights must be float32"),
        ((np.float32([1, 2]),), ValueError, "weights must have shape (out, in)"),
        ((SCALES, 2), ValueError, "bits must be"),
    ],
)
def test_quantize_weights_rejects_invalid_arguments(arguments, error, message):
    with pytest.raises(error, match=re.escape(message)):
        ops.quantize_weights(*arguments)


def test_linear_rejects_invalid_arguments():
    weights = ops.QuantizedWeights(VALUES, SCALES)
    with pytest.raises(ValueError, match=r"bias must have shape \(2,\)"):
        ops.Linear(weights, np.zeros(3, np.float32))
    with pytest.raises(TypeError, match="x must be float32, not float16"):
        ops.Linear(weights)(np.zeros(40, np.float16))
    with pytest.raises(ValueError, match=r"x must have shape \(1, 40\)"):
        ops.Linear(weights)(np.zeros((1, 64), np.float32))


@pytest.mark.parametrize(
    ("name", "index", "value"), [("values", 0, 8), ("values", 79, -9), ("scales", 3, np.nan)]
)
def test_create_rejects_weights_changed_after_validation(name, index, value):
    weights = ops.QuantizedWeights(VALUES.copy(), SCALES.copy())
    getattr(weights, name).flat[index] = value
    with pytest.raises(ValueError, match="scales must be finite, and 4-bit values"):
        ops.Linear(weights)


@both_widths
def test_documented_gguf_conversion_matches_gguf_package(bits, tmp_path):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/quantized.md").read_text(), re.S)
    namespace = {}
    exec(next(each for each in snippets if "convert_gguf_blocks" in each), namespace)
    block_type = gguf.GGMLQuantizationType[f"Q{bits}_0"]
    original = np.random.default_rng(bits).standard_normal((24, 96), np.float32)
    writer = gguf.GGUFWriter(tmp_path / "layer.gguf", "llama")
    writer.add_tensor("weight", gguf.quantize(original, block_type), raw_dtype=block_type)
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file()
    writer.close()
    data = gguf.GGUFReader(tmp_path / "layer.gguf").tensors[0].data
    weights = namespace["convert_gguf_blocks"](data, bits)
    np.testing.assert_array_equal(weights.dequantize(), gguf.dequantize(data, block_type))
    assert_within_bound(ops.Linear(weights)(original), weights, 0, original)
