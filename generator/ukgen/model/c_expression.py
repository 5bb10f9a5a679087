"""Translates an expression to C that computes the value that Python does.

Interval analysis selects the narrowest exact type for each operation. Where Python raises, on a
zero divisor or a product beyond 64 bits, the C sets a flag. Its `uk_` functions are in expression.h.
"""

import operator
from collections.abc import Callable, Mapping
from copy import replace

from ukgen.model.c_operand import (
    Operand,
    convert_operand,
    convert_operands,
    find_common_type,
    make_literal,
)
from ukgen.model.expression_tree import Call, Name, Node, count_uses

UNDEFINED_FLAG = "uk_undefined"
# A longer operand that is used twice gets a temporary, so the text cannot grow exponentially.
_MAX_REPEATED_LENGTH = 300
_MAX_PRODUCT = (1 << 64) - 1
_MAX_EXACT_DOUBLE = 1 << 53
_COMPARISONS: dict[str, tuple[str, Callable[[int, int], bool]]] = {
    "Eq": ("==", operator.eq),
    "NotEq": ("!=", operator.ne),
    "Lt": ("<", operator.lt),
    "LtE": ("<=", operator.le),
    "Gt": (">", operator.gt),
    "GtE": (">=", operator.ge),
}
# The significand's bits, the smallest subnormal and the largest finite value.
_FLOAT_FORMATS = {"Round16": "11, 0x1p-24, 65504", "Round32": "24, 0x1p-149, 0x1.fffffep127"}
_ZERO, _ONE = make_literal(0), make_literal(1)


def format_value(node: Node, variables: Mapping[str, Operand]) -> Operand:
    """The value of `node`. Where Python raises, it is unspecified, but the C does not trap."""
    translator = _Translator(node, variables, "&(bool) {false}")
    value = translator.translate(node)
    if value.type == "uk_wide":
        value = Operand(convert_operand(value, "int64_t"), "int64_t", -(1 << 63), (1 << 63) - 1)
    return replace(value, text=translator.add_temporaries(value.text))


def format_condition(node: Node, variables: Mapping[str, Operand]) -> str:
    """True where `node` is defined and true. It may assign the `bool` named UNDEFINED_FLAG."""
    translator = _Translator(node, variables, f"&{UNDEFINED_FLAG}")
    text = _format_truth(translator.translate(node))
    if UNDEFINED_FLAG in text:
        text = f"({UNDEFINED_FLAG} = false, {text} && !{UNDEFINED_FLAG})"
    return translator.add_temporaries(text)


class _Translator:
    def __init__(self, root: Node, variables: Mapping[str, Operand], flag_address: str) -> None:
        self._use_counts = count_uses(root)
        self._variables = variables
        self._flag_address = flag_address
        self._translations: dict[Call, Operand] = {}
        self._temporaries: dict[Operand, Operand] = {}
        self._statements: list[str] = []

    def add_temporaries(self, text: str) -> str:
        statements = " ".join(self._statements)
        return f"__extension__ ({{ {statements} {text}; }})" if statements else text

    def translate(self, node: Node) -> Operand:
        if isinstance(node, Name):
            return self._variables[node.name]
        if not isinstance(node, Call):
            return make_literal(node)
        if node not in self._translations:
            operands = [self.translate(operand) for operand in node.operands]
            result = self._translate_call(node.operation, operands)
            is_shared = self._use_counts[node] > 1
            self._translations[node] = self._make_reusable(result) if is_shared else result
        return self._translations[node]

    def _translate_call(self, operation: str, operands: list[Operand]) -> Operand:
        match operation, operands:
            case "Add", [a, b]:
                return _apply_operator("+", "add", a, b, a.low + b.low, a.high + b.high)
            case "Sub", [a, b]:
                return _subtract(a, b)
            case "USub", [a]:
                return _subtract(_ZERO, a)
            case "Mult", [a, b]:
                return self._multiply(a, b)
            case "Div", [a, b]:
                texts = (convert_operand(each, "double") for each in (a, self._check_divisor(b)))
                return Operand(f"({' / '.join(texts)})", "double")
            case "FloorDiv" | "Mod", [a, b]:
                return _divide(a, self._check_divisor(b), is_remainder=operation == "Mod")
            case "ceil_div", [a, b]:
                return self._divide_up(a, self._check_divisor(b))
            case "round_up", [a, b]:
                return self._round_up(a, self._make_reusable(self._check_divisor(b)))
            case "min" | "max", [a, b]:
                a, b = self._make_reusable(a), self._make_reusable(b)
                chosen = _select(_compare("Lt" if operation == "min" else "Gt", b, a), b, a)
                limit = min if operation == "min" else max
                return replace(chosen, low=limit(a.low, b.low), high=limit(a.high, b.high))
            case "Not", [a]:
                return Operand(f"(!{_format_truth(a)})", "bool", 0, 1)
            case "And" | "Or", [a, b] if b.type == "bool":
                symbol = "&&" if operation == "And" else "||"
                return Operand(f"({_format_truth(a)} {symbol} {b.text})", "bool", 0, 1)
            case "And", [a, b]:
                return _select(a, b, _ZERO)
            case "Or", [a, b]:
                return _select(a, _ONE, b)
            case "If", [test, a, b]:
                return _select(test, a, b)
            case "Float", [a]:
                return Operand(convert_operand(a, "double"), "double")
            case _, [a] if operation in _FLOAT_FORMATS:
                arguments = f"{a.text}, {_FLOAT_FORMATS[operation]}, {self._flag_address}"
                return Operand(f"uk_round_to_format({arguments})", "double")
            case _, [a, b] if operation in _COMPARISONS:
                return _compare(operation, a, b)
        raise TypeError

    def _make_reusable(self, operand: Operand) -> Operand:
        """An equal operand with short text.

        Temporaries are evaluated even if their branch is not taken, so each saves its own flag.
        """
        if len(operand.text) <= _MAX_REPEATED_LENGTH:
            return operand
        if operand not in self._temporaries:
            name = text = f"uk_temporary{len(self._temporaries)}"
            statement = f"__attribute__((unused)) const {operand.type} {name} = {operand.text};"
            if UNDEFINED_FLAG in operand.text:
                saved = f"{name}_undefined"
                statement = (
                    f"{UNDEFINED_FLAG} = false; {statement} const bool {saved} = {UNDEFINED_FLAG};"
                )
                text = f"(uk_set_flag_if({saved}, {self._flag_address}), {name})"
            self._statements.append(statement)
            self._temporaries[operand] = replace(operand, text=text)
        return self._temporaries[operand]

    def _multiply(self, a: Operand, b: Operand) -> Operand:
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        if (c_type := find_common_type((a, b), *corners)) != "uk_wide":
            text = " * ".join(convert_operands((a, b), c_type))
            return Operand(f"({text})", c_type, min(corners), max(corners))
        # The result of an overflow is 0.
        low, high = max(min(*corners, 0), -_MAX_PRODUCT), min(max(*corners, 0), _MAX_PRODUCT)
        arguments = ", ".join([*convert_operands((a, b), c_type), self._flag_address])
        return Operand(f"uk_wide_multiply({arguments})", c_type, low, high)

    def _check_divisor(self, divisor: Operand) -> Operand:
        """Replaces 0 with 1, and then sets the flag."""
        if divisor.type == "double":
            return Operand(
                f"uk_double_check_divisor({divisor.text}, {self._flag_address})", "double"
            )
        if not divisor.low <= 0 <= divisor.high:
            return divisor
        low, high = divisor.low or 1, max(divisor.high, 1)
        if divisor.high < 1 << 63 and divisor.low >= -(1 << 63):
            text = convert_operand(divisor, "int64_t")
            return Operand(f"uk_check_divisor({text}, {self._flag_address})", "int64_t", low, high)
        text = convert_operand(divisor, "uk_wide")
        return Operand(f"uk_wide_check_divisor({text}, {self._flag_address})", "uk_wide", low, high)

    def _divide_up(self, a: Operand, b: Operand) -> Operand:
        if not _is_plain_division(a, b):
            return _subtract(_ZERO, _divide(_subtract(_ZERO, a), b))
        b = self._make_reusable(b)
        return _divide(_subtract(self._translate_call("Add", [a, b]), _ONE), b)

    def _round_up(self, a: Operand, b: Operand) -> Operand:
        if "double" in (a.type, b.type) or a.magnitude + b.magnitude <= _MAX_PRODUCT:
            return self._multiply(self._divide_up(a, b), b)
        # Unlike a product, this result may exceed 64 bits.
        a = self._make_reusable(a)
        return self._translate_call("Add", [a, _divide(_subtract(_ZERO, a), b, is_remainder=True)])


def _apply_operator(symbol: str, name: str, a: Operand, b: Operand, low: int, high: int) -> Operand:
    c_type = find_common_type((a, b), low, high)
    x, y = convert_operands((a, b), c_type)
    text = f"uk_wide_{name}({x}, {y})" if c_type == "uk_wide" else f"({x} {symbol} {y})"
    return Operand(text, c_type, low, high)


def _subtract(a: Operand, b: Operand) -> Operand:
    return _apply_operator("-", "subtract", a, b, a.low - b.high, a.high - b.low)


def _is_plain_division(a: Operand, b: Operand) -> bool:
    """Whether C's truncating integer division gives the floor."""
    return "double" not in (a.type, b.type) and a.low >= 0 and b.low > 0


def _divide(a: Operand, b: Operand, is_remainder: bool = False) -> Operand:
    """Floor division, or its remainder, by a `b` that is not zero."""
    if b.low <= 0 <= b.high:
        quotients = [-a.magnitude, a.magnitude]
    else:
        quotients = [x // y for x in (a.low, a.high) for y in (b.low, b.high)]
    results = [min(b.low + 1, 0), max(b.high - 1, 0)] if is_remainder else quotients
    c_type = find_common_type((a, b), *quotients)
    x, y = convert_operands((a, b), c_type)
    if c_type != "uk_wide" and _is_plain_division(a, b):
        text = f"({x} {'%' if is_remainder else '/'} {y})"
    else:
        c_type = "int64_t" if c_type == "int" else c_type
        prefix = {"uk_wide": "uk_wide", "double": "uk_double"}.get(c_type, "uk")
        text = f"{prefix}_{'modulo' if is_remainder else 'floor_divide'}({x}, {y})"
    return Operand(text, c_type, min(results), max(results))


def _compare(operation: str, a: Operand, b: Operand) -> Operand:
    symbol, holds = _COMPARISONS[operation]
    c_type = find_common_type((a, b))
    x, y = convert_operands((a, b), c_type)
    if c_type == "double":
        if a.type != "double" and a.magnitude > _MAX_EXACT_DOUBLE:
            x, y = f"uk_wide_compare_double({convert_operand(a, 'uk_wide')}, {y})", "0"
        elif b.type != "double" and b.magnitude > _MAX_EXACT_DOUBLE:
            x, y = "0", f"uk_wide_compare_double({convert_operand(b, 'uk_wide')}, {x})"
        return Operand(f"({x} {symbol} {y})", "bool", 0, 1)
    low, high = a.low - b.high, a.high - b.low
    # Compilers warn about a comparison that the types decide.
    if len(outcomes := {holds(each, 0) for each in (low, high, min(max(low, 0), high))}) == 1:
        result = make_literal(outcomes.pop())
        checks = "".join(f"(void) {each}, " for each in (x, y) if UNDEFINED_FLAG in each)
        return replace(result, text=f"({checks}{result.text})") if checks else result
    if c_type == "uk_wide":
        x, y = f"uk_wide_compare({x}, {y})", "0"
    return Operand(f"({x} {symbol} {y})", "bool", 0, 1)


def _format_truth(operand: Operand) -> str:
    return operand.text if operand.type == "bool" else _compare("NotEq", operand, _ZERO).text


def _select(test: Operand, a: Operand, b: Operand) -> Operand:
    c_type = find_common_type((a, b))
    x, y = convert_operands((a, b), c_type)
    c_type = "bool" if a.type == b.type == "bool" else c_type
    text = f"({_format_truth(test)} ? {x} : {y})"
    return Operand(text, c_type, min(a.low, b.low), max(a.high, b.high))
