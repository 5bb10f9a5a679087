"""The data layout that a kernel expects of a caller who uses what dispatch publishes."""

from ukgen.model.expression import Expression, Value
from ukgen.model.kernels import Kernel


def get_published_layout(kernel: Kernel) -> dict[str, Value | Expression]:
    """The kernel's constants that determine how its buffers must be packed.

    A reference packs from scalars and knobs, so a constant is part of the layout if it sets one of
    those or a buffer's shape. One that only sets a tile or the scratch size, as `row_tile`, is not.
    """
    contract = kernel.contract
    if not contract.published:
        return {}
    values = (s.value for s in contract.scalars.values() if s.value and s.value is not s.tile)
    shapes = (size for b in contract.buffers.values() if b.role != "scratch" for size in b.shape)
    names = contract.knob_names.union(*(each.names for each in (*values, *shapes)))
    return {name: value for name, value in kernel.constants.items() if name in names}


def describe_layout_change(old: Kernel, new: Kernel) -> str:
    """Such as "column_tile 16 to 24", or "" if data packed for `old` is valid for `new`."""
    before, after = get_published_layout(old), get_published_layout(new)
    return ", ".join(
        f"{name} {old.isa.format_size(before.get(name, 'unset'))} "
        f"to {new.isa.format_size(after.get(name, 'unset'))}"
        for name in before | after
        if before.get(name) != after.get(name)
    )
