"""The settings that the solver may change, each with its domain as a range of integers."""

import math
import struct
from dataclasses import dataclass
from typing import Any

from ukgen.model.elements import Element
from ukgen.model.kernels import Scalar
from ukgen.sweep.points import (
    FLOAT_FORMATS,
    PointEvaluator,
    Settings,
    get_gap_key,
    round_to_float_type,
)

MAX_SIZE = 1 << 48
# The boundary of `scale > 0` is tested here, because 1 / scale overflows at a subnormal.
MIN_FLOAT_MAGNITUDE = 2.0**-14


@dataclass(frozen=True)
class Variable:
    key: str
    low: int
    high: int
    is_extent: bool = False  # A tiled size or a gap: the contract allows every value.
    choices: tuple[Any, ...] = ()  # The values that the spec lists.
    is_restricted: bool = False  # To `choices`.
    float_type: Element | None = None

    def get_ordinal(self, evaluator: PointEvaluator, settings: Settings) -> int:
        if self.key not in evaluator.contract.scalars:
            return int(settings.get(self.key, 0))
        value = evaluator.evaluate(settings)[self.key]
        return _float_to_ordinal(self.float_type, value) if self.float_type else int(value)

    def to_value(self, ordinal: int) -> Any:
        if not self.float_type or not ordinal:
            return 0.0 if self.float_type else ordinal
        bits = abs(ordinal).to_bytes(self.float_type.size, "little")
        (magnitude,) = struct.unpack(f"<{FLOAT_FORMATS[self.float_type.name]}", bits)
        return math.copysign(max(magnitude, MIN_FLOAT_MAGNITUDE), ordinal)


def _float_to_ordinal(element: Element, value: float) -> int:
    bits = struct.pack(f"<{FLOAT_FORMATS[element.name]}", abs(value))
    return int.from_bytes(bits, "little") * (-1 if value < 0 else 1)


def find_variables(evaluator: PointEvaluator, names: frozenset[str]) -> list[Variable]:
    """The variables that determine these scalars, directly named ones first.

    A scalar that has no `sweep` and is computed from others is not a variable: its formula is part
    of the contract. One that is reached only through such a formula keeps to its listed values.
    """
    variables: dict[str, Variable | None] = {}
    pending = [(scalar.name, True) for scalar in evaluator.free_scalars if scalar.name in names]
    for name, is_direct in pending:
        if name in variables or name not in evaluator.bounds:
            continue
        scalar, operands = evaluator.contract.scalars[name], evaluator.get_operands(name)
        variables[name] = None
        if scalar.tile:
            low = min(1, int(evaluator.bounds[name][0]))
            variables[name] = Variable(name, low, _get_highest(scalar.type), is_extent=True)
            continue
        if scalar.value is None:
            variables[name] = Variable(get_gap_key(name), 0, MAX_SIZE, is_extent=True)
        elif scalar.sweep or not operands & evaluator.bounds.keys():
            variables[name] = _make_scalar_variable(evaluator, scalar, is_direct)
            continue
        pending += ((operand, False) for operand in sorted(operands))
    return [variable for variable in variables.values() if variable]


def _get_highest(element: Element) -> int:
    return int(element.highest) if element.size else MAX_SIZE


def _make_scalar_variable(evaluator: PointEvaluator, scalar: Scalar, is_direct: bool) -> Variable:
    defaults, element = evaluator.evaluate({}), scalar.type
    listed = [defaults[scalar.name], *(each(defaults) for each in scalar.sweep)]
    if element.is_float:
        listed = [round_to_float_type(element, value) for value in listed]
        high = _float_to_ordinal(element, math.inf) - 1
        low = -high
    else:
        high, low = _get_highest(element), int(element.lowest)
        # A size such as a stride or a window is not 0 unless the spec says that it may be.
        if element.name == "size" and not scalar.minimum:
            low = int(min(1, *listed))
    float_type = element if element.is_float else None
    return Variable(scalar.name, low, high, False, tuple(listed), not is_direct, float_type)
