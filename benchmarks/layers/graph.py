"""A layer or a model as a graph of nodes, which each library translates. Images are NHWC."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import ml_dtypes  # noqa: F401  Registers bfloat16 with numpy.
import numpy as np

from benchmarks.data import Array

type Shape = tuple[int, ...]
type Pair = tuple[int, int]
type Clamp = tuple[float, float]

RELU: Clamp = (0, math.inf)
RELU6: Clamp = (0, 6)
BLOCK_SIZE = 32  # Weights per scale.


@dataclass(frozen=True, eq=False)
class Node:
    """An operation and its result. Weights are options; `input` and `constant` have a `value`."""

    operation: str
    shape: Shape
    dtype: str = "float32"
    inputs: tuple[Node, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, option: str) -> Any:
        return self.options[option]


@dataclass(frozen=True)
class BlockWeights:
    values: Array  # int8, (out, in)
    scales: Array  # float16, (out, in / BLOCK_SIZE)
    bits: int

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def nbytes(self) -> int:
        return self.values.size * self.bits // 8 + self.scales.nbytes


@dataclass(frozen=True)
class Model:
    """How to run a graph with a class in examples/models."""

    module_name: str
    class_name: str
    weights: dict[str, Array]


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]  # In topological order.
    model: Model | None = None

    @property
    def output(self) -> Node:
        return self.nodes[-1]

    @property
    def inputs(self) -> list[Node]:
        return [node for node in self.nodes if node.operation == "input"]

    @property
    def has_convolution(self) -> bool:
        return any(node.operation == "convolution" for node in self.nodes)

    def evaluate[Value](
        self, translate: Callable[..., Value], inputs: Sequence[Value] = ()
    ) -> Value:
        """Calls translate(node, *operands) in order, except for input nodes given in `inputs`."""
        values = dict(zip(self.inputs, inputs, strict=False))
        for node in self.nodes:
            if node not in values:
                values[node] = translate(node, *(values[operand] for operand in node.inputs))
        return values[self.output]

    def decompose(self, operations: Collection[str]) -> Graph:
        """Replaces each of `operations` with simpler nodes, for a library that lacks it."""

        def rebuild_node(node: Node, *inputs: Node) -> Node:
            if node.operation in operations:
                return _DECOMPOSITIONS[node.operation](*inputs, **node.options)
            return replace(node, inputs=inputs)

        return create_graph(self.evaluate(rebuild_node))


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


def create_graph(output: Node, model: Model | None = None) -> Graph:
    nodes: dict[Node, None] = {}

    def visit_node(node: Node) -> None:
        if node not in nodes:
            for operand in node.inputs:
                visit_node(operand)
            nodes[node] = None

    visit_node(output)
    return Graph(tuple(nodes), model)


def create_leaf(value: Array, operation: str = "input") -> Node:
    return Node(operation, value.shape, value.dtype.name, (), {"value": value})


def apply(operation: str, *inputs: Node, shape: Shape | None = None, **options: Any) -> Node:
    """A node with the dtype of its first input and, by default, its shape."""
    return Node(operation, shape or inputs[0].shape, inputs[0].dtype, inputs, options)


def add(a: Node, b: Node, clamp: Clamp | None = None) -> Node:
    return apply("add", a, b, clamp=clamp)


def reshape(x: Node, *shape: int) -> Node:
    return apply("reshape", x, shape=shape)


def transpose(x: Node, *axes: int) -> Node:
    return apply("transpose", x, shape=tuple(x.shape[axis] for axis in axes), axes=axes)


def reduce(operation: str, x: Node, axis: int) -> Node:
    node = apply(operation, x, shape=x.shape[:axis] + x.shape[axis + 1 :], axis=axis)
    return replace(node, dtype="int64") if operation == "argmax" else node


def matmul(a: Node, b: Node, *, transpose_b: bool = False) -> Node:
    shape = (*a.shape[:-1], b.shape[-2 if transpose_b else -1])
    return apply("matmul", a, b, shape=shape, transpose_b=transpose_b)


def linear(x: Node, weights: Array | BlockWeights, bias: Array | None = None) -> Node:
    return apply("linear", x, shape=(*x.shape[:-1], weights.shape[0]), weights=weights, bias=bias)


def convolution(
    x: Node,
    weights: Array,
    bias: Array,
    *,
    stride: int = 1,
    groups: int = 1,
    clamp: Clamp | None = None,
    scales: Array | None = None,
) -> Node:
    """Pads by half the window. In int8, `scales` are per channel, and x and y have scale 1."""
    window = weights.shape[1:3]
    padding = tuple(size // 2 for size in window)
    return apply(
        "convolution",
        x,
        shape=(*_get_window_output_shape(x, stride), len(weights)),
        weights=weights, bias=bias, scales=scales, groups=groups, clamp=clamp,
        window=window, stride=stride, padding=padding,
    )  # fmt: skip


def max_pool(x: Node, size: int, stride: int) -> Node:
    shape = (*_get_window_output_shape(x, stride), x.shape[3])
    padding = (size // 2, size // 2)
    return apply("max_pool", x, shape=shape, window=(size, size), stride=stride, padding=padding)


def _get_window_output_shape(x: Node, stride: int) -> Shape:
    """Batch, height and width, for an odd window that is padded by half its size."""
    return x.shape[0], *((size - 1) // stride + 1 for size in x.shape[1:3])


def _decompose_attention(query: Node, key: Node, value: Node, head_count: int) -> Node:
    token_count, width = query.shape
    head_size = width // head_count
    query, key, value = (
        transpose(reshape(x, token_count, head_count, head_size), 1, 0, 2)
        for x in (query, key, value)
    )
    scale = create_leaf(np.array([head_size**-0.5], np.float32), "constant")
    scores = matmul(apply("multiply", query, scale), key, transpose_b=True)
    heads = matmul(apply("softmax", scores), value)
    return reshape(transpose(heads, 1, 0, 2), token_count, width)


def _decompose_rms_norm(x: Node, weight: Array, epsilon: float) -> Node:
    mean = reshape(reduce("mean", apply("multiply", x, x), 1), x.shape[0], 1)
    offset = create_leaf(np.array([epsilon], np.float32), "constant")
    normalized = apply("multiply", x, apply("rsqrt", add(mean, offset)))
    return apply("multiply", normalized, create_leaf(weight, "constant"))


def _decompose_layer_norm(x: Node, weight: Array, bias: Array, epsilon: float) -> Node:
    centered = apply("subtract", x, reshape(reduce("mean", x, 1), x.shape[0], 1))
    return add(_decompose_rms_norm(centered, weight, epsilon), create_leaf(bias, "constant"))


_DECOMPOSITIONS: dict[str, Callable[..., Node]] = {
    "attention": _decompose_attention,
    "layer_norm": _decompose_layer_norm,
    "rms_norm": _decompose_rms_norm,
    "silu": lambda x: apply("multiply", x, apply("sigmoid", x)),
}
