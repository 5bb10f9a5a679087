"""Calls any project's kernels on numpy arrays."""

import math
import numbers
import os
from pathlib import Path
from typing import Any

import numpy as np

from ukgen.dispatch.selection import restrict_project
from ukgen.model.errors import SourceLocation, UkgenError, format_unknown_name
from ukgen.model.expression import Expression
from ukgen.model.kernels import Buffer, Kernel, Struct
from ukgen.model.layout import BUILT_IN, find_root
from ukgen.reference import Array
from ukgen.render.library import Renderer
from ukgen.run.native import NativeProgram
from ukgen.run.packing import (
    allocate_aligned_bytes,
    compute_row_addresses,
    pack_struct,
    view_memory,
)
from ukgen.run.platforms import HOST, Platform
from ukgen.spec.project import load_project
from ukgen.sweep import Layout, Point, Sweeps


def load(name: str, project: str | os.PathLike[str] | None = None) -> LoadedKernel:
    """Builds one kernel for this CPU. `project` defaults to the nearest one, or the built-in library."""
    root = find_root(Path(project or ".").resolve())
    if project and not root:
        raise UkgenError(f"{project} is not in a ukgen project.")
    whole = load_project(root or BUILT_IN)
    kernels = {kernel.name: kernel for kernel in whole.kernels}
    if name not in kernels:
        raise UkgenError(format_unknown_name("kernel", name, kernels))
    kernel = kernels[name]
    platform = Platform(whole, Renderer(restrict_project(whole, [kernel])).render_library(), HOST)
    if kernel.target not in (None, platform.target.name):
        raise UkgenError(f"{name} is for {kernel.target}, and this CPU is {platform.target.name}.")
    if kernel.isa.name not in platform.native_isas:
        raise UkgenError(f"{name} needs {kernel.isa}, which this CPU lacks.")
    return LoadedKernel(kernel, NativeProgram(platform, [kernel]))


class LoadedKernel:
    """Takes the spec's buffers, scalars and struct fields by name; input buffers also in order.

    Sizes and strides come from the arrays. Outputs that are not given are made, and all are returned.
    """

    def __init__(self, kernel: Kernel, program: NativeProgram) -> None:
        self._kernel, self._program = kernel, program
        contract = kernel.contract
        self._sweeps = Sweeps(kernel, program.query_vector_bytes(kernel.isa))
        self._buffers = {a.name: a for a in contract.arguments if isinstance(a, Buffer)}
        knobs = contract.knob_names
        self._scalars = {
            name: scalar for name, scalar in contract.scalars.items() if name not in knobs
        }

    def __call__(self, *inputs: Array, **named: Any) -> Array | tuple[Array, ...]:
        order = [name for name, buffer in self._buffers.items() if buffer.is_input]
        if len(inputs) > len(order) or named.keys() & set(order[: len(inputs)]):
            raise TypeError(
                f"{self._kernel.name} takes these inputs, once each: {', '.join(order)}"
            )
        named |= zip(order, inputs, strict=False)
        known = [*self._buffers, *(name for name, scalar in self._scalars.items() if scalar.value)]
        for name in named.keys() - set(known):
            raise TypeError(format_unknown_name("argument", name, known))
        arrays = {
            name: self._check_array(self._buffers[name], named.pop(name))
            for name in known[: len(self._buffers)]
            if name in named
        }
        point = self._make_point(arrays, named, order)
        for name, buffer in self._buffers.items():
            layout = point.layouts[name]
            if name not in arrays:
                arrays[name] = _allocate_array(buffer, layout)
            elif arrays[name].shape != layout.shape:
                raise ValueError(f"{name} must have shape {layout.shape}, not {arrays[name].shape}")
            elif buffer.indirect:
                if layout.shape[-1] > 1 and arrays[name].strides[-1] != buffer.type.size:
                    raise ValueError(f"{name} must have dense rows; use np.ascontiguousarray")
            elif not _has_layout(arrays[name], layout):
                raise ValueError(
                    f"{name} must have strides {layout.strides}; use np.ascontiguousarray"
                )
        self._check_overlap(arrays)
        self._call_kernel(point, arrays)
        outputs = tuple(arrays[name] for name, buffer in self._buffers.items() if buffer.is_output)
        return outputs if len(outputs) > 1 else outputs[0]

    def _check_array(self, buffer: Buffer, array: Any) -> Array:
        name, dtype = buffer.name, buffer.type.dtype()
        if not isinstance(array, np.ndarray) or array.dtype != dtype:
            raise TypeError(
                f"{name} must be an array of {dtype}, not {getattr(array, 'dtype', type(array).__name__)}"
            )
        if array.ndim != len(buffer.shape):
            raise ValueError(
                f"{name} must have shape [{', '.join(size.text for size in buffer.shape)}], not {array.shape}"
            )
        if not array.flags.aligned or (buffer.role != "in" and not array.flags.writeable):
            raise ValueError(
                f"{name} must be aligned{'' if buffer.role == 'in' else ' and writable'}"
            )
        row_strides = array.strides[:-1] if buffer.indirect else ()
        if any(each % buffer.alignment for each in (array.ctypes.data, *row_strides)):
            raise ValueError(f"{name} must be aligned to {buffer.alignment} bytes")
        return array

    def _make_point(
        self, arrays: dict[str, Array], scalars: dict[str, Any], inputs: list[str]
    ) -> Point:
        settings: dict[str, Any] = {}
        for name, value in scalars.items():
            kind = self._scalars[name].type
            if not isinstance(value, numbers.Real if kind.is_float else numbers.Integral):
                raise TypeError(
                    f"{name} must be a {'real' if kind.is_float else 'whole'} number, not {value!r}"
                )
            settings[name] = float(value) if kind.is_float else int(value)  # type: ignore[call-overload]
            if not kind.is_float and not kind.lowest <= settings[name] <= kind.highest:
                raise ValueError(
                    f"{name} must be from {kind.lowest} to {kind.highest}, not {value}"
                )
        even_counts = {}
        for name, array in arrays.items():
            buffer = self._buffers[name]
            for size, extent in zip(buffer.shape, array.shape, strict=True):
                if size.text in self._scalars:
                    settings.setdefault(size.text, extent)
            # Unless it is given or another buffer has it, a count of 4-bit values is even.
            if buffer.value_count and buffer.value_count.text in self._scalars:
                even_counts[buffer.value_count.text] = 2 * array.shape[-1]
            for axis, stride in enumerate(buffer.strides):
                inner = array.shape[axis + 1] * array.strides[axis + 1]
                if array.shape[axis] > 1 and array.strides[axis] >= max(
                    inner, math.prod(array.shape[axis + 1 :]) * array.itemsize
                ):
                    settings[stride] = array.strides[axis]
        settings = even_counts | settings
        needed = [*inputs, *(name for name, scalar in self._scalars.items() if scalar.value)]
        if missing := [
            name for name in needed if name not in {*arrays, *settings, *self._kernel.constants}
        ]:
            raise TypeError(f"{self._kernel.name} needs {', '.join(missing)}")
        settings = {
            name: Expression.parse(value, SourceLocation("call", 1))
            for name, value in settings.items()
        }
        try:
            if not (point := self._sweeps.make_point(settings)):
                raise ValueError(
                    f"{self._kernel.name} requires {self._sweeps.get_violated_constraint(settings)}"
                )
        except UkgenError as error:
            raise ValueError(str(error).removeprefix("call:1: ")) from None
        return point

    def _check_overlap(self, arrays: dict[str, Array]) -> None:
        for name, buffer in self._buffers.items():
            for other, array in arrays.items() if buffer.role != "in" else ():
                same = (
                    array.ctypes.data == arrays[name].ctypes.data
                    and array.strides == arrays[name].strides
                )
                allowed = other == name or (same and other == buffer.in_place)
                if not allowed and np.shares_memory(array, arrays[name]):
                    raise ValueError(f"{name} must not share memory with {other}")

    def _call_kernel(self, point: Point, arrays: dict[str, Array]) -> None:
        memory, overread = dict(arrays), self._kernel.overread
        for argument in self._kernel.contract.arguments:
            name = argument.name
            if isinstance(argument, Struct):
                memory[name] = np.frombuffer(pack_struct(argument, point.scalars), np.uint8).copy()
            elif isinstance(argument, Buffer) and argument.is_input and overread:
                memory[name] = _allocate_array(argument, point.layouts[name], overread)
                memory[name][...] = arrays[name]
        pointers = {
            name: compute_row_addresses(each.ctypes.data, each.shape, each.strides).astype(np.uintp)
            for name, each in memory.items()
            if name in self._buffers and self._buffers[name].indirect
        }
        self._program.bind(self._kernel, point.scalars, memory | pointers)(1)
        for name, buffer in self._buffers.items():
            if buffer.role == "inout" and overread:
                arrays[name][...] = memory[name]


def _allocate_array(buffer: Buffer, layout: Layout, padding_bytes: int = 0) -> Array:
    memory = allocate_aligned_bytes(layout.bytes + padding_bytes, buffer.alignment)
    return view_memory(memory, layout, buffer.type.dtype())


def _has_layout(array: Array, layout: Layout) -> bool:
    axes = zip(array.shape, array.strides, layout.strides, strict=True)
    return not array.size or all(size == 1 or stride == expected for size, stride, expected in axes)
