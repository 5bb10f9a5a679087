"""Loads a project: its own specs, which override the built-in ones."""

import copy
import pickle
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from ukgen import cache
from ukgen.model.errors import UkgenError, format_unknown_name, raise_all
from ukgen.model.kernels import Family, Project
from ukgen.model.layout import (
    BUILT_IN,
    BUILT_IN_TEMPLATE_DIRECTORIES,
    SPEC_SUFFIXES,
    find_project_file,
)
from ukgen.model.machines import Target
from ukgen.model.program import Program
from ukgen.spec import operator_schema, schema
from ukgen.spec.contract import Section
from ukgen.spec.document import Document, read_document
from ukgen.spec.family import FamilyReader
from ukgen.spec.isa import read_isas
from ukgen.spec.operator_names import has_conflicting_code
from ukgen.spec.operators import derive_family_operators, read_operators
from ukgen.spec.structs import StructRegistry
from ukgen.spec.types import read_storage_types

# Those whose primitives differ for floats. The last two add only conversions of f16.
TRACED_ISAS = (
    "scalar",
    "sse2",
    "sse41",
    "avx2",
    "avx512",
    "neon",
    "wasmsimd",
    "sve",
    "rvv",
    "f16c",
    "neonfp16",
)
_KINDS: dict[str, type[schema.Spec]] = {
    "operator": operator_schema.Operator,
    "family": schema.Family,
    "extend": schema.Extension,
    "isa": schema.Isa,
    "prefix": schema.Project,
}


@dataclass(frozen=True)
class _ProjectSpecs:
    """The validated specs of one project, by kind."""

    settings: Section
    isas: list[Section]
    families: dict[str, Section]
    extensions: list[Section]
    operators: dict[str, Section]
    file_errors: dict[str, UkgenError]  # By the family that the file names, or else its stem.


def load_project(root: Path) -> Project:
    return ProjectReader(root).read()


def read_traced_project(program: Program) -> Project:
    """The built-in ISAs and targets, with one family, `fused`, that runs `program`."""
    return ProjectReader(
        BUILT_IN, skipped_directories=("families", "operators", "tuning")
    ).read_traced(program)


class ProjectReader:
    def __init__(self, root: Path, skipped_directories: Collection[str] = ()) -> None:
        """`skipped_directories` are under specs/."""
        self._root = root = root.resolve()
        self._directories = [_read_directory(root, "", skipped_directories)]
        if root != BUILT_IN:
            self._directories.append(_load_built_in_specs())
        self._settings: schema.Project = self._directories[0].settings.spec
        self._storage_types = read_storage_types(self._directories[0].settings)
        self._targets = {
            name: _build_target(name, target)
            for directory in reversed(self._directories)
            for name, target in directory.settings.spec.targets.items()
        }
        *own, built_in = (directory.isas for directory in self._directories)
        self._isas = read_isas(built_in, own[0] if own else [], self._targets)

    def read(self) -> Project:
        project, failures = self.read_valid_families()
        # An unreadable file causes further errors in the specs that refer to it.
        file_errors = [each for d in self._directories for each in d.file_errors.values()]
        raise_all(file_errors or failures.values())
        return project

    def read_valid_families(self) -> tuple[Project, dict[str, UkgenError]]:
        """The project without its invalid families, and the error of each of those by name."""
        own = self._directories[0]
        extended = {section.spec.extend: section for section in own.extensions}
        failures = {k: v for each in self._directories[::-1] for k, v in each.file_errors.items()}
        families, structs = {}, StructRegistry()
        # Built-in families are first, so that a conflict is reported in the project's spec.
        for name in (*sorted(extended.keys() - own.families.keys()), *sorted(own.families)):
            try:
                self._check_readable(name)
                if name not in (known := self._list_family_names()):
                    message = format_unknown_name("family", name, known)
                    raise extended[name].get_location("extend").make_error(message)
                family = self.read_family(name).read()
                derive_family_operators(family, self._settings.prefix)
                structs.add_family(family)
                families[name] = family
            except UkgenError as error:
                failures[name] = error
        project = self._build_project(dict(sorted(families.items())))
        if self._settings.operators is not False:
            inheritable = {
                k: v for each in self._directories[::-1] for k, v in each.operators.items()
            }
            operators, errors = read_operators(own.operators, inheritable, project)
            # A project that never asked for operators keeps the C names that it already uses.
            is_requested = (
                self._settings.operators
                or own.operators
                or any(each.parallel_size for each in families.values())
            )
            if is_requested or not has_conflicting_code(project, operators.values()):
                project = copy.replace(project, operators=operators)
            # An invalid family also breaks the operators that call it, which adds nothing.
            failures = failures or errors
        return project, dict(sorted(failures.items()))

    def read_traced(self, program: Program) -> Project:
        data = {
            "family": "fused",
            "datatypes": {"any": {}},
            "variants": [
                *[{"isa": list(TRACED_ISAS[1:]), "row_tile": 4}] * program.can_tile_rows,
                {"isa": list(TRACED_ISAS)},
            ],
        }
        document = Document(self._root, "ops.fuse", data, {(): 1})
        section, prefix = Section(document.validate(schema.Family), document), self._settings.prefix
        reader = FamilyReader([section], [], self._isas, prefix, [], self._storage_types, program)
        return self._build_project({"fused": reader.read()})

    def _check_readable(self, family_name: str) -> None:
        for directory in self._directories:
            if error := directory.file_errors.get(family_name):
                raise error

    def _build_project(self, families: dict[str, Family]) -> Project:
        settings = self._settings
        return Project(
            root=self._root,
            name=settings.name,
            prefix=settings.prefix,
            template_directories=tuple(
                dict.fromkeys((self._root / "templates", *BUILT_IN_TEMPLATE_DIRECTORIES))
            ),
            targets=self._targets,
            isas=self._isas,
            families=families,
            header_parts=tuple(settings.header),
            sources=tuple(settings.sources),
            version=settings.version,
        )

    def read_family(self, name: str) -> FamilyReader:
        if not (found := self._find_family(name, self._directories)):
            raise UkgenError(format_unknown_name("family", name, self._list_family_names()))
        section, scope = found
        ancestors = [section]
        extensions = self._list_extensions(name, scope[0])
        inherited_extensions: list[Section] = []
        while like := section.spec.like:
            location = section.get_location("like")
            self._check_readable(like)
            # A built-in family's base is built in too, whatever names the project uses.
            if not (found := self._find_family(like, scope)):
                raise location.make_error(
                    format_unknown_name("family", like, self._list_family_names())
                )
            section, scope = found
            if section in ancestors:
                raise location.make_error(f"{like} is like itself.")
            ancestors.insert(0, section)
            inherited_extensions += self._list_extensions(like, scope[0])
        prefix = self._settings.prefix
        return FamilyReader(
            ancestors, extensions, self._isas, prefix, inherited_extensions, self._storage_types
        )

    def _list_family_names(self) -> set[str]:
        return {name for directory in self._directories for name in directory.families}

    @staticmethod
    def _find_family(
        name: str, scope: list[_ProjectSpecs]
    ) -> tuple[Section, list[_ProjectSpecs]] | None:
        """The family's spec, and `scope` from the directory that defines it onward."""
        for index, directory in enumerate(scope):
            if name in directory.families:
                return directory.families[name], scope[index:]
        return None

    def _list_extensions(self, name: str, origin: _ProjectSpecs) -> list[Section]:
        """The extensions of the family that `origin` defines, the project's own first."""
        extensions: list[Section] = []
        for directory in self._directories:
            if directory is origin or name not in directory.families:
                extensions += (each for each in directory.extensions if each.spec.extend == name)
            if directory is origin:
                break
        return extensions


def _build_target(name: str, spec: schema.Target) -> Target:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in spec}
    return Target(name, **fields)


def _load_built_in_specs() -> _ProjectSpecs:
    """From the cache, since every command of every project reads all of them."""
    versions = (sys.version, pydantic.VERSION, str(BUILT_IN), cache.compute_fingerprint(BUILT_IN))
    if product := cache.fetch_entry(key := cache.compute_digest(["built-in specs", *versions])):
        specs: _ProjectSpecs = pickle.loads(product.read_bytes())
        return specs
    specs = _read_directory(BUILT_IN, "ukgen:", ())
    with suppress(cache.CacheError):  # Reading specs needs no cache.
        cache.store_entry(key, pickle.dumps(specs), ".pickle")
    return specs


def _read_directory(root: Path, label: str, skipped_directories: Collection[str]) -> _ProjectSpecs:
    messages: dict[str, list[str]] = {}
    is_fatal = False  # No family can be read without the project file and the ISAs.
    found: dict[str, list[Section]] = {kind: [] for kind in _KINDS}
    defined: dict[tuple[str, str], Section] = {}
    for path in sorted((root / "specs").rglob("*")):
        name = path.relative_to(root)
        is_hidden = any(part.startswith(".") for part in name.parts)
        if (
            path.suffix.lower() not in SPEC_SUFFIXES
            or is_hidden
            or name.parts[1] in skipped_directories
        ):
            continue
        document = None
        try:
            document = read_document(path, label + name.as_posix())
            kind = next((kind for kind in _KINDS if kind in document.data), None)
            if path == find_project_file(root):
                kind = "prefix"
            elif kind in (None, "prefix"):
                raise document.get_location().make_error(
                    'a spec needs the key "family", "extend", "operator" or "isa".'
                )
            assert kind is not None
            section = Section(document.validate(_KINDS[kind]), document)
            identifier = getattr(section.spec, kind)
            first = defined.setdefault((kind, identifier), section)
            if first is not section and kind != "extend":
                raise section.get_location(kind).make_error(
                    f"{identifier} is already defined at {first.get_location(kind)}."
                )
            found[kind].append(section)
        except UkgenError as error:
            data = document.data if document else {}
            family = str(data.get("family", data.get("extend", path.stem))).lower()
            messages.setdefault(family, []).append(str(error))
            is_fatal |= path == find_project_file(root) or "isa" in data
    errors = {family: UkgenError("\n".join(lines)) for family, lines in messages.items()}
    if is_fatal:
        raise_all(errors.values())
    families = {section.spec.family: section for section in found["family"]}
    operators = {section.spec.operator: section for section in found["operator"]}
    return _ProjectSpecs(
        found["prefix"][0], found["isa"], families, found["extend"], operators, errors
    )
