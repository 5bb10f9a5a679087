"""The reference for the fused epilogue of float products: clamp(activation(sum) + residual)."""

import numpy as np

from ukgen.model.functions import MATH_FUNCTIONS
from ukgen.model.operators import ACTIVATIONS
from ukgen.reference import Array, Case, Expected, within

# No activation has a steeper slope than hard_swish at 3.
_MAX_SLOPE = 1.5


def expect_epilogue(case: Case, sums: Array, tolerance: Array) -> Expected:
    """The outputs for float64 `sums`, bias included, that a kernel computes within `tolerance`.

    `case` has `activation`, `min`, `max`, `has_residual` and `residual`.
    """
    underflow = 2.0**-125 if "flushes_subnormals" in case.traits else 0
    name, values = ACTIVATIONS[case.activation], sums
    if name == "relu":
        values = np.maximum(sums, 0)
    elif name:
        function = MATH_FUNCTIONS[name]
        values = function.evaluate(sums)
        tolerance = _MAX_SLOPE * tolerance + function.compute_tolerance(sums, values) + underflow
    if case.has_residual:
        with np.errstate(invalid="ignore"):
            values = values + case.residual
        rounding = 2.0**-24 * (np.where(np.isfinite(values), abs(values), 0) + tolerance)
        tolerance = tolerance + rounding + underflow
    return within(np.clip(values, case.min, case.max), tolerance)
