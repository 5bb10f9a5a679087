"""An operator: tensors and attributes over the kernels of one or more families."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from ukgen.model.elements import Element
from ukgen.model.errors import SourceLocation
from ukgen.model.expression import Expression

MAX_TENSORS = 15
MAX_OPERANDS = 32  # Tensors, and scalars that are passed with them.
MAX_RANK = 8
# The Python keywords of each attribute type, less those that an operator ignores, by C field.
OPTIONS_BY_TYPE = {
    "format": {"clamp": "min", "input_quant": "input", "output_quant": "output"},
    "window": {
        name: name
        for name in ("window", "stride", "padding", "dilation", "ceil_mode", "count_include_pad")
    },
    "quantization": {"quant": "scale"},
    "activation": {"activation": "activation"},
    "datatype": {},
    "enum": {},
}
DATATYPES = ("f32", "f16", "bf16", "qu8", "qs8")  # In the order of the C type `uk_datatype`.

# In the order of the C type `uk_activation`.
ACTIVATIONS = (None, "relu", "gelu", "gelu_tanh", "silu", "hard_swish", "sigmoid", "tanh")


@dataclass(frozen=True)
class Role:
    """One kernel of a schedule, and the C struct in which the schedule passes its arguments."""

    struct: str
    provided: tuple[str, ...]
    published: tuple[str, ...]
    is_required: bool


@dataclass(frozen=True)
class ScheduleTensor:
    role: Literal["in", "out"]
    rank: int | None  # None if it has a layout.
    element: Element | None  # By default, that of the main kernel's first input, or of its output.
    is_optional: bool  # An operator need not have it, and a caller may pass null.


@dataclass(frozen=True)
class Schedule:
    """What generated code must know of the C in templates/schedules/."""

    name: str
    sources: tuple[str, ...]  # The first also names its header.
    roles: Mapping[str, Role]
    tensors: tuple[ScheduleTensor, ...]  # Empty if they are the family's.
    has_layouts: bool  # Reshape takes the shape and strides of each tensor, of any rank.
    plan_arguments: tuple[str, ...]
    create_arguments: tuple[str, ...]


@dataclass(frozen=True)
class Attribute:
    """A parameter of the create function."""

    name: str
    type: str  # A key of OPTIONS_BY_TYPE, or "scalar", "array" or "scales".
    element: Element | None = None  # Of a scalar.
    shape: tuple[str, ...] = ()  # Of an array, as names of scalar attributes.
    is_optional: bool = False
    ignored_fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Tensor:
    name: str
    role: Literal["in", "out", "inout"]
    shape: tuple[Expression, ...]
    strides: tuple[str | None, ...]  # For each axis, the size that holds its stride, in elements.
    in_place: str | None = None  # The input that it may be.
    is_optional: bool = False
    # These are for the schedule `elementwise`.
    is_reduced: bool = False
    keeps_axis: bool = False  # The default of `keepdims`.
    is_scalar: bool = False  # One float32, which the kernel takes by value.
    default: float | None = None  # Of every element, if the tensor is omitted.

    @cached_property
    def axis_names(self) -> list[str | None]:
        """For each axis, the name of its size, if that is no formula."""
        return [size.text if size.names == {size.text} else None for size in self.shape]


@dataclass(frozen=True)
class OperatorVariant:
    """The kernels that an operator calls for one datatype."""

    kernels: Mapping[str, str]  # Names of dispatch functions, by role.
    selection: Mapping[str, str]  # The datatype or enumerator that selects it, by attribute.
    function: str  # The Python function that offers it.
    datatype: str
    elements: tuple[Element, ...]  # Of the tensors.
    dtypes: Mapping[str, str]  # numpy's names, by tensor or array attribute.

    @property
    def name(self) -> str:
        return self.kernels["main"]


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    doc: str
    schedule: Schedule
    attributes: tuple[Attribute, ...]
    sizes: Mapping[str, Element]  # The reshape function's parameters, with the kernel's types.
    tensors: tuple[Tensor, ...]
    variants: tuple[OperatorVariant, ...]
    reshape_name: str  # Operators with the same sizes may share a reshape function.
    location: SourceLocation
    call_name: str | None = None  # A function that does the whole life cycle.
    parallel_size: str | None = None
    flattened_size: str | None = None  # It may stand for any number of numpy axes.
    is_rowwise: bool = False  # Under the schedule `elementwise`, each call needs a whole axis.
    zero_allowed: frozenset[str] = frozenset()  # The sizes that may be 0.
    derived: Mapping[str, str] = field(default_factory=dict)  # Sizes as C; 0 makes reshape fail.
    arguments: Mapping[str, str] = field(default_factory=dict)  # Kernel arguments as C.
    condition: str | None = None  # C over the attributes; create refuses them if it is false.
    defaults: Mapping[str, Expression] = field(default_factory=dict)  # For Python callers.
    errors: Mapping[str, str] = field(default_factory=dict)  # Why create or reshape refuses.
    reference: str | None = None  # A path. With none, the family's reference applies.
    tests: tuple[Mapping[str, Any], ...] = ()

    @property
    def is_derived(self) -> bool:
        """Whether it comes from a family alone, with no operator spec."""
        return self.name == self.variants[0].name

    @property
    def uses_rows_schedule(self) -> bool:
        return self.schedule.name == "rows"

    @property
    def dispatch_names(self) -> set[str]:
        return {name for variant in self.variants for name in variant.kernels.values()}

    @cached_property
    def enums(self) -> dict[str, tuple[str, ...]]:
        """By attribute, its enumerators. Operators share an enum of equal name and enumerators."""
        return {
            each.name: tuple(dict.fromkeys(v.selection[each.name] for v in self.variants))
            for each in self.attributes
            if each.type == "enum"
        }

    @cached_property
    def stride_names(self) -> list[str]:
        """The sizes that are strides."""
        return [
            name
            for tensor in self.tensors
            for name in tensor.strides
            if name and name in self.sizes
        ]

    @cached_property
    def optional_stride_names(self) -> list[str]:
        return [name for t in self.tensors if t.is_optional for name in t.strides if name]

    @cached_property
    def option_names(self) -> list[str]:
        """The Python keywords: for attributes, then for sizes that no input's shape gives."""
        inferred = {name for each in self.attributes for name in each.shape}
        inferred |= {name or "" for t in self.tensors if t.role != "out" for name in t.axis_names}
        names: list[str] = []
        for attribute in self.attributes:
            options = OPTIONS_BY_TYPE.get(attribute.type, {attribute.name: attribute.name})
            names += (k for k, v in options.items() if v not in attribute.ignored_fields)
        return [
            name
            for name in (*names, *self.sizes)
            if name not in inferred and name not in self.stride_names
        ]


@dataclass(frozen=True)
class Binding:
    """What Python needs in order to call a project's operators, without reading its specs."""

    prefix: str
    operators: tuple[Operator, ...]
    unavailable: Mapping[str, str]  # By function name, why it has no operator.
    cffi_module: str
