"""The classes of cases: how each is drawn, its peers, and its target ratio."""

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.layers.networks import build_mobilenetv2, build_resnet18
from benchmarks.layers.sampling import (
    Case,
    Range,
    Sampler,
    draw_dense_convolution,
    draw_depthwise_convolution,
    draw_expression,
    draw_first_convolution,
    draw_image_model,
    draw_linear,
    draw_matmul,
    draw_minilm,
    draw_reduction,
    draw_row_operator,
    draw_transpose,
)


@dataclass(frozen=True)
class Target:
    """The ratio to reach against the fastest of `peers`."""

    ratio: float
    peers: tuple[str, ...]
    label: str = ""


@dataclass(frozen=True)
class CaseClass:
    name: str
    case_count: int
    draw_case: Callable[[Sampler], Case]
    targets: tuple[Target, ...]

    @property
    def peers(self) -> list[str]:
        return list(dict.fromkeys(peer for target in self.targets for peer in target.peers))

    def generate_cases(self, seed: int) -> Iterator[Case]:
        random = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        rotation = int(random.integers(1000))
        for index in range(self.case_count):
            yield self.draw_case(Sampler(random, index, self.case_count, rotation))


_COMPILERS = ("numpy", "torch.compile", "JAX")
_RUNTIMES = ("LiteRT", "ONNX Runtime", "PyTorch")
_ROW_PEERS = (*_RUNTIMES, "oneDNN", "ncnn", "JAX")
_ARRAY_PEERS = (*_RUNTIMES, "numpy", "JAX")
_DIRECT_PEERS = (*_RUNTIMES, "oneDNN")
_CONVOLUTION_PEERS = (*_DIRECT_PEERS, "ncnn")
_INT8_PEERS = ("LiteRT", "ONNX Runtime", "oneDNN", "ncnn")
_PRODUCT_PEERS = (*_DIRECT_PEERS, "numpy")
_BLOCK_PEERS = ("ONNX Runtime", "ggml")
_MODEL_PEERS = (*_RUNTIMES, "ncnn")

_WINOGRAD_TARGETS = (
    Target(1.5, ("ncnn",), "beside ncnn"),
    Target(2.5, _DIRECT_PEERS, "beside direct"),
)
_GGML_TARGET = Target(1, ("ggml",), "beside ggml")
_HALF_ONE_ROW_TARGETS = Target(1.8, _PRODUCT_PEERS, "beside f32"), _GGML_TARGET
_HALF_MANY_ROWS_TARGETS = Target(1, _PRODUCT_PEERS, "beside f32"), _GGML_TARGET

_IN_CACHE_COUNTS, _BEYOND_CACHE_COUNTS = (4_000, 400_000), (12e6, 20e6)
_DENSE_WINDOWS = ((1, 1, 1), (3, 3, 2), (1, 1, 1), (5, 5, 1), (1, 1, 2), (1, 7, 1))
_INT8_WINDOWS = ((3, 3, 1), (1, 1, 1), (3, 3, 2))
_MIXED_DTYPES = ("float32", "float32", "float16")
_HALF = ("float16", "bfloat16")
# Row counts, then the dimensions of the weights.
_ONE_ROW, _MANY_ROWS = ((1, 1), (512, 3072)), ((4, 256), (512, 2048))


def _get_beyond_cache_sizes(bits: int) -> tuple[Range, Range]:
    """One row, and 80 to 125 MB of weights."""
    return (1, 1), (math.sqrt(80e6 * 8 / bits), math.sqrt(125e6 * 8 / bits))


def _create_class(
    name: str, case_count: int, targets: Target | tuple[Target, ...],
    draw_case: Callable[..., Case], *arguments: object,
) -> CaseClass:  # fmt: skip
    targets = (targets,) if isinstance(targets, Target) else targets
    return CaseClass(name, case_count, lambda sampler: draw_case(sampler, *arguments), targets)


# Name, number of cases, targets, and the function that draws a case, with its arguments.
_TABLE: tuple[tuple[Any, ...], ...] = (
    ("fused-f32", 7, Target(4, _COMPILERS), draw_expression, ["float32"], _IN_CACHE_COUNTS),
    ("fused-f16", 7, Target(7, _COMPILERS), draw_expression, ["float16"], _IN_CACHE_COUNTS),
    ("fused-beyond-cache", 3, Target(2, _COMPILERS), draw_expression, _MIXED_DTYPES, _BEYOND_CACHE_COUNTS),
    ("softmax-short", 4, Target(2.2, _ROW_PEERS), draw_row_operator, "softmax", (10, 128)),
    ("softmax-long", 4, Target(1.2, _ROW_PEERS), draw_row_operator, "softmax", (128, 50_000)),
    ("log_softmax", 5, Target(1.2, _ROW_PEERS), draw_row_operator, "log_softmax"),
    ("layer_norm", 5, Target(2, _ROW_PEERS), draw_row_operator, "layer_norm"),
    ("rms_norm", 5, Target(2, _ROW_PEERS), draw_row_operator, "rms_norm"),
    ("gelu", 5, Target(1.2, _ROW_PEERS), draw_row_operator, "gelu"),
    ("silu", 5, Target(1.2, _ROW_PEERS), draw_row_operator, "silu"),
    ("reduction", 12, Target(1.3, _ARRAY_PEERS), draw_reduction, ("sum", "mean", "max")),
    ("argmax", 4, Target(1.3, _ARRAY_PEERS), draw_reduction, ("argmax",)),
    ("transpose", 6, Target(1.5, _ARRAY_PEERS), draw_transpose),
    ("conv-3x3", 6, _WINOGRAD_TARGETS, draw_dense_convolution, [(3, 3, 1)]),
    ("conv-dense", 6, Target(1, _CONVOLUTION_PEERS), draw_dense_convolution, _DENSE_WINDOWS),
    ("conv-int8", 6, Target(1, _INT8_PEERS), draw_dense_convolution, _INT8_WINDOWS, "int8"),
    ("conv-first", 5, Target(1.2, _CONVOLUTION_PEERS), draw_first_convolution),
    ("depthwise-s1", 6, Target(2, _CONVOLUTION_PEERS), draw_depthwise_convolution, 1),
    ("depthwise-s2", 6, Target(1.2, _CONVOLUTION_PEERS), draw_depthwise_convolution, 2),
    ("matmul", 6, Target(1, _PRODUCT_PEERS), draw_matmul),
    ("linear-f32", 4, Target(1, _PRODUCT_PEERS), draw_linear, ["float32"], (4, 256), (256, 2048)),
    ("q4-one-row", 4, Target(2, _BLOCK_PEERS), draw_linear, [4], *_ONE_ROW),
    ("q4-many-rows", 4, Target(2, _BLOCK_PEERS), draw_linear, [4], *_MANY_ROWS),
    ("q4-beyond-cache", 2, Target(2, _BLOCK_PEERS), draw_linear, [4], *_get_beyond_cache_sizes(4)),
    ("q8-one-row", 4, Target(1, _BLOCK_PEERS), draw_linear, [8], *_ONE_ROW),
    ("q8-many-rows", 4, Target(1, _BLOCK_PEERS), draw_linear, [8], *_MANY_ROWS),
    ("q8-beyond-cache", 2, Target(1, _BLOCK_PEERS), draw_linear, [8], *_get_beyond_cache_sizes(8)),
    ("half-one-row", 4, _HALF_ONE_ROW_TARGETS, draw_linear, _HALF, *_ONE_ROW),
    ("half-many-rows", 4, _HALF_MANY_ROWS_TARGETS, draw_linear, _HALF, *_MANY_ROWS),
    ("half-beyond-cache", 2, _HALF_ONE_ROW_TARGETS, draw_linear, _HALF, *_get_beyond_cache_sizes(16)),
    ("model-resnet18", 3, Target(1.4, _MODEL_PEERS), draw_image_model, build_resnet18),
    ("model-mobilenetv2", 3, Target(1.2, _MODEL_PEERS), draw_image_model, build_mobilenetv2),
    ("model-minilm", 3, Target(1.1, _MODEL_PEERS), draw_minilm),
)  # fmt: skip
CLASSES = tuple(_create_class(*row) for row in _TABLE)
