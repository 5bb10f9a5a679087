"""Any project's operators as numpy functions."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ukgen.model.errors import UkgenError, format_unknown_name
from ukgen.model.layout import find_root
from ukgen.ops._matmul import MatmulFunction
from ukgen.runtime.elementwise import ElementwiseFunction
from ukgen.runtime.function import Function
from ukgen.runtime.library import CompiledProject, CompiledVariant
from ukgen.runtime.transpose import TransposeFunction

_FUNCTION_TYPES: dict[str, type[Function]] = {
    "elementwise": ElementwiseFunction,
    "matmul": MatmulFunction,
    "transpose": TransposeFunction,
}


def load(project: str | os.PathLike[str] = ".") -> Library:
    """The project at or above this directory, with a function for each family and operator."""
    if not (Path(project).is_dir() and (root := find_root(Path(project).resolve()))):
        raise UkgenError(f"{project} is not a directory in a ukgen project.")
    return Library(CompiledProject(root))


class Library:
    def __init__(self, project: CompiledProject) -> None:
        self.__project = project

    def __dir__(self) -> list[str]:
        return list(
            {v.function for each in self.__project.binding.operators for v in each.variants}
        )

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in dir(self):
            reason = self.__project.binding.unavailable.get(name)
            raise AttributeError(
                f"{name} has no operator: {reason}"
                if reason
                else format_unknown_name("function", name, dir(self))
            )
        function: Callable[..., Any] = _define_function(self.__project, name)
        self.__dict__[name] = function
        return function


def _define_function(project: CompiledProject, name: str) -> Any:
    """A buffer with `if` gives datatypes different signatures, which are then tried in turn."""
    groups: dict[object, list[CompiledVariant]] = {}
    for variant in project.find_variants(name):
        groups.setdefault(tuple((t.name, t.role) for t in variant.operator.tensors), []).append(
            variant
        )
    functions = [_define_signature(name, variants) for variants in groups.values()]
    if len(functions) == 1:
        return functions[0]
    call: Any = functools.partial(_call_first_match, functions)
    call.kernel_name = functools.partial(
        _call_first_match, [each.kernel_name for each in functions]
    )
    return call


def _call_first_match(functions: list[Any], /, *inputs: Any, **keywords: Any) -> Any:
    messages = []
    for function in functions:
        try:
            return function(*inputs, **keywords)
        except TypeError as error:
            messages.append(str(error))
    raise TypeError(f"no datatype accepts this call: {'; '.join(messages)}")


def _define_signature(name: str, variants: list[CompiledVariant]) -> Any:
    """Defines a function with real parameters, which CPython binds faster than Python code could."""
    operators = [each.operator for each in variants]
    tensors = operators[0].tensors
    inputs = [each.name for each in tensors if each.role != "out" and not each.is_optional]
    optional_inputs = [each.name for each in tensors if each.is_optional]
    outputs = [each.name for each in tensors if each.role == "out"]
    options = list(dict.fromkeys(n for each in operators for n in each.option_names))
    options += ["keepdims"] * any(each.is_reduced for each in tensors) + ["datatype"] * (
        "datatype" not in options
    )
    taken = {*inputs, *optional_inputs, *outputs, *options}
    # Specs allow only identifiers that start with a letter.
    keywords = [
        *(f"{each}=None" for each in (*optional_inputs, *outputs)),
        *(f"{each}=..." for each in options),
    ]
    keywords += [
        f"{each}={value}" for each, value in (("out", None), ("threads", 1)) if each not in taken
    ]
    unpack_out = (
        f"if out is not None: {', '.join(outputs)} = {'_split(out)' if len(outputs) > 1 else 'out'}"
    )
    arguments = ", ".join(
        [*(each.name for each in tensors), "1" if "threads" in taken else "threads", *options]
    )
    source = "".join(
        f"def {function}({', '.join([*inputs, '*', *keywords])}):\n"
        f"  {unpack_out if outputs and 'out' not in taken else 'pass'}\n"
        f"  return {target}({arguments})\n"
        for function, target in (("call", "_run"), ("kernel_name", "_get_kernel_name"))
    )

    def split_outputs(out: object) -> object:
        if not isinstance(out, tuple | list) or len(out) != len(outputs):
            raise TypeError(f"out must be a tuple of arrays for {', '.join(outputs)}")
        return out

    function = _FUNCTION_TYPES.get(operators[0].schedule.name, Function)(variants, options)
    scope: dict[str, Any] = {
        "_run": function.run,
        "_get_kernel_name": function.get_kernel_name,
        "_split": split_outputs,
    }
    exec(source, scope)
    call = scope["call"]
    call.__name__, call.__qualname__, call.__doc__, call.kernel_name = (
        name,
        name,
        operators[0].doc,
        scope["kernel_name"],
    )
    return call
