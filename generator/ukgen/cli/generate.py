import dataclasses
import json
import sys

import click

from ukgen.cli.workspace import Workspace, json_option


@click.command("generate")
@click.option(
    "--check", is_flag=True, help="Write nothing; list outdated files, and exit 1 if any."
)
@json_option
def command(check: bool, as_json: bool) -> None:
    """Update generated/ from the specs and templates."""
    workspace = Workspace()
    drift = workspace.find_drift() if check else workspace.generate()
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(drift), indent=2))
    elif not drift:
        click.echo(f"{workspace.generated} is up to date.")
    elif check:
        for state, paths in dataclasses.asdict(drift).items():
            for path in paths:
                click.echo(f"{state}: generated/{path}")
        click.echo("Run: ukgen generate")
    else:
        written_count = len(drift.stale) + len(drift.missing)
        click.echo(
            f"{workspace.generated}: {written_count} written, {len(drift.orphaned)} removed."
        )
    sys.exit(1 if check and drift else 0)
