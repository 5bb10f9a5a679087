"""The `ukgen` command. Each subcommand loads only when it is called, to start quickly."""

import importlib
import os
import sys
from typing import Any

import click

from ukgen.model.errors import UkgenError

_COMMANDS = (
    "generate",
    "build",
    "verify",
    "mutate",
    "list",
    "show",
    "analyze",
    "bench",
    "tune",
    "export",
    "init",
    "new",
    "schema",
    "doctor",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return importlib.import_module(f"ukgen.cli.{name}").command if name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (UkgenError, OSError) as error:
            click.echo(describe_error(error), err=True)
            sys.exit(2)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(130)


def describe_error(error: UkgenError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{os.fsdecode(error.filename)}: {error.strerror}"
    return str(error)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ukgen")
def main() -> None:
    """Generate, verify and tune SIMD microkernels.

    A PATTERN is a substring or glob of kernel names. Exit status 1 is a failed check; 2 is a usage
    error, an invalid spec or template, or a missing tool.
    """
