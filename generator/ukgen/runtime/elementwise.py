"""Numpy functions over the schedule `elementwise`: broadcasting, reduced axes, and numbers as inputs."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ukgen.model.operators import MAX_RANK
from ukgen.runtime import arrays, options
from ukgen.runtime.arrays import Array
from ukgen.runtime.layouts import (
    SCALAR,
    Layout,
    LayoutFunction,
    OutputLayouts,
    check_axis,
    merge_axes,
)
from ukgen.runtime.library import CompiledVariant
from ukgen.runtime.options import Options
from ukgen.runtime.plan import Shape


def _is_number(value: Any) -> bool:
    """As templates/runtime/python.c decides."""
    return type(value) in (float, int) or isinstance(value, np.floating)


class ElementwiseFunction(LayoutFunction):
    """A row-wise operator reads the options `axis`, by default the last, and `keepdims`.

    `reduce_empty` takes the inputs and those options, and gives the result where the reduced axes
    have no elements.
    """

    def __init__(
        self,
        variants: Sequence[CompiledVariant],
        option_names: Sequence[str] = (),
        fixed_options: Options | None = None,
        labels: Mapping[str, str] | None = None,
        reduce_empty: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(variants, option_names, fixed_options, labels)
        self._operator, self._reduce_empty = variants[0].operator, reduce_empty
        self._outputs = [i for i, each in enumerate(self._tensors) if each.role != "in"]
        self._has_reduced_output = any(each.is_reduced for each in self._tensors)

    def _can_address(self, tensors: Mapping[int, Any]) -> bool:
        dtypes = {
            each.dtype
            for i, each in tensors.items()
            if type(each) is np.ndarray and i not in self._outputs
        }
        return not self._must_promote(dtypes) and all(
            (_is_number(each) and index not in self._outputs)
            or (type(each) is np.ndarray and not self._tensors[index].is_scalar)
            for index, each in tensors.items()
        )

    def _must_promote(self, input_dtypes: set[np.dtype[Any]]) -> bool:
        """Inputs of different float dtypes are converted to float32, unless one variant takes them."""
        if len(input_dtypes) < 2 or len(self._variants) == 1 or self._operator.is_rowwise:
            return False
        return {each.name for each in input_dtypes} <= {"float32", "float16", "bfloat16"}

    def _select_variant(self, tensors: Mapping[int, Array], given: Options) -> CompiledVariant:
        if tensors or len(self._variants) == 1:
            return super()._select_variant(tensors, given)
        return super()._select_variant({0: np.empty((), np.float32)}, given)

    def _read_axes(self, given: Options, rank: int) -> list[int]:
        if not self._operator.is_rowwise:
            return []
        axis = given.get("axis", -1)
        takes_several = (
            self._has_reduced_output and self._variants[0].dtypes[self._outputs[0]].kind != "i"
        )
        if axis is None and self._has_reduced_output:
            return list(range(rank))
        if rank == 0 and axis in (0, -1):  # As in numpy, a 0-d array counts as one element.
            return []
        listed = axis if isinstance(axis, tuple) and takes_several else (axis,)
        axes = sorted(check_axis("axis", each, rank) for each in listed)
        if len(set(axes)) < len(axes):
            raise ValueError(f"axis repeats a value: {axis}")
        return axes

    def _list_output_shapes(self, shape: Shape, axes: Sequence[int], given: Options) -> list[Shape]:
        shapes = []
        for index in self._outputs:
            keeps = self._tensors[index].keeps_axis
            if "keepdims" in self._option_names:
                keeps = given.get("keepdims", keeps)
            if not isinstance(keeps, int) or keeps not in (0, 1):
                raise TypeError(f"keepdims must be True or False, not {keeps!r}")
            reduced = axes if self._tensors[index].is_reduced else ()
            sizes = (
                1 if axis in reduced else size
                for axis, size in enumerate(shape)
                if keeps or axis not in reduced
            )
            shapes.append(tuple(sizes))
        return shapes

    def _describe_call(
        self, inputs: Mapping[int, Layout], given: Options, get_output: OutputLayouts
    ) -> tuple[list[int], list[Layout]] | None:
        for index, layout in inputs.items():
            if self._tensors[index].is_optional and layout.shape != inputs[0].shape[-1:]:
                raise ValueError(
                    f"{self._labels[index]} must have shape {inputs[0].shape[-1:]}, not {layout.shape}"
                )
        shape = self._broadcast_shapes({index: each.shape for index, each in inputs.items()})
        axes = self._read_axes(given, rank := len(shape))
        layouts = {
            i: each.expand_rank(rank)
            for i, each in inputs.items()
            if not self._tensors[i].is_scalar
        }
        for index, output_shape in zip(
            self._outputs, self._list_output_shapes(shape, axes, given), strict=True
        ):
            layouts[index] = get_output(index, output_shape)
            if len(output_shape) < rank:
                kept = iter(range(rank))
                layouts[index] = layouts[index].select_axes(
                    [None if a in axes else next(kept) for a in range(rank)]
                )
        if self._has_reduced_output and any(shape[axis] == 0 for axis in axes):
            return None
        if 0 in shape:
            return [], list(layouts.values())
        axis, merged = self._merge_reduced_axes(list(layouts.values()), axes)
        if axis is None:
            return None
        layouts = dict(zip(layouts, merged, strict=True))
        sizes = [axis] if self._operator.sizes else []
        return sizes, [layouts.get(index, SCALAR) for index in range(len(self._tensors))]

    def _merge_reduced_axes(
        self, layouts: list[Layout], axes: list[int]
    ) -> tuple[int | None, list[Layout]]:
        """The layouts with one reduced axis, and its index; None if those axes are not evenly spaced."""
        rank = len(layouts[0].shape)
        if not self._operator.is_rowwise:
            return 0, merge_axes(layouts, 0, rank) if rank > MAX_RANK else layouts
        if len(axes) == 1 and rank <= MAX_RANK:
            return axes[0], layouts
        before = [axis for axis in range(axes[-1] if axes else rank) if axis not in axes]
        after = list(range(axes[-1] + 1, rank)) if axes else []
        layouts = [each.select_axes([*before, None, *axes, *after]) for each in layouts]
        layouts = merge_axes(layouts, rank + 1 - len(after), rank + 1)
        trailing_count = len(layouts[0].shape) - (rank + 1 - len(after))
        layouts = merge_axes(layouts, len(before), len(before) + 1 + len(axes))
        if len(layouts[0].shape) != len(before) + 1 + trailing_count:
            return None, layouts
        layouts = merge_axes(layouts, 0, len(before))
        return len(layouts[0].shape) - 1 - trailing_count, layouts

    def _convert_inputs(self, arguments: Sequence[Any]) -> dict[int, Any]:
        """Arrays of one dtype. A scalar takes the dtype of the arrays."""
        inputs: dict[int, Any] = {}
        for index, (tensor, label, value) in enumerate(
            zip(self._tensors, self._labels, arguments, strict=False)
        ):
            if tensor.is_scalar:
                inputs[index] = options.check_real(label, options.to_builtin(value))
            elif tensor.role == "in" and not (value is None and tensor.is_optional):
                is_scalar = isinstance(value, int | float | np.generic) and not isinstance(
                    value, np.complexfloating | np.flexible
                )
                inputs[index] = float(value) if is_scalar else arrays.to_array(label, value)
        dtypes = {
            each.dtype.newbyteorder("=") for each in inputs.values() if type(each) is np.ndarray
        }
        common = np.dtype(np.float32) if not dtypes or self._must_promote(dtypes) else None
        for index, value in inputs.items():
            if self._tensors[index].is_scalar:
                continue
            if type(value) is float:
                found = self._select_variant(
                    {
                        i: each
                        for i, each in inputs.items()
                        if type(each) is np.ndarray and not common
                    },
                    {},
                )
                with np.errstate(over="ignore"):
                    inputs[index] = np.array(value, found.dtypes[index])
            elif common:
                inputs[index] = value.astype(common, copy=False)
        return inputs

    def _call_with_copies(self, arguments: list[Any]) -> Any:
        inputs = self._convert_inputs(arguments)
        if any(
            type(each) is np.ndarray and each is not arguments[i] for i, each in inputs.items()
        ) or any(
            type(each) is float and type(arguments[i]) is not float for i, each in inputs.items()
        ):
            return self.run(*(inputs.get(index, each) for index, each in enumerate(arguments)))
        copies = self._copy_tensors(arguments)
        if self.plan_call(*copies, *arguments[len(copies) :]):
            return self._run_copies(copies, arguments)
        return self._store_results(self._run_flattened(copies, arguments), arguments)

    def _run_flattened(self, copies: list[Any], arguments: list[Any]) -> Any:
        """For a reduction of nothing or of separate axes, and for more axes than C takes."""
        given = self._read_options(arguments)
        inputs = {
            i: each
            for i, each in enumerate(copies)
            if i not in self._outputs and type(each) is np.ndarray
        }
        shape = self._broadcast_shapes({index: each.shape for index, each in inputs.items()})
        axes = self._read_axes(given, len(shape))
        if (row_length := math.prod(shape[axis] for axis in axes)) == 0:
            if not self._reduce_empty:
                raise ValueError(
                    f"{self._name}() needs at least one element along the reduced axis"
                )
            values = (each for index, each in enumerate(copies) if index not in self._outputs)
            return self._reduce_empty(
                *values, axis=given.get("axis", -1), keepdims=given.get("keepdims", False)
            )
        order = [*(axis for axis in range(len(shape)) if axis not in axes), *axes]
        flattened = [None if index in self._outputs else each for index, each in enumerate(copies)]
        for index, array in inputs.items():
            if not self._tensors[index].is_optional:
                flattened[index] = (
                    np.broadcast_to(array, shape).transpose(order).reshape(-1, row_length)
                )
        values_by_name = zip(self._option_names, arguments[len(copies) + 1 :], strict=True)
        returned = self.run(
            *flattened,
            arguments[len(copies)],
            *(-1 if k == "axis" else v for k, v in values_by_name),
        )
        results = [
            each.reshape(expected)
            if self._tensors[index].is_reduced
            else each.reshape([shape[axis] for axis in order]).transpose(np.argsort(order)).copy()
            for index, each, expected in zip(
                self._outputs,
                returned if len(self._outputs) > 1 else [returned],
                self._list_output_shapes(shape, axes, given),
                strict=True,
            )
        ]
        return tuple(results) if len(results) > 1 else results[0]
