"""The reference for the dynamic quantization of activations, and the layout of its blocks."""

import numpy as np

from ukgen.reference import Array, Case, Expected, exactly

BLOCK_SIZE = 32
# 127 / maximum would overflow at 2^-121.
_MIN_MAXIMUM = 2.0**-120


def split_blocks(array: Array) -> Array:
    """From (rows, depth) to (rows, blocks, BLOCK_SIZE), padded with zeros."""
    rows, depth = array.shape
    padded = np.zeros((rows, depth + -depth % BLOCK_SIZE), array.dtype)
    padded[:, :depth] = array
    return padded.reshape(rows, -1, BLOCK_SIZE)


def pack_activations(values: Array, scales: Array, value_bytes: int, weight_offset: int) -> Array:
    """`values` is (rows, blocks, BLOCK_SIZE), and `scales` is (rows, blocks)."""
    corrections = (-weight_offset * values.sum(2, np.int64)).astype(np.int32)
    parts = [values.astype(f"i{value_bytes}"), scales[..., None], corrections[..., None]]
    return np.concatenate([part.view(np.uint32) for part in parts], 2).reshape(len(values), -1)


def reference(case: Case) -> Expected:
    blocks = split_blocks(case.input)
    if "flushes_subnormals" in case.traits:
        blocks = np.where(abs(blocks) < 2.0**-126, 0, blocks)
    maxima = abs(blocks).max(2)
    is_scaled = np.isfinite(maxima) & (maxima >= _MIN_MAXIMUM)
    values = np.where(is_scaled[..., None], np.rint(blocks * (127 / maxima)[..., None]), 0)
    scales = np.where(is_scaled, maxima / 127, np.where(np.isfinite(maxima), 0, np.float32("nan")))
    return exactly(pack_activations(values, scales, case.value_bytes, case.weight_offset))


def data_ties(case: Case, random: np.random.Generator) -> None:
    case.input[...] = random.integers(-127, 127, case.input.shape) + 0.5
    case.input[:, 5::BLOCK_SIZE] = -127


def data_near_threshold(case: Case, random: np.random.Generator) -> None:
    """The rows' maxima are the float below _MIN_MAXIMUM, that value, and the float above it."""
    case.input[...] = random.uniform(-0.9, 0.9, case.input.shape) * _MIN_MAXIMUM
    maxima = np.array([1 - 2.0**-24, 1, 1 + 2.0**-23]) * _MIN_MAXIMUM
    case.input[:, 5::BLOCK_SIZE] = maxima[:, None]
