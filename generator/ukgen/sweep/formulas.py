"""Conditions in negation normal form: conjunctions and disjunctions of comparisons."""

import itertools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ukgen.model.errors import UkgenError
from ukgen.model.expression import Expression, Values

MAX_TERM_COUNT = 16
# Each comparison's function, and the name of its negation.
_COMPARISONS: dict[str, tuple[Callable[[Any, Any], bool], str]] = {
    "Eq": (operator.eq, "NotEq"),
    "NotEq": (operator.ne, "Eq"),
    "Lt": (operator.lt, "GtE"),
    "GtE": (operator.ge, "Lt"),
    "Gt": (operator.gt, "LtE"),
    "LtE": (operator.le, "Gt"),
}


def _split_expression(expression: Expression) -> tuple[str, list[Expression]]:
    """The outermost operation and its operands; no operation for a name or a constant."""
    operands = getattr(expression.node, "operands", ())
    return getattr(expression.node, "operation", ""), [
        Expression(operand, expression.text, expression.location) for operand in operands
    ]


@dataclass(frozen=True)
class Comparison:
    operation: str
    left: Expression
    right: Expression
    # Comparisons are dictionary keys, and hashing a deep expression is slow.
    _hash: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_hash", hash((self.operation, self.left, self.right)))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def names(self) -> frozenset[str]:
        return self.left.names | self.right.names

    @property
    def is_equality(self) -> bool:
        return self.operation in ("Eq", "NotEq")

    @cached_property
    def remainders(self) -> list[tuple[Expression, Expression, Expression]]:
        """For each `a % b` in either side: a, b and the other side."""
        found, pending = [], [(self.left, self.right), (self.right, self.left)]
        visited: set[int] = set()  # Subexpressions are shared, so a tree walk could be exponential.
        while pending:
            expression, other_side = pending.pop()
            if id(expression.node) in visited:
                continue
            visited.add(id(expression.node))
            operation, operands = _split_expression(expression)
            if operation == "Mod":
                found.append((operands[0], operands[1], other_side))
            pending += ((operand, other_side) for operand in operands)
        return found

    def holds(self, values: Values) -> bool:
        try:
            return _COMPARISONS[self.operation][0](self.left(values), self.right(values))
        except UkgenError, TypeError:  # Such as a division by zero that `and` would have guarded.
            return False

    def list_false_comparisons(self, values: Values) -> list[Comparison]:
        return [] if self.holds(values) else [self]

    def list_terms(self) -> Iterator[tuple[Comparison, ...]]:
        yield (self,)


@dataclass(frozen=True)
class Junction:
    is_conjunction: bool
    operands: tuple[Formula, ...]

    def list_false_comparisons(self, values: Values) -> list[Comparison]:
        """Empty if the formula holds; otherwise those that a repair could start with."""
        found: list[Comparison] = []
        for operand in self.operands:
            false_comparisons = operand.list_false_comparisons(values)
            if bool(false_comparisons) == self.is_conjunction:
                return false_comparisons
            found += false_comparisons
        return found

    def list_terms(self) -> Iterator[tuple[Comparison, ...]]:
        """The first conjunctions of the disjunctive normal form."""
        operand_terms = [operand.list_terms() for operand in self.operands]
        if self.is_conjunction:
            terms = (sum(choice, ()) for choice in itertools.product(*operand_terms))
            return itertools.islice(terms, MAX_TERM_COUNT)
        return itertools.islice(itertools.chain(*operand_terms), MAX_TERM_COUNT)


type Formula = Comparison | Junction


def to_formula(condition: Expression, *, negated: bool = False) -> Formula:
    operation, operands = _split_expression(condition)
    if operation in _COMPARISONS:
        return Comparison(_COMPARISONS[operation][1] if negated else operation, *operands)
    if operation == "Not":
        return to_formula(operands[0], negated=not negated)
    if operation in ("And", "Or"):
        formulas = tuple(to_formula(operand, negated=negated) for operand in operands)
        return Junction((operation == "And") != negated, formulas)
    if operation == "If":
        test, if_true, if_false = operands
        branches = (
            Junction(True, (to_formula(test), to_formula(if_true, negated=negated))),
            Junction(True, (to_formula(test, negated=True), to_formula(if_false, negated=negated))),
        )
        return Junction(False, branches)
    zero = Expression.parse(0, condition.location)
    return Comparison("Eq" if negated else "NotEq", condition, zero)
