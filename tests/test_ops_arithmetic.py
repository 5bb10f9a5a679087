import numpy as np
import pytest
from ml_dtypes import bfloat16

from float64 import assert_close, generate_sample
from ukgen import ops


def make_floats(*bits):
    return np.array(bits, np.uint32).view(np.float32)


def test_convert_handles_nan_and_ties():
    assert (
        ops.convert(np.array([0x7C01], np.uint16).view(np.float16), np.float32).view(np.uint32)
        == 0x7FC02000
    )
    assert ops.convert(make_floats(0x33000000, 0x33000001), np.float16).view(
        np.uint16
    ).tolist() == [
        0,
        1,
    ]
    rounded = ops.convert(make_floats(0x3F808000, 0x3F818000, 0x7F800001), bfloat16)
    assert rounded[:2].view(np.uint16).tolist() == [0x3F80, 0x3F82]
    assert np.isnan(rounded[2])


@pytest.mark.parametrize("half", [np.float16, bfloat16])
@pytest.mark.parametrize("count", [1, 31, 100_003, 4_100_001])
def test_conversion_agrees_with_numpy(half, count):
    x = generate_sample(count, np.float32) ** 7
    narrow = ops.convert(x, half, threads=3)
    assert narrow.dtype == half
    assert narrow.tobytes() == x.astype(half).tobytes()
    assert ops.convert(narrow, np.float32).tobytes() == narrow.astype(np.float32).tobytes()


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_quantize_and_dequantize_match_numpy(dtype):
    scale, zero, info = np.float32(0.03), 7, np.iinfo(dtype)
    x = generate_sample((50, 99), np.float32) * 3
    q = ops.quantize(x, (scale, zero), dtype)
    assert (q == np.clip(np.rint(x / scale) + zero, info.min, info.max)).all()
    assert (ops.dequantize(q, (scale, zero)) == (q.astype(np.float32) - zero) * scale).all()
    special = np.array([np.nan, np.inf, -np.inf, 0.5, 1.5], np.float32)
    assert ops.quantize(special, (1, zero), dtype).tolist() == [
        zero,
        info.max,
        info.min,
        zero,
        zero + 2,
    ]


@pytest.mark.parametrize(
    ("function", "exact", "at_specials"),
    [
        (ops.exp, np.exp, [1, 1, np.inf, 0]),
        (ops.sigmoid, lambda x: 1 / (1 + np.exp(-x)), [0.5, 0.5, 1, 0]),
        (ops.tanh, np.tanh, [0.0, -0.0, 1, -1]),
    ],
)
def test_unary_functions_meet_ulp_bound(function, exact, at_specials):
    x = np.linspace(-105, 88, 300_001, dtype=np.float32)
    expected = exact(x.astype(np.float64))
    assert_close(function(x), expected, 3 * np.spacing(np.abs(expected).astype(np.float32)))
    in_place = x.copy()
    assert function(in_place, out=in_place, threads=2).tobytes() == function(x).tobytes()
    assert (
        function(np.array([0, -0.0, np.inf, -np.inf], np.float32)).tobytes()
        == np.array(at_specials, np.float32).tobytes()
    )
    assert np.isnan(function(np.float32(np.nan)))


SIZES = [(1, 1, 1), (1, 300, 1000), (2, 5, 17), (7, 64, 33), (13, 71, 37), (101, 700, 130)]


@pytest.mark.parametrize(("rows", "depth", "columns"), SIZES)
def test_linear_float(rows, depth, columns):
    x = generate_sample((rows, depth + 3), np.float32)[:, 3:]
    weights, bias = (
        generate_sample((columns, depth), np.float32, 1),
        generate_sample(columns, np.float32, 2),
    )
    expected = x.astype(np.float64) @ weights.T
    tolerance = (depth + 2) * 2.0**-24 * (np.abs(x) @ np.abs(weights.T) + 4)
    assert_close(ops.Linear(weights)(x), expected, tolerance)
    layer = ops.Linear(weights, bias, clamp=(-9, 20))
    weights[...] = 0
    assert_close(layer(x), np.clip(expected + bias, -9, 20), tolerance)
    assert layer(x, threads=5).tobytes() == layer(x[None]).tobytes()
    assert layer(x[0]).shape == (columns,)


@pytest.mark.parametrize(("rows", "depth", "columns"), SIZES)
def test_linear_int8(rows, depth, columns):
    x, weights = (
        generate_sample((rows, depth), np.int8),
        generate_sample((columns, depth), np.int8, 1),
    )
    x[0], weights[0] = -128, -128
    bias, scales = (
        generate_sample(columns, np.int16).astype(np.int32),
        np.linspace(0.01, 0.03, columns, dtype=np.float32),
    )
    output_scale = float(np.float32(depth**0.5))
    layer = ops.Linear(
        weights,
        bias,
        weight_scales=scales,
        input_quant=(0.5, -9),
        output_quant=(output_scale, 4),
        clamp=(-120, 127),
    )
    expected = ((x + 9.0) @ weights.T + bias) * (0.5 * scales.astype(np.float64) / output_scale) + 4
    assert_close(layer(x, threads=3), np.clip(expected, -120, 127), 0.501)
