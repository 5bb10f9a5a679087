"""Reshapes a C operator for the layouts of some arrays, and describes the result to python.c."""

import ctypes
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ukgen.model.operators import Operator
from ukgen.runtime import arrays, library
from ukgen.runtime.arrays import Array
from ukgen.runtime.attributes import Scalars

type Shape = tuple[int, ...]

_CACHE_LINE_BYTES = 64
# From this size on, vectors that cross cache lines cost more than the microsecond that aligning takes.
_MIN_ALIGNED_BYTES = 256 << 10


class Plan(NamedTuple):
    """templates/runtime/python.c reads the first two fields."""

    descriptor_address: int
    output_allocators: tuple[Callable[[], Array], ...]
    variant: library.CompiledVariant
    handle: Any  # The C operator, or None if there is no work.
    referents: object  # Objects whose addresses are in the descriptor or the key.


class PlannedTensor(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]
    span_bytes: int
    allowed_aliases: int  # A bit for each tensor that may start at the same address.


def _allocate_aligned(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """numpy aligns only to 16 bytes."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + _CACHE_LINE_BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    return np.ndarray(shape, dtype, memory, -address % _CACHE_LINE_BYTES)


def create_plan(
    variant: library.CompiledVariant,
    handle: Any,
    thread_count: int,
    workspace_bytes: int,
    tensors: Sequence[PlannedTensor],
    referents: object,
) -> Plan:
    """`handle` is the reshaped operator, or None if there is no work."""
    fields = [
        variant.run_address,
        variant.get_address(handle) if handle else 0,
        library.get_thread_pool(thread_count),
        workspace_bytes,
    ]
    allocators = []
    for model, tensor in zip(variant.operator.tensors, tensors, strict=True):
        fields += tensor.span_bytes, model.role != "in", tensor.allowed_aliases
        if model.role != "in":
            allocate = _allocate_aligned if tensor.span_bytes >= _MIN_ALIGNED_BYTES else np.empty
            allocators.append(functools.partial(allocate, tensor.shape, tensor.dtype))
    descriptor = (ctypes.c_size_t * len(fields))(*fields)
    return Plan(
        ctypes.addressof(descriptor), tuple(allocators), variant, handle, (descriptor, referents)
    )


def find_allowed_aliases(operator: Operator, given: Mapping[int, Array], index: int) -> int:
    """A bit for each input that the output at `index` may be. An elementwise kernel treats them all alike."""
    declared, output = operator.tensors[index].in_place, given.get(index)
    if output is None or not declared:
        return 0
    allows_any = operator.schedule.name == "elementwise" and not operator.is_rowwise
    return sum(
        1 << other
        for other, array in given.items()
        if (
            operator.tensors[other].name == declared
            or (allows_any and operator.tensors[other].role == "in")
        )
        and array.strides == output.strides
        and (
            not operator.schedule.has_layouts
            or (array.shape, array.itemsize) == (output.shape, output.itemsize)
        )
    )


class PlanBuilder:
    def __init__(
        self,
        variant: library.CompiledVariant,
        tensors: Mapping[int, Array],
        labels: Sequence[str],
        scalars: Scalars,
    ) -> None:
        """`tensors` has the arrays that the caller gave, by index."""
        self._variant, self._operator = variant, variant.operator
        self._arrays, self._labels, self._scalars = tensors, labels, scalars
        self._strides = dict.fromkeys(self._operator.stride_names, 0)
        self._flattened_shape: Shape | None = None

    def read_layouts(self) -> bool:
        """Takes sizes and strides from the arrays, inputs first. False if C cannot address one."""
        operator = self._operator
        for index in sorted(self._arrays, key=lambda index: operator.tensors[index].role == "out"):
            array, tensor = self._arrays[index], operator.tensors[index]
            groups = arrays.group_axes(self._labels[index], array, tensor, operator.flattened_size)
            if (strides := arrays.find_strides(array, tensor, groups)) is None:
                return False
            self._strides |= strides
            for name, axes in zip(tensor.axis_names, groups, strict=True):
                shape = array.shape[axes.start : axes.stop]
                if name and name in operator.sizes:
                    self._scalars.setdefault(name, math.prod(shape))
                if name == operator.flattened_size and self._flattened_shape is None:
                    self._flattened_shape = shape
        return True

    def build_plan(self, handle: Any, thread_count: int, referents: object) -> Plan:
        operator, variant = self._operator, self._variant
        sizes = {
            k: self._strides[k] if k in self._strides else self._scalars[k] for k in operator.sizes
        }
        # C refuses empty work, so such a size is 1 there, and C still gives the other axes.
        outputs = [each for each in operator.tensors if each.role != "in"]
        empty_sizes = {k for k in sizes if not sizes[k] and all(k in t.axis_names for t in outputs)}
        workspace_bytes = variant.reshape_operator(
            handle, list((sizes | dict.fromkeys(empty_sizes, 1)).values()), thread_count
        )
        if workspace_bytes is None:
            shapes = (f"{self._labels[i]} of shape {a.shape}" for i, a in self._arrays.items())
            reason = operator.errors.get("reshape", "no kernel accepts these sizes and scalars")
            raise ValueError(
                f"{variant.model.function}() rejects {' and '.join(shapes) or sizes}: {reason}"
            )
        tensors = []
        for index, (tensor, dtype) in enumerate(zip(operator.tensors, variant.dtypes, strict=True)):
            shape = self._check_shape(handle, index, empty_sizes)
            array = self._arrays.get(index)
            is_omitted = tensor.is_optional and array is None
            span_bytes = 0 if is_omitted else arrays.count_span_bytes(array, shape, dtype.itemsize)
            aliases = find_allowed_aliases(operator, self._arrays, index)
            tensors.append(PlannedTensor(shape, dtype, span_bytes, aliases))
        return create_plan(
            variant,
            None if empty_sizes else handle,
            thread_count,
            workspace_bytes,
            tensors,
            referents,
        )

    def _check_shape(self, handle: Any, index: int, empty_sizes: set[str]) -> Shape:
        """The numpy shape that C gives the tensor, which its array must have."""
        shape: Shape = ()
        flattened_shape = self._flattened_shape
        tensor = self._operator.tensors[index]
        for axis, (name, formula) in enumerate(zip(tensor.axis_names, tensor.shape, strict=True)):
            if formula.names & empty_sizes:
                size = formula({each: self._scalars[each] for each in formula.names})
            else:
                size = self._variant.get_function("get_size")(handle, index, axis)
            if (
                name
                and name == self._operator.flattened_size
                and flattened_shape is not None
                and math.prod(flattened_shape) == size
            ):
                shape += flattened_shape
            else:
                shape += (size,)
        if index in self._arrays and self._arrays[index].shape != shape:
            raise ValueError(
                f"{self._labels[index]} must have shape {shape}, not {self._arrays[index].shape}"
            )
        return shape
