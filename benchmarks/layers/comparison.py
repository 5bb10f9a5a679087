"""Checks and times ukgen and the peers on the cases of one class."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.data import Array
from benchmarks.layers import reference, runner
from benchmarks.layers.classes import Target
from benchmarks.layers.graph import BlockWeights, Graph
from benchmarks.peers import Timer
from benchmarks.worker import PEER_PYTHON, Worker, WorkerError, start_worker
from ukgen.bench.timing import measure_interleaved

UKGEN = "ukgen"
# By name, the module in benchmarks.layers.libraries.
LIBRARIES = {
    UKGEN: "ukgen_ops",
    "ggml": "ggml",
    "JAX": "jax_jit",
    "LiteRT": "litert",
    "ncnn": "ncnn_net",
    "numpy": "numpy_ops",
    "oneDNN": "onednn",
    "ONNX Runtime": "onnx_runtime",
    "PyTorch": "pytorch",
    "torch.compile": "pytorch_compile",
}
# A peer this much slower than the fastest in a short first measurement is left out of the long one.
SLOW_PEER_RATIO = 2
_CASE_SECONDS = 0.4  # Sets the number of rounds, between 7 and 21.
# malloc keeps freed memory, so that a peer that allocates its output takes no page faults.
_PEER_ENVIRONMENT = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
    "MALLOC_ARENA_MAX": "1",
}


@dataclass
class Outcome:
    times: dict[str, float] = field(default_factory=dict)  # Seconds per call, by library.
    failures: dict[str, str] = field(default_factory=dict)  # Why a library has no time.

    def get_fastest_peer(self, peers: Sequence[str]) -> str | None:
        return min(self.times.keys() & peers, key=self.times.__getitem__, default=None)

    def compute_ratio(self, peers: Sequence[str]) -> float | None:
        fastest = self.get_fastest_peer(peers)
        return self.times[fastest] / self.times[UKGEN] if fastest and UKGEN in self.times else None


def get_tolerance(graph: Graph, library: str) -> float:
    """Relative to the largest output. Peers get more, since several round intermediate values."""
    node = graph.output
    if node.operation in ("argmax", "transpose"):
        return 0
    if isinstance(node.options.get("weights"), BlockWeights):
        return 0.02  # Activations are rounded to 8 bits.
    if node.dtype == "int8":
        return (0.51 if library == UKGEN else 1.01) / 127
    if library != UKGEN:
        return 0.01
    return 1e-3 if node.dtype == "float16" else 1e-4


class Comparison:
    """Runs each library in its own process, on `thread_count` CPUs."""

    def __init__(self, thread_count: int, stack: ExitStack) -> None:
        self.thread_count = thread_count
        self.versions: dict[str, str] = {}
        self._stack = stack
        self._workers: dict[str, Worker] = {}

    @contextmanager
    def prepare_cases(
        self, cases: Sequence[tuple[Graph, Array]], libraries: Sequence[str]
    ) -> Iterator[Callable[[int, Sequence[Target]], Outcome]]:
        """Checks each graph against its expected output. Gives a function that times one by index."""
        failures: list[dict[str, str]] = [{} for _ in cases]
        timers = [
            dict(self._prepare_timers(index, *case, libraries, failures[index]))
            for index, case in enumerate(cases)
        ]
        yield lambda index, targets: Outcome(
            _measure_timers(timers[index], targets, self.thread_count), failures[index]
        )
        for library in libraries:
            self._workers[library].call(runner.delete_entries)

    def _get_worker(self, library: str) -> Worker:
        if library not in self._workers:
            count = str(self.thread_count)
            environment = {
                "OMP_NUM_THREADS": count,
                "OPENBLAS_NUM_THREADS": count,
                "MKL_NUM_THREADS": count,
                "NUMPY_MADVISE_HUGEPAGE": "0",  # The same page size for every library's arrays.
                "ORT_DISABLE_TELEMETRY": "1",
                "TF_CPP_MIN_LOG_LEVEL": "3",
                "TORCHINDUCTOR_COMPILE_THREADS": "1",  # Otherwise it starts a pool of processes.
            } | ({} if library == UKGEN else _PEER_ENVIRONMENT)
            python = Path(sys.executable) if library == UKGEN else PEER_PYTHON
            cpus = sorted(os.sched_getaffinity(0))[-self.thread_count :]
            worker = self._stack.enter_context(start_worker(python, environment, cpus))
            self._workers[library] = worker
            self.versions[library] = worker.call(runner.get_version, LIBRARIES[library])
        return self._workers[library]

    def _prepare_timers(
        self,
        index: int,
        graph: Graph,
        expected: Array,
        libraries: Sequence[str],
        failures: dict[str, str],
    ) -> Iterator[tuple[str, Timer]]:
        for library in libraries:
            worker = self._get_worker(library)
            try:
                output = worker.call(
                    runner.prepare_entry, LIBRARIES[library], index, graph, self.thread_count
                )
            except WorkerError as exception:
                failures[library] = str(exception)
                continue
            if output is None:
                continue
            if (error := reference.compute_error(output, expected)) <= get_tolerance(
                graph, library
            ):
                yield library, partial(worker.call, runner.time_entry, index)
            else:
                failures[library] = f"incorrect output: relative error {error:.2g}"


def _estimate_time(timer: Timer, sample_seconds: float) -> float:
    if (seconds := timer(1)) > _CASE_SECONDS / 4:
        return seconds
    repeat_count = math.ceil(sample_seconds / timer(1))
    return min(timer(repeat_count) for _ in range(3)) / repeat_count


def _measure_timers(
    timers: Mapping[str, Timer], targets: Sequence[Target], thread_count: int
) -> dict[str, float]:
    # LiteRT's threads take a few milliseconds to reach full speed after its process resumes.
    sample_seconds = 0.002 if thread_count == 1 else 0.01
    times = {library: _estimate_time(timer, sample_seconds) for library, timer in timers.items()}
    contenders = {UKGEN} & timers.keys()
    for target in targets:
        if fastest := Outcome(times).get_fastest_peer(target.peers):
            limit = SLOW_PEER_RATIO * times[fastest]
            contenders |= {peer for peer in target.peers if times.get(peer, math.inf) < limit}
    selected = {library: timers[library] for library in sorted(contenders)}
    # In each round, a library gets a warm-up call and a sample.
    round_seconds = sum(times[each] + max(times[each], sample_seconds) for each in selected)
    round_count = int(np.clip(_CASE_SECONDS / max(round_seconds, sample_seconds), 7, 21))
    timings = measure_interleaved(selected, round_count, sample_seconds)
    return times | {library: timing.median for library, timing in timings.items()}
