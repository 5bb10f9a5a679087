"""When ops.Conv2d uses Winograd, its error bound, and the guard that keeps it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from float64 import assert_close, generate_sample
from float64_layers import apply_epilogue, compute_winograd_bound, convolve
from ukgen import ops

WEIGHTS = generate_sample((40, 3, 3, 32), np.float32, 1)
BIAS = generate_sample(40, np.float32, 2)
# Without padding, the outputs are 3 by 3 tiles of F(4x4, 3x3).
SHAPE = (1, 14, 14, 32)


def get_output_tile(weights, x, **options):
    """4 or 2, or None without Winograd."""
    name = ops.Conv2d(weights, **options).kernel_name(x)
    return int(name[-1]) if "winograd" in name else None


def convolve_directly(x):
    """One more output channel, of huge weights, keeps the whole layer from Winograd."""
    weights = np.concatenate([WEIGHTS, 1e20 * WEIGHTS[:1]])
    assert get_output_tile(weights, x) is None
    return ops.Conv2d(weights, np.pad(BIAS, (0, 1)))(x)[..., :-1]


def find_direct_tiles(x):
    """The (row, column) of each tile that has the bits of the direct algorithm."""
    assert get_output_tile(WEIGHTS, x) == 4
    actual, direct = ops.Conv2d(WEIGHTS, BIAS)(x), convolve_directly(x)
    is_equal = (actual == direct) | (np.isnan(actual) & np.isnan(direct))
    return set(map(tuple, np.argwhere(is_equal.reshape(3, 4, 3, -1).all((1, 3))).tolist()))


def generate_unit_pixels():
    """Inputs whose largest magnitude is 1 in every pixel."""
    x = generate_sample(SHAPE, np.float32) / 4
    x[..., 0] = 1
    return x


def check_bound(x, weights, padding, residual=None, activation=None):
    bias = generate_sample(len(weights), np.float32, 2)
    layer = ops.Conv2d(weights, bias, padding=padding, activation=activation)
    sums = convolve(x, weights, padding=padding) + bias
    bound = compute_winograd_bound(x, weights, padding)
    tolerance = bound + 2.0**-24 * (np.nan_to_num(abs(sums), posinf=0) + bound)
    assert_close(layer(x, residual), *apply_epilogue(sums, tolerance, activation, residual))
    return layer


@pytest.mark.parametrize(
    ("size", "channel_count", "expected"),
    [(20, 32, 4), (14, 256, 4), (7, 384, 2), (4, 64, 2), (1, 64, None), (20, 4, None)],
)
def test_tile_depends_on_shape_and_not_on_batch(size, channel_count, expected):
    layer = ops.Conv2d(np.ones((channel_count, 3, 3, channel_count), np.float32), padding=1)
    for batch_size in 1, 9:
        name = layer.kernel_name(np.zeros((batch_size, size, size, channel_count), np.float32))
        assert (int(name[-1]) if "winograd" in name else None) == expected


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, 1e-40])
def test_extreme_weights_are_applied_directly(value):
    weights = WEIGHTS.copy()
    weights[39] = 0
    x = generate_sample(SHAPE, np.float32)
    assert get_output_tile(weights, x) == 4
    weights[39, 2, 2, 31] = value
    assert get_output_tile(weights, x) is None


@pytest.mark.parametrize(
    ("value", "is_rejected"),
    [(64, False), (-64, False), (64.00001, True), (-1e8, True), (np.inf, True), (np.nan, True)],
)
def test_outlier_sends_only_its_tiles_to_direct_algorithm(value, is_rejected):
    for pixel, tiles in [
        ((6, 7), {(1, 1)}),
        ((0, 13), {(0, 2)}),
        ((13, 0), {(2, 0)}),
        ((9, 4), {(1, 0), (1, 1), (2, 0), (2, 1)}),
    ]:
        x = generate_unit_pixels()
        x[0, *pixel, 31] = value
        assert find_direct_tiles(x) == (tiles if is_rejected else set())


@pytest.mark.parametrize(
    ("scale", "direct_count"), [(2.0**100, 0), (2.0**101, 9), (2.0**-100, 0), (2.0**-101, 9)]
)
def test_extreme_inputs_are_convolved_directly(scale, direct_count):
    x = generate_unit_pixels() * np.float32(scale)
    weights = np.concatenate([WEIGHTS, 1e20 * WEIGHTS[:1]])
    actual, direct = ops.Conv2d(WEIGHTS)(x), ops.Conv2d(weights)(x)[..., :-1]
    assert (actual == direct).reshape(3, 4, 3, -1).all((1, 3)).sum() == direct_count
    assert_close(actual, convolve(x, WEIGHTS), compute_winograd_bound(x, WEIGHTS, 0))


def test_window_of_zeros_gives_bias_and_keeps_tile_in_winograd():
    x = generate_unit_pixels()
    x[0, 2:7, 3:12] = 0
    assert (ops.Conv2d(WEIGHTS, BIAS)(x)[0, 2:5, 3:10] == BIAS).all()
    assert find_direct_tiles(x) == set()
    x[0, 3, 7, 5] = 1e-3
    assert find_direct_tiles(x) == {(0, 1)}


@pytest.mark.parametrize("channel_count", [16, 1500])
def test_bound_holds_for_one_tap_beside_largest_accepted_inputs(channel_count):
    """Equal channels make rounding errors add up, and each image has other signs."""
    pixels = np.random.default_rng(0).choice(np.float32([-63.7, 63.9]), (20, 6, 6, 1))
    for image, pixel in enumerate(pixels):
        row, column = 3 * (image % 2), 3 * (image // 2 % 2)
        pixel[row : row + 3, column : column + 3] = 1
    weights = np.zeros((36, 3, 3, channel_count), np.float32)
    for channel, value in enumerate(generate_sample(36, np.float32)):
        weights[channel, channel % 3, channel // 3 % 3] = value
    # Side by side, so that the larger tile is faster.
    x = np.hstack(pixels)[None].repeat(channel_count, 3)
    layer = ops.Conv2d(weights)
    assert layer.kernel_name(x).endswith("_t4")
    expected = channel_count * convolve(x[..., :1], weights[..., :1])
    bound = channel_count * compute_winograd_bound(x[..., :1], weights[..., :1], 0)
    assert_close(layer(x), expected, bound)


@settings(max_examples=60)
@given(
    st.tuples(st.integers(1, 3), st.integers(3, 13), st.sampled_from([3, 4, 5, 6, 9, 23, 130])),
    st.tuples(st.sampled_from([8, 21, 64]), st.sampled_from([24, 33, 70])),
    st.sampled_from([0, 1, ((4, 0), (2, 7))]),
    st.lists(st.sampled_from([0, 0, 1e-4, 1e8, np.nan, -np.inf]), max_size=4),
    st.sampled_from([None, "relu", "silu"]),
    st.integers(0, 99),
)
def test_bound_and_bits_hold_for_any_regions(image, channels, padding, factors, activation, seed):
    random = np.random.default_rng(seed)
    x = np.maximum(generate_sample((*image, channels[0]), np.float32, seed), 0)
    for factor in factors:
        index, row, column = random.integers(image)
        height, width = random.integers(1, 8, 2)
        with np.errstate(invalid="ignore"):
            x[index, row : row + height, column : column + width] *= factor
    weights = generate_sample((channels[1], 3, 3, channels[0]), np.float32, 1)
    shape = ops.Conv2d(weights, padding=padding)(x).shape
    residual = generate_sample(shape, np.float32, 3)
    layer = check_bound(x, weights, padding, residual, activation)
    expected = layer(x, residual)
    np.testing.assert_array_equal(layer(x, residual, threads=3), expected)
    np.testing.assert_array_equal(layer(x[-1:], residual[-1:]), expected[-1:])


@pytest.mark.parametrize(("weights_shape", "groups"), [((40, 3, 3, 32), 1), ((256, 5, 5, 1), 256)])
def test_workspace_is_bounded_for_any_batch_and_image(weights_shape, groups):
    """Also for the depthwise layers that copy their input. Reshaping needs no arrays of these sizes."""
    layer = ops.Conv2d(np.ones(weights_shape, np.float32), padding="same", groups=groups)
    x = np.zeros((1, 18, 28, groups * weights_shape[3]), np.float32)
    plan = layer._function.plan_call(x, None, None, 1)
    for sizes in (1, 18, 28), (5000, 18, 28), (1, 3000, 3000), (2, 9, 1_000_000):
        assert 0 < plan.variant.reshape_operator(plan.handle, [*sizes, 0, 0, 0], 1) < 1 << 19
