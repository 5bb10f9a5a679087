"""Checks that each C struct has one definition in a project."""

from ukgen.model.kernels import Contract, Family, Struct


class StructRegistry:
    """C keeps only the first definition of a shared name, so a second one would be misread."""

    def __init__(self) -> None:
        self._definitions: dict[str, tuple[Struct, Contract]] = {}

    def add_family(self, family: Family) -> None:
        """Raises, and adds nothing, if one of the family's structs conflicts with another."""
        definitions = dict(self._definitions)
        contracts = (*family.contracts, *(kernel.contract for kernel in family.kernels))
        for contract in dict.fromkeys(contracts):
            for struct in (each for each in contract.arguments if isinstance(each, Struct)):
                # Include guards are in upper case, so names that differ in case conflict too.
                first, user = definitions.setdefault(struct.tag.upper(), (struct, contract))
                if _format_struct(first) != _format_struct(struct):
                    raise struct.location.make_error(
                        f"{contract.name} declares {_format_struct(struct)}, but {user.name} "
                        f"declares {_format_struct(first)} at {first.location}. "
                        "Make the fields equal, or give one of them another name with `struct`."
                    )
        self._definitions = definitions


def _format_struct(struct: Struct) -> str:
    fields = ", ".join(f"{field.name}: {field.type}" for field in struct.fields)
    return f"struct {struct.tag} {{{fields}}}"
