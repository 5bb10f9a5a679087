"""numpy. Only an expression allocates its output."""

from functools import partial

import numpy as np

from benchmarks.layers.expressions import EXPRESSIONS
from benchmarks.layers.graph import Graph
from benchmarks.layers.libraries import Entry, allocate_output, copy_aligned, copy_inputs
from benchmarks.peers import create_python_timer

VERSION = np.__version__


def create_entry(graph: Graph, thread_count: int) -> Entry:
    node, (x, *others), y = graph.output, copy_inputs(graph), allocate_output(graph)
    match node.operation:
        case "expression":
            call = partial(EXPRESSIONS[node["name"]], np, x, *others)
            return Entry(create_python_timer(call), call)
        case "transpose":
            call = partial(np.copyto, y, x.transpose(node["axes"]))
        case "matmul":
            call = partial(np.matmul, x, others[0].mT if node["transpose_b"] else others[0], y)
        case "linear":
            call = partial(np.matmul, x, copy_aligned(node["weights"].astype(np.float32)).T, y)
        case _:
            call = partial(getattr(x, node.operation), node["axis"], out=y)
    return Entry(create_python_timer(call), lambda: y)
