import shlex
from pathlib import Path

import click

from ukgen.cli.workspace import Workspace
from ukgen.scaffold import create_project


@click.command("init")
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--prefix",
    help="The prefix of the project's C symbols. The default comes from the directory's name.",
)
def command(directory: Path, prefix: str | None) -> None:
    """Create a project with one small working family."""
    for path in create_project(directory, prefix):
        click.echo(path)
    Workspace(directory).generate()
    click.echo(f"\nNext: cd {shlex.quote(str(directory))} && ukgen verify")
