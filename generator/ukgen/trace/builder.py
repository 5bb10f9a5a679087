"""Collects the nodes of one trace, with common subexpressions shared."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

import numpy as np

from ukgen.model.graph import MASK_OPERATIONS, REDUCTIONS, Node
from ukgen.model.layout import PACKAGE

MAX_NODES = 1000
_COMMUTATIVE = frozenset({"add", "multiply", "equal", "and", "or"})
_LIBRARY_DIRECTORIES = tuple(
    f"{each}/" for each in (PACKAGE / "trace", PACKAGE / "ops", PACKAGE / "runtime", *np.__path__)
)


def find_user_frame() -> FrameType:
    """The innermost frame outside ukgen and numpy."""
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_LIBRARY_DIRECTORIES)
        or frame.f_code.co_filename.startswith("<ukgen")
    ):
        frame = frame.f_back
    return frame


def make_error(message: str, kind: type[Exception] = TypeError) -> Exception:
    """An error that names the line of the traced function that is running."""
    frame = find_user_frame()
    return kind(f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}: {message}")


class GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._indices: dict[Node, int] = {}

    def add_node(self, operation: str, *operands: int, attribute: str = "") -> int:
        if operation == "divide" and (reciprocal := self._get_exact_reciprocal(operands[1])):
            operation, operands = "multiply", (operands[0], self.add_constant(reciprocal))
        if operation in _COMMUTATIVE:
            operands = tuple(sorted(operands))
        if operation.startswith("multiply") and (one := self._indices.get(_ONE)) in operands:
            return operands[operands[0] == one]
        node = Node(operation, operands, attribute)
        if node not in self._indices:
            if len(self.nodes) == MAX_NODES:
                message = f"a traced function may have at most {MAX_NODES} nodes."
                raise make_error(message, ValueError)
            self._indices[node] = len(self.nodes)
            self.nodes.append(node)
        return self._indices[node]

    def add_constant(self, value: float) -> int:
        with np.errstate(over="ignore"):
            return self.add_node("constant", attribute=float(np.float32(value)).hex())

    def add_first_element(self, index: int) -> int:
        """The node's value in the first column, computed from the inputs' first elements."""
        mapped = {index: index}
        for each in range(index, -1, -1):
            if each in mapped and self.nodes[each].operation not in REDUCTIONS:
                mapped |= {operand: operand for operand in self.nodes[each].operands}
        for each in sorted(mapped):
            operation, operands, attribute = self.nodes[each]
            if operation == "array":
                mapped[each] = self.add_node("first", each)
            elif operation not in REDUCTIONS:
                mapped[each] = self.add_node(
                    operation, *map(mapped.__getitem__, operands), attribute=attribute
                )
        return mapped[index]

    def is_mask(self, index: int) -> bool:
        return self.nodes[index].operation in MASK_OPERATIONS

    def _get_exact_reciprocal(self, index: int) -> float | None:
        node = self.nodes[index]
        if node.operation != "constant":
            return None
        value = float.fromhex(node.attribute)
        mantissa, exponent = math.frexp(value)
        return 1 / value if abs(mantissa) == 0.5 and abs(exponent) < 120 else None


_ONE = Node("constant", (), (1.0).hex())


def extract_nodes(nodes: Sequence[Node], roots: Sequence[int]) -> tuple[list[Node], list[int]]:
    """The nodes that `roots` depend on, renumbered, and the roots' new indices."""
    live = set(roots)
    for index in reversed(range(len(nodes))):
        if index in live:
            live.update(nodes[index].operands)
    new_indices = {old: new for new, old in enumerate(sorted(live))}
    extracted = [
        nodes[old]._replace(operands=tuple(new_indices[each] for each in nodes[old].operands))
        for old in new_indices
    ]
    return extracted, [new_indices[root] for root in roots]
