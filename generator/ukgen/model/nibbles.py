"""Converts between arrays as kernels store them and as references see them.

They differ where a type has 4-bit values: memory holds two in a byte, the first in the low bits,
and a reference sees one in each int8 or uint8.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ukgen.model.elements import Element

type Array = NDArray[Any]


def get_value_dtype(element: Element) -> np.dtype[Any]:
    if element.fields:
        return np.dtype([(f.name, get_value_dtype(f.type), f.shape) for f in element.fields])
    return np.dtype(f"{element.kind}1") if element.is_packed else element.dtype()


def pack_values(element: Element, values: Array) -> Array:
    """After an odd count of 4-bit values, the unused bits are set, so that reading them shows."""
    if element.fields:
        stored = np.empty(values.shape, element.dtype())
        for field in element.fields:
            stored[field.name] = pack_values(field.type, values[field.name])
        return stored
    if not element.is_packed:
        return values
    padding = [(0, 0)] * (values.ndim - 1) + [(0, values.shape[-1] % 2)]
    nibbles = np.pad(values.astype(np.uint8) & 15, padding, constant_values=15)
    return np.asarray(nibbles[..., 0::2] | nibbles[..., 1::2] << 4)


def unpack_values(element: Element, stored: Array, shape: tuple[int, ...]) -> Array:
    """`shape` is that of the values."""
    if element.fields:
        values = np.empty(shape, get_value_dtype(element))
        for field in element.fields:
            values[field.name] = unpack_values(field.type, stored[field.name], shape + field.shape)
        return values
    if not element.is_packed:
        return stored
    high_bits = np.stack([stored << 4, stored], axis=-1).view(get_value_dtype(element))
    rows = (high_bits >> 4).reshape(*shape[:-1], 2 * math.ceil(shape[-1] / 2))
    return np.asarray(rows[..., : shape[-1]])
