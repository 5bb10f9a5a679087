"""Numpy functions over operators whose reshape takes each tensor's shape and strides."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ukgen.model.operators import MAX_RANK
from ukgen.runtime import arrays
from ukgen.runtime.arrays import Array
from ukgen.runtime.attributes import Scalars
from ukgen.runtime.function import Function
from ukgen.runtime.library import CompiledVariant
from ukgen.runtime.options import Options
from ukgen.runtime.plan import Plan, PlannedTensor, Shape, create_plan, find_allowed_aliases


class Layout(NamedTuple):
    shape: Shape
    strides: Shape  # In elements.

    def select_axes(self, axes: Sequence[int | None]) -> Layout:
        """None inserts an axis of size 1."""
        return Layout(
            tuple(1 if axis is None else self.shape[axis] for axis in axes),
            tuple(0 if axis is None else self.strides[axis] for axis in axes),
        )

    def expand_rank(self, rank: int) -> Layout:
        extra_count = rank - len(self.shape)
        return Layout((1,) * extra_count + self.shape, (0,) * extra_count + self.strides)

    def list_words(self) -> list[int]:
        """The fields of a uk_tensor_layout."""
        padding = (0,) * (MAX_RANK - len(self.shape))
        return [len(self.shape), *self.shape, *padding, *self.strides, *padding]


SCALAR = Layout((), ())
# From a tensor's index and the shape that it must have, the layout of that output.
type OutputLayouts = Callable[[int, Shape], Layout]


def create_dense_layout(shape: Shape) -> Layout:
    return Layout(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))


def merge_axes(layouts: Sequence[Layout], start: int, stop: int) -> list[Layout]:
    """Merges the adjacent axes from `start` to `stop` that are one axis in all these layouts of one rank."""
    shapes = [list(each.shape) for each in layouts]
    strides = [list(each.strides) for each in layouts]
    for axis in range(stop - 1, start, -1):
        outer, inner = ([shape[each] for shape in shapes] for each in (axis - 1, axis))
        if (
            {*outer} == {1}
            or {*inner} == {1}
            or (
                [size == 1 for size in outer] == [size == 1 for size in inner]
                and all(
                    size == 1 or steps[axis - 1] == steps[axis] * size
                    for size, steps in zip(inner, strides, strict=True)
                )
            )
        ):
            for shape, steps in zip(shapes, strides, strict=True):
                steps[axis - 1 : axis + 1] = [steps[axis if shape[axis] > 1 else axis - 1]]
                shape[axis - 1 : axis + 1] = [shape[axis - 1] * shape[axis]]
    return [
        Layout(tuple(shape), tuple(steps)) for shape, steps in zip(shapes, strides, strict=True)
    ]


def read_layout(array: Array, *, is_output: bool) -> Layout | None:
    """None if C cannot address the array."""
    if not (
        array.flags.aligned and array.dtype.isnative and (array.flags.writeable or not is_output)
    ):
        return None
    if array.flags.c_contiguous:
        return create_dense_layout(array.shape)
    strides = [stride * (size > 1) for size, stride in zip(array.shape, array.strides, strict=True)]
    span_bytes = array.itemsize
    for stride, size in sorted(zip(strides, array.shape, strict=True)):
        if (
            stride < 0
            or stride % array.itemsize
            or (is_output and size > 1 and stride < span_bytes)
        ):
            return None
        span_bytes += stride * (size - 1)
    return Layout(array.shape, tuple(stride // array.itemsize for stride in strides))


class LayoutFunction(Function):
    """A subclass gives the rule from its inputs' shapes to its outputs' and to the operator's layouts."""

    def _describe_call(
        self, inputs: Mapping[int, Layout], given: Options, get_output: OutputLayouts
    ) -> tuple[list[int], list[Layout]] | None:
        """The operator's sizes and layouts. None if `_call_with_copies` must make the call."""
        raise NotImplementedError

    def _get_output_dtype(
        self, variant: CompiledVariant, index: int, given: Mapping[int, Array]
    ) -> np.dtype[Any]:
        return variant.dtypes[index]

    def _build_plan(
        self, tensors: Mapping[int, Any], given: Options, thread_count: int
    ) -> Plan | None:
        # A number is passed as one float32.
        given_arrays = {i: each for i, each in tensors.items() if type(each) is np.ndarray}
        layouts = dict.fromkeys(tensors, SCALAR)
        for index, array in given_arrays.items():
            if not (layout := read_layout(array, is_output=self._tensors[index].role != "in")):
                return None
            layouts[index] = layout
        variant = self._select_variant(given_arrays, given)
        if any(variant.dtypes[index] != np.float32 for index in tensors.keys() - given_arrays):
            return None

        def get_output(index: int, shape: Shape) -> Layout:
            layout = layouts.setdefault(index, create_dense_layout(shape))
            if layout.shape != shape:
                raise ValueError(
                    f"{self._labels[index]} must have shape {shape}, not {layout.shape}"
                )
            return layout

        inputs = {i: each for i, each in layouts.items() if self._tensors[i].role == "in"}
        if not (description := self._describe_call(inputs, given, get_output)):
            return None
        sizes, passed = description
        if any(len(each.shape) > MAX_RANK for each in passed):
            return None
        handle = self._create_operator(
            variant,
            given,
            Scalars(
                variant.operator, {name: value for name, value in given.items() if name != "axis"}
            ),
        )
        workspace_bytes: int | None = 0
        if any(0 in each.shape for each in passed):
            handle = None
        else:
            words = [*sizes, *(word for each in passed for word in each.list_words())]
            workspace_bytes = variant.reshape_operator(handle, words, thread_count)
        if workspace_bytes is None:
            shapes = " and ".join(
                f"{self._labels[i]} of shape {each.shape}" for i, each in inputs.items()
            )
            raise ValueError(f"{self._name}() rejects {shapes}: no kernel accepts these sizes")
        planned = []
        for index in range(len(self._tensors)):
            shape, dtype = (
                layouts.get(index, SCALAR).shape,
                self._get_output_dtype(variant, index, given_arrays),
            )
            span_bytes = arrays.count_span_bytes(given_arrays.get(index), shape, dtype.itemsize)
            aliases = find_allowed_aliases(variant.operator, given_arrays, index)
            planned.append(PlannedTensor(shape, dtype, span_bytes * (index in layouts), aliases))
        referents = given, [each.dtype for each in given_arrays.values()]
        return create_plan(variant, handle, thread_count, workspace_bytes, planned, referents)

    def _broadcast_shapes(self, shapes: Mapping[int, Shape]) -> Shape:
        """Unlike numpy's function, this takes any rank."""
        result = [1] * max(map(len, shapes.values()))
        for shape in shapes.values():
            for axis, size in enumerate(shape, len(result) - len(shape)):
                if size != 1 and result[axis] not in (1, size):
                    names = (f"{self._labels[index]} {each}" for index, each in shapes.items())
                    raise ValueError(
                        f"the shapes of {' and '.join(names)} cannot be broadcast together"
                    )
                result[axis] = result[axis] if size == 1 else size
        return tuple(result)


def check_axis(name: str, axis: Any, rank: int) -> int:
    if isinstance(axis, bool) or not isinstance(axis, int):
        raise TypeError(f"{name} must be an integer, not {axis!r}")
    if not -rank <= axis < rank:
        raise np.exceptions.AxisError(axis, rank)
    return axis % rank
