"""Composes each ISA's header of primitives from the layers that it includes."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ukgen.model.kernels import Project
from ukgen.model.layout import BUILT_IN_TEMPLATE_DIRECTORIES
from ukgen.model.machines import Isa
from ukgen.render import ctext
from ukgen.render.sources import read_text

_MACRO_NAME = re.compile(r"#\s*define\s+(\w+)")
_SYSTEM_INCLUDE = re.compile(r"^#include <.*>", re.MULTILINE)
# The built-in names that every project's author could know of. Never add to this list.
_FORMAT_1_NAMES = frozenset(Path(__file__).with_name("format1_primitives.txt").read_text().split())


@dataclass(frozen=True)
class Header:
    includes: list[str]
    definitions: dict[str, ctext.Definition]  # Each after those that it uses.
    # The new name of each built-in definition whose name the project has taken.
    built_in_aliases: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Layer:
    text: str
    definitions: list[ctext.Definition]
    is_built_in: bool


def _rename_identifiers(text: str, names: Mapping[str, str]) -> str:
    return ctext.rename_identifiers(text, names) if names else text


class Primitives:
    """A later definition of a name replaces an earlier one: an included header's, or, in a
    project's own header, the built-in header's of the same name.

    A built-in definition that is newer than format 1 never replaces a project's, whose primitive of
    that name may mean something else. It is renamed instead, and built-in code goes on using it.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._layers: dict[str, list[_Layer]] = {}
        self._headers: dict[str, Header] = {}

    @cached_property
    def known(self) -> frozenset[str]:
        """Every name that some ISA defines."""
        isas = self._project.isas.values()
        return frozenset(name for isa in isas for name in self._collect_layers(isa).definitions)

    def find_conflicting_helpers(self, texts: Iterable[str]) -> set[str]:
        """The names that `texts` define and that became primitives after format 1."""
        text = "\n".join(texts)
        if not (new_names := {name for name in self.known - _FORMAT_1_NAMES if name in text}):
            return set()
        return new_names.intersection(each.name for each in ctext.parse_definitions(text))

    def read_project_headers(self, text: str) -> dict[Path, str]:
        """The project's own headers that `text` includes, directly or not."""
        headers: dict[Path, str] = {}
        pending = [(text, "")]
        while pending:
            text, directory = pending.pop()
            for name in ctext.LOCAL_INCLUDE.findall(text):
                for candidate in (posixpath.normpath(posixpath.join(directory, name)), name):
                    if (
                        not self.is_built_in(candidate)
                        and (path := self._project.find_template(candidate))
                        and path not in headers
                    ):
                        headers[path] = read_text(path)
                        pending.append((headers[path], posixpath.dirname(candidate)))
        return headers

    def is_built_in(self, template: str) -> bool:
        path = self._project.find_template(template)
        return path is not None and any(map(path.is_relative_to, BUILT_IN_TEMPLATE_DIRECTORIES))

    def rename_conflicts(self, isa: Isa, parts: Sequence[tuple[str, str]]) -> str:
        """Joins the parts of a C file, each a template's name and its text, so that built-in parts
        use built-in primitives, and the project's parts use its own helpers of the same names.
        """
        own_texts = [text for template, text in parts if not self.is_built_in(template)]
        helper_names = {name: f"{name}_helper" for name in self.find_conflicting_helpers(own_texts)}
        headers = self.read_project_headers("".join(own_texts)).values()
        # A header is copied as it is, so the preprocessor renames its functions.
        macros = {name for each in headers for name in _MACRO_NAME.findall(each)}
        header_names = sorted(self.find_conflicting_helpers(headers) - macros)
        defines = "".join(f"#define {name} {name}_helper\n" for name in header_names)
        undefines = "".join(f"#undef {name}\n" for name in header_names)
        aliases = self.get_header(isa).built_in_aliases
        return "".join(
            _rename_identifiers(text, aliases)
            if self.is_built_in(template)
            else defines + _rename_identifiers(text, helper_names) + undefines
            for template, text in parts
        )

    def get_header(self, isa: Isa) -> Header:
        if isa.name not in self._headers:
            collected = self._collect_layers(isa)
            ordered: dict[str, ctext.Definition] = {}
            visited_names: set[str] = set()

            def add_definition(name: str) -> bool:
                """Adds a definition after its dependencies, unless one is missing."""
                if name not in visited_names and (definition := collected.definitions.get(name)):
                    visited_names.add(name)
                    dependencies = definition.words & collected.definitions.keys()
                    dependencies |= definition.calls & self.known
                    # A list, so that dependencies after a missing one are added too.
                    if all([add_definition(each) for each in sorted(dependencies - {name})]):  # noqa: C419
                        ordered[name] = definition
                return name in ordered

            for name in collected.definitions:
                add_definition(name)
            self._headers[isa.name] = Header(
                collected.includes, ordered, collected.built_in_aliases
            )
        return self._headers[isa.name]

    def _collect_layers(self, isa: Isa) -> Header:
        layers = self._list_layers(isa)
        built_in_names, project_names = (
            {
                each.name
                for layer in layers
                if layer.is_built_in is flag
                for each in layer.definitions
            }
            for flag in (True, False)
        )
        taken_names = (built_in_names & project_names) - _FORMAT_1_NAMES
        header = Header([], {}, {name: f"{name}_built_in" for name in taken_names})
        for layer in layers:
            header.includes.extend(_SYSTEM_INCLUDE.findall(layer.text))
            definitions = layer.definitions
            if layer.is_built_in and taken_names:
                text = ctext.rename_identifiers(layer.text, header.built_in_aliases)
                definitions = ctext.parse_definitions(text)
            for definition in definitions:
                header.definitions.pop(definition.name, None)
                header.definitions[definition.name] = definition
        return header

    def _list_layers(self, isa: Isa) -> list[_Layer]:
        """Each after those that it includes."""
        layers: list[_Layer] = []
        visited_names: set[str] = set()

        def include_header(name: str) -> None:
            if name in visited_names:
                return
            visited_names.add(name)
            if not self._read_layers(name):
                raise isa.location.make_error(
                    f"{isa} needs templates/simd/{name}, which does not exist."
                )
            for layer in self._read_layers(name):
                for included in ctext.LOCAL_INCLUDE.findall(layer.text):
                    include_header(included)
                layers.append(layer)

        include_header(f"{isa.name}.h")
        return layers

    def _read_layers(self, name: str) -> list[_Layer]:
        if name not in self._layers:
            layers = []
            for directory in reversed(self._project.template_directories):
                if (path := directory / "simd" / name).is_file():
                    text = read_text(path)
                    is_built_in = directory in BUILT_IN_TEMPLATE_DIRECTORIES
                    layers.append(_Layer(text, ctext.parse_definitions(text), is_built_in))
            self._layers[name] = layers
        return self._layers[name]
