"""The reference for the fully connected layers."""

import numpy as np

from ukgen.model.functions import MATH_FUNCTIONS
from ukgen.reference import Array, Case, Expected, within


def reference(case: Case) -> Expected:
    inputs, weights = get_real_inputs(case), case.weights.T.astype(np.float64)
    return expect_layer(case, inputs @ weights, abs(inputs) @ abs(weights))


def get_real_inputs(case: Case) -> Array:
    """The input in float64, less any zero point."""
    return np.asarray(case.input.astype(np.float64) - getattr(case, "input_quant", (1, 0))[1])


def expect_layer(case: Case, products: Array, magnitude: Array) -> Expected:
    """The outputs for the exact sums `products`, whose terms' magnitudes add up to `magnitude`."""
    sums, activation = products + case.bias, getattr(case, "activation", "")
    if case.input.dtype.kind != "f":
        scale = case.weight_scales.astype(np.float64) * case.input_quant[0] / case.output_quant[0]
        sums = np.maximum(sums, 0) if activation else sums
        return within(np.clip(sums * scale + case.output_quant[1], *case.clamp), 0.501)
    tolerance = (case.weights[0].size + 2) * 2.0**-24 * (magnitude + abs(case.bias))
    values = np.maximum(sums, 0) if activation == "relu" else sums
    if function := MATH_FUNCTIONS.get(activation):
        values = function.evaluate(sums)
        # No activation has a steeper slope than 1.5.
        tolerance = 1.5 * tolerance + function.compute_tolerance(sums, values)
    if getattr(case, "residual", None) is not None:
        values = values + case.residual
        tolerance += 2.0**-24 * (abs(values) + tolerance)
    return within(np.clip(values, *case.clamp), tolerance)
