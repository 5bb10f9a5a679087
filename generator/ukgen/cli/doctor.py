from typing import Any

import click

from ukgen.cli import terminal
from ukgen.cli.workspace import Workspace, json_option
from ukgen.model.errors import MissingToolError
from ukgen.run.platforms import HOST, Platform


@click.command("doctor")
@json_option
def command(as_json: bool) -> None:
    """Report which targets can run here, and what to install."""
    workspace = Workspace()
    findings = [_check_target(workspace, name) for name in (HOST, *workspace.project.targets)]
    if as_json:
        terminal.print_json(findings)
        return
    kinds = ["native", "emulated", "compiled"]
    rows = (
        [
            each["target"],
            each["compiler"] or "missing tools",
            *(" ".join(each[k]) or "-" for k in kinds),
        ]
        for each in findings
    )
    terminal.print_table(
        ["target", "compiler", "runs natively", "runs emulated", "only compiles"], rows
    )
    for advice in dict.fromkeys(line for each in findings for line in each["advice"]):
        click.echo(advice)


def _check_target(workspace: Workspace, name: str) -> dict[str, Any]:
    finding: dict[str, Any] = {"target": name, "compiler": None}
    finding |= {kind: [] for kind in ("native", "emulated", "compiled", "advice")}
    try:
        platform = Platform(workspace.project, workspace.tree, name)
        platform.require_emulator()
        for isa in filter(platform.can_build, workspace.project.isas.values()):
            if machines := platform.list_machines(isa):
                finding["native" if machines[0].native else "emulated"].append(isa.name)
            else:
                finding["compiled"].append(isa.name)
                finding["advice"].append(f"{name}: {platform.explain_not_run(isa)}")
        finding["compiler"] = " ".join(platform.toolchain.command)
    except MissingToolError as error:
        finding["advice"].append(str(error))
    return finding
