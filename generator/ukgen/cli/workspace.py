"""The workspace, arguments and options that commands share."""

import click

from ukgen.workspace import Workspace as Workspace

patterns_argument = click.argument("patterns", nargs=-1, metavar="[PATTERN]...")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
shape_option = click.option(
    "--shape",
    "shape_options",
    multiple=True,
    metavar="NAME=N,...",
    help="Replaces the spec's shapes; N may be a doubling range, 8..512. May be repeated.",
)
target_option = click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="TARGET",
    help="host (the default), all, or a target that `ukgen doctor` lists. May be repeated.",
)
