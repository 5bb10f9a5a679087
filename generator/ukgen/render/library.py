"""Renders a whole project: headers, kernels, dispatch, build list and tests."""

import re
import textwrap
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from ukgen.dispatch.selection import list_available_variants
from ukgen.model.errors import ErrorCollector, SourceLocation, UkgenError
from ukgen.model.kernels import Family, Kernel, Project
from ukgen.model.machines import Isa
from ukgen.model.tree import Tree, format_marker
from ukgen.render import ctext, dispatch, signatures
from ukgen.render.external import ExternalSource
from ukgen.render.kernels import KernelRenderer, group_by_unit
from ukgen.render.operators import OperatorCode
from ukgen.render.primitives import Primitives
from ukgen.render.sources import Templates
from ukgen.sweep import Sweeps
from ukgen.workers import map_in_workers

FLOAT_GUARD_HEADER = "strict_float.h"  # The first include of every C file.
_PROJECT_FILE = SourceLocation("specs/ukgen.yaml", 1)
_MIN_KERNELS_FOR_WORKERS = 1000


class Renderer:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._templates = Templates(project)
        self.primitives = Primitives(project)
        self._kernels = KernelRenderer(self._templates, self.primitives)
        self._files: dict[str, str] = {}
        # Templates use uk_, whatever the project's own prefix is.
        # This finds uk_ where it starts a word, unless the word starts with the project's own prefix,
        # as uk_my_ would. The letters lead the pattern, so that the search can skip to them.
        self._prefix_pattern = re.compile(rf"(uk|UK)(?<=\b(?!(?i:{project.prefix})_)..)_")

    def render_library(self) -> Tree:
        """The C library and its CMake project."""
        project, name = self._project, self._project.name
        units = group_by_unit(project.kernels)
        used_isas = {kernels[0].isa for kernels in units.values()}
        isas = [isa for isa in project.isas.values() if isa in used_isas]
        self._add_template(f"include/{name}/isa.h", "codegen/isa.h.j2")
        self._add_template(f"include/{name}/kernels.h", "codegen/kernels.h.j2")
        parts = [self._templates.read(part, _PROJECT_FILE) for part in project.header_parts]
        self._add_template(
            f"include/{name}.h",
            "codegen/public.h.j2",
            parts=parts,
            codes=self._list_operator_codes(),
        )
        self._add_template("src/cpu.c", "codegen/cpu.c.j2")
        for isa in isas:
            self._add_primitives(isa)
            if isa.sizeless:
                self._add_template(
                    f"src/simd/{isa}.c", "codegen/length.c.j2", isa.location.file, isa=isa
                )
        for family in project.families.values():
            context = {"family": family}
            spec = family.location.file
            self._add_template(
                f"include/{name}/family/{family.name}.h", "codegen/family.h.j2", spec, **context
            )
            self._add_template(
                f"src/{family.name}/dispatch.c", "codegen/dispatch.c.j2", spec, **context
            )
        self._add_units(units)
        self._add_operators()
        for source in project.sources:
            self._copy_source(source, _PROJECT_FILE)
        sources = sorted(path for path in self._files if path.endswith((".c", ".S")))
        self._add_template(
            "CMakeLists.txt", "codegen/CMakeLists.txt.j2", sources=sources, units=units
        )
        self._add_template(f"{name}.pc.in", "codegen/pkg-config.pc.in.j2")
        return dict(self._files)

    def render_declarations(self) -> str:
        """The operators' C API, as cffi reads it."""
        return self.render_template("codegen/cdef.h.j2", codes=self._list_operator_codes())

    def _list_operator_codes(self) -> list[OperatorCode]:
        project = self._project
        operators = [o for o in project.operators.values() if list_available_variants(project, o)]
        owners = {each.reshape_name: each for each in reversed(operators)}
        return [
            OperatorCode(project, each, owners[each.reshape_name] is each) for each in operators
        ]

    def _add_operators(self) -> None:
        if not (codes := self._list_operator_codes()):
            return
        self._add_template(f"include/{self._project.name}/runtime.h", "codegen/runtime.h.j2")
        self._add_template(
            f"include/{self._project.name}/operators.h", "codegen/operators.h.j2", codes=codes
        )
        for code in codes:
            operator = code.operator
            self._add_template(
                f"src/operators/{operator.name}.c",
                "codegen/operator.c.j2",
                operator.location.file,
                code=code,
            )
            schedule_sources = (f"schedules/{name}.c" for name in code.schedule.sources)
            for source in ("runtime/operator.c", "runtime/threads.c", *schedule_sources):
                self._copy_source(source, operator.location)

    def render_all(self) -> Tree:
        """The contents of `generated/`."""
        self.render_library()
        for family in self._project.families.values():
            path, tables = f"tests/test_{family.name}.py", _group_by_sweeps(family)
            self._add_template(
                path, "codegen/test.py.j2", family.location.file, family=family, tables=tables
            )
        if codes := self._list_operator_codes():
            self._add_template(
                "tests/operators_test.py", "codegen/operators_test.py.j2", codes=codes
            )
        return dict(self._files)

    def render_primitives(self, isa: Isa) -> Tree:
        """The headers that C needs to use this ISA's primitives."""
        self._add_template(f"include/{self._project.name}/isa.h", "codegen/isa.h.j2")
        self._add_primitives(isa)
        return dict(self._files)

    def render_template(self, template: str, **context: Any) -> str:
        helpers = {"project": self._project, "signatures": signatures, "dispatch": dispatch}
        return self._apply_prefix(
            self._templates.render(template, _PROJECT_FILE, helpers | context)
        )

    def _apply_prefix(self, text: str) -> str:
        prefix = self._project.prefix
        if prefix == "uk":
            return text
        return self._prefix_pattern.sub(
            lambda m: f"{prefix if m[1] == 'uk' else prefix.upper()}_", text
        )

    def _add_primitives(self, isa: Isa) -> None:
        header = self.primitives.get_header(isa)
        self._add_template(
            f"src/simd/{isa}.h",
            "codegen/primitives.h.j2",
            isa.location.file,
            isa=isa,
            header=header,
        )

    def _add_units(self, units: dict[str, list[Kernel]]) -> None:
        errors = ErrorCollector()
        failed_templates: set[str] = set()
        is_large = sum(map(len, units.values())) >= _MIN_KERNELS_FOR_WORKERS
        rendered_units = (
            dict(map_in_workers(lambda path: self._try_render_unit(units[path]), list(units)))
            if is_large
            else {}
        )
        for path, kernels in units.items():
            templates = {kernel.template: None for kernel in kernels}
            # One error in a template would otherwise be reported for every ISA and datatype.
            if failed_templates.isdisjoint(templates):
                failed_templates.update(templates)
                with errors:
                    first = kernels[0]
                    text = (
                        self._render_external_unit(first)
                        if first.source_options
                        else rendered_units.get(path) or self._render_unit(kernels)
                    )
                    specs = {kernel.location.file: None for kernel in kernels}
                    self._add_file(
                        path, text, [*specs, *(self._templates.format_path(t) for t in templates)]
                    )
                    self._copy_includes(text, PurePosixPath(), first.location)
                    failed_templates.difference_update(templates)
        errors.raise_collected_errors()

    def _render_unit(self, kernels: list[Kernel]) -> str:
        return self.render_template(
            "codegen/unit.c.j2", kernel=kernels[0], body=self._kernels.render_unit(kernels)
        )

    def _render_external_unit(self, kernel: Kernel) -> str:
        """Also adds the headers that it includes."""
        source = ExternalSource(self._project, self._templates, kernel)
        for name, (template, text) in source.headers.items():
            earlier = self._files.get(path := f"src/{name}")
            self._add_file(path, self._apply_prefix(text), [self._templates.format_path(template)])
            if earlier not in (None, self._files[path]):
                raise kernel.location.make_error(
                    f"the includes of templates/{template} resolve to other files than in an "
                    "earlier variant. Give both variants the same include_directories."
                )
        return self.render_template("codegen/external.j2", kernel=kernel, source=source)

    def _try_render_unit(self, kernels: list[Kernel]) -> str | None:
        try:
            return None if kernels[0].source_options else self._render_unit(kernels)
        except UkgenError:
            return None  # The parent renders it again, to report errors in a fixed order.

    def _add_template(
        self, path: str, template: str, spec: str = _PROJECT_FILE.file, **context: Any
    ) -> None:
        text = re.sub(
            r"\n{3,}(?!\n*(def |test_))", "\n\n", self.render_template(template, **context)
        )
        self._add_file(path, text, [spec, f"templates/{template}"])
        self._copy_includes(text, PurePosixPath(), _PROJECT_FILE)

    def _copy_source(self, name: str, reference_location: SourceLocation) -> None:
        if f"src/{name}" not in self._files:
            text = self._apply_prefix(self._templates.read(name, reference_location))
            # The runtime's C says "ukgen/", whatever the project's own name is.
            text = text.replace('#include "ukgen/', f'#include "{self._project.name}/')
            self._add_file(f"src/{name}", text, [self._templates.format_path(name)])
            self._copy_includes(text, PurePosixPath(name).parent, reference_location)

    def _copy_includes(
        self, text: str, directory: PurePosixPath, reference_location: SourceLocation
    ) -> None:
        for name in ctext.LOCAL_INCLUDE.findall(text):
            if not name.startswith("simd/"):
                for candidate in (str(directory / name), name):
                    if self._templates.find(candidate):
                        self._copy_source(candidate, reference_location)
                        break

    def _add_file(self, path: str, text: str, origins: Iterable[str]) -> None:
        comment_prefix = "//" if path.startswith(("src/", "include/")) else "#"
        first_line = ctext.sanitize_line(
            f"{format_marker(path)} from {', '.join(origins)}. Do not edit."
        )
        if path.endswith(".c"):
            self._copy_source(FLOAT_GUARD_HEADER, _PROJECT_FILE)
            text = f'#include "{FLOAT_GUARD_HEADER}"\n{text}'
        self._files[path] = f"{comment_prefix} {first_line}\n{text.rstrip()}\n"


def _group_by_sweeps(family: Family) -> list[tuple[list[str], list[Kernel]]]:
    """Each distinct list of sweep names, as wrapped lines, with the kernels that have it."""
    tables: dict[tuple[str, ...], list[Kernel]] = {}
    for kernel in family.kernels:
        tables.setdefault(tuple(Sweeps(kernel, kernel.isa.vector_bytes).names), []).append(kernel)
    return [(textwrap.wrap(" ".join(names), 88), kernels) for names, kernels in tables.items()]
