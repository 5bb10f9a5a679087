"""Convolution and its epilogue in float64, one tap at a time, sharing nothing with the library."""

import math

import numpy as np

from float64 import to_pair

_erfc = np.vectorize(math.erfc, otypes=[float])
ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * _erfc(-x / math.sqrt(2)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "hard_swish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "tanh": np.tanh,
}


def gather_taps(x, window, stride=1, padding=0, dilation=1):
    """By (row, column) of the window, that tap of every output. None if there is no output."""
    paddings = ("same", "same") if padding == "same" else map(to_pair, to_pair(padding))
    widths, positions = [], []
    for size, taps, step, pads, gap in zip(
        x.shape[1:3], window, to_pair(stride), paddings, to_pair(dilation), strict=True
    ):
        extent = (taps - 1) * gap + 1
        total = max((math.ceil(size / step) - 1) * step + extent - size, 0)
        widths.append((total // 2, total - total // 2) if pads == "same" else pads)
        starts = np.arange(0, size + sum(widths[-1]) - extent + 1, step)
        if not starts.size:
            return None
        positions.append([starts + tap * gap for tap in range(taps)])
    padded = np.pad(x.astype(np.float64), [(0, 0), *widths, (0, 0)])
    return {
        (i, j): padded[:, rows][:, :, columns]
        for i, rows in enumerate(positions[0])
        for j, columns in enumerate(positions[1])
    }


def convolve(x, weights, groups=1, **geometry):
    """None if the padded input is smaller than the window."""
    if (taps := gather_taps(x, weights.shape[1:3], **geometry)) is None:
        return None
    grouped = weights.astype(np.float64).reshape(groups, -1, *weights.shape[1:])
    with np.errstate(invalid="ignore"):
        # Without `optimize`, einsum calls no BLAS, which may not propagate NaN.
        sums = sum(
            np.einsum(
                "nyxgc,goc->nyxgo", tap.reshape(*tap.shape[:3], groups, -1), grouped[:, :, i, j]
            )
            for (i, j), tap in taps.items()
        )
    return sums.reshape(*sums.shape[:3], -1)


def compute_direct_bound(magnitude, bias, depth):
    return (depth + 2) * (2.0**-24 * (np.nan_to_num(magnitude, posinf=0) + abs(bias)) + 2.0**-149)


def compute_winograd_bound(x, weights, padding):
    """1e-4 * sum(abs(w)) times the 11x11 neighborhood's maximum, capped at 64 times the window's."""
    maxima = np.nan_to_num(abs(x), nan=np.inf, posinf=np.inf).max(3, keepdims=True)
    pads = ((1, 1), (1, 1)) if padding == "same" else [to_pair(each) for each in to_pair(padding)]
    window, neighborhood = (
        np.max(
            list(
                gather_taps(
                    maxima, (size, size), padding=np.add(pads, size // 2 - 1).tolist()
                ).values()
            ),
            0,
        )
        for size in (3, 11)
    )
    return (
        1e-4
        * np.nan_to_num(np.minimum(neighborhood, 64 * window), posinf=0)
        * abs(weights).sum((1, 2, 3))
    )


def apply_epilogue(sums, tolerance, activation=None, residual=None, clamp=None):
    """The outputs for `sums` that are computed within `tolerance`, and their own tolerance."""
    with np.errstate(invalid="ignore"):
        values = ACTIVATIONS[activation](sums)
        if activation not in (None, "relu"):
            # 1.5 is the steepest slope, and 5 ULP the loosest bound.
            scale = abs(sums if "gelu" in activation else values)
            tolerance = 1.5 * tolerance + 5 * 2.0**-23 * scale + 1e-15
        if residual is not None:
            values = values + residual
            tolerance = tolerance + 2.0**-24 * (abs(values) + tolerance)
    return np.clip(values, *clamp) if clamp else values, np.nan_to_num(tolerance, posinf=0)


def requantize(sums, weight_scales, input_quant, output_quant, clamp=(-128, 127)):
    """The documented formula, bit for bit."""
    scales = [
        np.float32(each).astype(np.float64)
        for each in (input_quant[0], weight_scales, output_quant[0])
    ]
    product = sums.astype(np.float32) * np.float32(
        np.minimum(scales[0] * scales[1] / scales[2], 512)
    )
    return np.rint(np.clip(product.astype(np.float64) + output_quant[1], *clamp))
