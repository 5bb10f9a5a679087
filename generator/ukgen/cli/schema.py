import click

from ukgen.scaffold import format_schema


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of specs, for editors."""
    click.echo(format_schema(), nl=False)
