"""Interval arithmetic that contains every float32 result which an operation's bound allows."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ukgen.model.functions import MathFunction
from ukgen.reference import Array

SUM_RELATIVE_ERROR = 1e-5  # As a multiple of the sum of the terms' magnitudes.
SMALLEST_SUBNORMAL = 2.0**-149
FLUSH_LIMIT = 2.0**-125  # With flushed subnormals, a result below this may be zero.
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Interval(NamedTuple):
    """In float64, with -0 below +0. Where the result must be NaN, both bounds are NaN."""

    low: Array
    high: Array
    may_be_nan: Array


class Truth(NamedTuple):
    may_be_true: Array
    may_be_false: Array


def make_point(values: Any) -> Interval:
    exact = np.asarray(values).astype(np.float64)
    return Interval(exact, exact, np.isnan(exact))


def _select_lower(a: Array, b: Array) -> Array:
    """Ignores a NaN."""
    return np.where((a < b) | np.isnan(b) | ((a == b) & np.signbit(a)), a, b)


def _select_higher(a: Array, b: Array) -> Array:
    return np.where((a > b) | np.isnan(b) | ((a == b) & np.signbit(b)), a, b)


def compute_hull(a: Interval, b: Interval) -> Interval:
    low, high = _select_lower(a.low, b.low), _select_higher(a.high, b.high)
    return Interval(low, high, a.may_be_nan | b.may_be_nan)


def _enclose_values(values: list[Array], may_be_nan: Array) -> Interval:
    low, high = (functools.reduce(each, values) for each in (_select_lower, _select_higher))
    return Interval(low, high, may_be_nan)


def map_increasing(function: Callable[[Array], Any], x: Interval) -> Interval:
    return Interval(function(x.low), function(x.high), x.may_be_nan)


def round_to(dtype: Any, x: Interval) -> Interval:
    """Rounding is monotonic. float64 has enough bits that rounding twice changes no single operation."""
    return map_increasing(lambda each: each.astype(dtype).astype(np.float64), x)


def allow_flushing(x: Interval) -> Interval:
    low = np.where((x.low > 0) & (x.low < FLUSH_LIMIT), 0.0, x.low)
    high = np.where((x.high < 0) & (x.high > -FLUSH_LIMIT), -0.0, x.high)
    return Interval(low, high, x.may_be_nan)


def negate(x: Interval) -> Interval:
    return Interval(-x.high, -x.low, x.may_be_nan)


def compute_absolute(x: Interval) -> Interval:
    first, second = np.abs(x.low), np.abs(x.high)
    low = np.where(_contains_zero(x), 0.0, np.minimum(first, second))
    return Interval(low, np.maximum(first, second), x.may_be_nan)


def _contains_zero(x: Interval) -> Array:
    return np.asarray((x.low <= 0) & (x.high >= 0))


def _contains_infinity(x: Interval) -> Array:
    return np.asarray(np.isinf(x.low) | np.isinf(x.high))


def add(a: Interval, b: Interval, *, is_fused: bool = False) -> Interval:
    low, high = a.low + b.low, a.high + b.high
    if is_fused:  # A product has 48 bits, so the float64 sum is itself rounded.
        low, high = _scale_outward(low, high, 2.0**-52)
    may_cancel = np.isnan(a.low + b.high) | np.isnan(a.high + b.low)
    # Where one bound is inf - inf, the only other result is the other bound, an infinity.
    low, high = np.where(np.isnan(low), high, low), np.where(np.isnan(high), low, high)
    return Interval(low, high, a.may_be_nan | b.may_be_nan | may_cancel)


def _scale_outward(low: Array, high: Array, error: float) -> tuple[Array, Array]:
    return low * (1 - np.copysign(error, low)), high * (1 + np.copysign(error, high))


def _combine_bounds(function: np.ufunc, a: Interval, b: Interval, is_invalid: Array) -> Interval:
    """`is_invalid` is true where some pair of values gives NaN. Its neighbours may give zeros."""
    corners = [function(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    if is_invalid.any():
        has_neighbours = is_invalid & ((a.low < a.high) | (b.low < b.high))
        corners += (np.where(has_neighbours, zero, np.nan) for zero in (-0.0, 0.0))
    return _enclose_values(corners, a.may_be_nan | b.may_be_nan | is_invalid)


def multiply(a: Interval, b: Interval) -> Interval:
    is_invalid = _contains_zero(a) & _contains_infinity(b) | _contains_infinity(a) & _contains_zero(
        b
    )
    return _combine_bounds(np.multiply, a, b, is_invalid)


def square(x: Interval) -> Interval:
    return map_increasing(np.square, compute_absolute(x))


def divide(a: Interval, b: Interval) -> Interval:
    is_invalid = _contains_zero(a) & _contains_zero(b) | _contains_infinity(a) & _contains_infinity(
        b
    )
    low, high, may_be_nan = _combine_bounds(np.divide, a, b, is_invalid)
    has_pole = np.signbit(b.low) & ~np.signbit(b.high) & ~np.isnan(a.low) & ~np.isnan(b.low)
    return Interval(np.where(has_pole, -np.inf, low), np.where(has_pole, np.inf, high), may_be_nan)


def _allow_either_zero(low: Array, high: Array, may_be_nan: Array) -> Interval:
    return Interval(np.where(low == 0, -0.0, low), np.where(high == 0, 0.0, high), may_be_nan)


def compute_maximum(a: Interval, b: Interval) -> Interval:
    low, high = np.maximum(a.low, b.low), np.maximum(a.high, b.high)
    # Of two zeros it may return either, but it returns no zero that neither operand has.
    has_negative_zero = np.signbit(a.low) & (a.high >= 0) | np.signbit(b.low) & (b.high >= 0)
    has_positive_zero = ~np.signbit(a.high) | ~np.signbit(b.high)
    return Interval(
        np.where(low == 0, np.where(has_negative_zero, -0.0, 0.0), low),
        np.where(high == 0, np.where(has_positive_zero, 0.0, -0.0), high),
        a.may_be_nan | b.may_be_nan,
    )


def _restrict_domain(x: Interval, minimum: float) -> Interval:
    is_outside = x.high < minimum
    low = np.where(is_outside, np.nan, np.where(x.low < minimum, minimum, x.low))
    return Interval(low, np.where(is_outside, np.nan, x.high), x.may_be_nan | (x.low < minimum))


def compute_sqrt(x: Interval) -> Interval:
    return map_increasing(np.sqrt, _restrict_domain(x, -0.0))


def apply_math_function(function: MathFunction, x: Interval) -> Interval:
    if (minimum := {"log": -0.0, "log1p": -1.0}.get(function.name)) is not None:
        x = _restrict_domain(x, minimum)
    points = [x.low, x.high]
    if function.argmin is not None:
        points.append(np.clip(function.argmin, x.low, x.high))
    exact = [function.evaluate(each) for each in points]
    # The bound at the largest finite magnitude covers those between the ends.
    tolerances = [
        function.compute_tolerance(np.clip(point, -_FLOAT32_MAX, _FLOAT32_MAX), value)
        for point, value in zip(points, exact, strict=True)
    ]
    if function.argmin is not None:
        tolerances = [functools.reduce(np.maximum, tolerances)] * len(points)
    lows = [value - each for value, each in zip(exact, tolerances, strict=True)]
    highs = [value + each for value, each in zip(exact, tolerances, strict=True)]
    low, high = functools.reduce(np.minimum, lows), functools.reduce(np.maximum, highs)
    if function.name in ("exp", "sigmoid"):
        return Interval(np.where(low <= 0, 0.0, low), high, x.may_be_nan)
    return _allow_either_zero(low, high, x.may_be_nan)


def compute_exp4_nonpositive(x: Interval) -> Interval:
    """The formulas that use it guarantee an argument of at most 0, whatever its interval is."""
    low, high = (np.exp2(2 * np.minimum(each, 0)) for each in (x.low, x.high))
    low, high = _scale_outward(low, high, 4e-6)
    return Interval(
        np.maximum(low - 2.0**-126, 0), high + 2.0**-126 * (x.high > -63.5), x.may_be_nan
    )


def compare(operation: str, a: Interval, b: Interval) -> Truth:
    may_be_nan = a.may_be_nan | b.may_be_nan
    if operation == "less":
        return Truth(a.low < b.high, (a.high >= b.low) | may_be_nan)
    if operation == "less_equal":
        return Truth(a.low <= b.high, (a.high > b.low) | may_be_nan)
    may_differ = (a.high > b.low) | (a.low < b.high) | may_be_nan
    return Truth((a.low <= b.high) & (b.low <= a.high), may_differ)


def select(condition: Truth, if_true: Interval, if_false: Interval) -> Interval:
    def keep_where(is_possible: Array, x: Interval) -> Interval:
        low, high = (np.where(is_possible, each, np.nan) for each in (x.low, x.high))
        return Interval(low, high, is_possible & x.may_be_nan)

    return compute_hull(
        keep_where(condition.may_be_true, if_true), keep_where(condition.may_be_false, if_false)
    )


def reduce_maximum(x: Interval, axis: int) -> Interval:
    low, high = (each.max(axis, keepdims=True) for each in (x.low, x.high))
    either = _allow_either_zero(low, high, x.may_be_nan.any(axis, keepdims=True))
    is_nonnegative = ~np.signbit(x.low).any(axis, keepdims=True)
    return either._replace(low=np.where(is_nonnegative, low, either.low))


def reduce_sum(x: Interval, axis: int, term_error: float) -> Interval:
    """The sum in any order. Each addition may also err by `term_error`, near the subnormals."""

    def compute_total(terms: Array) -> Array:
        return np.asarray(terms.sum(axis, keepdims=True))

    lows, highs = _scale_outward(x.low, x.high, SUM_RELATIVE_ERROR)
    slack = term_error * x.low.shape[axis]
    low, high = compute_total(lows) - slack, compute_total(highs) + slack
    low = np.where(np.signbit(lows).any(axis, keepdims=True), low, np.maximum(low, 0.0))
    low, high = np.where(np.isnan(low), high, low), np.where(np.isnan(high), low, high)
    # A partial sum may overflow, though the total does not.
    may_be_lowest = compute_total(np.minimum(lows, 0)) < -_FLOAT32_MAX
    may_be_highest = compute_total(np.maximum(highs, 0)) > _FLOAT32_MAX
    is_infinite = np.isinf(low) & (low == high) | np.isnan(low)
    return Interval(
        np.where(may_be_lowest & ~is_infinite, -np.inf, low),
        np.where(may_be_highest & ~is_infinite, np.inf, high),
        x.may_be_nan.any(axis, keepdims=True) | may_be_lowest & may_be_highest,
    )
