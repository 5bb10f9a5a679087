"""Builds objects and programs from a tree of C, cached by all of their inputs."""

import os
import re
import subprocess
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from ukgen import cache
from ukgen.build import dependencies, diagnostics
from ukgen.build.toolchain import Toolchain
from ukgen.model.kernels import Project
from ukgen.model.tree import Tree
from ukgen.render.ctext import resolve_includes
from ukgen.workers import count_cores

_PRODUCT_NAME = "product.o"
_UNIT_START = re.compile(
    r'//.*\n#include "strict_float.h"\n#include ".*/family/.*"\n#include "(simd/.*)"\n'
)
_LARGE_HEADER = re.compile(r"^#include <(immintrin|arm_neon|arm_sve)\.h>$", re.MULTILINE)
_MIN_PRECOMPILED_USES = 3  # Precompiling costs as much as two parses.

Sources = Mapping[str, Sequence[str]]  # Each C file's own flags, by its path.


def compile_sources(
    toolchain: Toolchain,
    tree: Tree,
    sources: Sources,
    on_compiled: Callable[[], None] = lambda: None,
    *,
    project: Project | None = None,
) -> list[Path]:
    """With the `project` that `tree` was rendered from, an error in a kernel names a template line."""
    # Largest source first, so that all cores finish at about the same time.
    order = sorted(sources, key=lambda path: -len(tree[path]))
    pool, intrinsics = ThreadPoolExecutor(count_cores()), _PrecompiledIntrinsics(toolchain)
    try:
        jobs = {
            path: pool.submit(
                compile_source, toolchain, tree, path, sources[path], "-c", intrinsics
            )
            for path in order
        }
        for job in jobs.values():
            job.result()
            on_compiled()
    except diagnostics.CompileError as error:
        raise error.locate_in_templates(project) if project else error from None
    finally:
        pool.shutdown(cancel_futures=True)
        intrinsics.close()
    cache.trim_store_if_due()
    return [jobs[path].result() for path in sources]


def compile_source(
    toolchain: Toolchain,
    tree: Tree,
    path: str,
    flags: Sequence[str],
    stage: str = "-c",
    intrinsics: _PrecompiledIntrinsics | None = None,
) -> Path:
    files = collect_includes(tree, path)
    arguments = [*toolchain.flags, *flags, "-Iinclude", "-Isrc", stage, path, *dependencies.FLAGS]

    def compile_in_directory(directory: Path) -> cache.Dependencies:
        header = intrinsics and intrinsics.find_header(files, path, flags)
        start_time_ns = _write_files(directory, files)
        included = ["-include", str(header.path)] if header else []
        if (messages := _run_compiler(toolchain, [*included, *arguments], directory)) is not None:
            raise diagnostics.CompileError(files, path, messages)
        found = dependencies.read_dependencies(directory, arguments, start_time_ns)
        if not header:
            return found
        return {k: v for k, v in found.items() if not k.startswith(str(header.path))} | {
            **header.dependencies
        }

    if toolchain.coverage_directory:
        if not (product_path := get_coverage_object_path(toolchain, path)).exists():
            compile_in_directory(product_path.parent)
        return product_path
    search_paths = (os.environ.get(name, "") for name in dependencies.ENVIRONMENT_VARIABLES)
    key = cache.compute_digest(
        [toolchain.identity, *search_paths, *arguments, *files, *files.values()]
    )
    if product := cache.fetch_entry(key):
        return product
    with cache.create_scratch_directory() as scratch:
        directory = Path(scratch).resolve()
        headers = compile_in_directory(directory)
        return cache.store_entry(key, (directory / _PRODUCT_NAME).read_bytes(), ".o", headers)


class _PrecompiledHeader(NamedTuple):
    path: Path
    dependencies: cache.Dependencies


class _PrecompiledIntrinsics:
    """Parsing the intrinsics takes longer than compiling most kernels. It changes no object."""

    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain, self._lock, self._directories = toolchain, threading.Lock(), ExitStack()
        self._use_counts: Counter[tuple[str, ...]] = Counter()
        self._headers: dict[tuple[str, ...], _PrecompiledHeader] = {}
        self.close = self._directories.close

    def find_header(
        self, files: Tree, path: str, flags: Sequence[str]
    ) -> _PrecompiledHeader | None:
        """Only for a unit that includes its ISA's header before any code of the author's."""
        unit = _UNIT_START.match(files[path])
        if not (include := unit and _LARGE_HEADER.search(files[f"src/{unit[1]}"])):
            return None
        with self._lock:
            self._use_counts[key := (include[0], *flags)] += 1
            if self._use_counts[key] == _MIN_PRECOMPILED_USES:
                # Units for another target skip their header, which does not compile here.
                with suppress(diagnostics.CompileError):
                    self._headers[key] = self._precompile(include[0], flags)
            return self._headers.get(key)

    def _precompile(self, include: str, flags: Sequence[str]) -> _PrecompiledHeader:
        scratch = self._directories.enter_context(cache.create_scratch_directory())
        directory, name = Path(scratch).resolve(), "intrinsics.h"
        start_time_ns, flags = directory.stat().st_ctime_ns, [*flags, *dependencies.FLAGS]
        precompile_header(self._toolchain, {name: f"{include}\n"}, name, flags, directory)
        arguments = [*self._toolchain.flags, *flags]
        found = dependencies.read_dependencies(directory, arguments, start_time_ns)
        return _PrecompiledHeader(directory / name, found)


def precompile_header(
    toolchain: Toolchain, tree: Tree, path: str, flags: Sequence[str], directory: Path
) -> list[str]:
    """Returns the flags that include the header. They are valid while `directory` exists."""
    files = collect_includes(tree, path)
    _write_files(directory, files)
    arguments = [*toolchain.flags, *flags, "-Iinclude", "-Isrc", "-x", "c-header", "-c", path]
    if (messages := _run_compiler(toolchain, arguments, directory)) is not None:
        raise diagnostics.CompileError(files, path, messages)
    # Both gcc and clang look for this name.
    (directory / _PRODUCT_NAME).rename(directory / f"{path}.gch")
    return ["-include", str(directory / path)]


def _write_files(directory: Path, files: Tree) -> int:
    """Returns the time before, by the file system's clock, which is coarser than time_ns."""
    directory.mkdir(parents=True, exist_ok=True)
    start_time_ns = directory.stat().st_ctime_ns
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
    return start_time_ns


def get_coverage_object_path(toolchain: Toolchain, path: str) -> Path:
    assert toolchain.coverage_directory
    return toolchain.coverage_directory / path / _PRODUCT_NAME


def link_objects(
    toolchain: Toolchain, objects: Iterable[Path], flags: Sequence[str], suffix: str
) -> Path:
    objects = list(objects)
    arguments = [*toolchain.flags, *toolchain.link_flags, *map(str, objects), *flags]
    # An object's name is its digest. The headers matter only to cache.fetch_or_build.
    headers = cache.get_dependencies(objects)
    key = cache.compute_digest([toolchain.identity, *arguments, *headers, *headers.values()])
    if product := cache.fetch_entry(key):
        return product
    with cache.create_scratch_directory() as directory:
        if (messages := _run_compiler(toolchain, arguments, Path(directory))) is not None:
            raise diagnostics.LinkError(
                f"linking failed:\n{diagnostics.truncate_messages(messages)}"
            )
        return cache.store_entry(key, Path(directory, _PRODUCT_NAME).read_bytes(), suffix, headers)


def _run_compiler(toolchain: Toolchain, arguments: list[str], directory: Path) -> str | None:
    """Returns the compiler's messages if it fails, and otherwise None."""
    program, *rest = toolchain.command
    command = [str(Path(program).absolute()) if os.sep in program else program, *rest]
    result = subprocess.run(
        [*command, *arguments, "-o", _PRODUCT_NAME],
        cwd=directory,
        env=os.environ | {"LC_ALL": "C"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode == 0 and Path(directory, _PRODUCT_NAME).exists():
        return None
    return result.stderr or f"{program} gave exit status {result.returncode} and no output."


def collect_includes(tree: Tree, path: str) -> dict[str, str]:
    """The files of `tree` to write for the compiler: `path` and those that it includes."""
    files, pending_paths = {}, [path]
    while pending_paths:
        if (name := pending_paths.pop()) not in files:
            files[name] = tree[name]
            pending_paths += resolve_includes(tree, name).values()
    return files
