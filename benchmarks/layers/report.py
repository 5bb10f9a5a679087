"""Results as text and JSON."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

import click

from benchmarks.layers.classes import CaseClass
from benchmarks.layers.comparison import UKGEN, Outcome
from ukgen.cli.terminal import print_table

HEADING = f"{'case':58} threads {'ratio':>6} {'µs':>9} {'floor':>5} {'peak':>5}  peers, µs"


@dataclass(frozen=True)
class Result:
    case_class: CaseClass
    name: str
    thread_count: int
    outcome: Outcome
    # Seconds at the limits of one thread; 0 where they do not apply.
    floor_time: float = 0
    fma_time: float = 0


def _format_limits(results: Sequence[Result]) -> Iterator[str]:
    for name in ("floor_time", "fma_time"):
        shares = [getattr(each, name) / each.outcome.times[UKGEN] for each in results]
        yield f"{geometric_mean(shares):.0%}" if all(shares) else ""


def format_result(result: Result) -> str:
    outcome, columns = result.outcome, " " * 28
    if ratio := outcome.compute_ratio(result.case_class.peers):
        floor, peak = _format_limits([result])
        columns = f"{ratio:6.2f} {outcome.times[UKGEN] * 1e6:9.1f} {floor:>5} {peak:>5}"
    peers = sorted((time, name) for name, time in outcome.times.items() if name != UKGEN)
    line = f"{f'{result.case_class.name} {result.name}':58} {result.thread_count:7} {columns}  "
    line += ", ".join(f"{name} {time * 1e6:.1f}" for time, name in peers)
    return line + "".join(f"\n    {name}: {reason}" for name, reason in outcome.failures.items())


def _summarize_class(results: Sequence[Result]) -> Iterator[list[str]]:
    case_class = results[0].case_class
    for target in case_class.targets:
        ratios = [each.outcome.compute_ratio(target.peers) for each in results]
        if not (measured := list(itertools.compress(results, ratios))):
            continue
        fastest = collections.Counter(
            each.outcome.get_fastest_peer(target.peers) for each in measured
        )
        yield [
            ", ".join(filter(None, (case_class.name, target.label))),
            str(len(measured)),
            f"{geometric_mean(filter(None, ratios)):.2f}",
            f"{min(filter(None, ratios)):.2f}",
            f"{target.ratio:g}",
            *_format_limits(measured),
            ", ".join(f"{name} {count}" for name, count in fastest.most_common()),
        ]


def print_summary(results: Sequence[Result]) -> None:
    headings = [
        "class",
        "cases",
        "ratio",
        "worst",
        "target",
        "of floor",
        "of peak",
        "fastest peer, cases",
    ]
    for thread_count in sorted({each.thread_count for each in results}):
        selected = (each for each in results if each.thread_count == thread_count)
        groups = itertools.groupby(selected, lambda each: each.case_class.name)
        click.echo(f"\nthreads: {thread_count}")
        rows = (row for _, members in groups for row in _summarize_class(list(members)))
        print_table(headings, rows, right=headings[1:-1])
    click.echo("\nA ratio is the fastest peer's time over ukgen's. The targets are for one thread.")


def format_json(result: Result) -> dict[str, object]:
    return {
        "class": result.case_class.name,
        "case": result.name,
        "threads": result.thread_count,
        "ratio": result.outcome.compute_ratio(result.case_class.peers),
        "floor_time": result.floor_time,
        "fma_time": result.fma_time,
    } | vars(result.outcome)
