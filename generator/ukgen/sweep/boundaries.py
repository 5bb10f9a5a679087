"""Cases inside, and at the boundaries of, each `min`, `max`, `requires` and dispatch region."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ukgen.model import arena
from ukgen.model.kernels import Rule
from ukgen.sweep.formulas import Comparison, Formula, Junction
from ukgen.sweep.points import Point, Settings
from ukgen.sweep.solver import LARGE_BYTES, THOROUGH_SEARCH, Solver
from ukgen.sweep.variables import Variable

_SIZE_LIMIT = f"needs a buffer of more than {arena.SLOT >> 20} MiB"


class BoundarySearch:
    """`rules` are those of the kernel's ISA and dispatch function, in dispatch order."""

    def __init__(self, solver: Solver, base: Settings, rules: Sequence[Rule]) -> None:
        self._solver, self._base, self._rules = solver, base, rules
        self.untested_regions: list[str] = []
        self.untested_boundaries: list[str] = []

    def find_points(self) -> Iterator[Point]:
        solver = self._solver
        if inside := solver.solve(self._base):
            yield inside[1]
        yield from self._search_conditions(self._base, solver.constraints, [])
        for index, rule in enumerate(self._rules):
            if rule.kernel is solver.evaluator.kernel:
                yield from self._search_region(rule, self._rules[:index])

    def _search_region(self, rule: Rule, earlier_rules: Sequence[Rule]) -> Iterator[Point]:
        solver = self._solver
        parsed = {solver.parse(each): each for each in rule.conditions}
        when = [formula for formula in parsed if formula not in solver.constraints]
        constants = solver.evaluator.constants
        if any(isinstance(f, Comparison) and not f.names and not f.holds(constants) for f in when):
            return  # The rule is for another vector length.
        texts = [parsed[each].text for each in when if getattr(each, "names", True)]
        region = " and ".join(f'"{text}"' for text in texts)
        inside = solver.solve(self._base, when, node_limit=THOROUGH_SEARCH)
        if not inside or not inside[1].fits_arena:
            reason = _SIZE_LIMIT if inside else "has no solution that the solver could find"
            self.untested_regions.append(f"{region} {reason}")
            return
        yield inside[1]
        yield from self._search_conditions(inside[0], when, when)
        # Dispatch reaches this rule only where each earlier one fails.
        complements = [
            Junction(False, tuple(solver.parse(each, negated=True) for each in earlier.conditions))
            for earlier in earlier_rules
            if earlier.conditions
        ]
        # An earlier rule may shadow this one entirely, so finding no solution is not reported.
        if complements and (reached := solver.solve(inside[0], [*when, *complements], (), 24)):
            if reached[1].fits_arena:
                yield reached[1]
            else:
                self.untested_regions.append(f"what earlier rules leave to it {_SIZE_LIMIT}")

    def _search_conditions(
        self, start: Settings, formulas: Sequence[Formula], when: Sequence[Formula]
    ) -> Iterator[Point]:
        solver, corner = self._solver, start
        for term in dict.fromkeys(term for each in formulas for term in each.list_terms()):
            conditions = [*term, *when]
            if not (inside := solver.solve(start, conditions, node_limit=24)):
                continue
            if not inside[1].fits_arena:
                text = f'one alternative of "{term[0].left.text}" {_SIZE_LIMIT}'
                (self.untested_regions if when else self.untested_boundaries).append(text)
                continue
            yield _mark_sampled(inside[1])
            for comparison in term:
                yield from self._find_boundary_points(inside[0], comparison, conditions, bool(when))
                corner = self._move_to_boundary(corner, comparison, when)
        if corner is not start and (point := solver.evaluator.try_make_point(corner)):
            yield _mark_sampled(point)

    def _find_boundary_points(
        self, inside: Settings, comparison: Comparison, conditions: list[Formula], is_when: bool
    ) -> Iterator[Point]:
        solver, points = self._solver, []
        variables = [each for each in solver.get_variables(comparison) if not each.is_restricted]
        for variable in variables:
            boundary = solver.find_boundary_values(inside, comparison, variable)
            attempts = [(value, conditions) for value in boundary[True]]
            # A kernel must be correct outside its `when` too.
            attempts += ((value, []) for value in boundary[False] if is_when and variable.is_extent)
            for value, required in attempts:
                if found := solver.solve({**inside, variable.key: value}, required, {variable.key}):
                    points.append(found[1])
                    if required and comparison.names == {variable.key} and found[1].fits_arena:
                        yield from self._find_remainders(*found, variable, conditions, is_when)
        runnable = sorted((each for each in points if each.fits_arena), key=lambda each: each.size)
        if points and not runnable:
            self.untested_boundaries.append(
                f'the boundary of "{comparison.left.text}" {_SIZE_LIMIT}'
            )
        small_count = sum(each.size <= LARGE_BYTES for each in runnable)
        yield from map(_mark_sampled, runnable[: small_count or 1])

    def _find_remainders(
        self,
        settings: Settings,
        point: Point,
        variable: Variable,
        conditions: list[Formula],
        is_when: bool,
    ) -> Iterator[Point]:
        """The sizes above a lower bound that lies beyond the tile sweeps."""
        evaluator = self._solver.evaluator
        tile, boundary = evaluator.tiles.get(variable.key), settings[variable.key]
        if not tile or boundary <= tile + 1:
            return
        is_exhaustive = not is_when and point.size <= LARGE_BYTES
        for step in range(1, tile + 1) if is_exhaustive else [max(1, tile - 1)]:
            shifted = {**settings, variable.key: boundary + step}
            found = self._solver.solve(shifted, conditions, node_limit=1)
            if found and found[1].fits_arena:
                yield _mark_sampled(found[1])

    def _move_to_boundary(
        self, corner: Settings, comparison: Comparison, when: Sequence[Formula]
    ) -> Settings:
        """Applied to each comparison in turn, this reaches several boundaries at once."""
        solver = self._solver
        for variable in solver.get_variables(comparison) if len(comparison.names) == 1 else ():
            if variable.key in comparison.names:
                for value in solver.find_boundary_values(corner, comparison, variable)[True]:
                    moved = {**corner, variable.key: value}
                    found = solver.solve(moved, when, frozen=moved, node_limit=1)
                    if found and found[1].size <= 32 * LARGE_BYTES:
                        return moved
        return corner


def _mark_sampled(point: Point) -> Point:
    return replace(point, sampled=True) if point.size > LARGE_BYTES else point
