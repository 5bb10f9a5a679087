"""Pooling in float64, one window at a time, sharing nothing with the library or its references."""

import numpy as np


def to_pair(value):
    return (value, value) if np.isscalar(value) else tuple(value)


def list_windows(size, window, stride, pads, dilation, ceil_mode):
    """For each output along one axis: its real positions, and how many taps count with padding."""
    extent = (window - 1) * dilation + 1
    if pads == "same":
        total = max((-(-size // stride) - 1) * stride + extent - size, 0)
        pads = total // 2, total - total // 2
    before, end = pads[0], max(size + pads[1], extent - pads[0])
    starts = list(range(-before, end - extent + 1, stride))
    counted_end = size + pads[1] if ceil_mode else end
    if ceil_mode and starts[-1] + extent < end and starts[-1] + stride < size:
        starts.append(starts[-1] + stride)
    taps = [range(start, start + extent, dilation) for start in starts]
    return [
        ([t for t in each if 0 <= t < size], sum(t < counted_end for t in each)) for each in taps
    ]


def pool2d(
    x, window, reduce, stride=None, padding=0, dilation=1, ceil_mode=False, count_include_pad=False
):
    """None if a window is empty. `reduce` takes a window's values and its divisor."""
    pads = ("same", "same") if padding == "same" else [to_pair(each) for each in to_pair(padding)]
    axes = zip(
        x.shape[1:3],
        to_pair(window),
        to_pair(stride or window),
        pads,
        to_pair(dilation),
        strict=True,
    )
    rows, columns = (list_windows(*axis, ceil_mode) for axis in axes)
    if not count_include_pad and not all(real for real, _ in rows + columns):
        return None
    result = np.empty((len(x), len(rows), len(columns), x.shape[3]))
    for i, (ys, row_count) in enumerate(rows):
        for j, (xs, wide) in enumerate(columns):
            divisor = row_count * wide if count_include_pad else len(ys) * len(xs)
            result[:, i, j] = reduce(x[:, ys][:, :, xs].astype(np.float64), divisor)
    return result


def compute_average(x, window, clamp=None, input_quant=None, output_quant=None, **geometry):
    """The true average in stored units, and how far a result may be from it."""
    source = input_quant or (1, 0)
    target = output_quant or source

    def mean(values):
        return pool2d(values, window, lambda each, divisor: each.sum((1, 2)) / divisor, **geometry)

    with np.errstate(all="ignore"):
        expected = mean(x.astype(np.float64) - source[1])
        if expected is None:
            return None, None
        if x.dtype.kind == "f":
            expected = np.clip(expected, *clamp) if clamp else expected
            tolerance = 1e-5 * np.nan_to_num(mean(np.abs(x)), posinf=0) + 2.0**-149
            if x.dtype == np.float16:
                tolerance += (
                    np.nan_to_num(
                        np.spacing((np.abs(expected) + tolerance).astype(np.float16)).astype(
                            np.float64
                        )
                    )
                    / 2
                )
            return expected, tolerance
    expected = expected * (float(np.float32(source[0])) / float(np.float32(target[0]))) + target[1]
    return np.clip(expected, *(clamp or (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max))), 0.501


def compute_maximum(x, window, clamp=None, **geometry):
    expected = pool2d(x, window, lambda each, _: each.max((1, 2)), **geometry)
    return np.clip(expected, *clamp) if clamp and expected is not None else expected


def assert_close(actual, expected, tolerance=0):
    expected = (
        expected.reshape(actual.shape)
        if expected.size == actual.size and actual.ndim == 2
        else expected
    )
    assert actual.shape == expected.shape
    with np.errstate(invalid="ignore"):
        tolerance = np.reshape(tolerance, expected.shape) if np.ndim(tolerance) else tolerance
        is_correct = (
            (np.abs(actual - expected) <= tolerance)
            | (actual == expected)
            | (np.isnan(actual) & np.isnan(expected))
        )
    assert is_correct.all(), (
        f"first at {np.argwhere(~is_correct)[0]}: {actual[~is_correct][0]}, not {expected[~is_correct][0]}"
    )


def generate_sample(shape, dtype, seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return random.uniform(-4, 4, shape).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
