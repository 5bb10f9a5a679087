"""Calls a function on tracers, and turns what it returns into graphs."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ukgen.model.elements import Element
from ukgen.model.graph import Graph, Input, Output
from ukgen.trace.builder import GraphBuilder, extract_nodes
from ukgen.trace.tracer import F32, Metadata, Tracer


class Parameter(NamedTuple):
    """What a trace knows of one argument."""

    name: str  # In the graph.
    type: Element | None  # None for a scalar.
    ndim: int = 0
    is_broadcast: bool = False  # Its last axis has length 1, and the row does not.


@dataclass(frozen=True)
class Trace:
    parameters: tuple[Parameter, ...]
    results: tuple[Tracer, ...]
    is_sequence: bool  # The function returned a tuple or a list.

    def build_graph(self, indices: Sequence[int], *, keeps_unused_inputs: bool = False) -> Graph:
        """For the results at `indices`, with the arrays that their shapes are broadcast from."""
        results = [self.results[index] for index in indices]
        all_nodes = results[0].builder.nodes
        types = [self.get_result_type(each) for each in results]
        roots = []
        for result, element in zip(results, types, strict=True):
            node = all_nodes[result.index]
            is_rounded_by_store = node.operation == "round_to" and node.attribute == element.name
            roots.append(node.operands[0] if is_rounded_by_store else result.index)
        nodes, roots = extract_nodes(all_nodes, roots)
        sources = frozenset().union(*(each.metadata.sources for each in results))
        sources |= {each.name for each in self.parameters if keeps_unused_inputs}
        outputs = (
            Output(
                f"output{position}" if len(results) > 1 else "output",
                element,
                root,
                not result.metadata.has_columns,
                not result.metadata.is_squeezed,
            )
            for position, (result, element, root) in enumerate(
                zip(results, types, roots, strict=True)
            )
        )
        return Graph(
            tuple(nodes),
            tuple(Input(p.name, p.type) for p in self.parameters if p.type and p.name in sources),
            tuple(each.name for each in self.parameters if not each.type),
            tuple(outputs),
        )

    def get_result_type(self, result: Tracer) -> Element:
        if result.metadata.is_cast and result.metadata.type:
            return result.metadata.type
        types = {each.type for each in self.parameters if each.type}
        return types.pop() if len(types) == 1 else F32


def capture_trace(
    function: Callable[..., Any],
    signature: inspect.Signature,
    parameters: Mapping[str, object],
) -> Trace:
    """`parameters` has a Parameter for each traced argument, and the value of any other."""
    builder = GraphBuilder()
    tracers = {
        name: _make_tracer(builder, each) if isinstance(each, Parameter) else each
        for name, each in parameters.items()
    }
    bound = inspect.BoundArguments(signature, tracers)
    returned = function(*bound.args, **bound.kwargs)
    is_sequence = isinstance(returned, tuple | list)
    results = tuple(returned) if is_sequence else (returned,)
    for position, result in enumerate(results or [returned]):
        label = f"result {position}" if is_sequence and results else "result"
        if not isinstance(result, Tracer) or result.builder is not builder:
            problem = f"is of type {type(result).__name__}, and not computed from the arguments."
        elif result.is_mask:
            problem = "is boolean. Convert it with astype(numpy.float32) or numpy.where."
        elif not result.metadata.sources:
            problem = "depends on no array argument."
        else:
            continue
        raise TypeError(f"{describe_function(function)}: the {label} {problem}")
    traced = tuple(each for each in parameters.values() if isinstance(each, Parameter))
    return Trace(traced, results, is_sequence)


def unwrap_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """The original of a function from `ops.fuse`, or else `function`."""
    original: Callable[..., Any] = getattr(function, "traced_function", function)
    return original


def describe_function(function: Callable[..., Any]) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    code = getattr(function, "__code__", None)
    return f"{Path(code.co_filename).name}:{code.co_firstlineno}: {name}" if code else name


def _make_tracer(builder: GraphBuilder, parameter: Parameter) -> Tracer:
    name = parameter.name
    if not parameter.type:
        return Tracer(builder, builder.add_node("scalar", attribute=name), Metadata())
    index = builder.add_node("array", attribute=name)
    if parameter.is_broadcast:
        index = builder.add_node("first", index)
    has_columns = not parameter.is_broadcast
    metadata = Metadata(frozenset({name}), parameter.ndim, has_columns, type=parameter.type)
    return Tracer(builder, index, metadata)
