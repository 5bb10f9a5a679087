"""Whole models as graphs with seeded weights, named as in the checkpoints that the examples load."""

import math

import numpy as np

from benchmarks.data import Array
from benchmarks.layers import graph
from benchmarks.layers.graph import RELU, RELU6, Clamp, Graph, Model, Node, Shape


class SeededWeights:
    """Draws each layer's weights, records them under the checkpoint's names, and adds its nodes."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self.arrays: dict[str, Array] = {}

    def draw(self, name: str, shape: Shape, radius: float, center: float = 0) -> Array:
        unit = self._random.random(shape, np.float32) * 2 - 1
        self.arrays[name] = np.asarray(center + radius * unit)
        return self.arrays[name]

    def add_convolution(
        self, x: Node, name: str, norm_name: str, channel_count: int, size: int,
        stride: int = 1, groups: int = 1, clamp: Clamp | None = None,
    ) -> Node:  # fmt: skip
        """A convolution with its batch norm folded in."""
        shape = (channel_count, x.shape[3] // groups, size, size)
        # This gain keeps the variance of activations constant through a ReLU.
        radius = math.sqrt((6 if clamp else 3) / math.prod(shape[1:]))
        weights = self.draw(f"{name}.weight", shape, radius)
        gamma, beta, mean, variance = (
            self.draw(f"{norm_name}.{key}", shape[:1], 0.2, center).astype(np.float64)
            for key, center in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items()
        )
        gain = gamma / np.sqrt(variance + 1e-5)
        weights = np.einsum("oihw,o->ohwi", weights, gain).astype(np.float32, order="C")
        bias = (beta - mean * gain).astype(np.float32)
        return graph.convolution(x, weights, bias, stride=stride, groups=groups, clamp=clamp)

    def add_linear(self, x: Node, name: str, column_count: int) -> Node:
        shape = (column_count, x.shape[-1])
        weights = self.draw(f"{name}.weight", shape, math.sqrt(3 / shape[1]))
        return graph.linear(x, weights, self.draw(f"{name}.bias", shape[:1], 0.2))

    def add_layer_norm(self, x: Node, name: str) -> Node:
        weight = self.draw(f"{name}.weight", x.shape[-1:], 0.2, 1)
        bias = self.draw(f"{name}.bias", x.shape[-1:], 0.2)
        return graph.apply("layer_norm", x, weight=weight, bias=bias, epsilon=1e-12)

    def add_classifier(self, x: Node, name: str) -> Node:
        x = graph.apply("global_average_pool", x, shape=(x.shape[0], x.shape[3]))
        return self.add_linear(x, name, 1000)


def build_resnet18(random: np.random.Generator, shape: Shape, width: int = 64) -> Graph:
    weights = SeededWeights(random)
    x = graph.create_leaf(random.standard_normal(shape, np.float32))
    x = graph.max_pool(weights.add_convolution(x, "conv1", "bn1", width, 7, 2, clamp=RELU), 3, 2)
    for stage, block in np.ndindex(4, 2):
        name, count = f"layer{stage + 1}.{block}", width << stage
        stride = 2 if stage and not block else 1
        y = weights.add_convolution(x, f"{name}.conv1", f"{name}.bn1", count, 3, stride, clamp=RELU)
        y = weights.add_convolution(y, f"{name}.conv2", f"{name}.bn2", count, 3)
        if stride == 2:
            name = f"{name}.downsample"
            x = weights.add_convolution(x, f"{name}.0", f"{name}.1", count, 1, stride)
        x = graph.add(y, x, RELU)
    x = weights.add_classifier(x, "fc")
    return graph.create_graph(x, Model("resnet18", "ResNet18", weights.arrays))


# Output channels in eighths, blocks, and the first block's stride.
_MOBILENET_STAGES = ((3, 2, 2), (4, 3, 2), (8, 4, 2), (12, 3, 1), (20, 3, 2), (40, 1, 1))


def build_mobilenetv2(random: np.random.Generator, shape: Shape, width: int = 8) -> Graph:
    weights = SeededWeights(random)
    add_convolution = weights.add_convolution
    x = graph.create_leaf(random.standard_normal(shape, np.float32))
    x = add_convolution(x, "conv_stem", "bn1", 4 * width, 3, 2, clamp=RELU6)
    x = add_convolution(
        x, "blocks.0.0.conv_dw", "blocks.0.0.bn1", 4 * width, 3, 1, 4 * width, RELU6
    )
    x = add_convolution(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2", 2 * width, 1)
    for stage, (multiple, block_count, first_stride) in enumerate(_MOBILENET_STAGES, 1):
        for block in range(block_count):
            name, count = f"blocks.{stage}.{block}", 6 * x.shape[3]
            stride = 1 if block else first_stride
            y = add_convolution(x, f"{name}.conv_pw", f"{name}.bn1", count, 1, clamp=RELU6)
            y = add_convolution(y, f"{name}.conv_dw", f"{name}.bn2", count, 3, stride, count, RELU6)
            y = add_convolution(y, f"{name}.conv_pwl", f"{name}.bn3", multiple * width, 1)
            x = graph.add(y, x) if block else y
    x = add_convolution(x, "conv_head", "bn2", 160 * width, 1, clamp=RELU6)
    x = weights.add_classifier(x, "classifier")
    return graph.create_graph(x, Model("mobilenetv2", "MobileNetV2", weights.arrays))


def build_minilm(
    random: np.random.Generator, token_count: int, width: int = 384, vocabulary_size: int = 30522
) -> Graph:
    weights = SeededWeights(random)
    words, positions, types = (
        weights.draw(f"embeddings.{name}_embeddings.weight", (count, width), 1)
        for name, count in {"word": vocabulary_size, "position": 512, "token_type": 2}.items()
    )
    tokens = graph.create_leaf(random.integers(0, vocabulary_size, token_count, np.int32))
    x = Node("embedding", (token_count, width), "float32", (tokens,), {"weights": words})
    x = graph.add(x, graph.create_leaf(positions[:token_count] + types[0], "constant"))
    x = weights.add_layer_norm(x, "embeddings.LayerNorm")
    for index in range(6):
        name = f"encoder.layer.{index}"
        projections = (
            weights.add_linear(x, f"{name}.attention.self.{key}", width)
            for key in ("query", "key", "value")
        )
        y = graph.apply("attention", *projections, head_count=12)
        y = weights.add_linear(y, f"{name}.attention.output.dense", width)
        x = weights.add_layer_norm(graph.add(y, x), f"{name}.attention.output.LayerNorm")
        y = graph.apply("gelu", weights.add_linear(x, f"{name}.intermediate.dense", 4 * width))
        y = weights.add_linear(y, f"{name}.output.dense", width)
        x = weights.add_layer_norm(graph.add(y, x), f"{name}.output.LayerNorm")
    return graph.create_graph(x, Model("minilm", "MiniLM", weights.arrays))
