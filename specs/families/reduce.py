"""The reductions, and their reference."""

from typing import Any

import numpy as np

from ukgen.reference import Array, Case, Expected, ulp, within

from .averages import compute_sum_tolerance


def compute_sum(x: Any) -> Any:
    return x.sum(-1)


def compute_mean(x: Any) -> Any:
    return x.mean(-1)


def compute_max(x: Any) -> Any:
    return x.max(-1)


def compute_min(x: Any) -> Any:
    return x.min(-1)


def get_axis(case: Case) -> int:
    return 0 if case.algorithm.endswith("_columns") else 1


def expect_stored(case: Case, values: Array, tolerance: Array) -> Expected:
    """Adds the rounding to the storage type."""
    if case.T.size == 2:
        unit = ulp(np.abs(values) + tolerance, case.T.dtype())
        tolerance = tolerance + unit / 2
    return within(values, tolerance)


def reference(case: Case) -> Expected:
    x, axis, name = case.x.astype(np.float64), get_axis(case), case.algorithm.partition("_")[0]
    result = getattr(x, name)(axis, keepdims=True)
    flushed = 2.0**-126 * ("flushes_subnormals" in case.traits)
    if name in ("max", "min"):
        return within(result, np.where(np.abs(result) < flushed, flushed, 0))
    count = x.shape[axis]
    tolerance = compute_sum_tolerance(case, np.abs(x).sum(axis, keepdims=True), count)
    return expect_stored(
        case, result, tolerance / count + 2.0**-149 if name == "mean" else tolerance
    )


def data_absorbed_terms(case: Case, _: np.random.Generator) -> None:
    """After a first term of 1, sum i has terms of 2^-(24 + 2 i), which a plain total would absorb."""
    x = case.x if get_axis(case) else case.x.T
    x[...] = 2.0 ** -(24 + 2 * np.arange(len(x)))[:, None]
    x[:, 0] = 1


def data_tenths(case: Case, _: np.random.Generator) -> None:
    """Equal inexact values make rounding errors add up where random ones would cancel."""
    case.x[...] = 0.1
