"""The reference for matrix products and for packing their weights."""

import numpy as np

from ukgen.reference import Array, Case, Expected, exactly, within

from .averages import expect_quantized_average
from .epilogue import expect_epilogue


def pack_weights(case: Case, zero_point: int) -> Array:
    columns, depth = case.weights.shape
    padding = -columns % case.panel
    weights = np.pad(case.weights, ((0, padding), (0, -depth % case.group)))
    panels = len(weights) // case.panel
    grouped = weights.reshape(panels, case.panel, -1, case.group).swapaxes(1, 2)
    parts = [np.pad(case.bias, (0, padding)), grouped]
    if not case.T.is_float:
        parts[0] = (parts[0] - zero_point * weights.sum(1, np.int64)).astype(np.int32)
        parts.append(np.pad(case.multipliers, (0, padding)))
    words = [np.ascontiguousarray(part).reshape(panels, -1).view(np.uint32) for part in parts]
    return np.concatenate(words, axis=1).ravel()


def prepare(case: Case, _: np.random.Generator) -> None:
    if case.algorithm != "pack":
        case.packed = pack_weights(
            case, getattr(case, "input_zero_point", 0) + case.zero_point_offset
        )


def reference(case: Case) -> Expected:
    if case.algorithm == "pack":
        return exactly(pack_weights(case, getattr(case, "zero_point", 0)))
    return expect_product(case, case.a)


def expect_product(case: Case, a: Array) -> Expected:
    """The outputs for the rows `a`, of shape [..., depth], with the case's weights and epilogue."""
    if not case.T.is_float:
        centered = a.astype(np.int64) - case.input_zero_point
        return expect_quantized_average(
            case, centered @ case.weights.T.astype(np.int64) + case.bias, case.multipliers
        )
    # Not by BLAS, which may not propagate NaN and infinity.
    a, weights = a.astype(np.float64), case.weights.astype(np.float64)
    if flushes := "flushes_subnormals" in case.traits:
        a, weights = (np.where(abs(x) < 2.0**-126, 0, x) for x in (a, weights))
    addends = np.empty((case.depth + 1, *a.shape[:-1], len(weights)))
    addends[0] = case.bias
    np.multiply(
        np.moveaxis(a, -1, 0)[..., None],
        np.expand_dims(weights.T, (*range(1, a.ndim),)),
        addends[1:],
    )
    magnitude = np.abs(addends).sum(0)
    underflow = 2.0**-125 if flushes else 2.0**-149
    tolerance = (case.depth + 2) * (
        2.0**-24 * np.where(magnitude < np.inf, magnitude, 0) + underflow
    )
    sums = addends.sum(0)
    if (ordered := _sum_in_depth_order(addends)) is not None:
        ordered_sums, is_unique = ordered
        sums, tolerance = np.where(is_unique, ordered_sums, sums), np.where(is_unique, 0, tolerance)
    if hasattr(case, "activation"):
        return expect_epilogue(case, sums, tolerance)
    return within(np.clip(sums, case.min, case.max), tolerance)


def _sum_in_depth_order(addends: Array) -> tuple[Array, Array] | None:
    """The float32 sums in the required order, and where every ISA must give exactly those; None if nowhere.

    That is where each product is exact, so that a fused multiply-add changes nothing, and where no
    product or partial sum is subnormal.
    """
    rounded = addends.astype(np.float32)
    if not (is_unique := (rounded == addends).all(0)).any():
        return None
    sums = np.add.accumulate(rounded)
    for values in rounded, sums:
        is_unique &= ((values == 0) | (abs(values) >= 2.0**-126)).all(0)
    return sums[-1], is_unique


def draw_exact_factors(arrays: list[Array], random: np.random.Generator) -> None:
    """Factors of at most 12 significant bits: float32 holds each product, and rounds most sums."""
    for factors in arrays:
        significands = random.integers(-4095, 4096, factors.shape)
        factors[...] = np.ldexp(significands, random.integers(-12, -8, factors.shape))


def data_exact_products(case: Case, random: np.random.Generator) -> None:
    draw_exact_factors(
        [case.weights] if case.algorithm == "pack" else [case.weights, case.a], random
    )


def data_opposite_extremes(case: Case, _: np.random.Generator) -> None:
    case.weights[...] = -128
    if case.algorithm != "pack":
        case.a[...] = 127
    if not case.T.is_float:
        case.multipliers[...] = 1 / (200 * case.depth)
