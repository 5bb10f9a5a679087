"""Samples the mutants of many kernels, and verifies them on all cores within a time budget."""

import math
import os
import random
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ukgen import cache
from ukgen.model.errors import UkgenError
from ukgen.model.kernels import Kernel
from ukgen.model.progress import Progress, ignore_progress
from ukgen.mutate.mutants import KernelMutator, MutantPlatform, MutantResult
from ukgen.render.kernels import get_unit_path
from ukgen.verify.verifier import Verifier
from ukgen.workers import map_in_workers

# Each task also verifies the unmutated kernel. Tasks do not depend on the core count, so a seed
# selects the same mutants on every machine.
_MUTANTS_PER_TASK = 25
_MAX_TASKS_PER_KERNEL = 16


@dataclass(frozen=True)
class Options:
    seed: int
    count: int  # The maximum number of mutants to verify; discarded ones do not count.
    budget_seconds: float
    mutant_id: str | None = None  # Replaces sampling.


@dataclass(frozen=True)
class Report:
    results: list[MutantResult]
    is_budget_exhausted: bool


@dataclass(frozen=True)
class _Task:
    platform: MutantPlatform
    kernel: Kernel
    mutation_slice: slice  # Of the kernel's shuffled mutations.
    mutant_count: int


def verify_mutants(
    platforms: Sequence[MutantPlatform],
    kernels: Sequence[Kernel],
    options: Options,
    progress: Progress = ignore_progress,
) -> Report:
    deadline = time.monotonic() + options.budget_seconds
    tasks = _plan_tasks(platforms, kernels, options)
    verifier = Verifier(platforms[0].project, options.seed, min_timeout_seconds=1)
    with cache.create_scratch_directory() as scratch:
        platform_isas = dict.fromkeys((task.platform, task.kernel.isa) for task in tasks)
        for index, (platform, isa) in enumerate(platform_isas):
            platform.precompile_primitives(isa, Path(scratch, str(index)))

        def run_in_private_cache(index: int) -> Report:
            with tempfile.TemporaryDirectory(dir=scratch) as directory:
                os.environ["UKGEN_CACHE_DIR"] = directory  # Only in this worker process.
                return _run_task(tasks[index], verifier, options, deadline)

        step, reports = progress("mutating", len(tasks)), {}
        for index, report in map_in_workers(run_in_private_cache, range(len(tasks))):
            reports[index] = report
            step()
    return Report(
        [result for index in sorted(reports) for result in reports[index].results],
        any(report.is_budget_exhausted for report in reports.values()),
    )


def _plan_tasks(
    platforms: Sequence[MutantPlatform], kernels: Sequence[Kernel], options: Options
) -> list[_Task]:
    """Divides `options.count` equally among the kernels, in random order."""
    runnable_kernels = [
        (platform, kernel)
        for platform in platforms
        for kernel in kernels
        if get_unit_path(kernel).endswith(".c")
        and platform.can_build_kernel(kernel)
        and platform.list_machines(kernel.isa)
    ]
    if not runnable_kernels:
        names = ", ".join(platform.name for platform in platforms)
        raise UkgenError(f"no selected kernel is C that runs on {names}. Try another --target.")
    if options.mutant_id:
        return [_Task(*each, slice(None), 1) for each in runnable_kernels]
    random.Random(options.seed).shuffle(runnable_kernels)
    tasks: list[_Task] = []
    for (platform, kernel), count in zip(
        runnable_kernels, _divide_count(options.count, len(runnable_kernels)), strict=True
    ):
        task_count = min(math.ceil(count / _MUTANTS_PER_TASK), _MAX_TASKS_PER_KERNEL)
        tasks += (
            _Task(platform, kernel, slice(index, None, task_count), mutant_count)
            for index, mutant_count in enumerate(_divide_count(count, task_count))
        )
    # If the budget ends early, as many kernels as possible have had a task.
    return sorted(tasks, key=lambda task: task.mutation_slice.start)


def _divide_count(count: int, part_count: int) -> list[int]:
    return [len(range(index, count, part_count)) for index in range(part_count)]


def _run_task(task: _Task, verifier: Verifier, options: Options, deadline: float) -> Report:
    if time.monotonic() > deadline:
        return Report([], is_budget_exhausted=True)
    mutator = KernelMutator(task.platform, task.kernel, verifier)
    mutations = [each for each in mutator.list_mutations() if options.mutant_id in (None, each.id)]
    random.Random(f"{options.seed} {task.kernel.name}").shuffle(mutations)
    if mutations:
        mutator.verify_original()
    results: list[MutantResult] = []
    for mutation in mutations[task.mutation_slice]:
        if sum(each.is_verified for each in results) == task.mutant_count:
            break
        if time.monotonic() > deadline:
            return Report(results, is_budget_exhausted=True)
        results.append(mutator.verify_mutant(mutation))
    return Report(results, is_budget_exhausted=False)
