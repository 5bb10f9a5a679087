"""Writes the C library for use without Python."""

import copy
import importlib.metadata
import re
from collections import defaultdict
from pathlib import Path

from ukgen import sync
from ukgen.dispatch.selection import find_reachable_kernels, restrict_project, restrict_to_contracts
from ukgen.model.errors import UkgenError
from ukgen.model.kernels import Kernel, Project
from ukgen.model.layout import BUILT_IN
from ukgen.model.machines import Isa
from ukgen.model.tree import Tree, format_marker
from ukgen.render import ctext
from ukgen.render.library import FLOAT_GUARD_HEADER, Renderer

_IGNORE_UNUSED_FUNCTIONS = """// Not every target uses every helper of the headers below.
#pragma GCC diagnostic ignored "-Wunused-function"
"""
_LICENSE_NAME = re.compile(r"(LICEN[CS]E|COPYING)([-.].*)?", re.IGNORECASE)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)
_ENUM_BODY = re.compile(r"^(?:typedef )?enum\b[\w ]*(\{[^}]*)\}", re.MULTILINE)
_ENUMERATOR = re.compile(r"[{,](?:\s|//.*\n)*([A-Za-z_]\w*)(?=\s*(?:[,=]|//|$))")
_INCLUDE_GUARD = re.compile(r"^#ifndef (\w+)\n#define \1\n|^#pragma once", re.MULTILINE)


def export_tree(project: Project, patterns: tuple[str, ...], single_file: bool) -> Tree:
    project = select_project(project, patterns)
    if single_file and (separate := next((k for k in project.kernels if k.source_options), None)):
        raise separate.location.make_error(
            f"{separate.name} needs a translation unit of its own, so it cannot be part of a single "
            "file. Export without --single-file, or name only other kernels."
        )
    tree = Renderer(project).render_library()
    license_text = _read_license(project)
    if single_file:
        return _amalgamate(project.name, tree, license_text)
    return {**tree, "LICENSE": f"# {format_marker('LICENSE')} from the licences.\n\n{license_text}"}


def select_project(project: Project, patterns: tuple[str, ...]) -> Project:
    """The kernels that match, their operators, all that those call, and plain C fallbacks."""
    if not patterns:
        return project
    matched, operator_names = _match_patterns(project, patterns)
    matched_names = {kernel.contract.name for kernel in matched}
    variants = {
        operator.name: selected
        for operator in project.operators.values()
        if (selected := [v for v in operator.variants if v.name in matched_names])
        and operator.name in operator_names
    }
    has_isa_pattern = any(pattern.lower() in project.isas for pattern in patterns)
    dispatched: defaultdict[str, set[Kernel]] = defaultdict(set)
    for rule in (rule for family in project.families.values() for rule in family.rules):
        dispatched[rule.kernel.contract.name].add(rule.kernel)
    dependencies: set[Kernel] = set()
    names = set(matched_names)
    for variant in (variant for each in variants.values() for variant in each):
        names.update(variant.kernels.values())
        # Patterns that leave out some of the main kernels also limit the ISAs of the others.
        is_complete = dispatched[variant.name] <= matched and not has_isa_pattern
        isas = {kernel.isa for kernel in matched & dispatched[variant.name]}
        for name in set(variant.kernels.values()) - matched_names:
            kernels = dispatched[name]
            dependencies |= kernels if is_complete else _find_nearest(project, kernels, isas)
    plain_isas = [name for name, isa in project.isas.items() if not isa.extends]
    fallbacks = [k for k in find_reachable_kernels(project, plain_isas) if not k.target]
    project = restrict_project(project, [*matched, *dependencies, *fallbacks])
    # An ISA's name selects by ISA alone, and a project's own C may call any family.
    if has_isa_pattern or project.sources or project.header_parts:
        return project
    operators = {name: project.operators[name] for name in variants}
    return copy.replace(restrict_to_contracts(project, names), operators=operators)


def _find_nearest(project: Project, kernels: set[Kernel], isas: set[Isa]) -> set[Kernel]:
    """For each ISA, its own kernels, or else those of its highest-priority ancestor that has any."""
    available = [isa for isa in project.isas.values() if any(k.isa is isa for k in kernels)]
    nearest = {next((a for a in available[::-1] if a in isa.ancestor_isas), None) for isa in isas}
    return {kernel for kernel in kernels if kernel.isa in nearest}


def _match_patterns(project: Project, patterns: tuple[str, ...]) -> tuple[set[Kernel], set[str]]:
    """The kernels, and the names of the operators that may be kept for them."""
    kernels: set[Kernel] = set()
    operator_names: set[str] = set()
    for pattern in patterns:
        operator = project.operators.get(pattern)
        if operator and not any(pattern in kernel.name for kernel in project.kernels):
            names = {variant.name for variant in operator.variants}
            kernels.update(k for k in project.kernels if k.contract.name in names)
            operator_names.add(pattern)
        else:
            kernels.update(project.select([pattern]))
            operator_names.update(project.operators)
    return kernels, operator_names


def _read_license(project: Project) -> str:
    """The project's own licence files, and ukgen's, whose runtime and primitives every export has."""
    ukgen_license = importlib.metadata.distribution("ukgen").read_text("licenses/LICENSE")
    assert ukgen_license
    if project.root == BUILT_IN:
        return ukgen_license
    paths = (p for p in sorted(project.root.iterdir()) if _LICENSE_NAME.fullmatch(p.name))
    texts = [p.read_text("utf-8", "replace").strip("\n") for p in paths if p.is_file()]
    notice = "The code that comes from ukgen's own templates has this licence:"
    return "\n\n".join([*texts, notice, ukgen_license])


def write_export(directory: Path, tree: Tree) -> None:
    """Replaces this project's earlier export there, and keeps the exports of other projects."""
    sync.check_overwrites(directory, tree)
    existing_files = sync.read_tree(directory)
    if any(path.startswith("tests/") for path in existing_files):
        raise UkgenError(f"{directory} is a project's generated/. Export elsewhere.")
    name, owners = next(iter(_find_owners(tree).values())), _find_owners(existing_files)
    other_exports = {
        path: text for path, text in existing_files.items() if owners[path] not in (name, "")
    }
    if conflicts := [path for path in tree if path in other_exports]:
        raise UkgenError(
            f"{directory} holds the export of {owners[conflicts[0]]}. Export elsewhere."
        )
    sync.write_tree(directory, {**other_exports, **tree})


def _find_owners(exported: Tree) -> dict[str, str]:
    """By path, the project's name: a single file's own, or else that of the header in include/."""
    headers = (re.fullmatch(r"include/(\w+)\.h", path) for path in exported)
    library = next((header[1] for header in headers if header), "")
    single_file_matches = {path: re.fullmatch(r"(\w+)\.[ch]", path) for path in exported}
    return {path: single[1] if single else library for path, single in single_file_matches.items()}


def _is_inside_guard_only(before: str) -> bool:
    """Whether the one #if that is open at the end of `before` is an include guard."""
    depth = sum(1 if each == "if" else -1 for each in _CONDITIONAL.findall(before))
    return depth == 1 and bool(_INCLUDE_GUARD.search(before))


def _list_local_names(text: str) -> list[str]:
    names = [each.name for each in ctext.parse_definitions(text)]
    names += (name for body in _ENUM_BODY.findall(text) for name in _ENUMERATOR.findall(body))
    return [name for name in names if name[0] != "_"]


def _amalgamate(name: str, tree: Tree, license_text: str) -> Tree:
    """One header and one source. File-local names get suffixes."""
    inlined: set[str] = set()
    hoisted: list[str] = []
    renames: dict[str, dict[str, str]] = {}

    def expand_includes(path: str, is_nested: bool = False) -> str:
        """`is_nested` if the result goes inside another header, after code that it may use."""
        includes = ctext.resolve_includes(tree, path)
        names: dict[str, str] = {}

        def replace_include(include: re.Match[str]) -> str:
            if (header := includes.get(include[1])) is None:
                return include[0]
            if not _INCLUDE_GUARD.search(tree[header]):
                return expand_includes(header)
            # The include may be inside an #if, so the header moves to the top.
            if header not in inlined:
                inlined.add(header)
                before = include.string[: include.start()]
                if _is_inside_guard_only(before) and (is_nested or ";\n" in before):
                    return expand_includes(header, is_nested=True)
                hoisted.append(expand_includes(header))
            names.update(renames.get(header, {}))
            return ""

        text = tree[path].partition("\n")[2]
        has_local_names = path.endswith(".c") or path.startswith("src/simd/")
        local_names = _list_local_names(text) if has_local_names else []
        text = ctext.LOCAL_INCLUDE.sub(replace_include, text)
        suffix = re.sub(r"\W", "_", path.removeprefix("src/").removesuffix(".c").removesuffix(".h"))
        renames[path] = names = names | {each: f"{each}__{suffix}" for each in local_names}
        return f"// {path}\n{ctext.rename_identifiers(text, names)}"

    inlined.add(public := f"include/{name}.h")
    public_text = expand_includes(public)
    header = [*hoisted, public_text]
    hoisted.clear()
    # These must precede every other header.
    inlined.update(preamble := [f"src/{FLOAT_GUARD_HEADER}", "src/runtime/posix.h"])
    sources = [expand_includes(path) for path in sorted(tree) if path.endswith(".c")]
    files = {
        f"{name}.h": header,
        f"{name}.c": [
            *map(expand_includes, preamble),
            f'#include "{name}.h"\n',
            _IGNORE_UNUSED_FUNCTIONS,
            *hoisted,
            *sources,
        ],
    }
    license_comment = "\n".join(ctext.format_comment(x) or "//" for x in license_text.splitlines())
    return {
        path: f"// {format_marker(path)} from its specs and templates. Do not edit.\n"
        + f"//\n{license_comment}\n\n"
        + "\n".join(parts)
        for path, parts in files.items()
    }
