"""Combines settings so that every pair of values of two axes occurs in some case."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ukgen.sweep.points import Point, Settings

type _Row = tuple[int, ...]  # A level for each axis.
type _Pair = tuple[tuple[int, int], tuple[int, int]]  # Two of (axis, level).


def _list_pairs(row: _Row) -> Iterator[_Pair]:
    return itertools.combinations(enumerate(row), 2)


@functools.lru_cache(maxsize=256)
def build_covering_array(level_counts: _Row) -> list[_Row]:
    """Rows that contain every pair, chosen greedily."""
    generator, rows = random.Random(0), []
    # By axis and level, the levels of other axes that it has not yet been paired with.
    cells = [(axis, level) for axis, count in enumerate(level_counts) for level in range(count)]
    uncovered = {cell: {other for other in cells if other[0] != cell[0]} for cell in cells}
    while cells and uncovered[first := max(cells, key=lambda cell: len(uncovered[cell]))]:
        chosen = {first, min(uncovered[first])}
        remaining = sorted(set(range(len(level_counts))) - {axis for axis, _ in chosen})
        for axis in generator.sample(remaining, len(remaining)):
            candidates = ((axis, level) for level in range(level_counts[axis]))
            chosen.add(
                max(candidates, key=lambda c: (len(uncovered[c] & chosen), len(uncovered[c])))
            )
        for cell in chosen:
            uncovered[cell] -= chosen
        rows.append(tuple(level for _, level in sorted(chosen)))
    return rows


def cover_pairs(
    axes: Mapping[str, Sequence[Any]], make_point: Callable[[Settings], Point | None]
) -> list[Point]:
    """Level 0 of each axis is its default, where None leaves the setting out."""
    keys = list(axes)

    @functools.cache
    def evaluate_row(row: _Row) -> Point | None:
        values = (axes[key][level] for key, level in zip(keys, row, strict=True))
        return make_point({k: v for k, v in zip(keys, values, strict=True) if v is not None})

    def complete_row(levels: Mapping[int, int]) -> _Row:
        return tuple([levels.get(axis, 0) for axis in range(len(keys))])

    array = build_covering_array(tuple(map(len, axes.values())))
    rows = list(filter(evaluate_row, array))
    # The pairs of the rows that constraints reject are packed into new rows, first fit.
    covered = {pair for row in rows for pair in _list_pairs(row)}
    pending = {pair for row in array if not evaluate_row(row) for pair in _list_pairs(row)}
    partial_rows: list[dict[int, int]] = []
    for pair in sorted(pending - covered):
        (axis, level), (other_axis, other_level) = pair
        compatible = [
            row
            for row in partial_rows
            if row.get(axis, level) == level and row.get(other_axis, other_level) == other_level
        ]
        if any(axis in row and other_axis in row for row in compatible):
            continue
        if evaluate_row(complete_row(dict(pair))):
            row = next((r for r in compatible if evaluate_row(complete_row(r | dict(pair)))), None)
            if row is None:
                partial_rows.append(dict(pair))
            else:
                row.update(pair)
    return list(filter(None, map(evaluate_row, [*rows, *map(complete_row, partial_rows)])))
