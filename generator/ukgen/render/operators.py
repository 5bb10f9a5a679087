"""The C fragments of a generated operator: its parameters, and the arguments of its kernels."""

import re
from collections.abc import Iterable

lazy import numpy as np

from ukgen.dispatch.selection import list_available_variants
from ukgen.model.c_operand import make_variable
from ukgen.model.elements import ELEMENTS, Element
from ukgen.model.expression import Expression
from ukgen.model.kernels import Argument, Buffer, Contract, Kernel, Project, Scalar, Struct
from ukgen.model.operators import Attribute, Operator, OperatorVariant, Tensor
from ukgen.render import signatures

_VALUES = "uk_op->values"
_NAME = re.compile(r"(?<![.\w>])[A-Za-z_]\w*")
_POINTER_TYPES = {
    "format": "const uk_format*",
    "window": "const uk_window*",
    "quantization": "const uk_quantization*",
    "array": "const void*",
    "scales": "const float*",
}


class OperatorCode:
    """Generated C keeps attributes and sizes in `uk_op->values`, so no spec name hides a local."""

    def __init__(self, project: Project, operator: Operator, defines_reshape: bool) -> None:
        """Of the operators that share a reshape function, one `defines_reshape`."""
        self.defines_reshape = defines_reshape
        self.operator, self.schedule = operator, operator.schedule
        self._families = project.families.values()
        self._contracts = {c.name: c for family in self._families for c in family.contracts}
        self.variants = list_available_variants(project, operator)
        attributes = {each.name: each for each in operator.attributes}
        self._names = {*attributes, *operator.sizes, *operator.derived}
        self._types = {name: each.element for name, each in attributes.items() if each.element}

    def get_contracts(self, variant: OperatorVariant) -> dict[str, Contract]:
        return {role: self._contracts[name] for role, name in variant.kernels.items()}

    @property
    def family_names(self) -> list[str]:
        used = {name for variant in self.variants for name in variant.kernels.values()}
        return [each.name for each in self._families if used & {c.name for c in each.contracts}]

    def list_structs(self, contracts: Iterable[Contract] | None = None) -> list[Struct]:
        """The struct arguments that the operator fills in, once for each C type."""
        if contracts is None:
            contracts = (c for v in self.variants for c in self.get_contracts(v).values())
        provided = {name for role in self.schedule.roles.values() for name in role.provided}
        arguments = (each for contract in contracts for each in contract.arguments)
        return list(
            {
                a.tag: a for a in arguments if isinstance(a, Struct) and a.name not in provided
            }.values()
        )

    def list_later_scratch(self) -> list[str]:
        """The scratch buffers that follow a kernel's first, and so need an offset."""
        contracts = (c for v in self.variants for c in self.get_contracts(v).values())
        return list(dict.fromkeys(n for each in contracts for n in self.list_scratch(each)[1:]))

    @staticmethod
    def list_scratch(contract: Contract) -> list[str]:
        return [each.name for each in contract.buffers.values() if each.role == "scratch"]

    @staticmethod
    def format_type(attribute: Attribute) -> str:
        if attribute.element:
            return attribute.element.c
        name = attribute.name if attribute.type == "enum" else attribute.type
        return _POINTER_TYPES.get(attribute.type, f"uk_{name}")

    def format_attributes(self) -> list[str]:
        return [f"{self.format_type(each)} {each.name}" for each in self.operator.attributes]

    def format_sizes(self) -> list[str]:
        tensors = self.operator.tensors if self.schedule.has_layouts else ()
        layouts = [f"const uk_tensor_layout* {each.name}" for each in tensors]
        return [f"size_t {name}" for name in self.operator.sizes] + layouts

    def describe_layout(self, tensor: Tensor) -> str:
        clauses = [f"{tensor.name}: an {tensor.role}put"]
        clauses += ["of size 1 along the reduced axis"] * tensor.is_reduced
        clauses += ["which may be null, if its layout is"] * tensor.is_optional
        clauses += [f"which may be `{tensor.in_place}`"] * bool(tensor.in_place)
        return ", ".join(clauses) + "."

    def format_schedule_argument(self, name: str) -> str:
        if name == "max_threads":
            return "uk_max_threads"
        if name == "axis" and name not in self._names:
            return "UK_LAST_AXIS" if self.operator.is_rowwise else "UK_NO_AXIS"
        return f"{'&' * (name in ('format', 'window'))}{_VALUES}.{name}"

    def format_tensors(self) -> list[str]:
        parameters = []
        for index, tensor in enumerate(self.operator.tensors):
            element, *others = {variant.elements[index].c for variant in self.operator.variants}
            qualifier = "const " * (tensor.role == "in")
            parameters.append(f"{qualifier}{'void' if others else element}* {tensor.name}")
        return parameters

    def format_unique_name(self, name: str) -> str:
        """A name for one of the life cycle's own parameters that no spec name repeats."""
        taken = {*self._names, *(tensor.name for tensor in self.operator.tensors)}
        return f"uk_{name}" if name in taken else name

    def list_tensor_masks(self) -> list[int]:
        """The outputs, and the optional, reduced and scalar tensors, as in a uk_variant."""
        flags = [
            (t.role != "in", t.is_optional, t.is_reduced, t.is_scalar)
            for t in self.operator.tensors
        ]
        return [
            sum(flag << index for index, flag in enumerate(each))
            for each in zip(*flags, strict=True)
        ]

    def format_default_values(self, variant: OperatorVariant) -> str:
        if all(each.default is None for each in self.operator.tensors):
            return "NULL"
        values = (
            int.from_bytes(np.array(tensor.default or 0, element.dtype()).tobytes(), "little")
            for tensor, element in zip(self.operator.tensors, variant.elements, strict=True)
        )
        return f"(const uint64_t[]){{{', '.join(map(hex, values))}}}"

    def format_selection(self, variant: OperatorVariant) -> str:
        types = {each.name: each.type for each in self.operator.attributes}
        terms = (
            f"{_VALUES}.{name}{'.datatype' * (types[name] == 'format')} == UK_{value.upper()}"
            for name, value in variant.selection.items()
        )
        return " && ".join(terms)

    def qualify_names(self, code: str) -> str:
        return _NAME.sub(lambda m: f"{_VALUES}.{m[0]}" if m[0] in self._names else m[0], code)

    def format_size(self, size: Expression) -> str:
        if size.names == {size.text}:
            return f"(size_t) {_VALUES}.{size.text}"
        return f"(size_t) ({self._format_expression(size, {})})"

    def format_shape_conditions(self) -> list[str]:
        """For each formula in a shape: C that is true if its exact value is a valid size."""
        variables = {
            name: make_variable(f"{_VALUES}.{name}", self._types.get(name, ELEMENTS["size"]))
            for name in self._names
        }
        # No name in a spec starts with an underscore.
        variables["_max_size"] = make_variable("(size_t) PTRDIFF_MAX", ELEMENTS["size"])
        sizes = (size for tensor in self.operator.tensors for size in tensor.shape)
        return [
            Expression.parse("0 <= size <= _max_size", size.location)
            .bind({"size": size})
            .format_c_condition(variables)
            for size in dict.fromkeys(sizes)
            if size.names and size.names != {size.text}
        ]

    @staticmethod
    def format_size_limit(element: Element) -> str:
        if element.size in (0, 8):
            return "PTRDIFF_MAX"
        return "INT32_MAX" if element.size == 4 else str(element.highest)

    @staticmethod
    def format_suffix(variant: OperatorVariant, role: str) -> str:
        return variant.name if role == "main" else f"{variant.name}_{role}"

    def _format_expression(self, expression: Expression, c_names: dict[str, str]) -> str:
        names = {
            name: f"{'(int64_t) ' * (name not in self._types)}{_VALUES}.{name}"
            for name in self._names
        }
        return expression.to_c(names | c_names, types=self._types)

    def format_arguments(self, variant: OperatorVariant, role: str, *, buffers: bool) -> list[str]:
        contract = self._contracts[variant.kernels[role]]
        return [
            self._format_argument(each, contract, role)
            for each in contract.arguments
            if buffers or not isinstance(each, Buffer)
        ]

    def _format_argument(self, argument: Argument, contract: Contract, role: str) -> str:
        name, cast = argument.name, f"({signatures.format_c_type(argument)}) "
        is_provided = name in self.schedule.roles[role].provided
        if isinstance(argument, Struct):
            return f"&uk_call->{name}" if is_provided else f"&uk_op->{argument.tag}_argument"
        if isinstance(argument, Scalar):
            return f"{cast}uk_call->{name}" if is_provided else self.format_scalar(argument)
        if is_provided:
            return f"{cast}(uintptr_t) uk_call->{name}"
        if argument.role == "scratch":
            is_first = name == self.list_scratch(contract)[0]
            return cast + (
                "uk_scratch" if is_first else f"((uintptr_t) uk_scratch + uk_op->{name}_offset)"
            )
        index, tensor = next(
            each for each in enumerate(self.operator.tensors) if each[1].name == name
        )
        if (axis := self.get_parallel_axis(tensor)) < 0:
            return f"{cast}uk_call->tensors[{index}]"
        offset = f"uk_call->first_row * uk_op->tensors[{index}].strides[{axis}]"
        return f"{cast}((uintptr_t) uk_call->tensors[{index}] + {offset})"

    def format_scalar(self, scalar: Scalar) -> str:
        name, operator = scalar.name, self.operator
        if name == operator.parallel_size:
            return f"({scalar.type.c}) uk_call->row_count"
        for index, tensor in enumerate(operator.tensors):
            if name == tensor.name and tensor.is_scalar:  # It is null while the kernel is chosen.
                return (
                    f"(uk_call->tensors[{index}] ? *(const float*) uk_call->tensors[{index}] : 0)"
                )
            if name in tensor.strides and self.schedule.has_layouts:
                return f"uk_call->strides[{index}]"
            if name in tensor.strides:
                return f"uk_op->tensors[{index}].strides[{tensor.strides.index(name)}]"
        return f"({scalar.type.c}) ({self.qualify_names(operator.arguments.get(name, name))})"

    @property
    def per_block_structs(self) -> list[Struct]:
        size = self.operator.parallel_size
        return [each for each in self.list_structs() if any(f.name == size for f in each.fields)]

    def get_parallel_axis(self, tensor: Tensor) -> int:
        size = self.operator.parallel_size
        return tensor.axis_names.index(size) if size and size in tensor.axis_names else -1

    def format_block_conditions(self) -> dict[Kernel, str]:
        """For each dispatched kernel that limits the parallel size, C that accepts `uk_row_count`."""
        size, names = self.operator.parallel_size, {each.name for each in self.operator.variants}
        rules = (rule for family in self._families for rule in family.rules)
        conditions = {}
        for kernel in dict.fromkeys(r.kernel for r in rules if r.kernel.contract.name in names):
            contract = kernel.contract
            limits = [each.bind(contract.knob_formulas) for each in kernel.requires]
            if size and (minimum := contract.scalars[size].minimum):
                limits.append(Expression.parse(f"{size} >= ({minimum.text})", minimum.location))
            limits = [each.bind(kernel.constants) for each in limits if size in each.names]
            # Kernels take strides in bytes.
            c_names = {
                name: f"(int64_t) {self.format_scalar(contract.scalars[name])}"
                for name in self.operator.stride_names
            }
            c_names[str(size)] = "(int64_t) uk_row_count"
            c_names["vector_bytes"] = f"(int64_t) uk_{kernel.isa}_vector_bytes()"
            known = {*self._names, *c_names}
            if size in kernel.constants or any(each.names - known for each in limits):
                conditions[kernel] = "false"
            elif limits:
                conditions[kernel] = " && ".join(
                    self._format_expression(e, c_names) for e in limits
                )
        return conditions
