"""Reads a project's records, and with them the types that only buffers may have."""

from ukgen.model.elements import ELEMENTS, STORAGE_ELEMENTS, Element, RecordField
from ukgen.model.errors import format_unknown_name
from ukgen.model.expression import CONSTANTS
from ukgen.spec import schema
from ukgen.spec.contract import C_KEYWORDS, Section

_FIELD_TYPES = {name: each for name, each in (ELEMENTS | STORAGE_ELEMENTS).items() if each.size}


def read_storage_types(settings: Section) -> dict[str, Element]:
    records = {
        name: _read_record(name, section) for name, section in settings.list_entries("records")
    }
    return STORAGE_ELEMENTS | records


def _read_record(name: str, section: Section) -> Element:
    if name in {*ELEMENTS, *STORAGE_ELEMENTS, *CONSTANTS}:
        raise section.get_location().make_error(f'the name "{name}" is reserved. Choose another.')
    fields, size = [], 0
    for field_name, entry in section.list_entries("fields"):
        field = _read_field(field_name, entry)
        if padding := -size % field.type.size:
            raise entry.get_location().make_error(
                f"C would insert {padding} bytes of padding before {field_name}. Reorder the "
                "fields, or declare those bytes as a field."
            )
        fields.append(field)
        size += field.type.size * (field.stored_count or 1)
    record = Element(name, f"uk_{name}", "V", size, fields=tuple(fields), doc=section.spec.doc)
    if padding := -size % record.alignment:
        raise section.get_location().make_error(
            f"C would append {padding} bytes of padding to {name}. Declare those bytes as a field."
        )
    return record


def _read_field(name: str, section: Section) -> RecordField:
    spec: schema.RecordField = section.spec
    if name in C_KEYWORDS:
        raise section.get_location().make_error(f'the name "{name}" is reserved. Choose another.')
    if not (element := _FIELD_TYPES.get(spec.type)):
        raise section.get_location("type").make_error(
            format_unknown_name("type", spec.type, _FIELD_TYPES)
        )
    if element.is_packed and (spec.count or 1) % 2:
        raise section.get_location().make_error(
            f"{name} has type {element}, so it needs an even count."
        )
    bounds = tuple(spec.range)
    if bounds and not max(bounds[0], element.lowest) <= min(bounds[1], element.highest):
        raise section.get_location("range").make_error(f"the range of {name} holds no {element}.")
    return RecordField(name, element, spec.count, bounds, spec.finite, spec.doc)
