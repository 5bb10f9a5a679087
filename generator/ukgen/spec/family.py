"""Expands a family's variant lines into kernels and dispatch rules."""

import contextlib
import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ukgen.dispatch.rules import (
    Exclusion,
    Preference,
    PreferenceOrder,
    build_rule,
    find_buffer_exclusion,
    insert_tuned_rules,
)
from ukgen.model.elements import Element
from ukgen.model.errors import ErrorCollector, UkgenError, format_unknown_name
from ukgen.model.expression import Expression
from ukgen.model.kernels import Family, Kernel, Rule
from ukgen.model.layout import PACKAGE
from ukgen.model.machines import Isa
from ukgen.model.program import Program
from ukgen.spec import schema
from ukgen.spec.conditions import NamedConditions, check_condition_names
from ukgen.spec.contract import FamilyDefinition, Section, parse_constant
from ukgen.spec.settings import check_setting, check_tiles, compute_constants, format_tile_name
from ukgen.spec.sources import read_source, resolve_target
lazy from ukgen.trace.lowering import choose_unroll

MAX_KERNELS = 20_000
# What a traced kernel with a tile of rows assumes. Above 8 lanes, partial vectors are masked and cheap.
_SHORT_ROW_CONDITIONS = "columns <= 16 * lanes", "lanes > 8 or columns >= lanes"
_DERIVED_REFERENCE = PACKAGE / "trace" / "reference.py"


class ImpossibleVariantError(UkgenError):
    """Each setting is valid, but the combination violates a `requires`."""


class FamilyReader:
    def __init__(
        self,
        ancestors: list[Section],
        extensions: list[Section],
        isas: Mapping[str, Isa],
        prefix: str,
        inherited_extensions: list[Section],
        storage_types: Mapping[str, Element],
        program: Program | None = None,
    ) -> None:
        """`ancestors` lists the families that this one is `like`, base first, and then itself.

        Both lists of extensions are in order of precedence. The inherited ones extend the base
        families, and supply only named conditions. `program` takes the place of the key `trace`.
        """
        self._conditions = NamedConditions([*extensions, *inherited_extensions])
        self.section = ancestors[-1]
        self._ancestors = ancestors
        self._spec: schema.Family = self.section.spec
        self._extensions = extensions
        self._isas = isas
        self._prefix = prefix
        self._program = program
        self._storage_types = storage_types
        self._definitions: dict[tuple[str, str], FamilyDefinition] = {}
        self._algorithms: dict[str, list[Section]] = {}
        for owner in (*ancestors, *extensions):
            for name, algorithm in owner.list_entries("algorithms"):
                layers = self._algorithms.setdefault(name, [])
                if layers and owner in extensions:
                    raise algorithm.get_location().make_error(
                        f"{name} is already defined at {layers[0].get_location()}."
                    )
                layers.append(algorithm)
        # A family whose operations are all traced has no arguments of its own.
        has_arguments = any(each.spec.args or each.spec.trace for each in ancestors)
        traced = (name for name, layers in self._algorithms.items() if layers[-1].spec.trace)
        self._base_algorithm = "" if has_arguments else next(traced, "")

    def read(self) -> Family:
        spec, errors = self._spec, ErrorCollector()
        self._check_count()
        for datatype in spec.datatypes:
            with errors:
                definition = self._get_definition(datatype, self._base_algorithm)
                check_condition_names(self._extensions, definition.names)
        kernels: dict[str, Kernel] = {}
        order = PreferenceOrder()
        tuned: list[tuple[Preference, str]] = []
        for owner in (self.section, *reversed(self._extensions)):
            variants: list[Preference] = []
            for _, line in owner.list_entries("variants"):
                with errors:
                    for kernel in self._expand_variant(line):
                        registered = self._register_kernel(kernels, kernel, owner)
                        preference = self._read_preference(registered, line)
                        if line.spec.instead_of:
                            tuned.append((preference, line.spec.instead_of))
                        else:
                            variants.append(preference)
            reordered: list[Preference] = []
            # An invalid variant would also make each rule that matches it an error.
            if owner is not self.section and not errors.messages:
                for _, line in owner.list_entries("rules"):
                    with errors:
                        matches = self._match_kernels(line, kernels.values())
                        reordered += [self._read_preference(kernel, line) for kernel in matches]
            order.add_spec(variants, reordered)
        rules: list[Rule] = []
        exclusions: list[Exclusion] = []
        with errors:
            rules, exclusions = self._build_rules(order.preferences, tuned)
        with errors:
            self._check_shapes_and_sweeps()
        reference = self.section.document.path.parent / (spec.reference or f"{spec.family}.py")
        programs = [each.contract.program for each in self._definitions.values()]
        if all(programs) and not spec.reference:
            reference = _DERIVED_REFERENCE
        with errors:
            if not reference.is_file():
                raise self.section.get_location("reference").make_error(
                    f"the family's numpy reference, {reference.name}, is not beside this spec."
                )
        errors.raise_collected_errors()
        general = (
            self._get_dispatch_definition(k).contract
            for k in kernels.values()
            if k.contract.dispatched
        )
        contracts = {contract.name: contract for contract in general}
        is_elementwise = all(programs) and spec.model_fields_set.isdisjoint(
            {"schedule", "parallel"}
        )
        return Family(
            name=spec.family,
            doc=spec.doc,
            contracts=tuple(contracts[name] for name in sorted(contracts)),
            kernels=tuple(kernels.values()),
            rules=tuple(rules),
            shapes=tuple(spec.shapes),
            reference=reference,
            source_symbols=tuple((k.template, k.symbol) for k in kernels.values() if k.symbol),
            parallel_size=spec.parallel,
            parallel_location=self.section.get_location("parallel"),
            schedule="elementwise" if is_elementwise else spec.schedule,
            is_rowwise=spec.rowwise or any(each and each.graph.is_rowwise for each in programs),
            location=self.section.get_location("family"),
            exclusions={each.kernel.name: each.reason for each in exclusions},
        )

    def list_candidates(self) -> list[Rule]:
        """The rules for `search`, without the combinations that violate a `requires`."""
        rules: dict[str, Rule] = {}
        for owner in (self.section, *self._extensions):
            for _, line in owner.list_entries("search"):
                axes = self._read_axes(line)
                for choice in itertools.product(*axes.values()):
                    with contextlib.suppress(ImpossibleVariantError):
                        kernel = self._build_kernel(dict(zip(axes, choice, strict=True)), line)
                        rule = self._build_rule(self._read_preference(kernel, line))
                        if isinstance(rule, Rule):
                            rules[kernel.name] = rule
        return list(rules.values())

    def _register_kernel(
        self, kernels: dict[str, Kernel], kernel: Kernel, owner: Section
    ) -> Kernel:
        """Adds the kernel. If an extension restates an identical one, returns the original."""
        original = kernels.setdefault(kernel.name, kernel)
        is_restated = owner is not self.section and _has_same_code(original, kernel)
        if original is not kernel and not is_restated:
            raise kernel.location.make_error(
                f"{kernel.name} is already defined at {original.location}. Remove one, "
                "or put what differs in tile_name."
            )
        return original

    def _match_kernels(self, line: Section, kernels: Collection[Kernel]) -> list[Kernel]:
        """The kernels that have one of the listed values for every key of a `rules` line."""
        self._check_labels(line)
        spec: schema.Rule = line.spec
        filters = {
            key: [parse_constant(v, types) for v in each for types in ({}, self._storage_types)]
            for key, each in (spec.model_extra or {}).items()
        }
        known = {name for kernel in kernels for name in kernel.constants}
        for key in sorted(filters.keys() - known):
            choices = {*known, *schema.Rule.model_fields}
            raise line.get_location(key).make_error(format_unknown_name("key", key, choices))
        matches = [
            kernel
            for kernel in kernels
            if (not spec.isa or kernel.isa.name in spec.isa)
            and (not spec.datatype or kernel.datatype in spec.datatype)
            and (not spec.algorithm or kernel.algorithm in spec.algorithm)
            and all(kernel.constants.get(key) in values for key, values in filters.items())
        ]
        if not matches:
            raise line.get_location().make_error(
                f"this rule matches no kernel of {self._spec.family}. Add one under `variants`."
            )
        return matches

    def _expand_variant(self, line: Section) -> Iterator[Kernel]:
        axes = self._read_axes(line)
        for choice in itertools.product(*axes.values()):
            yield self._build_kernel(dict(zip(axes, choice, strict=True)), line)

    def _read_axes(self, line: Section) -> dict[str, list[Any]]:
        spec: schema.Variant = line.spec
        self._check_labels(line)
        return {
            "isa": spec.isa,
            "datatype": spec.datatype or list(self._spec.datatypes),
            "algorithm": spec.algorithm or [""],
            **(spec.model_extra or {}),
        }

    def _check_labels(self, line: Section) -> None:
        errors = ErrorCollector()
        for key, kind, known in (
            ("isa", "ISA", self._isas),
            ("datatype", "datatype", self._spec.datatypes),
            ("algorithm", "algorithm", self._algorithms),
        ):
            for index, label in enumerate(getattr(line.spec, key)):
                with errors:
                    if label not in known:
                        raise line.get_location(key, index).make_error(
                            format_unknown_name(kind, label, known)
                        )
        errors.raise_collected_errors()

    def _check_count(self) -> None:
        owners = (self.section, *self._extensions)
        for key in ("variants", "search"):
            count = 0
            for _, line in (entry for owner in owners for entry in owner.list_entries(key)):
                spec = line.spec
                lists = spec.isa, spec.datatype or self._spec.datatypes, spec.algorithm or [""]
                count += math.prod(map(len, (*lists, *spec.model_extra.values())))
                if count > MAX_KERNELS:
                    raise line.get_location().make_error(
                        f"a family may have at most {MAX_KERNELS} kernels."
                    )

    def _check_shapes_and_sweeps(self) -> None:
        contracts = [definition.contract for definition in self._definitions.values()]
        scalars = {name for contract in contracts for name in contract.scalars}
        used = {algorithm for _, algorithm in self._definitions}
        sections = (self.section, *self._extensions)
        algorithms = (
            each for s in sections for name, each in s.list_entries("algorithms") if name in used
        )
        owners = (self.section, *algorithms)
        sweeps = (entry for owner in owners for entry in owner.list_entries("sweeps"))
        for _, entry in (*self.section.list_entries("shapes"), *sweeps):
            for name in entry.spec:
                if contracts and name not in scalars and name not in ("data", "if"):
                    raise entry.get_location(name).make_error(
                        format_unknown_name("argument", name, scalars)
                    )

    def _get_definition(self, datatype: str, algorithm: str) -> FamilyDefinition:
        if (datatype, algorithm) not in self._definitions:
            layers = self._algorithms.get(algorithm, [])
            self._definitions[datatype, algorithm] = FamilyDefinition(
                self._ancestors, layers, datatype, algorithm, self._storage_types, self._program
            )
        return self._definitions[datatype, algorithm]

    def _get_dispatch_definition(self, kernel: Kernel) -> FamilyDefinition:
        """The definition of the kernel's dispatch function."""
        return self._get_definition(
            kernel.datatype, kernel.algorithm if kernel.contract.operation else ""
        )

    def _build_kernel(self, choice: dict[str, Any], line: Section) -> Kernel:
        spec: schema.Variant = line.spec
        location = line.get_location()
        isa, datatype, algorithm = (
            self._isas[choice["isa"]],
            choice["datatype"],
            choice["algorithm"],
        )
        definition = self._get_definition(datatype, algorithm)
        settings = {key: definition.parse_constant(choice[key]) for key in spec.model_extra or {}}
        # In a spec of format 1, `target` may name a parameter or an argument.
        is_setting = "target" in {*definition.parameters, *definition.contract.scalars}
        target = None if is_setting else settings.pop("target", None)
        for key, value in settings.items():
            check_setting(key, value, definition, line.get_location(key))
        program = definition.contract.program
        has_row_tile = (
            program is not None and (definition.parameters | settings).get("row_tile", 1) != 1
        )
        if program and not definition.states_parameter("vectors"):
            settings.setdefault("vectors", 1 if has_row_tile else choose_unroll(program, isa))
        constants = compute_constants(definition, settings, isa)
        own_requires = line.parse_expressions("requires")
        if has_row_tile and not (spec.source or spec.template):
            own_requires += tuple(
                Expression.parse(each, location) for each in _SHORT_ROW_CONDITIONS
            )
        for expression in own_requires:
            expression.check_names(definition.names)
        requires = []
        for expression in (*definition.shared_requires, *definition.own_requires, *own_requires):
            bound = expression.bind(constants)
            if bound.constant is None:
                requires.append(bound)
            elif not bound.constant:
                raise ImpossibleVariantError(
                    f'{location}: this variant violates "{expression.text}" ({expression.location}).'
                )
        source, source_options = read_source(line, definition.contract)
        template = source or spec.template or (definition.template and definition.template.spec)
        if not template:
            raise location.make_error(
                "this variant has no template. Give it a template, a source or an algorithm"
                + (f" ({', '.join(self._algorithms)})." if self._algorithms else ".")
            )
        tile = format_tile_name(definition, constants, isa, location)
        suffix = "_".join(filter(None, (isa.name, algorithm, tile)))
        name = f"{self._prefix}_{datatype}_{self._spec.family}__{suffix}"
        stated_settings = spec.model_dump(exclude_unset=True, exclude={"when", "instead_of"})
        kernel = Kernel(
            name=name,
            family=self._spec.family,
            datatype=datatype,
            isa=isa,
            algorithm=algorithm,
            tile=tile,
            contract=definition.contract,
            constants=constants,
            settings={
                key: value for key, value in (stated_settings | choice).items() if value != ""
            },
            requires=tuple(requires),
            template=template,
            symbol=source and (spec.symbol or name),
            overread=spec.overread,
            location=location,
            target=resolve_target(target, isa, template, location),
            source_options=source_options,
        )
        check_tiles(kernel)
        return kernel

    def _read_preference(self, kernel: Kernel, line: Section) -> Preference:
        names = self._get_definition(kernel.datatype, kernel.algorithm).names
        when = (self._conditions.expand(each, names) for each in line.parse_expressions("when"))
        return Preference(kernel, tuple(when))

    def _build_rule(self, preference: Preference) -> Rule | Exclusion:
        kernel = preference.kernel
        definition = self._get_dispatch_definition(kernel)
        if exclusion := find_buffer_exclusion(kernel, definition.contract):
            return exclusion
        return build_rule(preference, definition.preconditions)

    def _build_rules(
        self, preferences: list[Preference], tuned: list[tuple[Preference, str]]
    ) -> tuple[list[Rule], list[Exclusion]]:
        results = [self._build_rule(each) for each in preferences]
        tuned_results = [(self._build_rule(each), name) for each, name in tuned]
        rules, exclusions = insert_tuned_rules(
            [rule for rule in results if isinstance(rule, Rule)],
            [(rule, name) for rule, name in tuned_results if isinstance(rule, Rule)],
        )
        results += (result for result, _ in tuned_results)
        return rules, exclusions + [each for each in results if isinstance(each, Exclusion)]


def _has_same_code(a: Kernel, b: Kernel) -> bool:
    keys = "constants", "template", "requires", "target", "source_options"
    return all(getattr(a, key) == getattr(b, key) for key in keys)
