"""Names a kernel's sweeps, and lists their cases."""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from ukgen.model.errors import SourceLocation
from ukgen.model.expression import Expression
from ukgen.model.kernels import Kernel, Rule, Scalar
from ukgen.sweep import large
from ukgen.sweep.boundaries import BoundarySearch
from ukgen.sweep.pairs import cover_pairs
from ukgen.sweep.points import (
    DATA,
    IN_PLACE,
    LOG_UNIFORM,
    OFFSETS,
    Point,
    PointEvaluator,
    Settings,
    get_gap_key,
)
from ukgen.sweep.solver import LARGE_BYTES, THOROUGH_SEARCH, Solver
from ukgen.sweep.special_values import list_special_points

MAX_CASES = 100_000
GAPS = (1, 5, 67)  # Elements between strided rows.
MIXED_CASES_PER_AXIS = 4
OFFSET_SWEEP, CONSTRAINTS_SWEEP = "offset", "constraints"

type _Sweep = Callable[[], Iterable[Point]]


@dataclass(frozen=True)
class CasePlan:
    points: list[Point]  # Smallest first, so that the first failure is the smallest.
    untested_regions: tuple[str, ...]  # Where dispatch selects the kernel and no case can run.
    untested_boundaries: tuple[str, ...]
    empty_sweeps: Mapping[str, SourceLocation]  # Those that the spec lists.


class Sweeps:
    def __init__(self, kernel: Kernel, vector_bytes: int, rules: Sequence[Rule] = ()) -> None:
        """`rules` are the dispatch rules that compete with the kernel, and its own, in order."""
        self._kernel, self._rules = kernel, rules
        self._evaluator = PointEvaluator(kernel, vector_bytes)
        self._listed: dict[str, tuple[SourceLocation, _Sweep]] = {}
        self._untested_sizes: list[str] = []
        # A scalar or a listed sweep may have the name of another sweep. Both then run.
        self._sweeps = list(self._list_sweeps())

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self._sweeps))

    def make_point(self, settings: Settings, sweep: str = "") -> Point | None:
        """The case with these settings and defaults for the rest, if the kernel accepts it."""
        return self._evaluator.make_point(settings, sweep)

    def get_violated_constraint(self, settings: Settings) -> str | None:
        return self._evaluator.get_violated_constraint(settings)

    def find_typical_point(self) -> Point | None:
        """A case of a few tiles and a remainder."""
        return self.make_point(self._bases["long"])

    def has_cases(self, listed_sweep: str) -> bool:
        return listed_sweep in self._listed and any(self._listed[listed_sweep][1]())

    def plan_cases(self) -> CasePlan:
        points: dict[object, Point] = {}
        nonempty = set()
        cases = ((name, sweep, point) for name, sweep in self._sweeps for point in sweep())
        for count, (name, sweep, point) in enumerate(cases):
            if count == MAX_CASES:
                raise self._make_case_limit_error()
            nonempty.add(sweep)
            variation = point.data, point.in_place, point.special, *point.offsets.items()
            key = name, *point.scalars.values(), *variation
            if key not in points:
                points[key] = point if point.sweep == name else replace(point, sweep=name)
        return CasePlan(
            sorted(points.values(), key=lambda point: point.size),
            tuple(dict.fromkeys(self._boundaries.untested_regions)),
            tuple(dict.fromkeys(self._boundaries.untested_boundaries + self._untested_sizes)),
            {name: where for name, (where, sweep) in self._listed.items() if sweep not in nonempty},
        )

    def _make_case_limit_error(self) -> Exception:
        return self._kernel.location.make_error(f"a kernel may have {MAX_CASES} cases at most.")

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self._evaluator)

    @cached_property
    def _boundaries(self) -> BoundarySearch:
        return BoundarySearch(self._solver, self._bases["partial"], self._rules)

    @cached_property
    def _bases(self) -> dict[str, Settings]:
        """The sizes from which sweeps start."""
        return {
            "full": self._make_base(lambda tile: tile),
            "partial": self._make_base(lambda tile: max(2 * tile - 1, 2)),
            "tiny": self._make_base(lambda tile: min(tile, 3)),
            "long": self._make_base(lambda tile: 3 * tile + 1),
        }

    def _make_base(self, compute_size: Callable[[int], int]) -> Settings:
        """Each tiled size as computed from its tile, or else the nearest valid settings."""
        base = {}
        for name, tile in self._evaluator.tiles.items():
            (low, high), size = self._evaluator.bounds[name], compute_size(tile)
            if size < low:
                size += math.ceil((low - size) / tile) * tile
            base[name] = size if size <= high else int(max(low, min(size - tile, high)))
        if self.make_point(base) or not (
            found := self._solver.solve(base, (), (), THOROUGH_SEARCH)
        ):
            return base
        # Where the constraints allow it, keep each size's remainder.
        solution = found[0]
        for name, tile in self._evaluator.tiles.items():
            shifted = {**solution, name: solution[name] + (base[name] - solution[name]) % tile}
            solution = shifted if self._evaluator.try_make_point(shifted) else solution
        return solution

    def _list_axis_points(
        self, sweep: str, axes: Mapping[str, Sequence[Any]], bases: Sequence[str]
    ) -> Iterator[Point]:
        """The product of `axes` on each base. If no base accepts a choice, the solver finds one."""
        if math.prod(map(len, axes.values())) > MAX_CASES:
            raise self._make_case_limit_error()
        frozen = {*axes, *map(get_gap_key, axes)}
        for values in itertools.product(*axes.values()):
            choice = dict(zip(axes, values, strict=True))
            candidates = [{**self._bases[base], **choice} for base in bases]
            points = list(filter(None, (self.make_point(each, sweep) for each in candidates)))
            yield from points
            if not points and (found := self._solver.solve(candidates[0], (), frozen, 24)):
                yield from [found[1]] * found[1].fits_arena

    def _list_sweeps(self) -> Iterator[tuple[str, _Sweep]]:
        evaluator, contract = self._evaluator, self._kernel.contract

        def vary_axes(
            name: str,
            axes: Mapping[str, Sequence[Any]],
            bases: Sequence[str] = ("full", "partial", "tiny"),
            location: SourceLocation | None = None,
        ) -> tuple[str, _Sweep]:
            sweep = partial(self._list_axis_points, name, axes, bases)
            if location and not axes.keys() & evaluator.constants.keys():
                self._listed[name] = location, sweep
            return name, sweep

        for scalar in evaluator.free_scalars:
            name = scalar.name
            low, high = evaluator.bounds[name]
            for label, sizes in self._list_tile_edges(scalar):
                if allowed := [size for size in sizes if low <= size <= high]:
                    yield vary_axes(f"{name}_{label}", {name: allowed}, ("full", "partial"))
            if scalar.sweep:
                yield vary_axes(name, {name: scalar.sweep}, location=scalar.sweep[0].location)
            if scalar.value is None:
                yield vary_axes(name, {get_gap_key(name): GAPS})
        yield OFFSET_SWEEP, self._list_offset_points
        if self._supports_in_place:
            yield vary_axes("in_place", {IN_PLACE: [True]})
        for pattern in self._patterns:
            yield vary_axes(f"data_{pattern}", {DATA: [pattern]})
        if self._patterns:
            yield "data_log_uniform", self._list_log_uniform_points
            yield "special_values", self._list_special_points
        for name, listed in contract.sweeps.items():
            axes: dict[str, Any] = dict(listed)
            applies = all(condition(evaluator.constants) for condition in axes.pop("if", ()))
            if applies and axes.keys() <= {*contract.scalars, DATA}:
                location = next((each.location for row in axes.values() for each in row), None)
                if DATA in axes:
                    axes[DATA] = [each.text for each in axes[DATA]]
                yield vary_axes(name, axes, ["partial"], location)
        yield CONSTRAINTS_SWEEP, lambda: self._boundaries.find_points()
        if large.list_size_names(evaluator):
            yield "large_sizes", self._list_large_points
        if evaluator.stride_axes.keys() - evaluator.constants.keys():
            yield "sparse_rows", self._list_sparse_points
        yield "pairs", self._list_pair_points
        yield "mixed", self._list_mixed_points

    def _list_tile_edges(self, scalar: Scalar) -> Iterator[tuple[str, Iterable[int]]]:
        if scalar.tile:
            tile = self._evaluator.tiles[scalar.name]
            label = self._kernel.isa.format_size(_fold_constants(scalar.tile, self._kernel))
            yield f"eq_{label}", [tile]
            yield f"lt_{label}", range(tile)
            yield f"gt_{label}", range(tile + 1, 2 * tile + 1)
            multiples = 3 * tile, 3 * tile + 1, 4 * tile, 5 * tile - 1, 8 * tile
            yield f"multiples_of_{label}", multiples
        blocks = [block(self._evaluator.constants) for block in scalar.blocks]
        yield "blocks", [block + step for block in blocks for step in (-1, 0, 1)]

    @cached_property
    def _patterns(self) -> list[str]:
        inputs = [each for each in self._kernel.contract.buffers.values() if each.is_input]
        floats = ["special", "subnormal"] if any(each.type.has_floats for each in inputs) else []
        return ["lowest", "highest", *floats] if inputs else []

    @property
    def _supports_in_place(self) -> bool:
        return any(buffer.in_place for buffer in self._kernel.contract.buffers.values())

    @cached_property
    def _item_sizes(self) -> dict[str, int]:
        contract = self._kernel.contract
        return {n: b.type.size for n, b in contract.buffers.items() if n not in contract.knob_names}

    @cached_property
    def _long_row_point(self) -> Point | None:
        """Long enough for any unrolling of the last tiled size, whatever its declared tile."""
        for name in list(self._evaluator.tiles)[-1:]:
            base = self._bases["tiny"]
            point = large.find_large_point(self._solver, base, name, large.ABOVE_8_BITS)
            if point and point.size <= 8 * LARGE_BYTES:
                return replace(point, sampled=False)
        return None

    def _make_points(self, *bases: str) -> list[Point]:
        return list(filter(None, (self.make_point(self._bases[base]) for base in bases)))

    def _draw_offsets(self, generator: random.Random) -> dict[str, int]:
        return {
            name: generator.randrange(max(64 // size, 2)) for name, size in self._item_sizes.items()
        }

    def _list_offset_points(self) -> Iterator[Point]:
        sizes, generator = self._item_sizes, random.Random(0)
        for point in self._make_points("full", "partial", "tiny"):
            yield from (replace(point, offsets=dict.fromkeys(sizes, each)) for each in (1, 3))
        # Each buffer alone: by one element, and by a vector that is narrower than the widest.
        offsets = [
            {name: count} for name, size in sizes.items() for count in (1, 16 // size, 32 // size)
        ]
        offsets += (self._draw_offsets(generator) for _ in range(3))
        for point in filter(None, [self._long_row_point or self.make_point(self._bases["long"])]):
            yield from (replace(point, offsets=each) for each in offsets)

    def _list_log_uniform_points(self) -> Iterator[Point]:
        for point in filter(None, [*self._make_points("full", "partial"), self._long_row_point]):
            yield replace(point, data=LOG_UNIFORM)

    def _list_special_points(self) -> Iterator[Point]:
        for point in self._make_points("partial"):
            base = replace(point, sweep="special_values")
            yield from list_special_points(self._evaluator, base, self._long_row_point)

    def _list_large_points(self) -> Iterator[Point]:
        names = large.list_size_names(self._evaluator)
        for name, size in itertools.product(names, (large.ABOVE_8_BITS, large.ABOVE_16_BITS)):
            point = large.find_large_point(self._solver, self._bases["tiny"], name, size)
            if point and not point.fits_arena:
                self._untested_sizes.append(f"{name}={size} exceeds the buffer size limit")
            elif point:
                yield point
                # Again with a full tile of the other sizes, to run the main loop, if that is cheap.
                tiled = self._evaluator.try_make_point({**self._bases["full"], name: size})
                max_bytes = (36 if len(names) <= 2 else 4) * LARGE_BYTES
                if tiled and tiled.size <= max_bytes:
                    yield replace(tiled, sampled=tiled.size > LARGE_BYTES)

    def _list_sparse_points(self) -> Iterator[Point]:
        smallest = self._make_base(lambda _: 1)
        bases = self._bases["partial"], self._bases["tiny"], smallest
        return large.list_sparse_points(self._solver, bases)

    def _list_pair_points(self) -> list[Point]:
        evaluator = self._evaluator
        bases = [self._bases[name] for name in ("long", "tiny", "full", "partial")]
        axes: dict[str, list[Any]] = {
            DATA: [None, *self._patterns],
            OFFSETS: [None, self._draw_offsets(random.Random(1))],
            IN_PLACE: [None, *[True] * self._supports_in_place],
        }
        for scalar in evaluator.free_scalars:
            key = scalar.name if scalar.value is not None else get_gap_key(scalar.name)
            levels = [*(base.get(key) for base in bases), *scalar.sweep]
            axes[key] = list(dict.fromkeys(levels + [GAPS[1]] * (scalar.value is None)))

        def make_point(settings: Settings) -> Point | None:
            point = evaluator.try_make_point(settings, "pairs")
            return point if point and point.size <= 8 * LARGE_BYTES else None

        return cover_pairs({k: v for k, v in axes.items() if v != [None]}, make_point)

    def _list_mixed_points(self) -> Iterator[Point]:
        """Random values of several axes. The choice is fixed; the seed only selects the data."""
        evaluator, generator = self._evaluator, random.Random(0)
        axes = [s for s in evaluator.free_scalars if s.tile or s.sweep or s.value is None]
        patterns = ["random"] * 8 + self._patterns

        def draw_point() -> Point | None:
            settings: dict[str, Any] = {DATA: generator.choice(patterns)}
            for scalar in axes:
                if scalar.tile:
                    low, high = evaluator.bounds[scalar.name]
                    span = min(high - low, 3 * evaluator.tiles[scalar.name] + 4)
                    settings[scalar.name] = int(low + (span + 1) * generator.random() ** 2)
                elif scalar.value is None:
                    settings[get_gap_key(scalar.name)] = generator.choice((0,) * 6 + GAPS)
                elif generator.random() < 0.5:
                    settings[scalar.name] = generator.choice(scalar.sweep)
            return self.make_point(settings, "mixed")

        count = MIXED_CASES_PER_AXIS * len(axes)
        return itertools.islice(filter(None, (draw_point() for _ in range(20 * count))), count)


def _fold_constants(expression: Expression, kernel: Kernel) -> Any:
    bound = expression.bind(kernel.constants)
    return bound if bound.constant is None else bound.constant
