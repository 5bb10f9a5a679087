"""The reference for any average, from its exact sum."""

import numpy as np
from numpy.typing import ArrayLike

from ukgen.reference import Array, Case, Expected, exactly, ulp, within


def compute_sum_tolerance(case: Case, magnitude: Array, terms: ArrayLike) -> Array:
    """The error bound of a float sum, given the sum of its terms' magnitudes."""
    flushed = 2.0**-125 * ("flushes_subnormals" in case.traits)
    return np.asarray(1e-5 * np.nan_to_num(magnitude, posinf=0) + np.asarray(terms) * flushed)


def expect_float_average(case: Case, total: Array, magnitude: Array, count: ArrayLike) -> Expected:
    mean = np.clip(total / count, case.min, case.max)
    tolerance = compute_sum_tolerance(case, magnitude, count) / count + 2.0**-149
    if case.datatype == "f16":
        tolerance += ulp(np.abs(mean) + tolerance, np.float16) / 2
    return within(mean, tolerance)


def expect_quantized_average(case: Case, total: Array, multiplier: ArrayLike) -> Expected:
    """`total` sums q - input_zero_point. One float32 product, then one rounding, ties to even."""
    product = total.astype(np.float32) * np.asarray(multiplier, np.float32)
    zero = case.output_zero_point
    bounded = np.clip(product, case.min - zero, case.max - zero)
    # From 2^23 on, float32 holds whole numbers only, so the addition is the rounding.
    offset = np.float32(3 << 22)
    return exactly((bounded + (offset + np.float32(zero)) - offset).astype(np.int64))


def data_tenths(case: Case, _: np.random.Generator) -> None:
    """Equal inexact values make rounding errors add up where random ones would cancel."""
    case.input[...] = 0.1 if case.T.is_float else 101


def data_absorbed_terms(case: Case, _: np.random.Generator) -> None:
    """After a first row of ones, channel c holds 2^-(24 + c).

    Whatever a kernel's block size, the block sums of some channel are near half an ULP of its total,
    so each addition to that total has nearly the largest error, with the same sign.
    """
    case.input[...] = 2.0 ** -(24 + np.arange(case.channels))
    case.input[0] = 1
