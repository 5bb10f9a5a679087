"""Checks a variant's settings, and derives its kernel's constants and tile name."""

import re
from collections.abc import Mapping
from typing import Any

from ukgen.model.elements import Element
from ukgen.model.errors import SourceLocation, format_unknown_name
from ukgen.model.expression import Expression, Value
from ukgen.model.kernels import Kernel
from ukgen.model.machines import Isa
from ukgen.spec import schema
from ukgen.spec.contract import FamilyDefinition

MAX_TILE = 4096
MAX_TILE_VOLUME = 32_768
MAX_PARAMETER = 1 << 20


def check_setting(
    key: str, value: Value, definition: FamilyDefinition, location: SourceLocation
) -> None:
    scalars = definition.contract.scalars
    if key not in definition.parameters and key not in scalars:
        known = {*definition.parameters, *scalars, *schema.Variant.model_fields}
        raise location.make_error(format_unknown_name("key", key, known))
    default = 0.0 if key in definition.float_names else definition.parameters.get(key, 0)
    if type(value) is not type(default) and not (type(default) is float and type(value) is int):
        kinds = {bool: "true or false", int: "an integer", float: "a number", Element: "a type"}
        raise location.make_error(
            f'{key} must be {kinds.get(type(default), "a word")}, not "{value}".'
        )
    if isinstance(value, str) and not re.fullmatch(r"\w+", value, re.ASCII):
        raise location.make_error(f'{key} must be one word, not "{value}".')
    if type(value) is int and type(default) is int:
        minimum = min(default, 1)
        if not minimum <= value <= MAX_PARAMETER:
            raise location.make_error(
                f"{key} must be from {minimum} to {MAX_PARAMETER}, not {value}."
            )


def compute_constants(
    definition: FamilyDefinition, settings: dict[str, Value], isa: Isa
) -> dict[str, Value | Expression]:
    constants: dict[str, Value | Expression] = {**definition.constants, **settings}
    if isa.sizeless:
        constants["lanes"] = Expression.parse("vector_bytes // 4", isa.location)
    else:
        constants |= {"vector_bytes": isa.vector_bytes, "lanes": isa.vector_bytes // 4}
    for name, expression in definition.derived.items():
        bound = expression.bind(constants)
        constants[name] = bound if bound.constant is None else bound.constant
    return constants


def format_tile_name(
    definition: FamilyDefinition, constants: Mapping[str, Any], isa: Isa, location: SourceLocation
) -> str:
    if definition.tile_name is None:
        return ""
    pattern_location = definition.tile_name.get_location()

    def format_field(field: re.Match[str]) -> str:
        if field[1] not in constants:
            message = format_unknown_name("name", field[1], constants)
            raise location.make_error(f"tile_name ({pattern_location}) has an {message}")
        return isa.format_size(constants[field[1]])

    name = re.sub(r"\{(\w+)\}", format_field, definition.tile_name.spec)
    if not re.fullmatch(r"\w+", name, re.ASCII):
        raise pattern_location.make_error(
            f'tile_name gives "{name}", which cannot be part of a C name.'
        )
    return name


def check_tiles(kernel: Kernel) -> None:
    values, volume = kernel.evaluate_constants(kernel.isa.vector_bytes), 1
    for scalar in kernel.contract.scalars.values():
        tile = scalar.tile(values) if scalar.tile else 1
        if type(tile) is not int or not 1 <= tile <= MAX_TILE:
            raise kernel.location.make_error(
                f"the tile of {scalar.name} would be {tile}; it must be from 1 to {MAX_TILE}."
            )
        volume *= tile
    if volume > MAX_TILE_VOLUME:
        raise kernel.location.make_error(
            f"the tiles multiply to {volume}; the limit is {MAX_TILE_VOLUME}."
        )
