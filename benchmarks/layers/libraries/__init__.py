"""Each module's `create_entry(graph, thread_count)` translates a graph for one library.

Weights are packed, and inputs converted to the library's preferred layout, outside the timed call.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import Array
from benchmarks.layers.graph import Graph, Shape
from benchmarks.peers import Timer

CPU_FLAGS = frozenset(Path("/proc/cpuinfo").read_text().split())


@dataclass(frozen=True)
class Entry:
    timer: Timer
    get_output: Callable[[], Array]  # Valid after the timer has run. In the graph's layout.


def allocate_array(shape: Shape, dtype: Any) -> Array:
    """Zeros at a 64-byte boundary."""
    memory = np.full(math.prod(shape) * np.dtype(dtype).itemsize + 64, 0, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


def copy_aligned(array: Array) -> Array:
    copy = allocate_array(array.shape, array.dtype)
    copy[...] = array
    return copy


def copy_inputs(graph: Graph) -> list[Array]:
    return [copy_aligned(node["value"]) for node in graph.inputs]


def allocate_output(graph: Graph) -> Array:
    return allocate_array(graph.output.shape, graph.output.dtype)


def to_channels_first(array: Array) -> Array:
    return copy_aligned(np.moveaxis(array, -1, 1))


def pack_nibbles(values: Array, stride: int) -> Array:
    """Adds 8 to each value, and packs it below the value `stride` elements after it."""
    pairs = (values + 8).view(np.uint8).reshape(-1, 2, stride)
    return np.asarray(pairs[:, 0] | pairs[:, 1] << 4)
