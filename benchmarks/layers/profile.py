"""Where a model's time goes, by class of layer. Run as: python -m benchmarks.layers.profile"""

import collections
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import click
import numpy as np

from benchmarks.data import Array
from benchmarks.layers.classes import CLASSES
from benchmarks.layers.graph import Graph, Node, create_leaf, format_shape
from benchmarks.layers.libraries.ukgen_ops import create_model
from benchmarks.layers.limits import Cost, Limits, compute_cost
from benchmarks.layers.lock import LockFactory, lock_option
from benchmarks.peers import create_python_timer
from ukgen import ops
from ukgen.bench.timing import measure_interleaved
from ukgen.cli.terminal import print_table

_MODELS = {each.name.removeprefix("model-"): each for each in CLASSES if "model-" in each.name}
_LAYER_CLASSES = ("Conv2d", "Linear", "MaxPool2d", "GlobalAveragePool")
_FUNCTIONS = ("add", "layer_norm", "matmul", "softmax")
_RUN_COUNT = 11


@dataclass(frozen=True)
class Call:
    kind: str
    shapes: str
    cost: Cost


def _describe_layer(name: str, weights: Any, options: dict[str, Any]) -> str:
    if name == "Conv2d":
        name = "depthwise" if options.get("groups", 1) > 1 else "convolution"
        name += f" {format_shape(weights.shape[1:3])}, stride {options.get('stride', 1)}"
    return ", ".join(filter(None, (name, options.get("activation"))))


class Recorder:
    """Wraps the operators of ukgen.ops, and times each call inside the running model."""

    def __init__(self) -> None:
        self.seconds: list[float] = []
        self.calls: list[Call] = []
        self.is_describing = False  # Describing calls disturbs the caches, so it has its own run.

    def wrap_function(self, function: Any, kind: str, weights: Array | None = None) -> Any:
        def record_call(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            y = function(*arguments, **options)
            self.seconds.append(time.perf_counter() - start)
            if self.is_describing:
                operands = (*arguments, options.get("residual"))
                inputs = tuple(create_leaf(x) for x in operands if isinstance(x, np.ndarray))
                cost = compute_cost(Node(kind, y.shape, y.dtype.name, inputs, {"weights": weights}))
                shapes = f"{format_shape(inputs[0].shape)} to {format_shape(y.shape)}"
                self.calls.append(Call(kind, shapes, cost))
            return y

        return record_call

    def wrap_class(self, name: str) -> Callable[..., Any]:
        layer_class = getattr(ops, name)

        def create_layer(*arguments: Any, **options: Any) -> Any:
            weights = arguments[0] if name in ("Conv2d", "Linear") else None
            kind = _describe_layer(name, weights, options)
            return self.wrap_function(layer_class(*arguments, **options), kind, weights)

        return create_layer


def _profile_graph(
    graph: Graph, thread_count: int, hold_lock: LockFactory, *, by_shape: bool
) -> Iterator[list[str]]:
    assert graph.model
    x, recorder, limits = graph.inputs[0]["value"], Recorder(), Limits()
    wrappers = {name: recorder.wrap_class(name) for name in _LAYER_CLASSES}
    wrappers |= {name: recorder.wrap_function(getattr(ops, name), name) for name in _FUNCTIONS}
    with mock.patch.dict(vars(ops), wrappers):
        model = create_model(graph.model, thread_count)
        recorder.is_describing = True
        model(x)
        recorder.is_describing = False
        with hold_lock():
            total = measure_interleaved({0: create_python_timer(lambda: model(x))}, _RUN_COUNT)[
                0
            ].median
            costs = {call.cost for call in recorder.calls}
            floors = {cost: limits.measure_floor_time(cost) for cost in costs}
            seconds_per_fma = limits.measure_fma_time(Cost(1, 0, 0))
    medians = np.median(np.reshape(recorder.seconds, (-1, len(recorder.calls))), 0)
    groups = collections.defaultdict(list)
    for call, seconds in zip(recorder.calls, medians, strict=True):
        row = seconds, floors[call.cost], call.cost.fma_count * seconds_per_fma
        groups[f"{call.kind}: {call.shapes}" if by_shape else call.kind].append(row)
    for name, rows in groups.items():
        yield _format_row(name, rows, total)
    yield _format_row("all operators", [row for rows in groups.values() for row in rows], total)
    yield ["the whole model", "", f"{total * 1e3:.3f}", "100%", "", ""]


def _format_row(name: str, rows: Sequence[tuple[float, float, float]], total: float) -> list[str]:
    seconds, floor_time, fma_time = np.sum(rows, 0)
    shares = seconds / total, floor_time / seconds, fma_time / seconds
    return [
        name,
        str(len(rows)),
        f"{seconds * 1e3:.3f}",
        *(f"{each:.0%}" if each else "" for each in shares),
    ]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_MODELS)))
@click.option("--seed", default=1, help="Draw input sizes from this seed.")
@click.option("--threads", "thread_count", type=click.IntRange(1), default=1)
@click.option("--by-shape", is_flag=True, help="Give each shape of a class its own row.")
@lock_option
def main(
    names: tuple[str, ...], seed: int, thread_count: int, by_shape: bool, hold_lock: LockFactory
) -> None:
    """Profiles the models in NAMES, at the median of the benchmark's input sizes.

    The floor and the peak are those of one thread.
    """
    for name in names or _MODELS:
        cases = list(_MODELS[name].generate_cases(seed))
        size, graph = cases[len(cases) // 2]
        headings = [f"{name} {size}", "calls", "ms", "share", "of floor", "of peak"]
        print_table(
            headings,
            _profile_graph(graph, thread_count, hold_lock, by_shape=by_shape),
            right=headings[1:],
        )
        click.echo()


main()
