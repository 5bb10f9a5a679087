"""The format of operator specs and of schedule descriptions, as pydantic models."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from ukgen.spec.schema import File, Label, Line, Name, Spec, Strict, Term


class OperatorAttribute(Strict):
    type: Label
    shape: list[Line] = []
    optional: bool = False
    ignored: list[Name] = []


class OperatorTensor(Strict):
    in_: list[Term] | Literal["any"] = Field([], alias="in")
    out: list[Term] | Literal["any"] = []
    strides: dict[Name, Name] = {}
    in_place: Name | None = None


class OperatorVariant(Strict):
    """Any other key is a role of the schedule, and names its kernel."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Label] = Field(init=False)

    kernel: Label
    select: dict[Name, Label] = {}
    function: Label | None = None
    dtypes: dict[Name, Label] = {}


class Operator(Spec):
    """C entry points and a numpy function over kernels."""

    operator: Label
    doc: str = ""
    like: Label | None = None
    schedule: Label = "rows"
    parallel: Name | None = None
    attributes: dict[Name, OperatorAttribute] = {}
    sizes: list[Name] = []
    derived: dict[Name, Line] = {}
    flattened: Name | None = None
    tensors: dict[Name, OperatorTensor] = {}
    arguments: dict[Name, Line] = {}
    requires: Line | None = None
    defaults: dict[Name, float] = {}
    reshape: Label | None = None
    call: Label | None = None
    variants: Annotated[list[OperatorVariant], Field(min_length=1)]
    errors: dict[Literal["create", "reshape"], str] = {}
    reference: File | None = None
    tests: list[dict[Name, Any]] = []


class ScheduleRole(Strict):
    struct: Label
    provided: list[Name] = []
    published: list[Name] = []
    required: bool = False


class ScheduleTensor(Strict):
    role: Literal["in", "out"]
    rank: int | None = None
    type: Label | None = None
    optional: bool = False


class Schedule(Strict):
    sources: list[File]
    roles: dict[Label, ScheduleRole]
    tensors: list[ScheduleTensor] = []
    layouts: bool = False
    plan_arguments: list[Name] = []
    create_arguments: list[Name] = []
