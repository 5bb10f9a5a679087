"""Builds the contract of one datatype and algorithm from a family's spec."""

import copy
import keyword
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from ukgen.dispatch.rules import find_preconditions
from ukgen.model.elements import ELEMENTS, Element
from ukgen.model.errors import ErrorCollector, SourceLocation, UkgenError, format_unknown_name
from ukgen.model.expression import CONSTANTS, Expression, Value, sort_by_dependency
from ukgen.model.expression_tree import make_call
from ukgen.model.kernels import Argument, Buffer, Contract, Scalar, Struct, get_members
from ukgen.model.program import Program
from ukgen.spec import schema
from ukgen.spec.document import Document, Key
lazy from ukgen.spec import traced

BUILT_IN_NAMES = {"vector_bytes", "lanes"}
_C_KEYWORDS = """auto case char const default do double enum extern float goto inline int long new
    register restrict short signed sizeof static struct switch template this typedef union unsigned
    void volatile"""
C_KEYWORDS = frozenset(_C_KEYWORDS.split())
RESERVED_NAMES = {
    *BUILT_IN_NAMES,
    *CONSTANTS,
    *keyword.kwlist,
    *C_KEYWORDS,
    "data",
    "isas",
}
_ROLES: dict[str, Literal["in", "out", "inout", "scratch"]] = {
    "in_": "in",
    "out": "out",
    "inout": "inout",
    "scratch": "scratch",
}
_KEYS_OF_KIND = {
    "type": {"value", "sweep", "tile", "blocks", "min", "max"},
    "fields": {"struct"},
    **{
        role: {"shape", "strides", "range", "finite", "in_place", "alignment", "indirect"}
        for role in _ROLES
    },
}


@dataclass(frozen=True, eq=False)
class Section:
    """Part of a spec, with its key path in the document."""

    spec: Any
    document: Document
    keys: tuple[Key, ...] = ()

    def get_location(self, *keys: Key) -> SourceLocation:
        return self.document.get_location(*self.keys, *keys)

    def list_entries(self, key: str) -> Iterator[tuple[Any, Section]]:
        entries = getattr(self.spec, key)
        for name, spec in entries.items() if isinstance(entries, dict) else enumerate(entries):
            yield name, Section(spec, self.document, (*self.keys, key, name))

    def parse_expression(self) -> Expression:
        return Expression.parse(self.spec, self.get_location())

    def parse_expressions(self, key: str) -> tuple[Expression, ...]:
        return tuple(entry.parse_expression() for _, entry in self.list_entries(key))


def parse_constant(value: Value, storage_types: Mapping[str, Element]) -> Value:
    """A parameter's value. A type name becomes the type, and an integral float an int."""
    if isinstance(value, str):
        return ELEMENTS.get(value.lower()) or storage_types.get(value.lower(), value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _read_requires(layers: list[Section]) -> tuple[Expression, ...]:
    stating_layers = [layer for layer in layers if "requires" in layer.spec.model_fields_set]
    return stating_layers[-1].parse_expressions("requires") if stating_layers else ()


class FamilyDefinition:
    """A family's keys, overridden by those of one algorithm, for one datatype."""

    def __init__(
        self,
        families: list[Section],
        algorithms: list[Section],
        datatype: str,
        algorithm: str,
        storage_types: Mapping[str, Element],
        program: Program | None = None,
    ) -> None:
        """Each list starts with the sections of the families that this one is `like`.

        `program` takes the place of the key `trace`.
        """
        family, self._layers = families[-1], families + algorithms
        if trace := self._find_last_setting("trace"):
            program = traced.trace_spec(trace, self._layers, family, datatype)
        if program:
            # The derived keys are the base that the spec's own override.
            keys = trace or family
            families = [Section(traced.derive_keys(program), keys.document, keys.keys), *families]
        self._program = program
        self._families = families
        self._layers = families + algorithms
        self._tag = f"{datatype}_{family.spec.family}"
        self._algorithm = algorithm
        self._known_storage_types = storage_types
        self._storage_types = storage_types if self._uses_storage_types() else {}
        self._types = self._list_unshadowed_types(self._storage_types) | {
            k: self.parse_constant(v) for k, v in family.spec.datatypes[datatype].items()
        }
        self._expressions: list[Expression] = []
        self.template = self._find_last_setting("template")
        self.tile_name = self._find_last_setting("tile_name")
        self.parameters = {
            k: self.parse_constant(s.spec) for k, s in self._merge_entries("parameters").items()
        }
        derived = {k: s.parse_expression() for k, s in self._merge_entries("derived").items()}
        self.derived = sort_by_dependency(derived)
        self.shared_requires = _read_requires(families)
        self.own_requires = _read_requires(algorithms)
        self.constants = self._types | self.parameters
        self.contract = self._build_contract()
        self._check_names()

    def parse_constant(self, value: Value) -> Value:
        return parse_constant(value, self._storage_types)

    def states_parameter(self, name: str) -> bool:
        """Whether the spec itself gives it a default, and not only `trace`."""
        return any(name in each.spec.parameters for each in self._layers[bool(self._program) :])

    def _uses_storage_types(self) -> bool:
        """Whether a buffer of any datatype has one. In other families their names are plain words."""
        known = self._known_storage_types
        parameters = {name: each.spec for name, each in self._merge_entries("parameters").items()}
        arguments = (
            each
            for layer in self._layers
            for k in ("args", "knobs")
            for _, each in layer.list_entries(k)
        )
        sources = {getattr(each.spec, role) for each in arguments for role in _ROLES} - {None}
        for names in self._families[-1].spec.datatypes.values():
            values = {k: parse_constant(v, {}) for k, v in (names | parameters).items()}
            for source in sources:
                with suppress(UkgenError):  # Building the argument reports it.
                    element = Expression.parse(source, self._layers[0].get_location())(
                        {**known, **values}
                    )
                    if str(element).lower() in known:
                        return True
        return False

    def _list_unshadowed_types(self, types: Mapping[str, Element]) -> dict[str, Value]:
        declared = {
            name
            for layer in self._layers
            for key in ("parameters", "derived", "args", "knobs")
            for outer, each in layer.list_entries(key)
            for name in (outer, *getattr(each.spec, "fields", ()))
        }
        return {name: each for name, each in types.items() if name not in declared}

    @cached_property
    def float_names(self) -> set[str]:
        """The parameters and scalars that have a float type."""
        parameters = self._merge_entries("parameters").items()
        return {name for name, each in parameters if isinstance(each.spec, float)} | {
            name for name, scalar in self.contract.scalars.items() if scalar.type.is_float
        }

    @cached_property
    def preconditions(self) -> frozenset[str]:
        return find_preconditions(self.contract, self.shared_requires)

    def _find_last_setting(self, key: str) -> Section | None:
        for layer in reversed(self._layers):
            if (value := getattr(layer.spec, key)) is not None:
                return Section(value, layer.document, (*layer.keys, key))
        return None

    def _merge_entries(self, key: str) -> dict[str, Section]:
        return {name: entry for layer in self._layers for name, entry in layer.list_entries(key)}

    def _merge_declarations(self, key: str) -> dict[str, Section]:
        sections: dict[str, Section] = {}
        for layer in self._layers:
            for name, entry in layer.list_entries(key):
                spec = entry.spec
                if name in sections:
                    changes = {k: getattr(spec, k) for k in spec.model_fields_set}
                    spec = sections[name].spec.model_copy(update=changes)
                sections[name] = Section(spec, entry.document, entry.keys)
        return sections

    def _build_arguments(self, sections: Mapping[str, Section]) -> dict[str, Argument]:
        errors, arguments = ErrorCollector(), {}
        for name, section in sections.items():
            with errors:
                if self._evaluate_for_datatype(section.spec.if_, section.get_location("if")):
                    arguments[name] = self._build_argument(name, section)
        errors.raise_collected_errors()
        return arguments

    def _evaluate_for_datatype(self, source: Value, location: SourceLocation) -> Any:
        expression = Expression.parse(source, location)
        expression.check_names(self.constants | CONSTANTS)
        return expression(self.constants)

    def _resolve_element(self, source: Value, location: SourceLocation) -> Element:
        known = {**ELEMENTS, **self._known_storage_types}
        word = str(source).lower()
        is_type_name = word in ELEMENTS or (word in known and source not in self.constants)
        element = known[word] if is_type_name else self._evaluate_for_datatype(source, location)
        if not isinstance(element, Element):
            element = self._known_storage_types.get(str(element).lower(), element)
        if not isinstance(element, Element):
            raise location.make_error(format_unknown_name("type", str(element), known))
        return element

    def _build_argument(self, name: str, section: Section) -> Argument:
        spec: schema.Argument = section.spec
        location = section.get_location()
        if name in RESERVED_NAMES or name in self.constants:
            raise location.make_error(
                f'the name "{name}" is reserved or already in use. Choose another.'
            )
        stated_keys = spec.model_fields_set
        kinds = [kind for kind in _KEYS_OF_KIND if kind in stated_keys]
        if len(kinds) != 1:
            raise location.make_error(
                f"{name} needs exactly one of type, in, out, inout, scratch, fields."
            )
        kind = kinds[0]
        for key in sorted(stated_keys - _KEYS_OF_KIND[kind] - {kind, "doc", "if_"}):
            raise section.get_location(key).make_error(
                f'"{key}" is not valid together with "{kind.rstrip("_")}".'
            )

        def parse_list(key: str) -> tuple[Expression, ...]:
            self._expressions += (parsed := section.parse_expressions(key))
            return parsed

        def parse_optional(key: str) -> Expression | None:
            if (source := getattr(spec, key)) is None:
                return None
            self._expressions.append(Expression.parse(source, section.get_location(key)))
            return self._expressions[-1]

        if kind == "fields":
            members = self._build_arguments(dict(section.list_entries("fields"))).values()
            fields = tuple(member for member in members if isinstance(member, Scalar))
            if not fields or len(fields) < len(members):
                raise location.make_error(f"the fields of {name} must be one or more scalars.")
            return Struct(name, spec.doc, spec.struct or f"{self._tag}_{name}", fields, location)
        if kind in _ROLES:
            element = self._resolve_element(getattr(spec, kind), location)
            if len(spec.strides) >= len(spec.shape) or not element.size:
                raise location.make_error(
                    f"{name} needs a type of fixed size and a shape, and may have a stride for "
                    "each dimension but the last."
                )
            bounds = parse_list("range")
            shape, strides = parse_list("shape"), tuple(spec.strides)
            if bounds and element.fields:
                raise section.get_location("range").make_error(
                    f"{element} is a record, so state the range of each field in its definition."
                )
            if spec.indirect and (strides or len(shape) < 2 or kind == "scratch"):
                raise section.get_location("indirect").make_error(
                    f"to be indirect, {name} needs two or more dimensions and no strides, and "
                    "cannot be scratch."
                )
            value_count = shape[-1] if element.is_packed else None
            if value_count:
                byte_count = make_call("ceil_div", value_count.node, 2)
                text = f"ceil_div({value_count.text}, 2)"
                shape = (*shape[:-1], copy.replace(value_count, node=byte_count, text=text))
            return Buffer(
                name=name,
                doc=spec.doc,
                type=element,
                role=_ROLES[kind],
                shape=shape,
                strides=strides,
                range=bounds,
                finite=spec.finite,
                in_place=spec.in_place,
                value_count=value_count,
                declared_alignment=spec.alignment,
                indirect=spec.indirect,
            )
        if spec.type == "stride":
            return Scalar(name, spec.doc, ELEMENTS["size"], None, (), None, (), None, None)
        value, tile = parse_optional("value"), parse_optional("tile")
        if value is None and tile is None:
            raise location.make_error(f"{name} needs a value, or a tile to sweep around.")
        if (element := self._resolve_element(spec.type, location)).name not in ELEMENTS:
            raise location.make_error(
                f"{name} is a scalar, and {element} is a type for buffers only. Use a wider type."
            )
        return Scalar(
            name=name,
            doc=spec.doc,
            type=element,
            value=value or tile,
            sweep=parse_list("sweep"),
            tile=tile,
            blocks=parse_list("blocks"),
            minimum=parse_optional("min"),
            maximum=parse_optional("max"),
        )

    def _build_contract(self) -> Contract:
        declared = self._merge_declarations("args")
        if signature := self._find_last_setting("signature"):
            for name in signature.spec:
                if name not in declared:
                    raise signature.get_location().make_error(
                        format_unknown_name("argument", name, declared)
                    )
            declared = {name: declared[name] for name in signature.spec}
        arguments, knobs = (
            self._build_arguments(declared),
            self._build_arguments(self._merge_declarations("knobs")),
        )
        sweeps = {
            name: {
                key: tuple(Expression.parse(each, sweep.get_location(key)) for each in values)
                if key != "data"
                else tuple(
                    Expression(str(each), str(each), sweep.get_location(key)) for each in values
                )
                for key, values in sweep.spec.items()
            }
            for name, sweep in self._merge_entries("sweeps").items()
        }
        family_arguments = {name: None for family in self._families for name in family.spec.args}
        dispatched = list(declared) == (self._families[-1].spec.signature or list(family_arguments))
        operation, published = (
            self._find_last_setting("operation"),
            self._find_last_setting("publish"),
        )
        suffix = operation.spec if operation else "" if dispatched else self._algorithm
        for name in published.spec if published else ():
            if published and name not in (known := {*self.parameters, *self.derived}):
                raise published.get_location().make_error(
                    format_unknown_name("parameter", name, known)
                )
        return Contract(
            name=f"{self._tag}_{suffix}".rstrip("_"),
            doc=" ".join(each.spec.doc for each in self._layers[len(self._families) - 1 :]).strip(),
            operation=operation.spec if operation else "",
            published=tuple(published.spec) if published else (),
            types=self._types,
            arguments=tuple(arguments.values()),
            knobs=tuple(knob for knob in knobs.values() if not isinstance(knob, Struct)),
            sweeps=sweeps,
            dispatched=dispatched or operation is not None,
            operation_count=self._read_operation_count([*arguments.values(), *knobs.values()]),
            program=self._program,
        )

    def _read_operation_count(self, arguments: list[Argument]) -> Expression | None:
        """A layer with another operation, or without the count's names, does not inherit it."""
        for layer in reversed(self._layers):
            if (source := layer.spec.operation_count) is not None:
                count = Expression.parse(source, layer.get_location("operation_count"))
                known = {*self.constants, *self.derived, *BUILT_IN_NAMES}
                known.update(member.name for each in arguments for member in get_members(each))
                if layer is self._layers[-1]:
                    self._expressions.append(count)
                return count if count.names <= known else None
            if layer.spec.operation:
                break
        return None

    def _check_names(self) -> None:
        contract, location, errors = (
            self.contract,
            self._layers[-1].get_location("args"),
            ErrorCollector(),
        )
        known = {*self.constants, *BUILT_IN_NAMES, *self.derived}
        for expression in self.derived.values():
            with errors:
                expression.check_names(known)
        for scalar in contract.scalars.values():
            with errors:
                for bound in filter(
                    None, (scalar.tile, scalar.minimum, scalar.maximum, *scalar.blocks)
                ):
                    bound.check_names(known)
        self.names = known | set(contract.scalars)
        for sweep in contract.sweeps.values():
            self._expressions += (value for values in sweep.values() for value in values)
        for expression in (*self._expressions, *self.shared_requires, *self.own_requires):
            with errors:
                # A branch that is dead for this datatype may use names of other datatypes.
                expression.bind(self._types).check_names(self.names)
        with errors:
            self._check_references(location)
        errors.raise_collected_errors()
        sort_by_dependency({k: s.value for k, s in contract.scalars.items() if s.value})

    def _check_references(self, location: SourceLocation) -> None:
        contract = self.contract
        members = [
            member.name
            for each in (*contract.arguments, *contract.knobs)
            for member in (each, *(each.fields if isinstance(each, Struct) else ()))
        ]
        for name in members:
            if members.count(name) > 1:
                raise location.make_error(f'two arguments, fields or knobs are named "{name}".')
        strides = {name for name, scalar in contract.scalars.items() if scalar.value is None}
        referenced_strides = [
            stride for buffer in contract.buffers.values() for stride in buffer.strides
        ]
        for name in sorted({*strides, *referenced_strides}):
            if name not in strides or referenced_strides.count(name) != 1:
                raise location.make_error(
                    f'"{name}" must have "type: stride" and appear in the strides of exactly one buffer.'
                )
        for buffer in contract.buffers.values():
            if not buffer.in_place:
                continue
            if not (aliased := contract.buffers.get(buffer.in_place)):
                raise location.make_error(
                    format_unknown_name("buffer", buffer.in_place, contract.buffers)
                )
            if aliased.indirect or buffer.indirect:
                raise location.make_error(
                    f"{buffer.name} cannot be in_place of {aliased.name}: one of them is indirect."
                )
            if aliased.type.size != buffer.type.size:
                raise location.make_error(
                    f"{buffer.name} cannot be in_place of {aliased.name}: their elements differ in size."
                )
        if not any(buffer.is_output for buffer in contract.buffers.values()):
            raise location.make_error("a kernel needs an output: a buffer with out or inout.")
