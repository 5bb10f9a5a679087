"""Searches a family's tile space for kernels that are faster than those which dispatch selects."""

import dataclasses
import itertools
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ukgen import files
from ukgen.bench import shapes
from ukgen.bench.fixture import BenchmarkFixture, SharedBuffers
from ukgen.bench.shapes import Shape
from ukgen.bench.timing import Timing, measure_interleaved
from ukgen.dispatch.layouts import describe_layout_change
from ukgen.dispatch.ranking import cap_isas
from ukgen.dispatch.rules import is_interchangeable
from ukgen.dispatch.selection import find_reachable_kernels, restrict_to_target, rule_holds
from ukgen.model.errors import UkgenError
from ukgen.model.kernels import Family, Kernel, Project, Rule
from ukgen.model.progress import Progress
from ukgen.render.library import Renderer
from ukgen.run.platforms import HOST, Platform
from ukgen.spec import schema
from ukgen.spec.document import parse_document
from ukgen.spec.editing import append_variants
from ukgen.verify.references import Reference
from ukgen.verify.schedule import verify_all
from ukgen.verify.verifier import DEFAULT_SEED
from ukgen.workers import count_cores

MIN_SPEEDUP = 1.03  # Of a winner, beyond the spread of both timings.
MAX_SLOWDOWN = 1.05  # Of a winner, on any one shape.
FINALIST_COUNT = 3


@dataclass(eq=False)
class TuningGroup:
    """The shapes that dispatch gives to one kernel, and each candidate's speedup on each of them."""

    baseline: Kernel
    shapes: list[Shape]
    speedups: dict[Kernel, list[float]] = field(default_factory=dict)
    winner: Kernel | None = None

    def rank_candidates(self) -> list[tuple[Kernel, float]]:
        """Each candidate with its mean speedup, fastest first."""
        means = (
            (kernel, statistics.geometric_mean(each)) for kernel, each in self.speedups.items()
        )
        return sorted(means, key=lambda entry: -entry[1])


class Tuner:
    def __init__(
        self,
        platform: Platform,
        family: Family,
        candidates: list[Rule],
        requested_shapes: list[Shape],
    ) -> None:
        project = self._project = restrict_to_target(platform.project, platform.target.name)
        family = project.families[family.name]
        candidates = [rule for rule in candidates if platform.can_build_kernel(rule.kernel)]
        self._family = family
        self._fixture = BenchmarkFixture()
        self.rejected: dict[Kernel, str] = {}
        isas = cap_isas(project, platform.native_isas)
        baselines = [k for k in find_reachable_kernels(project, isas) if k.family == family.name]
        if not baselines:
            raise UkgenError(f"dispatch picks no kernel of {family.name} on this CPU.")
        self._fixture.load(platform, baselines)
        self._lengths = self._fixture.query_vector_lengths(project, isas)
        groups: dict[Kernel, TuningGroup] = {}
        family_shapes = shapes.select_shapes([family], requested_shapes)[family]
        for contract, shape in itertools.product(family.contracts, family_shapes):
            if kernel := shapes.select_kernel(project, family, contract, shape, self._lengths):
                groups.setdefault(kernel, TuningGroup(kernel, [])).shapes.append(shape)
        self._groups_by_candidate = {
            rule.kernel: eligible
            for rule in candidates
            if (eligible := [group for group in groups.values() if self._can_replace(rule, group)])
        }
        self.groups = [
            group
            for group in groups.values()
            if any(group in each for each in self._groups_by_candidate.values())
        ]
        self.untried = list(self._groups_by_candidate)
        if not self.untried:
            raise UkgenError(
                f"nothing to tune: no candidate under `search` in {family.location.file} can replace "
                "a kernel that dispatch picks for these shapes on this CPU."
            )
        # If the budget expires, the candidates so far are then a sample of the whole space.
        random.Random(0).shuffle(self.untried)

    def run(self, budget_seconds: float, allow_layout_change: bool, progress: Progress) -> None:
        deadline, step = time.monotonic() + budget_seconds, progress("tuning", len(self.untried))
        for batch in itertools.batched(self.untried, 2 * count_cores(), strict=False):
            start = time.monotonic()
            self.untried = self.untried[len(batch) :]
            verified = self._verify_and_load(list(batch))
            for group in self.groups:
                if candidates := [k for k in verified if group in self._groups_by_candidate[k]]:
                    self._measure_speedups(group, candidates, rounds=7)
            for _ in batch:
                step()
            # Leave time for another batch and for the final measurements.
            now = time.monotonic()
            if now + 2 * (now - start) > deadline:
                break
        for group in self.groups:
            group.winner = self._select_winner(group, allow_layout_change)

    def _can_replace(self, rule: Rule, group: TuningGroup) -> bool:
        kernel = rule.kernel
        if kernel.name == group.baseline.name or not is_interchangeable(kernel, group.baseline):
            return False
        calls = (shapes.find_call_values(kernel, shape, self._lengths) for shape in group.shapes)
        return all(values and rule_holds(rule, values) for values in calls)

    def _verify_and_load(self, batch: list[Kernel]) -> list[Kernel]:
        """Returns the kernels that pass, and adds the others to `rejected`."""
        try:
            family = dataclasses.replace(self._family, kernels=tuple(batch), rules=())
            project = dataclasses.replace(
                self._project, families={family.name: family}, sources=(), header_parts=()
            )
            platform = Platform(project, Renderer(project).render_library(), HOST)
            results = verify_all([(platform, batch)], DEFAULT_SEED)
        except UkgenError as error:
            if len(batch) > 1:
                return [passed for kernel in batch for passed in self._verify_and_load([kernel])]
            self.rejected[batch[0]] = str(error).partition("\n")[0]
            return []
        self.rejected |= {
            r.kernel: f"{r.failure.sweep}: {r.failure.problem}" for r in results if r.failure
        }
        self._fixture.load(platform, batch)
        return [result.kernel for result in results if result.status == "passed"]

    def _measure_shapes(
        self, group: TuningGroup, candidates: list[Kernel], rounds: int
    ) -> Iterator[dict[Kernel, Timing]]:
        for shape in group.shapes:
            buffers, timers = SharedBuffers(Reference(self._family.reference)), {}
            for kernel in (group.baseline, *candidates):
                if point := shapes.find_shape_point(kernel, shape, self._lengths[kernel.isa.name]):
                    timers[kernel] = self._fixture.create_timer(kernel, point, buffers)
            yield measure_interleaved(timers, rounds, sample_seconds=0.001)

    def _measure_speedups(
        self, group: TuningGroup, candidates: list[Kernel], rounds: int
    ) -> list[dict[Kernel, Timing]]:
        """Stores the speedups in `group`, and returns the timings of each shape."""
        timings = list(self._measure_shapes(group, candidates, rounds))
        for kernel in candidates:
            group.speedups[kernel] = [t[group.baseline].median / t[kernel].median for t in timings]
        return timings

    def _select_winner(self, group: TuningGroup, allow_layout_change: bool) -> Kernel | None:
        """The fastest candidate that exceeds the noise twice more, each time in new buffers."""
        baseline = group.baseline
        finalists = [
            kernel
            for kernel, speedup in group.rank_candidates()
            if speedup > MIN_SPEEDUP
            and (allow_layout_change or not describe_layout_change(baseline, kernel))
        ][:FINALIST_COUNT]
        for _ in range(2):
            timings = self._measure_speedups(group, finalists, rounds=15) if finalists else []
            finalists = [
                kernel
                for kernel in finalists
                if statistics.geometric_mean(t[baseline].low / t[kernel].high for t in timings)
                > MIN_SPEEDUP
                and not any(t[baseline].is_faster_than(t[kernel], MAX_SLOWDOWN) for t in timings)
            ]
        return next((kernel for kernel, _ in group.rank_candidates() if kernel in finalists), None)


def write_tuning(
    project: Project, family: Family, groups: Sequence[TuningGroup], near_shapes: bool
) -> Path:
    """Appends the winners to the tuning file. With `near_shapes`, only for sizes near those timed."""
    name = f"specs/tuning/{family.name}.yaml"
    path = project.root / name
    header = (
        f"# Written by `ukgen tune {family.name} --write`. Each variant replaces the kernel in its instead_of.\n"
        f"format: {schema.FORMAT}\nextend: {family.name}\n"
    )
    source = path.read_bytes() if path.exists() else header.encode()
    document = parse_document(source, path, name)
    if str(document.data.get("extend")).lower() != family.name:
        raise document.get_location("extend").make_error(
            f"this file does not extend {family.name}. Rename it, so that the tuning can be written."
        )
    variants = [
        {**group.winner.settings, "instead_of": group.baseline.name}
        | ({"when": _format_size_ranges(group.winner, group.shapes)} if near_shapes else {})
        for group in groups
        if group.winner
    ]
    path.parent.mkdir(exist_ok=True)
    files.write_atomically(path.resolve(), append_variants(document, source, variants))
    return path


def _format_size_ranges(kernel: Kernel, timed_shapes: list[Shape]) -> str | bool:
    """Tiled sizes within a factor of two of those timed, and other integers within their range."""
    bounds = []
    for name, scalar in kernel.contract.scalars.items():
        values = [value for shape in timed_shapes if isinstance(value := shape.get(name), int)]
        if len(values) == len(timed_shapes) and name not in kernel.contract.knob_names:
            factor = 2 if scalar.tile else 1
            bounds.append(f"{-(-min(values) // factor)} <= {name} <= {max(values) * factor}")
    return " and ".join(bounds) or True
