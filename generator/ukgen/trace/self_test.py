"""A short sweep of a newly compiled function against its graph's reference, in this process."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ukgen.model.graph import Graph
from ukgen.reference import Array
from ukgen.trace.reference import evaluate_graph

_SPECIAL_VALUES = (0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-40, 6e4, -3e38)
_GAP = 3  # Elements around each output row, which must stay unchanged.
_POISON = 0x7B


def _list_shapes(lane_count: int, unroll: int) -> Iterator[tuple[int, int]]:
    """Each tail length, each number of single vectors, two groups of rows, and two blocks of a sum."""
    yield from ((4, columns) for columns in range(1, lane_count + 2))
    # Rows of up to 16 vectors may have a kernel of their own.
    for count in (*range(2, unroll + 2), *range(16, 17 + unroll)):
        yield 5, count * lane_count + count % 3
    yield from ((37, lane_count + 3), (1, 34 * unroll * lane_count + 1))


def _make_input(shape: tuple[int, int], dtype: np.dtype[Any], random: np.random.Generator) -> Array:
    """Most rows are finite, and some are positive, so that any function has rows that are not NaN."""
    values = random.uniform(-4, 4, shape)
    values[::2] = np.abs(values[::2]) / 4
    if shape[0] > 3:
        is_special = random.random(shape[1]) < 0.5
        values[3] = np.where(is_special, random.choice(_SPECIAL_VALUES, shape[1]), values[3])
    with np.errstate(over="ignore"):
        return values.astype(dtype)


def find_defect(
    graph: Graph,
    run: Callable[[Sequence[Array], Sequence[float], Sequence[Array]], object],
    lane_count: int,
    unroll: int,
    *,
    flushes_subnormals: bool,
) -> str | None:
    """`run` takes the inputs, the scalars and the outputs. Each array has two axes."""
    random = np.random.default_rng(0)
    for rows, columns in _list_shapes(lane_count, unroll):
        inputs = {
            name: _make_input((rows, columns), element.dtype(), random)
            for name, element in graph.inputs
        }
        scalars = {name: float(np.float32(random.uniform(0.1, 2))) for name in graph.scalars}
        padded = [
            np.full(
                (rows, ((1 if each.is_reduced else columns) + 2 * _GAP) * each.type.size),
                _POISON,
                np.uint8,
            ).view(each.type.dtype())
            for each in graph.outputs
        ]
        outputs = [each[:, _GAP:-_GAP] for each in padded]
        run(list(inputs.values()), list(scalars.values()), outputs)
        expected = evaluate_graph(
            graph, inputs | scalars, (rows, columns), flushes_subnormals=flushes_subnormals
        )
        for (name, allowed), actual, memory in zip(expected.items(), outputs, padded, strict=True):
            if (wrong := allowed.mismatches(actual)).any():
                index = np.unravel_index(wrong.argmax(), wrong.shape)
                return (
                    f"with {rows} rows of {columns}, {name}[{index[0]}, {index[1]}] is "
                    f"{actual[index]}; expected {allowed.values[index]:.9g}"
                )
            gaps = np.hstack([memory[:, :_GAP], memory[:, -_GAP:]])
            if (gaps.view(np.uint8) != _POISON).any():
                return f"with {rows} rows of {columns}, it wrote outside the rows of {name}"
    return None
