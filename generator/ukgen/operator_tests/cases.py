"""The calls on which an operator is tested, with their inputs and expected outputs."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ukgen.model.errors import UkgenError
from ukgen.model.kernels import Kernel, Project
from ukgen.model.nibbles import pack_values
from ukgen.model.operators import Operator, OperatorVariant
from ukgen.reference import Array, Case, Expected, exactly, is_float_dtype
from ukgen.runtime.attributes import Scalars, convert_attributes
from ukgen.runtime.options import to_builtin
from ukgen.sweep import Point, Sweeps
from ukgen.verify.data import make_case
from ukgen.verify.expectations import compute_expectations
from ukgen.verify.references import Reference

# Enough for several blocks, and for more than one thread.
_PARALLEL_BYTES = 1_400_000
# Several blocks, the last of them partial, for each kernel of the schedule `elementwise`.
_ELEMENTWISE_SIZES = {
    "main": {"rows": 301, "columns": 141},
    "columns": {"rows": 19, "columns": 2101},
}

type Data = tuple[dict[str, Array], dict[str, Expected]]


@dataclass(frozen=True)
class OperatorCase:
    label: str
    attributes: list[Any]
    sizes: Mapping[str, int]  # Without the strides.
    scalars: Mapping[str, Any]
    # From the selected kernel, its traits and the tensors' shapes: the inputs and expected outputs.
    make_data: Callable[[Kernel, frozenset[str], Mapping[str, tuple[int, ...]]], Data]
    shapes: Mapping[str, tuple[int, ...]]  # Of the tensors, if the schedule has layouts.


def list_cases(
    project: Project, operator: Operator, variant: OperatorVariant, seed: int
) -> Iterator[OperatorCase]:
    for role in () if operator.reference else variant.kernels:
        yield from _list_family_cases(project, operator, variant, role, seed)
    for test in operator.tests if operator.reference else ():
        if test.get("kernel", variant.name) != variant.name:
            continue
        try:
            yield _build_listed_case(operator, variant, test, seed)
        except (TypeError, ValueError) as error:
            raise operator.location.make_error(f"in the test {dict(test)}: {error}.") from None


def _build_case(
    operator: Operator, variant: OperatorVariant, options: Mapping[str, Any], make_data: Any
) -> OperatorCase:
    scalars = Scalars(operator, options)
    sizes = {name: scalars[name] for name in operator.sizes if name not in operator.stride_names}
    label = " ".join(f"{k}={v}" for k, v in options.items() if not isinstance(v, np.ndarray))
    attributes = convert_attributes(operator, variant, options, scalars)
    shapes = {t.name: options[t.name] for t in operator.tensors if operator.schedule.has_layouts}
    return OperatorCase(label, attributes, sizes, scalars, make_data, shapes)


def _build_listed_case(
    operator: Operator, variant: OperatorVariant, test: Mapping[str, Any], seed: int
) -> OperatorCase:
    random = np.random.default_rng(seed)

    reference = Reference(Path(str(operator.reference)))

    def draw_array(name: str, shape: tuple[int, ...]) -> Array:
        if reference.has_function(f"draw_{name}"):
            case = Case(**options, shape=shape, variant=variant.name)
            if (drawn := reference.call(f"draw_{name}", case, random)) is not None:
                return np.asarray(drawn, variant.dtypes[name])
        if is_float_dtype(dtype := np.dtype(variant.dtypes[name])):
            return random.uniform(-4, 4, shape).astype(dtype)
        limits = np.iinfo(dtype)
        return np.asarray(
            random.integers(
                max(limits.min, -20000), min(limits.max, 20000), shape, dtype, endpoint=True
            )
        )

    options = {name: to_builtin(value) for name, value in test.items()}
    is_quantized = bool({"qu8", "qs8"} & set(variant.selection.values()))
    if is_quantized and "input_quant" in operator.option_names:
        options = {"input_quant": (0.5, 3), "output_quant": (0.375, 5)} | options
    for attribute in operator.attributes:
        shape = tuple(options.get(name, 1) for name in attribute.shape)
        if attribute.type == "array":
            options[attribute.name] = draw_array(attribute.name, shape)
        elif attribute.type == "scales" and is_quantized:
            options[attribute.name] = random.uniform(0.0001, 0.001, shape).astype(np.float32)

    def make_data(
        _kernel: Kernel, traits: frozenset[str], shapes: Mapping[str, tuple[int, ...]]
    ) -> Data:
        inputs = {
            t.name: draw_array(t.name, shapes[t.name])
            for t in operator.tensors
            if t.role != "out" and (options.get(t.name) or not t.is_optional)
        }
        outputs = [each.name for each in operator.tensors if each.role != "in"]
        dtype = np.dtype(variant.dtypes[outputs[0]])
        low, high = (
            (-math.inf, math.inf)
            if is_float_dtype(dtype)
            else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        )
        clamp = np.clip(options.get("clamp", (low, high)), low, high)
        case = Case(
            **{
                **options,
                **{each.name: None for each in operator.tensors if each.is_optional},
                **inputs,
                "clamp": clamp,
                "operator": operator.name,
                "datatype": variant.datatype,
                "traits": traits,
            }
        )
        result = reference.call("reference", case)
        results = result if isinstance(result, dict) else {outputs[0]: result}
        return inputs, {
            k: v.adapt_to(np.dtype(variant.dtypes[k])) if isinstance(v, Expected) else exactly(v)
            for k, v in results.items()
        }

    return _build_case(operator, variant, options, make_data)


def _list_family_cases(
    project: Project, operator: Operator, variant: OperatorVariant, role: str, seed: int
) -> Iterator[OperatorCase]:
    """The family's reference on the whole call checks the split into blocks."""
    rules = [
        rule
        for family in project.families.values()
        for rule in family.rules
        if rule.kernel.contract.name == variant.kernels[role]
    ]
    if not rules:
        return
    # The last dispatch rule has the weakest constraints.
    kernel = min(reversed(rules), key=lambda rule: rule.kernel.isa.priority).kernel
    sweeps = Sweeps(kernel, kernel.isa.vector_bytes)
    if not (small := sweeps.find_typical_point()):
        return
    points = [small]
    if operator.schedule.has_layouts:
        points += filter(None, [sweeps.make_point(_ELEMENTWISE_SIZES[role])])
    elif size := operator.parallel_size:
        settings = {
            name: small.scalars[name]
            for name in operator.sizes
            if name not in operator.stride_names
        }
        row_bytes = sum(
            small.layouts[each.name].bytes / small.scalars[size]
            for each in operator.tensors
            if size in each.axis_names
        )
        row_count = max(8, math.ceil(_PARALLEL_BYTES / max(row_bytes, 1) / 64) * 64)
        with suppress(UkgenError):  # A default may overflow its type at this size.
            large = (sweeps.make_point(settings | {size: row_count + extra}) for extra in (3, 0))
            points += [point for point in large if point and point.fits_arena][:1]
    for point in points:
        yield _build_family_case(project, operator, variant, kernel, point, seed)


def _build_family_case(
    project: Project,
    operator: Operator,
    variant: OperatorVariant,
    swept_kernel: Kernel,
    point: Point,
    seed: int,
) -> OperatorCase:
    names = {*operator.sizes, *(each.name for each in operator.attributes)} - set(
        operator.stride_names
    )
    options = {name: value for name, value in point.scalars.items() if name in names}
    if operator.schedule.has_layouts:
        buffers = swept_kernel.contract.buffers
        options |= {
            t.name: tuple(size(point.scalars) for size in buffers[t.name].shape)
            for t in operator.tensors
        }
        options |= dict.fromkeys(operator.sizes, int(swept_kernel.contract.name == variant.name))
    sources = {source: point.scalars.get(name) for name, source in operator.arguments.items()}
    for attribute in operator.attributes:
        if attribute.type == "quantization" and sources.get(f"{attribute.name}.scale"):
            options["quant"] = (
                sources[f"{attribute.name}.scale"],
                sources[f"{attribute.name}.zero_point"],
            )

    def make_data(kernel: Kernel, traits: frozenset[str], _shapes: object) -> Data:
        # Knobs, such as a tolerance, may depend on the selected kernel.
        passed = {k: v for k, v in point.scalars.items() if k not in kernel.contract.knob_names}
        own_point = Sweeps(kernel, kernel.isa.vector_bytes).make_point(passed) or point
        reference = Reference(project.families[kernel.family].reference)
        case = make_case(kernel, own_point, reference, seed, traits)
        buffers = kernel.contract.buffers
        inputs = {
            each.name: pack_values(buffers[each.name].type, getattr(case, each.name)).copy()
            for each in operator.tensors
            if each.role != "out"
        }
        return inputs, compute_expectations(reference, case, kernel.contract, own_point)

    return _build_case(operator, variant, options, make_data)
