"""Times ukgen's own commands and call overheads. Run as: python -m benchmarks.toolkit"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks import data, ukgen_entries
from benchmarks.cases import Case
from benchmarks.peers import create_python_timer
from ukgen import ops
from ukgen.bench.timing import measure_interleaved

ROOT = Path(__file__).parent.parent
UKGEN = (sys.executable, "-m", "ukgen")
FIRST_CALL = """
import time, numpy as np
start = time.perf_counter()
from ukgen import ops
ops.average_pool2d(np.ones((1, 8, 8, 16), "uint8"), 3)
print(time.perf_counter() - start)
"""


def print_result(label: str, value: float, unit: str) -> None:
    click.echo(f"{label:62} {value:8.2f} {unit}")


def time_commands(directory: Path) -> None:
    def run_command(*command: str, cache: str = "cache") -> tuple[float, str, float]:
        """The seconds taken, the output, and the peak memory in MB."""
        start, environment = (
            time.perf_counter(),
            os.environ | {"UKGEN_CACHE_DIR": str(directory / cache)},
        )
        with subprocess.Popen(
            command, cwd=directory, env=environment, stdout=subprocess.PIPE, text=True
        ) as child:
            output = child.stdout.read() if child.stdout else ""
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise click.ClickException(f"{command} failed:\n{output}")
        return time.perf_counter() - start, output, usage.ru_maxrss / 1024

    for name in ("specs", "templates", "generated"):
        shutil.copytree(ROOT / name, directory / name)
    print_result("verify, cold", run_command(*UKGEN, "verify")[0], "s")
    print_result(
        "generate, nothing to do",
        statistics.median(run_command(*UKGEN, "generate")[0] for _ in range(5)),
        "s",
    )
    with (directory / "templates/kernels/gavgpool/folded.c.j2").open("a") as template:
        template.write("// An edit.\n")
    print_result(
        "verify one family and ISA after a template edit",
        run_command(*UKGEN, "verify", "gavgpool__sse2")[0],
        "s",
    )
    print_result(
        "verify --target all, cold",
        run_command(*UKGEN, "verify", "--target", "all", cache="other")[0],
        "s",
    )
    print_result(
        "ops, first use", float(run_command(sys.executable, "-c", FIRST_CALL, cache="ops")[1]), "s"
    )
    print_result(
        "ops, a later process, beyond numpy",
        float(run_command(sys.executable, "-c", FIRST_CALL, cache="ops")[1]),
        "s",
    )

    for name in ("specs", "templates", "generated"):
        shutil.rmtree(directory / name)
    run_command(*UKGEN, "init", ".", "--prefix", "many")
    (directory / "specs/many.yaml").write_text(
        "extend: gavgpool\nvariants:\n  - {isa: [sse41, f16c, neonfp16, neondot, avx512vnni], algorithm: [unipass, "
        "multipass], row_tile: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], vectors: [1, 2, 3, 4, 5]}"
    )
    seconds, _, megabytes = run_command(*UKGEN, "generate")
    print_result("generate, 2,000 variants", seconds, "s")
    print_result("generate, 2,000 variants", megabytes, "MB")


def time_calls() -> None:
    case = Case("avgpool", "float32", (1, 2, 2, 16), window=(2, 2), stride=(2, 2))
    (c, planned, _), (x, y) = ukgen_entries.create_entries(case), data.get_arrays(case)
    timers = {
        "c": c.timer,
        "planned": planned.timer,
        "plain": create_python_timer(lambda: ops.average_pool2d(x, 2, out=y)),
    }
    times = {name: timing.median * 1e6 for name, timing in measure_interleaved(timers, 41).items()}
    print_result("a planned call with out=, beyond C", times["planned"] - times["c"], "µs")
    print_result("a plain function call, beyond C", times["plain"] - times["c"], "µs")

    x, y = data.get_arrays(
        Case("avgpool", "float16", (1, 128, 128, 128), window=(13, 13), padding=((6, 6), (6, 6)))
    )
    pools = {threads: ops.AveragePool2d(13, stride=1, padding=6) for threads in (1, 2)}
    one_thread, two_threads = (
        create_python_timer(lambda: pools[1](x, out=y)),
        create_python_timer(lambda: pools[2](x, out=y, threads=2)),
    )
    timings = measure_interleaved({1: one_thread, 2: two_threads}, 41, 0.01)
    print_result(
        f"two threads over one, on {timings[1].median * 1e3:.1f} ms of work",
        timings[1].median / timings[2].median,
        "times",
    )


if __name__ == "__main__":
    time_calls()
    with tempfile.TemporaryDirectory() as scratch:
        time_commands(Path(scratch))
