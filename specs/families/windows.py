"""The input pixels of each pooling window."""

import numpy as np

from ukgen.reference import Array, Case


def get_tap_positions(case: Case, axis: str) -> Array:
    """The input position of each tap along "height" or "width", as [output, tap]."""
    outputs, window, stride, dilation = (
        getattr(case, f"{name}_{axis}") for name in ("output", "window", "stride", "dilation")
    )
    first = case.top if axis == "height" else case.left
    return np.asarray(first + stride * np.arange(outputs)[:, None] + dilation * np.arange(window))


def reduce_windows(case: Case, values: Array, operation: np.ufunc, padding: float) -> Array:
    """Reduces the first two axes of `values` over each window."""
    for axis in ("height", "width"):
        positions, count = get_tap_positions(case, axis), len(values)
        padded = np.concatenate([values, np.full_like(values[:1], padding)])
        indices = np.where((positions >= 0) & (positions < count), positions, count)
        values = operation.reduce(padded[indices], axis=1).swapaxes(0, 1)
    return values
