"""The expression graph of a traced function."""

from dataclasses import dataclass
from typing import NamedTuple

from ukgen.model.elements import Element

# `max_unordered` is unspecified for a row with a NaN. `first` is the row's first element.
REDUCTIONS = frozenset({"sum", "max", "min", "max_unordered", "first"})
MASK_OPERATIONS = frozenset({"less", "less_equal", "equal", "and", "or", "not"})


class Node(NamedTuple):
    """The leaves are `array`, `scalar`, `constant` and `length`, which is the row's."""

    operation: str
    operands: tuple[int, ...] = ()  # The indices of earlier nodes.
    # An argument's name, a constant as float.hex() gives it, or the type that `round_to` rounds to.
    attribute: str = ""


class Input(NamedTuple):
    name: str
    type: Element


class Output(NamedTuple):
    name: str
    type: Element
    node: int
    is_reduced: bool  # It has one element for each row.
    keeps_axis: bool = True  # False if numpy's result lacks the last axis.


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    inputs: tuple[Input, ...]
    scalars: tuple[str, ...]
    outputs: tuple[Output, ...]

    @property
    def is_rowwise(self) -> bool:
        """Whether a kernel needs whole rows."""
        operations = {node.operation for node in self.nodes}
        has_reduced_output = any(each.is_reduced for each in self.outputs)
        return has_reduced_output or not operations.isdisjoint({*REDUCTIONS, "length"})
