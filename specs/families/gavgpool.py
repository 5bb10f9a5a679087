"""The reference for global average pooling."""

import numpy as np

from ukgen.reference import Case, Expected

from .averages import (
    data_absorbed_terms,
    data_tenths,
    expect_float_average,
    expect_quantized_average,
)

__all__ = ["data_absorbed_terms", "data_tenths", "reference"]


def reference(case: Case) -> Expected:
    if case.T.is_float:
        values = case.input.astype(np.float64)
        return expect_float_average(case, values.sum(0), np.abs(values).sum(0), case.rows)
    return expect_quantized_average(case, case.input.sum(0, np.int64) + case.bias, case.multiplier)
