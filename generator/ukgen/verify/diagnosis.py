"""Describes wrong values and faults."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ukgen.model import arena
from ukgen.reference import Array, Expected, is_float_dtype
from ukgen.run.runner import KernelCrash
from ukgen.verify.packed import PackedExpected
from ukgen.verify.placement import Region


def describe_mismatch(
    name: str, actual: Array, expected: Expected, is_unwritten: Array | None = None
) -> str:
    if isinstance(expected, PackedExpected):
        return next(
            describe_mismatch(f"{name}.{field}".rstrip("."), values, part)
            for field, values, part in expected.list_parts(actual)
            if part.mismatches(values).any()
        )
    wrong = expected.mismatches(actual)
    index = np.unravel_index(wrong.argmax(), wrong.shape)
    expected_value = np.broadcast_to(expected.values, actual.shape)[index]
    if expected.tolerance is not None:
        tolerance = np.broadcast_to(expected.tolerance, actual.shape)[index]
        expected_text = f"{expected_value:.9g} within {tolerance:.3g}"
    elif is_float_dtype(actual.dtype):
        with np.errstate(all="ignore"):
            expected_text = _format_value(expected_value.astype(actual.dtype))
    else:
        expected_text = _format_value(expected_value)
    was_written = is_unwritten is None or not is_unwritten[index]
    found = f"is {_format_value(actual[index])}" if was_written else "was never written"
    element = f"{name}[{', '.join(map(str, index))}]"
    return f"{element} {found}; expected {expected_text} ({wrong.sum()} of {wrong.size} wrong)"


def _format_value(value: Any) -> str:
    if not is_float_dtype(value.dtype):
        return str(value)
    return f"{value!s} (0x{int(value.view(f'u{value.itemsize}')):0{2 * value.itemsize}X})"


def find_first_difference(first: bytes | bytearray, second: bytes | bytearray) -> int:
    return int((np.frombuffer(first, np.uint8) != np.frombuffer(second, np.uint8)).argmax())


def describe_outside_byte(region: Region, offset: int) -> str:
    """`offset` is relative to the start of the buffer."""
    if offset < 0:
        return f"before the start of `{region.name}`, at byte {offset}"
    return f"past the end of `{region.name}`, at byte {offset} of {region.end - region.start}"


def describe_crash(crash: KernelCrash, regions: Sequence[Region]) -> str:
    if (address := crash.address) is None:
        return str(crash)
    for region in regions:
        offset, size = address - region.address, region.end - region.start
        if not -arena.GUARD // 2 <= offset < size + arena.GUARD // 2:
            continue
        is_inside, is_striped = 0 <= offset < size, region.start < arena.PITCH
        # Some CPUs report the start of an access that straddles the guard.
        straddles_guard = arena.SLOT - address % arena.PITCH < 256
        if is_inside and is_striped and size - offset > 256:
            return (
                f"wrote into a gap between the rows of `{region.name}`, near byte {offset}; gaps "
                "are read-only, even if their contents are restored"
            )
        if is_inside and region.role == "in" and (offset == 0 or not straddles_guard):
            return (
                f"changed its input `{region.name}`, at byte {offset}; inputs are read-only, even "
                "if their contents are restored"
            )
        verb = "read" if region.role == "in" else "read or wrote"
        return f"{verb} {describe_outside_byte(region, size if is_inside else offset)}"
    if 0 <= arena.STACK_LIMIT - address <= arena.PAGE:
        return f"overflowed its stack of {(arena.SLOT - arena.STACK_LIMIT) >> 20} MiB"
    return str(crash)
