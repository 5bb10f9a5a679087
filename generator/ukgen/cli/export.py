from pathlib import Path

import click

from ukgen.cli.workspace import Workspace, patterns_argument
from ukgen.export import export_tree, write_export


@click.command("export")
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@patterns_argument
@click.option("--single-file", is_flag=True, help="One .c and one .h, instead of a CMake project.")
def command(directory: Path, patterns: tuple[str, ...], single_file: bool) -> None:
    """Write the C library, ready to vendor.

    With patterns it holds the kernels that match, their plain C fallbacks, their operators, and the
    kernels that those depend on. A pattern may also be the name of an operator or of an ISA.
    """
    tree = export_tree(Workspace().project, patterns, single_file)
    write_export(directory, tree)
    click.echo(f"{directory}: {len(tree)} files.")
