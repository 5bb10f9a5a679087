"""Kernels loaded into this process through cffi."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cffi

from ukgen.model import arena
from ukgen.model.kernels import Kernel
from ukgen.model.machines import Isa
from ukgen.reference import Array
from ukgen.run.packing import pack_arguments
from ukgen.run.platforms import Platform


class NativeProgram:
    def __init__(self, platform: Platform, kernels: Sequence[Kernel]) -> None:
        program = platform.link(kernels, platform.list_machines(kernels[0].isa)[0].server)
        self._ffi = cffi.FFI()
        self._ffi.cdef(
            "int64_t harness_call(const void*); double harness_time(const void*, uint64_t);"
        )
        self._c: Any = self._ffi.dlopen(str(program.path))
        self.entries = program.entries

    def query_vector_bytes(self, isa: Isa) -> int:
        entry = self.entries.get(isa.name)
        return (
            isa.vector_bytes
            if entry is None
            else self._c.harness_call(arena.REQUEST.pack(entry, 0))
        )

    def bind(
        self, kernel: Kernel, scalars: Mapping[str, Any], memory: Mapping[str, Array]
    ) -> Callable[[int], float]:
        """A function that repeats this call in C, and returns the elapsed seconds."""
        addresses = {name: array.ctypes.data for name, array in memory.items()}
        arguments = pack_arguments(kernel.contract, {**scalars, **addresses})
        request = arena.REQUEST.pack(self.entries[kernel.name], 0) + arguments

        def call(repeat_count: int, _keep_alive: object = memory) -> float:
            return float(self._c.harness_time(request, repeat_count))

        return call
