"""The reference for the fully connected layer with block-quantized weights."""

import numpy as np

from ukgen.reference import Array, Case, Expected, within


def draw_weights(case: Case, random: np.random.Generator) -> Array:
    limit = 8 if case.variant.startswith("qb4") else 128
    return np.asarray(random.integers(-limit, limit, case.shape))


def draw_scales(case: Case, random: np.random.Generator) -> Array:
    """Exact halves, except with a partial block, so that both packed layouts are tested."""
    scales = random.uniform(-1, 1, case.shape) / (8 if case.variant.startswith("qb4") else 128)
    return np.asarray(scales, np.float32 if case.input_channels % 32 else np.float16)


def draw_input(case: Case, random: np.random.Generator) -> Array:
    """Values that quantize exactly, so that no quantization error hides another."""
    values = random.integers(-127, 128, case.shape)
    values[:, ::32] = 127
    exponents = random.integers(-8, -4, (len(values), case.block_count))
    return np.asarray(np.ldexp(values, exponents.repeat(32, 1)[:, : case.input_channels]))


def reference(case: Case) -> Expected:
    scales = case.scales.astype(np.float64).repeat(32, 1)[:, : case.input_channels]
    inputs, weights = case.input.astype(np.float64), (case.weights * scales).T
    values = inputs @ weights + case.bias
    tolerance = (len(weights) + 2) * 2.0**-24 * (abs(inputs) @ abs(weights) + abs(case.bias))
    if getattr(case, "activation", None) == "silu":
        values, tolerance = values / (1 + np.exp(-values)), 2 * tolerance
    if case.residual is not None:
        values = values + case.residual
    return within(np.clip(values, *case.clamp), tolerance + 2.0**-24 * abs(values))
