"""The reference for each stage of Winograd convolution, from the Toom-Cook matrices."""

import functools

import numpy as np
from numpy.polynomial import polynomial

from ukgen.reference import Array, Case, Expected, within

from .epilogue import expect_epilogue

# The finite evaluation points. Infinity is the second position of a transformed vector.
_POINTS = np.array([0, 0.625, -0.625, 1.5, -1.5])
_UNIT_ROUNDOFF = 2.0**-24


@functools.cache
def derive_matrices(output_tile: int) -> tuple[Array, Array, Array]:
    """The matrices that transform the weights, the inputs and the products of F(output_tile, 3)."""
    points = _POINTS[: output_tile + 1]
    bases = [polynomial.polyfromroots(points[points != point]) for point in points]
    derivatives = [polynomial.polyval(p, basis) for p, basis in zip(points, bases, strict=True)]
    weights = np.insert(polynomial.polyvander(points, 2), 1, [0, 0, 1], axis=0)
    inputs = np.insert(np.pad(bases, ((0, 0), (0, 1))), 1, polynomial.polyfromroots(points), axis=0)
    powers = polynomial.polyvander(points, output_tile - 1).T / derivatives
    return weights, inputs, np.insert(powers, 1, np.eye(output_tile)[-1], axis=1)


def _transform(matrix: Array, values: Array) -> Array:
    """Applies `matrix` along each of the first two axes."""
    return np.tensordot(matrix, np.tensordot(matrix, values, (1, 1)), (1, 1))


def _get_underflow(case: Case) -> float:
    return 2.0**-126 if "flushes_subnormals" in case.traits else 2.0**-149


def _flush_subnormals(case: Case, values: Array) -> Array:
    flushes = "flushes_subnormals" in case.traits
    return np.where(abs(values) < 2.0**-126, 0, values) if flushes else values


def _expect_packed_weights(case: Case) -> Expected:
    matrix = derive_matrices(4)[0]
    padded = np.pad(case.weights, ((0, -case.columns % case.panel), (0, 0), (0, 0), (0, 0)))
    taps = padded.reshape(-1, case.panel, 3, 3, case.depth).transpose(2, 3, 0, 4, 1)
    values = _transform(matrix, taps)
    # One rounding to float32, after a sum in float64.
    summation_error = 2.0**-48 * _transform(abs(matrix), abs(taps))
    return within(values, _UNIT_ROUNDOFF * abs(values) + summation_error + 2.0**-149)


def _expect_magnitudes(case: Case) -> Expected:
    maxima = np.where(np.isnan(case.input), np.inf, abs(case.input)).max(2)
    is_flushed = ("flushes_subnormals" in case.traits) & (maxima < 2.0**-126)
    return within(maxima, np.where(is_flushed, maxima, 0))


def _expect_transformed_inputs(case: Case) -> Expected:
    matrix = derive_matrices(case.output_tile)[1]
    taps = np.arange(len(matrix))
    rows = case.top + taps
    columns = case.left + taps[:, None] + case.output_tile * np.arange(case.tile_count)
    # Index -1 is the added row or column of zeros.
    rows[(rows < 0) | (rows >= case.input_height)] = -1
    columns[(columns < 0) | (columns >= case.input_width)] = -1
    tiles = np.pad(case.input, ((0, 1), (0, 1), (0, 0)))[rows[:, None, None], columns]
    # Along each axis a value passes through two products and two additions.
    tolerance = 8 * _UNIT_ROUNDOFF * _transform(abs(matrix), abs(tiles)) + 256 * _get_underflow(
        case
    )
    shape = (-1, case.tile_count, case.channels)
    return within(_transform(matrix, tiles).reshape(shape), tolerance.reshape(shape))


def _expect_products(case: Case) -> Expected:
    weights = case.weights.swapaxes(2, 3).reshape(case.size**2, case.depth, -1).astype(np.float64)
    inputs = case.transformed.astype(np.float64)
    inputs, weights = _flush_subnormals(case, inputs), _flush_subnormals(case, weights)
    # A product passes through the additions of its block of 64, then one for each block.
    rounding_count = min(case.depth, 64) + 1 + case.depth // 64
    rounding_error = rounding_count * _UNIT_ROUNDOFF * (abs(inputs) @ abs(weights))
    tolerance = rounding_error + 2 * case.depth * _get_underflow(case)
    shape = (*inputs.shape[:2], case.panel_count, -1)
    return within((inputs @ weights).reshape(shape), tolerance.reshape(shape))


def _expect_outputs(case: Case) -> Expected:
    matrix = derive_matrices(case.output_tile)[2]
    products = case.products.reshape(*matrix.shape[1:] * 2, -1, case.channels)
    mask = _flush_subnormals(case, case.mask)[..., None]

    def compute_masked_outputs(matrix: Array, products: Array) -> Array:
        rows = _transform(matrix, products).swapaxes(1, 2).reshape(len(matrix), -1, case.channels)
        return np.asarray(rows[: case.output_height, : case.output_width] * mask)

    sums = compute_masked_outputs(matrix, products) + case.bias
    magnitude = compute_masked_outputs(abs(matrix), abs(products))
    # Along each axis: a rounded coefficient, a product and three additions. Then the mask and the bias.
    rounding_error = _UNIT_ROUNDOFF * (12 * magnitude + np.nan_to_num(abs(case.bias), posinf=0))
    return expect_epilogue(case, sums, rounding_error + 256 * _get_underflow(case))


def reference(case: Case) -> Expected:
    return {
        "pack": _expect_packed_weights,
        "magnitudes": _expect_magnitudes,
        "input": _expect_transformed_inputs,
        "product": _expect_products,
        "output": _expect_outputs,
    }[case.algorithm](case)
