"""The dispatch priority and the feature bit of each ISA, and the cap that UKGEN_MAX_ISA sets."""

import os
import zlib
from collections.abc import Collection, Iterable

from ukgen.model.errors import UkgenError, format_unknown_name
from ukgen.model.kernels import Project
from ukgen.model.machines import Isa

PRIORITY_STEP = 10
# Separate ranges, so that a new built-in ISA never has the bit of a project's ISA.
BUILT_IN_BITS = range(32)
PROJECT_BITS = range(32, 64)


def compute_default_priority(parents: Iterable[Isa]) -> int:
    return max((parent.priority + PRIORITY_STEP for parent in parents), default=0)


def rank_isas(isas: Iterable[Isa]) -> dict[str, Isa]:
    """By name, lowest priority first. Equal priorities are in order of name."""
    return {isa.name: isa for isa in sorted(isas, key=lambda isa: (isa.priority, isa.name))}


def allocate_bit(name: str, used_bits: Collection[int]) -> int | None:
    """A free bit of PROJECT_BITS. It follows from `name` alone, unless that bit is in use."""
    start = zlib.crc32(name.encode()) % len(PROJECT_BITS)
    candidates = (*PROJECT_BITS[start:], *PROJECT_BITS[:start])
    return next((bit for bit in candidates if bit not in used_bits), None)


def cap_isas(project: Project, isas: list[str]) -> list[str]:
    """The members of `isas` that are UKGEN_MAX_ISA or one of its ancestors."""
    if not (cap := os.environ.get("UKGEN_MAX_ISA", "").lower()):
        return isas
    if cap not in project.isas:
        raise UkgenError(f"UKGEN_MAX_ISA: {format_unknown_name('ISA', cap, project.isas)}")
    return [name for name in isas if project.isas[name] in project.isas[cap].ancestor_isas]
