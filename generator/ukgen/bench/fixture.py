"""Loaded kernels and the floor, with buffers to time them on."""

from collections.abc import Iterable, Sequence
from typing import Any

import cffi
import numpy as np

from ukgen.bench.timing import Timer
from ukgen.build import compiler
from ukgen.model.arena import MAX_OVERREAD
from ukgen.model.kernels import Kernel, Project, Struct
from ukgen.model.nibbles import pack_values
from ukgen.reference import Array
from ukgen.render.library import Renderer
from ukgen.run.native import NativeProgram
from ukgen.run.packing import (
    allocate_aligned_bytes,
    compute_row_addresses,
    pack_struct,
    view_memory,
)
from ukgen.run.platforms import Platform
from ukgen.sweep import Point
from ukgen.verify.data import make_case
from ukgen.verify.references import Reference

_MAX_ALIGNMENT = 256  # The most that a spec may declare.


class Floor:
    """A loop that only reads the input and writes the output, on the widest vectors here."""

    def __init__(self, platform: Platform, isas: Sequence[str]) -> None:
        project = platform.project
        isa = project.isas[isas[-1]]
        renderer = Renderer(project)
        tree = {
            **renderer.render_primitives(isa),
            "floor.c": renderer.render_template("codegen/floor.c.j2", isa=isa),
        }
        sources = {"floor.c": isa.targets[platform.target.name].flags}
        objects = compiler.compile_sources(platform.toolchain, tree, sources)
        self._ffi = cffi.FFI()
        self._ffi.cdef("double floor_time(const void*, size_t, void*, size_t, uint64_t);")
        self._c: Any = self._ffi.dlopen(
            str(compiler.link_objects(platform.toolchain, objects, ["-shared"], ".so"))
        )

    def create_timer(self, source: Array, destination: Array) -> Timer:
        read, written = self._ffi.from_buffer(source), self._ffi.from_buffer(destination)
        return lambda repeats: self._c.floor_time(
            read, source.nbytes, written, destination.nbytes, repeats
        )


class BenchmarkFixture:
    def __init__(self) -> None:
        self._programs: dict[str, NativeProgram] = {}

    def load(self, platform: Platform, kernels: Sequence[Kernel]) -> None:
        program = NativeProgram(platform, kernels)
        self._programs |= dict.fromkeys(program.entries, program)

    def query_vector_lengths(self, project: Project, isas: Iterable[str]) -> dict[str, int]:
        return {
            isa.name: program.query_vector_bytes(isa)
            if (program := self._programs.get(isa.name))
            else isa.vector_bytes
            for isa in map(project.isas.__getitem__, isas)
        }

    def create_timer(self, kernel: Kernel, point: Point, buffers: SharedBuffers) -> Timer:
        return self._programs[kernel.name].bind(
            kernel, point.scalars, buffers.get_call_buffers(kernel, point)
        )


class SharedBuffers:
    """The buffers of one shape. Compared kernels share them, since addresses affect timing."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._memory: dict[object, Array] = {}

    def get_call_buffers(self, kernel: Kernel, point: Point) -> dict[str, Array]:
        case, memory = None, {}
        for argument in kernel.contract.arguments:
            name = argument.name
            if isinstance(argument, Struct):
                data = pack_struct(argument, point.scalars)
                memory[name] = np.frombuffer(data, np.uint8).copy()
            elif buffer := kernel.contract.buffers.get(name):
                # Knobs such as a packing's tile determine an input's contents.
                knobs = [point.scalars.get(knob.name) for knob in kernel.contract.knobs]
                key = name, point.layouts[name], *(knobs if buffer.role == "in" else ())
                if key not in self._memory:
                    self._memory[key] = allocate_aligned_bytes(
                        point.layouts[name].bytes + MAX_OVERREAD, _MAX_ALIGNMENT
                    )
                    if buffer.is_input:
                        case = case or make_case(kernel, point, self._reference, 0, frozenset())
                        view = view_memory(
                            self._memory[key], point.layouts[name], buffer.type.dtype()
                        )
                        view[...] = pack_values(buffer.type, getattr(case, name))
                memory[name] = rows = self._memory[key]
                if buffer.indirect:
                    shape, strides, *_ = point.layouts[name]
                    memory[name] = compute_row_addresses(rows.ctypes.data, shape, strides).astype(
                        np.uintp
                    )
        return memory


def count_bytes_moved(kernel: Kernel, point: Point) -> tuple[int, int]:
    """The bytes of a call's inputs, and of its outputs."""
    arguments = [b for b in kernel.contract.buffers.values() if b in kernel.contract.arguments]
    sizes = [(b, b.type.size * int(np.prod(point.layouts[b.name].shape))) for b in arguments]
    return sum(n for b, n in sizes if b.is_input), sum(n for b, n in sizes if b.is_output)
