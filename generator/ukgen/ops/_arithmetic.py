"""The signatures of the elementwise and row-wise operators, for float32, float16 and bfloat16."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from ukgen.ops._built_in import EntryPoints
from ukgen.runtime.arrays import Array, Tensorlike
from ukgen.runtime.elementwise import ElementwiseFunction
from ukgen.runtime.function import Function
from ukgen.runtime.library import load_built_in_project

type Axes = int | Sequence[int] | None

_REDUCTION = ("axis", "keepdims")
_OPTION_NAMES = {
    "softmax": ("axis", "scale"),
    "log_softmax": ("axis",),
    "layer_norm": ("epsilon",),
    "rms_norm": ("epsilon",),
    **dict.fromkeys(("sum", "mean", "max", "min", "argmax"), _REDUCTION),
}


def _create_function(name: str) -> Function:
    def reduce_empty(x: Array, **given: Any) -> Array:
        with warnings.catch_warnings(action="ignore"):
            result = getattr(np, name)(x.astype(np.float32), **given)
        return np.asarray(result, x.dtype if name != "argmax" else np.int64)

    variants, labels = load_built_in_project().find_variants(name), {"input": "x", "output": "out"}
    if variants[0].operator.uses_rows_schedule:
        return Function(variants, labels=labels)
    return ElementwiseFunction(variants, _OPTION_NAMES.get(name, ()), None, labels, reduce_empty)


_c = EntryPoints(_create_function, _OPTION_NAMES)
_GELU_NAMES = {"none": "gelu", "tanh": "gelu_tanh"}


def add(a: Tensorlike, b: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1) -> Array:
    """a + b, with numpy's broadcasting. A scalar takes the dtype of the other operand."""
    return _c.add(a, b, out, threads)


def subtract(
    a: Tensorlike, b: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1
) -> Array:
    """a - b. Operands are as for `add`."""
    return _c.subtract(a, b, out, threads)


def multiply(
    a: Tensorlike, b: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1
) -> Array:
    """a * b. Operands are as for `add`."""
    return _c.multiply(a, b, out, threads)


def divide(
    a: Tensorlike, b: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1
) -> Array:
    """a / b. Operands are as for `add`."""
    return _c.divide(a, b, out, threads)


def maximum(
    a: Tensorlike, b: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1
) -> Array:
    """The larger of a and b; NaN if either is. Operands are as for `add`."""
    return _c.maximum(a, b, out, threads)


def minimum(
    a: Tensorlike, b: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1
) -> Array:
    """The smaller of a and b; NaN if either is. Operands are as for `add`."""
    return _c.minimum(a, b, out, threads)


def exp(x: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1) -> Array:
    """e^x, within 3 ULP."""
    return _c.exp(x, out, threads)


def log(x: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1) -> Array:
    """The natural logarithm, within 3 ULP."""
    return _c.log(x, out, threads)


def erf(x: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1) -> Array:
    """The error function, within 3 ULP."""
    return _c.erf(x, out, threads)


def sigmoid(x: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1) -> Array:
    """1 / (1 + e^-x), within 3 ULP."""
    return _c.sigmoid(x, out, threads)


def tanh(x: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1) -> Array:
    """The hyperbolic tangent, within 3 ULP."""
    return _c.tanh(x, out, threads)


def silu(x: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1) -> Array:
    """x * sigmoid(x), within 5 ULP."""
    return _c.silu(x, out, threads)


def hard_swish(x: Tensorlike, *, out: Tensorlike | None = None, threads: int = 1) -> Array:
    """x * clip(x + 3, 0, 6) / 6, within 5 ULP."""
    return _c.hard_swish(x, out, threads)


def gelu(
    x: Tensorlike,
    approximate: Literal["none", "tanh"] = "none",
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """x * (1 + erf(x / sqrt(2))) / 2, or its tanh approximation; within 2^-21 * abs(x)."""
    if not isinstance(approximate, str) or approximate not in _GELU_NAMES:
        raise ValueError(f'approximate must be "none" or "tanh", not {approximate!r}')
    run: Callable[..., Array] = getattr(_c, _GELU_NAMES[approximate])
    return run(x, out, threads)


def softmax(
    x: Tensorlike,
    axis: int = -1,
    scale: float = 1.0,
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """exp(scale * x), normalized to a sum of 1 along `axis`. `out` may be `x`."""
    return _c.softmax(x, out, threads, axis, scale)


def log_softmax(
    x: Tensorlike, axis: int = -1, *, out: Tensorlike | None = None, threads: int = 1
) -> Array:
    """The logarithm of `softmax`, without its underflow. `out` may be `x`."""
    return _c.log_softmax(x, out, threads, axis)


def layer_norm(
    x: Tensorlike,
    weight: Tensorlike | None = None,
    bias: Tensorlike | None = None,
    epsilon: float = 1e-5,
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """(x - mean) / sqrt(variance + epsilon) * weight + bias, along the last axis."""
    return _c.layer_norm(x, weight, bias, out, threads, epsilon)


def rms_norm(
    x: Tensorlike,
    weight: Tensorlike | None = None,
    epsilon: float = 1e-5,
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """x / sqrt(mean(x^2) + epsilon) * weight, along the last axis."""
    return _c.rms_norm(x, weight, out, threads, epsilon)


def sum(
    x: Tensorlike,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """The sum over one axis, several, or by default all. It is accumulated in float32."""
    return _c.sum(x, out, threads, axis, keepdims)


def mean(
    x: Tensorlike,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """The mean. Options are as for `sum`."""
    return _c.mean(x, out, threads, axis, keepdims)


def max(
    x: Tensorlike,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """The maximum; NaN if there is one. Options are as for `sum`."""
    return _c.max(x, out, threads, axis, keepdims)


def min(
    x: Tensorlike,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """The minimum; NaN if there is one. Options are as for `sum`."""
    return _c.min(x, out, threads, axis, keepdims)


def argmax(
    x: Tensorlike,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    out: Tensorlike | None = None,
    threads: int = 1,
) -> Array:
    """The first index of the maximum, or of a NaN, as int64. With no axis, into the flattened array."""
    return _c.argmax(x, out, threads, axis, keepdims)
