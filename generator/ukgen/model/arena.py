"""The memory that a verifier shares with the process that runs kernels, and their messages.

The arena is a file of slots, each followed by a guard that faults. Slot 0 holds the request, the
sparse areas and the kernel's stack; each other slot holds one buffer. The verifier sends one byte
to start a call, and receives a kind and a value.
"""

import struct
from typing import NamedTuple

GUARD = 2 << 20  # A multiple of every page size in use.
PITCH = 32 << 20
SLOT = PITCH - GUARD
SLOTS = 16
BYTES = SLOTS * PITCH
READ_ONLY_VIEW = BYTES  # The buffer slots are mapped again at this offset, for inputs.
MAPPED_BYTES = 2 * BYTES
MAX_ARGUMENTS = 32
MAX_OVERREAD = 4096  # The bytes past an input that a kernel may declare it reads.
MAX_BUFFER_BYTES = SLOT - 8192  # Leaves space for margins, offsets and over-reads.

PAGE = 64 << 10  # The largest base page size of any target.

# Consecutive pages of the file are mapped FAR_PITCH apart, so a strided buffer spans many GiB.
FAR_START, FAR_PAGE_COUNT, FAR_PITCH = 2 << 20, 128, 1 << 30
FAR_ADDRESSES = (1 << 36, 1 << 45)  # The second is for AddressSanitizer, which reserves the first.

# Writable pages alternate with read-only ones, so a store into a gap between rows faults.
STRIPED_START, STRIPE_COUNT, STRIPE_PITCH = 10 << 20, 96, 2 * PAGE
STACK_LIMIT = STRIPED_START + STRIPE_COUNT * STRIPE_PITCH  # The stack grows down from SLOT.

REQUEST = struct.Struct("<QQ")  # The entry index and its timeout, then 8 bytes per argument.
DESCRIPTION = struct.Struct("<QQQ")  # Overwrites the request: ABI index, arena and far addresses.
REPLY = struct.Struct("<qq")
RETURNED, FAULTED = 0, 1
FLOAT_MODE_CHANGED = -1


class Mapping(NamedTuple):
    address: int  # Relative to the start of the arena.
    file_offset: int
    length: int
    writable: bool


def list_mappings() -> list[Mapping]:
    """Every accessible range below MAPPED_BYTES."""
    mappings = [Mapping(0, 0, STRIPED_START, True)]
    for index, page in enumerate(range(STRIPED_START, STACK_LIMIT, PAGE)):
        mappings.append(Mapping(page, page, PAGE, index % 2 == 0))
    mappings.append(Mapping(STACK_LIMIT, STACK_LIMIT, SLOT - STACK_LIMIT, True))
    for slot in range(PITCH, BYTES, PITCH):
        mappings.append(Mapping(slot, slot, SLOT, True))
        mappings.append(Mapping(READ_ONLY_VIEW + slot, slot, SLOT, False))
    return mappings
