"""torch.compile, with static shapes and frozen weights."""

from functools import partial

import torch

from benchmarks.layers.graph import Graph
from benchmarks.layers.libraries import Entry, pytorch

VERSION = torch.__version__


def create_entry(graph: Graph, thread_count: int) -> Entry:
    options = {"freezing": graph.model is not None}
    compile_module = partial(torch.compile, dynamic=False, fullgraph=True, options=options)
    return pytorch.create_entry(graph, thread_count, lambda module: compile_module(module.forward))
