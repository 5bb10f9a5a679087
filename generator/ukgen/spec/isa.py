"""Builds ISAs from their specs."""

import graphlib
from collections.abc import Mapping, Sequence

from ukgen.dispatch import ranking
from ukgen.model.errors import format_unknown_name
from ukgen.model.machines import Isa, Support, Target
from ukgen.spec import schema
from ukgen.spec.contract import Section

# A project's spec that replaces one of the first 13 ISAs keeps its bit. With the name of a later
# one, the project's ISA may be the older of the two, so it keeps a bit of its own.
_INHERITED_BITS = range(13)


def read_isas(
    built_in: Sequence[Section], own: Sequence[Section], targets: Mapping[str, Target]
) -> dict[str, Isa]:
    """Lowest priority first. A spec in `own` replaces the built-in one of the same name."""
    sections = {section.spec.isa: section for section in (*built_in, *own)}
    bits = _assign_bits(built_in, own)
    isas: dict[str, Isa] = {}
    for name in _sort_parents_first(sections):
        section = sections[name]
        spec: schema.Isa = section.spec
        parents = tuple(isas[parent] for parent in dict.fromkeys(spec.extends))
        isas[name] = Isa(
            name=name,
            doc=spec.doc,
            extends=parents,
            priority=_read_priority(section, parents, is_built_in=section not in own),
            bit=bits[name],
            vector_bytes=spec.vector_bytes,
            sizeless=spec.sizeless,
            targets={
                k: _read_support(k, each, targets) for k, each in section.list_entries("targets")
            },
            location=section.get_location("isa"),
            vector_registers=spec.vector_registers
            or max((each.vector_registers for each in parents), default=Isa.vector_registers),
        )
    return ranking.rank_isas(isas.values())


def _sort_parents_first(sections: Mapping[str, Section]) -> list[str]:
    for section in sections.values():
        for index, parent in enumerate(section.spec.extends):
            if parent not in sections:
                message = format_unknown_name("ISA", parent, sections)
                raise section.get_location("extends", index).make_error(message)
    graph = {name: section.spec.extends for name, section in sections.items()}
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        location = sections[cycle[0]].get_location("extends")
        raise location.make_error(
            f"{cycle[0]} extends itself: {', '.join(reversed(cycle))}."
        ) from None


def _read_priority(section: Section, parents: Sequence[Isa], is_built_in: bool) -> int:
    priority: int | None = section.spec.priority
    outranking = [each for each in parents if priority is not None and each.priority >= priority]
    # A built-in ISA moves up when a project replaces its parent with one of higher priority.
    if outranking and not is_built_in:
        raise section.get_location("priority").make_error(
            f"priority ({priority}) must exceed that of the parent {outranking[0]} "
            f"({outranking[0].priority})."
        )
    return ranking.compute_default_priority(parents) if priority is None or outranking else priority


def _assign_bits(built_in: Sequence[Section], own: Sequence[Section]) -> dict[str, int]:
    names_by_bit: dict[int, str] = {}
    for sections, allowed in ((built_in, ranking.BUILT_IN_BITS), (own, ranking.PROJECT_BITS)):
        for section in sections:
            name, bit = section.spec.isa, section.spec.bit
            if bit is None and sections is own:
                continue
            if bit not in allowed and names_by_bit.get(bit) != name:
                raise section.get_location("bit").make_error(
                    f"{name} needs a bit from {allowed[0]} to {allowed[-1]}."
                )
            if names_by_bit.setdefault(bit, name) != name:
                raise section.get_location("bit").make_error(
                    f"bit {bit} already belongs to {names_by_bit[bit]}."
                )
    bits = {name: bit for bit, name in names_by_bit.items()}
    for section in sorted(own, key=lambda each: each.spec.isa):
        name = section.spec.isa
        if section.spec.bit is None and bits.get(name) not in _INHERITED_BITS:
            if (bit := ranking.allocate_bit(name, bits.values())) is None:
                raise section.get_location("isa").make_error(
                    f"a project may have at most {len(ranking.PROJECT_BITS)} ISAs of its own."
                )
            bits[name] = bit
    return bits


def _read_support(target: str, section: Section, targets: Mapping[str, Target]) -> Support:
    if target not in targets:
        raise section.get_location().make_error(format_unknown_name("target", target, targets))
    spec: schema.Support = section.spec
    return Support(
        condition=spec.condition,
        attribute=spec.attribute,
        flags=tuple(spec.flags),
        detect=spec.detect,
        emulator=spec.emulator,
        cpus=tuple(spec.cpus),
        traits=frozenset(spec.traits),
        emulator_traits=frozenset(spec.emulator_traits),
    )
