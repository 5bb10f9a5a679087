"""Evaluates a kernel's scalars and buffer layouts for given settings."""

import math
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ukgen.model import arena
from ukgen.model.elements import Element
from ukgen.model.errors import UkgenError
from ukgen.model.expression import Expression
from ukgen.model.kernels import Buffer, Kernel, Scalar

# Settings that are not scalars. No name in a spec has a space.
DATA, OFFSETS, IN_PLACE = "data", "buffer offsets", "in place"
LOG_UNIFORM = "log uniform"  # A data pattern that no data_NAME() hook can shadow.
FLOAT_FORMATS = {"f16": "e", "f32": "f", "f64": "d"}

_INDIRECT_GAP = 3  # Between the rows of an indirect buffer, in offset units.

type Settings = Mapping[str, Any]


def get_gap_key(stride: str) -> str:
    """The setting for the number of elements between the rows of this stride."""
    return f"{stride} gap"


def get_offset_unit(buffer: Buffer) -> int:
    """The bytes by which one step of an offset or a gap moves the buffer or its rows."""
    return (
        buffer.declared_alignment if buffer.alignment > buffer.type.alignment else buffer.type.size
    )


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    bytes: int
    value_count: int | None = None  # Along the last axis, for a 4-bit type.

    @property
    def value_shape(self) -> tuple[int, ...]:
        """The shape that references see."""
        return self.shape if self.value_count is None else (*self.shape[:-1], self.value_count)

    @staticmethod
    def from_strides(shape: tuple[int, ...], strides: tuple[int, ...], item_size: int) -> Layout:
        last = math.sumprod(shape, strides) - sum(strides)
        return Layout(shape, strides, int(last) + item_size if all(shape) else 0)


class SpecialValues(NamedTuple):
    """Where one input receives special values; see ukgen.sweep.special_values."""

    buffer: str
    mode: Literal["constant", "dense", "isolated"]
    value_index: int
    reduced_axes: tuple[int, ...] = ()
    row: Literal["first", "last", "rotating"] = "first"
    column: int = 0


class SparseBuffer(NamedTuple):
    """A buffer whose rows lie on separate pages; see ukgen.model.arena."""

    name: str
    area: Literal["far", "striped"]
    row_bytes: int


@dataclass(frozen=True)
class Point:
    """Every number that one call needs."""

    sweep: str
    scalars: Mapping[str, Any]
    layouts: Mapping[str, Layout]  # In the arena's file, where far rows are a page apart.
    data: str = "random"
    offsets: Mapping[str, int] = field(default_factory=dict)  # Elements from alignment, by buffer.
    in_place: bool = False
    special: SpecialValues | None = None
    sparse: SparseBuffer | None = None
    sampled: bool = False  # Slow enough that a large run on emulators may omit it.

    @cached_property
    def size(self) -> int:
        return sum(layout.bytes for layout in self.layouts.values())

    @property
    def fits_arena(self) -> bool:
        return all(layout.bytes <= arena.MAX_BUFFER_BYTES for layout in self.layouts.values())


class PointEvaluator:
    def __init__(self, kernel: Kernel, vector_bytes: int) -> None:
        self.kernel = kernel
        self.contract = contract = kernel.contract
        self.constants = kernel.evaluate_constants(vector_bytes)
        self.free_scalars = [s for s in contract.scalars.values() if s.name not in self.constants]
        self.tiles = {s.name: int(s.tile(self.constants)) for s in self.free_scalars if s.tile}
        self.bounds = {s.name: self._evaluate_bounds(s) for s in self.free_scalars}
        self._finite_bounds = [
            (name, *pair) for name, pair in self.bounds.items() if pair != (-math.inf, math.inf)
        ]
        self.stride_axes = {
            name: (buffer, axis)
            for buffer in reversed(contract.buffers.values())
            for axis, name in enumerate(buffer.strides)
        }
        self._stride_alignments = [
            (name, buffer.alignment)
            for name, (buffer, _) in self.stride_axes.items()
            if buffer.declared_alignment > 1
        ]

    def _evaluate_bounds(self, scalar: Scalar) -> tuple[float, float]:
        implicit_minimum = 1 if scalar.tile else -math.inf
        return (
            scalar.minimum(self.constants) if scalar.minimum else implicit_minimum,
            scalar.maximum(self.constants) if scalar.maximum else math.inf,
        )

    def get_operands(self, name: str) -> frozenset[str]:
        """The names from which a scalar's default is computed."""
        if (value := self.contract.scalars[name].value) is not None:
            return value.names
        buffer, axis = self.stride_axes[name]
        sizes = (size.names for size in buffer.shape[axis + 1 :])
        return frozenset(buffer.strides[axis + 1 :]).union(*sizes)

    @cached_property
    def _dependents(self) -> dict[str, set[str]]:
        """By setting, the scalars whose defaults it invalidates."""
        dependents: dict[str, set[str]] = {}
        for scalar in self.free_scalars:
            pending = [scalar.name]
            while pending:
                name = pending.pop()
                if name in self.bounds and scalar.name not in dependents.setdefault(name, set()):
                    dependents[name].add(scalar.name)
                    pending += self.get_operands(name)
        return dependents | {get_gap_key(name): names for name, names in dependents.items()}

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        values = _Values(self, self.constants, {})
        for scalar in self.free_scalars:
            with suppress(UkgenError):  # It is raised again by a case that needs this default.
                values[scalar.name]
        return dict(values)

    def evaluate(self, settings: Settings) -> _Values:
        """The constants and scalars. A scalar is computed when it is first read."""
        values, dependents = _Values(self, self._defaults, settings), self._dependents
        for key in settings:
            for name in dependents.get(key, ()):
                values.pop(name, None)
        return values

    def make_point(self, settings: Settings, sweep: str = "") -> Point | None:
        if settings.get(IN_PLACE):
            settings = {**settings, **self._copy_input_gaps(settings)}
        values = self.evaluate(settings)
        if self._find_violation(values, settings):
            return None
        return Point(
            sweep,
            {name: values[name] for name in self.contract.scalars},
            {name: values.compute_layout(each) for name, each in self.contract.buffers.items()},
            settings.get(DATA, "random"),
            settings.get(OFFSETS, {}),
            settings.get(IN_PLACE, False),
        )

    def _copy_input_gaps(self, settings: Settings) -> Settings:
        """In place, an output has its input's rows."""
        buffers = self.contract.buffers
        return {
            get_gap_key(stride): settings.get(get_gap_key(input_stride), 0)
            for output in buffers.values()
            if output.in_place
            for stride, input_stride in zip(
                output.strides, buffers[output.in_place].strides, strict=False
            )
        }

    def try_make_point(self, settings: Settings, sweep: str = "") -> Point | None:
        """For derived settings, where a value that overflows its type is not the spec's error."""
        try:
            return self.make_point(settings, sweep)
        except UkgenError:
            return None

    def get_violated_constraint(self, settings: Settings) -> str | None:
        return self._find_violation(self.evaluate(settings), settings)

    def _find_violation(self, values: _Values, settings: Settings) -> str | None:
        for name in settings.keys() & self.constants.keys():
            requested = settings[name]
            if self.constants[name] != (requested(values) if callable(requested) else requested):
                return f"{name} == {self.constants[name]}"
        for name, low, high in self._finite_bounds:
            if not low <= values[name] <= high:
                return f"{name} >= {low}" if values[name] < low else f"{name} <= {high}"
        for name, alignment in self._stride_alignments:
            if values[name] % alignment:
                return f"{name} % {alignment} == 0"
        return next((each.text for each in self.kernel.requires if not each(values)), None)


class _Values(dict[str, Any]):
    """Computes each scalar on first access, so that scalars may refer to each other."""

    def __init__(self, evaluator: PointEvaluator, known: Settings, settings: Settings) -> None:
        super().__init__(known)
        self._evaluator = evaluator
        self._settings = settings

    def __missing__(self, name: str) -> Any:
        scalar = self._evaluator.contract.scalars[name]
        value = self._settings.get(name, scalar.value)
        if isinstance(value, Expression):
            value = _convert_to_type(scalar, value(self), value)
        elif value is None:
            buffer, axis = self._evaluator.stride_axes[name]
            row_bytes = self._compute_stride(buffer, axis + 1) * buffer.shape[axis + 1](self)
            value = row_bytes + self._settings.get(get_gap_key(name), 0) * get_offset_unit(buffer)
            value += -value % buffer.alignment
        self[name] = value
        return value

    def _compute_stride(self, buffer: Buffer, axis: int) -> int:
        if axis < len(buffer.strides):
            return int(self[buffer.strides[axis]])
        return buffer.type.size * int(math.prod([size(self) for size in buffer.shape[axis + 1 :]]))

    def compute_layout(self, buffer: Buffer) -> Layout:
        shape = tuple([size(self) for size in buffer.shape])
        strides, stride = [], buffer.type.size
        for axis in reversed(range(len(shape))):
            if type(shape[axis]) is not int or shape[axis] < 0:
                size = buffer.shape[axis]
                raise size.location.make_error(f'the size "{size.text}" came to {shape[axis]}.')
            strides.append(
                int(self[buffer.strides[axis]]) if axis < len(buffer.strides) else stride
            )
            stride *= shape[axis]
            if buffer.indirect and axis == len(shape) - 1:
                stride += _INDIRECT_GAP * get_offset_unit(buffer)
                stride += -stride % buffer.alignment
        layout = Layout.from_strides(shape, tuple(strides[::-1]), buffer.type.size)
        if buffer.value_count:
            return layout._replace(value_count=buffer.value_count(self))
        return layout


def round_to_float_type(element: Element, value: float) -> float:
    code = FLOAT_FORMATS[element.name]
    return float(struct.unpack(code, struct.pack(code, value))[0])


def _convert_to_type(scalar: Scalar, value: Any, source: Expression) -> Any:
    """The value as the scalar's C type holds it."""
    if type(value) is int and 0 <= value <= 127 and scalar.type.kind != "f":
        return value  # The common case, which every integer type holds.
    try:
        if scalar.type.is_float:
            return round_to_float_type(scalar.type, value)
        # A stated bound drops the case instead.
        low = -math.inf if scalar.minimum else scalar.type.lowest
        high = math.inf if scalar.maximum else scalar.type.highest
        if value == int(value) and low <= value <= high:
            return int(value)
    except TypeError, ValueError, OverflowError, struct.error:
        pass
    raise source.location.make_error(
        f"{scalar.name} has type {scalar.type}, and cannot hold {value}."
    )
