from pathlib import Path

import click

from ukgen.cli.workspace import Workspace
from ukgen.model.errors import UkgenError
from ukgen.scaffold import create_family, create_traced_family


@click.command("new")
@click.argument("family")
@click.option(
    "--from",
    "origin",
    metavar="FILE.py:FUNCTION",
    help="Trace this numpy function, in place of a template and a reference.",
)
def command(family: str, origin: str | None) -> None:
    """Add a working family: a spec, a template and a reference."""
    file, _, function = (origin or "").rpartition(":")
    if origin is not None and not (file and function.isidentifier()):
        raise UkgenError(f'--from needs FILE.py:FUNCTION, not "{origin}".')
    workspace = Workspace()
    if not workspace.in_project:
        raise UkgenError("there is no project here. Start one with: ukgen init DIR")
    if existing := workspace.project.families.get(family):
        raise UkgenError(f"{family} is already defined at {existing.location}.")
    paths = (
        create_traced_family(workspace.root, family, Path(file), function)
        if origin
        else create_family(workspace.root, family)
    )
    for path in paths:
        click.echo(path.relative_to(workspace.root))
    Workspace().generate()
    click.echo(f"\nNext{', ' if origin else ': edit those files, then '}run: ukgen verify {family}")
