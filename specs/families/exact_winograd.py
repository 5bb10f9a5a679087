"""The reference for int8 Winograd: direct convolution, and the packing of transformed weights."""

import numpy as np

from ukgen.reference import Array, Case, Expected, exactly

from . import convolution

# Each filter is evaluated at these points and at infinity.
_POINTS = (0, 1, -1, 2, -2)


def _derive_weight_transform() -> Array:
    """24 times Winograd's G, except that the kernel applies a factor 4 of the last row."""
    rows = [
        np.array([1, point, point**2])
        * 24
        // np.prod([point - other for other in _POINTS if other != point])
        for point in _POINTS
    ]
    return np.array([*rows, [0, 0, 6]])


def _pack_weights(case: Case, zero_point: int) -> Array:
    transform, padding = _derive_weight_transform(), -case.output_channels % case.panel
    filters = case.weights.reshape(case.output_channels, 3, 3, -1)
    filters = np.pad(filters, ((0, padding), (0, 0), (0, 0), (0, case.input_channels % 2)))
    panel_count = len(filters) // case.panel
    transformed = np.einsum("iy,nyxc,jx->nijc", transform, filters, transform).astype(np.int16)
    parts = (
        (np.pad(case.bias, (0, padding)) - zero_point * filters.sum((1, 2, 3), np.int64)).astype(
            np.int32
        ),
        np.pad(case.multipliers, (0, padding)),
        transformed.reshape(panel_count, case.panel, -1, 2).swapaxes(1, 2),
    )
    words = [np.ascontiguousarray(part).reshape(panel_count, -1).view(np.uint32) for part in parts]
    return np.concatenate(words, axis=1).ravel()


def prepare(case: Case, _: np.random.Generator) -> None:
    if case.algorithm != "pack":
        case.packed = _pack_weights(case, case.input_zero_point)


def reference(case: Case) -> Expected:
    if case.algorithm == "pack":
        return exactly(_pack_weights(case, case.zero_point))
    return convolution.reference(case)


def data_largest_sums(case: Case, _: np.random.Generator) -> None:
    case.weights[...] = case.input[...] = -128
    case.multipliers[...] = 1 / (200 * case.depth)


def data_smallest_sums(case: Case, random: np.random.Generator) -> None:
    data_largest_sums(case, random)
    case.input[...] = 127
