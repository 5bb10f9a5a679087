"""Draws a case of each kind: its name and its graph."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.data import Array
from benchmarks.layers import graph, networks
from benchmarks.layers.expressions import EXPRESSIONS
from benchmarks.layers.graph import (
    BLOCK_SIZE,
    RELU,
    RELU6,
    BlockWeights,
    Graph,
    Node,
    Shape,
    format_shape,
)

type Range = tuple[float, float]
type Case = tuple[str, Graph]


@dataclass(frozen=True)
class Sampler:
    """The random choices of case `index` of a class's `count`."""

    random: np.random.Generator
    index: int
    count: int
    rotation: int  # The same for all cases of a class.

    def draw_size(self, bounds: Range, multiple: int = 1) -> int:
        """Log-uniform."""
        size = math.exp(self.random.uniform(*np.log(bounds)))
        return max(1, round(size / multiple)) * multiple

    def draw_stratified_size(self, bounds: Range, multiple: int = 1) -> int:
        """Log-uniform in this case's part of `bounds`, so that a few cases span the range."""
        edges = np.geomspace(*bounds, self.count + 1)
        return self.draw_size((edges[self.index], edges[self.index + 1]), multiple)

    def select[Item](self, items: Sequence[Item]) -> Item:
        """Consecutive cases get consecutive items."""
        return items[(self.rotation + self.index) % len(items)]

    def draw_array(self, *shape: int, dtype: str = "float32") -> Array:
        if dtype == "int8":
            return self.random.integers(-127, 128, shape, np.int8)
        return self.random.standard_normal(shape, np.float32).astype(dtype, copy=False)

    def draw_input(self, *shape: int, dtype: str = "float32") -> Node:
        return graph.create_leaf(self.draw_array(*shape, dtype=dtype))


def _name_case(node: Node, prefix: str = "", suffix: str = "") -> Case:
    name = f"{prefix} {format_shape(node.inputs[0].shape)} {suffix}"
    return name.strip(), graph.create_graph(node)


def draw_expression(sampler: Sampler, dtypes: Sequence[str], element_counts: Range) -> Case:
    name, dtype = sampler.select(list(EXPRESSIONS)), sampler.select(dtypes)
    count = sampler.draw_stratified_size(element_counts)
    input_count = EXPRESSIONS[name].__code__.co_argcount - 1
    inputs = (sampler.draw_input(count, dtype=dtype) for _ in range(input_count))
    return _name_case(graph.apply("expression", *inputs, name=name), name, dtype)


def _draw_rows(sampler: Sampler, row_lengths: Range) -> Node:
    row_length = sampler.draw_stratified_size(row_lengths)
    row_count = max(2, sampler.draw_size((30_000, 1_000_000)) // row_length)
    return sampler.draw_input(row_count, row_length)


def draw_row_operator(sampler: Sampler, operation: str, row_lengths: Range = (10, 50_000)) -> Case:
    x = _draw_rows(sampler, row_lengths)
    parameters = {"layer_norm": ("weight", "bias"), "rms_norm": ("weight",)}.get(operation, ())
    options = {name: sampler.draw_array(x.shape[1]) for name in parameters}
    if options:
        return _name_case(graph.apply(operation, x, shape=None, epsilon=1e-5, **options))
    return _name_case(graph.apply(operation, x))


def draw_reduction(sampler: Sampler, operations: Sequence[str]) -> Case:
    operation, axis = sampler.select(operations), sampler.select((1, 1, 1, 0))
    node = graph.reduce(operation, _draw_rows(sampler, (10, 50_000)), axis)
    return _name_case(node, operation * (len(operations) > 1), f"axis {axis}")


def draw_transpose(sampler: Sampler) -> Case:
    axes = sampler.select(((1, 0), (1, 0), (0, 2, 1), (1, 0), (1, 0), (1, 0, 2)))
    x = _draw_rows(sampler, (10, 50_000))
    if len(axes) == 3:
        outer_size = math.isqrt(x.shape[0]) + 1
        x = sampler.draw_input(outer_size, outer_size, x.shape[1])
    return _name_case(graph.transpose(x, *axes), suffix=f"axes {','.join(map(str, axes))}")


def _draw_convolution(
    sampler: Sampler, weight_shape: Shape, stride: int, pixel_count: float,
    groups: int = 1, dtype: str = "float32",
) -> Case:  # fmt: skip
    """`pixel_count` is the approximate number of output pixels."""
    side = math.sqrt(pixel_count) * stride
    height, width = (max(7, sampler.draw_size((side * 0.8, side * 1.25))) for _ in range(2))
    x = sampler.draw_input(1, height, width, weight_shape[3] * groups, dtype=dtype)
    weights, bias = (
        sampler.draw_array(*weight_shape, dtype=dtype),
        sampler.draw_array(*weight_shape[:1]),
    )
    if dtype == "int8":
        # Uniform bytes have a deviation of 73, so that these scales give the output one near 40.
        unit = 40 / (73**2 * math.sqrt(weights[0].size))
        scales = sampler.random.uniform(unit / 2, unit, len(bias)).astype(np.float32)
        node = graph.convolution(
            x, weights, (bias * 1000).astype(np.int32), stride=stride, scales=scales
        )
    else:
        weights /= math.sqrt(weights[0].size)
        clamp = RELU if groups == 1 else RELU6
        node = graph.convolution(x, weights, bias, stride=stride, groups=groups, clamp=clamp)
    return _name_case(node, suffix=f"to {len(bias)} w{format_shape(weight_shape[1:3])} s{stride}")


def draw_dense_convolution(
    sampler: Sampler, windows: Sequence[tuple[int, int, int]], dtype: str = "float32"
) -> Case:
    """`windows` holds a height, a width and a stride."""
    height, width, stride = sampler.select(windows)
    input_count = sampler.draw_stratified_size((24, 512), 8)
    output_count = sampler.draw_size((input_count * 0.7, input_count * 2), 8)
    shape = (output_count, height, width, input_count)
    pixel_count = min(128**2, sampler.draw_size((30e6, 300e6)) / math.prod(shape))
    return _draw_convolution(sampler, shape, stride, pixel_count, dtype=dtype)


def draw_first_convolution(sampler: Sampler) -> Case:
    size, stride, channel_count = sampler.select(
        ((3, 2, 3), (7, 2, 3), (3, 1, 1), (5, 2, 4), (3, 1, 3))
    )
    shape = (sampler.draw_size((16, 64), 8), size, size, channel_count)
    return _draw_convolution(sampler, shape, stride, sampler.draw_stratified_size((48**2, 160**2)))


def draw_depthwise_convolution(sampler: Sampler, stride: int) -> Case:
    size, channel_count = (
        sampler.select((3, 3, 5, 3, 3, 7)),
        sampler.draw_stratified_size((24, 1024), 8),
    )
    pixel_count = sampler.draw_size((50_000, 800_000)) / channel_count / stride**2
    return _draw_convolution(
        sampler, (channel_count, size, size, 1), stride, pixel_count, channel_count
    )


def draw_matmul(sampler: Sampler) -> Case:
    """The two products of attention, and a plain one."""
    kind = sampler.select(("scores", "values", "plain"))
    length = sampler.draw_stratified_size((24, 512))
    batch_size, head_size = sampler.draw_size((4, 16)), sampler.draw_size((32, 128), 16)
    a_shape = (batch_size, length, head_size if kind == "scores" else length)
    b_shape = (batch_size, length, head_size)
    if kind == "plain":
        depth, column_count = (sampler.draw_size((64, 768)) for _ in range(2))
        a_shape, b_shape = (1, length, depth), (1, depth, column_count)
    a, b = sampler.draw_input(*a_shape), sampler.draw_input(*b_shape)
    node = graph.matmul(a, b, transpose_b=kind == "scores")
    return _name_case(node, suffix=f"by {format_shape(b_shape)}{'.mT' * (kind == 'scores')}")


def draw_linear(
    sampler: Sampler, formats: Sequence[str | int], row_counts: Range, sizes: Range
) -> Case:
    """`formats` holds dtypes or bit widths. `sizes` bounds each dimension of the weights."""
    weight_format = sampler.select(formats)
    column_count, depth = (sampler.draw_size(sizes, 64) for _ in range(2))
    x = sampler.draw_input(sampler.draw_stratified_size(row_counts), depth)
    weights: Array | BlockWeights
    if isinstance(weight_format, int):
        values: Array = np.frombuffer(sampler.random.bytes(column_count * depth), np.int8)
        # ggml's 8-bit products take absolute values, so its format excludes -128.
        values = np.maximum(values >> (8 - weight_format), -127).reshape(column_count, depth)
        scales = sampler.random.uniform(0.005, 0.01, (column_count, depth // BLOCK_SIZE))
        weights = BlockWeights(values, scales.astype(np.float16), weight_format)
    else:
        weights = sampler.draw_array(column_count, depth, dtype=weight_format)
    suffix = f"to {column_count}" + f" {weight_format}" * (len(formats) > 1)
    return _name_case(graph.linear(x, weights), suffix=suffix)


def draw_image_model(sampler: Sampler, build_graph: Callable[..., Graph]) -> Case:
    height = sampler.draw_stratified_size((144, 336))
    shape = (1, height, sampler.draw_size((height * 0.8, height * 1.25)), 3)
    return format_shape(shape), build_graph(sampler.random, shape)


def draw_minilm(sampler: Sampler) -> Case:
    token_count = sampler.draw_stratified_size((12, 256))
    return f"{token_count} tokens", networks.build_minilm(sampler.random, token_count)
