"""Maps the generated C of a kernel back to template lines, on demand.

The kernel is rendered again from templates whose syntax trees enclose each output in marker
characters. The marked lines are then aligned with the generated ones.
"""

import difflib
import re
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from ukgen.model.errors import SourceLocation
from ukgen.model.kernels import Kernel, Project
from ukgen.model.tree import Tree
from ukgen.render.kernels import KernelRenderer, find_kernel_line_ranges
from ukgen.render.primitives import Primitives
from ukgen.render.sources import Templates

# The line that produced some text, then the lines of the enclosing macro calls, innermost first.
type Origin = tuple[SourceLocation, ...]

# Private use characters. An opening marker is _FIRST_MARKER plus the index of its location.
_FIRST_MARKER, _CLOSING_MARKER = 0xF0000, "\U0010fffd"
_MARKER_RANGE = f"{chr(_FIRST_MARKER)}-{_CLOSING_MARKER}"
_MARKER = re.compile(f"[{_MARKER_RANGE}]")
_PADDING = re.compile(rf"\A[\s{_MARKER_RANGE}]+|[\s{_MARKER_RANGE}]+\Z")
_TOKEN = re.compile(r"\w+|\S")
_COPIED_FILE_HEADER = re.compile(r"// .* from (templates/[^,]*\.[ch])\. Do not edit\.")
# Fields whose value a template inspects. Markers would change the result, so they are removed.
_INSPECTED_FIELDS: dict[type[nodes.Node], tuple[str, ...]] = {
    nodes.If: ("test",),
    nodes.CondExpr: ("test",),
    nodes.Not: ("node",),
    nodes.And: ("left",),
    nodes.Or: ("left",),
    nodes.Compare: ("expr",),
    nodes.Operand: ("expr",),
    nodes.Test: ("node",),
    nodes.Filter: ("node",),
    nodes.Getattr: ("node",),
    nodes.Getitem: ("node", "arg"),
}


class SourceMap:
    """The origins of the lines of one generated C file."""

    def __init__(self, project: Project, text: str) -> None:
        self._project = project
        self._lines = text.split("\n")
        self._line_ranges = find_kernel_line_ranges(text)
        self._token_origins: dict[str, dict[int, list[Origin]]] = {}  # By kernel and line.

    def find_origin(self, line: int, column: int = 1) -> Origin:
        """Empty for code that no template line produced, such as a prototype. Both count from 1."""
        for name, line_range in self._line_ranges.items():
            if line in line_range:
                if name not in self._token_origins:
                    self._token_origins[name] = self._align_kernel(name, line_range)
                origins = self._token_origins[name].get(line) or [()]
                token_count = len(_TOKEN.findall(self._lines[line - 1][:column]))
                return origins[min(max(token_count, 1), len(origins)) - 1]
        return ()

    def _align_kernel(self, name: str, line_range: range) -> dict[int, list[Origin]]:
        (kernel,) = self._project.select([name])
        traced_lines = _TracingTemplates(self._project).trace_kernel(kernel)
        prefix = re.compile(rf"\b(?:uk_|{self._project.prefix}_)+", re.IGNORECASE)

        def normalize_line(text: str) -> tuple[str, ...]:
            """Without what rendering changes: indentation, prefixes, symbols and include paths."""
            tokens = _TOKEN.findall(text)
            if tokens[:2] == ["#", "include"]:
                return ("#", *tokens[-4:])
            return tuple(prefix.sub("", name if t == kernel.symbol else t) for t in tokens)

        numbers = [number for number in line_range if self._lines[number - 1].strip()]
        matcher = difflib.SequenceMatcher(
            None,
            [normalize_line(text) for text, _ in traced_lines],
            [normalize_line(self._lines[number - 1]) for number in numbers],
            autojunk=False,
        )
        return {
            number: origins
            for _, traced_start, traced_end, start, end in matcher.get_opcodes()
            if traced_end - traced_start == end - start
            for number, (_, origins) in zip(
                numbers[start:end], traced_lines[traced_start:traced_end], strict=True
            )
        }


def find_copied_origin(tree: Tree, path: str, line: int) -> Origin:
    """For a file that was copied from templates/, such as a header. Empty for any other."""
    header = _COPIED_FILE_HEADER.fullmatch(tree[path].partition("\n")[0])
    added_line_count = 2 if path.endswith(".c") else 1
    if not header or line <= added_line_count:
        return ()
    return (SourceLocation(header[1], line - added_line_count),)


def _remove_markers(value: Any) -> Any:
    return _MARKER.sub("", value) if type(value) is str else value


def _trim_marked_text(value: object, characters: str | None = None) -> str:
    if characters is not None:
        return str(_remove_markers(str(value)).strip(characters))
    return _PADDING.sub(lambda padding: "".join(padding[0].split()), str(value))


class _MarkerInserter(NodeTransformer):
    def __init__(self, get_marker: Callable[[int], str]) -> None:
        self._get_marker = get_marker  # By line number.

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        super().generic_visit(node)
        is_trim = isinstance(node, nodes.Filter) and node.name == "trim"
        for field in () if is_trim else _INSPECTED_FIELDS.get(type(node), ()):
            operand = getattr(node, field)
            if operand is not None and not isinstance(operand, nodes.Slice):
                unmarked = nodes.Filter(operand, "remove_markers", [], [], None, None)
                setattr(node, field, unmarked.set_lineno(node.lineno))
        if isinstance(node, nodes.Output):
            node.nodes = [part for child in node.nodes for part in self._mark_output(child)]
        elif isinstance(node, nodes.CallBlock | nodes.Include):
            opening, closing = (
                nodes.Output([nodes.TemplateData(marker)]).set_lineno(node.lineno)
                for marker in (self._get_marker(node.lineno), _CLOSING_MARKER)
            )
            return [opening, node, closing]
        return node

    def _mark_output(self, child: nodes.Expr) -> list[nodes.Expr]:
        if isinstance(child, nodes.TemplateData):
            marked = _mark_lines(child.data, child.lineno, self._get_marker)
            return [nodes.TemplateData(marked, lineno=child.lineno)]
        # An operator's own line is the last of a multi-line expression.
        line = min(each.lineno or child.lineno for each in (child, *child.find_all(nodes.Expr)))
        return [
            nodes.TemplateData(self._get_marker(line), lineno=line),
            child,
            nodes.TemplateData(_CLOSING_MARKER, lineno=line),
        ]


def _mark_lines(text: str, first_line: int, get_marker: Callable[[int], str]) -> str:
    return "\n".join(
        f"{get_marker(number)}{line}{_CLOSING_MARKER}" if line.strip() else line
        for number, line in enumerate(text.split("\n"), first_line)
    )


class _TracingTemplates(Templates):
    """Returns the same text as `Templates`, and records a marked copy of it."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self._environment.bytecode_cache = None  # Marked templates compile differently.
        self._markers: dict[SourceLocation, str] = {}
        self._marked_texts: dict[str, str] = {}  # By unmarked text, in output order.
        self._renderer = KernelRenderer(self, Primitives(project))
        self._environment.filters |= {"trim": _trim_marked_text, "remove_markers": _remove_markers}
        functions: dict[str, Any] = dict(self.globals)
        self.globals |= {
            "shared": lambda caller: functions["shared"](lambda: self._record_text(caller())),
            "has": lambda primitive: functions["has"](_remove_markers(primitive)),
            "c_call": lambda head, arguments, tail: functions["c_call"](
                _remove_markers(head), map(_remove_markers, arguments), _remove_markers(tail)
            ),
        }

    def trace_kernel(self, kernel: Kernel) -> Sequence[tuple[str, list[Origin]]]:
        """Each line that is not blank, with the origin of each of its tokens."""
        self._renderer.render_unit([kernel])
        locations = {marker: location for location, marker in self._markers.items()}
        traced_lines = []
        origin: Origin = ()
        for marked_line in "\n".join(self._marked_texts.values()).split("\n"):
            character_origins = []
            for character in marked_line:
                if character == _CLOSING_MARKER:
                    origin = origin[1:]
                elif character in locations:
                    origin = (locations[character], *origin)
                else:
                    character_origins.append(origin)
            line = _remove_markers(marked_line)
            if origins := [character_origins[token.start()] for token in _TOKEN.finditer(line)]:
                traced_lines.append((line, origins))
        return traced_lines

    def load(
        self,
        environment: jinja2.Environment,
        name: str,
        globals: MutableMapping[str, Any] | None = None,
    ) -> jinja2.Template:
        source, filename, _ = self.get_source(environment, name)
        inserter = _MarkerInserter(self._make_marker_getter(name))
        tree = inserter.visit(environment.parse(source, name, filename))
        code = environment.compile(tree.set_environment(environment), name, filename)
        return environment.template_class.from_code(environment, code, globals or {})

    def read(self, name: str, reference_location: SourceLocation) -> str:
        text = super().read(name, reference_location)
        return self._record_text(_mark_lines(text, 1, self._make_marker_getter(name)))

    def render(
        self, name: str, reference_location: SourceLocation, context: dict[str, Any], note: str = ""
    ) -> str:
        return self._record_text(super().render(name, reference_location, context, note))

    def _record_text(self, marked_text: str) -> str:
        text: str = _remove_markers(marked_text)
        self._marked_texts.setdefault(text, marked_text)
        return text

    def _make_marker_getter(self, template: str) -> Callable[[int], str]:
        path = self.format_path(template)
        return lambda line: self._markers.setdefault(
            SourceLocation(path, line), chr(_FIRST_MARKER + len(self._markers))
        )
