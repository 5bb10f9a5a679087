"""oneDNN, looped in C. A convolution chooses the layouts of its input, weights and output."""

import math

import numpy as np

from benchmarks.data import Array
from benchmarks.layers.graph import Graph, Node
from benchmarks.layers.libraries import Entry, allocate_output, copy_inputs
from benchmarks.peers import convert_to_ctypes, create_c_timer, onednn
from benchmarks.peers.onednn import create_primitive, shim

VERSION = onednn.VERSION


def _create_job(node: Node, inputs: list[Array], y: Array) -> int | None:
    x = inputs[0]
    match node.operation:
        case "gelu" | "silu":
            return create_primitive("function", node.operation, x.size, x, y)
        case "softmax" | "log_softmax":
            return create_primitive("softmax", node.operation == "log_softmax", *x.shape, x, y)
        case "layer_norm" | "rms_norm":
            parameters = node["epsilon"], node["weight"], node.options.get("bias")
            return create_primitive("normalization", *x.shape, *parameters, x, y)
        case "matmul":
            sizes = *x.shape, y.shape[2]
            return create_primitive("batched_product", *sizes, node["transpose_b"], *inputs, y)
        case "linear":
            weights, bias = node["weights"].astype(np.float32), np.zeros(y.shape[1], np.float32)
            return create_primitive(
                "linear", "float32", *x.shape, len(bias), weights, bias, None, x, y
            )
    geometry = [*x.shape, *y.shape[1:], *node["window"], *node["padding"]]
    sizes_array = np.array([*geometry, node["stride"], node["groups"]], np.int64)
    scales, clamp = node["scales"], map(float, node["clamp"] or (-math.inf, math.inf))
    bias = (node["bias"] * (1 if scales is None else scales)).astype(np.float32)
    return create_primitive(
        "convolution", node.dtype, sizes_array, *clamp, node["weights"], bias, scales, x, y
    )


def create_entry(graph: Graph, thread_count: int) -> Entry | None:
    inputs, y = copy_inputs(graph), allocate_output(graph)
    if not (job := _create_job(graph.output, inputs, y)):
        return None

    def get_output() -> Array:
        shim.copy_output(convert_to_ctypes(job))
        return y

    return Entry(create_c_timer(shim.run, job, inputs, y), get_output)
