"""The depthwise algorithm of ops.Conv2d, on layers large enough for its tiles, blocks and copies."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from float64 import assert_close, generate_sample
from float64_layers import apply_epilogue, compute_direct_bound, convolve, requantize
from ukgen import ops

QUANTIZATION = {"weight_scales": 0.002, "input_quant": (0.5, -7), "output_quant": (0.75, 9)}


def check_layer(x, weights, activation=None, **geometry):
    """Also checks that strides, threads and pickling change no bit."""
    geometry["groups"] = x.shape[3]
    if x.dtype == np.int8:
        bias, residual = generate_sample(len(weights), np.int16, 2).astype(np.int32), None
        layer = ops.Conv2d(weights, bias, **geometry, **QUANTIZATION)
        sums = convolve(x.astype(np.int32) + 7, weights, **geometry) + bias
        expected = requantize(sums, **QUANTIZATION), 0
    else:
        bias = generate_sample(len(weights), np.float32, 2)
        layer = ops.Conv2d(weights, bias, activation=activation, **geometry)
        sums = convolve(x, weights, **geometry) + bias
        residual = generate_sample(sums.shape, np.float32, 3) if activation else None
        magnitude = convolve(abs(x), abs(weights), **geometry)
        tolerance = compute_direct_bound(magnitude, bias, weights[0].size)
        expected = apply_epilogue(sums, tolerance, activation, residual)
    assert "depthwise" in layer.kernel_name(x)
    actual = layer(x, residual)
    assert_close(actual, *expected)
    strided = np.pad(x, [(0, 0)] * 3 + [(1, 2)])[..., 1:-2]
    assert (
        pickle.loads(pickle.dumps(layer))(strided, residual, threads=3).tobytes()
        == actual.tobytes()
    )


@settings(max_examples=60)
@given(
    st.sampled_from([np.float32, np.int8]),
    st.tuples(
        st.integers(1, 2), st.integers(1, 19), st.integers(1, 33), st.sampled_from([2, 8, 19, 72])
    ),
    st.sampled_from([(3, 3), (3, 3), (5, 5), (7, 7), (1, 7), (4, 9)]),
    st.sampled_from([(1, 1), (1, 1), (2, 1), (2, 1), (3, 2)]),
    st.sampled_from(["same", ((9, 8), (1, 17))]),
    st.sampled_from([1, 1, 1, 2, 11]),
    st.sampled_from([None, "relu", "hard_swish"]),
)
def test_any_layer_matches_float64(dtype, shape, window, steps, padding, multiplier, activation):
    weights = generate_sample((shape[3] * multiplier, *window, 1), dtype, 1)
    x = generate_sample(shape, dtype)
    check_layer(x, weights, activation, stride=steps[0], dilation=steps[1], padding=padding)


@pytest.mark.parametrize(
    ("dtype", "shape", "window", "stride", "padding", "activation"),
    [
        (np.float32, (1, 7, 7, 1024), 3, 1, 1, None),
        (np.float32, (1, 9, 9, 512), 3, 2, 1, "relu"),
        (np.float32, (2, 20, 30, 256), 5, 1, 2, "silu"),
        # Whole blocks are padding.
        (np.float32, (1, 8, 19, 256), 7, 2, ((3, 30), (40, 0)), None),
        (np.int8, (1, 6, 30, 1024), 5, 1, 2, None),
    ],
)
def test_pixel_stride_of_many_cache_lines(dtype, shape, window, stride, padding, activation):
    weights = generate_sample((shape[3], window, window, 1), dtype, 1)
    check_layer(generate_sample(shape, dtype), weights, activation, stride=stride, padding=padding)


def test_output_channel_reads_input_channel_over_multiplier():
    x = generate_sample((1, 4, 5, 19), np.float32)
    weights = np.zeros((38, 3, 3, 1), np.float32)
    weights[:, 1, 1] = 1
    assert (ops.Conv2d(weights, padding=1, groups=19)(x) == x[..., np.arange(38) // 2]).all()


@pytest.mark.parametrize("window", [(7, 7), (73, 7), (75, 7), (31, 31)])
def test_int8_sum_is_exact_beyond_float32_integers(window):
    """Each product is 255 * 127, which is odd, and the bias cancels their sum."""
    weights = np.full((16, *window, 1), 127, np.int8)
    bias = np.arange(16, dtype=np.int32) - 255 * 127 * weights[0].size
    layer = ops.Conv2d(weights, bias, groups=16, input_quant=(1, -128), output_quant=(1, 0))
    assert (layer(np.full((1, window[0], window[1] + 8, 16), 127, np.int8)) == np.arange(16)).all()
