"""The functions that run in a library's worker process."""

import importlib
from types import ModuleType

from benchmarks.data import Array
from benchmarks.layers.graph import Graph
from benchmarks.layers.libraries import Entry

_entries: dict[int, Entry] = {}


def _import_library(module_name: str) -> ModuleType:
    return importlib.import_module(f"benchmarks.layers.libraries.{module_name}")


def get_version(module_name: str) -> str:
    return str(_import_library(module_name).VERSION)


def prepare_entry(module_name: str, index: int, graph: Graph, thread_count: int) -> Array | None:
    """The output of a timed call, or None if the library lacks the operation."""
    entry = _import_library(module_name).create_entry(graph, thread_count)
    if entry is None:
        return None
    _entries[index] = entry
    entry.timer(1)
    output: Array = entry.get_output()
    return output


def time_entry(index: int, repeat_count: int) -> float:
    return _entries[index].timer(repeat_count)


def delete_entries() -> None:
    _entries.clear()
