"""The nodes of an expression. Equal calls are one object, so substitution builds a DAG."""

import weakref
from collections import Counter
from dataclasses import dataclass

from ukgen.model.elements import Element

Value = int | float | str | Element


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Call:
    """Create these with `make_call`. They compare by identity."""

    operation: str
    operands: tuple[Node, ...]
    names: frozenset[str]
    tree_size: int  # The number of calls if no operand were shared.

    def __reduce__(self) -> tuple[object, ...]:
        return make_call, (self.operation, *self.operands)


Node = Value | Name | Call

_calls: weakref.WeakValueDictionary[object, Call] = weakref.WeakValueDictionary()


def make_call(operation: str, *operands: Node) -> Call:
    # The types are in the key because 1, 1.0 and True are equal.
    key = operation, *operands, *map(type, operands)
    if (call := _calls.get(key)) is None:
        names = frozenset().union(*map(get_names, operands))
        size = 1 + sum(each.tree_size for each in operands if isinstance(each, Call))
        call = _calls[key] = Call(operation, operands, names, size)
    return call


def get_names(node: Node) -> frozenset[str]:
    if isinstance(node, Call):
        return node.names
    return frozenset([node.name] if isinstance(node, Name) else [])


def count_uses(root: Node) -> Counter[Call]:
    """For each call under `root`, the number of operand positions that refer to it."""
    counts: Counter[Call] = Counter()
    pending = [root]
    while pending:
        if isinstance(node := pending.pop(), Call):
            counts[node] += 1
            pending += node.operands if counts[node] == 1 else ()
    return counts
