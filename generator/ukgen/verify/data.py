"""Makes the inputs of a case."""

import functools
import math
import zlib
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ukgen.model.elements import Element
from ukgen.model.kernels import Buffer, Kernel
from ukgen.model.nibbles import get_value_dtype
from ukgen.reference import Array, Case, is_float_dtype
from ukgen.sweep import Point
from ukgen.sweep.points import LOG_UNIFORM, SpecialValues
from ukgen.sweep.special_values import FLOAT_SPECIALS, INTEGER_SPECIALS
from ukgen.verify.references import Reference

PATTERNS = ("random", "lowest", "highest", "special", "subnormal", LOG_UNIFORM)
_MAX_UNIFORM_RATIO = 100  # A range without 0 that is wider than this is drawn log-uniformly.


def make_case(
    kernel: Kernel, point: Point, reference: Reference, seed: int, traits: frozenset[str]
) -> Case:
    """The data depends only on the seed and the case's own numbers, so any case replays."""
    contract = kernel.contract
    identity = repr((*point.scalars.values(), point.data, point.special)).encode()
    random = np.random.Generator(np.random.PCG64(seed << 32 | zlib.crc32(identity)))
    values = {**contract.types, **point.scalars}
    pattern = point.data if point.data in PATTERNS else "random"
    arrays = {}
    for name, buffer in contract.buffers.items():
        if buffer.is_input:
            arrays[name] = _make_input(buffer, point, values, pattern, random)
    metadata: dict[str, Any] = {
        "datatype": kernel.datatype,
        "algorithm": kernel.algorithm,
        "traits": traits,
    }
    metadata |= {"program": contract.program} if contract.program else {}
    case = Case(**(metadata | values | arrays))
    hooks = [f"data_{point.data}"] if point.data not in PATTERNS else []
    for hook in hooks + ["prepare"] * reference.has_function("prepare"):
        if reference.call(hook, case, random) is not None:
            raise reference.make_error(
                f"{hook}() must set the case's inputs, and return nothing.", hook
            )
        for name, array in arrays.items():
            replacement = getattr(case, name)
            shape = getattr(replacement, "shape", None)
            if shape != array.shape or replacement.dtype != array.dtype:
                raise reference.make_error(
                    f"{name} must stay {array.dtype} of shape {array.shape}.", hook
                )
    return case


def _make_input(
    buffer: Buffer, point: Point, values: dict[str, Any], pattern: str, random: np.random.Generator
) -> Array:
    def make_array(
        element: Element, shape: tuple[int, ...], bounds: Sequence[float], finite: bool
    ) -> Array:
        low, high = _get_type_limits(element)
        if bounds:
            low, high = max(low, bounds[0]), min(high, bounds[1])
        if buffer.range and not low <= high:
            raise buffer.range[0].location.make_error(
                f"the range of {buffer.name} holds no {element}."
            )
        dtype = get_value_dtype(element)
        array = _fill_buffer(dtype, finite, shape, pattern, random, low, high)
        # Extreme integers in every record would hide the special floats beside them.
        is_eligible = element.is_float == buffer.type.has_floats
        if point.special and point.special.buffer == buffer.name and is_eligible:
            _insert_specials(array, point.special, *_make_specials(dtype, low, high, finite))
        return array

    shape = point.layouts[buffer.name].value_shape
    if not buffer.type.fields:
        return make_array(
            buffer.type, shape, [each(values) for each in buffer.range], buffer.finite
        )
    records = np.empty(shape, get_value_dtype(buffer.type))
    for field in buffer.type.fields:
        finite = field.finite or buffer.finite
        records[field.name] = make_array(field.type, shape + field.shape, field.range, finite)
    return records


@functools.cache
def _get_type_limits(element: Element) -> tuple[Any, Any]:
    if element.is_float:
        largest = float(ml_dtypes.finfo(element.dtype()).max)
        return -largest, largest
    return element.lowest, element.highest


def _fill_buffer(
    dtype: np.dtype[Any],
    finite: bool,
    shape: tuple[int, ...],
    pattern: str,
    random: np.random.Generator,
    low: Any,
    high: Any,
) -> Array:
    if pattern in ("lowest", "highest") or low == high:
        return np.full(shape, low if pattern == "lowest" else high, dtype)
    if pattern == LOG_UNIFORM:
        return _draw_log_uniform(dtype, shape, random, low, high)
    if not is_float_dtype(dtype):
        return np.asarray(random.integers(int(low), int(high), shape, dtype, endpoint=True))
    if not low <= 0 <= high:
        if max(low / high, high / low) > _MAX_UNIFORM_RATIO:
            return _draw_log_uniform(dtype, shape, random, low, high)
        return random.uniform(low, high, shape).astype(dtype)
    limit = float(ml_dtypes.finfo(dtype).tiny) if pattern == "subnormal" else 8
    array = random.uniform(max(low, -limit), min(high, limit), shape).astype(dtype)
    if pattern == "special" and array.size:
        # Few enough that most outputs depend on none of them. Two limits could overflow a sum.
        specials, allowed = _make_specials(dtype, low, high, finite)
        count = 2 + min(array.size // 64, 10)
        choices = random.choice(specials[:-2][allowed[:-2]], count)
        array.flat[random.integers(array.size, size=count)] = choices
    return array


def _draw_log_uniform(
    dtype: np.dtype[Any], shape: tuple[int, ...], random: np.random.Generator, low: Any, high: Any
) -> Array:
    """The exponents are stratified, so that every seed covers the whole range."""
    count, is_float = math.prod(shape), is_float_dtype(dtype)
    smallest = float(ml_dtypes.finfo(dtype).smallest_subnormal) if is_float else 0.5
    negative_count = count // 2 if low < 0 < high else count * (low < 0)
    sides = (negative_count, -1, -high, -low), (count - negative_count, 1, low, high)
    parts = [np.empty(0)]
    for side_count, sign, near, far in (side for side in sides if side[0]):
        if is_float and dtype != np.float16:  # Leaves room for partial sums; `highest` is separate.
            far = max(near, min(far, float(ml_dtypes.finfo(dtype).max) / 1024))
        first, last = (math.log2(max(each, smallest)) for each in (near, far))
        fractions = (np.arange(side_count) + random.random(side_count)) / side_count
        parts.append(sign * np.exp2(first + (last - first) * fractions))
    values = random.permutation(np.concatenate(parts)).reshape(shape)
    # The largest 64-bit integers round up as float64.
    upper = high if is_float or abs(high) < 2**53 else np.nextafter(float(high), 0)
    return np.asarray(np.clip(values, low, upper)).astype(dtype)


@functools.lru_cache(maxsize=256)
def _make_specials(dtype: np.dtype[Any], low: Any, high: Any, finite: bool) -> tuple[Array, Array]:
    """The special values of the type, and which of them the buffer's `range` and `finite` allow."""
    limits = {"lowest": low, "highest": high}
    if not is_float_dtype(dtype):
        integers = [int(limits.get(name, name)) for name in INTEGER_SPECIALS]
        clamped = [min(max(each, int(low)), int(high)) for each in integers]
        return np.array(clamped, dtype), np.ones(len(clamped), bool)
    info = ml_dtypes.finfo(dtype)
    named: dict[str, Any] = limits | {
        "signaling nan": np.inf,
        "smallest subnormal": info.smallest_subnormal,
        "-largest subnormal": info.smallest_subnormal - info.tiny,
    }
    values = np.array([float(named.get(name, name)) for name in FLOAT_SPECIALS], dtype)
    is_finite = np.isfinite(values)
    allowed = np.where(
        is_finite, (low <= values) & (values <= high), not finite and low <= 0 <= high
    )
    allowed[-2:] = True
    allowed &= is_finite | (low != high)
    allowed[FLOAT_SPECIALS.index("-0")] &= low != high
    # Only the lowest payload bit is set, so truncating the payload would give an infinity.
    values.view(f"u{values.itemsize}")[FLOAT_SPECIALS.index("signaling nan")] += 1
    return values, allowed


def _insert_specials(array: Array, special: SpecialValues, values: Array, allowed: Array) -> None:
    if special.mode == "constant":
        if allowed[special.value_index]:
            array[...] = values[special.value_index]
        return
    shape, reduced_axes = array.shape, special.reduced_axes
    fiber_shape = [1 if axis in reduced_axes else size for axis, size in enumerate(shape)]
    fibers = np.arange(math.prod(fiber_shape))
    value_indices = (fibers + special.value_index) % len(values)
    if not reduced_axes:
        elements = fibers
    else:
        coordinates = list(np.unravel_index(fibers, fiber_shape))
        for axis in reduced_axes:
            if axis == len(shape) - 1:
                position = fibers + special.column
            elif special.row == "rotating":
                position = fibers // (axis + 1) + 2 * special.value_index + special.column
            else:
                position = np.full_like(fibers, 0 if special.row == "first" else -1)
            coordinates[axis] = position % shape[axis]
        elements = np.asarray(np.ravel_multi_index(coordinates, shape))
    selected = allowed[value_indices]
    array.flat[elements[selected]] = values[value_indices[selected]]
