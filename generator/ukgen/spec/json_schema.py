"""The spec format as a JSON Schema, for editors."""

from typing import Any

from pydantic import TypeAdapter

from ukgen.spec.operator_schema import Operator
from ukgen.spec.schema import Extension, Family, Isa, Project


def build_json_schema() -> dict[str, Any]:
    kinds: TypeAdapter[Any] = TypeAdapter(Family | Extension | Operator | Isa | Project)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "ukgen spec",
        **kinds.json_schema(),
    }
