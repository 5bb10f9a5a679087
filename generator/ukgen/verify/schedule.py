"""Builds many kernels for many targets, and verifies them on all cores."""

import dataclasses
import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from ukgen.model.kernels import Kernel
from ukgen.model.progress import Progress, ignore_progress
from ukgen.run.platforms import Platform, Server
from ukgen.verify import coverage, exhaustive
from ukgen.verify.static_storage import find_static_storage
from ukgen.verify.verifier import Failure, Job, Outcome, Verifier
from ukgen.workers import count_cores, map_in_workers

type Status = Literal["passed", "failed", "compiled", "skipped"]

ALL_CASES_VARIABLE = "UKGEN_ALL_CASES"
# A run with more emulated jobs than this samples their slow cases, at about this many jobs' cost.
MAX_UNSAMPLED_JOB_COUNT = 16


@dataclass(frozen=True)
class Result:
    kernel: Kernel
    target: str
    status: Status
    cases: int = 0
    seconds: float = 0
    machines: tuple[str, ...] = ()
    reason: str = ""  # Why it did not run.
    failure: Failure | None = None
    exhausted: bool = False
    worst: exhaustive.MaxError | None = None
    unreached: list[coverage.Line] | None = None  # None unless coverage was measured.
    omitted_cases: int = 0  # Slow emulated cases that sampling left out.
    untested_regions: tuple[str, ...] = ()
    untested_boundaries: tuple[str, ...] = ()

    @property
    def emulated(self) -> bool:
        return any(machine != "native" for machine in self.machines)


def plan_jobs(platform: Platform, kernels: Sequence[Kernel]) -> dict[Kernel, Job]:
    """A job for each kernel that has a machine to run on, with its program linked."""
    machines = {kernel: platform.list_machines(kernel.isa) for kernel in kernels}
    kernels_by_server: dict[Server, list[Kernel]] = {}
    for kernel in kernels:
        for server in {machine.server: 0 for machine in machines[kernel]}:
            kernels_by_server.setdefault(server, []).append(kernel)
    programs = {
        server: platform.link(members, server) for server, members in kernels_by_server.items()
    }
    static_storage = find_static_storage(platform, [k for k in kernels if machines[k]])
    return {
        kernel: Job(
            kernel,
            platform.target,
            [(each, programs[each.server]) for each in runs],
            static_storage.get(kernel, ()),
        )
        for kernel, runs in machines.items()
        if runs
    }


def verify_all(
    work: Iterable[tuple[Platform, Sequence[Kernel]]],
    seed: int,
    case: int | None = None,
    progress: Progress = ignore_progress,
    *,
    exhaust: bool = False,
) -> list[Result]:
    results: list[Result] = []
    jobs: list[tuple[Platform, Job]] = []
    for platform, kernels in work:
        platform.compile(
            kernels, progress(f"building {platform.name}", len(platform.list_sources(kernels)))
        )
        planned = plan_jobs(platform, kernels)
        jobs += ((platform, job) for job in planned.values())
        results += (
            Result(kernel, platform.name, "compiled", reason=platform.explain_not_run(kernel.isa))
            for kernel in kernels
            if kernel not in planned
        )
    if not jobs:
        return results
    run_results = _run_jobs(jobs, seed, case, progress("verifying", len(jobs)))
    passed = [index for index, result in enumerate(run_results) if result.status == "passed"]
    for platform in dict.fromkeys(platform for platform, _ in jobs):
        if platform.toolchain.coverage_directory:
            indices = [
                i for i in passed if jobs[i][0] is platform and not jobs[i][1].kernel.is_assembly
            ]  # gcov counts only C.
            lines = coverage.find_unreached_lines(platform, [jobs[i][1].kernel for i in indices])
            for index in indices:
                unreached = lines[jobs[index][1].kernel.name]
                run_results[index] = dataclasses.replace(run_results[index], unreached=unreached)
    if exhaust and passed:
        step = progress("all inputs", exhaustive.TASK_COUNT)
        findings = exhaustive.verify_all_inputs(
            jobs[0][0].project, [jobs[index][1] for index in passed], step
        )
        for index, (worst, failure) in zip(passed, findings, strict=True):
            status: Status = "failed" if failure else "passed"
            run_results[index] = dataclasses.replace(
                run_results[index], status=status, failure=failure, worst=worst, exhausted=True
            )
    return results + run_results


def _run_jobs(
    jobs: list[tuple[Platform, Job]], seed: int, case: int | None, step: Callable[[], None]
) -> list[Result]:
    emulated_count = sum(not job.runs[0][0].native for _, job in jobs)
    sampling_interval = math.ceil(emulated_count / MAX_UNSAMPLED_JOB_COUNT) or 1
    if os.environ.get(ALL_CASES_VARIABLE):
        sampling_interval = 1
    verifier = Verifier(jobs[0][0].project, seed, sampling_interval)

    def run_timed(index: int) -> tuple[Outcome, float]:
        start = time.monotonic()
        return verifier.run_job(jobs[index][1], case=case), time.monotonic() - start

    results = {}
    for batch, outcomes in map_in_workers(
        lambda batch: list(map(run_timed, batch)), _make_batches(jobs), verifier.close
    ):
        for index, (outcome, seconds) in zip(batch, outcomes, strict=True):
            platform, job = jobs[index]
            results[index] = Result(
                job.kernel,
                platform.name,
                "failed" if outcome.failure else "passed" if outcome.case_count else "skipped",
                outcome.case_count,
                seconds,
                tuple(machine.label for machine, _ in job.runs),
                "" if outcome.case_count else f"it has no case {case}",
                outcome.failure,
                omitted_cases=outcome.omitted_count,
                untested_regions=tuple(dict.fromkeys(outcome.untested_regions)),
                untested_boundaries=tuple(dict.fromkeys(outcome.untested_boundaries)),
            )
            step()
    return [results[index] for index in range(len(jobs))]


def _make_batches(jobs: list[tuple[Platform, Job]]) -> list[list[int]]:
    """Kernels in one batch share many cases, and so their expected outputs."""
    groups: dict[object, list[int]] = {}
    for index, (_, job) in enumerate(jobs):
        kernel = job.kernel
        groups.setdefault((kernel.family, kernel.datatype, kernel.algorithm), []).append(index)
    max_batch_size = max(1, len(jobs) // (2 * count_cores()))
    batches: list[list[int]] = []
    for group in groups.values():
        group.sort(key=lambda index: (jobs[index][1].kernel.tile, jobs[index][1].kernel.name))
        batches += (
            group[start : start + max_batch_size] for start in range(0, len(group), max_batch_size)
        )
    return sorted(batches, key=len, reverse=True)
