"""Finds the C names of a project that its generated operators would define again."""

import functools
import re
from collections.abc import Iterable, Iterator

from ukgen.model.kernels import Contract, Project, Struct, get_members
from ukgen.model.layout import BUILT_IN
from ukgen.model.operators import Operator


@functools.cache
def list_runtime_names() -> frozenset[str]:
    """Without the prefix: the identifiers of the runtime, the schedules and generated operators."""
    templates = BUILT_IN / "templates"
    paths = [*templates.glob("runtime/*.h"), *templates.glob("schedules/*.h")]
    text = "".join(
        path.read_text(encoding="utf-8") for path in [*paths, templates / "codegen/operator.c.j2"]
    )
    # These belong to the headers that every project has.
    return frozenset(re.findall(r"\b(?:uk|UK)_(\w+)", text)) - {"isas", "window_geometry"}


def list_entry_points(operator: Operator) -> list[str]:
    """The public functions, types and enumerators that the operator adds, without the prefix."""
    enums = [each.name for each in operator.attributes if each.type == "enum"]
    enumerators = {
        variant.selection[name].upper() for variant in operator.variants for name in enums
    }
    functions = [f"create_{operator.name}", f"setup_{operator.name}", operator.call_name or ""]
    return list(
        filter(None, (*functions, f"reshape_{operator.reshape_name}", *enums, *enumerators))
    )


def list_shared_names(operator: Operator, other: Operator) -> set[str]:
    """The entry points that both operators may have: a reshape function, and equal enums."""
    names = {f"reshape_{operator.reshape_name}"}
    for name, enumerators in operator.enums.items() & other.enums.items():
        names |= {name, *map(str.upper, enumerators)}
    return names


def find_contract_conflict(contract: Contract, prefix: str) -> str | None:
    members = (member.name for each in contract.arguments for member in get_members(each))
    names = [
        contract.name,
        *(each.tag for each in contract.arguments if isinstance(each, Struct)),
        *_strip_prefixes(members, prefix),
    ]
    return next((f"{prefix}_{name}" for name in names if name in list_runtime_names()), None)


def has_conflicting_code(project: Project, operators: Iterable[Operator]) -> bool:
    """Whether the project's own C, types or arguments use a name of the operators or their runtime."""
    contracts = {kernel.contract for kernel in project.kernels}
    if any(find_contract_conflict(each, project.prefix) for each in contracts):
        return True
    paths = filter(None, map(project.find_template, (*project.header_parts, *project.sources)))
    text = " ".join(path.read_text(encoding="utf-8", errors="replace") for path in paths)
    taken = list_runtime_names().union(*map(list_entry_points, operators))
    is_overridden = project.root != BUILT_IN and (project.root / "templates/sizes.h").exists()
    return is_overridden or not taken.isdisjoint(
        _strip_prefixes(re.findall(r"\w+", text), project.prefix)
    )


def _strip_prefixes(names: Iterable[str], prefix: str) -> Iterator[str]:
    for name in names:
        for each in (f"{prefix}_", f"{prefix.upper()}_", "uk_", "UK_"):
            if name.startswith(each):
                yield name.removeprefix(each)
