"""Cases whose sizes and byte offsets overflow narrow integer types."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from ukgen.model import arena
from ukgen.model.expression import Expression
from ukgen.model.kernels import Buffer
from ukgen.sweep.formulas import Comparison
from ukgen.sweep.points import (
    Layout,
    Point,
    PointEvaluator,
    Settings,
    SparseBuffer,
    get_offset_unit,
)
from ukgen.sweep.solver import LARGE_BYTES, Solver

# They do not depend on the tile, so kernels share the reference's results.
ABOVE_8_BITS, ABOVE_16_BITS = 2**8 + 3, 2**16 + 67
FAR_MARGIN = 8192  # Bytes of its first page that precede a far buffer.
_FAR_ROW_COUNT = 5  # Row 2 lies beyond 2^31 bytes and row 4 beyond 2^32.


def list_size_names(evaluator: PointEvaluator) -> list[str]:
    """The tiled sizes, and the swept sizes that are a dimension of a buffer."""
    dimensions = {size.text for each in evaluator.contract.buffers.values() for size in each.shape}
    return [
        scalar.name
        for scalar in evaluator.free_scalars
        if scalar.tile
        or (scalar.sweep and scalar.type.name == "size" and scalar.name in dimensions)
    ]


def find_large_point(solver: Solver, base: Settings, name: str, size: int) -> Point | None:
    """The first valid value of `name` from `size` on."""
    scalar = solver.evaluator.contract.scalars[name]
    if size > min(scalar.type.highest, solver.evaluator.bounds[name][1]):
        return None
    location = solver.evaluator.kernel.location
    is_large = Comparison("GtE", Expression.parse(name, location), Expression.parse(size, location))
    start = {**base, name: size}
    found = solver.solve(start, frozen={name}) or solver.solve(start, [is_large])
    return replace(found[1], sampled=found[1].size > LARGE_BYTES) if found else None


def list_sparse_points(solver: Solver, bases: Sequence[Settings]) -> Iterator[Point]:
    """For each stride, on the first of `bases` that fits: far rows, and read-only gaps."""
    evaluator = solver.evaluator
    for name, (buffer, axis) in evaluator.stride_axes.items():
        if name in evaluator.constants or buffer not in evaluator.contract.arguments:
            continue
        row_count = Expression.parse(_FAR_ROW_COUNT, buffer.shape[axis].location)
        has_rows = Comparison("GtE", buffer.shape[axis], row_count)
        solutions = (solver.solve(base, [has_rows]) for base in bases)
        candidates = [*(found[0] for found in solutions if found), *bases]
        # The gap of 3 elements varies the alignment of the rows.
        strides: list[tuple[int, Literal["far", "striped"]]] = [
            (pitch + 3 * get_offset_unit(buffer), "far") for pitch in (arena.FAR_PITCH, 1 << 32)
        ]
        if buffer.is_output:
            strides.append((arena.STRIPE_PITCH, "striped"))
        for stride, area in strides:
            points = (evaluator.try_make_point({**each, name: stride}) for each in candidates)
            mapped = (_map_buffer(point, buffer, axis, area) for point in points if point)
            if point := next(filter(None, mapped), None):
                yield point


def _map_buffer(
    point: Point, buffer: Buffer, axis: int, area: Literal["far", "striped"]
) -> Point | None:
    """The point with the buffer's layout in that area, if it fits."""
    (shape, strides, _, value_count), item_size = point.layouts[buffer.name], buffer.type.size
    if math.prod(shape[: axis + 1]) < 2 or not all(shape):
        return None
    row_bytes = Layout.from_strides(shape[axis + 1 :], strides[axis + 1 :], item_size).bytes
    if area == "far":
        parts = [divmod(stride, arena.FAR_PITCH) for stride in strides]
        within_page = Layout.from_strides(shape, tuple(rest for _, rest in parts), item_size).bytes
        strides = tuple(pages * arena.PAGE + rest for pages, rest in parts)
        fits_page, capacity = (
            within_page <= arena.PAGE - 2 * FAR_MARGIN,
            arena.FAR_PAGE_COUNT * arena.PAGE - 2 * FAR_MARGIN,
        )
    else:
        fits_page, capacity = row_bytes <= arena.PAGE, (arena.STRIPE_COUNT - 2) * arena.STRIPE_PITCH
    layout = Layout.from_strides(shape, strides, item_size)._replace(value_count=value_count)
    sparse = SparseBuffer(buffer.name, area, row_bytes + -row_bytes % buffer.alignment)
    mapped = replace(point, layouts={**point.layouts, buffer.name: layout}, sparse=sparse)
    return mapped if fits_page and layout.bytes <= capacity and mapped.fits_arena else None
