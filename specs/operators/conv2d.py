"""The reference for convolution."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ukgen.reference import Array, Case, Expected

from .linear import expect_layer, get_real_inputs


def _get_pair(case: Case, name: str, default: int) -> Array:
    return np.broadcast_to(getattr(case, name, default), 2)


def draw_weights(case: Case, random: np.random.Generator) -> Array:
    shape = (case.output_channels, *_get_pair(case, "window", 1), case.group_input_channels)
    return (
        random.integers(-128, 128, shape)
        if case.variant.startswith("qs8")
        else random.uniform(-4, 4, shape)
    )


def reference(case: Case) -> Expected:
    stride, dilation = _get_pair(case, "stride", 1), _get_pair(case, "dilation", 1)
    extent = (_get_pair(case, "window", 1) - 1) * dilation + 1
    if getattr(case, "padding", 0) == "same":
        totals = np.maximum(0, extent - 1 - (np.array(case.input.shape[1:3]) - 1) % stride)
        padding = [(total // 2, total - total // 2) for total in totals]
    else:
        padding = [(each, each) for each in _get_pair(case, "padding", 0)]
    padded = np.pad(get_real_inputs(case), [(0, 0), *padding, (0, 0)])
    grouped = padded.reshape(*padded.shape[:3], case.groups, -1)
    windows = sliding_window_view(grouped, tuple(extent), (1, 2))[
        :, :: stride[0], :: stride[1], ..., :: dilation[0], :: dilation[1]
    ]
    weights = case.weights.astype(np.float64).reshape(case.groups, -1, *case.weights.shape[1:])
    products, magnitude = (
        np.einsum("nyxgchw,gohwc->nyxgo", a, b, optimize=True).reshape(*windows.shape[:3], -1)
        for a, b in ((windows, weights), (abs(windows), abs(weights)))
    )
    return expect_layer(case, products, magnitude)
