"""Outcomes as text, JSON and a chart."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import click
from matplotlib.figure import Figure

from benchmarks.comparison import Outcome
from ukgen.cli.terminal import print_table

HEADING = f"{'case':62} {'ratio':>6} {'Python':>6} {'µs':>9} {'floor':>5}  fastest peer, µs"


def format_line(each: Outcome) -> str:
    incorrect = f"  (incorrect: {', '.join(each.incorrect_peers)})" if each.incorrect_peers else ""
    simplified = (
        ""
        if each.fastest in each.exact_peers
        else f", on a simplified case ({each.exact_ratio:.2f} otherwise)"
    )
    return (
        f"{each.case!s:62} {each.ratio:6.2f} {each.python_ratio:6.2f} {each.c * 1e6:9.2f} "
        f"{each.floor / each.c:5.0%}  {each.fastest} {each.peers[each.fastest] * 1e6:.2f}{simplified}{incorrect}"
    )


def _group_outcomes(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = {}
    for each in sorted(
        outcomes, key=lambda each: (not each.case.is_in_overall_ratio, each.case.group)
    ):
        groups.setdefault(each.case.group, []).append(each)
    return groups


def print_summary(outcomes: Sequence[Outcome]) -> None:
    groups = _group_outcomes(outcomes) | {
        "all averages and f16 conversion": [
            each for each in outcomes if each.case.is_in_overall_ratio
        ]
    }
    headings = [
        "class",
        "cases",
        "ratio",
        "worst",
        "same job",
        "Python",
        "of floor",
        "at the floor",
    ]
    rows = (
        [
            name,
            str(len(members)),
            f"{geometric_mean(each.ratio for each in members):.2f}",
            f"{min(each.ratio for each in members):.2f}",
            f"{geometric_mean(each.exact_ratio for each in members):.2f}",
            f"{geometric_mean(each.python_ratio for each in members):.2f}",
            f"{geometric_mean(each.floor / each.c for each in members):.0%}",
            f"{geometric_mean(each.ratio * each.c / each.floor for each in members):.2f}",
        ]
        for name, members in groups.items()
        if members
    )
    click.echo()
    print_table(headings, rows, right=headings[1:])
    click.echo(
        "A ratio is the fastest peer's time over ukgen's. The last column is the fastest peer's time over the floor's."
    )


def format_json(each: Outcome) -> dict[str, object]:
    keys = {"exact_peers": "exact", "incorrect_peers": "wrong"}
    fields = {keys.get(name, name): value for name, value in vars(each).items()}
    return fields | {"case": str(each.case), "class": each.case.group, "ratio": each.ratio}


def draw_chart(outcomes: Sequence[Outcome], path: Path) -> None:
    groups = _group_outcomes(outcomes)
    figure = Figure(figsize=(9, 1 + 0.32 * len(groups)), layout="constrained")
    axes = figure.add_subplot()
    for row, members in enumerate(groups.values()):
        ratios = [each.ratio for each in members]
        colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios]
        axes.scatter(ratios, [row] * len(ratios), c=colours, alpha=0.6, s=28)
        axes.plot(geometric_mean(ratios), row, "k|", markersize=16)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(groups)), list(groups))
    axes.invert_yaxis()
    axes.set_xlabel(
        "fastest peer's time over ukgen's\na dot for each case, a bar for the geometric mean"
    )
    axes.grid(axis="x", alpha=0.3)
    figure.savefig(path, dpi=110, metadata={"Software": None} if path.suffix == ".png" else None)
