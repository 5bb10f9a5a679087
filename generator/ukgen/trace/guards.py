"""Detects changes to the variables that a traced function reads."""

import dis
import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import (
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

# Comparing a larger array on each call would cost more than the call.
MAX_GUARDED_ARRAY_BYTES = 4096
_LIBRARY_PACKAGES = frozenset({"numpy", "ml_dtypes", "ukgen"})
_STANDARD_LIBRARY = functools.__file__.removesuffix("functools.py")
_MISSING = object()


def compile_guard(function: object) -> Callable[[], bool]:
    """A function that is true while nothing has changed that `function` can read.

    That is its globals and closure variables, their items, and their attributes that the code
    names; and the same for each function among those. The test may raise after a change.
    """
    collector = _GuardCollector()
    collector.visit_all(function)
    source = f"lambda: {' and '.join(collector.conditions) or 'True'}"
    guard: Callable[[], bool] = eval(source, collector.scope)
    return guard


def _is_library(namespace: Mapping[str, Any]) -> bool:
    package = str(namespace.get("__name__")).partition(".")[0]
    file = str(namespace.get("__file__", _STANDARD_LIBRARY))
    is_standard = package in sys.stdlib_module_names and file.startswith(_STANDARD_LIBRARY)
    return is_standard or package in _LIBRARY_PACKAGES


def _list_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_code_objects(constant)


class _GuardCollector:
    def __init__(self) -> None:
        self.conditions: dict[str, None] = {}
        self.scope: dict[str, object] = {}
        self._visited: dict[int, object] = {}
        self._pending: list[object] = []
        self._attribute_names = {"__call__"}
        self._owners: list[tuple[object, set[str]]] = []  # Each with its guarded attributes.

    def visit_all(self, root: object) -> None:
        self._pending.append(root)
        while self._pending:
            while self._pending:
                if id(value := self._pending.pop()) not in self._visited:
                    self._visited[id(value)] = value
                    self._visit_value(value)
            # A function that was found late may name attributes of an object that was found early.
            for owner, guarded_names in self._owners:
                for name in sorted(self._attribute_names - guarded_names):
                    self._guard_attribute(owner, name)
                guarded_names |= self._attribute_names

    def _bind(self, value: object) -> str:
        self.scope[name := f"object{id(value)}"] = value
        return name

    def _guard_identity(self, expression: str, value: object) -> None:
        self.conditions[f"{expression} is {self._bind(value)}"] = None
        self._pending.append(value)

    def _guard_entry(self, mapping: Mapping[str, object], name: str) -> None:
        if name in mapping:
            self._guard_identity(f"{self._bind(mapping)}[{name!r}]", mapping[name])
        else:
            self.conditions[f"{name!r} not in {self._bind(mapping)}"] = None

    def _guard_attribute(self, owner: object, name: str) -> None:
        classes = (owner if isinstance(owner, type) else type(owner)).__mro__
        inherited = [vars(each)[name] for each in classes if name in vars(each)]
        own = getattr(owner, "__dict__", None)
        if inherited and isinstance(inherited[0], MemberDescriptorType):
            expression = f"getattr({self._bind(owner)}, {name!r}, {self._bind(_MISSING)})"
            self._guard_identity(expression, getattr(owner, name, _MISSING))
        elif own is not None and (name in own or inherited):
            self._guard_entry(own, name)

    def _visit_function(self, function: FunctionType) -> None:
        if original := vars(function).get("traced_function"):
            self._pending.append(original)
            return
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # An empty cell was not read.
                self._guard_identity(f"{self._bind(cell)}.cell_contents", cell.cell_contents)
        if _is_library(function.__globals__):
            return
        self._pending += function.__defaults__, function.__kwdefaults__
        for code in _list_code_objects(function.__code__):
            self._attribute_names.update(code.co_names)
            for instruction in dis.get_instructions(code):
                if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    self._guard_entry(function.__globals__, instruction.argval)

    def _visit_value(self, value: object) -> None:
        match value:
            case None | int() | float() | str() | bytes() | np.generic() | np.ufunc():
                pass
            case FunctionType():
                self._visit_function(value)
            case MethodType():
                self._pending += value.__func__, value.__self__
            case functools.partial():
                self._pending += value.func, value.args, value.keywords
            case property():
                self._pending.append(value.fget)
            case staticmethod() | classmethod():
                self._pending.append(value.__func__)
            case tuple() | frozenset():
                self._pending += value
            case list() | set() | dict():
                self.conditions[f"{self._bind(value)} == {self._bind(value.copy())}"] = None
                self._pending += value.values() if isinstance(value, dict) else value
            case np.ndarray():
                if value.nbytes <= MAX_GUARDED_ARRAY_BYTES:
                    contents = self._bind(value.tobytes())
                    self.conditions[f"{self._bind(value)}.tobytes() == {contents}"] = None
            case ModuleType():
                self._owners += [(value, set())] * (not _is_library(vars(value)))
            case type():
                module = sys.modules.get(value.__module__)
                if not (module and _is_library(vars(module))):
                    self._owners.append((value, set()))
                    self._pending += value.__bases__
            case _:
                self._owners.append((value, set()))
                self._pending += type(value), getattr(value, "__dict__", {}).get("__wrapped__")
