"""Run as: python -m benchmarks"""

import ctypes
import json
import os
from pathlib import Path

import click

from benchmarks import cases

# These load numpy, which must not happen before main sets the environment.
lazy from benchmarks import report
lazy from benchmarks.comparison import Comparison
lazy from benchmarks.peers import load_peer
lazy from benchmarks.worker import start_worker

# By name, the module in benchmarks.peers.
C_PEERS = {"oneDNN": "onednn", "XNNPACK 2022": "xnnpack"}
PYTHON_PEERS = {"LiteRT": "litert", "PyTorch": "pytorch", "numpy": "blas"}
PEERS_WITH_ISA_CAP = ("oneDNN", "PyTorch")
_FILE_PATH = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("words", nargs=-1)
@click.option(
    "--fresh",
    "seeds",
    type=int,
    multiple=True,
    help="Draw shapes from this seed, instead of the fixed ones.",
)
@click.option(
    "--cap",
    type=click.Choice(["avx2"]),
    help="Cap ukgen, oneDNN and PyTorch, and leave out peers that have no cap.",
)
@click.option("--save", type=_FILE_PATH, help="Write the results as JSON.")
@click.option("--chart", type=_FILE_PATH, help="Draw each case's ratio.")
def main(
    words: tuple[str, ...],
    seeds: tuple[int, ...],
    cap: str | None,
    save: Path | None,
    chart: Path | None,
) -> None:
    """Times the cases whose names contain all of WORDS, for ukgen and the peers, on one thread."""
    # Libraries read these when they load.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    if cap:
        os.environ |= {
            "UKGEN_MAX_ISA": cap,
            "ONEDNN_MAX_CPU_ISA": cap.upper(),
            "ATEN_CPU_CAPABILITY": cap,
        }
    # On one CPU, this process and the worker have the same caches and clock frequency.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    # oneDNN needs its own C++ library, and the first one loaded serves the whole process.
    ctypes.CDLL(str(Path(__file__).parent / ".peers/lib/libstdc++.so.6"))

    all_cases = [case for seed in seeds for case in cases.generate_random_cases(seed)]
    selected_cases = [
        case
        for case in all_cases or cases.generate_fixed_cases()
        if all(word in f"{case} " for word in words)
    ]
    if not selected_cases:
        raise click.UsageError("no case has all of those words.")
    outcomes = []
    with start_worker() as worker:
        peers = {
            name: (load_peer if name in C_PEERS else worker.load_peer)(module_name)
            for name, module_name in (C_PEERS | PYTHON_PEERS).items()
            if not cap or name in PEERS_WITH_ISA_CAP
        }
        click.echo(", ".join(f"{name} {peer.version}" for name, peer in peers.items()))
        comparison = Comparison(peers)
        click.echo(report.HEADING)
        for case in selected_cases:
            if outcome := comparison.measure_case(case):
                outcomes.append(outcome)
            click.echo(report.format_line(outcome) if outcome else f"{case}: no peer is correct")
    if not outcomes:
        raise click.ClickException("no peer is correct on any of these cases.")
    report.print_summary(outcomes)
    if save:
        save.write_text(json.dumps([report.format_json(each) for each in outcomes], indent=2))
    if chart:
        report.draw_chart(outcomes, chart)


main()
