"""Parses YAML with line numbers, and without PyYAML's implicit types."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic
import yaml

from ukgen.model.errors import ErrorCollector, SourceLocation, UkgenError, format_unknown_name
from ukgen.spec import schema

MAX_BYTES = 1 << 20
MAX_NODES = 200_000
MAX_DEPTH = 32

_INTEGER = re.compile(r"[-+]?\d{1,30}", re.ASCII)
_FLOAT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_BOOLEANS = {"true": True, "false": False}

type Key = str | int


@dataclass(frozen=True)
class Document:
    path: Path
    name: str  # The path that messages and generated files show.
    data: dict[str, Any]
    lines: dict[tuple[Key, ...], int]

    def get_location(self, *keys: Key) -> SourceLocation:
        """The line of the value at `keys`, or of its nearest enclosing value."""
        found: tuple[Key, ...] = ()
        for key in keys:
            if (*found, key) in self.lines:
                found = (*found, key)
        return SourceLocation(self.name, self.lines[found])

    def validate[Model: pydantic.BaseModel](self, model: type[Model]) -> Model:
        version = self.data.get("format")
        if isinstance(version, int) and version > schema.FORMAT:
            raise self.get_location("format").make_error(
                f"this spec has format {version}, and this ukgen reads up to {schema.FORMAT}. "
                "Upgrade ukgen."
            )
        try:
            return model.model_validate(self.data)
        except pydantic.ValidationError as invalid:
            messages = (
                self._format_validation_error(model, error)
                for error in invalid.errors()[: ErrorCollector.MAX_ERROR_COUNT]
            )
            raise UkgenError("\n".join(dict.fromkeys(messages))) from None

    def _format_validation_error(self, model: type[pydantic.BaseModel], error: Any) -> str:
        keys = error["loc"]
        name = next((key for key in reversed(keys) if isinstance(key, str) and key != "[key]"), "")
        if error["type"] == "extra_forbidden":
            message = format_unknown_name("key", name, schema.list_keys_at(model, keys[:-1]))
        elif error["type"] == "missing":
            message = f'the key "{name}" is missing.'
        elif description := schema.PATTERN_DESCRIPTIONS.get(error.get("ctx", {}).get("pattern")):
            message = f'{name}: expected {description}, not "{error["input"]}".'
        else:
            message = f"{name}: {error['msg'].removeprefix('Value error, ')}."
        return f"{self.get_location(*keys)}: {message}"


def read_document(path: Path, name: str) -> Document:
    if path.stat().st_size > MAX_BYTES:
        raise SourceLocation(name, 1).make_error(f"a spec may have at most {MAX_BYTES} bytes.")
    return parse_document(path.read_bytes(), path, name)


def parse_document(text: bytes, path: Path, name: str) -> Document:
    try:
        _check_depth(text, name)
        root = yaml.compose(text, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = f" (from line {error.context_mark.line + 1})" if error.context_mark else ""
        hint = " The file has no-break spaces; use plain ones." * ("\u00a0".encode() in text)
        raise SourceLocation(name, line).make_error(
            f"not valid YAML: {error.problem}{start}.{hint}"
        ) from None
    except yaml.reader.ReaderError as error:
        location = SourceLocation(name, text.count(b"\n", 0, error.position) + 1)
        raise location.make_error(f"{error.reason}. Save the file as UTF-8 text.") from None
    if not isinstance(root, yaml.MappingNode):
        raise SourceLocation(name, 1).make_error("a spec is a mapping of keys to values.")
    converter = _NodeConverter(name)
    data = converter.convert(root, (), root.start_mark.line + 1)
    return Document(path, name, data, converter.lines)


def _check_depth(text: bytes, name: str) -> None:
    # libyaml's composer recurses, and would overflow the C stack.
    depth = 0
    for count, event in enumerate(yaml.parse(text, yaml.CSafeLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        _check_size(count, depth, name, event.start_mark.line + 1 if event.start_mark else 1)


def _check_size(node_count: int, depth: int, name: str, line: int) -> None:
    if depth > MAX_DEPTH:
        raise SourceLocation(name, line).make_error(f"a spec may nest at most {MAX_DEPTH} deep.")
    if node_count > MAX_NODES:
        raise SourceLocation(name, line).make_error(
            f"a spec may have at most {MAX_NODES} values, aliases expanded."
        )


class _NodeConverter:
    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: dict[tuple[Key, ...], int] = {}
        self.node_count = 0

    def convert(
        self, node: yaml.Node, keys: tuple[Key, ...], line: int, merge_depth: int = 0
    ) -> Any:
        self.node_count += 1
        _check_size(self.node_count, len(keys) + merge_depth, self.name, line)
        self.lines.setdefault(keys, line)
        if isinstance(node, yaml.ScalarNode):
            return _parse_scalar(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [
                self.convert(item, (*keys, index), item.start_mark.line + 1, merge_depth)
                for index, item in enumerate(node.value)
            ]
        own: dict[str, Any] = {}
        parents: list[yaml.Node] = []
        for key, value in node.value:
            location = SourceLocation(self.name, key.start_mark.line + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise location.make_error("a key must be a plain word.")
            if key.value == "<<":
                parents += value.value if isinstance(value, yaml.SequenceNode) else [value]
            elif key.value in own:
                first = self.lines[(*keys, key.value)]
                raise location.make_error(f'the key "{key.value}" repeats the one on line {first}.')
            else:
                own[key.value] = self.convert(value, (*keys, key.value), location.line, merge_depth)
        merged: dict[str, Any] = {}
        for parent in parents:
            if not isinstance(parent, yaml.MappingNode):
                raise SourceLocation(self.name, line).make_error("<< merges mappings only.")
            inherited = self.convert(parent, keys, line, merge_depth + 1)
            merged |= {key: value for key, value in inherited.items() if key not in merged}
        return merged | own


def _parse_scalar(text: str) -> Any:
    """Converts numbers, quoted or not, and `true` and `false`. Words such as `on` stay strings."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    return _BOOLEANS.get(text.lower(), text)
