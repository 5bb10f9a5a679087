"""Runs one kernel's sweeps on the machines that it must pass on."""

import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cachetools import LRUCache

from ukgen.model.errors import UkgenError
from ukgen.model.kernels import Kernel, Project
from ukgen.model.machines import Target
from ukgen.run.checked_call import CheckedCaller
from ukgen.run.platforms import Machine, Program
from ukgen.sweep import Point
from ukgen.sweep.special_values import FLOAT_SPECIALS, INTEGER_SPECIALS
from ukgen.sweep.sweeps import CONSTRAINTS_SWEEP, OFFSET_SWEEP
from ukgen.verify.data import make_case
from ukgen.verify.execution import CallContext, CaseExecution
from ukgen.verify.expectations import check_tolerances_discriminate
from ukgen.verify.planning import CasePlanner
from ukgen.verify.references import Reference

DEFAULT_SEED = 1234
MAX_CACHED_BYTES = 96 << 20
MAX_CALLER_COUNT = 32  # Enough for every machine of every built-in target.
MAX_RETAINED_ARENA_BYTES = 8 << 20


@dataclass(frozen=True)
class Failure:
    case: int | None  # None in an exhaustive run.
    sweep: str
    arguments: str
    problem: str
    machine: str


@dataclass(frozen=True)
class Job:
    kernel: Kernel
    target: Target
    runs: Sequence[tuple[Machine, Program]]
    static_storage: Sequence[str] = ()  # The writable sections that the kernel refers to.

    def get_traits(self, machine: Machine) -> frozenset[str]:
        support = self.kernel.isa.targets[self.target.name]
        return support.traits if machine.native else support.traits | support.emulator_traits


@dataclass
class Outcome:
    case_count: int = 0
    failure: Failure | None = None  # The smallest failing case.
    omitted_count: int = 0  # Slow cases that sampling left out.
    untested_regions: list[str] = field(default_factory=list)
    untested_boundaries: list[str] = field(default_factory=list)


class _CallerCache(LRUCache[tuple[Machine, Path], CheckedCaller]):
    def popitem(self) -> tuple[tuple[Machine, Path], CheckedCaller]:
        key, caller = super().popitem()
        caller.runner.close()
        return key, caller


class Verifier:
    def __init__(
        self,
        project: Project,
        seed: int,
        sampling_interval: int = 1,
        *,
        min_timeout_seconds: int = 2,
    ) -> None:
        """Emulators run one in `sampling_interval` of the slow derived cases."""
        self._project = project
        self._seed = seed
        self._sampling_interval = sampling_interval
        self._min_timeout_seconds = min_timeout_seconds
        self._planner = CasePlanner(project)
        self._callers = _CallerCache(MAX_CALLER_COUNT)
        self._executions: LRUCache[object, tuple[CaseExecution, int]] = LRUCache(
            MAX_CACHED_BYTES, getsizeof=lambda entry: entry[1]
        )
        self._references: dict[str, Reference] = {}

    def verify(
        self, job: Job, *, sweep: str | None = None, case: int | None = None
    ) -> tuple[int, Failure | None]:
        """The number of cases run, and the smallest that failed. Warns of untested regions."""
        outcome = self.run_job(job, sweep=sweep, case=case)
        for region in outcome.untested_regions if sweep in (None, CONSTRAINTS_SWEEP) else ():
            warnings.warn(f"untested dispatch region of {job.kernel.name}: {region}", stacklevel=2)
        return outcome.case_count, outcome.failure

    def run_job(self, job: Job, *, sweep: str | None = None, case: int | None = None) -> Outcome:
        outcome = Outcome()
        for machine, program in job.runs:
            self._run_on_machine(job, machine, program, outcome, sweep, case)
            if outcome.failure:
                # The defect may have corrupted the process.
                self._callers.pop((machine, program.path)).runner.close()
                break
        return outcome

    def _run_on_machine(
        self,
        job: Job,
        machine: Machine,
        program: Program,
        outcome: Outcome,
        sweep: str | None,
        case: int | None,
    ) -> None:
        kernel, caller = job.kernel, self.get_caller(machine, program)
        context = CallContext(kernel, caller, job.target.pointer_size, self._seed)
        plan = self._planner.get_plan(kernel, caller.get_vector_bytes(kernel))
        outcome.untested_regions += plan.untested_regions
        outcome.untested_boundaries += plan.untested_boundaries
        traits, default_executions = job.get_traits(machine), {}
        for index, point in enumerate(plan.points):
            if sweep not in (None, point.sweep) or case not in (None, index):
                continue
            if not _is_addressable(context, point):
                continue
            if case is None and not machine.native and self._is_omitted(kernel, point):
                outcome.omitted_count += 1
                continue
            try:
                execution = self._get_execution(kernel, point, traits)
            except UkgenError as error:
                # A reference may need memory that is quadratic in a size.
                if not (point.sampled and isinstance(error.__cause__, MemoryError)):
                    raise
                outcome.untested_boundaries.append(
                    f"the reference ran out of memory at {_format_arguments(kernel, point)}"
                )
                continue
            outcome.case_count += 1
            if point.sweep == OFFSET_SWEEP and case is None:
                default_executions[execution] = execution.expected
            timeout = self._min_timeout_seconds + (
                point.size // 2_000_000 if machine.native else 1 + point.size // 50_000
            )
            problem = _describe_static_storage(job) or execution.run(context, point, index, timeout)
            if problem:
                if (printed := caller.runner.read_output()) not in problem:
                    problem += f"\n{printed}"
                arguments = _format_arguments(kernel, point)
                outcome.failure = Failure(index, point.sweep, arguments, problem, machine.label)
                return
            if point.size > MAX_RETAINED_ARENA_BYTES:
                caller.runner.release_buffer_pages()
        check_tolerances_discriminate(self._get_reference(kernel), default_executions.values())

    def _is_omitted(self, kernel: Kernel, point: Point) -> bool:
        if not point.sampled:
            return False
        identity = repr((self._seed, kernel.name, *point.scalars.values()))
        return zlib.crc32(identity.encode()) % self._sampling_interval != 0

    def close(self) -> None:
        while self._callers:
            self._callers.popitem()

    def get_caller(self, machine: Machine, program: Program) -> CheckedCaller:
        key = machine, program.path
        if key not in self._callers:
            self._callers[key] = CheckedCaller(machine, program)
        return self._callers[key]

    def _get_reference(self, kernel: Kernel) -> Reference:
        if kernel.family not in self._references:
            path = self._project.families[kernel.family].reference
            self._references[kernel.family] = Reference(path)
        return self._references[kernel.family]

    def _get_execution(self, kernel: Kernel, point: Point, traits: frozenset[str]) -> CaseExecution:
        buffers = kernel.contract.buffers
        layouts = [each for name, each in point.layouts.items() if buffers[name].role != "scratch"]
        key = kernel.contract, traits, point.data, point.special, *point.scalars.values(), *layouts
        if (entry := self._executions.get(key)) is None:
            reference = self._get_reference(kernel)
            case = make_case(kernel, point, reference, self._seed, traits)
            size = 2000 + sum(layout.bytes for layout in layouts)
            entry = CaseExecution(kernel.contract, point, case, reference), size
            if size <= MAX_CACHED_BYTES:
                self._executions[key] = entry
        return entry[0]


def _is_addressable(context: CallContext, point: Point) -> bool:
    if point.sparse and point.sparse.area == "far":
        return context.caller.far_offset is not None
    scalars = context.kernel.contract.scalars
    return context.pointer_size == 8 or all(
        scalars[name].type.size or value <= scalars[name].type.highest
        for name, value in point.scalars.items()
    )


def _describe_static_storage(job: Job) -> str | None:
    if not job.static_storage:
        return None
    return (
        f"has writable static storage ({', '.join(job.static_storage)}), so concurrent calls would "
        "race. Make it const or local, or use a scratch buffer"
    )


def _format_arguments(kernel: Kernel, point: Point) -> str:
    contract = kernel.contract
    fields = {
        name: f"{value:.9g}" if isinstance(value, float) else value
        for name, value in point.scalars.items()
        if name not in contract.knob_names
    }
    if point.data != "random":
        fields["data"] = point.data.replace(" ", "_")
    if point.offsets:
        fields["offset"] = ",".join(f"{name}+{count}" for name, count in point.offsets.items())
    if special := point.special:
        is_float = contract.buffers[special.buffer].type.has_floats
        value = (FLOAT_SPECIALS if is_float else INTEGER_SPECIALS)[special.value_index]
        fields["special_values"] = f"{special.buffer}({special.mode}, from {value})"
    return " ".join(f"{name}={value}" for name, value in fields.items())
