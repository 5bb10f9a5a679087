"""ukgen, through its public Python API. A whole model runs as its class in examples/models."""

import functools
import importlib
import importlib.metadata
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.layers.expressions import EXPRESSIONS
from benchmarks.layers.graph import BlockWeights, Graph, Model, Node
from benchmarks.layers.libraries import Entry, allocate_output, copy_inputs
from benchmarks.peers import create_python_timer

VERSION = importlib.metadata.version("ukgen")
ops: Any = importlib.import_module("ukgen.ops")


def import_example(module_name: str) -> ModuleType:
    sys.path.append(str(Path(__file__).parents[3] / "examples/models"))
    return importlib.import_module(module_name)


def create_model(model: Model, thread_count: int) -> Any:
    model_class = getattr(import_example(model.module_name), model.class_name)
    return model_class(model.weights, threads=thread_count)


def _create_operator(node: Node) -> Any:
    match node.operation:
        case "expression":
            return ops.fuse(functools.partial(EXPRESSIONS[node["name"]], np))
        case "linear":
            if isinstance(weights := node["weights"], BlockWeights):
                weights = ops.QuantizedWeights(weights.values, weights.scales, bits=weights.bits)
            return ops.Linear(weights, node["bias"])
        case "convolution":
            options = {key: node[key] for key in ("stride", "padding", "groups", "clamp")}
            return ops.Conv2d(
                node["weights"], node["bias"], weight_scales=node["scales"], **options
            )
        case "matmul":
            return ops.matmul
    return functools.partial(getattr(ops, node.operation), **node.options)


def create_entry(graph: Graph, thread_count: int) -> Entry:
    inputs = copy_inputs(graph)
    if graph.model:
        call = functools.partial(create_model(graph.model, thread_count), *inputs)
        return Entry(create_python_timer(call), call)
    if graph.output.options.get("transpose_b"):
        inputs[1] = inputs[1].mT
    y = allocate_output(graph)
    call = functools.partial(_create_operator(graph.output), *inputs, out=y, threads=thread_count)
    return Entry(create_python_timer(call), lambda: y)
