"""The passes with which a kernel evaluates a graph.

Their C has the format fields `v`, a vector of ukgen.render.strips, and `r`, the suffix that tells
apart the pointers and statistics of several rows.
"""

from dataclasses import dataclass

from ukgen.model.elements import Element
from ukgen.model.graph import Graph, Input, Output


@dataclass(frozen=True)
class RangeCheckedCall:
    """A statement that calls a function, whose faster form gives the same bits on part of its range."""

    variable: str
    argument: str
    function: str
    fast_function: str
    is_outside_range: str  # C for a mask.


type Statement = str | RangeCheckedCall


@dataclass(frozen=True)
class Reduction:
    name: str  # Of the array of its results.
    operation: str
    term: str  # C for the operand.
    factors: tuple[str, ...]  # C for the two factors of `term`, if their product may fuse.


@dataclass(frozen=True)
class Store:
    pointer: str
    type: Element
    value: str


@dataclass(frozen=True)
class Pass:
    """One traversal of the elements. All of its loads are in `statements`."""

    buffers: tuple[str, ...]  # The arguments that it reads or writes.
    scratch_slots: tuple[int, ...]
    statistics: tuple[str, ...]  # The per-row values that it reads.
    statements: tuple[Statement, ...]
    instruction_count: int  # An estimate, for one vector.
    reductions: tuple[Reduction, ...]
    stores: tuple[Store, ...]
    condition: str  # If set, the flag without which no row of a group uses its reductions.
    # Statements that derive per-row values from the reductions, a vector of rows at a time.
    epilogue: tuple[Statement, ...]


@dataclass(frozen=True)
class Program:
    """A graph as the passes of a kernel. A statistic is a value that each row has once."""

    graph: Graph
    scalar_defaults: tuple[float, ...]  # For each of the graph's scalars.
    reduces_rows: bool  # The reductions run along `rows`, and the vectors along `columns`.
    invariants: tuple[Statement, ...]  # Statements that depend on scalars alone.
    statistics: tuple[str, ...]
    first_elements: tuple[tuple[str, Input], ...]  # Statistics that are an input's first element.
    prologue: tuple[Statement, ...]  # As a pass's epilogue, before the first pass.
    passes: tuple[Pass, ...]
    reduced_outputs: tuple[tuple[Output, str], ...]  # Each with its statistic.
    scratch_slot_count: int
    live_vector_count: int  # The peak, for one vector of elements.

    @property
    def can_tile_rows(self) -> bool:
        """Whether it has the parameter `row_tile`, for short rows."""
        return not self.reduces_rows and any(each.reductions for each in self.passes)

    @property
    def operations(self) -> set[str]:
        return {node.operation for node in self.graph.nodes}

    @property
    def instruction_count(self) -> int:
        """Of the longest pass."""
        return max((each.instruction_count for each in self.passes), default=1)
