"""Times kernels on shapes, beside the plain C kernel and the floor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ukgen.bench import shapes
from ukgen.bench.fixture import (
    BenchmarkFixture,
    Floor,
    SharedBuffers,
    count_bytes_moved,
)
from ukgen.bench.shapes import Shape
from ukgen.bench.timing import Timing, measure_interleaved
from ukgen.dispatch.ranking import cap_isas
from ukgen.dispatch.selection import find_reachable_kernels, restrict_to_target
from ukgen.model.elements import ELEMENTS
from ukgen.model.errors import UkgenError
from ukgen.model.kernels import Family, Kernel
from ukgen.model.progress import Progress
from ukgen.run.packing import allocate_aligned_bytes
from ukgen.run.platforms import Platform
from ukgen.sweep import Point
from ukgen.verify.references import Reference
from ukgen.workers import WorkerDiedError, map_in_workers


@dataclass(frozen=True)
class BenchmarkGroup:
    """Kernels that compute the same operation on one shape."""

    family: Family
    shape: Shape
    kernels: tuple[Kernel, ...]
    dispatched: Kernel | None


@dataclass(frozen=True)
class Measurement:
    kernel: Kernel
    shape: Shape
    bytes: int
    timing: Timing
    floor: Timing
    dispatched: bool
    operation_count: float | None = None  # If the spec states it.

    @property
    def operations_per_s(self) -> float | None:
        return self.operation_count and self.operation_count / self.timing.median

    @property
    def gb_per_s(self) -> float:
        return self.bytes / self.timing.median / 1e9

    @property
    def floor_gb_per_s(self) -> float:
        return self.bytes / self.floor.median / 1e9


class BenchmarkSuite:
    def __init__(
        self,
        platform: Platform,
        named: Sequence[Kernel] | None,
        requested_shapes: list[Shape],
        progress: Progress,
    ) -> None:
        """Times the `named` kernels or, with none, those that dispatch selects."""
        project = self._project = restrict_to_target(platform.project, platform.target.name)
        isas = cap_isas(project, platform.native_isas)
        plain = [name for name in isas if not project.isas[name].extends]
        named = named and [
            kernel
            for kernel in named
            if kernel.isa.name in platform.native_isas and platform.can_build_kernel(kernel)
        ]
        if named == []:
            raise UkgenError(
                "this CPU runs none of these kernels, and emulated kernels are not timed."
            )
        operations = {
            (kernel.family, kernel.datatype, kernel.contract.operation)
            for kernel in named or project.kernels
        }
        default_kernels = [
            kernel
            for kernel in (
                *find_reachable_kernels(project, isas),
                *find_reachable_kernels(project, plain),
            )
            if (kernel.family, kernel.datatype, kernel.contract.operation) in operations
        ]
        kernels = list(dict.fromkeys([*(named or ()), *default_kernels]))
        if not kernels:
            raise UkgenError("there is no kernel to time.")
        by_family = shapes.select_shapes(
            [project.families[name] for name in sorted({operation[0] for operation in operations})],
            requested_shapes,
        )
        platform.compile(kernels, progress("building", len(platform.list_sources(kernels))))
        self._fixture, self._floor = BenchmarkFixture(), Floor(platform, isas)
        self._fixture.load(platform, kernels)
        self._lengths = self._fixture.query_vector_lengths(project, platform.native_isas)
        self.groups = [
            group
            for family, each in by_family.items()
            for group in self._list_groups(family, each, operations, named, isas, plain)
        ]
        if not self.groups:
            raise UkgenError(
                "these kernels accept none of the shapes. Give one with --shape, or in the spec."
            )

    def _list_groups(
        self,
        family: Family,
        family_shapes: list[Shape],
        operations: set[tuple[str, str, str]],
        named: Sequence[Kernel] | None,
        *isa_sets: list[str],
    ) -> Iterator[BenchmarkGroup]:
        for operation in sorted(
            operation for operation in operations if operation[0] == family.name
        ):
            members = [
                k for k in family.kernels if (k.datatype, k.contract.operation) == operation[1:]
            ]
            contracts = [
                c for c in family.contracts if any(k.contract.name == c.name for k in members)
            ]
            for shape in family_shapes:
                choices = [
                    shapes.select_kernel(
                        self._project, family, contract, shape, {n: self._lengths[n] for n in isas}
                    )
                    for contract in contracts
                    for isas in isa_sets
                ]
                selected = [kernel for kernel in choices if kernel]
                eligible = [
                    k
                    for k in members
                    if k in (named or ())
                    and shapes.find_shape_point(k, shape, self._lengths[k.isa.name])
                ]
                if eligible or (selected and not named):
                    kernels = dict.fromkeys([*eligible, *selected[-1:]] if named else selected)
                    yield BenchmarkGroup(
                        family, shape, tuple(kernels), selected[0] if selected else None
                    )

    def _count_operations(self, kernel: Kernel, point: Point) -> float | None:
        count = kernel.contract.operation_count
        constants = kernel.evaluate_constants(self._lengths[kernel.isa.name])
        return count.round_to(ELEMENTS["f64"])({**constants, **point.scalars}) if count else None

    def measure(self, group: BenchmarkGroup, rounds: int = 11) -> list[Measurement]:
        points = {
            k: p
            for k in group.kernels
            if (p := shapes.find_shape_point(k, group.shape, self._lengths[k.isa.name]))
        }
        read, written = count_bytes_moved(*next(iter(points.items())))

        def measure_group() -> dict[str, Timing]:
            buffers = SharedBuffers(Reference(group.family.reference))
            timers = {
                k.name: self._fixture.create_timer(k, point, buffers) for k, point in points.items()
            }
            floor = self._floor.create_timer(
                allocate_aligned_bytes(read), allocate_aligned_bytes(written)
            )
            return measure_interleaved(timers | {"": floor}, rounds)

        # These kernels may be unverified, so they run in a child process that can crash safely.
        try:
            [(_, timings)] = map_in_workers(lambda _: measure_group(), [None])
        except WorkerDiedError:
            names = " ".join(kernel.name for kernel in points)
            raise UkgenError(
                f"a kernel crashed on {shapes.format_shape(group.shape)}. Run: ukgen verify {names}"
            ) from None
        return [
            Measurement(
                kernel,
                group.shape,
                read + written,
                timings[kernel.name],
                timings[""],
                kernel is group.dispatched,
                self._count_operations(kernel, points[kernel]),
            )
            for kernel in points
        ]
