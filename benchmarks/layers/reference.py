"""Evaluates a graph in float64 with numpy."""

import math
from collections.abc import Iterator

import numpy as np

from benchmarks.data import Array
from benchmarks.layers.expressions import EXPRESSIONS
from benchmarks.layers.graph import BLOCK_SIZE, BlockWeights, Graph, Node

_WEIGHT_ROWS_PER_STEP = 256  # Limits the float64 copy of a large matrix.


def compute_expected(graph: Graph) -> Array:
    """The output before rounding to its dtype."""
    graph = graph.decompose({"attention", "layer_norm", "rms_norm", "silu"})
    return graph.evaluate(_evaluate_clamped)


def compute_error(output: Array, expected: Array) -> float:
    """The largest error, relative to the largest expected magnitude. NaN if output has a NaN."""
    return float(np.abs(output.reshape(expected.shape) - expected).max() / np.abs(expected).max())


def _evaluate_clamped(node: Node, *inputs: Array) -> Array:
    if node.operation in ("input", "constant"):
        value: Array = node["value"]
        return value if value.dtype == np.int32 else value.astype(np.float64)
    y = np.asarray(_evaluate_node(node, *inputs))
    clamp = node.options.get("clamp") or ((-128, 127) if node.dtype == "int8" else None)
    return np.clip(y, *clamp) if clamp else y


def _evaluate_node(node: Node, x: Array, *others: Array) -> object:
    match node.operation:
        case "add" | "subtract" | "multiply":
            return getattr(np, node.operation)(x, *others)
        case "sum" | "mean" | "max" | "argmax":
            return getattr(np, node.operation)(x, node["axis"])
        case "expression":
            return EXPRESSIONS[node["name"]](np, x, *others)
        case "rsqrt":
            return x**-0.5
        case "sigmoid":
            return 1 / (1 + np.exp(-x))
        case "gelu":
            return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))
        case "softmax" | "log_softmax":
            x = x - x.max(-1, keepdims=True)
            x = x - np.log(np.exp(x).sum(-1, keepdims=True))
            return np.exp(x) if node.operation == "softmax" else x
        case "reshape":
            return x.reshape(node.shape)
        case "transpose":
            return x.transpose(node["axes"])
        case "embedding":
            return node["weights"][x].astype(np.float64)
        case "matmul":
            return x @ (others[0].mT if node["transpose_b"] else others[0])
        case "linear":
            y = np.concatenate([x @ rows.T for rows in _widen_weights(node["weights"])], -1)
            return y if node["bias"] is None else y + node["bias"]
        case "convolution":
            return _compute_convolution(node, x)
        case "max_pool":
            return np.max(list(_slice_taps(node, x, -np.inf)), 0)
        case "global_average_pool":
            return x.mean((1, 2))
    raise ValueError(f"no reference for the operation {node.operation!r}")


def _widen_weights(weights: Array | BlockWeights) -> Iterator[Array]:
    for start in range(0, weights.shape[0], _WEIGHT_ROWS_PER_STEP):
        rows = slice(start, start + _WEIGHT_ROWS_PER_STEP)
        if isinstance(weights, BlockWeights):
            scales = weights.scales[rows].astype(np.float64)
            yield weights.values[rows] * scales.repeat(BLOCK_SIZE, 1)
        else:
            yield weights[rows].astype(np.float64)


def _slice_taps(node: Node, x: Array, fill: float) -> Iterator[Array]:
    """For each tap of the window, in row-major order, the input pixel of every output pixel."""
    x = np.pad(x, [(pad, pad) for pad in (0, *node["padding"], 0)], constant_values=fill)
    for row, column in np.ndindex(node["window"]):
        taps = x[:, row :: node["stride"], column :: node["stride"]]
        yield taps[:, : node.shape[1], : node.shape[2]]


def _compute_convolution(node: Node, x: Array) -> Array:
    groups = node["groups"]
    group_width = x.shape[3] // groups
    # (tap, group, input channel, output channel)
    weights = node["weights"].reshape(groups, node.shape[3] // groups, -1, group_width)
    weights = np.ascontiguousarray(weights.transpose(2, 0, 3, 1), np.float64)
    y = np.zeros((groups, math.prod(node.shape[:3]), weights.shape[3]))
    for pixels, tap_weights in zip(_slice_taps(node, x, 0), weights, strict=True):
        y += pixels.reshape(-1, groups, group_width).swapaxes(0, 1) @ tap_weights
    biased: Array = y.swapaxes(0, 1).reshape(node.shape) + node["bias"]
    return biased if node["scales"] is None else biased * node["scales"]
