"""Each module's `create_entry(case)` sets up its library for the closest case that it supports.

A library without pixel strides, clamps or rescaling gets the cheaper case without them. The worker
process imports this package, so it must not import ukgen.
"""

import ctypes
import dataclasses
import functools
import importlib
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.cases import Case
from benchmarks.data import Array

PREFIX = Path(__file__).parent.parent / ".peers"  # Created by install.sh.

type Timer = Callable[[int], float]  # Returns the seconds that this many calls take.


@dataclass(frozen=True)
class Entry:
    case: Case  # The case as this library runs it.
    timer: Timer
    output: Callable[[], Array]

    def check_output(self, *, strict: bool) -> bool:
        # Entries share the output array, which may still hold the previous entry's result.
        if (output := self.output()).flags.writeable:
            output[...] = 0
        self.timer(1)
        return data.is_correct(self.case, self.output(), strict=strict)


@dataclass(frozen=True)
class CheckedEntry:
    case: Case
    timer: Timer
    is_correct: bool


@dataclass(frozen=True)
class Peer:
    version: str
    prepare_entry: Callable[[Case], CheckedEntry | None]  # None if the library lacks the operation.


def load_peer(module_name: str) -> Peer:
    module = importlib.import_module(f"{__name__}.{module_name}")

    def prepare_entry(case: Case) -> CheckedEntry | None:
        entry: Entry | None = module.create_entry(case)
        if entry is None:
            return None
        return CheckedEntry(entry.case, entry.timer, entry.check_output(strict=False))

    return Peer(str(module.VERSION), prepare_entry)


def remove_gap(case: Case) -> Case:
    return dataclasses.replace(case, gap=0)


def simplify_case(case: Case) -> Case:
    """Dense, unclamped, and with the input's quantization."""
    quant = case.output_quant if case.operation == "linear" else case.input_quant
    return dataclasses.replace(case, gap=0, clamp=None, output_quant=quant)


def compile_shim(name: str | Path, *flags: str) -> Any:
    """`name` is relative to this directory."""
    source = Path(__file__).parent / name
    compiler = "c++" if source.suffix == ".cc" else "cc"
    with tempfile.TemporaryDirectory() as directory:
        library = Path(directory, "shim.so")
        subprocess.run(
            [compiler, "-O2", "-shared", "-fPIC", source, *flags, "-o", library], check=True
        )
        return ctypes.CDLL(str(library))


def convert_to_ctypes(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, int | float):
        return ctypes.c_float(value) if isinstance(value, float) else ctypes.c_int64(value)
    return value.encode() if isinstance(value, str) else value


@functools.cache
def _load_repeat_function() -> Any:
    repeat = compile_shim("repeat.c").repeat
    repeat.restype, repeat.argtypes = (
        ctypes.c_double,
        [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint64],
    )
    return repeat


def create_c_timer(function: Any, argument: Any, *keep_alive: object) -> Timer:
    """Calls function(argument, NULL) in a C loop."""
    return lambda repeats, _=keep_alive: _load_repeat_function()(function, argument, repeats)  # type: ignore[misc]


def create_python_timer(call: Callable[[], object]) -> Timer:
    def timer(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        return time.perf_counter() - start

    return timer
