"""A contract as C declarations and comments."""

from ukgen.model.elements import Element
from ukgen.model.kernels import Argument, Buffer, Contract, Family, Scalar, Struct, get_members
from ukgen.render import ctext


def format_c_type(argument: Argument) -> str:
    if isinstance(argument, Scalar):
        return argument.type.c
    if isinstance(argument, Struct):
        return f"const uk_{argument.tag}*"
    return f"{'const ' * (argument.role == 'in')}{argument.type.c}*{' const*' * argument.indirect}"


def format_parameters(contract: Contract, *, buffers: bool = True) -> list[str]:
    arguments = (a for a in contract.arguments if buffers or not isinstance(a, Buffer))
    return [f"{format_c_type(argument)} {argument.name}" for argument in arguments]


def format_scalar_lvalues(contract: Contract) -> dict[str, str]:
    """The C lvalue of each scalar that a kernel receives, by name."""
    return {
        member.name: f"{argument.name}->{member.name}" if member is not argument else member.name
        for argument in contract.arguments
        for member in get_members(argument)
        if isinstance(member, Scalar)
    }


def format_scalar_accesses(contract: Contract) -> dict[str, str]:
    """As `format_scalar_lvalues`, with integers cast to int64_t for `Expression.to_c`."""
    return {
        name: lvalue if contract.scalars[name].type.is_float else f"(int64_t) {lvalue}"
        for name, lvalue in format_scalar_lvalues(contract).items()
    }


def describe_argument(argument: Argument) -> str:
    sentences = [argument.doc]
    if isinstance(argument, Buffer):
        sentences.append(f"[{', '.join(size.text for size in argument.shape)}]")
        if argument.type.is_packed:
            sentences.append(f"Two {argument.type} in a byte, the first in the low bits.")
        if argument.indirect:
            sentences.append("A pointer to each row.")
        if argument.alignment > argument.type.alignment:
            sentences.append(
                f"Rows are aligned to {argument.alignment} bytes."
                if argument.strides or argument.indirect
                else f"Aligned to {argument.alignment} bytes."
            )
        if argument.finite:
            sentences.append("Finite numbers only.")
        if argument.in_place:
            sentences.append(f"May be `{argument.in_place}`.")
    elif isinstance(argument, Scalar):
        if argument.value is None:
            sentences.append("In bytes.")
        elif argument.minimum or argument.tile:
            sentences.append(f"At least {argument.minimum.text if argument.minimum else 1}.")
        if argument.maximum:
            sentences.append(f"At most {argument.maximum.text}.")
    return " ".join(filter(None, sentences))


def list_function_types(family: Family) -> list[tuple[Contract, str]]:
    """Each distinct signature in the family, with its comment."""
    contracts = {kernel.contract.name: kernel.contract for kernel in family.kernels}
    function_types = []
    for contract in (contracts | {each.name: each for each in family.contracts}).values():
        sentences = [
            f"{a.name}: {text}" for a in contract.arguments if (text := describe_argument(a))
        ]
        lines = [
            ctext.format_comment(contract.doc),
            *(ctext.format_comment(sentence, "    ") for sentence in sentences),
        ]
        function_types.append((contract, "\n".join(filter(None, lines))))
    return function_types


def list_records(family: Family) -> list[Element]:
    contracts = dict.fromkeys((*family.contracts, *(kernel.contract for kernel in family.kernels)))
    elements = (buffer.type for each in contracts for buffer in each.buffers.values())
    return [element for element in dict.fromkeys(elements) if element.fields]


def list_structs(family: Family) -> list[Struct]:
    arguments = (a for contract, _ in list_function_types(family) for a in contract.arguments)
    return list({a.tag: a for a in arguments if isinstance(a, Struct)}.values())
