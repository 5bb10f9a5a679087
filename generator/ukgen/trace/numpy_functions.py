"""numpy's functions on traced values, in terms of the graph's operations."""

import copy
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ukgen.trace.builder import make_error
from ukgen.trace.tracer import (
    F32,
    TYPES_BY_DTYPE_NAME,
    Metadata,
    Tracer,
    apply_operation,
    read_constant,
)

# Above this, an integer power is more accurate through exp and log than by multiplication.
_MAX_MULTIPLIED_EXPONENT = 128


def to_number(x: Any) -> Any:
    """A mask becomes 1 or 0."""
    return apply_operation("where", x, 1, 0) if isinstance(x, Tracer) and x.is_mask else x


def _to_mask(x: Tracer) -> Tracer:
    return x if x.is_mask else apply_operation("not", apply_operation("equal", x, 0))


def apply_arithmetic(operation: str, *operands: Any) -> Tracer:
    return apply_operation(operation, *map(to_number, operands))


def _apply_logic(operation: str, *operands: Tracer) -> Tracer:
    return apply_operation(operation, *map(_to_mask, operands))


def _apply_to_either(arithmetic: str, logic: str, a: Tracer, b: Tracer) -> Tracer:
    """numpy's result is boolean if both operands are."""
    if a.is_mask and b.is_mask:
        return apply_operation(logic, a, b)
    return apply_arithmetic(arithmetic, a, b)


def _apply_bitwise(name: str, logical: Callable[..., Tracer], *operands: Tracer) -> Tracer:
    if not all(each.is_mask or not each.metadata.sources for each in operands):
        raise make_error(f"numpy.{name} needs the results of comparisons, and not floats.")
    return logical(*operands)


def _compute_xor(a: Tracer, b: Tracer) -> Any:
    a, b = _to_mask(a), _to_mask(b)
    return (a | b) & ~(a & b)


def _replace_metadata(x: Tracer, **changes: Any) -> Tracer:
    return Tracer(x.builder, x.index, copy.replace(x.metadata, **changes))


def _compute_power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Tracer):
        raise make_error("numpy.power needs a constant exponent, and this one is traced.")
    power, x = read_constant(exponent), to_number(base)
    if not math.isfinite(power):
        raise make_error(f"numpy.power needs a finite exponent, not {power}.", ValueError)
    if power == 0:
        return _fill_like(x, 1)
    if power == 0.5:
        return np.sqrt(x)
    if (2 * power).is_integer() and abs(power) <= _MAX_MULTIPLIED_EXPONENT:
        if power < 0:
            return 1 / _compute_power(x, -power)
        if not power.is_integer():
            return _compute_power(x, power - 0.5) * np.sqrt(x)
        if power == 1:
            return _replace_metadata(x)
        half = _compute_power(x, power // 2)
        return half * half * x if power % 2 else half * half
    if not power.is_integer():
        return np.exp(power * np.log(x))
    magnitude = np.exp(power * np.log(abs(x)))
    return np.where(x < 0, -magnitude, magnitude) if power % 2 else magnitude


def cast(x: Tracer, dtype: Any, *, copy: bool = True) -> Tracer:
    if (name := np.dtype(dtype).name) == "bool":
        return _to_mask(x)
    if not (element := TYPES_BY_DTYPE_NAME.get(name)):
        raise make_error(f"astype needs float32, float16, bfloat16 or bool, not {name}.")
    rounded = to_number(x)
    if element is not F32 and not x.is_mask:
        rounded = apply_operation("round_to", x, attribute=element.name)
    return _replace_metadata(rounded, type=element, is_cast=True)


def _select(condition: Any, *branches: Any) -> Tracer:
    if len(branches) != 2:
        raise make_error("numpy.where needs a condition and two values.")
    first = next(each for each in (condition, *branches) if isinstance(each, Tracer))
    mask = _to_mask(first.convert_operand(condition))
    selected = apply_operation("where", mask, *map(to_number, branches))
    is_boolean = all(np.result_type(getattr(each, "dtype", each)) == np.bool for each in branches)
    return _to_mask(selected) if is_boolean else selected


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for function, bounds in ((np.maximum, (a_min, min)), (np.minimum, (a_max, max))):
        for bound in bounds:
            x = x if bound is None else function(x, bound)
    return x


def _round(x: Tracer, decimals: Any = 0) -> Any:
    scale = 10.0 ** abs(read_constant(decimals))
    return np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale


def _fill_like(x: Tracer, fill_value: Any, dtype: Any = None) -> Tracer:
    filled = apply_operation("multiply", x.convert_operand(to_number(fill_value)), 1)
    if filled.metadata.sources:
        raise make_error("numpy.full_like needs a scalar fill_value.")
    result = Tracer(x.builder, filled.index, x.metadata)
    return cast(result, bool if dtype is None else dtype) if dtype or x.is_mask else result


def check_last_axis(name: str, x: Tracer, axis: Any) -> None:
    (index, *others) = (axis if isinstance(axis, tuple) else (axis,)) or (None,)
    is_last = x.ndim == 1 if index is None else isinstance(index, int | np.integer)
    if others or not is_last or index not in (None, -1, x.ndim - 1):
        raise make_error(f"a traced function supports {name} only for the axis -1, not {axis}.")
    if x.metadata.is_squeezed or not x.ndim:
        raise make_error(f"{name} needs the last axis of the arguments, which this value lacks.")


def get_row_length(x: Tracer) -> Tracer:
    if not x.metadata.has_columns:
        return x.convert_operand(1)
    return Tracer(x.builder, x.builder.add_node("length"), Metadata())


def reduce_rows(operation: str, x: Tracer, keepdims: bool = True) -> Tracer:
    result = to_number(x)
    if x.metadata.has_columns:
        result = apply_operation(operation, result)
    if x.is_mask and operation != "sum":
        result = _to_mask(result)
    ndim = x.ndim - (not keepdims)
    return _replace_metadata(result, has_columns=False, is_squeezed=not keepdims, ndim=ndim)


def _check_reduction(name: str, x: Tracer, axis: Any, dtype: Any) -> Tracer:
    check_last_axis(f"numpy.{name}", x, axis)
    if dtype is not None and np.dtype(dtype) != np.float32:
        raise make_error(f"numpy.{name} accumulates in float32, not {np.dtype(dtype)}.")
    return x if dtype is None else cast(x, dtype)


def _compute_extremum(name: str, x: Tracer, axis: Any = None, *, keepdims: bool = False) -> Tracer:
    return reduce_rows(name, _check_reduction(name, x, axis, None), keepdims)


def _compute_sum(x: Tracer, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return reduce_rows("sum", _check_reduction("sum", x, axis, dtype), keepdims)


def _compute_mean(x: Tracer, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    x = _check_reduction("mean", x, axis, dtype)
    return reduce_rows("sum", x, keepdims) / get_row_length(x)


def _compute_variance(
    x: Tracer, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Any:
    x = _check_reduction("var", x, axis, dtype)
    squares = np.square(x - _compute_mean(x, -1, keepdims=True))
    count: Any = get_row_length(x)
    if isinstance(ddof, Tracer) or ddof:
        count = np.maximum(count - ddof, 0)
    return reduce_rows("sum", squares, keepdims) / count


def _compute_deviation(
    x: Tracer, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Any:
    return np.sqrt(_compute_variance(x, axis, dtype, ddof=ddof, keepdims=keepdims))


def _expand_dims(x: Tracer, axis: Any) -> Tracer:
    if not x.metadata.is_squeezed or axis not in (-1, x.ndim):
        raise make_error("a new axis may only restore the last axis of a reduction's result.")
    return _replace_metadata(x, is_squeezed=False, ndim=x.ndim + 1)


def index_last_axis(x: Tracer, key: Any) -> Tracer:
    """`[..., None]` restores a reduced axis, and `[..., :1]` is the first column."""
    *leading, last = (key if isinstance(key, tuple) else (key,)) or (...,)
    is_plain = all(each is None or isinstance(each, slice | type(...)) for each in (*leading, last))
    if is_plain and leading in ([...], [slice(None)] * (x.ndim - (last is not None))):
        if last is None:
            return _expand_dims(x, -1)
        if last in (slice(1), slice(0, 1)):
            check_last_axis("indexing", x, -1)
            metadata = copy.replace(x.metadata, has_columns=False)
            return Tracer(x.builder, x.builder.add_first_element(x.index), metadata)
    raise make_error("indexing is not supported, except [..., None] of a reduction, and [..., :1].")


_ARITHMETIC = (
    *("subtract", "divide", "negative", "absolute", "sqrt", "rint", "floor", "ceil", "trunc"),
    *("exp", "log", "log1p", "tanh", "erf", "less", "less_equal", "equal"),
)
UFUNCS: dict[str, Callable[..., Any]] = {
    **{name: partial(apply_arithmetic, name) for name in _ARITHMETIC},
    "add": partial(_apply_to_either, "add", "or"),
    "multiply": partial(_apply_to_either, "multiply", "and"),
    "maximum": partial(_apply_to_either, "maximum", "or"),
    "minimum": partial(_apply_to_either, "minimum", "and"),
    "fmax": lambda a, b: np.where((a < b) | (a != a), b, a),
    "fmin": lambda a, b: np.where((b < a) | (a != a), b, a),
    "fabs": abs,
    "positive": _replace_metadata,
    "sign": lambda x: np.where(x > 0, 1, np.where(x < 0, -1, abs(x))),
    "square": lambda x: apply_arithmetic("multiply", x, x),
    "reciprocal": lambda x: 1 / x,
    "power": _compute_power,
    "log2": lambda x: np.log(x) * math.log2(math.e),
    "log10": lambda x: np.log(x) * math.log10(math.e),
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "not_equal": lambda a, b: operator.invert(a == b),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "logical_and": partial(_apply_logic, "and"),
    "logical_or": partial(_apply_logic, "or"),
    "logical_not": partial(_apply_logic, "not"),
    "logical_xor": _compute_xor,
    "bitwise_and": partial(_apply_bitwise, "bitwise_and", np.logical_and),
    "bitwise_or": partial(_apply_bitwise, "bitwise_or", np.logical_or),
    "bitwise_xor": partial(_apply_bitwise, "bitwise_xor", np.logical_xor),
    "invert": partial(_apply_bitwise, "invert", np.logical_not),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _select,
    "clip": _clip,
    "round": _round,
    "around": _round,
    "astype": cast,
    "copy": lambda x: _replace_metadata(x),
    "zeros_like": lambda x, dtype=None: _fill_like(x, 0, dtype),
    "ones_like": lambda x, dtype=None: _fill_like(x, 1, dtype),
    "full_like": _fill_like,
    "expand_dims": _expand_dims,
    "sum": _compute_sum,
    "mean": _compute_mean,
    "var": _compute_variance,
    "std": _compute_deviation,
    **{alias: partial(_compute_extremum, alias[-3:]) for alias in ("max", "amax", "min", "amin")},
}
