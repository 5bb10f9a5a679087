"""Checks one case of an operator: blocking, strides, threads, reuse and independence of samples."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from ukgen.model.kernels import Kernel
from ukgen.model.operators import Operator, OperatorVariant
from ukgen.operator_tests.cases import OperatorCase
from ukgen.operator_tests.program import (
    POISON,
    THREAD_COUNT,
    NoKernelError,
    OperatorFailure,
    RemoteOperator,
)
from ukgen.reference import Array
from ukgen.runtime.layouts import Layout, create_dense_layout
from ukgen.verify.diagnosis import describe_mismatch

_GAP = 3  # Elements between strided rows.

type Arrays = dict[str, Array]
type Shapes = Mapping[str, tuple[int, ...]]


class CaseChecker:
    def __init__(
        self,
        remote: RemoteOperator,
        operator: Operator,
        variant: OperatorVariant,
        case: OperatorCase,
    ) -> None:
        self._remote, self._operator, self._case = remote, operator, case
        self._dtypes = [np.dtype(each.dtype()) for each in variant.elements]
        self.step = "blocking"

    def run_checks(self, find_kernel: Callable[[str], tuple[Kernel, frozenset[str]]]) -> str:
        """Returns the name of the kernel that ran. `step` names a check that raises."""
        operator, sizes = self._operator, dict(self._case.sizes)
        kernel_name, shapes = self._find_shapes(sizes)
        inputs, expected = self._case.make_data(*find_kernel(kernel_name), shapes)

        def check_values(outputs: Arrays) -> None:
            for name, actual in outputs.items():
                if (
                    actual.shape != expected[name].values.shape
                    and actual.size * expected[name].values.size != 1
                ):
                    raise OperatorFailure(
                        f"{name} has shape {actual.shape}; expected {expected[name].values.shape}"
                    )
                if expected[name].mismatches(actual).any():
                    raise OperatorFailure(describe_mismatch(name, actual, expected[name]))

        check_values(first := self._run_operator(sizes, inputs))
        if operator.schedule.has_layouts:
            self.step = "transposed"
            for name in shapes:
                check_values(self._run_operator(sizes, inputs, transposed_name=name))
        if operator.stride_names or operator.schedule.has_layouts:
            self.step = "strides"
            try:
                check_values(self._run_operator(sizes, inputs, THREAD_COUNT, _GAP))
            except NoKernelError:
                if not operator.uses_rows_schedule:  # A family may require dense rows.
                    raise
        if operator.schedule.has_layouts:
            self.step = "one sample alone"
            self._check_last_sample(sizes, inputs, first)
        elif not operator.uses_rows_schedule:
            self.step = "one sample alone"
            alone = self._run_operator(
                sizes | {str(operator.tensors[0].axis_names[0]): 1},
                {k: v[-1:] for k, v in inputs.items()},
            )
            _check_same_bits(alone, {name: each[-1:] for name, each in first.items()})
        self.step = "threads and reuse"
        _check_same_bits(self._run_operator(sizes, inputs, THREAD_COUNT), first)
        if any(each.in_place for each in operator.tensors):
            self.step = "in place"
            check_values(self._run_operator(sizes, inputs, THREAD_COUNT, in_place=True))
        return kernel_name

    def _check_last_sample(self, sizes: Mapping[str, int], inputs: Arrays, outputs: Arrays) -> None:
        """For a schedule with layouts. Samples lie along the first axis that is not reduced."""
        axis, rank = int(sizes.get("axis") == 0), max(map(len, self._case.shapes.values()))
        # Two columns, since a lone one is reduced as a row.
        last = (*[slice(None)] * axis, slice(-1 - axis, None))
        inputs, outputs = (
            {k: v[last] if v.ndim == rank else v for k, v in each.items()}
            for each in (inputs, outputs)
        )
        shapes = {name: each.shape for name, each in (inputs | outputs).items()}
        _check_same_bits(self._run_operator(sizes, inputs, shapes=shapes), outputs)

    def _find_shapes(self, sizes: Mapping[str, int]) -> tuple[str, Shapes]:
        """The selected kernel and the shapes of the tensors, from a dense reshape."""
        if shapes := self._case.shapes:
            layouts = (create_dense_layout(shapes[each.name]) for each in self._operator.tensors)
            words = [*sizes.values(), *(word for each in layouts for word in each.list_words())]
            return self._remote.reshape(words, 1)[0], shapes
        tensors, strides = self._operator.tensors, dict.fromkeys(self._operator.stride_names, 0)
        values = {**self._case.scalars, **sizes}
        for tensor in tensors:
            for axis, name in enumerate(tensor.strides):
                if name:
                    strides[name] = max(
                        1, math.prod(size(values) for size in tensor.shape[axis + 1 :])
                    )
        kernel_name, reported = self._remote.reshape(
            [(strides | {**sizes})[name] for name in self._operator.sizes], 1
        )
        return kernel_name, {
            t.name: tuple(map(int, shape[: len(t.shape)]))
            for t, shape in zip(tensors, reported, strict=False)
        }

    def _run_operator(
        self,
        sizes: Mapping[str, int],
        inputs: Arrays,
        thread_count: int = 1,
        gap: int = 0,
        *,
        in_place: bool = False,
        transposed_name: str | None = None,
        shapes: Shapes | None = None,
    ) -> Arrays:
        tensors, shapes = self._operator.tensors, shapes or self._find_shapes(sizes)[1]
        has_layouts = self._operator.schedule.has_layouts
        arguments, images, all_strides, layout_words = dict(sizes), [], [], []
        for tensor, dtype in zip(tensors, self._dtypes, strict=True):
            shape, element_count = shapes[tensor.name], 1
            strides = [0] * len(shape)
            axes = list(range(len(shape)))
            for axis in axes if tensor.name == transposed_name else axes[::-1]:
                if has_layouts:
                    element_count += gap * (axis < len(shape) - 1)
                elif name := tensor.strides[axis]:
                    arguments[name] = element_count = max(1, element_count + gap)
                strides[axis] = element_count * dtype.itemsize
                element_count *= shape[axis]
            if has_layouts:
                layout_words += Layout(
                    shape, tuple(each // dtype.itemsize for each in strides)
                ).list_words()
            span = dtype.itemsize + sum(
                (n - 1) * step for n, step in zip(shape, strides, strict=True)
            )
            images.append(bytearray([POISON]) * (span if all(shape) else 0))
            all_strides.append(strides)

        def view_tensor(index: int, image: bytearray) -> Array:
            shape, dtype = shapes[tensors[index].name], self._dtypes[index]
            return (
                np.ndarray(shape, dtype, image, strides=all_strides[index])
                if image
                else np.empty(shape, dtype)
            )

        names = [each.name for each in tensors]
        for name, array in inputs.items():
            view_tensor(names.index(name), images[names.index(name)])[...] = array
        aliases = {
            index: names.index(t.in_place)
            for index, t in enumerate(tensors)
            if in_place and t.in_place in names
        }
        omitted = [
            index for index, t in enumerate(tensors) if t.is_optional and t.name not in inputs
        ]
        aliases = {
            k: v
            for k, v in aliases.items()
            if len(images[k]) == len(images[v]) and v not in omitted
        }
        self._remote.reshape(
            [*(arguments[name] for name in self._operator.sizes), *layout_words], thread_count
        )
        outputs = {}
        for index, after in enumerate(
            map(bytearray, self._remote.run(list(map(bytes, images)), aliases, omitted))
        ):
            if tensors[index].role != "in":
                outputs[names[index]] = view_tensor(index, after).copy()
                view_tensor(index, after)[...] = view_tensor(index, images[index])
            if after != images[index] and index not in aliases.values():
                description = (
                    "changed its input" if tensors[index].role == "in" else "wrote into a gap of"
                )
                raise OperatorFailure(f"{description} `{names[index]}`")
        return outputs


def _check_same_bits(outputs: Arrays, expected: Arrays) -> None:
    for name, actual in outputs.items():
        bits, expected_bits = (each.view(f"u{each.itemsize}") for each in (actual, expected[name]))
        if (differs := bits != expected_bits).any():
            index = tuple(map(int, np.argwhere(differs)[0]))
            raise OperatorFailure(
                f"{name}{list(index)} is {actual[index]}; the first run gave {expected[name][index]}"
            )
