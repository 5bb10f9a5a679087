"""Packs arguments in their C layout."""

import functools
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ukgen.model.kernels import Argument, Contract, Scalar, Struct
from ukgen.reference import Array
from ukgen.sweep import Layout

HOST_POINTER_SIZE = struct.calcsize("P")


def view_memory(memory: Any, layout: Layout, dtype: np.dtype[Any]) -> Array:
    if not layout.bytes:
        return np.empty(layout.shape, dtype)
    return np.ndarray(layout.shape, dtype, memory, strides=layout.strides)


def allocate_aligned_bytes(count: int, alignment: int = 64) -> Array:
    """Written once, so that no page maps to the shared zero page."""
    memory = np.full(count + alignment, 0, np.uint8)
    start = -memory.ctypes.data % alignment
    return memory[start : start + count]


def compute_row_addresses(address: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """The pointers that a kernel receives for an indirect buffer."""
    offsets = np.tensordot(strides[:-1], np.indices(shape[:-1]), 1)
    return np.asarray(address + offsets.ravel(), np.uint64)


def pack_struct(
    argument: Struct, scalars: Mapping[str, Any], pointer_size: int = HOST_POINTER_SIZE
) -> bytes:
    values = tuple(scalars[field.name] for field in argument.fields)
    types = tuple(field.type.dtype(pointer_size) for field in argument.fields)
    record = np.zeros(1, _get_struct_dtype(types))
    record[0] = values
    return record.tobytes()


@functools.cache
def _get_struct_dtype(types: tuple[np.dtype[Any], ...]) -> np.dtype[Any]:
    return np.dtype([("", each) for each in types], align=True)


def pack_arguments(contract: Contract, values: Mapping[str, Any]) -> bytes:
    """The harness's argument words. `values` has an address for each buffer and struct."""
    return b"".join(_pack_word(argument, values[argument.name]) for argument in contract.arguments)


def _pack_word(argument: Argument, value: Any) -> bytes:
    if isinstance(argument, Scalar) and argument.type.is_float:
        # C takes a half as the integer that holds its bits.
        is_half = argument.type.name == "f16"
        return struct.pack("<d", np.float16(value).view(np.uint16) if is_half else value)
    return struct.pack("<Q", int(value) % 2**64)
