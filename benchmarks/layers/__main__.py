"""Run as: python -m benchmarks.layers"""

import fnmatch
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.layers import reference, report
from benchmarks.layers.classes import CLASSES, CaseClass, Target
from benchmarks.layers.comparison import LIBRARIES, UKGEN, Comparison
from benchmarks.layers.limits import Limits, compute_cost
from benchmarks.layers.lock import LockFactory, lock_option
from benchmarks.layers.report import Result

type PeerTimes = dict[tuple[str, str, int], dict[str, float]]


def _select_classes(patterns: Sequence[str], peers: tuple[str, ...]) -> list[CaseClass]:
    names = [each.name for each in CLASSES]
    selected = set() if patterns else set(names)
    for pattern in patterns:
        if not (matches := fnmatch.filter(names, f"{pattern}*")):
            raise click.UsageError(
                f"no class starts with {pattern!r}. The classes: {', '.join(names)}"
            )
        selected.update(matches)
    return [
        replace(each, targets=(Target(each.targets[0].ratio, peers),)) if peers else each
        for each in CLASSES
        if each.name in selected
    ]


def _load_peer_times(path: Path) -> PeerTimes:
    return {
        (each["class"], each["case"], each["threads"]): {
            library: time for library, time in each["times"].items() if library != UKGEN
        }
        for each in json.loads(path.read_text())
    }


def _measure_class(
    case_class: CaseClass,
    seed: int,
    comparisons: Sequence[Comparison],
    limits: Limits,
    saved_times: PeerTimes,
    hold_lock: LockFactory,
) -> Iterator[Result]:
    names, graphs = zip(*case_class.generate_cases(seed), strict=True)
    cases = [(graph, reference.compute_expected(graph)) for graph in graphs]
    for comparison in comparisons:
        thread_count = comparison.thread_count
        peer_times = [saved_times.get((case_class.name, name, thread_count), {}) for name in names]
        libraries = [UKGEN, *(() if all(peer_times) else case_class.peers)]
        results = []
        with comparison.prepare_cases(cases, libraries) as measure_case, hold_lock():
            for index, graph in enumerate(graphs):
                outcome = measure_case(index, case_class.targets)
                if all(peer_times):
                    outcome.times |= peer_times[index]
                result = Result(case_class, names[index], thread_count, outcome)
                if thread_count == 1 and not graph.model:
                    cost = compute_cost(graph.output)
                    result = replace(
                        result,
                        floor_time=limits.measure_floor_time(cost),
                        fma_time=limits.measure_fma_time(cost),
                    )
                results.append(result)
        yield from results


@click.command()
@click.argument("patterns", nargs=-1)
@click.option(
    "--seed", "seeds", type=int, multiple=True, default=[1], help="Draw shapes from this seed."
)
@click.option(
    "--threads",
    "thread_counts",
    type=click.IntRange(1, os.process_cpu_count()),
    multiple=True,
    default=[1],
    help="Give every library this many threads.",
)
@click.option(
    "--peer",
    "peers",
    type=click.Choice([name for name in LIBRARIES if name != UKGEN]),
    multiple=True,
    help="Time this peer, instead of those of the class.",
)
@click.option(
    "--save", type=click.Path(dir_okay=False, path_type=Path), help="Write the results as JSON."
)
@click.option(
    "--peer-times",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For tuning: take the peers' times from this saved file, for the cases that it has.",
)
@lock_option
def main(
    patterns: tuple[str, ...],
    seeds: tuple[int, ...],
    thread_counts: tuple[int, ...],
    peers: tuple[str, ...],
    save: Path | None,
    peer_times: Path | None,
    hold_lock: LockFactory,
) -> None:
    """Times the classes whose names start with one of PATTERNS, for ukgen and the peers.

    --seed, --threads and --peer may be repeated.
    """
    classes = _select_classes(patterns, peers)
    saved_times = _load_peer_times(peer_times) if peer_times else {}
    results, limits = [], Limits()
    with ExitStack() as stack:
        comparisons = [Comparison(count, stack) for count in thread_counts]
        click.echo(report.HEADING)
        for case_class in classes:
            for seed in seeds:
                for result in _measure_class(
                    case_class, seed, comparisons, limits, saved_times, hold_lock
                ):
                    click.echo(report.format_result(result))
                    results.append(result)
    report.print_summary(results)
    click.echo(", ".join(f"{name} {version}" for name, version in comparisons[0].versions.items()))
    if save:
        save.write_text(json.dumps([report.format_json(each) for each in results], indent=2))
    if failure_count := sum(UKGEN in each.outcome.failures for each in results):
        raise click.ClickException(f"ukgen failed in {failure_count} of {len(results)} cases.")


main()
