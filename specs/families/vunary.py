"""The reference for elementwise functions."""

import copy
from dataclasses import dataclass

import numpy as np

from ukgen.model.functions import MATH_FUNCTIONS, MathFunction
from ukgen.reference import Array, Case, Expected, ulp

from .vcvt import data_any_bits, data_every_pattern

__all__ = ["data_any_bits", "data_boundaries", "data_dense", "data_every_pattern", "reference"]

# GELU's bound has no term in ULP. Its errors are reported in eighths of the bound, 2^-24 * abs(x).
_GELU_UNIT_COUNT = 8


@dataclass(frozen=True, kw_only=True)
class _GeluExpected(Expected):
    """Also rejects a positive result for a negative `x`, and one beyond 1e-8 from -6 down."""

    x: Array

    def mismatches(self, actual: Array) -> Array:
        with np.errstate(invalid="ignore"):
            y = actual.astype(np.float32)
        is_outside = ((self.x < 0) & (y > 0)) | ((self.x <= -6) & (y < -1e-8))
        return np.asarray(super().mismatches(actual) | is_outside)


def _find_function(case: Case) -> MathFunction:
    name = max(filter(case.algorithm.startswith, MATH_FUNCTIONS), key=len)
    function = MATH_FUNCTIONS[name]
    return copy.replace(function, max_ulp=getattr(case, "max_ulp", function.max_ulp))


def reference(case: Case) -> Expected:
    function, x = _find_function(case), case.input.astype(np.float64)
    exact = function.evaluate(x)
    tolerance = function.compute_tolerance(x, exact)
    unit = tolerance / (function.max_ulp or _GELU_UNIT_COUNT)
    if case.T.size == 2:
        tolerance += ulp(exact, case.input.dtype) / 2
    is_flushed = "flushes_subnormals" in case.traits
    if is_flushed and function.name in ("erf", "gelu", "gelu_tanh"):
        # These add a product to x, and below 2^-123 that product may be subnormal.
        tolerance += np.where(np.abs(x) < 2.0**-123, 2.0**-126, 0)
    if function.name.startswith("gelu"):
        return _GeluExpected(exact, tolerance, "any", unit, is_flushed, x=x)
    return Expected(exact, tolerance, "any", unit, is_flushed)


def data_dense(case: Case, random: np.random.Generator) -> None:
    limits = random.choice([0.5, 2, 10, 20, 110], case.count // 100 + 1).repeat(100)[: case.count]
    case.input = random.uniform(-limits, limits).astype(np.float32)


def data_boundaries(case: Case, _: np.random.Generator) -> None:
    """The floats around zero, infinity, each change of formula, and each step of the exponent."""
    steps = np.arange(0, 153, 0.5) * np.log(2)
    centers = np.array(
        [0, 2.0**-126, 1, 3, 4.25, 5.375, 6, 87, 0.5**0.5, 2**0.5, np.inf, *steps, *steps[:60] / 2],
        np.float32,
    )
    bits = centers.view(np.uint32).astype(np.int64)[:, None] + np.arange(-24, 25)
    magnitudes = np.maximum(bits, 0).astype(np.uint32).view(np.float32).ravel()
    case.input = np.resize(np.concatenate([magnitudes, -magnitudes]), case.count)
