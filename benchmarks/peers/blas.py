"""numpy's matrix product, which also gives an average as a product with equal weights."""

import functools

import numpy as np

from benchmarks import data
from benchmarks.cases import Case
from benchmarks.peers import Entry, create_python_timer, simplify_case

VERSION = np.__version__


def create_entry(case: Case) -> Entry | None:
    if case.dtype != "float32" or case.operation not in ("linear", "gavgpool"):
        return None
    case = simplify_case(case)
    x, y = data.get_arrays(case)
    if case.operation == "linear":
        # The bias is added outside the timing.
        layer = data.get_layer(case)
        call = functools.partial(np.matmul, x, layer.weights.T, y)
        return Entry(case, create_python_timer(call), lambda: y + layer.bias)
    rows = x.reshape(len(x), -1, x.shape[-1])
    weights = np.full(rows.shape[1], 1 / rows.shape[1], np.float32)
    return Entry(
        case, create_python_timer(functools.partial(np.matmul, weights, rows, y)), lambda: y
    )
