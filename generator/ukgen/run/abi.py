"""The calling conventions that the trampolines in templates/codegen/trampoline/ implement."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ukgen.model.elements import Element


class RegisterFile:
    """The arena offsets from which a trampoline loads registers, and to which it stores them."""

    START = 4096
    INTEGER_ARGUMENTS = START
    FLOAT_ARGUMENTS = START + 64
    # Two snapshots: 8 bytes for each of `Abi.preserved`, then the upper halves of x86 vectors.
    SNAPSHOT_BYTES = 1024
    BEFORE = START + 128
    AFTER = BEFORE + SNAPSHOT_BYTES
    YMM_UPPER, ZMM_UPPER = 256, 512  # Within a snapshot.
    POISON = AFTER + SNAPSHOT_BYTES  # For all other registers: 32 vectors of up to 256 bytes.
    END = POISON + 32 * 256


class ArgumentSlot(NamedTuple):
    on_stack: bool
    offset: int  # From the stack pointer, or else in the arena.
    format: str  # For `struct`. The bytes of the slot that it does not cover keep their poison.


@dataclass(frozen=True)
class Abi:
    name: str
    condition: str  # For the preprocessor.
    callee_saved_integers: tuple[str, ...]
    callee_saved_floats: tuple[str, ...]
    control_state: tuple[str, ...]  # Descriptions, in the order that the trampoline stores them.
    assign_slots: Callable[[Sequence[Element]], Iterator[ArgumentSlot]]

    @property
    def preserved(self) -> tuple[str, ...]:
        """What a kernel must leave unchanged, in snapshot order."""
        return "sp", *self.callee_saved_integers, *self.callee_saved_floats, *self.control_state

    def get_snapshot_offset(self, register: str) -> int:
        return 8 * self.preserved.index(register)

    @property
    def control_offset(self) -> int:
        return self.get_snapshot_offset(self.control_state[0])


_INTEGER_FORMATS = {1: "<b", 2: "<h", 4: "<i", 8: "<q"}


def _get_format(element: Element, pointer_size: int, min_size: int) -> str:
    """`min_size` is the width to which the caller extends an integer."""
    if element.is_float:
        return "<f" if element.size == 4 else "<d"
    signed = _INTEGER_FORMATS[max(element.size or pointer_size, min_size)]
    return signed if element.kind == "i" else signed.upper()


def _assign_64_bit_slots(
    elements: Sequence[Element], integer_count: int, min_size: int
) -> Iterator[ArgumentSlot]:
    integers = iter(range(RegisterFile.INTEGER_ARGUMENTS, RegisterFile.END, 8)[:integer_count])
    floats = iter(range(RegisterFile.FLOAT_ARGUMENTS, RegisterFile.BEFORE, 8))
    stack = itertools.count(0, 8)
    for element in elements:
        register = next(floats if element.is_float else integers, None)
        yield ArgumentSlot(
            register is None, register or next(stack), _get_format(element, 8, min_size)
        )


def _assign_armv7_slots(elements: Sequence[Element]) -> Iterator[ArgumentSlot]:
    free_singles, next_integer, next_stack = list(range(16)), 0, 0
    for element in elements:
        size, register = max(element.size, 4), None
        if element.is_float:
            # A double takes an aligned pair of s registers; a later float fills the hole.
            runs = (range(first, first + size // 4) for first in range(0, 16, size // 4))
            run = next((run for run in runs if set(run) <= set(free_singles)), None)
            free_singles = [each for each in free_singles if run and each not in run]
            register = RegisterFile.FLOAT_ARGUMENTS + 4 * run.start if run else None
        else:
            next_integer += -next_integer % size + size
            if next_integer <= 16:
                register = RegisterFile.INTEGER_ARGUMENTS + next_integer - size
        if register is None:
            next_stack += -next_stack % size + size
        yield ArgumentSlot(
            register is None, register or next_stack - size, _get_format(element, 4, 4)
        )


def _assign_riscv64_slots(elements: Sequence[Element]) -> Iterator[ArgumentSlot]:
    integers = iter(range(RegisterFile.INTEGER_ARGUMENTS, RegisterFile.FLOAT_ARGUMENTS, 8))
    floats = iter(range(RegisterFile.FLOAT_ARGUMENTS, RegisterFile.BEFORE, 8))
    stack = itertools.count(0, 8)
    for element in elements:
        slot_format = _get_format(element, 8, 8)
        register = next(floats, None) if element.is_float else None
        if register and element.size == 4:
            slot_format = NAN_BOXED_FLOAT
        elif element.name == "u32":
            slot_format = SIGN_EXTENDED_U32
        register = register or next(integers, None)
        yield ArgumentSlot(register is None, register or next(stack), slot_format)


# RISC-V defines all 64 bits of these two, in ways that no `struct` format does.
NAN_BOXED_FLOAT, SIGN_EXTENDED_U32 = "NaN-boxed float", "sign-extended u32"
_FLOAT_MODE = "the rounding or flush-to-zero mode"

ABIS = (
    Abi(
        "x86_64",
        "defined(__x86_64__) && !defined(__ILP32__)",
        ("rbx", "rbp", "r12", "r13", "r14", "r15"),
        (),
        (
            f"MXCSR ({_FLOAT_MODE}, or an exception mask)",
            "the direction flag (DF)",
            "the x87 control word",
            "the x87 tag word (values left on the x87 stack, or MMX code without emms)",
        ),
        # clang relies on callers extending narrow integers to 32 bits.
        lambda elements: _assign_64_bit_slots(elements, integer_count=6, min_size=4),
    ),
    Abi(
        "aarch64",
        "defined(__aarch64__) && !defined(__ILP32__)",
        tuple(f"x{index}" for index in range(19, 30)),
        tuple(f"d{index}" for index in range(8, 16)),
        (f"FPCR ({_FLOAT_MODE})",),
        lambda elements: _assign_64_bit_slots(elements, integer_count=8, min_size=1),
    ),
    Abi(
        "armv7",
        "defined(__arm__) && defined(__ARM_PCS_VFP)",
        tuple(f"r{index}" for index in range(4, 12)),
        tuple(f"d{index}" for index in range(8, 16)),
        (f"FPSCR ({_FLOAT_MODE})",),
        _assign_armv7_slots,
    ),
    Abi(
        "riscv64",
        "defined(__riscv_float_abi_double) && __riscv_xlen == 64",
        tuple(f"s{index}" for index in range(12)),
        tuple(f"fs{index}" for index in range(12)),
        ("frm (the rounding mode)", "the register gp", "the register tp"),
        _assign_riscv64_slots,
    ),
)
