"""Appends variants to a spec without changing any of its existing text."""

import codecs
import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from ukgen.spec.document import Document, parse_document


def append_variants(
    document: Document, source: bytes, variants: Sequence[Mapping[str, Any]]
) -> bytes:
    """`source`, which `document` was parsed from, with the `variants` that it does not have yet."""
    existing = document.data.get("variants", [])
    if not (added := [each for each in variants if each not in existing]):
        return source
    # These codecs keep a byte order mark as a character, and so write it back.
    encoding = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(
        source[:2], "utf-8"
    )
    text = source.decode(encoding)
    items = [
        yaml.safe_dump(each, default_flow_style=True, sort_keys=False, width=1 << 30).strip()
        for each in added
    ]
    index, insertion = _plan_insertion(text, items)
    newline = "\r\n" if "\r\n" in text else "\n"
    result = (text[:index] + insertion.replace("\n", newline) + text[index:]).encode(encoding)
    edited = parse_document(result, document.path, document.name)
    expected = document.data | {"variants": [*existing, *added]}
    if edited.data != expected:
        raise document.get_location("variants").make_error(
            f"cannot extend `variants` here without changing another key. Add: {', '.join(items)}"
        )
    return result


def _plan_insertion(text: str, items: list[str]) -> tuple[int, str]:
    """The index in `text` at which to insert, and the text to insert."""
    root: Any = yaml.compose(text, yaml.SafeLoader)
    sequence = next((value for key, value in root.value if key.value == "variants"), None)
    collection = sequence or root
    # Block collections end at the next token, after any comments, so find the last explicit token.
    limit = collection.end_mark.index - bool(collection.flow_style)
    scanned: list[Any] = list(yaml.scan(text, yaml.SafeLoader))
    tokens = [token for token in scanned if token.start_mark.index < token.end_mark.index <= limit]
    end = tokens[-1].end_mark
    if collection.flow_style:
        is_separated = isinstance(tokens[-1], yaml.FlowEntryToken | yaml.FlowSequenceStartToken)
        listed = ", ".join(items)
        return end.index, "," * (not is_separated) + (
            f" {listed}" if sequence else f" variants: [{listed}]"
        )
    if sequence:
        dashes = (each for each in tokens if each.id == "-")
        start = sequence.start_mark.index
        dash = next(each for each in dashes if each.start_mark.index >= start)
        lines = [f"{' ' * dash.start_mark.column}- {item}" for item in items]
    else:
        indent = " " * root.value[0][0].start_mark.column
        lines = [f"{indent}variants:", *(f"{indent}  - {item}" for item in items)]
    if end.column == 0:  # A block scalar includes its line break.
        return end.index, "".join(f"{line}\n" for line in lines)
    rest_of_line = re.split(r"[\r\n]", text[end.index :], maxsplit=1)[0]
    return end.index + len(rest_of_line), "".join(f"\n{line}" for line in lines)
