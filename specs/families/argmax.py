"""The reference for argmax, and data on which the first index matters."""

from collections.abc import Callable, Sequence

import numpy as np

from ukgen.reference import Array, Case


def reference(case: Case) -> Array:
    x = case.input.astype(np.float32)
    if "flushes_subnormals" in case.traits:
        x = np.where(np.abs(x) < 2.0**-126, 0, x)
    indices: Array = np.argmax(x, axis=0 if case.algorithm == "columns" else 1, keepdims=True)
    return indices


def _make_pattern(
    common_value: float, rare_values: Sequence[float]
) -> Callable[[Case, np.random.Generator], None]:
    """A reduction has about three rare values, and sometimes none."""

    def fill_input(case: Case, random: np.random.Generator) -> None:
        shape, length = case.input.shape, case.rows if case.algorithm == "columns" else case.columns
        is_rare = random.random(shape) < 3 / (length + 3)
        values = np.where(is_rare, random.choice(rare_values, shape), common_value)
        case.input = values.astype(case.input.dtype)

    return fill_input


data_ties = _make_pattern(-3, [-2, 7])
data_nans = _make_pattern(1, [np.nan, -np.nan, np.inf])
data_zeros = _make_pattern(-1, [0.0, -0.0])
data_infinities = _make_pattern(-np.inf, [-np.inf] * 4 + [-65504, np.inf])
data_subnormals = _make_pattern(0, [2.0**-24, 2.0**-130, 2.0**-131])


def data_diagonal(case: Case, _: np.random.Generator) -> None:
    case.input = np.eye(case.rows, case.columns).astype(case.input.dtype)
