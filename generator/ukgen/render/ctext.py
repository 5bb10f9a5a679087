"""Lexical tools for C text.

Rendering needs no compiler and serves every target at once, so these match tokens and do not parse.
"""

import posixpath
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ukgen.model.tree import Tree

WIDTH = 100
LOCAL_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)".*\n?', re.MULTILINE)
_LITERAL_OR_COMMENT = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|//[^\n]*|/\*[\s\S]*?\*/"""
_NON_CODE = re.compile(_LITERAL_OR_COMMENT)
_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")
_CALL = re.compile(r"\b([A-Za-z_]\w*)\(")
_TOKEN = re.compile(rf"{_LITERAL_OR_COMMENT}|<[\w./]+\.h>|\b[A-Za-z_]\w*")
# A definition starts in the first column, and includes the comment lines directly above it.
_DEFINITION_START = re.compile(
    r"^(?://.*\n)*(?=\w+_INLINE\b|\w+_TARGET static\b|static\b|typedef\b|#define\b|#include\b)",
    re.MULTILINE,
)
_DEFINITION_NAME = re.compile(
    r"#define\s+(\w+)|typedef\b(?:[^;{]|\{[^}]*\})*?(\w+)\s*;|[^;]*?(\w+)\s*[(\[=;]"
)
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\(.*?\)\)")


@dataclass(frozen=True)
class Definition:
    name: str
    text: str
    words: frozenset[str]
    calls: frozenset[str]


def parse_definitions(text: str) -> list[Definition]:
    """The inline and static functions, static data, types and macros at the top level."""
    starts = [match.start() for match in _DEFINITION_START.finditer(text)]
    definitions = []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        definition_text = text[start:end].rstrip()
        code = _ATTRIBUTE.sub("", _NON_CODE.sub("", definition_text)).strip()
        if not code.startswith("#include") and (name := _DEFINITION_NAME.match(code)):
            definitions.append(
                Definition(
                    name[name.lastindex or 0],
                    definition_text,
                    find_identifiers(code),
                    find_calls(code),
                )
            )
    return definitions


def resolve_includes(tree: Tree, path: str) -> dict[str, str]:
    """The files of the tree that `path` includes, by the name that it gives them."""
    includes = {}
    for name in LOCAL_INCLUDE.findall(tree[path]):
        for directory in (posixpath.dirname(path), "include", "src"):
            if (candidate := posixpath.normpath(posixpath.join(directory, name))) in tree:
                includes[name] = candidate
                break
    return includes


def find_identifiers(text: str) -> frozenset[str]:
    return frozenset(_IDENTIFIER.findall(_deduplicate_code(text)))


def find_calls(text: str) -> frozenset[str]:
    return frozenset(_CALL.findall(_deduplicate_code(text)))


def _deduplicate_code(text: str) -> str:
    # Unrolled code repeats itself, and splitting is far faster than matching.
    return " ".join(set(_NON_CODE.sub("", text).replace("(", "( ").split()))


def rename_identifiers(text: str, names: Mapping[str, str]) -> str:
    return _TOKEN.sub(lambda token: names.get(token[0], token[0]), text)


def sanitize_line(text: str) -> str:
    """Makes `text` safe for one line of a comment in C, Python or CMake."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def format_comment(text: str, indent: str = "") -> str:
    lines = textwrap.wrap(
        sanitize_line(text), WIDTH, initial_indent="// ", subsequent_indent=f"// {indent}"
    )
    # A final backslash, or the trigraph for one, would continue the comment into the next line.
    return "\n".join(line + " ." * line.endswith(("\\", "??/")) for line in lines)


def format_call(head: str, arguments: Iterable[str], tail: str) -> str:
    """`head(arguments)tail`, on one line if it fits."""
    arguments = list(arguments)
    line = f"{head}({', '.join(arguments) or 'void'}){tail}"
    if len(line) <= WIDTH:
        return line
    return f"{head}(\n    {wrap_terms(arguments, ',', '    ')}){tail}"


def wrap_terms(terms: Iterable[str], separator: str, indent: str) -> str:
    """Joins `terms` with `separator`, and wraps only between terms. The first line has no indent."""
    delimiter = separator.replace(" ", "\0") + " "
    lines = textwrap.wrap(
        delimiter.join(term.replace(" ", "\0") for term in terms),
        WIDTH - 4 - len(indent),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return f"\n{indent}".join(lines).replace("\0", " ")


def indent_code(text: str) -> str:
    """Indents by braces and parentheses, so that templates need not track their depth."""
    lines: list[str] = []
    brace_depth = parenthesis_depth = 0
    for line in map(str.strip, text.splitlines()):
        if not line:
            if lines and lines[-1] and lines[-1][-1] != "{":
                lines.append("")
            continue
        if line[0] == "#":
            lines.append(line)
            continue
        is_closing = line[0] == "}"
        if is_closing and lines and not lines[-1]:
            lines.pop()
        lines.append("  " * (brace_depth - is_closing + 2 * (parenthesis_depth > 0)) + line)
        code = _NON_CODE.sub("", line) if "/" in line or '"' in line or "'" in line else line
        brace_depth += code.count("{") - code.count("}")
        parenthesis_depth += code.count("(") - code.count(")")
    return "\n".join(lines).strip() + "\n"
