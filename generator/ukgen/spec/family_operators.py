"""Derives an operator from a family's arguments."""

import copy

from ukgen.model.elements import ELEMENTS, Element
from ukgen.model.errors import UkgenError
from ukgen.model.expression import Expression, Value, sort_by_dependency
from ukgen.model.kernels import Buffer, Contract, Family, Scalar, get_members
from ukgen.model.operators import (
    MAX_OPERANDS,
    MAX_RANK,
    MAX_TENSORS,
    Attribute,
    Operator,
    OperatorVariant,
    Tensor,
)
from ukgen.spec.schedules import read_schedule


class NoOperatorError(UkgenError):
    """The family is valid, but its arguments describe no operator."""


def get_function_name(family: Family, contract: Contract) -> str:
    return "_".join(filter(None, (family.name, contract.operation)))


def get_datatype(family: Family, contract: Contract) -> str:
    return contract.name.removesuffix(f"_{get_function_name(family, contract)}")


def get_numpy_name(element: Element) -> str:
    """Without importing numpy, which loading a project does not need."""
    if element.name == "bf16" or element.is_packed:
        return "uint8" if element.is_packed else "bfloat16"
    return f"{ {'f': 'float', 'i': 'int', 'u': 'uint'}[element.kind] }{8 * element.size}"


def derive_operator(family: Family, contract: Contract, parallel_size: str | None) -> Operator:
    """Buffers become tensors, tiled and shape-giving scalars sizes, and other scalars attributes."""
    members = [member for each in contract.arguments for member in get_members(each)]
    scalars = {each.name: each for each in members if isinstance(each, Scalar)}
    buffers = [each for each in members if isinstance(each, Buffer) and each.role != "scratch"]
    if len(buffers) > MAX_TENSORS or any(len(each.shape) > MAX_RANK for each in buffers):
        raise NoOperatorError(f"an operator has up to {MAX_TENSORS} tensors of {MAX_RANK} axes.")
    for buffer in buffers:
        if buffer.type.fields:
            raise NoOperatorError(f"{buffer.name} holds records, and a tensor holds numbers.")
        if buffer.indirect:
            raise NoOperatorError(f"{buffer.name} is an array of pointers, and a tensor is not.")
    for buffer in contract.buffers.values():
        if buffer.alignment > buffer.type.alignment:
            raise NoOperatorError(
                f"{buffer.name} must be aligned to {buffer.alignment} bytes, which tensors and "
                "their blocks are not."
            )
    constants = _find_common_constants(family, contract)
    formulas = {name: each.bind(constants) for name, each in contract.knob_formulas.items()}
    tensors = tuple(_build_tensor(each, constants | formulas, set(scalars)) for each in buffers)
    axis_names = {name for tensor in tensors for name in tensor.axis_names}
    sizes = {
        name: each.type
        for name, each in scalars.items()
        if not each.type.is_float and (each.tile or each.value is None or name in axis_names)
    }
    variant = OperatorVariant(
        kernels={"main": contract.name},
        selection={},
        function=get_function_name(family, contract),
        datatype=get_datatype(family, contract),
        elements=tuple(each.type for each in buffers),
        dtypes={each.name: get_numpy_name(each.type) for each in buffers},
    )
    operator = Operator(
        name=contract.name,
        doc=contract.doc,
        schedule=read_schedule("rows"),
        attributes=tuple(
            Attribute(name, "scalar", each.type)
            for name, each in scalars.items()
            if name not in sizes
        ),
        sizes=sizes,
        tensors=tensors,
        variants=(variant,),
        reshape_name=contract.name,
        location=family.location,
        zero_allowed=frozenset(
            name for name in sizes if scalars[name].minimum or not scalars[name].tile
        ),
        defaults=_find_defaults(contract, constants, set(scalars)),
    )
    if family.schedule == "elementwise":
        return _apply_elementwise_schedule(operator, family, contract)
    return _apply_parallel_size(operator, parallel_size) if parallel_size else operator


def _apply_elementwise_schedule(operator: Operator, family: Family, contract: Contract) -> Operator:
    """Layouts replace the sizes. Row-wise kernels with a `columns` operation can reduce any axis."""
    if contract.operation.endswith("columns"):
        raise NoOperatorError("it reduces the other axes for another operation.")
    outputs = contract.program.graph.outputs if contract.program else ()
    kept_names = {each.name for each in outputs if each.keeps_axis}
    tensors = []
    for tensor in operator.tensors:
        shape = [size.text for size in tensor.shape]
        is_reduced = family.is_rowwise and tensor.role == "out" and shape == ["rows", "1"]
        if (
            not (is_reduced or shape == ["rows", "columns"])
            or not tensor.strides[0]
            or tensor.role == "inout"
        ):
            raise family.location.make_error(
                f"with the schedule elementwise, {tensor.name} must be an input or output of shape "
                "[rows, columns] with a stride, or with `rowwise` an output of shape [rows, 1]."
            )
        tensors.append(
            copy.replace(tensor, is_reduced=is_reduced, keeps_axis=tensor.name in kept_names)
        )
    if extra := operator.sizes.keys() - {"rows", "columns", *operator.stride_names}:
        raise family.location.make_error(
            f"with the schedule elementwise, the only sizes are rows and columns, not {min(extra)}."
        )
    other = f"{contract.name}_columns"
    kernels = {"columns": other} if other in (each.name for each in family.contracts) else {}
    variant = operator.variants[0]
    return copy.replace(
        operator,
        schedule=read_schedule("elementwise"),
        sizes={"axis": ELEMENTS["size"]} if kernels else {},
        zero_allowed=frozenset({"axis"}),
        is_rowwise=family.is_rowwise,
        tensors=tuple(tensors),
        variants=(copy.replace(variant, kernels={**variant.kernels, **kernels}),),
    )


def pass_scalars_as_tensors(operator: Operator) -> Operator:
    """The same elementwise operator, with its float scalars between its inputs and its outputs.

    They can then change from call to call, without a new plan.
    """
    scalars = [Tensor(each.name, "in", (), (), is_scalar=True) for each in operator.attributes]
    if len(operator.tensors) + len(scalars) > MAX_OPERANDS:
        raise NoOperatorError(f"an operator has up to {MAX_OPERANDS} tensors and scalars.")
    count = sum(each.role == "in" for each in operator.tensors)
    variants = (
        copy.replace(
            each,
            elements=(
                *each.elements[:count],
                *[ELEMENTS["f32"]] * len(scalars),
                *each.elements[count:],
            ),
            dtypes={**each.dtypes, **{scalar.name: "float32" for scalar in scalars}},
        )
        for each in operator.variants
    )
    tensors = (*operator.tensors[:count], *scalars, *operator.tensors[count:])
    return copy.replace(operator, attributes=(), tensors=tensors, variants=tuple(variants))


def _find_common_constants(family: Family, contract: Contract) -> dict[str, Value | Expression]:
    """The values that are the same whichever kernel dispatch selects."""
    kernels = [each for each in family.kernels if each.contract.name == contract.name]
    return {
        name: value
        for name, value in (kernels[0].constants if kernels else contract.types).items()
        if name not in contract.scalars
        and not isinstance(value, Expression)
        and all(each.constants.get(name) == value for each in kernels)
    }


def _build_tensor(buffer: Buffer, values: dict[str, Value | Expression], known: set[str]) -> Tensor:
    shape = tuple(size.bind(values) for size in buffer.shape)
    for size in shape:
        if unknown := sorted(size.names - known):
            raise NoOperatorError(
                f"the shape of {buffer.name} depends on {unknown[0]}, which callers do not know."
            )
    assert buffer.role != "scratch"
    strides = (*buffer.strides, *[None] * (len(shape) - len(buffer.strides)))
    return Tensor(buffer.name, buffer.role, shape, strides, buffer.in_place)


def _find_defaults(
    contract: Contract, constants: dict[str, Value | Expression], known: set[str]
) -> dict[str, Expression]:
    """Each stated `value` in terms of other arguments. A tile is no default."""
    stated = {
        name: each.value
        for name, each in contract.scalars.items()
        if each.value and each.value is not each.tile
    }
    values, defaults = dict(constants), {}
    for name, value in sort_by_dependency(stated).items():
        bound = value.bind(values)
        if name not in known:
            values[name] = bound
        elif bound.names <= known:
            defaults[name] = bound
    return defaults


def _apply_parallel_size(operator: Operator, size: str) -> Operator:
    """Checks that a block of `size` is one pointer offset in every tensor."""
    if size not in operator.sizes or size in operator.stride_names:
        names = ", ".join(name for name in operator.sizes if name not in operator.stride_names)
        raise UkgenError(f"parallel must name a size of {operator.name}: {names}.")
    for tensor in operator.tensors:
        axes = [axis for axis, each in enumerate(tensor.shape) if size in each.names]
        if not axes and tensor.role == "in":
            continue
        if len(axes) != 1 or tensor.axis_names[axes[0]] != size:
            raise UkgenError(
                f"to run in parallel, {size} must be exactly one axis of {tensor.name}."
            )
        if not all(tensor.strides[: axes[0]]):
            raise UkgenError(
                f"to run in parallel, {tensor.name} needs a stride for each axis before {size}."
            )
    is_leading = all(size not in tensor.axis_names[1:] for tensor in operator.tensors)
    return copy.replace(operator, parallel_size=size, flattened_size=size if is_leading else None)
