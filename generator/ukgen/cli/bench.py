import itertools
import json
import sys
from pathlib import Path

import click

from ukgen import files
from ukgen.bench import plot, records, shapes
from ukgen.bench.suite import BenchmarkGroup, BenchmarkSuite, Measurement
from ukgen.cli import terminal
from ukgen.cli.workspace import Workspace, json_option, patterns_argument, shape_option
from ukgen.model.errors import UkgenError
from ukgen.run.platforms import HOST, Platform

_FILE_PATH = click.Path(dir_okay=False, path_type=Path)


@click.command("bench")
@patterns_argument
@shape_option
@click.option("--save", type=_FILE_PATH, help="Write the results as JSON.")
@click.option(
    "--compare",
    type=_FILE_PATH,
    help="Exit 1 if a kernel is clearly slower than in this saved run.",
)
@click.option(
    "--plot", "plot_path", type=_FILE_PATH, help="Draw throughput against size: .png, .svg or .pdf."
)
@json_option
def command(
    patterns: tuple[str, ...],
    shape_options: tuple[str, ...],
    save: Path | None,
    compare: Path | None,
    plot_path: Path | None,
    as_json: bool,
) -> None:
    """Time kernels on this CPU, beside the plain C one and the floor.

    Without patterns, it times the kernels that dispatch picks. The floor is a loop that only reads
    the input and writes the output.
    """
    requested_shapes = shapes.parse_shapes(shape_options)
    baseline = records.read_baseline(compare) if compare else {}
    if plot_path:
        plot.check_can_plot(plot_path)
    for path in filter(None, (save, plot_path)):
        path.parent.mkdir(parents=True, exist_ok=True)
    workspace = Workspace()
    project = workspace.project
    named = project.select(patterns) if patterns else None
    measurements: list[Measurement] = []
    with terminal.show_progress() as progress:
        suite = BenchmarkSuite(
            Platform(project, workspace.tree, HOST), named, requested_shapes, progress
        )
        step = progress("timing", len(suite.groups))
        for group in suite.groups:
            measurements += _measure_with_retries(suite, group, baseline)
            step()
    report = records.format_json(measurements)
    if as_json:
        terminal.print_json(report)
    else:
        _print_measurements(measurements)
    if save:
        files.write_atomically(save, json.dumps(report, indent=2).encode())
    if plot_path:
        plot.save_plot(measurements, plot_path)
    if compare:
        sys.exit(_compare_with_baseline(measurements, baseline, compare))


def _measure_with_retries(
    suite: BenchmarkSuite, group: BenchmarkGroup, baseline: records.Baseline
) -> list[Measurement]:
    """A kernel that is slower than the baseline is measured up to twice more, in new buffers."""
    best = suite.measure(group)
    for _ in range(2):
        if any(records.compute_slowdown(each, baseline) for each in best):
            retry = suite.measure(group, rounds=21)
            best = [
                new if records.compute_slowdown(old, baseline) else old
                for old, new in zip(best, retry, strict=True)
            ]
    return best


def _compare_with_baseline(
    measurements: list[Measurement], baseline: records.Baseline, path: Path
) -> int:
    comparable = [
        each
        for each in measurements
        if (each.kernel.name, shapes.format_shape(each.shape)) in baseline
    ]
    if not comparable:
        raise UkgenError(f"{path} has none of these kernels on these shapes.")
    slower = [
        (each, factor)
        for each in comparable
        if (factor := records.compute_slowdown(each, baseline))
    ]
    for each, factor in slower:
        click.echo(
            f"SLOWER {each.kernel.name}  {shapes.format_shape(each.shape)}  {factor:.2f} times",
            err=True,
        )
    click.echo(f"{len(slower)} of {len(comparable)} timings are slower than in {path}.", err=True)
    return 1 if slower else 0


def _print_measurements(measurements: list[Measurement]) -> None:
    ordered = sorted(
        measurements, key=lambda each: (each.kernel.family, shapes.format_shape(each.shape))
    )
    for (family, shape), group in itertools.groupby(
        ordered, lambda m: (m.kernel.family, shapes.format_shape(m.shape))
    ):
        click.secho(f"\n{family} {shape}", bold=True)
        members = list(group)
        has_counts = any(each.operation_count for each in members)
        headings = [
            "kernel",
            "µs",
            "spread",
            "GB/s",
            "floor GB/s",
            "of floor",
            *["Gop/s"] * has_counts,
        ]
        rows = (
            [
                each.kernel.name + "*" * each.dispatched,
                f"{each.timing.median * 1e6:.3f}",
                f"{each.timing.spread:.0%}",
                f"{each.gb_per_s:.1f}",
                f"{each.floor_gb_per_s:.1f}",
                f"{each.floor.median / each.timing.median:.0%}",
                *[f"{each.operations_per_s / 1e9:.1f}" if each.operations_per_s else ""]
                * has_counts,
            ]
            for each in members
        )
        terminal.print_table(headings, rows, right=headings[1:])
    click.echo("\n* is what dispatch picks. Times are medians; spread is the interquartile range.")
