"""C expressions that carry their type and range, and the conversions between their types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ukgen.model.elements import Element

# uk_wide is the 128-bit integer of expression.h.
CType = Literal["bool", "int", "int64_t", "uint64_t", "uk_wide", "double"]
_NARROW_TYPES = ("bool", "int")
_MAX_WIDE = 1 << 126


@dataclass(frozen=True)
class Operand:
    text: str
    type: CType
    # Inclusive bounds of an integer. For a double, both are 0.
    low: int = 0
    high: int = 0

    def __post_init__(self) -> None:
        if self.type == "double":
            object.__setattr__(self, "low", 0)
            object.__setattr__(self, "high", 0)
        elif self.magnitude > _MAX_WIDE:
            raise OverflowError("an intermediate value may exceed 126 bits")

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)


def make_literal(value: object) -> Operand:
    if isinstance(value, float):
        text = repr(value).replace("inf", "__builtin_inf()").replace("nan", '__builtin_nan("")')
        return Operand(f"({text})" if text[0] == "-" else text, "double")
    if not isinstance(value, int):
        raise TypeError
    number = int(value)
    text = f"({number})" if number < 0 else str(number)
    if abs(number) < 1 << 31:
        return Operand(text, "bool" if isinstance(value, bool) else "int", number, number)
    if abs(number) < 1 << 63:
        return Operand(f"(int64_t) {text}", "int64_t", number, number)
    if 0 < number < 1 << 64:
        return Operand(f"(uint64_t) {text}u", "uint64_t", number, number)
    high, low = divmod(number % (1 << 128), 1 << 64)
    return Operand(f"((uk_wide) {{{high}u, {low}u}})", "uk_wide", number, number)


def make_variable(access: str, element: Element) -> Operand:
    """The value of the C lvalue `access`, over the whole range of its type on any target."""
    if element.is_float:
        return Operand(
            f"uk_decode_f16({access})" if element.size == 2 else f"(double) {access}", "double"
        )
    count = 1 << 8 * (element.size or 8)
    low = -count // 2 if element.kind == "i" else 0
    c_type: CType = "int64_t" if low + count <= 1 << 63 else "uint64_t"
    return Operand(f"({c_type}) {access}", c_type, low, low + count - 1)


def find_common_type(operands: Sequence[Operand], *results: int) -> CType:
    """A type that holds every value of the operands, and the `results`."""
    types = {operand.type for operand in operands}
    if "double" in types:
        return "double"
    low = min(*results, *(operand.low for operand in operands), 0)
    high = max(*results, *(operand.high for operand in operands), 0)
    is_unsigned = low == 0 and high < 1 << 64
    if types <= {*_NARROW_TYPES} and max(-low, high) < 1 << 31:
        return "int"
    if -low <= 1 << 63 and high < 1 << 63 and not (is_unsigned and "uint64_t" in types):
        return "int64_t"
    return "uint64_t" if is_unsigned else "uk_wide"


def convert_operand(operand: Operand, c_type: CType) -> str:
    text = operand.text
    if operand.type == c_type or (operand.type, c_type) == ("bool", "int"):
        return text
    if operand.type == "uk_wide":
        return f"uk_wide_to_double({text})" if c_type == "double" else f"({c_type}) {text}.low"
    if c_type == "uk_wide":
        return f"uk_wide_from_{'int64' if operand.low < 0 else 'uint64'}({text})"
    return f"({c_type}) {text}"


def convert_operands(operands: Sequence[Operand], c_type: CType) -> list[str]:
    """The operands of one C operator, without the casts that its usual conversions supply."""
    is_promoted = c_type != "uk_wide" and any(each.type not in _NARROW_TYPES for each in operands)
    return [
        each.text if is_promoted and each.text.isdecimal() else convert_operand(each, c_type)
        for each in operands
    ]
