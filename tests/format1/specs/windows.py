"""Which input pixels each pooling window holds."""

import numpy as np

from ukgen.reference import Array, Case


def taps(case: Case, size: str) -> Array:
    """The input position of each tap along "height" or "width", as [output, tap]."""
    outputs, window, stride, dilation = (
        getattr(case, f"{name}_{size}") for name in ("output", "window", "stride", "dilation")
    )
    first = case.top if size == "height" else case.left
    return np.asarray(first + stride * np.arange(outputs)[:, None] + dilation * np.arange(window))


def reduce_windows(case: Case, values: Array, operation: np.ufunc, padding: float) -> Array:
    """Reduces the first two axes of `values` over each window."""
    for size in ("height", "width"):
        positions, count = taps(case, size), len(values)
        padded = np.concatenate([values, np.full_like(values[:1], padding)])
        inside = np.where((positions >= 0) & (positions < count), positions, count)
        values = operation.reduce(padded[inside], axis=1).swapaxes(0, 1)
    return values
