"""The reference of a traced family: the results that its graph's operations allow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ukgen.model.elements import ELEMENTS, STORAGE_ELEMENTS
from ukgen.model.functions import MATH_FUNCTIONS
from ukgen.model.graph import MASK_OPERATIONS, Graph, Node
from ukgen.model.program import Program
from ukgen.reference import Array, Case, Expected
from ukgen.trace import intervals
from ukgen.trace.intervals import Interval, Truth

_MAX_REPORTED_TOLERANCE = 2.0**20


@dataclass(frozen=True, kw_only=True)
class ExpectedInterval(Expected):
    """`values` and `tolerance` only summarize the interval, for reports."""

    interval: Interval

    def mismatches(self, actual: Array) -> Array:
        low, high, may_be_nan = self.interval
        with np.errstate(invalid="ignore"):
            real = actual.astype(np.float64)
        is_inside = (low <= real) & (real <= high)
        has_sign = np.where(np.signbit(real), np.signbit(low), ~np.signbit(high))
        return np.asarray(~(is_inside & has_sign | np.isnan(real) & may_be_nan))


def reference(case: Case) -> dict[str, Expected]:
    program: Program = case.program
    return evaluate_graph(
        program.graph,
        vars(case),
        (case.rows, case.columns),
        axis=0 if program.reduces_rows else 1,
        flushes_subnormals="flushes_subnormals" in case.traits,
    )


def evaluate_graph(
    graph: Graph,
    arguments: Mapping[str, Any],
    shape: tuple[int, int],
    *,
    axis: int = 1,
    flushes_subnormals: bool = False,
) -> dict[str, Expected]:
    """By output name. `arguments` has each input, of `shape`, and each scalar."""
    evaluator = _Evaluator(graph, arguments, shape, axis, flushes_subnormals)
    expected: dict[str, Expected] = {}
    with np.errstate(all="ignore"):
        values = evaluator.evaluate_nodes()
        for output in graph.outputs:
            output_shape = [
                1 if output.is_reduced and i == axis else n for i, n in enumerate(shape)
            ]
            stored = evaluator.round_to_storage(output.type.name, values[output.node])
            interval = Interval(*(np.broadcast_to(each, output_shape) for each in stored))
            radius = np.fmin((interval.high - interval.low) / 2, _MAX_REPORTED_TOLERANCE)
            expected[output.name] = ExpectedInterval(
                (interval.low + interval.high) / 2, radius, "any", interval=interval
            )
    return expected


@dataclass
class _Evaluator:
    graph: Graph
    arguments: Mapping[str, Any]
    shape: tuple[int, int]
    axis: int
    flushes_subnormals: bool

    def evaluate_nodes(self) -> list[Any]:
        values: list[Any] = []
        # What an addition may see of each node: of a product, also the unrounded value.
        addends: list[Any] = []
        for node in self.graph.nodes:
            source = addends if node.operation in ("add", "subtract", "sum") else values
            exact = rounded = self._apply_node(node, [source[each] for each in node.operands])
            if node.operation not in MASK_OPERATIONS:
                rounded = intervals.round_to(np.float32, exact)
                rounded = intervals.allow_flushing(rounded) if self.flushes_subnormals else rounded
            values.append(rounded)
            is_product = node.operation == "multiply"
            addends.append(intervals.compute_hull(exact, rounded) if is_product else rounded)
        return values

    def round_to_storage(self, name: str, x: Interval) -> Interval:
        dtype = (ELEMENTS | STORAGE_ELEMENTS)[name].dtype()
        if name != "f16":
            return intervals.round_to(dtype, x)
        # A tie between subnormal halves may round away from zero: see subnormal_half_ties_away.
        if "subnormal_half_ties_away" in self.arguments.get("traits", ()):
            away = intervals.map_increasing(
                lambda each: np.where(np.abs(each) < 2.0**-14, each * (1 + 2.0**-30), each), x
            )
            x = intervals.compute_hull(x, away)
        return intervals.round_to(dtype, x)

    def _apply_node(self, node: Node, operands: list[Any]) -> Any:
        operation, indices, attribute = node
        is_same = len(set(indices)) < len(indices)
        match operation, operands:
            case "array" | "scalar", []:
                return intervals.make_point(self.arguments[attribute])
            case "constant", []:
                return intervals.make_point(float.fromhex(attribute))
            case "length", []:
                return intervals.make_point(self.shape[self.axis])
            case "add" | "subtract", [a, b]:
                is_fused = any(self.graph.nodes[each].operation == "multiply" for each in indices)
                addend = b if operation == "add" else intervals.negate(b)
                return intervals.add(a, addend, is_fused=is_fused)
            case "multiply", [a, b]:
                return intervals.square(a) if is_same else intervals.multiply(a, b)
            case "multiply_sign", [a, b]:
                return intervals.multiply(a, b)
            case "divide", [a, b]:
                return intervals.divide(a, b)
            case "maximum", [a, b]:
                return intervals.compute_maximum(a, b)
            case "minimum", _:
                return intervals.negate(intervals.compute_maximum(*map(intervals.negate, operands)))
            case "negative", [x]:
                return intervals.negate(x)
            case "absolute", [x]:
                return intervals.compute_absolute(x)
            case "sqrt", [x]:
                return intervals.compute_sqrt(x)
            case "rint" | "floor" | "ceil" | "trunc", [x]:
                return intervals.map_increasing(getattr(np, operation), x)
            case "round_to", [x]:
                return self.round_to_storage(attribute, x)
            case "equal", [x, _] if is_same:
                return Truth(~np.isnan(x.low), x.may_be_nan)
            case "less" | "less_equal" | "equal", [a, b]:
                return intervals.compare(operation, a, b)
            case "and", [a, b]:
                return Truth(a.may_be_true & b.may_be_true, a.may_be_false | b.may_be_false)
            case "or", [a, b]:
                return Truth(a.may_be_true | b.may_be_true, a.may_be_false & b.may_be_false)
            case "not", [x]:
                return Truth(x.may_be_false, x.may_be_true)
            case "where", _:
                return intervals.select(*operands)
            case "exp4_nonpositive", [x]:
                return intervals.compute_exp4_nonpositive(x)
            case _, [x] if operation in MATH_FUNCTIONS:
                return intervals.apply_math_function(MATH_FUNCTIONS[operation], x)
        whole_rows = Interval(*(np.broadcast_to(each, self.shape) for each in operands[0]))
        return self._reduce(operation, whole_rows)

    def _reduce(self, operation: str, x: Interval) -> Interval:
        if operation == "first":
            return Interval(*(each.take([0], self.axis) for each in x))
        if operation == "sum":
            flushes = self.flushes_subnormals
            error = intervals.FLUSH_LIMIT if flushes else intervals.SMALLEST_SUBNORMAL
            return intervals.reduce_sum(x, self.axis, error)
        if operation == "min":
            return intervals.negate(intervals.reduce_maximum(intervals.negate(x), self.axis))
        low, high, may_be_nan = intervals.reduce_maximum(x, self.axis)
        if operation == "max_unordered":
            low, high = np.where(may_be_nan, -np.inf, low), np.where(may_be_nan, np.inf, high)
        return Interval(low, high, may_be_nan)
