import collections

import click

from ukgen.build.toolchain import find_host_target
from ukgen.cli import terminal
from ukgen.cli.workspace import Workspace, json_option, patterns_argument
from ukgen.dispatch.ranking import cap_isas
from ukgen.dispatch.selection import find_reachable_kernels, restrict_to_target
from ukgen.model.errors import MissingToolError
from ukgen.model.kernels import Kernel, Project
from ukgen.run.host import detect_isas


@click.command("list")
@patterns_argument
@click.option("--table", is_flag=True, help="Count them by ISA and family, in Markdown.")
@json_option
def command(patterns: tuple[str, ...], table: bool, as_json: bool) -> None:
    """List kernels, and which of them dispatch picks on this CPU."""
    workspace = Workspace()
    project = workspace.project
    kernels = project.select(patterns)
    if table and not as_json:
        _print_table(project, kernels)
        return
    try:
        isas = detect_isas(project, workspace.tree)
    except MissingToolError as error:
        click.echo(f"Cannot detect this CPU's ISAs: {error}", err=True)
        isas = []
    if isas:
        project = restrict_to_target(project, find_host_target(project.targets.values()).name)
    runnable_kernels = {kernel for kernel in project.kernels if kernel.isa.name in isas}
    dispatched_kernels = set(find_reachable_kernels(project, cap_isas(project, isas)))
    entries = [
        {
            **kernel.summary,
            "algorithm": kernel.algorithm,
            "tile": kernel.tile,
            "targets": kernel.targets,
            "spec": str(kernel.location),
            "runs_here": kernel in runnable_kernels,
            "dispatched_here": kernel in dispatched_kernels,
        }
        for kernel in kernels
    ]
    if as_json:
        terminal.print_json(entries)
    else:
        rows = (
            [
                k.name,
                "dispatched" if k in dispatched_kernels else "runs" * (k in runnable_kernels),
                str(k.location),
            ]
            for k in kernels
        )
        terminal.print_table(["kernel", "here", "spec"], rows)


def _print_table(project: Project, kernels: list[Kernel]) -> None:
    families = list(dict.fromkeys(kernel.family for kernel in kernels))
    counts = collections.Counter((kernel.isa, kernel.family) for kernel in kernels)
    rows = [["ISA", "targets", *families], ["---", "---", *["--:"] * len(families)]]
    for isa in project.isas.values():
        if any(cells := [str(counts[isa, family] or "") for family in families]):
            rows.append([isa.name, " ".join(isa.targets), *cells])
    click.echo("\n".join(f"| {' | '.join(row)} |" for row in rows))
