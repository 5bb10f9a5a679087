"""A family's contract, and the kernels that implement it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from ukgen.model.elements import Element
from ukgen.model.errors import SourceLocation, UkgenError, format_suggestion
from ukgen.model.expression import Expression, Value, sort_by_dependency
from ukgen.model.layout import BUILT_IN
from ukgen.model.machines import Isa, Target
from ukgen.model.operators import Operator
from ukgen.model.program import Program

ASSEMBLY_SUFFIXES = (".S", ".s")


@dataclass(frozen=True)
class Scalar:
    """A number: an argument, a struct's field, or a knob that only tests set."""

    name: str
    doc: str
    type: Element
    value: Expression | None  # Strides have none: they are derived from their buffer.
    sweep: tuple[Expression, ...]
    tile: Expression | None
    blocks: tuple[Expression, ...]
    minimum: Expression | None
    maximum: Expression | None


@dataclass(frozen=True)
class Buffer:
    name: str
    doc: str
    type: Element
    role: Literal["in", "out", "inout", "scratch"]
    shape: tuple[Expression, ...]
    strides: tuple[str, ...]  # The scalars that hold the byte strides of its leading dimensions.
    range: tuple[Expression, ...]  # The minimum and maximum of the test data, if limited.
    finite: bool  # Holds no NaN or infinity.
    in_place: str | None  # The input whose memory it may share.
    # For a 4-bit type, the length of the last axis in values. `shape` has it in bytes.
    value_count: Expression | None = None
    declared_alignment: int = 1
    indirect: bool = False  # The kernel gets an array with a pointer to each row.

    @property
    def alignment(self) -> int:
        """Of its address and its strides, in bytes."""
        return max(self.declared_alignment, self.type.alignment)

    @property
    def is_input(self) -> bool:
        return self.role in ("in", "inout")

    @property
    def is_output(self) -> bool:
        return self.role in ("out", "inout")


@dataclass(frozen=True)
class Struct:
    name: str
    doc: str
    tag: str
    fields: tuple[Scalar, ...]
    location: SourceLocation = field(compare=False)


Argument = Scalar | Buffer | Struct


def get_members(argument: Argument) -> tuple[Argument, ...]:
    return argument.fields if isinstance(argument, Struct) else (argument,)


@dataclass(frozen=True, eq=False)
class Contract:
    """The interface of a family's kernels of one datatype and algorithm."""

    name: str  # Of the kernels' C function type, without the prefix.
    doc: str
    operation: str  # Set if the family has several operations, each with its own dispatch.
    published: tuple[str, ...]  # Constants that dispatch returns with a kernel.
    types: Mapping[str, Value]  # The names that the datatype defines.
    arguments: tuple[Argument, ...]
    knobs: tuple[Scalar | Buffer, ...]
    sweeps: Mapping[str, Mapping[str, tuple[Expression, ...]]]
    dispatched: bool  # An algorithm with arguments of its own is only called by name.
    operation_count: Expression | None = None  # Arithmetic operations in a call, for `bench`.
    program: Program | None = None  # Set if it is traced from a numpy function.

    @cached_property
    def scalars(self) -> dict[str, Scalar]:
        members = (m for each in (*self.arguments, *self.knobs) for m in get_members(each))
        return {member.name: member for member in members if isinstance(member, Scalar)}

    @cached_property
    def knob_names(self) -> frozenset[str]:
        return frozenset(knob.name for knob in self.knobs)

    @cached_property
    def knob_formulas(self) -> dict[str, Expression]:
        """The knobs that have no `sweep` and depend on arguments alone, in terms of those."""
        return self._expand_knobs(lambda knob, value: not knob.sweep and bool(value.names))

    @cached_property
    def unswept_knobs(self) -> dict[str, Expression]:
        """The knobs that no sweep sets, directly or through another knob, in terms of arguments."""
        swept = {name for sweep in self.sweeps.values() for name in sweep}
        return self._expand_knobs(lambda knob, _: not knob.sweep and knob.name not in swept)

    def _expand_knobs(
        self, is_included: Callable[[Scalar, Expression], bool]
    ) -> dict[str, Expression]:
        values = {k.name: k.value for k in self.knobs if isinstance(k, Scalar) and k.value}
        expanded: dict[str, Expression] = {}
        for name, value in sort_by_dependency(values).items():
            formula = value.bind(expanded).round_to(self.scalars[name].type)
            if is_included(self.scalars[name], formula) and not formula.names & self.knob_names:
                expanded[name] = formula
        return expanded

    @cached_property
    def buffers(self) -> dict[str, Buffer]:
        return {a.name: a for a in (*self.arguments, *self.knobs) if isinstance(a, Buffer)}


@dataclass(frozen=True)
class SourceOptions:
    """How to compile an existing file, which needs a translation unit of its own."""

    include_directories: tuple[str, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    c_types: Mapping[str, str] = field(default_factory=dict)  # The file's, by pointer argument.


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    family: str
    datatype: str
    isa: Isa
    algorithm: str
    tile: str
    contract: Contract
    # Types, parameters, fixed arguments and derived values. On a sizeless ISA, those that depend
    # on `vector_bytes` stay expressions.
    constants: Mapping[str, Value | Expression]
    settings: Mapping[str, Any]  # The variant line that gives this kernel alone.
    requires: tuple[Expression, ...]
    template: str
    symbol: str | None  # The function's name in `template`, if that is hand-written.
    overread: int
    location: SourceLocation
    target: str | None = None  # Set if it is for only one of its ISA's targets.
    source_options: SourceOptions | None = None

    @property
    def targets(self) -> list[str]:
        return [self.target] if self.target else list(self.isa.targets)

    @property
    def is_assembly(self) -> bool:
        return bool(self.symbol) and self.template.endswith(ASSEMBLY_SUFFIXES)

    @property
    def summary(self) -> dict[str, str]:
        """The fields that identify a kernel in every JSON report."""
        isa = self.isa.name
        return {"name": self.name, "family": self.family, "datatype": self.datatype, "isa": isa}

    def evaluate_constants(self, vector_bytes: int) -> dict[str, Any]:
        length = {"vector_bytes": vector_bytes}
        return {
            name: value(length) if isinstance(value, Expression) else value
            for name, value in self.constants.items()
        } | length


@dataclass(frozen=True)
class Rule:
    """Dispatch selects the first rule, of the highest-priority ISA, whose conditions all hold."""

    kernel: Kernel
    conditions: tuple[Expression, ...]
    catch_all: bool  # It holds wherever any kernel of the family could run.


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    doc: str
    contracts: tuple[Contract, ...]  # One for each dispatch function.
    kernels: tuple[Kernel, ...]
    rules: tuple[Rule, ...]
    shapes: tuple[Mapping[str, Value], ...]
    reference: Path
    location: SourceLocation
    # By kernel name, why a spec line gave no rule.
    exclusions: Mapping[str, str] = field(default_factory=dict)
    parallel_size: str | None = None  # The size that its operator splits among threads.
    parallel_location: SourceLocation | None = None
    schedule: str = "rows"  # Of its operator.
    is_rowwise: bool = False  # Under the schedule `elementwise`, each call needs whole rows.
    # The file and function of each hand-written kernel, also of those that a build leaves out.
    source_symbols: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, eq=False)
class Project:
    root: Path
    name: str
    prefix: str
    template_directories: tuple[Path, ...]  # The project's own first.
    targets: Mapping[str, Target]
    isas: Mapping[str, Isa]  # Lowest priority first.
    families: Mapping[str, Family]
    header_parts: tuple[str, ...]  # C for the public header.
    sources: tuple[str, ...]  # Additional C files of the library.
    operators: Mapping[str, Operator] = field(default_factory=dict)
    version: str = "0.0.0"  # Of the C library: MAJOR.MINOR.PATCH.

    @property
    def kernels(self) -> Iterator[Kernel]:
        return (kernel for family in self.families.values() for kernel in family.kernels)

    def find_template(self, name: str) -> Path | None:
        if ".." in PurePosixPath(name).parts or name.startswith("/"):
            return None
        paths = (directory / name for directory in self.template_directories)
        return next(filter(Path.is_file, paths), None)

    def format_template_path(self, name: str) -> str:
        """The template's path from the root of the project that holds it."""
        if (path := self.find_template(name)) is None:
            return f"templates/{name}"
        is_own = path == self.root / "templates" / name
        return path.relative_to(self.root if is_own else BUILT_IN).as_posix()

    def select(self, patterns: Sequence[str]) -> list[Kernel]:
        return select(self.kernels, patterns)


def select(candidates: Iterable[Kernel], patterns: Sequence[str]) -> list[Kernel]:
    """The kernels that match any of the patterns: in full, as a substring or as a glob."""
    kernels = {kernel.name: kernel for kernel in candidates}
    selected = set() if patterns else set(kernels)
    for pattern in patterns:
        if pattern in kernels:
            selected.add(pattern)
        elif matches := {
            name for name in kernels if fnmatchcase(name.lower(), f"*{pattern.lower()}*")
        }:
            selected |= matches
        else:
            names = {word for k in kernels.values() for word in (k.name, k.family, k.isa.name)}
            raise UkgenError(f'no kernel matches "{pattern}".{format_suggestion(pattern, names)}')
    return [kernel for name, kernel in kernels.items() if name in selected]
