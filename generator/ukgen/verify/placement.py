"""Places a case's buffers in the arena, against guard pages."""

from typing import NamedTuple

from ukgen.model import arena
from ukgen.sweep.large import FAR_MARGIN
from ukgen.sweep.points import SparseBuffer

MARGIN = 256  # Poisoned bytes on the side of a buffer that has no guard.


class Region(NamedTuple):
    """A buffer or struct. Offsets are in the arena's file."""

    name: str
    role: str
    start: int
    end: int
    image_start: int
    image: bytes  # The contents, with poisoned margins.
    address: int  # What the kernel receives, relative to the arena.


def place_buffer(
    name: str,
    role: str,
    data: bytes,
    slot_index: int,
    at_end: bool,
    poison: bytes,
    shift: int = 0,
    overread: int = 0,
    alignment: int = 1,
) -> Region:
    if at_end:  # The guard is as close as the alignment of the start allows.
        overread += -(len(data) + shift + overread) % alignment
    head, tail = (MARGIN, shift + overread) if at_end else (shift, max(MARGIN, overread))
    image = b"".join((poison * head, data, poison * tail))
    image_start = slot_index * arena.PITCH + (arena.SLOT - len(image) if at_end else 0)
    start = image_start + head
    address = start + arena.READ_ONLY_VIEW * (role == "in")
    return Region(name, role, start, start + len(data), image_start, image, address)


def place_sparse_buffer(
    sparse: SparseBuffer, role: str, data: bytes, at_end: bool, poison: bytes, far_offset: int
) -> Region:
    if sparse.area == "far":
        start, address = arena.FAR_START + FAR_MARGIN, far_offset + FAR_MARGIN
    else:  # Each row ends, or starts, at a read-only page.
        first_page = arena.STRIPED_START + arena.STRIPE_PITCH
        start = address = first_page + (arena.PAGE - sparse.row_bytes) * at_end
    image = b"".join((poison * MARGIN, data, poison * MARGIN))
    return Region(sparse.name, role, start, start + len(data), start - MARGIN, image, address)
