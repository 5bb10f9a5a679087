"""The reference for direct convolution: a matrix product whose rows are the padded windows."""

import numpy as np

from ukgen.reference import Array, Case, Expected

from .gemm import draw_exact_factors, expect_product, pack_weights
from .windows import get_tap_positions


def prepare(case: Case, _: np.random.Generator) -> None:
    if getattr(case, "skips_padding", 0):
        case.weights = np.where(np.isfinite(case.weights), case.weights, np.float32(1))
    case.packed = pack_weights(case, getattr(case, "input_zero_point", 0) + case.zero_point_offset)


def _gather_windows(case: Case) -> Array:
    """The input as [output_height, output_width, depth]."""
    height, width, channels = case.input.shape
    padded = np.full(
        (height + 1, width + 1, channels), getattr(case, "input_zero_point", 0), case.input.dtype
    )
    padded[:-1, :-1] = case.input
    rows, columns = (
        np.where((positions >= 0) & (positions < count), positions, count)
        for positions, count in (
            (get_tap_positions(case, "height"), height),
            (get_tap_positions(case, "width"), width),
        )
    )
    windows: Array = padded[rows[:, None, :, None], columns[None, :, None, :]]
    return windows.reshape(case.output_height, case.output_width, -1)


def reference(case: Case) -> Expected:
    return expect_product(case, _gather_windows(case))


def data_infinite_weight(case: Case, _: np.random.Generator) -> None:
    case.weights[0, 0] = np.inf


def data_exact_products(case: Case, random: np.random.Generator) -> None:
    draw_exact_factors([case.weights, case.input], random)
