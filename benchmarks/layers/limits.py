"""The hardware's limits for a layer on one thread: FMA peak, and the time to move its bytes."""

import ctypes
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.layers.graph import BlockWeights, Node
from benchmarks.peers import compile_shim, create_c_timer
from ukgen.bench.fixture import Floor
from ukgen.bench.timing import measure_interleaved
from ukgen.dispatch.ranking import cap_isas
from ukgen.run.packing import allocate_aligned_bytes
from ukgen.run.platforms import HOST, Platform
from ukgen.workspace import Workspace


@dataclass(frozen=True)
class Cost:
    fma_count: int  # Scalar multiply-adds of the direct algorithm.
    read_bytes: int
    written_bytes: int


def _count_bytes(node: Node) -> int:
    return math.prod(node.shape) * np.dtype(node.dtype).itemsize


def compute_cost(node: Node) -> Cost:
    weights, read_bytes = node.options.get("weights"), sum(map(_count_bytes, node.inputs))
    depth = node.inputs[0].shape[-1] if node.operation == "matmul" else 0
    if weights is not None:
        read_bytes += weights.nbytes
        if node.dtype == "float32" and not isinstance(weights, BlockWeights):
            depth = math.prod(weights.shape[1:])
    return Cost(depth * math.prod(node.shape), read_bytes, _count_bytes(node))


class Limits:
    def __init__(self) -> None:
        workspace = Workspace()
        platform = Platform(workspace.project, workspace.tree, HOST)
        self._floor = Floor(platform, cap_isas(workspace.project, platform.native_isas))
        source = Path(__file__).with_suffix(".c")
        self._shim = compile_shim(source, "-march=native", "-ffp-contract=fast")
        self._shim.measure_fma_rate.restype = ctypes.c_double

    def measure_fma_time(self, cost: Cost) -> float:
        return cost.fma_count / float(max(self._shim.measure_fma_rate() for _ in range(3)))

    def measure_floor_time(self, cost: Cost) -> float:
        """Of the fastest loop that only reads and writes as many bytes, with warm caches."""
        source, destination = map(allocate_aligned_bytes, (cost.read_bytes, cost.written_bytes))
        source.fill(1)  # Untouched pages would all map to one page of zeros.
        timers = [self._floor.create_timer(source, destination)]
        if cost.written_bytes * 100 < cost.read_bytes:
            buffer = (ctypes.c_size_t * 2)(source.ctypes.data, source.nbytes)
            timers.append(create_c_timer(self._shim.read_streams, buffer))
        timings = measure_interleaved(dict(enumerate(timers)), 5, 0.0005)
        return min(timing.median for timing in timings.values())
