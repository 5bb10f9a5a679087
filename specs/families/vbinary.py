"""The binary operators, and their reference."""

from typing import Any

import numpy as np

from ukgen.reference import Case, Expected, exactly, within
from ukgen.trace import reference as derived


def add(a: Any, b: Any) -> Any:
    return a + b


def subtract(a: Any, b: Any) -> Any:
    return a - b


def multiply(a: Any, b: Any) -> Any:
    return a * b


def divide(a: Any, b: Any) -> Any:
    return a / b


def maximum(a: Any, b: Any) -> Any:
    return np.maximum(a, b)


def minimum(a: Any, b: Any) -> Any:
    return np.minimum(a, b)


def reference(case: Case) -> Expected | dict[str, Expected]:
    """Correctly rounded. The derived reference is too, and also allows for each trait."""
    if case.traits:
        return derived.reference(case)
    result = getattr(np, case.algorithm)(case.a.astype(np.float32), case.b.astype(np.float32))
    # The maximum or minimum of two zeros may be either.
    return within(result, 0) if case.algorithm in ("maximum", "minimum") else exactly(result)
