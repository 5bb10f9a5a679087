"""The math primitives: their definitions in float64, and their error bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

type Reals = NDArray[np.float64]

# erf is tabulated at multiples of this step, up to where it is 1 in float64.
_ERF_STEP = 2.0**-9
_ERF_LIMIT = 6


@dataclass(frozen=True)
class MathFunction:
    """The primitive `NAME_f32` errs by at most the sum of the three terms of its bound."""

    name: str
    definition: Callable[[Reals], Reals]
    max_ulp: float = 0  # In float32 ULP of the exact result.
    input_relative_error: float = 0  # As a multiple of abs(x).
    absolute_error: float = 0
    # The one local minimum. The function decreases below it, and increases everywhere else.
    argmin: float | None = None

    @property
    def primitive(self) -> str:
        return f"{self.name}_f32"

    def evaluate(self, x: Reals) -> Reals:
        with np.errstate(all="ignore"):
            return np.asarray(self.definition(x), np.float64)

    def compute_tolerance(self, x: Reals, exact: Reals) -> Reals:
        """The bound at each `x`, given its `exact` result. It is finite wherever that is."""
        info = np.finfo(np.float32)
        binade = (exact.view(np.uint64) & np.uint64(0x7FF << 52)).view(np.float64)
        ulp = np.clip(binade, float(info.tiny), 2.0**127) * float(info.eps)
        bound = self.max_ulp * ulp + self.absolute_error
        if self.input_relative_error:
            bound += self.input_relative_error * np.where(np.isfinite(x), np.abs(x), 0)
        return np.asarray(bound)


@cache
def _tabulate_erf() -> tuple[Reals, Reals]:
    nodes = np.arange(0, _ERF_LIMIT + _ERF_STEP, _ERF_STEP)
    values = np.array([math.erf(node) for node in nodes])
    return values, 2 / math.sqrt(math.pi) * np.exp(-nodes * nodes)


def compute_erf(x: Reals) -> Reals:
    """Four Taylor terms about the nearest tabulated node. The relative error is below 1e-12."""
    values, slopes = _tabulate_erf()
    magnitude = np.minimum(np.abs(x), _ERF_LIMIT)
    index = (np.where(np.isnan(x), 0, magnitude) / _ERF_STEP + 0.5).astype(np.intp)
    node = index * _ERF_STEP
    offset, square = magnitude - node, node * node
    cubic = (2 * square - 1) / 3 + offset * node * (3 - 2 * square) / 6
    series = offset * (1 + offset * (offset * cubic - node))
    return np.asarray(np.copysign(values[index] + slopes[index] * series, x))


def compute_sigmoid(x: Reals) -> Reals:
    return 1 / (1 + np.exp(-x))


def _apply_gate(x: Reals, gate: Reals) -> Reals:
    """`x * gate`, which is zero rather than NaN at -inf."""
    return np.maximum(x, np.finfo(np.float64).min) * gate


def compute_gelu(x: Reals) -> Reals:
    return _apply_gate(x, (1 + compute_erf(x / math.sqrt(2))) / 2)


def compute_gelu_tanh(x: Reals) -> Reals:
    return _apply_gate(x, compute_sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x)))


def compute_silu(x: Reals) -> Reals:
    return _apply_gate(x, compute_sigmoid(x))


def compute_hard_swish(x: Reals) -> Reals:
    return _apply_gate(x, np.clip(x + 3, 0, 6) / 6)


def _define_gelu(name: str, definition: Callable[[Reals], Reals], argmin: float) -> MathFunction:
    return MathFunction(
        name, definition, input_relative_error=2.0**-21, absolute_error=2.0**-149, argmin=argmin
    )


MATH_FUNCTIONS = {
    function.name: function
    for function in (
        MathFunction("exp", np.exp, 3),
        MathFunction("log", np.log, 3),
        MathFunction("log1p", np.log1p, 3),
        MathFunction("erf", compute_erf, 3),
        MathFunction("tanh", np.tanh, 3),
        MathFunction("sigmoid", compute_sigmoid, 3),
        _define_gelu("gelu", compute_gelu, -0.7517915246935645),
        _define_gelu("gelu_tanh", compute_gelu_tanh, -0.7524614220710163),
        MathFunction("silu", compute_silu, 5, absolute_error=2.0**-118, argmin=-1.278464542761074),
        MathFunction("hard_swish", compute_hard_swish, 5, absolute_error=2.0**-118, argmin=-1.5),
    )
}
