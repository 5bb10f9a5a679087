"""Turns a compiler's messages about generated C into an error that points at a template."""

import posixpath
import re
from collections.abc import Callable
from contextlib import suppress

from ukgen.model.errors import UkgenError
from ukgen.model.kernels import Project
from ukgen.model.tree import Tree
from ukgen.render.kernels import find_kernel_at_line
from ukgen.render.source_map import Origin, SourceMap, find_copied_origin

_ERROR_LINE = re.compile(
    r"^(?:\./)?(?P<path>\S[^:\n]*):(?P<line>\d+):(?:(?P<column>\d+):)? (?:fatal )?error: (?P<text>.*)",
    re.MULTILINE,
)
_MAX_MESSAGE_LINES = 24


class LinkError(UkgenError):
    """Objects do not link."""


class CompileError(UkgenError):
    """The file `path` of `tree` does not compile."""

    def __init__(self, tree: Tree, path: str, messages: str) -> None:
        super().__init__(tree, path, messages)
        self._tree, self._path, self._messages = tree, path, messages

    def __str__(self) -> str:
        return self._format_message(lambda line, column: ())

    def locate_in_templates(self, project: Project) -> UkgenError:
        # Tracing renders the templates again, and they may have changed since `tree` was rendered.
        with suppress(UkgenError):
            source_map = SourceMap(project, self._tree[self._path])
            return UkgenError(self._format_message(source_map.find_origin))
        return self

    def _format_message(self, find_origin: Callable[[int, int], Origin]) -> str:
        text, messages = self._tree[self._path], self._messages
        # An error in an inlined primitive has the kernel's line among its notes.
        positions = re.findall(rf"{re.escape(self._path)}:(\d+)(?::(\d+))?", messages)
        origin: Origin = ()
        if error := _ERROR_LINE.search(messages):
            error_path = posixpath.normpath(error["path"])
            if error_path == self._path:
                positions.insert(0, (error["line"], error["column"]))
            if error_path in self._tree:
                origin = find_copied_origin(self._tree, error_path, int(error["line"]))
        for line, column in positions:
            if kernel := find_kernel_at_line(text, int(line)):
                summary = f"{kernel[0]} does not compile. It comes from {kernel[1]}"
                origin += find_origin(int(line), int(column or 1))
                break
        else:
            first_line = text.partition("\n")[0].lstrip("/ ").removesuffix(". Do not edit.")
            summary = f"cannot compile {first_line}"
        lines = [f"{summary}:"]
        if error and origin:
            lines.append(f"{origin[0]}: error: {error['text']}")
            lines += (
                f"{each}: note: expanded from here" for each in list(dict.fromkeys(origin))[1:]
            )
        return "\n".join([*lines, truncate_messages(messages)])


def truncate_messages(messages: str) -> str:
    first_error = _ERROR_LINE.search(messages)
    lines = messages[first_error.start() if first_error else 0 :].splitlines()[:_MAX_MESSAGE_LINES]
    return "\n".join(re.sub(r"^(?=src/|include/)", "generated/", line) for line in lines)
