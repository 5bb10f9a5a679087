import click

from ukgen.cli import terminal
from ukgen.cli.workspace import Workspace, json_option, patterns_argument, target_option
from ukgen.model.errors import UkgenError
from ukgen.run.platforms import Platform, resolve_target_names


@click.command("build")
@patterns_argument
@target_option
@json_option
def command(patterns: tuple[str, ...], targets: tuple[str, ...], as_json: bool) -> None:
    """Generate, then compile kernels into the cache."""
    workspace = Workspace()
    project = workspace.project
    selected_kernels = project.select(patterns)
    workspace.generate()
    platforms = [
        Platform(project, workspace.tree, name) for name in resolve_target_names(project, targets)
    ]
    names_by_target = {}
    with terminal.show_progress() as progress:
        for platform in platforms:
            kernels = [kernel for kernel in selected_kernels if platform.can_build_kernel(kernel)]
            advance_progress = progress(
                f"building {platform.name}", len(platform.list_sources(kernels))
            )
            platform.compile(kernels, advance_progress)
            names_by_target[platform.name] = [kernel.name for kernel in kernels]
    if not any(names_by_target.values()):
        raise UkgenError(
            f"none of these kernels is for {' or '.join(names_by_target)}. Try --target all."
        )
    if as_json:
        terminal.print_json(names_by_target)
    else:
        for target, names in names_by_target.items():
            click.echo(f"{target}: {len(names)} kernels compiled.")
