"""ggml's CPU backend, built for this CPU, looped in C."""

import ctypes
from pathlib import Path

import numpy as np

from benchmarks.data import Array
from benchmarks.layers.graph import BLOCK_SIZE, BlockWeights, Graph
from benchmarks.layers.libraries import Entry, allocate_output, copy_inputs, pack_nibbles
from benchmarks.peers import PREFIX, compile_shim, convert_to_ctypes, create_c_timer

_c = compile_shim(
    Path(__file__).with_suffix(".cc"),
    f"-I{PREFIX}/ggml/include",
    f"-L{PREFIX}/ggml/lib",
    f"-Wl,-rpath,{PREFIX}/ggml/lib",
    "-lggml-cpu",
    "-lggml-base",
)
_c.get_version.restype, _c.create_product.restype = ctypes.c_char_p, ctypes.c_void_p
VERSION = _c.get_version().decode()


def _encode_weights(weights: Array | BlockWeights) -> tuple[str, Array]:
    """The name of ggml's type, and the weights in it."""
    if not isinstance(weights, BlockWeights):
        return "f16" if weights.dtype == np.float16 else "bf16", weights
    blocks = weights.values.reshape(-1, BLOCK_SIZE)
    values = pack_nibbles(blocks, BLOCK_SIZE // 2) if weights.bits == 4 else blocks.view(np.uint8)
    return f"q{weights.bits}_0", np.hstack([weights.scales.reshape(-1, 1).view(np.uint8), values])


def create_entry(graph: Graph, thread_count: int) -> Entry:
    (x,), y = copy_inputs(graph), allocate_output(graph)
    type_name, weights = _encode_weights(graph.output["weights"])
    arguments = type_name, *x.shape, y.shape[1], thread_count, weights, x, y
    job = _c.create_product(*map(convert_to_ctypes, arguments))
    return Entry(create_c_timer(_c.run, job, x, y), lambda: y)
