"""Compilation targets and their instruction sets."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ukgen.model.errors import SourceLocation
from ukgen.model.expression import Expression, Value


@dataclass(frozen=True)
class Target:
    name: str
    machines: tuple[str, ...]  # The output of `uname -m` on such a host.
    condition: str  # True in the preprocessor when compiling for it.
    pointer_size: int
    flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    emulator: str
    packages: tuple[str, ...]
    detection: str | None  # A header with the helpers of its ISAs' `detect` expressions.


@dataclass(frozen=True)
class Support:
    """One ISA on one target."""

    condition: str | None  # A preprocessor test for compiler support.
    attribute: str | None
    flags: tuple[str, ...]
    detect: str
    emulator: str | None  # Overrides the target's.
    cpus: tuple[str, ...]
    traits: frozenset[str]
    emulator_traits: frozenset[str]  # Where the emulator is known to differ from the hardware.


@dataclass(frozen=True, eq=False)
class Isa:
    name: str
    doc: str
    extends: tuple[Isa, ...]  # Its parents. An ISA without any is plain C.
    priority: int  # Dispatch prefers the highest. It exceeds that of each parent.
    bit: int  # Its index in the C type `uk_isas`.
    vector_bytes: int  # The minimum, if the length is only known at run time.
    sizeless: bool
    targets: Mapping[str, Support]
    location: SourceLocation
    vector_registers: int = 16

    def __str__(self) -> str:
        return self.name

    @cached_property
    def ancestor_isas(self) -> tuple[Isa, ...]:
        """This ISA, then every ISA that it implies."""
        inherited = (isa for parent in self.extends for isa in parent.ancestor_isas)
        return (self, *dict.fromkeys(inherited))

    def format_size(self, value: Value | Expression) -> str:
        """A value for a kernel's name. One that scales with the vector length is in vectors: 2v."""
        if isinstance(value, Expression):
            return f"{value({'vector_bytes': self.vector_bytes}) * 4 // self.vector_bytes}v"
        return str(int(value) if isinstance(value, bool) else value)
