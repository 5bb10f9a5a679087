"""The reference for the pooling operators."""

import numpy as np

from ukgen.reference import Array, Case, Expected, exactly, ulp, within


def reference(case: Case) -> Expected:
    values = case.input.astype(np.float64)
    low, high = case.clamp
    if case.operator == "max_pool2d":
        return exactly(np.clip(_reduce_windows(case, values, np.maximum, -np.inf)[0], low, high))
    if case.input.dtype.kind != "f":
        scale = case.input_quant[0] / case.output_quant[0]
        mean = _compute_average(case, values - case.input_quant[1]) * scale + case.output_quant[1]
        return within(np.clip(mean, low, high), 0.501)
    mean = np.clip(_compute_average(case, values), low, high)
    tolerance = 1e-5 * _compute_average(case, abs(values)) + 2.0**-125
    rounding = ulp(abs(mean) + tolerance, np.float16) / 2 if case.input.itemsize == 2 else 0
    return within(mean, tolerance + rounding)


def _compute_average(case: Case, values: Array) -> Array:
    if case.operator == "global_average_pool":
        return np.asarray(values.mean(1))
    total, divisor = _reduce_windows(case, values, np.add, 0)
    return np.asarray(total / divisor)


def _reduce_windows(
    case: Case, values: Array, operation: np.ufunc, identity: float
) -> tuple[Array, Array]:
    """The reduction of each window, and its divisor."""
    divisors = []
    for axis in (1, 2):
        size = values.shape[axis]
        taps, counted_end = _list_taps(case, axis - 1, size)
        is_real = (taps >= 0) & (taps < size)
        padded = np.insert(values, size, identity, axis)
        values = operation.reduce(padded.take(np.where(is_real, taps, size), axis), axis + 1)
        is_counted = taps < counted_end if getattr(case, "count_include_pad", False) else is_real
        divisors.append(is_counted.sum(1))
    return values, np.outer(*divisors)[..., None]


def _list_taps(case: Case, axis: int, size: int) -> tuple[Array, int]:
    """The input position of each tap, as [output, tap], and the end of those that may count."""
    window, stride, dilation = (
        int(np.broadcast_to(each, 2)[axis])
        for each in (
            case.window,
            getattr(case, "stride", case.window),
            getattr(case, "dilation", 1),
        )
    )
    extent, padding = (window - 1) * dilation + 1, getattr(case, "padding", 0)
    total = (
        max((size - 1) // stride * stride + extent - size, 0) if padding == "same" else 2 * padding
    )
    before, end = total // 2, size + total - total // 2
    starts = list(range(-before, max(end - extent, -before) + 1, stride))
    if getattr(case, "ceil_mode", False):
        starts += [starts[-1] + stride] * (starts[-1] + extent < end and starts[-1] + stride < size)
    else:
        end = max(end, extent - before)
    return np.add.outer(starts, dilation * np.arange(window)), end
