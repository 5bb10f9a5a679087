"""The reference for sums over rows."""

import numpy as np

from ukgen.reference import Case, Expected, exactly, within

from .averages import compute_sum_tolerance, data_absorbed_terms, data_tenths

__all__ = ["data_absorbed_terms", "data_tenths", "reference"]


def reference(case: Case) -> Expected:
    if not case.T.is_float:
        return exactly(case.input.sum(0, np.int64))
    values = case.input.astype(np.float64)
    return within(values.sum(0), compute_sum_tolerance(case, np.abs(values).sum(0), case.rows))
