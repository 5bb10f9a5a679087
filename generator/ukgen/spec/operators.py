"""Reads operator specs, and gives an operator to each family that none of them uses."""

import copy
import re
from collections.abc import Mapping
from typing import Literal

from ukgen.model.elements import ELEMENTS
from ukgen.model.errors import SourceLocation, UkgenError, format_suggestion, format_unknown_name
from ukgen.model.expression import Expression
from ukgen.model.kernels import Buffer, Contract, Family, Project, Scalar, get_members
from ukgen.model.operators import (
    DATATYPES,
    OPTIONS_BY_TYPE,
    Attribute,
    Operator,
    OperatorVariant,
    Tensor,
)
from ukgen.spec import operator_schema as schema
from ukgen.spec.contract import RESERVED_NAMES, Section
from ukgen.spec.family_operators import (
    NoOperatorError,
    derive_operator,
    get_datatype,
    get_function_name,
    get_numpy_name,
)
from ukgen.spec.operator_names import (
    find_contract_conflict,
    list_entry_points,
    list_runtime_names,
    list_shared_names,
)
from ukgen.spec.schedules import list_schedule_names, read_schedule

_DTYPE_SIZES = {"bfloat16": 2} | {
    f"{kind}{bits}": bits // 8
    for kind in ("float", "int", "uint")
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("float", 8)
}
_IGNORABLE_FIELDS = {"format": ("input", "output"), "window": ("ceil_mode", "count_include_pad")}


def derive_family_operators(
    family: Family, prefix: str
) -> tuple[dict[str, Operator], dict[str, str]]:
    """The operator of each dispatch function, and why any Python function has none."""
    operators, reasons = {}, {}
    for contract in family.contracts:
        try:
            if name := find_contract_conflict(contract, prefix):
                raise NoOperatorError(
                    f"the operator runtime defines {name}. Rename it in the spec."
                )
            operators[contract.name] = derive_operator(family, contract, family.parallel_size)
        except UkgenError as error:
            if family.parallel_size or not isinstance(error, NoOperatorError):
                raise (family.parallel_location or family.location).make_error(str(error)) from None
            reasons[get_function_name(family, contract)] = str(error)
    return operators, reasons


def read_operators(
    sections: Mapping[str, Section],
    inheritable: Mapping[str, Section],
    project: Project,
) -> tuple[dict[str, Operator], dict[str, UkgenError]]:
    """The valid operators, and the error of each other one."""
    families = project.families
    contracts = {c.name: (family, c) for family in families.values() for c in family.contracts}
    operators: dict[str, Operator] = {}
    errors: dict[str, UkgenError] = {}
    for name, section in sections.items():
        try:
            operator = _OperatorReader(_inherit_keys(section, inheritable), contracts).read()
            taken = {*list_runtime_names(), *contracts, *(f"create_{each}" for each in contracts)}
            taken = taken.union(
                *(
                    set(list_entry_points(each)) - list_shared_names(operator, each)
                    for each in operators.values()
                )
            )
            for conflict in sorted(taken.intersection(list_entry_points(operator))):
                raise operator.location.make_error(
                    f"{name} would define {project.prefix}_{conflict}, which exists. Choose another name."
                )
            for other in operators.values():
                if other.reshape_name == operator.reshape_name and list(other.sizes) != list(
                    operator.sizes
                ):
                    raise section.get_location("reshape").make_error(
                        f"{name} shares its reshape function with {other.name}, so it needs "
                        f"the same sizes: {', '.join(other.sizes)}."
                    )
            operators[name] = operator
        except UkgenError as error:
            errors[name] = error
    used = {name for each in operators.values() for name in each.dispatch_names}
    for family in families.values():
        for name, operator in derive_family_operators(family, project.prefix)[0].items():
            if name not in used:
                operators.setdefault(name, operator)
    return operators, errors


def _inherit_keys(section: Section, inheritable: Mapping[str, Section]) -> Section:
    if not (like := section.spec.like):
        return section
    if like not in inheritable or inheritable[like].spec.like:
        bases = (name for name, each in inheritable.items() if not each.spec.like)
        raise section.get_location("like").make_error(format_unknown_name("operator", like, bases))
    base = inheritable[like]
    stated = {key: getattr(section.spec, key) for key in section.spec.model_fields_set}
    if "reference" not in stated and base.spec.reference:
        stated["reference"] = str(base.document.path.parent / base.spec.reference)
    return Section(base.spec.model_copy(update={"call": None, **stated}), section.document)


class _OperatorReader:
    def __init__(self, section: Section, contracts: Mapping[str, tuple[Family, Contract]]) -> None:
        self._section, self._contracts = section, contracts
        self._spec: schema.Operator = section.spec
        if self._spec.schedule not in list_schedule_names():
            raise section.get_location("schedule").make_error(
                format_unknown_name("schedule", self._spec.schedule, list_schedule_names())
            )
        self._schedule = read_schedule(self._spec.schedule)
        self._attributes = {k: _read_attribute(k, s) for k, s in section.list_entries("attributes")}

    def read(self) -> Operator:
        spec, section = self._spec, self._section
        lines = [line for _, line in section.list_entries("variants")]
        bases = [self._derive_base(line) for line in lines]
        for line, base in zip(lines, bases, strict=True):
            if (base.sizes, base.tensors) != (bases[0].sizes, bases[0].tensors):
                raise line.get_location().make_error(
                    f"its tensors differ from those of {lines[0].spec.kernel}."
                )
        # Scalars that `arguments` does not compute are attributes, as in the family's own operator.
        for attribute in (each for base in bases for each in base.attributes):
            if attribute.name not in spec.arguments:
                self._attributes.setdefault(attribute.name, attribute)
        operator = copy.replace(
            bases[0],
            name=spec.operator,
            doc=spec.doc or bases[0].doc,
            attributes=tuple(self._attributes.values()),
            variants=tuple(map(self._read_variant, lines, bases, strict=True)),
            reshape_name=spec.reshape or spec.operator,
            location=section.get_location("operator"),
            call_name=spec.call,
            derived=spec.derived,
            arguments=spec.arguments,
            condition=spec.requires,
            errors=dict(spec.errors.items()),
            reference=spec.reference and str(section.document.path.parent / spec.reference),
            tests=tuple(spec.tests),
        )
        self._check_names(operator)
        self._check_operator(operator, lines)
        return operator

    def _find_contract(self, line: Section, key: str) -> tuple[Family, Contract]:
        if (name := getattr(line.spec, key)) not in self._contracts:
            message = format_unknown_name("dispatch function", name, self._contracts)
            raise line.get_location(key).make_error(message)
        return self._contracts[name]

    def _derive_base(self, line: Section) -> Operator:
        """The sizes and tensors: the family's under the schedule `rows`, and otherwise the spec's."""
        spec, section = self._spec, self._section
        family, contract = self._find_contract(line, "kernel")
        if not self._schedule.tensors:
            if spec.schedule != family.schedule:
                raise section.get_location("schedule").make_error(
                    f"the family {family.name} has the schedule {family.schedule}."
                )
            for key in sorted({"sizes", "derived", "tensors", "flattened"} & spec.model_fields_set):
                raise section.get_location(key).make_error(
                    f"with the schedule {spec.schedule}, the family gives {key}."
                )
            try:
                base = derive_operator(family, contract, spec.parallel or family.parallel_size)
            except UkgenError as error:
                raise section.get_location("parallel").make_error(str(error)) from None
            return self._apply_defaults(base)
        tensors = tuple(
            self._read_tensor(name, each) for name, each in section.list_entries("tensors")
        )
        slots = self._schedule.tensors[
            : max(len(tensors), sum(not each.is_optional for each in self._schedule.tensors))
        ]
        if [(t.role, len(t.shape) or None) for t in tensors] != [
            (each.role, each.rank) for each in slots
        ]:
            expected = (f"an {each.role}put of {each.rank or 'any'} axes" for each in slots)
            raise section.get_location("tensors").make_error(
                f"the schedule {spec.schedule} needs {', then '.join(expected)}."
            )
        tensors = tuple(
            copy.replace(t, is_optional=slot.is_optional)
            for t, slot in zip(tensors, slots, strict=True)
        )
        inputs = [each for each in contract.buffers.values() if each.role == "in"]
        outputs = [each for each in contract.buffers.values() if each.is_output]
        if not (inputs and outputs):
            raise line.get_location("kernel").make_error(
                f"{contract.name} needs an input and an output."
            )
        elements = tuple(
            slot.element or (outputs if index else inputs)[0].type
            for index, slot in enumerate(slots)
        )
        dtypes = {t.name: get_numpy_name(e) for t, e in zip(tensors, elements, strict=True)}
        variant = OperatorVariant({}, {}, "", get_datatype(family, contract), elements, dtypes)
        if spec.sizes and self._schedule.has_layouts:
            raise section.get_location("sizes").make_error(
                f"with the schedule {spec.schedule}, layouts give the sizes."
            )
        sizes = dict.fromkeys(spec.sizes, ELEMENTS["size"])
        return Operator(
            *("", contract.doc, self._schedule, (), sizes, tensors, (variant,), ""),
            location=section.get_location(),
            flattened_size=spec.flattened,
        )

    def _apply_defaults(self, base: Operator) -> Operator:
        defaults = self._spec.defaults
        inputs = [
            each.name for each in base.tensors if each.role == "in" and base.schedule.has_layouts
        ]
        for name in defaults.keys() - set(inputs):
            raise self._section.get_location("defaults", name).make_error(
                format_unknown_name("elementwise input", name, inputs)
            )
        tensors = (
            copy.replace(each, default=defaults[each.name], is_optional=True)
            if each.name in defaults
            else each
            for each in base.tensors
        )
        return copy.replace(base, tensors=tuple(tensors))

    def _read_tensor(self, name: str, section: Section) -> Tensor:
        spec: schema.OperatorTensor = section.spec
        role: Literal["in", "out"] = "in" if "in_" in spec.model_fields_set else "out"
        terms = spec.in_ if role == "in" else spec.out
        shape = tuple(
            Expression.parse(each, section.get_location()) for each in terms if terms != "any"
        )
        for size in shape:
            size.check_names({*self._spec.sizes, *self._spec.derived, *self._attributes})
        for axis, stride in spec.strides.items():
            if axis not in [size.text for size in shape[:-1]] or stride not in self._spec.sizes:
                raise section.get_location("strides").make_error(
                    f"strides maps an axis of {name}, other than its last, to one of the sizes."
                )
        strides = tuple(spec.strides.get(size.text) for size in shape)
        if spec.in_place and spec.in_place not in self._spec.tensors:
            raise section.get_location("in_place").make_error(
                format_unknown_name("tensor", spec.in_place, self._spec.tensors)
            )
        return Tensor(name, role, shape, strides, spec.in_place)

    def _read_variant(self, line: Section, base: Operator) -> OperatorVariant:
        spec: schema.OperatorVariant = line.spec
        stated = {"main": spec.kernel, **(spec.model_extra or {})}
        kernels = {**base.variants[0].kernels, **stated}
        for role in stated:
            key = "kernel" if role == "main" else role
            if role not in self._schedule.roles:
                raise line.get_location(key).make_error(
                    f"the schedule {self._schedule.name} has no {role} kernel."
                    + format_suggestion(role, [*self._schedule.roles, *type(spec).model_fields])
                )
            contract = self._find_contract(line, key)[1]
            if self._schedule.tensors:
                self._check_arguments(role, contract, line.get_location(key))
        for name, value in spec.select.items():
            kind = self._attributes[name].type if name in self._attributes else None
            if kind not in ("format", "datatype", "enum"):
                raise line.get_location("select").make_error(
                    f"{name} is not a format, datatype or enum attribute."
                )
            if kind != "enum" and value not in DATATYPES:
                raise line.get_location("select").make_error(
                    format_unknown_name("datatype", value, DATATYPES)
                )
        self._check_dtypes(line, base)
        return copy.replace(
            base.variants[0],
            kernels=kernels,
            selection=spec.select,
            function=spec.function or self._spec.operator,
            dtypes={**base.variants[0].dtypes, **spec.dtypes},
        )

    def _check_dtypes(self, line: Section, base: Operator) -> None:
        """A tensor's dtype must have the size of the kernel's elements."""
        sizes = {
            t.name: e.size for t, e in zip(base.tensors, base.variants[0].elements, strict=True)
        }
        known = [*sizes, *(each.name for each in self._attributes.values() if each.type == "array")]
        for name, dtype in line.spec.dtypes.items():
            if name not in known:
                raise line.get_location("dtypes").make_error(
                    format_unknown_name("tensor or array", name, known)
                )
            allowed = [k for k, size in _DTYPE_SIZES.items() if size == sizes.get(name, size)]
            if dtype not in allowed:
                raise line.get_location("dtypes").make_error(
                    f"the dtype of {name} must be one of {', '.join(allowed)}."
                )

    def _check_names(self, operator: Operator) -> None:
        section, attributes = self._section, [each.name for each in operator.attributes]
        names = [
            *attributes,
            *operator.sizes,
            *operator.derived,
            *(each.name for each in operator.tensors),
        ]
        for name in names:
            # `from` is a Python keyword, but a datatype is no Python argument.
            is_in_python = name not in attributes or self._attributes[name].type != "datatype"
            if names.count(name) > 1 or (
                name in RESERVED_NAMES and (is_in_python or name != "from")
            ):
                raise operator.location.make_error(
                    f'the name "{name}" is reserved or already in use. Choose another.'
                )
        scalars = [each.name for each in operator.attributes if each.element]
        windows = (each.name for each in operator.attributes if each.type == "window")
        fields = [f"{name}.{side}" for name in windows for side in ("height", "width")]
        for attribute in operator.attributes:
            for name in set(attribute.shape) - {*scalars, *fields}:
                raise section.get_location("attributes", attribute.name).make_error(
                    format_unknown_name("scalar attribute", name, scalars)
                )
        contracts = [self._contracts[name][1] for name in operator.dispatch_names]
        computed = {
            name for each in contracts for name in each.scalars if name not in each.knob_names
        }
        computed -= {
            *operator.sizes,
            *(name for each in operator.tensors for name in each.strides if name),
            *(name for role in self._schedule.roles.values() for name in role.provided),
        }
        for name in operator.arguments.keys() - computed:
            raise section.get_location("arguments", name).make_error(
                format_unknown_name("kernel scalar", name, computed)
            )
        for name in (computed & set(attributes)) - {*scalars, *operator.arguments}:
            raise section.get_location("attributes", name).make_error(
                f"the kernel's {name} is a scalar, so this must be too."
            )
        for key in ("arguments", "derived"):
            for name, code in getattr(operator, key).items():
                if not code.strip():
                    raise section.get_location(key, name).make_error(
                        f"{name} needs a C expression."
                    )

    def _check_arguments(
        self, role_name: str, contract: Contract, location: SourceLocation
    ) -> None:
        role = self._schedule.roles[role_name]
        known = {*role.provided, *self._spec.arguments, *self._spec.sizes, *self._attributes}
        for argument in contract.arguments:
            for member in () if argument.name in role.provided else get_members(argument):
                is_scratch = isinstance(member, Buffer) and member.role == "scratch"
                if not is_scratch and not (isinstance(member, Scalar) and member.name in known):
                    raise location.make_error(
                        f"the argument {member.name} of {contract.name} has no value. Add it to `arguments`."
                    )
        if missing := [name for name in role.published if name not in contract.published]:
            raise location.make_error(f"{contract.name} must publish {', '.join(missing)}.")

    def _check_operator(self, operator: Operator, lines: list[Section]) -> None:
        section, schedule = self._section, self._schedule
        for name in (*schedule.create_arguments, *schedule.plan_arguments):
            if name not in ("max_threads", "axis", *self._attributes, *operator.sizes):
                raise section.get_location("attributes").make_error(
                    f"the schedule {schedule.name} needs the attribute {name}."
                )
        selectors = {
            a.name for a in operator.attributes if a.type in ("format", "datatype", "enum")
        }
        selections = [dict(variant.selection) for variant in operator.variants]
        for index, (line, variant) in enumerate(zip(lines, operator.variants, strict=True)):
            if selections[index].keys() != selectors or selections[index] in selections[:index]:
                raise line.get_location().make_error(
                    "each variant needs a select of its own, with a value for every format, "
                    "datatype and enum attribute."
                )
            if variant.name in [each.name for each in operator.variants[:index]]:
                raise line.get_location().make_error(
                    f"another variant has the kernel {variant.name}."
                )
            for role, description in schedule.roles.items():
                if description.is_required and role not in variant.kernels:
                    raise line.get_location().make_error(
                        f"the schedule {schedule.name} needs a {role} kernel."
                    )
            if (
                "sum" in variant.kernels
                and variant.selection.get("format") == "f16"
                and "narrow" not in variant.kernels
            ):
                raise line.get_location().make_error("sums of f16 need a narrow kernel.")
            for attribute in operator.attributes:
                if attribute.type == "array" and attribute.name not in variant.dtypes:
                    raise line.get_location().make_error(
                        f"dtypes needs the dtype of {attribute.name}."
                    )
        # A family's own cases cannot be traced back through computed arguments.
        is_computed = any(
            not re.fullmatch(r"\w+\.(scale|zero_point)", each)
            for each in operator.arguments.values()
        )
        if (schedule.tensors or is_computed) and not (operator.reference and operator.tests):
            raise operator.location.make_error("this operator needs a reference and tests.")
        if operator.call_name and not operator.uses_rows_schedule:
            raise section.get_location("call").make_error("call is for the schedule rows.")


def _read_attribute(name: str, section: Section) -> Attribute:
    spec: schema.OperatorAttribute = section.spec
    if spec.type in ELEMENTS:
        return Attribute(name, "scalar", ELEMENTS[spec.type])
    if spec.type not in (known := [*OPTIONS_BY_TYPE, "array", "scales", *ELEMENTS]):
        raise section.get_location("type").make_error(format_unknown_name("type", spec.type, known))
    for field in spec.ignored:
        if field not in (fields := _IGNORABLE_FIELDS.get(spec.type, ())):
            raise section.get_location("ignored").make_error(
                format_unknown_name("field", field, fields)
            )
    return Attribute(name, spec.type, None, tuple(spec.shape), spec.optional, tuple(spec.ignored))
