"""The reference for average pooling."""

import numpy as np

from ukgen.reference import Array, Case, Expected

from .averages import data_tenths, expect_float_average, expect_quantized_average
from .windows import get_tap_positions, reduce_windows

__all__ = ["data_tenths", "reference"]


def reference(case: Case) -> Expected:
    count = np.outer(
        _count_divisors(case, "height", case.top), _count_divisors(case, "width", case.left)
    )
    count = np.maximum(count, 1)[..., None]
    if case.T.is_float:
        values = case.input.astype(np.float64)
        total, magnitude = (reduce_windows(case, each, np.add, 0) for each in (values, abs(values)))
        return expect_float_average(case, total, magnitude, count)
    total = reduce_windows(case, case.input.astype(np.int64) - case.input_zero_point, np.add, 0)
    return expect_quantized_average(case, total, case.input_scale / (case.output_scale * count))


def _count_divisors(case: Case, axis: str, first: int) -> Array:
    positions = get_tap_positions(case, axis)
    if counted := getattr(case, f"counted_{axis}"):
        return np.asarray((positions < first + counted).sum(1))
    return np.asarray(((positions >= 0) & (positions < getattr(case, f"input_{axis}"))).sum(1))
