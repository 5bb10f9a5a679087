import re
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from ukgen import cache
from ukgen.cli import terminal
from ukgen.cli.summary import print_summary
from ukgen.cli.workspace import Workspace, json_option, patterns_argument, target_option
from ukgen.model.errors import ErrorCollector, UkgenError, format_unknown_name
from ukgen.model.kernels import Kernel
from ukgen.operator_tests.report import (
    describe_operator_failure,
    format_operator_json,
    format_operator_summary,
)
from ukgen.operator_tests.suite import OperatorResult, run_operator_tests, select_operators
from ukgen.run.platforms import ALL, HOST, Platform, resolve_target_names
from ukgen.verify import coverage, exhaustive, report
from ukgen.verify.availability import (
    find_kernels_not_run,
    format_not_built_reason,
    has_runnable_kernel,
    select_shard,
)
from ukgen.verify.isolation import KernelsByPlatform, Selection, select_kernels, verify_families
from ukgen.verify.schedule import Result, verify_all
from ukgen.verify.verifier import DEFAULT_SEED
lazy from ukgen.cli.watch import watch_project
lazy from ukgen.verify.debugging import CaseReplay

SANITIZER_FLAGS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g")


@dataclass(frozen=True)
class Options:
    patterns: tuple[str, ...]
    targets: tuple[str, ...]
    seed: int
    case: int | None
    gdb: bool
    dump: Path | None
    shard: tuple[int, int]  # The index from 0, and the count.
    exhaustive: bool
    sanitize: bool
    coverage: bool
    require_run: bool
    exempt_isas: tuple[str, ...]
    junit: Path | None
    as_json: bool


@dataclass(frozen=True)
class Outcome:
    results: list[Result]
    errors: list[str]
    not_run_reasons: dict[str, str]  # By name, of kernels for a requested target that did not run.
    operator_results: list[OperatorResult]
    is_idle_shard: bool  # Every kernel that can run is in another shard.


def _parse_shard(_context: object, _option: object, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("expected I/N with I from 1 to N, such as 2/4.")
    return int(match[1]) - 1, int(match[2])


def _discard_old_report(_context: object, _option: object, path: Path | None) -> Path | None:
    """Runs before the other options are checked, so that no failure leaves an earlier pass."""
    if path and path.is_file(follow_symlinks=False):
        path.unlink()
    elif path and path.is_file():
        path.write_bytes(b"")
    return path


@click.command("verify")
@patterns_argument
@target_option
@click.option("--seed", type=click.IntRange(0), default=DEFAULT_SEED, help="Seeds the test data.")
@click.option("--case", type=click.IntRange(0), help="Run only this case, as a failure names it.")
@click.option("--gdb", is_flag=True, help="Then run the --case of one kernel under gdb.")
@click.option(
    "--dump",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save the arrays of one kernel's --case there, as .npy files.",
)
@click.option(
    "--exhaustive", is_flag=True, help="Also run all 2^32 inputs of one-input f32 kernels."
)
@click.option("--sanitize", is_flag=True, help="Build with ASan and UBSan.")
@click.option(
    "--coverage", is_flag=True, help="List the lines that no case reached; any is a failure."
)
@click.option(
    "--require-run", is_flag=True, help="Exit 1 if a kernel for a requested target does not run."
)
@click.option(
    "--exempt",
    "exempt_isas",
    multiple=True,
    metavar="ISA",
    help="An ISA whose kernels --require-run accepts when they are only compiled.",
)
@click.option(
    "--watch", is_flag=True, help="Keep running, and verify again what each edit affects."
)
@click.option(
    "--shard", default="1/1", callback=_parse_shard, metavar="I/N", help="Run shard I of N."
)
@click.option(
    "--junit",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_discard_old_report,
    is_eager=True,
    help="Write JUnit XML.",
)
@json_option
def command(watch: bool, **option_values: Any) -> None:
    """Generate, build, and sweep kernels against their references."""
    options = Options(**option_values)
    if (options.sanitize or options.coverage) and set(options.targets) - {HOST}:
        raise click.UsageError("--sanitize and --coverage work on the host only.")
    if options.exempt_isas and not options.require_run:
        raise click.UsageError("--exempt needs --require-run.")
    if options.gdb or options.dump:
        if options.case is None or len(options.targets) > 1 or ALL in options.targets:
            raise click.UsageError("--gdb and --dump need --case, and at most one target.")
        if watch or options.coverage or (options.gdb and options.as_json):
            raise click.UsageError(
                "--gdb and --dump exclude --watch and --coverage; --gdb also --json."
            )
    if watch:
        watch_project(options.patterns, lambda each: _verify_and_report(each, options).results)
    else:
        selection = select_kernels(Workspace(), options.patterns)
        if (options.gdb or options.dump) and len(selection.kernels) > 1:
            raise click.UsageError(
                f"--gdb and --dump need one kernel, but {len(selection.kernels)} are selected."
            )
        outcome = _verify_and_report(selection, options)
        status = _compute_exit_status(outcome, options)
        if options.gdb or options.dump:
            _replay_case(selection, outcome.results, options)
        sys.exit(status)


def _replay_case(selection: Selection, results: list[Result], options: Options) -> None:
    assert options.case is not None
    for result in (each for each in results if each.cases):
        (platform,) = _create_platforms(selection, options, None)
        replay = CaseReplay(platform, result, options.case, options.seed)
        if options.dump:
            replay.write_dump(options.dump)
            click.echo(f"Saved the arrays of case {options.case} in {options.dump}.", err=True)
        if options.gdb:
            sys.stdout.flush()
            replay.run_debugger()


def _compute_exit_status(outcome: Outcome, options: Options) -> int:
    results = outcome.results
    if outcome.errors:
        return 2
    if options.require_run and outcome.not_run_reasons:
        for name, reason in outcome.not_run_reasons.items():
            click.echo(f"--require-run: {name} did not run: {reason}", err=True)
        return 1
    if not outcome.is_idle_shard and not any(result.cases for result in results):
        reasons = "; ".join(dict.fromkeys(result.reason for result in results))
        raise UkgenError(f"no kernel ran: {reasons or 'there is none to run'}.")
    if any(result.failure for result in outcome.operator_results):
        return 1
    return 1 if any(result.failure or result.unreached for result in results) else 0


def _verify_and_report(selection: Selection, options: Options) -> Outcome:
    start_time = time.monotonic()
    outcome = _verify_selection(selection, options)
    results, replay_options = outcome.results, " --sanitize" * options.sanitize
    operators = outcome.operator_results
    if options.junit:
        failures = [describe_operator_failure(each) for each in operators if each.failure]
        options.junit.parent.mkdir(parents=True, exist_ok=True)
        options.junit.write_bytes(
            report.format_junit(
                results, options.seed, replay_options, errors=[*outcome.errors, *failures]
            )
        )
    if options.as_json:
        terminal.print_json(
            report.format_json(results, options.seed, replay_options, errors=outcome.errors)
            | format_operator_json(operators)
        )
    elif results or not outcome.errors:
        seconds = time.monotonic() - start_time
        if operators:
            click.echo(format_operator_summary(operators))
        print_summary(selection.project, results, options.seed, replay_options, seconds)
    for error in outcome.errors:
        click.echo(error, err=True)
    for warning in selection.warnings:
        click.echo(f"warning: generated/ was not updated, because of {warning}", err=True)
    return outcome


def _verify_selection(selection: Selection, options: Options) -> Outcome:
    kernels = selection.kernels
    for name in options.exempt_isas:
        if name not in selection.project.isas:
            raise UkgenError(format_unknown_name("ISA", name, selection.project.isas))
    if options.exhaustive:
        kernels = list(filter(exhaustive.get_unary_buffers, kernels))
        if not kernels and not selection.errors:
            raise UkgenError(
                "--exhaustive is for kernels with one f32 input and one output; none matches."
            )
    with ExitStack() as stack:
        coverage_directory = None
        if options.coverage:
            coverage_directory = Path(stack.enter_context(cache.create_scratch_directory()))
        platforms = _create_platforms(selection, options, coverage_directory)
        work: KernelsByPlatform = [
            (each, [k for k in kernels if each.can_build_kernel(k)]) for each in platforms
        ]
        shard_work = select_shard(work, *options.shard)
        progress = stack.enter_context(terminal.show_progress())
        results, family_errors = verify_families(
            shard_work,
            lambda part: verify_all(
                part, options.seed, options.case, progress, exhaust=options.exhaustive
            ),
        )
        broken_families = {
            *family_errors,
            *(each.kernel.family for each in results if each.failure),
        }
        sound_kernels = [each for each in kernels if each.family not in broken_families]
        operator_results = _verify_operators(platforms, sound_kernels, options)
    built_kernels = {kernel for _, members in work for kernel in members}
    unbuilt_kernels = [kernel for kernel in kernels if kernel not in built_kernels]
    shard_index, shard_count = options.shard
    results += (
        Result(
            kernel, platforms[0].name, "skipped", reason=format_not_built_reason(kernel, platforms)
        )
        for kernel in unbuilt_kernels[shard_index::shard_count]
    )
    target_order = {platform.name: index for index, platform in enumerate(platforms)}
    kernel_order = {kernel: index for index, kernel in enumerate(kernels)}
    results.sort(key=lambda result: (target_order[result.target], kernel_order[result.kernel]))
    required_kernels = [
        kernel
        for kernel in kernels
        if kernel.isa.name not in options.exempt_isas or kernel not in built_kernels
    ]
    return Outcome(
        results,
        list(dict.fromkeys([*selection.errors, *family_errors.values()])),
        find_kernels_not_run(required_kernels, platforms),
        operator_results,
        is_idle_shard=has_runnable_kernel(work) and not has_runnable_kernel(shard_work),
    )


def _verify_operators(
    platforms: list[Platform], kernels: list[Kernel], options: Options
) -> list[OperatorResult]:
    """Tests the operators that have an operator spec or `parallel`."""
    if options.case is not None or options.exhaustive or options.coverage or options.shard[0]:
        return []
    operators = select_operators(platforms[0].project, kernels)
    operators = [each for each in operators if each.parallel_size or not each.is_derived]
    return run_operator_tests(platforms, operators, options.seed) if operators else []


def _create_platforms(
    selection: Selection, options: Options, coverage_directory: Path | None
) -> list[Platform]:
    flags = SANITIZER_FLAGS * options.sanitize + coverage.FLAGS * options.coverage
    errors, platforms = ErrorCollector(), []
    for name in resolve_target_names(selection.project, options.targets):
        with errors:
            platform = Platform(selection.project, selection.tree, name, flags, coverage_directory)
            platform.require_emulator()
            platforms.append(platform)
    errors.raise_collected_errors()
    return platforms
