"""ops.Conv2d against float64, whichever algorithm it selects."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from float64 import assert_close, generate_sample
from float64_layers import (
    ACTIVATIONS,
    apply_epilogue,
    compute_direct_bound,
    compute_winograd_bound,
    convolve,
    requantize,
)
from ukgen import ops

X = generate_sample((2, 6, 7, 8), np.float32)
WEIGHTS = generate_sample((4, 3, 3, 8), np.float32, 1)
INT8_WEIGHTS = generate_sample((4, 3, 3, 8), np.int8, 1)


def draw_pair(draw, *values):
    return draw(st.tuples(*[st.sampled_from(values)] * 2))


@st.composite
def draw_convolutions(draw):
    """The shapes of x and the weights, and the other options. Each kind of layer has its own algorithm."""
    kind = draw(st.sampled_from(["any", "any", "pointwise", "3x3", "depthwise"]))
    inputs, outputs = draw(st.sampled_from([1, 2, 3, 4, 7, 16, 33, 40])), draw(st.integers(1, 40))
    sides = draw_pair(draw, 0, 1, 2, 5), draw_pair(draw, 0, 1, 2, 5)
    options = {"padding": draw(st.sampled_from([0, 1, "same", sides]))}
    window = draw_pair(draw, 1, 2, 3, 5, 7)
    if kind == "pointwise":
        window, options = (1, 1), {}
    elif kind == "3x3":
        window = 3, 3
    elif kind == "depthwise":
        window = draw(st.sampled_from([(3, 3), (5, 5), (7, 7), window]))
        options |= {"groups": outputs, "stride": draw(st.integers(1, 2))}
        inputs, outputs = 1, outputs * draw(st.sampled_from([1, 1, 2, 3]))
    else:
        groups = draw(st.sampled_from([1, 1, 2, 5]))
        options |= {
            "groups": groups,
            "stride": draw_pair(draw, 1, 2, 3),
            "dilation": draw_pair(draw, 1, 1, 2, 3),
        }
        outputs = -(-outputs // groups) * groups
    image = draw(st.integers(1, 2)), draw(st.integers(1, 14)), draw(st.integers(1, 26))
    return (*image, inputs * options.get("groups", 1)), (outputs, *window, inputs), options


def check_float_layer(x, weights, geometry, has_residual=False, **epilogue):
    bias = generate_sample(len(weights), np.float32, 2)
    layer = ops.Conv2d(weights, bias, **geometry, **epilogue)
    if (products := convolve(x, weights, **geometry)) is None:
        with pytest.raises(ValueError, match="smaller than the dilated window"):
            layer(x)
        return layer
    tolerance = compute_direct_bound(
        convolve(abs(x), abs(weights), **geometry), bias, weights[0].size
    )
    if "winograd" in layer.kernel_name(x):
        bound = compute_winograd_bound(x, weights, geometry.get("padding", 0))
        tolerance = bound + 2.0**-24 * (np.nan_to_num(abs(products + bias), posinf=0) + bound)
    residual = generate_sample(products.shape, np.float32, 3) if has_residual else None
    assert_close(
        layer(x, residual),
        *apply_epilogue(products + bias, tolerance, residual=residual, **epilogue),
    )
    return layer


@settings(max_examples=150)
@given(
    draw_convolutions(),
    st.sampled_from(list(ACTIVATIONS)),
    st.booleans(),
    st.sampled_from([None, (0, 6), (-3, -1)]),
)
def test_float_convolution_matches_float64(problem, activation, has_residual, clamp):
    x_shape, weights_shape, geometry = problem
    weights = generate_sample(weights_shape, np.float32, 1) / np.float32(
        2 * np.prod(weights_shape[1:]) ** 0.5
    )
    check_float_layer(
        generate_sample(x_shape, np.float32),
        weights,
        geometry,
        has_residual,
        activation=activation,
        clamp=clamp,
    )


def add_outliers(x, outliers, seed):
    random = np.random.default_rng(seed)
    for outlier in outliers:
        image, row, column, channel = (random.integers(size) for size in x.shape)
        if outlier == 0:
            x[image, row : row + 7, column : column + 7] = 0
        else:
            x[image, row, column, channel] = outlier
    return x


OUTLIERS = st.lists(st.sampled_from([1e8, -1e8, np.nan, np.inf, 0]), min_size=1, max_size=4)


@settings(max_examples=50)
@given(draw_convolutions(), OUTLIERS, st.integers(0, 99))
def test_outliers_reach_only_dependent_outputs(problem, outliers, seed):
    x_shape, weights_shape, geometry = problem
    x = add_outliers(generate_sample(x_shape, np.float32), outliers, seed)
    check_float_layer(x, generate_sample(weights_shape, np.float32, 1), geometry)


@settings(max_examples=25)
@given(st.integers(16, 25), st.sampled_from([0, 1, 2]), OUTLIERS, st.integers(0, 99), st.booleans())
def test_large_3x3_convolution_is_bounded_near_outliers(size, padding, outliers, seed, is_one_tap):
    x = add_outliers(generate_sample((1, size, 41 - size, 32), np.float32), outliers, seed)
    weights = generate_sample((33, 3, 3, 32), np.float32, 1)
    if is_one_tap:
        weights[:, 1:] = weights[:, :, 1:] = 0
    check_float_layer(
        x, weights, {"padding": padding}, seed % 2, activation="relu" if seed % 3 else None
    )


@settings(max_examples=100)
@given(
    draw_convolutions(),
    st.sampled_from([-128, -7, 0, 127]),
    st.sampled_from([None, "relu"]),
    st.sampled_from([(-128, 127), (-50, 90), (-90, -20)]),
)
def test_int8_convolution_is_exact(problem, zero_point, activation, clamp):
    x_shape, weights_shape, geometry = problem
    x, weights = generate_sample(x_shape, np.int8), generate_sample(weights_shape, np.int8, 1)
    if (products := convolve(x.astype(np.int32) - zero_point, weights, **geometry)) is None:
        return
    bias = generate_sample(len(weights), np.int16, 2).astype(np.int32)
    quantization = {
        "weight_scales": np.linspace(0.002, 0.02, len(weights)) / weights[0].size ** 0.5,
        "input_quant": (0.5, zero_point),
        "output_quant": (0.75, -9),
        "clamp": clamp,
    }
    actual = ops.Conv2d(weights, bias, activation=activation, **geometry, **quantization)(x)
    assert actual.dtype == np.int8
    assert_close(actual, requantize(ACTIVATIONS[activation](products + bias), **quantization))


@pytest.mark.parametrize("channel_count", [227, 228])
def test_int8_3x3_sums_are_exact_on_both_sides_of_2_to_the_25(channel_count):
    x, weights = (
        np.full((size, *sides, channel_count), -128, np.int8)
        for size, sides in ((1, (10, 10)), (8, (3, 3)))
    )
    bias = np.arange(8, dtype=np.int32) - 9 * 128 * 128 * channel_count
    assert (ops.Conv2d(weights, bias)(x) == np.arange(8)).all()


@pytest.mark.parametrize("groups", [1, 8])
def test_int8_padding_is_input_zero_point(groups):
    x, weights = (
        generate_sample(X.shape, np.int8),
        generate_sample((8, 3, 3, 8 // groups), np.int8, 1),
    )
    options = {"groups": groups, "weight_scales": 0.002, "input_quant": (1, -7)}
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=-7)
    assert (
        ops.Conv2d(weights, padding=1, **options)(x) == ops.Conv2d(weights, **options)(padded)
    ).all()


def test_output_channel_reads_its_own_group():
    assert (ops.Conv2d(np.ones((16, 1, 1, 1), np.float32), groups=8)(X) == X.repeat(2, 3)).all()


@pytest.mark.parametrize("groups", [1, 8])
def test_infinite_weight_times_padding_is_nan(groups):
    weights = np.ones((8, 3, 3, 8 // groups), np.float32)
    weights[0, 0, 0, 0] = np.inf
    check_float_layer(X, weights, {"padding": 1, "groups": groups})


LARGE_LAYERS = {
    "pointwise": ((70, 1, 1, 48), {}),
    "first": ((24, 7, 7, 3), {"stride": 2, "padding": 3}),
    "strided": ((100, 3, 3, 64), {"stride": 2, "padding": 1}),
    "3x3": ((40, 3, 3, 32), {"padding": 1}),
    "grouped": ((48, 3, 3, 8), {"groups": 4, "padding": 1}),
    "depthwise": ((72, 3, 3, 1), {"groups": 72, "padding": 1}),
}


def make_large_layer(name, dtype):
    shape, options = LARGE_LAYERS[name]
    scales = {"weight_scales": 0.001} if dtype == np.int8 else {}
    layer = ops.Conv2d(generate_sample(shape, dtype, 1), activation="relu", **options, **scales)
    return layer, generate_sample((3, 37, 29, shape[3] * options.get("groups", 1)), dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("name", LARGE_LAYERS)
def test_bits_do_not_depend_on_batch_threads_strides_or_copies(name, dtype):
    layer, x = make_large_layer(name, dtype)
    expected = layer(x)
    assert layer(x[1:2]).tobytes() == expected[1].tobytes()
    assert layer(x, threads=3).tobytes() == expected.tobytes()
    for duplicate in pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer):
        assert duplicate(x).tobytes() == expected.tobytes()
    wide_x, wide_out = (np.pad(each, [(0, 0)] * 3 + [(2, 1)]) for each in (x, expected))
    out = np.zeros_like(wide_out)
    layer(wide_x[..., 2:-1], out=out[..., 2:-1])
    assert out.tobytes() == wide_out.tobytes()


@pytest.mark.parametrize("activation", [None, "relu", "silu"])
@pytest.mark.parametrize("window", [1, 3])
def test_out_may_be_residual_or_input(window, activation):
    layer = ops.Conv2d(
        generate_sample((8, window, window, 8), np.float32, 1),
        padding="same",
        activation=activation,
    )
    expected, x = layer(X) + X, X.copy()
    assert (layer(X, x, out=x) == expected).all()
    x = X.copy()
    assert (layer(x, residual=x, out=x) == expected).all()
    assert (layer(X, np.pad(X, [(0, 0)] * 3 + [(0, 3)])[..., :8]) == expected).all()


def test_layer_keeps_its_own_copy_of_weights():
    weights = np.asfortranarray(WEIGHTS)
    layer = ops.Conv2d(weights)
    weights[...] = 0
    assert (layer(X) == ops.Conv2d(WEIGHTS)(X)).all()


def test_empty_batch_gives_empty_output():
    layer = ops.Conv2d(WEIGHTS)
    assert layer(X[:0]).shape == (0, 4, 5, 4)
    assert layer.kernel_name(X[:0]) is None


def test_kernel_name_shows_algorithm():
    assert "_gemm__" in ops.Conv2d(WEIGHTS[:, :1, :1]).kernel_name(X)
    assert "_convolution__" in ops.Conv2d(WEIGHTS, stride=2).kernel_name(X)


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("weights must have shape", lambda: ops.Conv2d(WEIGHTS[0])),
        ("weights must have shape", lambda: ops.Conv2d(WEIGHTS[:0])),
        ("weights must be float32 or int8", lambda: ops.Conv2d(WEIGHTS.astype(float))),
        (r"bias must have shape \(4,\)", lambda: ops.Conv2d(WEIGHTS, X[0, 0, 0])),
        (r"groups \(3\) must divide the 4", lambda: ops.Conv2d(WEIGHTS, groups=3)),
        ("groups must be from 1", lambda: ops.Conv2d(WEIGHTS, groups=0)),
        ("groups must be an integer", lambda: ops.Conv2d(WEIGHTS, groups=1.0)),
        ("stride", lambda: ops.Conv2d(WEIGHTS, stride=0)),
        ("stride", lambda: ops.Conv2d(WEIGHTS, stride=None)),
        ("padding", lambda: ops.Conv2d(WEIGHTS, padding=-1)),
        ("dilation", lambda: ops.Conv2d(WEIGHTS, dilation=(1, 2, 3))),
        ("activation must be one of", lambda: ops.Conv2d(WEIGHTS, activation="swish")),
        ("activation .* int8 .*'gelu'", lambda: ops.Conv2d(INT8_WEIGHTS, activation="gelu")),
        (
            "residual .* int8",
            lambda: ops.Conv2d(INT8_WEIGHTS, padding=1)(X.astype("i1"), X[..., :4].astype("i1")),
        ),
        ("overflow", lambda: ops.Conv2d(INT8_WEIGHTS, np.full(4, 2**31 - 1, np.int32))),
        ("weight_scales", lambda: ops.Conv2d(WEIGHTS, weight_scales=0.5)),
        (
            "8 input channels per group, but x has 8 channels and groups is 2",
            lambda: ops.Conv2d(WEIGHTS, groups=2)(X),
        ),
        ("x must", lambda: ops.Conv2d(WEIGHTS)(X[0])),
        ("x must be float32", lambda: ops.Conv2d(WEIGHTS)(X.astype(np.int8))),
        ("smaller than the dilated window", lambda: ops.Conv2d(WEIGHTS, dilation=3)(X)),
        ("x of shape", lambda: ops.Conv2d(WEIGHTS)(X[:, :0])),
        (r"residual must have shape \(2, 4, 5, 4\)", lambda: ops.Conv2d(WEIGHTS)(X, X)),
        (r"out must have shape \(2, 4, 5, 4\)", lambda: ops.Conv2d(WEIGHTS)(X, out=X.copy())),
    ],
)
def test_invalid_argument_is_named(message, call):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_huge_stride_and_dilation_are_accepted():
    layer = ops.Conv2d(WEIGHTS, stride=2**31 - 1, dilation=2**30, padding=2**30)
    assert (layer(X) == ops.Conv2d(WEIGHTS[:, 1:2, 1:2])(X[:, :1, :1])).all()
