"""Derives a family's keys from the numpy function that its spec names under `trace`."""

import annotationlib
import functools
import inspect
import numbers
import re
from collections.abc import Callable, Sequence
from typing import Any

from ukgen.model.elements import ELEMENTS, STORAGE_ELEMENTS, Element
from ukgen.model.program import Program
from ukgen.spec import schema
from ukgen.spec.contract import RESERVED_NAMES, Section
from ukgen.trace.capture import Parameter, capture_trace, unwrap_function
from ukgen.trace.lowering import lower_graph
from ukgen.user_code import UserModule

# A row kernel works on groups of rows, of at most this many rows and, unless one row has more,
# elements. Three f32 arrays of a group then fit a 32 KiB cache.
GROUP_ROWS, GROUP_ELEMENTS = 32, 2048
_FLOAT_TYPES = {name: (ELEMENTS | STORAGE_ELEMENTS)[name] for name in ("f32", "f16", "bf16")}
# The names that the templates, the primitives, a case or the operator use for something else.
_GENERATED_NAME = re.compile(
    r"(sum|max|min|first|value|mask|any_mask|scratch|output)\d.*|.*_(row|rows|stride|vector|array|[fi]?32)"
    r"|(first_|end_)?(row|column)s?|(tail|body|block|group)(_.*)?|[A-Z_0-9]{2,}|T|scratch|output"
    r"|vectors|unroll|count|index|program|kernel|datatype|algorithm|traits|smaller|out|threads"
    r"|op|workspace|bool|asm|typeof|size|offset|[fus](4|8|16|32|64)|bf16|.*_t|uk_.*"
)


def trace_spec(
    trace: Section, layers: Sequence[Section], family: Section, datatype: str
) -> Program:
    """`trace` is the last setting of that key in `layers`."""
    location = trace.get_location()
    is_algorithm = "algorithms" in trace.keys
    if is_algorithm and not any(each.spec.operation for each in layers):
        raise location.make_error("an algorithm with its own trace needs an operation.")
    type_name = str(family.spec.datatypes[datatype].get("T", datatype)).lower()
    if type_name not in _FLOAT_TYPES:
        raise family.get_location("datatypes", datatype).make_error(
            f"a traced family needs T to be f32, f16 or bf16, not {type_name}."
        )
    file, _, name = trace.spec.partition(":")
    if not (path := trace.document.path.parent / file).is_file():
        raise location.make_error(f"{file} is not beside this spec.")
    axes = [each.spec.reduce_over for each in layers if each.spec.reduce_over]
    return trace_module_function(
        UserModule(path), name, _FLOAT_TYPES[type_name], reduces_rows=axes[-1:] == ["rows"]
    )


def trace_module_function(
    module: UserModule, name: str, element: Element, *, reduces_rows: bool = False
) -> Program:
    function = module.get_function(name)
    with module.translate_exceptions(name):
        return _trace_function(function, element, reduces_rows)


@functools.lru_cache(maxsize=256)
def _trace_function(function: Callable[..., Any], element: Element, reduces_rows: bool) -> Program:
    """A parameter is a scalar if its default is a number, or its annotation `float` or `int`."""
    function = unwrap_function(function)
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    parameters: dict[str, Parameter] = {}
    defaults = {}
    for position, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise TypeError(f"a traced family needs named parameters, not {parameter}.")
        c_name = _choose_c_name(name, position)
        has_number = isinstance(parameter.default, numbers.Real)
        if has_number or parameter.annotation in ("float", "int"):
            defaults[c_name] = float(parameter.default) if has_number else 1.0
        parameters[name] = (
            Parameter(c_name, None) if c_name in defaults else Parameter(c_name, element, 2)
        )
    trace = capture_trace(function, signature, parameters)
    graph = trace.build_graph(range(len(trace.results)), keeps_unused_inputs=True)
    return lower_graph(graph, reduces_rows=reduces_rows, scalar_defaults=defaults)


def _choose_c_name(name: str, position: int) -> str:
    if not re.fullmatch(r"[A-Za-z]\w{,39}", name, re.ASCII) or name.endswith("_"):
        return f"argument{position}_"
    return f"{name}_" if name in RESERVED_NAMES or _GENERATED_NAME.fullmatch(name) else name


def derive_keys(program: Program) -> schema.Algorithm:
    graph = program.graph
    # Column kernels take 8 rows at a time, and row kernels a group.
    row_blocks = [8 if program.reduces_rows else GROUP_ROWS] if graph.is_rowwise else []
    args: dict[str, Any] = {
        "rows": {"type": "size", "tile": "row_tile", "blocks": row_blocks},
        "columns": {"type": "size", "tile": "unroll"},
    }

    def add_buffer(name: str, keys: dict[str, Any]) -> None:
        args[name] = {"shape": ["rows", "columns"], "strides": [f"{name}_stride"]} | keys
        args[f"{name}_stride"] = {"type": "stride"}

    for name, element in graph.inputs:
        add_buffer(name, {"in": element.name})
    unshared_inputs = list(graph.inputs)
    for output in graph.outputs:
        keys: dict[str, Any] = {"out": output.type.name}
        if output.is_reduced:
            keys["shape"] = [1, "columns"] if program.reduces_rows else ["rows", 1]
        elif shared := next((each for each in unshared_inputs if each.type == output.type), None):
            unshared_inputs.remove(shared)
            keys["in_place"] = shared.name
        add_buffer(output.name, keys)
    if slot_count := program.scratch_slot_count:
        size = f"{slot_count} * max(columns, {GROUP_ELEMENTS})".removeprefix("1 * ")
        args["scratch"] = {"scratch": "f32", "shape": [size]}
    for name, value in zip(graph.scalars, program.scalar_defaults, strict=True):
        args[name] = {"type": "f32", "value": repr(value), "sweep": [0.75, -2.5]}
    # Several blocks of a sum, and several groups or blocks of the other size.
    sizes = {"rows": 37, "columns": 1100} if program.reduces_rows else {"rows": 3, "columns": 4200}
    derived = {
        "unroll": "vectors * lanes",
        "group_rows": GROUP_ROWS,
        "group_elements": GROUP_ELEMENTS,
    }
    row_tile = {"row_tile": 1}
    return schema.Algorithm.model_validate(
        {
            "template": f"traced/{'columns' if program.reduces_rows else 'rows'}.c.j2",
            "parameters": {"vectors": 1} | (row_tile if program.can_tile_rows else {}),
            "derived": derived | ({} if program.can_tile_rows else row_tile),
            "tile_name": "r{row_tile}u{unroll}" if program.can_tile_rows else "u{unroll}",
            "args": args,
            "sweeps": {"several_blocks": sizes | {"if": "row_tile == 1"}}
            if graph.is_rowwise
            else {},
        }
    )
