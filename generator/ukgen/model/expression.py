"""The expression language of specs: evaluated for sweeps, translated to C for dispatch."""

import ast
import contextlib
import graphlib
import math
import operator
import struct
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

from ukgen.model.c_expression import format_condition, format_value
from ukgen.model.c_operand import Operand, make_literal, make_variable
from ukgen.model.elements import ELEMENTS, Element
from ukgen.model.errors import SourceLocation, UkgenError, format_unknown_name
from ukgen.model.expression_tree import Call, Name, Node, get_names, make_call
from ukgen.model.expression_tree import Value as Value

Values = Mapping[str, Any]

MAX_CHARACTERS = 400
MAX_DEPTH = 40
MAX_VECTOR_BYTES = 8192  # The limit of RVV, which exceeds that of SVE.
# Closures evaluate a shared operand once per use, so larger expressions are interpreted.
_MAX_CLOSURE_COUNT = 1000
CONSTANTS: dict[str, Value] = {
    "inf": math.inf,
    "true": True,
    "false": False,
    **{name: element for name, element in ELEMENTS.items() if element.size},
}


def _multiply(a: float, b: float) -> float:
    # The unary plus rejects strings, which Python would repeat.
    product = +a * +b
    if isinstance(product, int) and abs(product) >> 64:
        raise OverflowError("the product exceeds 64 bits")
    return product


def _round_to_format(code: str, value: float) -> float:
    rounded: float = struct.unpack(code, struct.pack(code, value))[0]
    return rounded


# Syntax has the names of Python's AST classes. Functions are in lower case.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda a, b: +a + b,
    "Sub": operator.sub,
    "Mult": _multiply,
    "Div": lambda a, b: a * 1.0 / b,  # As in C, integers are converted before the division.
    "FloorDiv": operator.floordiv,
    "Mod": lambda a, b: +a % b,
    "USub": operator.neg,
    "Not": operator.not_,
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Float": lambda a: a * 1.0,
    "Round16": partial(_round_to_format, "<e"),
    "Round32": partial(_round_to_format, "<f"),
    "min": min,
    "max": max,
    "ceil_div": lambda a, b: -(-a // b),
    "round_up": lambda a, b: -(-a // b) * b,
    "sizeof": lambda element: element.size,
    "lowest": lambda element: element.lowest,
    "highest": lambda element: element.highest,
    "is_float": lambda element: element.is_float,
}
_ARGUMENT_COUNTS = {
    **dict.fromkeys(("min", "max", "ceil_div", "round_up"), 2),
    **dict.fromkeys(("sizeof", "lowest", "highest", "is_float"), 1),
}


@dataclass(frozen=True)
class Expression:
    node: Node
    text: str = field(compare=False)
    location: SourceLocation = field(compare=False)

    def __reduce__(self) -> tuple[object, ...]:
        # Omits the cached closures, which cannot be pickled.
        return Expression, (self.node, self.text, self.location)

    @staticmethod
    def parse(source: Value, location: SourceLocation) -> Expression:
        if not isinstance(source, str):
            return Expression(source, str(source).lower(), location)
        text = " ".join(source.split())
        if len(text) > MAX_CHARACTERS:
            raise location.make_error(
                f"an expression may have at most {MAX_CHARACTERS} characters."
            )
        try:
            return Expression(_parse_text(text), text, location)
        except (SyntaxError, ValueError) as error:
            raise location.make_error(f'cannot read "{text}": {error.args[0]}') from None

    @cached_property
    def names(self) -> frozenset[str]:
        return get_names(self.node)

    @property
    def constant(self) -> Value | None:
        """The value, if it depends on no name."""
        return None if isinstance(self.node, Name | Call) else self.node

    def check_names(self, known: Mapping[str, Any] | set[str]) -> None:
        for name in sorted(self.names):
            if name not in known:
                raise self.location.make_error(
                    f'in "{self.text}": {format_unknown_name("name", name, known)}'
                )

    def __call__(self, values: Values) -> Any:
        return self._apply_visitor(self._evaluate, values)

    @cached_property
    def _evaluate(self) -> Callable[[Values], Any]:
        node = self.node
        if isinstance(node, Call) and node.tree_size > _MAX_CLOSURE_COUNT:
            return lambda values: _substitute_names(node, lambda name: values[name.name], {})
        return _build_evaluator(node)

    def bind(self, values: Values) -> Expression:
        """Substitutes values or other expressions for names, and folds what is constant."""
        if self.constant is not None:
            return self

        def look_up(name: Name) -> Node:
            value: Node | Expression = values.get(name.name, name)
            return value.node if isinstance(value, Expression) else value

        node = self._apply_visitor(lambda _: _substitute_names(self.node, look_up, {}), values)
        return Expression(node, self.text, self.location)

    def round_to(self, element: Element) -> Expression:
        """The value that a scalar of type `element` holds after this is assigned to it."""
        if not element.is_float:
            return self
        node = make_call("Float", self.node)
        if element.size < 8:
            node = make_call(f"Round{8 * element.size}", node)
        return Expression(node, self.text, self.location).bind({})

    def to_c(self, c_names: Mapping[str, str], types: Mapping[str, Element] | None = None) -> str:
        """C text for the value, with each name as `spelling` gives it. It may need expression.h.

        A name that is not in `types` is an int64_t. An expression of `vector_bytes` alone needs no
        header, since kernels contain those.
        """
        variables = {
            name: make_variable(text, types[name])
            if types and name in types
            else Operand(text, "int64_t", -(1 << 63), (1 << 63) - 1)
            for name, text in c_names.items()
        }
        if length := c_names.get("vector_bytes"):
            variables["vector_bytes"] = Operand(length, "uint64_t", 4, MAX_VECTOR_BYTES)
        text = self.format_c_value(variables).text
        if length and self.names == {"vector_bytes"} and "uk_" in text.replace(length, ""):
            return self._format_length_table(length)
        return text

    def _format_length_table(self, length: str) -> str:
        """A conditional chain with the value for each vector length, which is a power of two."""
        values = {}
        for shift in range(2, MAX_VECTOR_BYTES.bit_length()):
            with contextlib.suppress(UkgenError):
                values[1 << shift] = self({"vector_bytes": 1 << shift})
        is_size = all(isinstance(value, int) and value >= 0 for value in values.values())
        cases = "".join(f"{length} == {n} ? {make_literal(v).text} : " for n, v in values.items())
        return f"({'(size_t) ' * is_size}({cases}0))"

    def format_c_value(self, variables: Mapping[str, Operand]) -> Operand:
        value: Operand = self._apply_visitor(partial(format_value, self.node), variables)
        return value

    def format_c_condition(self, variables: Mapping[str, Operand]) -> str:
        """C that is true exactly where calling this expression returns a true value."""
        return str(self._apply_visitor(partial(format_condition, self.node), variables))

    def _apply_visitor(self, visit: Callable[[Values], Any], values: Values) -> Any:
        try:
            return visit(values)
        except KeyError as error:
            reason = f"{error.args[0]} has no value here"
        except TypeError, AttributeError:
            reason = "an operand has the wrong type (number, word or type name)"
        except RecursionError:
            reason = "it refers to too long a chain of derived values or knobs"
        except ArithmeticError as error:
            reason = str(error)
        raise self.location.make_error(f'in "{self.text}": {reason}.')


def sort_by_dependency(expressions: Mapping[str, Expression]) -> dict[str, Expression]:
    """The same named expressions, each after those that it refers to."""
    graph = {name: sorted(each.names & expressions.keys()) for name, each in expressions.items()}
    try:
        order = list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise expressions[cycle[0]].location.make_error(
            f"{cycle[0]} depends on itself: {', '.join(cycle)}."
        ) from None
    return {name: expressions[name] for name in order}


def _convert_ast(tree: ast.expr, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise ValueError(f"it nests more than {MAX_DEPTH} deep")

    def call(operation: object, *operands: ast.expr) -> Node:
        name = operation if isinstance(operation, str) else type(operation).__name__
        if name not in _OPERATIONS and name != "If":
            raise ValueError("the operators are + - * / // %, comparisons, and, or, not, if")
        return make_call(name, *(_convert_ast(operand, depth + 1) for operand in operands))

    def chain(operation: str, first: Node, *rest: Node) -> Node:
        return make_call(operation, first, chain(operation, *rest)) if rest else first

    match tree:
        case ast.Constant(value=int() | float() | str() as value):
            return value
        case ast.Name(id=name):
            return CONSTANTS.get(name, Name(name))
        case ast.BinOp(left=left, op=binary, right=right):
            return call(binary, left, right)
        case ast.UnaryOp(op=unary, operand=operand):
            return call(unary, operand)
        case ast.BoolOp(op=logic, values=values):
            return chain(
                type(logic).__name__, *(_convert_ast(value, depth + 1) for value in values)
            )
        case ast.Compare(left=left, ops=tests, comparators=rights):
            return chain("And", *map(call, tests, [left, *rights], rights, strict=False))
        case ast.IfExp(test=test, body=body, orelse=other):
            return call("If", test, body, other)
        case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]):
            if name not in _ARGUMENT_COUNTS:
                raise ValueError(format_unknown_name("function", name, _ARGUMENT_COUNTS))
            if len(operands) != _ARGUMENT_COUNTS[name]:
                raise ValueError(f"{name} takes {_ARGUMENT_COUNTS[name]} argument(s)")
            return call(name, *operands)
    raise ValueError(f'"{ast.unparse(tree)}" is not part of the expression language')


def _short_circuit(node: Call, first: Any) -> Node | None:
    """What a short-circuiting operation reduces to once its first operand is known."""
    match node.operation:
        case "If":
            return node.operands[1 if first else 2]
        case "And":
            return node.operands[1] if first else False
        case "Or":
            return True if first else node.operands[1]
    return None


@lru_cache(maxsize=4096)
def _parse_text(text: str) -> Node:
    """Each datatype and algorithm of a family reads the same expressions."""
    with warnings.catch_warnings(action="ignore"):
        return _convert_ast(ast.parse(text, mode="eval").body, 0)


def _build_evaluator(node: Node) -> Callable[[Values], Any]:
    """Closures, since sweeps evaluate one expression thousands of times."""
    if isinstance(node, Name):
        return operator.itemgetter(node.name)
    if not isinstance(node, Call):
        return lambda _: node
    match node.operation, [_build_evaluator(operand) for operand in node.operands]:
        case "If", [test, if_true, if_false]:
            return lambda values: if_true(values) if test(values) else if_false(values)
        case "And", [first, second]:
            return lambda values: second(values) if first(values) else False
        case "Or", [first, second]:
            return lambda values: True if first(values) else second(values)
        case operation, [first, second]:
            apply = _OPERATIONS[operation]
            return lambda values: apply(first(values), second(values))
        case operation, operands:
            apply, only = _OPERATIONS[operation], operands[0]
    return lambda values: apply(only(values))


def _substitute_names(
    node: Node, look_up: Callable[[Name], Node], results: dict[Call, Node]
) -> Node:
    """Replaces names and folds constants. It visits each shared call once, through `results`."""
    if isinstance(node, Name):
        return look_up(node)
    if not isinstance(node, Call):
        return node
    if node not in results:
        first = _substitute_names(node.operands[0], look_up, results)
        remaining = None if isinstance(first, Name | Call) else _short_circuit(node, first)
        if remaining is not None:
            results[node] = _substitute_names(remaining, look_up, results)
        else:
            operands = [
                first,
                *(_substitute_names(each, look_up, results) for each in node.operands[1:]),
            ]
            if any(isinstance(operand, Name | Call) for operand in operands):
                results[node] = make_call(node.operation, *operands)
            else:
                results[node] = _OPERATIONS[node.operation](*operands)
    return results[node]
