"""Finds settings that satisfy a kernel's constraints, by changing one variable at a time."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ukgen.model.errors import UkgenError
from ukgen.model.expression import Expression, Values
from ukgen.sweep.formulas import Comparison, Formula, to_formula
from ukgen.sweep.points import Point, PointEvaluator, Settings
from ukgen.sweep.variables import Variable, find_variables

# Search nodes: for a case that must exist, and for one that constraints may well rule out.
THOROUGH_SEARCH, QUICK_SEARCH = 400, 8
LARGE_BYTES = 128 << 10  # Above this, a solution's other sizes are minimized.
_LINEAR_SCAN_LENGTH = 64


class Solver:
    def __init__(self, evaluator: PointEvaluator) -> None:
        self.evaluator = evaluator
        self._variables: dict[frozenset[str], list[Variable]] = {}
        self._knob_formulas = {
            name: formula.bind(evaluator.constants)
            for name, formula in evaluator.contract.knob_formulas.items()
        }
        bounds = (
            Comparison(
                operation,
                Expression.parse(scalar.name, bound.location),
                self._bind_constants(bound),
            )
            for scalar in evaluator.free_scalars
            for operation, bound in (("GtE", scalar.minimum), ("LtE", scalar.maximum))
            if bound
        )
        # Each `min`, `max` and `requires`.
        self.constraints: list[Formula] = [*bounds, *map(self.parse, evaluator.kernel.requires)]

    def parse(self, condition: Expression, *, negated: bool = False) -> Formula:
        return to_formula(self._bind_constants(condition), negated=negated)

    def _bind_constants(self, expression: Expression) -> Expression:
        return expression.bind(self._knob_formulas).bind(self.evaluator.constants)

    def get_variables(self, comparison: Comparison) -> list[Variable]:
        if comparison.names not in self._variables:
            self._variables[comparison.names] = find_variables(self.evaluator, comparison.names)
        return self._variables[comparison.names]

    def solve(
        self,
        start: Settings,
        conditions: Sequence[Formula] = (),
        frozen: Collection[str] = (),
        node_limit: int = QUICK_SEARCH,
    ) -> tuple[Settings, Point] | None:
        """Settings near `start` that satisfy `conditions` and the kernel's constraints.

        The point exceeds the arena only if the search found none that fits.
        """
        formulas = [*conditions, *self.constraints]
        stack, oversized = [start], None
        visited: set[str] = set()
        while stack and len(visited) < node_limit:
            settings = stack.pop()
            if (key := repr(sorted(_select_numbers(settings)))) in visited:
                continue
            visited.add(key)
            if comparisons := self._find_false_comparisons(settings, formulas):
                stack += self._list_repairs(settings, comparisons, frozen)
            elif point := self.evaluator.try_make_point(settings):
                solution = self._minimize_sizes(settings, point, formulas, frozen)
                if solution[1].fits_arena:
                    return solution
                oversized = oversized or solution
        return oversized

    def _find_false_comparisons(
        self, settings: Settings, formulas: Sequence[Formula]
    ) -> list[Comparison]:
        values = self.evaluator.evaluate(settings)
        return next(filter(None, (each.list_false_comparisons(values) for each in formulas)), [])

    def _list_repairs(
        self, settings: Settings, comparisons: list[Comparison], frozen: Collection[str]
    ) -> list[Settings]:
        """Settings in which one of `comparisons` holds. The cheapest is last."""
        repairs: list[tuple[float, Settings]] = []
        for comparison in comparisons:
            variables = [each for each in self.get_variables(comparison) if each.key not in frozen]
            for variable in variables:
                for value in self.find_boundary_values(settings, comparison, variable)[True]:
                    cost = math.log1p(abs(value)) + (not variable.is_extent)
                    repairs.append((cost, {**settings, variable.key: value}))
            # rows * columns == 1001 has no solution in one variable until the other divides 1001.
            if not repairs and comparison.operation == "Eq" and len(variables) > 1:
                for variable in filter(lambda each: each.is_extent, variables):
                    ordinal = variable.get_ordinal(self.evaluator, settings)
                    repairs.append((ordinal, {**settings, variable.key: ordinal + 1}))
                    if ordinal > variable.low:
                        repairs.append((0, {**settings, variable.key: variable.low}))
        return [each for _, each in sorted(repairs, key=lambda repair: -repair[0])]

    def _minimize_sizes(
        self, settings: Settings, point: Point, formulas: Sequence[Formula], frozen: Collection[str]
    ) -> tuple[Settings, Point]:
        for name in self.evaluator.tiles:
            if point.size > LARGE_BYTES and name not in frozen:
                smaller = {**settings, name: max(1, math.ceil(self.evaluator.bounds[name][0]))}
                if not self._find_false_comparisons(smaller, formulas) and (
                    smaller_point := self.evaluator.try_make_point(smaller)
                ):
                    settings, point = smaller, smaller_point
        return settings, point

    def find_boundary_values(
        self, settings: Settings, comparison: Comparison, variable: Variable
    ) -> dict[bool, list[Any]]:
        """The values of `variable` on both sides of the nearest boundaries, by their truth."""

        def evaluate(value: Any) -> Values:
            return self.evaluator.evaluate({**settings, variable.key: value})

        # A scalar that is compared for inequality may be an enumeration.
        if variable.is_restricted or (comparison.operation == "NotEq" and variable.choices):
            candidates = list(variable.choices)
        else:
            candidates = []
            with suppress(UkgenError):
                start = variable.get_ordinal(self.evaluator, settings)
                ordinals = _list_boundary_ordinals(
                    comparison, variable, start, lambda each: evaluate(variable.to_value(each))
                )
                in_range = (each for each in ordinals if variable.low <= each <= variable.high)
                candidates = list(map(variable.to_value, in_range))
        found: dict[bool, list[Any]] = {True: [], False: []}
        for value in dict.fromkeys(candidates):
            found[comparison.holds(evaluate(value))].append(value)
        return found


def _select_numbers(settings: Settings) -> Iterator[tuple[str, float]]:
    return ((key, value) for key, value in settings.items() if isinstance(value, int | float))


def _list_boundary_ordinals(
    comparison: Comparison, variable: Variable, start: int, evaluate: Callable[[int], Values]
) -> list[int]:
    def find_edges(predicate: Callable[[Values], object]) -> list[int]:
        return list(_find_edges(lambda ordinal: predicate(evaluate(ordinal)), variable, start))

    def find_roots(left: Callable[[Values], Any], right: Callable[[Values], Any]) -> list[int]:
        def compute_sign(values: Values) -> int | None:
            try:
                difference = left(values) - right(values)
            except UkgenError, TypeError:
                return None
            return int(difference > 0) - int(difference < 0)

        return [edge + step for edge in find_edges(compute_sign) for step in (-1, 0, 1)]

    if comparison.remainders:
        ordinals, values = [], evaluate(start)
        for dividend, divisor, other_side in comparison.remainders:
            # The next dividend with the compared remainder, and the next with none.
            current, modulus = dividend(values), divisor(values) or 1
            for remainder in dict.fromkeys((other_side(values), 0)):
                target = current + ((remainder - current) % modulus or modulus)
                ordinals += find_roots(dividend, lambda _, target=target: target)  # type: ignore[misc]
    elif comparison.is_equality:
        ordinals = find_roots(comparison.left, comparison.right)
    else:
        return find_edges(comparison.holds)
    if not any(comparison.holds(evaluate(each)) for each in ordinals if each >= variable.low):
        scan = range(start, min(start + _LINEAR_SCAN_LENGTH, variable.high) + 1)
        ordinals += next(([each] for each in scan if comparison.holds(evaluate(each))), [])
    return ordinals


def _find_edges(function: Callable[[int], object], variable: Variable, start: int) -> Iterator[int]:
    """The adjacent ordinals between which `function` first changes, below and above `start`."""
    initial = function(start)
    for limit, direction in ((variable.low, -1), (variable.high, 1)):
        near, step = start, 1
        while (remaining := (limit - near) * direction) > 0:
            far = near + direction * min(step, remaining)
            if function(far) != initial:
                while abs(far - near) > 1:
                    middle = (near + far) // 2
                    near, far = (middle, far) if function(middle) == initial else (near, middle)
                yield from (near, far)
                break
            near, step = far, step * 16
