import sys
from typing import Any

import click

from ukgen.cli import terminal
from ukgen.cli.workspace import Workspace, json_option, patterns_argument, target_option
from ukgen.model.errors import UkgenError
from ukgen.mutate import report as formatting
from ukgen.mutate.mutants import MutantPlatform
from ukgen.mutate.schedule import Options, Report, verify_mutants
from ukgen.run.platforms import resolve_target_names
from ukgen.verify.verifier import DEFAULT_SEED


@click.command("mutate")
@patterns_argument
@target_option
@click.option(
    "--count",
    type=click.IntRange(1),
    default=200,
    show_default=True,
    help="The maximum number of mutants to verify.",
)
@click.option(
    "--budget",
    "budget_seconds",
    type=click.FloatRange(0, min_open=True),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="Start no mutant after this time.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=DEFAULT_SEED, help="Seeds the sample and test data."
)
@click.option(
    "--mutant", "mutant_id", metavar="ID", help="Verify only this mutant, as a report names it."
)
@json_option
def command(
    patterns: tuple[str, ...], targets: tuple[str, ...], as_json: bool, **option_values: Any
) -> None:
    """Inject defects into kernels, and list those that verification does not detect."""
    options, workspace = Options(**option_values), Workspace()
    kernels = workspace.project.select(patterns)
    platforms = [
        MutantPlatform(workspace.project, workspace.tree, name)
        for name in resolve_target_names(workspace.project, targets)
    ]
    for platform in platforms:
        platform.require_emulator()
    with terminal.show_progress() as progress:
        report = verify_mutants(platforms, kernels, options, progress)
    _require_results(report, options)
    if as_json:
        terminal.print_json(formatting.format_json(report, options.seed))
    elif options.mutant_id:
        click.echo("\n\n".join(map(formatting.describe_mutant, report.results)))
    else:
        click.echo(formatting.describe_survivors(report, options.seed))
    sys.exit(int(any(result.status == "survived" for result in report.results)))


def _require_results(report: Report, options: Options) -> None:
    """A run that verified nothing must not pass."""
    if any(options.mutant_id or each.is_verified for each in report.results):
        return
    if report.is_budget_exhausted:
        raise UkgenError(f"no mutant was verified within --budget {options.budget_seconds:g}.")
    if options.mutant_id:
        raise UkgenError(
            f'no selected kernel has the mutant "{options.mutant_id}". An edit of its template '
            "changes the IDs."
        )
    raise UkgenError("the selected kernels have no mutant that changes their object code.")
