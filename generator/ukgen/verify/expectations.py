"""Calls a reference, and rejects results against which a wrong kernel would pass."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import ml_dtypes
import numpy as np

from ukgen.model.elements import Element
from ukgen.model.kernels import Contract
from ukgen.reference import Array, Case, Expected, exactly
from ukgen.sweep import Point
from ukgen.verify.packed import PackedExpected
from ukgen.verify.references import Reference

# On moderate data, no rounding error is this many times the largest input and expected value.
_MAX_TOLERANCE_RATIO = 2.0**20
_MAX_VACUOUS_FRACTION = 0.9


def compute_expectations(
    reference: Reference, case: Case, contract: Contract, point: Point
) -> dict[str, Expected]:
    outputs = [name for name, buffer in contract.buffers.items() if buffer.is_output]
    result = reference.call("reference", case)
    is_by_output = isinstance(result, dict) and (
        outputs[0] in result or len(outputs) > 1 or not contract.buffers[outputs[0]].type.fields
    )
    results = result if is_by_output else {outputs[0]: result}
    if result is None or sorted(results) != sorted(outputs):
        raise reference.make_error(f"reference() must return a dict with {', '.join(outputs)}.")

    def convert_result(
        name: str, result: Any, element: Element, shape: tuple[int, ...]
    ) -> Expected:
        each = result.adapt_to(element.dtype()) if isinstance(result, Expected) else exactly(result)
        if each.values.shape != shape and not each.values.size == math.prod(shape) == 1:
            raise reference.make_error(
                f"reference() gave {name} shape {each.values.shape}, not {shape}."
            )
        if each.tolerance is not None:
            _check_tolerance(reference, case, contract, point, name, each, element, shape)
        return each

    expected = {}
    for name, result in results.items():
        element, layout = contract.buffers[name].type, point.layouts[name]
        shape = layout.value_shape
        if element.fields:
            _check_field_names(reference, name, result, element)
            parts = {
                f.name: convert_result(f"{name}.{f.name}", result[f.name], f.type, shape + f.shape)
                for f in element.fields
            }
        else:
            expected[name] = convert_result(name, result, element, shape)
            if not element.is_packed:
                continue
            parts = {"": expected[name]}
        expected[name] = PackedExpected(
            np.zeros(layout.shape, bool),
            None,
            "any",
            element=element,
            value_shape=shape,
            parts=parts,
        )
    return expected


def _check_field_names(reference: Reference, name: str, result: Any, record: Element) -> None:
    names = [field.name for field in record.fields]
    given = (
        result
        if isinstance(result, dict)
        else getattr(getattr(result, "dtype", None), "names", None)
    )
    if set(given or ()) != set(names):
        raise reference.make_error(
            f"{name} holds records, so reference() must give it a structured array or a dict "
            f"with {', '.join(names)}."
        )


def _list_numeric_parts(expected: dict[str, Expected]) -> Iterator[tuple[str, Expected]]:
    for name, each in expected.items():
        parts = each.parts if isinstance(each, PackedExpected) else {"": each}
        yield from ((f"{name}.{field}".rstrip("."), part) for field, part in parts.items())


def _list_numeric_arrays(array: Array) -> list[Array]:
    return [array[name] for name in array.dtype.names] if array.dtype.names else [array]


def _broadcast_expected(expected: Expected) -> tuple[Array, Array]:
    assert expected.tolerance is not None
    values, tolerance = np.broadcast_arrays(expected.values, expected.tolerance)
    return values, tolerance


def _check_tolerance(
    reference: Reference,
    case: Case,
    contract: Contract,
    point: Point,
    name: str,
    each: Expected,
    element: Element,
    shape: tuple[int, ...],
) -> None:
    assert each.tolerance is not None
    try:
        if each.tolerance.shape != each.values.shape:
            np.broadcast_to(each.tolerance, shape or (1,))
    except ValueError:
        raise reference.make_error(
            f"reference() gave {name} a tolerance of shape {each.tolerance.shape}, not {shape}."
        ) from None
    if each.tolerance.max(initial=0) <= _MAX_TOLERANCE_RATIO:
        return
    values, tolerance = _broadcast_expected(each)
    largest = float(ml_dtypes.finfo(element.dtype()).max) if element.is_float else math.inf
    is_finite = np.isfinite(values) & (np.abs(values) <= largest)
    is_excessive = ~np.isfinite(tolerance)
    if point.data == "random" and not point.special:
        inputs = [getattr(case, n) for n, buffer in contract.buffers.items() if buffer.is_input]
        arrays = [values, *(part for each in inputs for part in _list_numeric_arrays(each))]
        scale = max(float(np.abs(x.astype(np.float64)).max(initial=1)) for x in arrays)
        is_excessive |= tolerance > _MAX_TOLERANCE_RATIO * scale * scale
    if (is_refused := is_finite & is_excessive).any():
        index = np.unravel_index(is_refused.argmax(), is_refused.shape)
        raise reference.make_error(
            f"reference() gave {name}[{', '.join(map(str, index))}] the tolerance "
            f"{tolerance[index]:.3g} around the finite value {values[index]:.9g}, so any result "
            f"would pass (sweep {point.sweep}). Compute the tolerance in float64, from finite terms."
        )


def check_tolerances_discriminate(
    reference: Reference, expectations: Iterable[dict[str, Expected]]
) -> None:
    """Cancellation makes some tolerances exceed half their value; nearly all of them must not."""
    counts: dict[str, Array] = {}
    for expected in expectations:
        for name, each in _list_numeric_parts(expected):
            if each.tolerance is not None:
                values, tolerance = _broadcast_expected(each)
                is_checked = np.isfinite(values) & (values != 0)
                is_vacuous = is_checked & (tolerance >= np.abs(values) / 2)
                counts[name] = counts.get(name, 0) + np.array([is_vacuous.sum(), is_checked.sum()])
    for name, (vacuous_count, checked_count) in counts.items():
        if checked_count >= 3 and vacuous_count >= _MAX_VACUOUS_FRACTION * checked_count:
            raise reference.make_error(
                f"on random data, the tolerance of {name} is at least half the expected value for "
                f"{vacuous_count} of {checked_count} elements, so nearly any result would pass."
            )
