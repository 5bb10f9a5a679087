"""The arguments of an operator's create function, from validated options."""

from typing import Any

import numpy as np

from ukgen.model.errors import UkgenError
from ukgen.model.operators import DATATYPES, Attribute, Operator, OperatorVariant
from ukgen.runtime import options as convert
from ukgen.runtime.arrays import Array, to_array
from ukgen.runtime.options import Options


class Scalars(dict[str, Any]):
    """Sizes and scalar attributes. A missing one takes its default, which may refer to others."""

    def __init__(self, operator: Operator, options: Options) -> None:
        self._operator = operator
        self._elements = {a.name: a.element for a in operator.attributes if a.element} | {
            **operator.sizes
        }
        for name in self._elements.keys() & options.keys():
            self[name] = convert.check_scalar(name, options[name], self._elements[name])
        for attribute in operator.attributes:
            if attribute.type == "array" and not attribute.is_optional:
                shape = to_array(attribute.name, options[attribute.name]).shape
                if len(shape) != len(attribute.shape) or 0 in shape:
                    raise ValueError(
                        f"{attribute.name} must have shape ({', '.join(attribute.shape)}) and not be empty, not {shape}"
                    )
                self.update(zip(attribute.shape, shape, strict=True))

    def __missing__(self, name: str) -> Any:
        if (default := self._operator.defaults.get(name)) is None:
            raise TypeError(f"{self._operator.variants[0].function}() needs the argument {name}")
        values, element = {each: self[each] for each in default.names}, self._elements[name]
        try:
            value = default(values)
        except UkgenError as error:
            raise ValueError(f"{name} has no default for {values}: {error}") from None
        self[name] = convert.check_scalar(name, value if element.is_float else int(value), element)
        return self[name]


def convert_attributes(
    operator: Operator, variant: OperatorVariant, options: Options, scalars: Scalars
) -> list[Any]:
    """A number, a struct's fields, an array or None, for each attribute."""
    return [
        _convert_attribute(each, operator, variant, options, scalars)
        for each in operator.attributes
    ]


def _convert_attribute(
    attribute: Attribute,
    operator: Operator,
    variant: OperatorVariant,
    options: Options,
    scalars: Scalars,
) -> Any:
    name, selected = attribute.name, variant.selection.get(attribute.name, "")
    quantized = next((each for each in variant.selection.values() if each in ("qu8", "qs8")), None)
    match attribute.type:
        case "scalar":  # C takes a half as the integer that holds its bits.
            return (
                int(np.float16(scalars[name]).view("u2"))
                if str(attribute.element) == "f16"
                else scalars[name]
            )
        case "datatype":
            return DATATYPES.index(selected) + 1
        case "enum":
            return operator.enums[name].index(selected) + 1
        case "format":
            return convert.convert_format(options, selected)
        case "activation":
            return convert.convert_activation(options.get("activation"))
        case "window":
            return convert.convert_window(options)
        case "quantization":
            return quantized and convert.convert_quantization(
                "quant", options.get("quant"), quantized
            )
    if options.get(name) is None:
        return None
    array, shape = to_array(name, options[name]), tuple(scalars[size] for size in attribute.shape)
    if attribute.type == "scales":
        array = _convert_scales(name, array, shape, quantized)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return np.require(
        array,
        convert.check_dtype(name, array.dtype, [variant.dtypes.get(name, "float32")]),
        ["C", "A"],
    )


def _convert_scales(
    name: str, scales: Array, shape: tuple[int, ...], datatype: str | None
) -> Array:
    if not datatype:
        raise ValueError(f"{name} is for quantized weights")
    if scales.dtype.kind not in "fiu":
        raise TypeError(f"{name} must hold real numbers, not {scales.dtype}")
    with np.errstate(all="ignore"):
        scales = np.full(shape if scales.shape in ((), (1,)) else scales.shape, scales, np.float32)
    if not (np.isfinite(scales) & (scales > 0)).all():
        raise ValueError(f"{name} must be positive and finite in float32")
    return scales
