"""Validates options and converts them to C attributes, with errors that name the argument."""

import functools
import math
import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ukgen.model.elements import Element
from ukgen.model.operators import ACTIVATIONS, DATATYPES

type Options = Mapping[str, Any]
type Dtype = np.dtype[Any]

MAX_WINDOW = 2**31 - 1


def to_builtin(value: Any) -> Any:
    """The value without numpy types, as the plan's key encodes it."""
    value = value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value
    if not isinstance(value, int | type) and hasattr(value, "__index__"):
        return operator.index(value)
    return tuple(map(to_builtin, value)) if isinstance(value, list | tuple) else value


def check_integer(name: str, value: Any, minimum: float, maximum: float) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not minimum <= int(value) <= maximum:
        raise ValueError(f"{name} must be from {minimum} to {maximum}, not {value}")
    return int(value)


def check_real(name: str, value: Any, dtype: Dtype | str = "f4") -> float:
    """The value, rounded to `dtype`."""
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    try:
        with np.errstate(all="ignore"):
            return float(np.array(float(value), dtype))
    except OverflowError:
        return -math.inf if value < 0 else math.inf


def check_scalar(name: str, value: Any, element: Element) -> float:
    if element.is_float:
        return check_real(name, value, element.dtype())
    limits = np.iinfo(element.dtype())
    return check_integer(
        name, int(value) if isinstance(value, bool) else value, limits.min, limits.max
    )


@functools.lru_cache(maxsize=64)
def _get_dtype_name(dtype: Dtype) -> str:
    return dtype.name  # numpy computes this in Python, which takes several microseconds.


def check_dtype(name: str, dtype: Any, allowed: Sequence[str]) -> str:
    try:
        found = _get_dtype_name(np.dtype(dtype))
    except TypeError, ValueError:
        found = repr(dtype)
    if found not in allowed:
        raise TypeError(f"{name} must be {' or '.join(dict.fromkeys(allowed))}, not {found}")
    return found


def _check_pair(name: str, value: Any, form: str) -> tuple[Any, ...]:
    if not isinstance(value, tuple) or len(value) != 2:
        error = ValueError if isinstance(value, tuple) else TypeError
        raise error(f"{name} must be {form}, not {value!r}")
    return value


def _check_sizes(name: str, value: Any, minimum: int = 1) -> list[int]:
    pair = _check_pair(
        name, value if isinstance(value, tuple) else (value, value), "an int or a pair"
    )
    return [check_integer(name, each, minimum, MAX_WINDOW) for each in pair]


def convert_quantization(name: str, value: Any, datatype: str | None) -> tuple[float, int]:
    scale, zero_point = _check_pair(name, value, "(scale, zero_point)")
    if not 0 < check_real(name, scale) < math.inf:
        raise ValueError(
            f"{name} needs a scale that is positive and finite in float32, not {scale!r}"
        )
    limits = -128 * (datatype != "qu8"), 127 if datatype == "qs8" else 255
    return check_real(name, scale), check_integer(f"the zero point of {name}", zero_point, *limits)


def convert_activation(value: Any) -> int:
    if not isinstance(value, str | None) or value not in ACTIVATIONS:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"activation must be one of {', '.join(map(repr, ACTIVATIONS))}, not {value!r}")
    return ACTIVATIONS.index(value)


def convert_format(options: Options, datatype: str | None) -> list[Any]:
    """The fields of a uk_format. With no datatype, it checks what holds for all."""
    clamp = (None, None) if options.get("clamp") is None else options["clamp"]
    low, high = _check_pair("clamp", clamp, "(low, high)")
    low = -math.inf if low is None else check_real("clamp", low)
    high = math.inf if high is None else check_real("clamp", high)
    if not low <= high:
        raise ValueError(f"clamp must have low <= high and no NaN, not {clamp!r}")
    lowest = {"qu8": 0, "qs8": -128}.get(datatype or "")
    if lowest is not None and np.ceil(max(low, lowest)) > min(high, lowest + 255):
        raise ValueError(f"clamp {clamp} holds no integer from {lowest} to {lowest + 255}")
    quantizations, value = [], (1.0, 0)
    for name in ("input_quant", "output_quant"):
        if options.get(name) is not None:
            if datatype and lowest is None:
                raise ValueError(f"{name} is for int8 and uint8, not for floats")
            value = convert_quantization(name, options[name], datatype)
        quantizations.append(value)
    return [DATATYPES.index(datatype) + 1 if datatype else 0, *quantizations, low, high]


def convert_window(options: Options) -> list[int]:
    """The fields of a uk_window."""
    window = _check_sizes("window", options.get("window"))
    stride = window if options.get("stride") is None else _check_sizes("stride", options["stride"])
    padding = options.get("padding", 0)
    if (mode := padding.lower() if isinstance(padding, str) else None) not in (
        None,
        "same",
        "valid",
    ):
        raise ValueError(f'padding must be "same", "valid" or numbers, not {padding!r}')
    axes = padding if isinstance(padding, tuple) else (0, 0) if mode else (padding, padding)
    form = "an int, (height, width) or ((top, bottom), (left, right))"
    sides = [
        n for axis in _check_pair("padding", axes, form) for n in _check_sizes("padding", axis, 0)
    ]
    flags = {name: options.get(name, False) for name in ("ceil_mode", "count_include_pad")}
    for name, flag in flags.items():
        if not isinstance(flag, int) or flag not in (0, 1):
            raise TypeError(f"{name} must be True or False, not {flag!r}")
    dilation = _check_sizes("dilation", options.get("dilation", 1))
    return [*window, *stride, *dilation, *sides, mode == "same", *flags.values()]
