"""A case's arrays and its expected output. The worker imports this, so it must not import ukgen."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes  # noqa: F401  Registers bfloat16 with numpy.
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from benchmarks.cases import Case

type Array = NDArray[Any]


@dataclass(frozen=True)
class Layer:
    weights: Array
    bias: Array
    scales: Array


def _allocate_array(shape: tuple[int, ...], dtype: str, case: Case) -> Array:
    padded = (*shape[:-1], shape[-1] + case.gap)
    item_size = np.dtype(dtype).itemsize
    # np.full writes each page, so that none is the shared zero page.
    memory = np.full((math.prod(padded) + case.misalignment) * item_size + 64, 0, np.uint8)
    offset = -memory.ctypes.data % 64 + case.misalignment * item_size
    return np.ndarray(padded, dtype, memory, offset)[..., : shape[-1]]


def _generate_values(shape: tuple[int, ...], dtype: str, seed: int) -> Array:
    random = np.random.default_rng(seed)
    if "int" in dtype:
        return np.asarray(
            random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        )
    return (random.random(shape, np.float32) * 12 - 5).astype(dtype)


@functools.lru_cache(maxsize=2)
def get_arrays(case: Case) -> tuple[Array, Array]:
    """The input and the output. All entries of a case in one process share them."""
    x = _allocate_array(case.shape, case.dtype, case)
    x[...] = _generate_values(case.shape, case.dtype, 1)
    return x, _allocate_array(case.output_shape, case.output_dtype, case)


def get_layer(case: Case) -> Layer:
    weights = _generate_values((case.output_channel_count, case.shape[1]), case.dtype, 2)
    bias = _generate_values((case.output_channel_count,), case.dtype, 3)
    scales = (
        np.random.default_rng(4).uniform(0.005, 0.015, case.output_channel_count).astype(np.float32)
    )
    if case.quantized:
        return Layer(np.maximum(weights, -127), bias.astype(np.int32) * 20, scales)
    return Layer(weights, bias, scales)


def _reduce_windows(x: Array, case: Case, reduce: np.ufunc, fill: float) -> Array:
    x = np.pad(x, ((0, 0), *case.padding, (0, 0)), constant_values=fill)
    for axis, window, stride in zip((1, 2), case.window, case.stride, strict=True):
        windows = sliding_window_view(x, window, axis)
        x = reduce.reduce(windows[(slice(None),) * axis + (slice(None, None, stride),)], axis=-1)
    return x


@functools.lru_cache(maxsize=2)
def compute_expected(case: Case) -> Array:
    """In float64, in the output's stored units, before rounding."""
    x = _generate_values(case.shape, case.dtype, 1).astype(np.float64)
    if case.quantized:
        x = (x - case.input_quant[1]) * float(np.float32(case.input_quant[0]))
    match case.operation:
        case "avgpool":
            x = _reduce_windows(x, case, np.add, 0) / _reduce_windows(
                np.ones_like(x[:1, :, :, :1]), case, np.add, case.count_include_pad
            )
        case "maxpool":
            x = _reduce_windows(x, case, np.maximum, -np.inf)
        case "gavgpool":
            x = x.mean((1, 2))
        case "linear":
            parameters = get_layer(case)
            scales, unit = (parameters.scales, case.input_quant[0]) if case.quantized else (1, 1)
            x = (x @ parameters.weights.T.astype(np.float64) + parameters.bias * unit) * scales
        case "sigmoid":
            x = 1 / (1 + np.exp(-x))
        case "exp" | "tanh":
            x = getattr(np, case.operation)(x)
    if "int" in case.output_dtype:
        info = np.iinfo(case.output_dtype)
        x = np.clip(
            x / float(np.float32(case.output_quant[0])) + case.output_quant[1], info.min, info.max
        )
    return np.clip(x, *case.clamp) if case.clamp else x


def is_correct(case: Case, output: Array, *, strict: bool) -> bool:
    """Peers get a larger tolerance, since several round twice or add in f16."""
    expected = compute_expected(case)
    if "int" in case.output_dtype:
        tolerance = np.array(0.501 if strict else 1.01)
    else:
        epsilon = {"float32": 2.0**-22, "float16": 2.0**-11, "bfloat16": 2.0**-8}[case.output_dtype]
        terms = {"avgpool": 3e-5, "gavgpool": 3e-5, "linear": 2e-5 * case.shape[-1]}.get(
            case.operation, 2.0**-25
        )
        tolerance = (
            epsilon * np.abs(expected) + terms
            if strict
            else 64 * epsilon * (np.abs(expected) + 1) + terms
        )
    return bool(
        (np.abs(output.astype(np.float64).reshape(expected.shape) - expected) <= tolerance).all()
    )
