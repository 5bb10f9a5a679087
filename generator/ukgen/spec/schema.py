"""The spec format, as pydantic models."""

import typing
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    PlainValidator,
    TypeAdapter,
)
from pydantic_core import core_schema

from ukgen.model.arena import MAX_OVERREAD

FORMAT = 1
Item = TypeVar("Item")
_NAME = r"^[A-Za-z][A-Za-z0-9_]*$"
_LABEL = r"^[a-z][a-z0-9_]*$"
_FILE = r"^[\w-][\w .-]*(/[\w-][\w .-]*)*$"
_FUNCTION = _FILE.removesuffix("$") + r"\.py:\w+$"
_MACRO = r"^[A-Za-z_][A-Za-z0-9_]*$"
_MACRO_VALUE = r"^([^\n\r]*[^\n\r\\])?$"
_POINTER_TYPE = r"^[A-Za-z_][A-Za-z0-9_ *]*\*$"
PATTERN_DESCRIPTIONS = {
    _MACRO: "a C identifier",
    _MACRO_VALUE: "one line that does not end in a backslash",
    _POINTER_TYPE: "a C pointer type, such as const struct params*",
    **dict.fromkeys((_NAME, _LABEL), "an ASCII letter, then letters, digits and underscores"),
    _FUNCTION: "FILE.py:FUNCTION, with a relative path that stays inside its directory",
    _FILE: "a relative path that stays inside its directory",
}


def _validate_term(value: Any) -> Any:
    if not isinstance(value, int | float | str) or value == "":
        raise ValueError("expected a number, a word or an expression")
    return value


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _to_lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Name = Annotated[str, Field(pattern=_NAME, max_length=64)]
Label = Annotated[str, Field(pattern=_LABEL, max_length=64), BeforeValidator(_to_lower_case)]
File = Annotated[str, Field(pattern=_FILE)]
Line = Annotated[str, Field(pattern=r"^[^\n\r]*$")]
Term = Annotated[Any, PlainValidator(_validate_term, json_schema_input_type=float | str | bool)]


class _OneOrList:
    """Accepts a single item in place of a list, in validation and in the JSON Schema."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return core_schema.no_info_before_validator_function(_wrap_in_list, handler(source))

    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> Any:
        listed = handler(core)
        return {"anyOf": [listed["items"], listed]}


Some = Annotated[list[Item], _OneOrList()]
Choices = Annotated[list[Item], Field(min_length=1), _OneOrList()]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class Spec(Strict):
    format: Literal[1] = 1


class Argument(Strict):
    """A scalar (`type`), a buffer (`in`, `out`, `inout` or `scratch`) or a struct (`fields`)."""

    doc: str = ""
    if_: Term = Field(True, alias="if")
    type: Term = None
    value: Term = None
    sweep: Some[Term] = []
    tile: Term = None
    blocks: Some[Term] = []
    min: Term = None
    max: Term = None
    in_: Term = Field(None, alias="in")
    out: Term = None
    inout: Term = None
    scratch: Term = None
    shape: Some[Term] = []
    strides: Some[Name] = []
    range: Annotated[list[Term], Field(min_length=2, max_length=2)] = []
    finite: bool = False
    in_place: Name | None = None
    alignment: Literal[1, 2, 4, 8, 16, 32, 64, 128, 256] = 1
    indirect: bool = False
    struct: Label | None = None
    fields: dict[Name, Argument] = {}


class Algorithm(Strict):
    """The keys that a family sets for all its kernels, and an algorithm may override for its own."""

    doc: str = ""
    template: File | None = None
    trace: Annotated[str, Field(pattern=_FUNCTION)] | None = None
    reduce_over: Literal["columns", "rows"] | None = None
    tile_name: str | None = None
    parameters: dict[Name, Term] = {}
    derived: dict[Name, Term] = {}
    args: dict[Name, Argument] = {}
    knobs: dict[Name, Argument] = {}
    operation: Label | None = None
    operation_count: Term = None
    publish: list[Name] | None = None
    signature: list[Name] | None = None
    requires: Some[Term] = []
    sweeps: dict[Label, dict[Name, Choices[Term]]] = {}


class Source(Strict):
    """An existing C or assembly file. Paths are under templates/."""

    file: File
    include_directories: Some[File] = []
    defines: dict[
        Annotated[str, Field(pattern=_MACRO)], Annotated[str, Field(pattern=_MACRO_VALUE)]
    ] = {}
    c_types: dict[Name, Annotated[str, Field(pattern=_POINTER_TYPE)]] = {}


def _validate_source(value: Any) -> Any:
    """Unlike a union, this reports only the errors of the form that was written."""
    return TypeAdapter(Source if isinstance(value, dict) else File | None).validate_python(value)


class Variant(Strict):
    """Lists multiply. `target` limits it to one; any other key sets a parameter or fixes an argument."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Choices[Term]] = Field(init=False)

    isa: Choices[Label]
    datatype: Choices[Label] = []
    algorithm: Choices[Label] = []
    when: Some[Term] = []
    instead_of: Annotated[str, Field(pattern=r"^\w+$")] | None = None
    requires: Some[Term] = []
    template: File | None = None
    source: Annotated[
        Any, PlainValidator(_validate_source, json_schema_input_type=File | Source | None)
    ] = None
    symbol: Name | None = None
    overread: Annotated[int, Field(ge=0, le=MAX_OVERREAD)] = 0


class Rule(Strict):
    """Moves the matching kernels to this position in dispatch. An omitted key matches any value."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Choices[Term]] = Field(init=False)

    isa: Choices[Label] = []
    datatype: Choices[Label] = []
    algorithm: Choices[Label] = []
    when: Some[Term] = []


class Extension(Spec):
    """More algorithms, variants and rules for a family. Dispatch tries these first."""

    extend: Label
    doc: str = ""
    algorithms: dict[Label, Algorithm] = {}
    conditions: dict[Name, Term] = {}
    variants: list[Variant] = []
    rules: list[Rule] = []
    search: list[Variant] = []


class Family(Spec, Algorithm):
    family: Label
    like: Label | None = None
    parallel: Name | None = None
    schedule: Literal["rows", "elementwise"] = "rows"
    rowwise: bool = False
    reference: File | None = None
    datatypes: Annotated[dict[Label, dict[Name, Term]], Field(min_length=1)]
    algorithms: dict[Label, Algorithm] = {}
    variants: list[Variant]
    shapes: list[dict[Name, Term]] = []
    search: list[Variant] = []


class Support(Strict):
    condition: Line | None = None
    attribute: Annotated[str, Field(pattern=r"^[\w,+=.-]+$")] | None = None
    flags: Some[Annotated[str, Field(pattern=r"^-[\w,+=.-]+$")]] = []
    detect: Line = "1"
    emulator: str | None = None
    cpus: Some[str] = []
    traits: Some[Label] = []
    emulator_traits: Some[Label] = []


class Isa(Spec):
    isa: Label
    doc: str = ""
    extends: Some[Label] = []
    priority: int | None = None
    bit: int | None = None
    vector_bytes: Literal[4, 8, 16, 32, 64, 128, 256]
    sizeless: bool = False
    vector_registers: Annotated[int, Field(ge=1)] | None = None
    targets: Annotated[dict[Label, Support], Field(min_length=1)]


class Target(Strict):
    machines: Some[str] = []
    condition: Line
    pointer_size: Literal[4, 8]
    flags: Some[str] = []
    link_flags: Some[str] = []
    emulator: str
    packages: Some[str] = []
    detection: File | None = None


class RecordField(Strict):
    doc: str = ""
    type: Label
    count: Annotated[int, Field(ge=1, le=4096)] | None = None
    range: Annotated[list[float], Field(min_length=2, max_length=2)] = []
    finite: bool = False


class Record(Strict):
    """A C struct without padding, as the element type of buffers."""

    doc: str = ""
    fields: Annotated[dict[Name, RecordField], Field(min_length=1)]


class Project(Spec):
    name: Label
    prefix: Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$", max_length=32)]
    version: Annotated[str, Field(pattern=r"^(0|[1-9][0-9]{0,8})(\.(0|[1-9][0-9]{0,8})){2}$")] = (
        "0.0.0"
    )
    targets: dict[Label, Target] = {}
    header: Some[File] = []
    sources: Some[File] = []
    records: dict[Label, Record] = {}
    operators: bool | None = None


def list_keys_at(model: type[BaseModel], path: tuple[str | int, ...]) -> list[str]:
    """The keys that the mapping at `path` accepts."""
    kind: Any = model
    for key in path:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            kind = kind.model_fields[str(key)].annotation
        else:
            kind = typing.get_args(kind)[-1]
    kind = Source if path[-1:] == ("source",) else kind
    # Only Argument refers to itself, and so by name.
    fields = getattr(kind, "model_fields", Argument.model_fields)
    return [field.alias or name for name, field in fields.items()]
