"""Lists the single changes that can be made to a kernel's C."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ukgen import cache
from ukgen.model.tree import Tree
from ukgen.mutate.tokens import (
    Definition,
    Token,
    find_closing_bracket,
    find_definitions,
    find_symbol,
    tokenize_code,
)
from ukgen.render import ctext

type MutationKind = Literal["operator", "bound", "constant", "primitive", "statement"]
type _Edit = tuple[MutationKind, int, str]  # With the index of the last token, and the replacement.


def _make_swaps(*pairs: tuple[str, str]) -> dict[str, str]:
    return dict(pairs) | {second: first for first, second in pairs}


_BOUNDS = _make_swaps(("<", "<="), (">", ">="))
_BINARY_OPERATORS = {
    **_make_swaps(("+", "-"), ("<<", ">>"), ("&", "|"), ("&&", "||"), ("==", "!=")),
    **_make_swaps(("+=", "-="), ("<<=", ">>="), ("&=", "|=")),
    **{"*": "+", "/": "*", "%": "/", "^": "|", "*=": "+=", "/=": "*=", "%=": "/=", "^=": "|="},
}
_UNARY_OPERATORS = {"-": "", "!": "", "~": ""}
_INCREMENTS = _make_swaps(("++", "--"))
_BOOLEANS = _make_swaps(("true", "false"))
# Substrings of function names, so that they apply to intrinsics too.
_OPERATIONS = {
    **_make_swaps(("add", "sub"), ("min", "max"), ("and", "or"), ("shl", "shr"), ("sll", "srl")),
    **_make_swaps(("greater", "less"), ("smaller", "larger"), ("first", "second")),
    **_make_swaps(("even", "odd"), ("_s8", "_u8"), ("_s16", "_u16"), ("_s32", "_u32")),
    **{"mul": "add", "div": "mul", "xor": "or"},
}
_VECTOR_LENGTH = re.compile(r"LANES_\d+|VECTOR_BYTES")
# Their arguments cannot change a result.
_IGNORED_CALL = re.compile(r"__attribute__|_Static_assert|_Alignas|_Pragma|assert|\w*prefetch\w*")
_CONTROL_KEYWORDS = ("if", "for", "while", "switch")
_OPERAND_PREFIXES = ("return", "case", "else", "sizeof")


@dataclass(frozen=True)
class Mutation:
    path: str
    start: int
    original: str
    replacement: str
    kind: MutationKind

    @property
    def id(self) -> str:
        """Stays the same while the file does."""
        return cache.compute_digest([self.path, str(self.start), self.replacement])[:8]

    def apply_to(self, text: str) -> str:
        return text[: self.start] + self.replacement + text[self.start + len(self.original) :]


def list_mutations(
    files: Tree, function_name: str, primitives: Mapping[str, ctext.Definition]
) -> list[Mutation]:
    """Of the definitions in `files` that `function_name` uses, itself included."""
    definitions: list[tuple[str, Definition]] = []
    root_names = {function_name}
    for path, text in files.items():
        tokens = tokenize_code(text)
        definitions += ((path, definition) for definition in find_definitions(tokens))
        # A macro may call a function.
        root_names |= ctext.find_identifiers(
            " ".join(token.text for token in tokens if token.kind == "directive")
        )
    used_names = _find_reachable_names([each for _, each in definitions], root_names)
    function_names = primitives.keys() | {each.name for _, each in definitions}
    return [
        mutation
        for path, definition in definitions
        if definition.name in used_names
        for mutation in _DefinitionMutator(
            files[path], definition, function_names, primitives
        ).list_mutations(path)
    ]


def _find_reachable_names(definitions: Sequence[Definition], root_names: set[str]) -> set[str]:
    names, pending_names = set(), root_names
    while pending_names:
        names |= pending_names
        bodies = (each.body for each in definitions if each.name in pending_names)
        pending_names = {token.text for body in bodies for token in body} - names
    return names


@dataclass(frozen=True)
class _DefinitionMutator:
    text: str
    definition: Definition
    function_names: set[str]
    primitives: Mapping[str, ctext.Definition]

    @property
    def tokens(self) -> Sequence[Token]:
        return self.definition.body

    def list_mutations(self, path: str) -> Iterator[Mutation]:
        tokens, index = self.tokens, 1
        statement_starts = set(self._find_statement_starts())
        while index < len(tokens) - 1:
            token = tokens[index]
            if _IGNORED_CALL.fullmatch(token.text) and tokens[index + 1].text == "(":
                index = find_closing_bracket(tokens, index + 1) + 1
                continue
            edits = [*self._edit_token(index)]
            if index in statement_starts:
                edits += self._drop_statement(index)
            for kind, last_index, replacement in edits:
                original = self.text[token.start : tokens[last_index].end]
                yield Mutation(path, token.start, original, replacement, kind)
            index += 1

    def _find_statement_starts(self) -> Iterator[int]:
        tokens, index = self.tokens, 0
        while self.definition.is_function and index < len(tokens) - 1:
            text = tokens[index].text
            if text in _CONTROL_KEYWORDS and tokens[index + 1].text == "(":
                index = find_closing_bracket(tokens, index + 1)
            elif text in ("case", "default"):
                index = find_symbol(tokens, index, (":",))
            elif text not in ("{", "}", ";", "else", "do"):
                yield index
                index = find_symbol(tokens, index, (";",))
            index += 1

    def _drop_statement(self, index: int) -> Iterator[_Edit]:
        first, second = self.tokens[index : index + 2]
        # A word followed by a word or `*` starts a declaration.
        is_declaration = first.kind == "word" and (second.kind == "word" or second.text == "*")
        returns_value = first.text == "return" and second.text != ";"
        if not is_declaration and not returns_value and second.text != "void":
            yield "statement", find_symbol(self.tokens, index, (";",)), ";"

    def _edit_token(self, index: int) -> Iterator[_Edit]:
        kind, text, _ = self.tokens[index]
        if kind == "symbol":
            yield from self._edit_operator(index)
        elif kind == "word" and self.tokens[index + 1].text == "(":
            yield from self._edit_call(index)
        elif self._is_array_length(index):
            return
        elif kind in ("integer", "float"):
            yield from (("constant", index, each) for each in _change_number(text, kind))
        elif text in _BOOLEANS:
            yield "constant", index, _BOOLEANS[text]
        elif _VECTOR_LENGTH.fullmatch(text):
            yield "bound", index, f"({text} - 1)"

    def _edit_operator(self, index: int) -> Iterator[_Edit]:
        previous, token, following = self.tokens[index - 1 : index + 2]
        follows_operand = previous.text in (")", "]", "++", "--") or (
            previous.kind != "symbol" and previous.text not in _OPERAND_PREFIXES
        )
        # `T* name`, `T *name` and `(T*) &name` have a space on one side only, and `(T*)` has no operand.
        if token.text in ("*", "&") and (
            (previous.end == token.start) != (token.end == following.start) or following.text == ")"
        ):
            return
        if token.text in _BOUNDS:
            yield "bound", index, _BOUNDS[token.text]
        elif token.text in _INCREMENTS:
            yield "operator", index, _INCREMENTS[token.text]
        elif follows_operand and token.text in _BINARY_OPERATORS:
            yield "operator", index, _BINARY_OPERATORS[token.text]
        elif token.text in _UNARY_OPERATORS:
            yield "operator", index, _UNARY_OPERATORS[token.text]

    def _edit_call(self, index: int) -> Iterator[_Edit]:
        tokens, name = self.tokens, self.tokens[index].text
        if name in _CONTROL_KEYWORDS:
            return
        for replacement in dict.fromkeys(name.replace(*pair, 1) for pair in _OPERATIONS.items()):
            # Only the compiler knows which intrinsics exist.
            may_exist = replacement in self.function_names or name not in self.function_names
            if replacement != name and may_exist:
                yield "primitive", index, replacement
        # A primitive that returns the type of its first operand is replaced by that operand.
        primitive = self.primitives.get(name)
        if primitive and re.search(rf"\b(\w+) {name}\(\1 ", primitive.text):
            separator = tokens[find_symbol(tokens, index + 2, (",", ")"))]
            operand = self.text[tokens[index + 1].end : separator.start].strip()
            yield "primitive", find_closing_bracket(tokens, index + 1), f"({operand})"

    def _is_array_length(self, index: int) -> bool:
        """As in `float sums[4]`. A longer array is equivalent, and a shorter one is undefined."""
        before = self.tokens[max(index - 3, 0) : index]
        return (
            [token.kind for token in before] == ["word", "word", "symbol"]
            and before[0].text not in _OPERAND_PREFIXES
            and before[2].text == "["
        )


def _change_number(text: str, kind: str) -> list[str]:
    if kind == "float":
        digits = text.rstrip("fFlL")
        is_hexadecimal = digits.lower().startswith("0x")
        try:
            is_zero = not (float.fromhex(digits) if is_hexadecimal else float(digits))
        except ValueError:  # Digit separators, or another suffix.
            return []
        return [f"({text} + 1)" if is_zero else f"({text} * 2)"]
    digits = text.rstrip("uUlL")
    try:
        value = int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0)
    except ValueError:
        return []
    format_value = hex if digits.lower().startswith("0x") else str
    return [
        format_value(each) + text[len(digits) :] for each in (value + 1, value - 1) if each >= 0
    ]
