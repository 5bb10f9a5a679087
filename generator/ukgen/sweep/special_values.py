"""Cases that put each special value in each position class of each input.

An axis of an input is parallel if every output has it too, and otherwise reduced. Elements that
differ only on reduced axes form a fiber, and one NaN would mask every other value in its fiber. So
a case gives each fiber one special value, and successive cases rotate the values and positions.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from ukgen.model.kernels import Buffer, Contract
from ukgen.sweep.points import Point, PointEvaluator, SpecialValues
from ukgen.sweep.solver import LARGE_BYTES

# The first CONSTANT_COUNT also fill whole inputs, which is how a reduction returns them.
FLOAT_SPECIALS = (
    *("-inf", "inf", "-0", "0", "nan", "-nan", "signaling nan"),
    *("smallest subnormal", "-largest subnormal", "lowest", "highest"),
)
CONSTANT_COUNT = 5
_NAN_INDEX = FLOAT_SPECIALS.index("nan")
INTEGER_SPECIALS = ("lowest", "highest", "0", "-1", "1")
MAX_COLUMN_COUNT = 256
_MAX_ISOLATED_ELEMENTS = 1 << 20  # Over all columns, for each value.


def list_special_points(
    evaluator: PointEvaluator, base: Point, long: Point | None
) -> Iterator[Point]:
    """`base` has a full tile and a remainder on each axis; `long` has many tiles on the last."""
    contract = evaluator.contract
    inputs = (each for each in contract.buffers.values() if each.is_input)
    # In a product, the last axis of a bias or a residual is independent: `dense` covers its lanes.
    is_product = sum(bool(_find_reduced_axes(contract, each)) for each in inputs) > 1
    for name, buffer in contract.buffers.items():
        shape = base.layouts[name].shape
        if not buffer.is_input or not all(shape):
            continue
        if not buffer.type.has_floats:  # No integer masks its neighbours as a NaN does.
            for index in range(len(INTEGER_SPECIALS)):
                yield replace(base, special=SpecialValues(name, "dense", index))
            continue
        for index in range(CONSTANT_COUNT):
            yield replace(base, special=SpecialValues(name, "constant", index))
        reduced_axes = _find_reduced_axes(contract, buffer)
        if not reduced_axes:
            for index in range(len(FLOAT_SPECIALS)):
                yield replace(long or base, special=SpecialValues(name, "dense", index))
        # Equal shapes do not imply independence: softmax and prefix sums couple their last axis.
        axes = reduced_axes or (len(shape) - 1,) * bool(shape)
        if axes == (1,) and (square := _make_square_point(evaluator, base, buffer)):
            for index in range(len(FLOAT_SPECIALS)):
                yield replace(square, special=SpecialValues(name, "isolated", index, axes))
            continue
        for each in _list_isolated(name, shape, axes):
            sampled_indices = _NAN_INDEX, each.column % len(FLOAT_SPECIALS)
            if reduced_axes or not is_product or each.value_index in sampled_indices:
                yield replace(base, special=each)


def _make_square_point(evaluator: PointEvaluator, base: Point, buffer: Buffer) -> Point | None:
    """A traced kernel has one code path for all rows, so a diagonal covers every column."""
    if not evaluator.contract.program or evaluator.kernel.symbol:
        return None
    shape, size = base.layouts[buffer.name].shape, buffer.shape[0].text
    if len(shape) != 2 or evaluator.tiles.get(size) != 1 or shape[1] > MAX_COLUMN_COUNT:
        return None
    settings = {name: base.scalars[name] for name in evaluator.tiles} | {size: max(shape)}
    point = evaluator.try_make_point(settings, base.sweep)
    is_square = point and point.layouts[buffer.name].shape == (max(shape), shape[1])
    return point if point and is_square and point.size <= 8 * LARGE_BYTES else None


def _find_reduced_axes(contract: Contract, buffer: Buffer) -> tuple[int, ...]:
    outputs = [each.shape for each in contract.buffers.values() if each.is_output]
    sizes = enumerate(buffer.shape)
    return tuple(axis for axis, size in sizes if not all(size in shape for shape in outputs))


def _list_isolated(
    name: str, shape: tuple[int, ...], reduced_axes: tuple[int, ...]
) -> Iterator[SpecialValues]:
    last_axis = len(shape) - 1
    columns = list(range(shape[-1] if last_axis in reduced_axes else 1))
    half = max(1, min(MAX_COLUMN_COUNT, _MAX_ISOLATED_ELEMENTS // math.prod(shape)) // 2)
    del columns[half:-half]
    rows: list[Literal["first", "last", "rotating"]] = ["first"]
    if set(reduced_axes) - {last_axis}:
        rows += "last", "rotating"
    for row in rows:
        for column in columns:
            for index in range(len(FLOAT_SPECIALS)):
                yield SpecialValues(name, "isolated", index, reduced_axes, row, column)
