"""The types that buffers, arguments and vector lanes hold."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any

lazy import ml_dtypes
lazy import numpy as np


@dataclass(frozen=True)
class RecordField:
    name: str
    type: Element
    count: int | None  # Of its values, if it is an array.
    range: tuple[float, ...]  # The minimum and maximum of the test data, if limited.
    finite: bool
    doc: str = field(compare=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.count,) if self.count else ()

    @property
    def stored_count(self) -> int | None:
        """The length of its C array."""
        return self.count and self.count // (2 if self.type.is_packed else 1)


@dataclass(frozen=True)
class Element:
    name: str
    c: str
    kind: str  # The numpy kind: f, i or u, or V for a record.
    size: int  # In bytes; 0 for the width of a pointer.
    is_packed: bool = False  # Its byte holds two 4-bit values.
    fields: tuple[RecordField, ...] = ()
    doc: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def has_floats(self) -> bool:
        return self.is_float or any(each.type.is_float for each in self.fields)

    @property
    def alignment(self) -> int:
        return max((each.type.size for each in self.fields), default=self.size)

    @property
    def lowest(self) -> float:
        if self.is_float:
            return -math.inf
        return -self.highest - 1 if self.kind == "i" else 0

    @property
    def highest(self) -> float:
        if self.is_float:
            return math.inf
        if self.fields:
            raise TypeError(f"the record {self.name} has no limits")
        bit_count = 4 if self.is_packed else 8 * (self.size or 4)
        return (1 << (bit_count - (self.kind == "i"))) - 1

    @property
    def lane(self) -> str:
        """The suffix of the primitives on vectors of this type. Integer lanes have no sign."""
        return self.name if self.is_float else f"i{8 * self.size}"

    @property
    def vector(self) -> str:
        return f"v{self.lane}"

    @property
    def lanes(self) -> str:
        """The C macro for the number of these elements in a vector."""
        return f"LANES_{8 * self.size}"

    def dtype(self, pointer_size: int = 8) -> np.dtype[Any]:
        """Of its memory. For 4-bit values that is their byte."""
        return _build_dtype(self, pointer_size)


@functools.cache
def _build_dtype(element: Element, pointer_size: int) -> np.dtype[Any]:
    if element.fields:
        return np.dtype([(f.name, f.type.dtype(), f.stored_count or ()) for f in element.fields])
    if element.name == "bf16":
        dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return dtype
    code: str = "u1" if element.is_packed else f"{element.kind}{element.size or pointer_size}"
    return np.dtype(code)


ELEMENTS = {
    element.name: element
    for element in (
        Element("f16", "uint16_t", "f", 2),
        Element("f32", "float", "f", 4),
        Element("f64", "double", "f", 8),
        *(Element(f"u{bits}", f"uint{bits}_t", "u", bits // 8) for bits in (8, 16, 32, 64)),
        *(Element(f"s{bits}", f"int{bits}_t", "i", bits // 8) for bits in (8, 16, 32, 64)),
        Element("size", "size_t", "u", 0),
        Element("offset", "ptrdiff_t", "i", 0),
    )
}
# For buffers only. Their names are not reserved, since specs of format 1 may use them as words.
STORAGE_ELEMENTS = {
    element.name: element
    for element in (
        Element("bf16", "uint16_t", "f", 2),
        Element("u4", "uint8_t", "u", 1, is_packed=True),
        Element("s4", "uint8_t", "i", 1, is_packed=True),
    )
}
