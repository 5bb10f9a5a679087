import click

from ukgen.bench import shapes
from ukgen.cli import terminal
from ukgen.cli.workspace import Workspace, json_option, patterns_argument, shape_option
from ukgen.dispatch.layouts import describe_layout_change
from ukgen.model.errors import UkgenError, format_unknown_name
from ukgen.model.kernels import select
from ukgen.run.platforms import HOST, Platform
from ukgen.tune import MIN_SPEEDUP, Tuner, TuningGroup, write_tuning

MAX_PRINTED_CANDIDATES = 8


@click.command("tune")
@click.argument("name", metavar="FAMILY")
@patterns_argument
@shape_option
@click.option(
    "--budget",
    type=click.FloatRange(0, min_open=True),
    default=120,
    show_default=True,
    help="In seconds.",
)
@click.option("--write", is_flag=True, help="Store the winners in specs/tuning/, and generate.")
@click.option(
    "--allow-layout-change",
    is_flag=True,
    help="Accept a winner that needs its data packed differently from the kernel that it replaces.",
)
@json_option
def command(
    name: str,
    patterns: tuple[str, ...],
    shape_options: tuple[str, ...],
    budget: float,
    write: bool,
    allow_layout_change: bool,
    as_json: bool,
) -> None:
    """Search a family's tile space for faster kernels.

    Each candidate is verified, then timed against the kernel that dispatch picks here. Patterns
    narrow the candidates.
    """
    requested_shapes = shapes.parse_shapes(shape_options)
    workspace = Workspace()
    project = workspace.project
    if name not in project.families:
        raise UkgenError(format_unknown_name("family", name, project.families))
    if write and not workspace.in_project:
        raise UkgenError("--write needs a project of your own. Start one with: ukgen init DIR")
    family, candidates = (
        project.families[name],
        workspace.reader.read_family(name).list_candidates(),
    )
    if not candidates:
        raise family.location.make_error(f"{name} has no candidates. List them under `search`.")
    chosen = set(select([rule.kernel for rule in candidates], patterns))
    platform = Platform(project, workspace.tree, HOST)
    tuner = Tuner(
        platform, family, [rule for rule in candidates if rule.kernel in chosen], requested_shapes
    )
    with terminal.show_progress() as progress:
        tuner.run(budget, allow_layout_change, progress)
    written_path = None
    if write and any(group.winner for group in tuner.groups):
        written_path = write_tuning(
            project, family, tuner.groups, near_shapes=bool(requested_shapes)
        )
        Workspace().generate()
    for group in tuner.groups:
        if notice := _format_layout_notice(group, allow_layout_change):
            click.echo(notice, err=True)
    if as_json:
        terminal.print_json(
            {
                "contests": [_format_json(group) for group in tuner.groups],
                "rejected": {kernel.name: reason for kernel, reason in tuner.rejected.items()},
                "untried": [kernel.name for kernel in tuner.untried],
                "written": written_path and str(written_path),
            }
        )
        return
    for group in tuner.groups:
        _print_group(group)
    for kernel, reason in tuner.rejected.items():
        click.echo(f"REJECTED {kernel.name}: {reason}")
    if tuner.untried:
        click.echo(f"The budget left {len(tuner.untried)} candidates untried. Raise --budget.")
    winner_count = sum(group.winner is not None for group in tuner.groups)
    ending = (
        f"Wrote {written_path}."
        if written_path
        else "Store them with --write."
        if winner_count
        else "Nothing to store."
    )
    click.echo(f"Candidates faster by more than the timing spread: {winner_count}. {ending}")


def _format_layout_notice(group: TuningGroup, allow_layout_change: bool) -> str:
    """Reports a winner with another layout, or a faster candidate that its layout excluded."""
    kernel, speedup = next(iter(group.rank_candidates()), (group.baseline, 1.0))
    if allow_layout_change:
        kernel = group.winner or group.baseline
    elif speedup <= MIN_SPEEDUP:
        return ""
    if not (change := describe_layout_change(group.baseline, kernel)):
        return ""
    summary = f"{kernel.name} changes the published layout of {group.baseline.name} ({change})"
    if not allow_layout_change:
        return f"{summary}, so it cannot win. To accept that, pass --allow-layout-change."
    return (
        f"{summary}. Once it is stored, repack any saved data. A caller that packs once for all "
        "sizes can use only kernels of one layout, so add variants with this one for other sizes."
    )


def _format_json(group: TuningGroup) -> dict[str, object]:
    return {
        "holder": group.baseline.name,
        "shapes": group.shapes,
        "ranking": [
            {
                "name": kernel.name,
                "speedup": speedup,
                "layout_change": describe_layout_change(group.baseline, kernel) or None,
            }
            for kernel, speedup in group.rank_candidates()
        ],
        "winner": group.winner and group.winner.name,
    }


def _print_group(group: TuningGroup) -> None:
    for shape in group.shapes:
        click.secho(shapes.format_shape(shape), bold=True)
    ranking = sorted(
        [*group.rank_candidates()[:MAX_PRINTED_CANDIDATES], (group.baseline, 1.0)],
        key=lambda entry: -entry[1],
    )
    notes = {group.baseline: "current", group.winner: "winner"}
    rows = (
        [
            kernel.name,
            f"{speedup:.2f}",
            " ".join(f"{each:.2f}" for each in group.speedups.get(kernel, ())),
            notes.get(kernel) or describe_layout_change(group.baseline, kernel),
        ]
        for kernel, speedup in ranking
    )
    terminal.print_table(["kernel", "speed", "by shape", ""], rows, right=["speed"])
    click.echo()
