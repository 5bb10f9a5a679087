"""The shapes that kernels are timed on, and the kernel that dispatch selects for each."""

import dataclasses
import itertools
import math
import re
from collections.abc import Collection, Iterable, Mapping

from ukgen.dispatch.selection import select_rule
from ukgen.model.errors import SourceLocation, UkgenError, format_unknown_name
from ukgen.model.expression import Expression, Value, Values
from ukgen.model.kernels import Contract, Family, Kernel, Project
from ukgen.sweep import Point, Sweeps

Shape = Mapping[str, Value]
MAX_SHAPES = 1000
MAX_BYTES = 2 << 30
_OPTION_LOCATION = SourceLocation("--shape", 1)


def parse_shapes(options: Iterable[str]) -> list[Shape]:
    """Reads `rows=49,channels=8..64`, where a range doubles from its start to its end."""
    shapes: list[Shape] = []
    for option in options:
        axes: dict[str, list[Value]] = {}
        for part in re.split(r"[,\s]+", re.sub(r"\s*=\s*", "=", option).strip(", ")):
            if not (
                match := re.fullmatch(r"(\w+)=(-?\d{1,12}(?:\.\d+)?)(?:\.\.(\d{1,12}))?", part)
            ):
                raise UkgenError(f'--shape: expected NAME=NUMBER or NAME=FROM..TO, not "{part}".')
            first = float(match[2]) if "." in match[2] else int(match[2])
            if match[3] and not 0 < first <= int(match[3]):
                raise UkgenError(f'--shape: "{part}" must run upward from more than 0.')
            doubled = (first * 2**step for step in range(40))
            axes[match[1]] = [first, *(n for n in doubled if first < n <= int(match[3] or 0))]
        if len(shapes) + math.prod(map(len, axes.values())) > MAX_SHAPES:
            raise UkgenError(f"--shape: at most {MAX_SHAPES} shapes can be timed at once.")
        shapes += (
            dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())
        )
    return shapes


def format_shape(shape: Shape) -> str:
    return ",".join(f"{name}={value}" for name, value in shape.items())


def select_shapes(families: Collection[Family], given: list[Shape]) -> dict[Family, list[Shape]]:
    """Each family's own shapes or, if some are given, those that name only its arguments."""
    if not given:
        return {family: list(family.shapes) for family in families}
    names = {f: {name for k in f.kernels for name in k.contract.scalars} for f in families}
    for shape in given:
        if not any(shape.keys() <= known for known in names.values()):
            nearest = max(names.values(), key=lambda known: len(shape.keys() & known))
            raise UkgenError(
                f"--shape: {format_unknown_name('argument', min(shape.keys() - nearest), nearest)}"
            )
    return {
        family: [shape for shape in given if shape.keys() <= names[family]] for family in families
    }


def find_shape_point(kernel: Kernel, shape: Shape, vector_bytes: int) -> Point | None:
    """The call for this shape, or None if the kernel does not accept it."""
    scalars = kernel.contract.scalars
    if any(
        scalar.tile and name not in shape
        for name, scalar in scalars.items()
        if name not in kernel.constants
    ):
        missing = [name for name, scalar in scalars.items() if scalar.tile and name not in shape]
        raise UkgenError(f"the shape {format_shape(shape)} needs {' and '.join(missing)} too.")
    settings = {
        name: Expression.parse(v, _OPTION_LOCATION) for name, v in shape.items() if name in scalars
    }
    # A scalar that the shape omits has the family's default, even if this kernel fixes it.
    free = {name: value for name, value in kernel.constants.items() if name not in scalars}
    general = Sweeps(
        dataclasses.replace(kernel, constants=free, requires=()), vector_bytes
    ).make_point(settings)
    point = general and Sweeps(kernel, vector_bytes).make_point(general.scalars)
    if point and point.size > MAX_BYTES:
        raise UkgenError(
            f"the shape {format_shape(shape)} needs {point.size} bytes; the limit is {MAX_BYTES}."
        )
    return point


def find_call_values(kernel: Kernel, shape: Shape, lengths: Mapping[str, int]) -> Values | None:
    """What dispatch conditions see for this shape, or None if the kernel cannot run it here.

    `lengths` has the vector length, in bytes, of each available ISA.
    """
    length = lengths.get(kernel.isa.name)
    point = find_shape_point(kernel, shape, length) if length else None
    return {**point.scalars, "vector_bytes": length} if point else None


def select_kernel(
    project: Project, family: Family, contract: Contract, shape: Shape, lengths: Mapping[str, int]
) -> Kernel | None:
    """The kernel that dispatch selects for this shape."""
    rule = select_rule(project, family, contract, lambda k: find_call_values(k, shape, lengths))
    return rule.kernel if rule else None
