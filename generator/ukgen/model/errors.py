"""Errors in the user's input or setup. The CLI prints them without a traceback."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple


class UkgenError(Exception):
    """An invalid call, spec or template, or a missing tool."""


class MissingToolError(UkgenError):
    """A compiler, linker or emulator is not installed."""


class SourceLocation(NamedTuple):
    """A line of a spec, template or reference."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def make_error(self, message: str) -> UkgenError:
        return UkgenError(f"{self}: {message}")


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error about `word`, or "" if there is no useful suggestion."""
    known = sorted(choices)
    if matches := difflib.get_close_matches(word, known, n=1):
        return f' Did you mean "{matches[0]}"?'
    return f" Choose from: {', '.join(known)}." if 0 < len(known) <= 24 else ""


def format_unknown_name(kind: str, word: str, choices: Iterable[str]) -> str:
    return f'unknown {kind} "{word}".{format_suggestion(word, choices)}'


class ErrorCollector:
    """Collects the errors of independent steps, each in a `with`, to report them together."""

    MAX_ERROR_COUNT = 50

    def __init__(self) -> None:
        self.messages: dict[str, None] = {}

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, UkgenError):
            return False
        self.messages.update(dict.fromkeys(str(error).splitlines()))
        if len(self.messages) >= self.MAX_ERROR_COUNT:
            self.raise_collected_errors()
        return True

    def raise_collected_errors(self) -> None:
        if self.messages:
            raise UkgenError("\n".join(list(self.messages)[: self.MAX_ERROR_COUNT]))


def raise_all(errors: Iterable[UkgenError]) -> None:
    """Raises one error with the messages of all `errors`, if there are any."""
    collector = ErrorCollector()
    for error in errors:
        with collector:
            raise error
    collector.raise_collected_errors()
