"""PyTorch in eager mode, on channels-last tensors. The graph becomes straight-line Python."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.fx
from torch.nn import functional

from benchmarks.data import Array
from benchmarks.layers.expressions import EXPRESSIONS
from benchmarks.layers.graph import Graph, Node
from benchmarks.layers.libraries import Entry, copy_aligned
from benchmarks.peers import create_python_timer

VERSION = torch.__version__
torch.set_grad_enabled(False)


def _convert_array(array: Array, *, is_image: bool = False) -> Any:
    tensor = torch.from_numpy(copy_aligned(array))
    return tensor.permute(0, 3, 1, 2) if is_image else tensor


def _convert_options(node: Node) -> dict[str, Any]:
    return {
        key: _convert_array(value.astype(np.float32), is_image=value.ndim == 4)
        if isinstance(value, np.ndarray)
        else value
        for key, value in node.options.items()
    }


def _translate_node(node: Node, options: dict[str, Any], *inputs: Any) -> Any:
    if node.operation == "constant":
        return options["value"]
    x, *others = inputs
    match node.operation:
        case "expression":
            return EXPRESSIONS[node["name"]](torch, *inputs)
        case "add":
            return x.add_(*others)
        case "softmax" | "log_softmax":
            return getattr(torch, node.operation)(x, -1)
        case "gelu" | "silu":
            return getattr(functional, node.operation)(x)
        case "layer_norm" | "rms_norm":
            parameters = (options[key] for key in ("weight", "bias", "epsilon") if key in options)
            return getattr(torch, node.operation)(x, node.shape[-1:], *parameters)
        case "sum" | "mean" | "max" | "argmax":
            name = "amax" if node.operation == "max" else node.operation
            return getattr(torch, name)(x, node["axis"])
        case "transpose":
            return x.permute(node["axes"]).contiguous()
        case "embedding":
            return functional.embedding(x, options["weights"])
        case "matmul":
            return torch.bmm(x, others[0].mT if node["transpose_b"] else others[0])
        case "linear":
            return functional.linear(x, options["weights"], options["bias"])
        case "attention":
            shape = (1, node.shape[0], node["head_count"], -1)
            heads = (each.view(shape).transpose(1, 2) for each in inputs)
            y = functional.scaled_dot_product_attention(*heads)
            return y.transpose(1, 2).reshape(node.shape)
        case "convolution":
            geometry = node["stride"], node["padding"], 1, node["groups"]
            return torch.conv2d(x, options["weights"], options["bias"], *geometry)
        case "max_pool":
            return torch.max_pool2d(x, node["window"], node["stride"], node["padding"])
        case "global_average_pool":
            return x.mean((2, 3))
    raise ValueError(f"no PyTorch translation of the operation {node.operation!r}")


def create_entry(
    graph: Graph,
    thread_count: int,
    compile_module: Callable[[Any], Any] = lambda module: module.forward,
) -> Entry:
    torch.set_num_threads(thread_count)

    def translate_node(node: Node, *inputs: Any) -> Any:
        y = _translate_node(node, _convert_options(node), *inputs)
        return y.clamp_(*node["clamp"]) if node.options.get("clamp") else y

    # Recording the calls first keeps the translation out of the timed call.
    recording, root = torch.fx.Graph(), torch.nn.Module()
    tracer = torch.fx.Tracer()
    tracer.graph, tracer.root, tracer.tensor_attrs = recording, root, {}
    placeholders = [
        tracer.create_proxy("placeholder", f"x{index}", (), {})
        for index in range(len(graph.inputs))
    ]
    recording.output(graph.evaluate(translate_node, placeholders).node)
    inputs = (
        _convert_array(node["value"], is_image=graph.has_convolution) for node in graph.inputs
    )
    call = functools.partial(compile_module(torch.fx.GraphModule(root, recording)), *inputs)

    def get_output() -> Array:
        y: Array = call().numpy()
        return np.moveaxis(y, 1, -1) if y.ndim == 4 else y

    return Entry(create_python_timer(call), get_output)
