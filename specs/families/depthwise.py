"""The reference for depthwise convolution."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ukgen.reference import Array, Case, Expected

from .averages import expect_quantized_average
from .epilogue import expect_epilogue


def _convolve(case: Case, inputs: Array, weights: Array) -> Array:
    """The sums of products in float64, with zeros for padding."""
    height = (case.window_height - 1) * case.dilation_height + 1
    width = (case.window_width - 1) * case.dilation_width + 1
    row_count = (case.output_height - 1) * case.stride_height + height
    column_count = (case.output_width - 1) * case.stride_width + width
    real = inputs[
        max(case.top, 0) : max(case.top + row_count, 0),
        max(case.left, 0) : max(case.left + column_count, 0),
    ].repeat(case.depth_multiplier, axis=2)
    padded = np.zeros((row_count, column_count, case.channels))
    region = padded[max(-case.top, 0) :, max(-case.left, 0) :]
    region[: real.shape[0], : real.shape[1]] = real[..., : case.channels]
    windows = sliding_window_view(padded, (height, width), (0, 1))
    windows = windows[:: case.stride_height, :: case.stride_width]
    taps = windows[..., :: case.dilation_height, :: case.dilation_width]
    filters = weights.reshape(case.window_height, case.window_width, -1).astype(np.float64)
    return np.asarray(np.einsum("yxcij,ijc->yxc", taps, filters))


def reference(case: Case) -> Expected:
    if not case.T.is_float:
        sums = _convolve(case, case.input - np.int32(case.input_zero_point), case.weights)
        return expect_quantized_average(case, sums + case.bias, case.multipliers)
    inputs, weights, underflow = case.input, case.weights, 2.0**-149
    if "flushes_subnormals" in case.traits:
        inputs, weights = (np.where(abs(x) < 2.0**-126, 0, x) for x in (inputs, weights))
        underflow = 2.0**-125
    magnitude = _convolve(case, abs(inputs), abs(weights)) + abs(case.bias)
    rounding_error = 2.0**-24 * np.where(magnitude < np.inf, magnitude, 0) + underflow
    sums = _convolve(case, inputs, weights) + case.bias
    return expect_epilogue(case, sums, (len(weights) + 2) * rounding_error)


def data_large_bias(case: Case, random: np.random.Generator) -> None:
    """Puts each channel's results at a rounding tie, where one ULP of the sum changes the output."""
    case.input[...] = case.input_zero_point + random.integers(-1, 2, case.input.shape)
    case.weights[...] = random.integers(-8, 9, case.weights.shape)
    ties = (2 * random.integers(-100, 100, case.bias.shape) + 1) << 20
    case.bias[...] = ties + random.integers(-16, 17, case.bias.shape)
    case.multipliers[...] = 2.0**-21


def data_extreme_products(case: Case, random: np.random.Generator) -> None:
    """The largest sums, which the bias cancels so that their lowest bits reach the output."""
    case.input[...] = -128 if case.input_zero_point > 0 else 127
    case.weights[...] = random.choice([-128, 127], case.weights.shape[1])
    sums = (int(case.input.flat[0]) - case.input_zero_point) * case.weights.sum(0)
    case.bias[...] = random.integers(-100, 100, case.bias.shape) - sums
    case.multipliers[...] = 1
