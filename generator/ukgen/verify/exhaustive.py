"""Runs kernels of one f32 input on all 2^32 values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ukgen.model import arena
from ukgen.model.kernels import Buffer, Kernel, Project, Struct
from ukgen.reference import Array, Expected
from ukgen.run.packing import pack_struct
from ukgen.run.poison import get_poison
from ukgen.run.runner import KernelCrash
from ukgen.sweep import Point, Sweeps
from ukgen.verify.data import make_case
from ukgen.verify.diagnosis import describe_mismatch
from ukgen.verify.expectations import compute_expectations
from ukgen.verify.references import Reference
from ukgen.verify.verifier import Failure, Job, Verifier
from ukgen.workers import map_in_workers

CHUNK_SIZE = 1 << 15  # The reference's temporaries stay in the cache.
TASK_SIZE = 1 << 24
TASK_COUNT = (1 << 32) // TASK_SIZE


@dataclass(frozen=True)
class MaxError:
    ulps: float
    bits: int  # Of the input.

    @property
    def input(self) -> float:
        return float(np.uint32(self.bits).view(np.float32))


type ExhaustiveResult = tuple[MaxError | None, Failure | None]


def get_unary_buffers(kernel: Kernel) -> tuple[Buffer, Buffer] | None:
    """The input and output, if the kernel maps one row of floats to one row of anything."""
    match list(kernel.contract.buffers.values()):
        case [Buffer(role="in") as source, Buffer(role="out") as result] | [
            Buffer(role="out") as result,
            Buffer(role="in") as source,
        ]:
            sizes = [size.text for size in (*source.shape, *result.shape)]
            if (
                source.type.name == "f32"
                and not result.type.fields
                and sizes == 2 * sizes[:1]
                and sizes[0] in kernel.contract.scalars
            ):
                return source, result
    return None


def _get_buffers(job: Job) -> tuple[Buffer, Buffer]:
    found = get_unary_buffers(job.kernel)
    assert found
    return found


def verify_all_inputs(
    project: Project, jobs: Sequence[Job], step: Callable[[], None]
) -> list[ExhaustiveResult]:
    """For each job, its maximum error if the reference uses ULP, and its first failure."""
    verifier = Verifier(project, 0)
    findings: list[ExhaustiveResult] = [(None, None)] * len(jobs)
    starts = range(0, 1 << 32, TASK_SIZE)
    pending_starts = set(starts)
    for finished_start, found in map_in_workers(
        lambda start: _run_task(project, verifier, jobs, start), starts, verifier.close
    ):
        findings = [_merge_findings(old, new) for old, new in zip(findings, found, strict=True)]
        step()
        pending_starts.remove(finished_start)
        # Later inputs cannot change a first failure.
        is_in_order = (
            min(pending_starts, default=0) == (len(starts) - len(pending_starts)) * TASK_SIZE
        )
        if is_in_order and all(failure for _, failure in findings):
            break
    return findings


def _merge_findings(*findings: ExhaustiveResult) -> ExhaustiveResult:
    max_errors, failures = (
        [each for each in column if each] for column in zip(*findings, strict=True)
    )
    return (
        max(max_errors, key=lambda error: (error.ulps, -error.bits), default=None),
        min(failures, key=lambda failure: failure.arguments, default=None),
    )


def _run_task(
    project: Project, verifier: Verifier, jobs: Sequence[Job], start: int
) -> list[ExhaustiveResult]:
    findings: list[ExhaustiveResult] = [(None, None)] * len(jobs)
    groups: dict[object, list[tuple[int, Point]]] = {}
    for index, job in enumerate(jobs):
        kernel, (source, _) = job.kernel, _get_buffers(job)
        point = Sweeps(kernel, kernel.isa.vector_bytes).make_point(
            {source.shape[0].text: CHUNK_SIZE}
        )
        if point is None:
            raise kernel.location.make_error(
                f"--exhaustive needs {kernel.name} to take {CHUNK_SIZE} elements."
            )
        key = kernel.contract, job.get_traits(job.runs[0][0]), *point.scalars.values()
        groups.setdefault(key, []).append((index, point))
    for members in groups.values():
        job, point = jobs[members[0][0]], members[0][1]
        source, result = _get_buffers(job)
        reference = Reference(project.families[job.kernel.family].reference)
        case = make_case(job.kernel, point, reference, 0, job.get_traits(job.runs[0][0]))
        point = replace(point, sweep="exhaustive", data="exhaustive")
        for first in range(start, start + TASK_SIZE, CHUNK_SIZE):
            inputs = (np.arange(CHUNK_SIZE, dtype=np.uint32) + np.uint32(first)).view(np.float32)
            setattr(case, source.name, inputs.copy())
            expected = compute_expectations(reference, case, job.kernel.contract, point)[
                result.name
            ]
            checked_outputs: dict[bytes, ExhaustiveResult] = {}
            for index, _ in members:
                if not findings[index][1]:
                    found = _run_chunk(
                        verifier, jobs[index], point, inputs, expected, checked_outputs
                    )
                    findings[index] = _merge_findings(findings[index], found)
    return findings


def _run_chunk(
    verifier: Verifier,
    job: Job,
    point: Point,
    inputs: Array,
    expected: Expected,
    checked_outputs: dict[bytes, ExhaustiveResult],
) -> ExhaustiveResult:
    (machine, program), contract = job.runs[0], job.kernel.contract
    source, result = _get_buffers(job)
    caller, size = verifier.get_caller(machine, program), point.layouts[result.name].bytes
    runner = caller.runner
    contents = {source.name: inputs.tobytes(), result.name: b"\x7b" * size}
    for argument in contract.arguments:
        if isinstance(argument, Struct):
            contents[argument.name] = pack_struct(argument, point.scalars, job.target.pointer_size)
    addresses = {name: (slot + 1) * arena.PITCH for slot, name in enumerate(contents)}
    for name, data in contents.items():
        runner.memory[addresses[name] : addresses[name] + len(data)] = data

    def make_failure(element: int, problem: str) -> ExhaustiveResult:
        arguments = f"input 0x{inputs.view(np.uint32)[element]:08X} ({inputs[element]!s})"
        return None, Failure(None, "exhaustive", arguments, problem, machine.label)

    try:
        caller.call(job.kernel, {**point.scalars, **addresses}, get_poison(0, 0), 10)
    except KernelCrash as crash:
        verifier.close()
        return make_failure(0, f"{crash}, at this input or one of the next {CHUNK_SIZE}")
    output = runner.memory[addresses[result.name] : addresses[result.name] + size]
    if output not in checked_outputs:
        actual = np.frombuffer(output, result.type.dtype())
        if (wrong := expected.mismatches(actual)).any():
            return make_failure(
                int(wrong.argmax()), describe_mismatch(result.name, actual, expected)
            )
        checked_outputs[output] = _find_max_error(inputs, actual, expected), None
    return checked_outputs[output]


def _find_max_error(inputs: Array, actual: Array, expected: Expected) -> MaxError | None:
    if expected.unit is None:
        return None
    with np.errstate(all="ignore"):
        errors = np.where(np.isfinite(actual), np.abs(actual - expected.values) / expected.unit, 0)
    return MaxError(float(errors.max()), int(inputs.view(np.uint32)[errors.argmax()]))
