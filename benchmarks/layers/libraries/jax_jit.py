"""JAX, under jax.jit with synchronous dispatch. XLA sizes its thread pool by CPU affinity."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.layers.expressions import EXPRESSIONS
from benchmarks.layers.graph import Graph, Node
from benchmarks.layers.libraries import Entry
from benchmarks.peers import create_python_timer

VERSION = jax.__version__
jax.config.update("jax_cpu_enable_async_dispatch", False)
jax.config.update("jax_platforms", "cpu")


def _translate_node(node: Node, x: Any, *others: Any) -> Any:
    match node.operation:
        case "expression":
            return EXPRESSIONS[node["name"]](jnp, x, *others)
        case "gelu":
            return jax.nn.gelu(x, approximate=False)
        case "softmax" | "log_softmax" | "silu":
            return getattr(jax.nn, node.operation)(x)
        case "layer_norm":
            return jax.nn.standardize(x, epsilon=node["epsilon"]) * node["weight"] + node["bias"]
        case "rms_norm":
            mean_square = jnp.square(x).mean(-1, keepdims=True)
            return x * jax.lax.rsqrt(mean_square + node["epsilon"]) * node["weight"]
    return getattr(jnp, node.operation)(x, **node.options)


def create_entry(graph: Graph, thread_count: int) -> Entry:
    function = jax.jit(lambda *inputs: graph.evaluate(_translate_node, inputs))
    call = partial(function, *(jnp.array(node["value"]) for node in graph.inputs))
    return Entry(create_python_timer(lambda: call().block_until_ready()), lambda: np.array(call()))
