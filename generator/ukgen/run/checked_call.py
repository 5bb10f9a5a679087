"""Calls kernels with poisoned registers and stack, and checks that they follow the ABI."""

import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ukgen.model import arena
from ukgen.model.elements import ELEMENTS, Element
from ukgen.model.kernels import Argument, Contract, Kernel, Scalar
from ukgen.run.abi import ABIS, NAN_BOXED_FLOAT, SIGN_EXTENDED_U32, Abi, RegisterFile
from ukgen.run.packing import pack_arguments
from ukgen.run.platforms import DESCRIBE_ENTRY, Machine, Program
from ukgen.run.runner import KernelCrash, Runner

_POISONED_STACK_BYTES = 32 << 10
_CALLER_FRAME_BYTES = 2048  # Includes the stack arguments.
_STACK_START = arena.SLOT - _CALLER_FRAME_BYTES - _POISONED_STACK_BYTES
_REGISTER_BYTES = RegisterFile.END - RegisterFile.START
_WIDE_FORMATS = "<q", "<Q", "<d"

type _Store = Callable[[Any, int, Any], None]


class CheckedCaller:
    """One running program. Targets without a trampoline, such as WebAssembly, get plain C calls."""

    def __init__(self, machine: Machine, program: Program, *, is_interactive: bool = False) -> None:
        self.runner = Runner(machine.command(program.path), is_interactive=is_interactive)
        self._program = program
        self.runner.call(program.entries[DESCRIBE_ENTRY], b"", 5)
        abi_index, self.arena_address, far_address = arena.DESCRIPTION.unpack_from(
            self.runner.memory
        )
        self._abi = ABIS[abi_index] if abi_index < len(ABIS) else None
        # The first far page, relative to the arena; None where the address space is too small.
        self.far_offset: int | None = far_address - self.arena_address if far_address else None
        self._plans: dict[Contract, _ArgumentPlan] = {}

    def get_vector_bytes(self, kernel: Kernel) -> int:
        if not kernel.isa.sizeless:
            return kernel.isa.vector_bytes
        return self.runner.call(self._program.entries[kernel.isa.name], b"", 5)

    def call(
        self, kernel: Kernel, values: Mapping[str, Any], poison: memoryview, timeout_seconds: int
    ) -> None:
        """`values` has the scalars, and each pointer relative to the arena. Raises KernelCrash."""
        entry = self._program.entries[kernel.name]
        if self._abi:
            status = self._call_trampoline(
                self._abi, entry, kernel.contract, values, poison, timeout_seconds
            )
        else:
            arguments = pack_arguments(kernel.contract, values)
            request = arguments.ljust(8 * arena.MAX_ARGUMENTS) + poison[:8]
            status = self.runner.call(entry, request, timeout_seconds)
        if status == arena.FLOAT_MODE_CHANGED:
            raise KernelCrash("changed the rounding or flush-to-zero mode")

    def _call_trampoline(
        self,
        abi: Abi,
        entry: int,
        contract: Contract,
        values: Mapping[str, Any],
        poison: memoryview,
        timeout_seconds: int,
    ) -> int:
        memory = self.runner.memory
        if not (plan := self._plans.get(contract)):
            plan = self._plans[contract] = _ArgumentPlan(abi, contract)
        memory[RegisterFile.START : RegisterFile.END] = poison[:_REGISTER_BYTES]
        memory[_STACK_START : arena.SLOT] = poison[_STACK_START - arena.SLOT :]
        # No ABI here aligns the stack to more than 16 bytes.
        stack_pointer = arena.SLOT - _CALLER_FRAME_BYTES + 16 * (poison[0] & 3)
        struct.pack_into("<Q", memory, RegisterFile.BEFORE, self.arena_address + stack_pointer)
        for name, is_pointer, on_stack, offset, store in plan.arguments:
            value = values[name] + self.arena_address if is_pointer else values[name]
            store(memory, offset + stack_pointer * on_stack, value)
        # Bytes that the trampoline stores into neither snapshot must compare equal.
        memory.move(RegisterFile.AFTER, RegisterFile.BEFORE, RegisterFile.SNAPSHOT_BYTES)
        frame_start = stack_pointer + plan.stack_bytes
        frame = memory[frame_start : arena.SLOT]

        status = self.runner.call(entry, b"", timeout_seconds)

        before = memory[RegisterFile.BEFORE : RegisterFile.AFTER]
        after = memory[RegisterFile.AFTER : RegisterFile.POISON]
        if before != after:
            _check_preserved_registers(abi, before, after)
            if abi.name == "x86_64" and self._program.clears_upper_halves:
                _check_upper_halves(before, after)
        if (frame_after := memory[frame_start : arena.SLOT]) != frame:
            index = next(i for i, byte in enumerate(frame) if byte != frame_after[i])
            raise KernelCrash(
                f"wrote into its caller's stack frame, at byte {plan.stack_bytes + index} "
                "above the caller's stack pointer"
            )
        return status


class _ArgumentPlan:
    def __init__(self, abi: Abi, contract: Contract) -> None:
        slots = list(abi.assign_slots([_get_passed_type(each) for each in contract.arguments]))
        self.arguments = [
            (a.name, not isinstance(a, Scalar), s.on_stack, s.offset, _make_store(a, s.format))
            for a, s in zip(contract.arguments, slots, strict=True)
        ]
        # A callee may overwrite its own stack arguments.
        word_bytes = 4 if abi.name == "armv7" else 8
        self.stack_bytes = max(
            (
                s.offset + (8 if s.format in _WIDE_FORMATS else word_bytes)
                for s in slots
                if s.on_stack
            ),
            default=0,
        )


def _get_passed_type(argument: Argument) -> Element:
    if not isinstance(argument, Scalar):
        return ELEMENTS["size"]
    return ELEMENTS["u16"] if argument.type.name == "f16" else argument.type


def _make_store(argument: Argument, slot_format: str) -> _Store:
    if slot_format == NAN_BOXED_FLOAT:
        return lambda memory, offset, value: struct.pack_into("<fi", memory, offset, value, -1)
    if slot_format == SIGN_EXTENDED_U32:
        return lambda memory, offset, value: struct.pack_into(
            "<Ii", memory, offset, value, -(value >> 31)
        )
    store = struct.Struct(slot_format).pack_into
    if isinstance(argument, Scalar) and argument.type.name == "f16":
        return lambda memory, offset, value: store(
            memory, offset, np.float16(value).view(np.uint16)
        )
    return store


def _check_preserved_registers(abi: Abi, before: bytes, after: bytes) -> None:
    if before[: RegisterFile.YMM_UPPER] == after[: RegisterFile.YMM_UPPER]:
        return
    layout = struct.Struct(f"<{len(abi.preserved)}Q")
    problems = []
    for name, old, new in zip(
        abi.preserved, layout.unpack_from(before), layout.unpack_from(after), strict=True
    ):
        if old == new:
            continue
        if name == "sp":
            register = "rsp" if abi.name == "x86_64" else name
            problems.append(f"moved the stack pointer {register} by {new - old} bytes")
        elif name in abi.control_state:
            problems.append(f"changed {name}")
        else:
            problems.append(f"changed the callee-saved register {name}")
    raise KernelCrash("; ".join(problems))


def _check_upper_halves(before: bytes, after: bytes) -> None:
    """Legacy SSE code keeps an upper half's poison, and 128-bit VEX code or vzeroupper clears it."""
    for prefix, start, size in (
        ("ymm", RegisterFile.YMM_UPPER, 16),
        ("zmm", RegisterFile.ZMM_UPPER, 32),
    ):
        end = start + 16 * size
        if after[start:end] in (before[start:end], bytes(16 * size)):
            continue
        for index, offset in enumerate(range(start, end, size)):
            if after[offset : offset + size] not in (before[offset : offset + size], bytes(size)):
                raise KernelCrash(
                    f"returned with the upper half of {prefix}{index} dirty; it needs a vzeroupper"
                )
