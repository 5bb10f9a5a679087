"""Splits C into tokens and top-level definitions. Macros are not expanded."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pygments import token as token_types  # type: ignore[import-untyped]
from pygments.lexers.c_cpp import CLexer  # type: ignore[import-untyped]

type TokenKind = Literal["word", "integer", "float", "symbol", "literal", "directive"]

# Pygments gives one token for each character of an operator.
_SYMBOL = re.compile(r"->|\+\+|--|&&|\|\||(?:<<|>>|[-+*/%&|^<>=!])=?|.")
_KINDS: dict[Any, TokenKind] = {
    token_types.Comment.Preproc: "directive",
    token_types.Number.Float: "float",
    token_types.Number: "integer",
    token_types.String: "literal",
    token_types.Name: "word",
    token_types.Keyword: "word",
    token_types.Operator: "symbol",
    token_types.Punctuation: "symbol",
}
_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    kind: TokenKind
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class Definition:
    """A function, or a variable with an initializer."""

    name: str
    body: Sequence[Token]  # From the function's opening brace, or from the `=`.
    is_function: bool


def tokenize_code(text: str) -> list[Token]:
    """Without comments and white space."""
    tokens: list[Token] = []
    for start, token_type, value in CLexer().get_tokens_unprocessed(text):
        kind = next((kind for parent, kind in _KINDS.items() if token_type in parent), None)
        if kind in ("integer", "float") and value.startswith("-"):
            tokens += Token("symbol", "-", start), Token(kind, value[1:], start + 1)
        elif kind:
            tokens.append(Token(kind, value, start))
    merged: list[Token] = []
    for token in tokens:
        if token.kind != "symbol":
            merged.append(token)
        elif not merged or token.start >= merged[-1].end:
            symbol = _SYMBOL.match(text, token.start)
            merged.append(token._replace(text=symbol[0] if symbol else token.text))
    return merged


def find_closing_bracket(tokens: Sequence[Token], opening_index: int) -> int:
    """The last index if there is none, as where the branches of an #if each open a block."""
    opening, depth = tokens[opening_index].text, 0
    for index in range(opening_index, len(tokens)):
        if tokens[index].kind == "symbol":
            text = tokens[index].text
            depth += (text == opening) - (text == _CLOSING_BRACKETS[opening])
            if depth == 0:
                return index
    return len(tokens) - 1


def find_symbol(tokens: Sequence[Token], start: int, symbols: Sequence[str]) -> int:
    """The index of the first of `symbols` outside nested brackets, or else the last index."""
    index = start
    while index < len(tokens):
        if tokens[index].kind == "symbol":
            if tokens[index].text in symbols:
                return index
            if tokens[index].text in _CLOSING_BRACKETS:
                index = find_closing_bracket(tokens, index)
        index += 1
    return len(tokens) - 1


def find_definitions(tokens: Sequence[Token]) -> Iterator[Definition]:
    tokens, start = [token for token in tokens if token.kind != "directive"], 0
    while start < len(tokens):
        end = index = find_symbol(tokens, start, (";", "=", "{"))
        head = tokens[start : index + 1]
        if tokens[index].text == "=":
            end = find_symbol(tokens, index, (";",))
            if names := _find_words_before(head, ("[", "=")):
                yield Definition(names[0], tokens[index : end + 1], is_function=False)
        elif tokens[index].text == "{":
            end = find_closing_bracket(tokens, index)
            if names := _find_words_before(head, ("(",)):
                yield Definition(names[-1], tokens[index : end + 1], is_function=True)
        start = end + 1


def _find_words_before(tokens: Sequence[Token], symbols: Sequence[str]) -> list[str]:
    """Ignores words inside parentheses, and attributes."""
    words, depth = [], 0
    for token, following in itertools.pairwise(tokens):
        depth += (token.text == "(") - (token.text == ")")
        if depth == 0 and token.kind == "word" and following.text in symbols:
            words.append(token.text)
    return [word for word in words if word != "__attribute__"]
