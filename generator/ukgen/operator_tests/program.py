"""Links operators with the harness, and drives their life cycle in its process."""

import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from ukgen.build import compiler
from ukgen.model import arena
from ukgen.model.machines import Isa
from ukgen.model.operators import MAX_RANK, MAX_TENSORS, Operator
from ukgen.reference import Array
from ukgen.render.library import Renderer
from ukgen.render.operators import OperatorCode
from ukgen.run.harness import render_harness
from ukgen.run.platforms import Machine, Platform
from ukgen.run.runner import Runner

THREAD_COUNT = 3
TIMEOUT_SECONDS = 100
POISON = 0x7B
_UNSUPPORTED_HARDWARE = 3
_ENTRIES = ("create_operator", "reshape_operator", "run_operator")
# The last slot holds the heap, then array attributes, and ends with the workspace.
_LAST_SLOT = (arena.SLOTS - 1) * arena.PITCH
_LAYOUT = SimpleNamespace(
    TEXT=8 << 10,
    PARAMETERS=16 << 10,
    WORDS_PER_ATTRIBUTE=16,
    HEAP=_LAST_SLOT,
    ARRAYS=_LAST_SLOT + arena.SLOT // 3,
)


class OperatorFailure(Exception):
    """An operator refused a valid call, or gave a wrong result."""


class NoKernelError(OperatorFailure):
    """No kernel for this CPU accepts the call."""


def link_operators(platform: Platform, operators: Sequence[Operator], machine: Machine) -> str:
    project, is_hosted = platform.project, machine.server.hosted
    codes = [OperatorCode(project, each, defines_reshape=True) for each in operators]
    family_names = {name for code in codes for name in code.family_names}
    kernels = [
        k for k in project.kernels if k.family in family_names and platform.can_build_kernel(k)
    ]
    drivers = render_harness(project, [], [], hosted=is_hosted, extra_entries=_ENTRIES)
    drivers["operator_tests.c"] = Renderer(project).render_template(
        "codegen/operator_tests.c.j2",
        codes=codes,
        hosted=is_hosted,
        layout=_LAYOUT,
        thread_count=THREAD_COUNT,
        max_tensors=MAX_TENSORS,
        max_rank=MAX_RANK,
    )
    prefix = project.prefix.upper()
    freestanding = (
        "-ffreestanding",
        f"-D{prefix}_MALLOC=allocate_from_arena",
        f"-D{prefix}_FREE=free_to_arena",
    )
    runtime = [
        *("src/cpu.c", "src/runtime/operator.c", "src/runtime/threads.c", "operator_tests.c"),
        *(f"src/operators/{each.name}.c" for each in operators),
        *(f"src/schedules/{name}.c" for each in operators for name in each.schedule.sources),
    ]
    sources: dict[str, Sequence[str]] = dict.fromkeys(
        [*drivers, *(f"src/{name}/dispatch.c" for name in sorted(family_names))], ()
    )
    sources |= dict.fromkeys(runtime, () if is_hosted else freestanding) | dict(
        platform.list_sources(kernels)
    )
    objects = compiler.compile_sources(platform.toolchain, {**platform.tree, **drivers}, sources)
    flags = [*machine.server.link_flags, *["-pthread"] * is_hosted]
    return str(compiler.link_objects(platform.toolchain, objects, flags, ".bin"))


class RemoteOperator:
    """One operator at a time, in a runner of the program that `link_operators` gives."""

    def __init__(self, runner: Runner, index: int, isa: Isa, attributes: Sequence[Any]) -> None:
        self._runner, self._index = runner, index
        self._write_arena(_LAYOUT.TEXT, isa.name.encode() + b"\0")
        array_address = _LAYOUT.ARRAYS
        for position, value in enumerate(attributes):
            if isinstance(value, np.ndarray):
                self._write_arena(array_address, value.tobytes())
                value, array_address = array_address, array_address + -(-value.nbytes // 64) * 64
            words = b"".join(_pack_words(value)).ljust(8 * _LAYOUT.WORDS_PER_ATTRIBUTE, b"\0")
            self._write_arena(_LAYOUT.PARAMETERS + position * len(words), words)
        self._call_entry("create_operator")

    def reshape(self, sizes: Sequence[int], thread_count: int) -> tuple[str, Array]:
        """The kernel's name, and the sizes of the tensors as [tensor, axis]."""
        self._write_arena(_LAYOUT.PARAMETERS, b"".join(_pack_words(sizes)))
        self._call_entry("reshape_operator", thread_count)
        memory = self._runner.memory
        self._workspace_bytes, *shapes = struct.unpack_from(
            f"<{1 + MAX_TENSORS * MAX_RANK}q", memory, _LAYOUT.PARAMETERS
        )
        name = memory[_LAYOUT.TEXT : memory.find(b"\0", _LAYOUT.TEXT)].decode()
        return name, np.reshape(shapes, (MAX_TENSORS, MAX_RANK))

    def run(
        self, images: Sequence[bytes], aliases: Mapping[int, int], omitted: Collection[int]
    ) -> list[bytes]:
        """Runs on tensors that end at guards, and returns their memory afterwards. `omitted` ones are null."""
        ends = [(1 + index) * arena.PITCH + arena.SLOT for index in range(arena.SLOTS - 2)]
        addresses = [
            end - len(image) for end, image in zip([*ends, _LAYOUT.ARRAYS], images, strict=False)
        ]
        addresses = [addresses[aliases.get(index, index)] for index in range(len(images))]
        for index, (address, image) in enumerate(zip(addresses, images, strict=True)):
            if index not in aliases:
                self._write_arena(address, image)
        workspace = _LAST_SLOT + arena.SLOT - self._workspace_bytes
        self._write_arena(workspace, bytes([POISON]) * self._workspace_bytes)
        passed = [0 if index in omitted else each for index, each in enumerate(addresses)]
        self._write_arena(_LAYOUT.PARAMETERS, b"".join(_pack_words(passed)))
        self._call_entry("run_operator", workspace)
        return [
            self._runner.memory[start : start + len(image)]
            for start, image in zip(addresses, images, strict=True)
        ]

    def _write_arena(self, address: int, data: bytes) -> None:
        self._runner.memory[address : address + len(data)] = data

    def _call_entry(self, entry: str, argument: int = 0) -> None:
        # The harness's own description is entry 0.
        words = struct.pack("<QQ", self._index, argument)
        if status := self._runner.call(1 + _ENTRIES.index(entry), words, TIMEOUT_SECONDS):
            error = NoKernelError if status == _UNSUPPORTED_HARDWARE else OperatorFailure
            raise error(f"{entry.removesuffix('_operator')} returned status {status}")


def _pack_words(value: Any) -> Iterator[bytes]:
    if isinstance(value, list | tuple):
        for each in value:
            yield from _pack_words(each)
    elif isinstance(value, float):
        yield struct.pack("<d", value)
    else:
        yield struct.pack("<Q", int(value or 0) % 2**64)
