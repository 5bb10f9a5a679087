"""The argument and the result types of a family's numpy reference."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]

# Format 1 counted float32 ULP for every output type, and half an ULP of f16 is this many of those.
_MIN_FLOAT32_BOUND_FOR_HALVES = 4096


def is_float_dtype(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.type is ml_dtypes.bfloat16


class Case(SimpleNamespace):
    """One call of a kernel.

    Each scalar, field, knob and input buffer is an attribute under its name in the spec, and so is
    each entry of the datatype. Also `datatype`, `algorithm`, and the ISA's `traits`.
    """


@dataclass(frozen=True)
class Expected:
    values: Array
    tolerance: Array | None
    nan: Literal["bits", "sign", "any"]
    unit: Array | None = None  # One ULP at each value, where the tolerance is in those.
    flushed: bool = False  # Whether a value near the subnormals may be zero instead.
    ulp_bound: float | None = None  # Set while `unit` awaits the output's type.

    def adapt_to(self, dtype: np.dtype[Any]) -> Expected:
        """Counts the ULP of `within_ulps` in the output's type, if that is f16 or bf16."""
        if self.ulp_bound is None or dtype.itemsize != 2 or not is_float_dtype(dtype):
            return self
        if dtype == np.float16 and self.ulp_bound >= _MIN_FLOAT32_BOUND_FOR_HALVES:
            return self
        return within_ulps(self.values, self.ulp_bound, flushed=self.flushed, dtype=dtype)

    def mismatches(self, actual: Array) -> Array:
        """True for each element that is wrong."""
        expected = np.broadcast_to(self.values, actual.shape)
        with np.errstate(all="ignore"):
            if self.tolerance is not None:
                real = actual.astype(np.float64)
                close = (np.abs(real - expected) <= self.tolerance) & np.isfinite(expected)
                # An exact value too large for the output's type is its infinity.
                correct = close | (np.isinf(real) & (actual == expected.astype(actual.dtype)))
                if self.flushed:
                    limit = 2.0**-13 if actual.dtype == np.float16 else 2.0**-125
                    correct |= (real == 0) & (np.abs(expected) < limit)
                if self.unit is not None:
                    correct &= (expected != 0) | (
                        (real == 0) & (np.signbit(real) == np.signbit(expected))
                    )
            elif is_float_dtype(actual.dtype):
                bits = f"u{actual.itemsize}"
                correct = actual.view(bits) == expected.astype(actual.dtype).view(bits)
            else:
                correct = actual == expected
            if is_float_dtype(actual.dtype) and self.nan != "bits":
                same_sign = self.nan == "any" or np.signbit(actual) == np.signbit(expected)
                correct |= np.isnan(actual) & np.isnan(expected) & same_sign
        return np.asarray(~correct)


def exactly(values: ArrayLike, *, nan: Literal["bits", "sign", "any"] = "any") -> Expected:
    """The same bits as `values` in the output's type. `nan` says how much of a NaN must match."""
    return Expected(np.asarray(values), None, nan)


def within(values: ArrayLike, tolerance: ArrayLike) -> Expected:
    """No further than `tolerance` from `values`, and NaN or infinite exactly where they are."""
    return Expected(np.asarray(values, np.float64), np.asarray(tolerance, np.float64), "any")


def within_ulps(
    values: Array, bound: float, *, flushed: bool = False, dtype: DTypeLike | None = None
) -> Expected:
    """Results within `bound` ULP of exact `values`, and zeros exact in sign too.

    The ULP is that of `dtype`: by default the output's type if it is f16 or bf16, and otherwise
    float32. With `flushed`, a result under twice the smallest normal number may be zero.
    """
    unit = ulp(values, np.float32 if dtype is None else dtype)
    return Expected(values, bound * unit, "any", unit, flushed, bound if dtype is None else None)


def ulp(values: ArrayLike, dtype: DTypeLike) -> Array:
    """The spacing of `dtype` at each of these exact values."""
    info = ml_dtypes.finfo(dtype)
    powers = (np.asarray(values, np.float64).view(np.uint64) & np.uint64(0x7FF << 52)).view(
        np.float64
    )
    return np.asarray(np.clip(powers, float(info.tiny), 2.0 ** (info.maxexp - 1)) * float(info.eps))
