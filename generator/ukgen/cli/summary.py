"""What `ukgen verify` prints."""

import collections

import click

from ukgen.cli import terminal
from ukgen.model.kernels import Project
from ukgen.verify import report
from ukgen.verify.schedule import ALL_CASES_VARIABLE, Result


def print_summary(
    project: Project, results: list[Result], seed: int, options: str, seconds: float
) -> None:
    built = [result for result in results if result.status != "skipped"]
    families = list(dict.fromkeys(result.kernel.family for result in built))
    rows = []
    for target in dict.fromkeys(result.target for result in built):
        for isa in project.isas.values():
            if row := [r for r in built if r.target == target and r.kernel.isa is isa]:
                execution = (
                    "emulated" if row[0].emulated else "native" if row[0].machines else "not run"
                )
                cells = [
                    _format_cell([r for r in row if r.kernel.family == name]) for name in families
                ]
                rows.append([target, isa.name, execution, *cells])
    if rows:
        terminal.print_table(["target", "ISA", "ran", *families], rows, right=families)
    for reason, count in collections.Counter(r.reason for r in built if r.reason).items():
        click.echo(f"{count} compiled but not run: {reason}.")
    for result in results:
        _print_details(result, seed, options)
    if boundary_count := sum(len(result.untested_boundaries) for result in results):
        click.echo(
            f"{boundary_count} boundaries of constraints or sizes are too large to run; "
            "--json lists them."
        )
    if omitted_count := sum(result.omitted_cases for result in results):
        click.echo(
            f"Slow emulated cases were sampled: {omitted_count:,} did not run. "
            f"{ALL_CASES_VARIABLE}=1 runs all of them."
        )
    counts = collections.Counter(result.status for result in results)
    if covered := [result.unreached for result in results if result.unreached is not None]:
        click.echo(f"\nUnreached lines: {sum(map(len, covered))}.")
    click.echo(
        f"\n{counts['passed']} passed, {counts['failed']} failed, {counts['compiled']} only compiled, "
        f"{counts['skipped']} skipped; {sum(result.cases for result in results):,} cases, "
        f"seed {seed}, {seconds:.1f} s"
    )


def _print_details(result: Result, seed: int, options: str) -> None:
    name = result.kernel.name
    if result.failure:
        click.echo(
            f"\n{report.describe_failure(name, result.target, result.failure, seed, options)}"
        )
    elif result.exhausted:
        worst = result.worst
        max_error = (
            worst and f"worst {worst.ulps:.3f} ULP, at {worst.input:.9g} (0x{worst.bits:08X})"
        )
        click.echo(f"{name}: all 2^32 inputs passed{'; ' + max_error if max_error else ''}")
    if result.untested_regions:
        click.echo(report.describe_untested_regions(result))
    if result.unreached:
        click.echo(f"\nUNREACHED in {name}, from templates/{result.kernel.template}")
        for line in result.unreached:
            click.echo(f"  generated/{line.path}:{line.number}: {line.code}")


def _format_cell(results: list[Result]) -> str:
    passed = sum(result.status == "passed" for result in results)
    failed = " FAILED" * any(result.failure for result in results)
    return f"{passed}/{len(results)}{failed}" if results else "-"
