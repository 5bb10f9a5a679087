"""Expected outputs of record and 4-bit types, which are compared value by value."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ukgen.model.elements import Element
from ukgen.model.nibbles import unpack_values
from ukgen.reference import Array, Expected


@dataclass(frozen=True, kw_only=True)
class PackedExpected(Expected):
    """`values` only has the stored shape."""

    element: Element
    value_shape: tuple[int, ...]
    parts: Mapping[str, Expected]  # By field name, which is empty for a 4-bit buffer.

    def list_parts(self, actual: Array) -> Iterator[tuple[str, Array, Expected]]:
        values = unpack_values(self.element, actual, self.value_shape)
        for name, expected in self.parts.items():
            yield name, values[name] if name else values, expected

    def mismatches(self, actual: Array) -> Array:
        wrong = np.zeros(actual.shape, bool)
        for name, values, expected in self.list_parts(actual):
            index = np.nonzero(expected.mismatches(values))[: actual.ndim]
            wrong[*index[:-1], index[-1] // (1 if name else 2)] = True
        return wrong
