"""The epilogue of ops.Linear, and its 16-bit weights."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from float64 import assert_close, generate_sample
from float64_layers import ACTIVATIONS, apply_epilogue, compute_direct_bound, requantize
from ukgen import ops

SIZES = st.tuples(st.integers(1, 20), st.integers(1, 150), st.integers(1, 70))
HALF_TYPES = [np.float16, ml_dtypes.bfloat16]


def make_problem(row_count, output_count, input_count):
    shapes = (
        (row_count, input_count),
        (output_count, input_count),
        output_count,
        (row_count, output_count),
    )
    x, weights, bias, residual = (
        generate_sample(shape, np.float32, seed) for seed, shape in enumerate(shapes)
    )
    return x, weights / np.float32(2 * input_count**0.5), bias, residual


@settings(max_examples=80)
@given(
    SIZES,
    st.sampled_from(list(ACTIVATIONS)),
    st.booleans(),
    st.sampled_from([None, (0.25, 2), (-3, -1)]),
)
def test_epilogue_matches_float64(sizes, activation, has_residual, clamp):
    x, weights, bias, residual = make_problem(*sizes)
    residual = residual if has_residual else None
    layer = ops.Linear(weights, bias, activation=activation, clamp=clamp)
    tolerance = compute_direct_bound(abs(x).astype(float) @ abs(weights.T), bias, sizes[2])
    actual = layer(x, residual=residual)
    assert_close(
        actual,
        *apply_epilogue(x.astype(float) @ weights.T + bias, tolerance, activation, residual, clamp),
    )
    assert layer(x[-1], residual[-1] if has_residual else None).tobytes() == actual[-1].tobytes()


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activation_of_nan_and_infinity(activation):
    low, high = {None: (-np.inf, np.inf), "sigmoid": (0, 1), "tanh": (-1, 1)}.get(
        activation, (0, np.inf)
    )
    layer = ops.Linear(np.ones((1, 1), np.float32), activation=activation)
    x = np.float32([[np.nan], [-np.inf], [np.inf]])
    assert_close(layer(x), np.array([[np.nan], [low], [high]]))
    assert_close(layer(x, np.ones_like(x)), np.array([[np.nan], [low + 1], [high + 1]]))


@pytest.mark.parametrize("dtype", HALF_TYPES)
@settings(max_examples=25)
@given(sizes=SIZES, activation=st.sampled_from([None, "gelu"]))
def test_half_weights_give_bits_of_float32_weights(dtype, sizes, activation):
    x, weights, bias, residual = make_problem(*sizes)
    layer = ops.Linear(weights.astype(dtype), bias, activation)
    expected = ops.Linear(weights.astype(dtype).astype(np.float32), bias, activation)(x, residual)
    assert layer(x, residual).tobytes() == expected.tobytes()
    assert layer(x[-1], residual[-1]).tobytes() == expected[-1].tobytes()


@pytest.mark.parametrize("dtype", HALF_TYPES)
def test_every_half_weight_is_widened_exactly_and_survives_pickling(dtype):
    weights = np.arange(1 << 16, dtype=np.uint16).view(dtype)[:, None]
    layer = pickle.loads(pickle.dumps(ops.Linear(weights, activation="relu")))
    with np.errstate(invalid="ignore"):
        assert_close(
            layer(np.float32([[1], [-1]])), np.maximum(weights.astype(np.float32) * [1, -1], 0).T
        )


@pytest.mark.parametrize("clamp", [(-128, 127), (20, 90), (-90, -20)])
def test_int8_relu_clamps_at_output_zero_point(clamp):
    x, weights = generate_sample((5, 30), np.int8), generate_sample((21, 30), np.int8, 1)
    quantization = {
        "weight_scales": 0.002,
        "input_quant": (1, 4),
        "output_quant": (1, -9),
        "clamp": clamp,
    }
    actual = ops.Linear(weights, activation="relu", **quantization)(x)
    assert_close(actual, requantize(np.maximum((x - 4.0) @ weights.T, 0), **quantization))


def test_residual_has_any_layout_and_may_be_out():
    x, weights, bias, residual = make_problem(12, 20, 9)
    layer = ops.Linear(weights, bias, "silu")
    expected = layer(x) + residual
    assert (layer(x, np.asfortranarray(residual)) == expected).all()
    assert (layer(x.reshape(3, 4, 9), residual.reshape(3, 4, 20)).reshape(12, 20) == expected).all()
    assert (layer(x, np.broadcast_to(residual[0], (12, 20))) == layer(x) + residual[0]).all()
    assert (layer(x, residual, out=residual) == expected).all()


@pytest.mark.parametrize(
    ("message", "dtype", "options", "residual"),
    [
        ("activation must be one of", np.float32, {"activation": "swish"}, None),
        ("activation .* int8 .*'silu'", np.int8, {"activation": "silu"}, None),
        ("residual .* int8", np.int8, {}, np.ones((2, 3), np.int8)),
        (r"residual must have shape \(2, 3\)", np.float32, {}, np.ones(3, np.float32)),
        ("residual must be float32", np.float32, {}, np.ones((2, 3))),
        ("x must be float32", np.float16, {}, None),
        ("bias must be float32", np.float16, {"bias": np.ones(3, np.float16)}, None),
    ],
)
def test_invalid_argument_is_named(message, dtype, options, residual):
    with pytest.raises((TypeError, ValueError), match=message):
        ops.Linear(np.ones((3, 4), dtype), **options)(np.ones((2, 4), dtype), residual)
