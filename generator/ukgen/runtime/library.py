"""Loads a project's compiled operators, from the cache if they are there."""

import ctypes
import functools
import os
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
lazy import ml_dtypes

from ukgen.model.errors import MissingToolError, UkgenError
from ukgen.model.layout import BUILT_IN, PREBUILT
from ukgen.model.operators import Binding, Operator, OperatorVariant
lazy from ukgen import cache
lazy from ukgen.build.toolchain import find_host_toolchain
lazy from ukgen.runtime import compilation

MAX_THREADS = 1024
_OUT_OF_MEMORY = 4


def check_status(status: int) -> bool:
    if status == _OUT_OF_MEMORY:
        raise MemoryError
    return status == 0


class CompiledProject:
    """A project as it was when loaded. Each variant compiles at first use, with this CPU's kernels."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.fingerprint = cache.compute_fingerprint(root)

    @functools.cached_property
    def key(self) -> list[str]:
        """What a product depends on, besides the compiler."""
        # The CPU's features tell apart machines that share a cache.
        with Path("/proc/cpuinfo").open() as lines:
            cpu = next(
                (line for line in lines if line.startswith(("flags", "Features", "isa"))), ""
            )
        settings = (os.environ.get(name, "") for name in ("CFLAGS", "UKGEN_MAX_ISA"))
        return [self.fingerprint, cpu, *settings]

    @functools.cached_property
    def binding(self) -> Binding:
        binding: Binding = pickle.loads(self.locate_binding().read_bytes())
        return binding

    @functools.cached_property
    def ffi(self) -> Any:
        module: dict[str, Any] = {}
        exec(self.binding.cffi_module, module)
        return module["ffi"]

    @functools.cached_property
    def variants(self) -> list[CompiledVariant]:
        operators = self.binding.operators
        return [CompiledVariant(self, each, v) for each in operators for v in each.variants]

    def get_compiler(self) -> compilation.ProjectCompiler:
        return compilation.get_compiler(self.root, tuple(self.key))

    def build(self, name: str, run_step: Callable[[], Path]) -> Path:
        def build_product() -> Path:
            product = run_step()
            if cache.compute_fingerprint(self.root) != self.fingerprint:
                raise UkgenError(
                    f"the project in {self.root} has changed since it was loaded. Load it again."
                )
            return product

        any_compiler_key = cache.compute_digest([*self.key, name])
        try:
            toolchain = find_host_toolchain()
        except MissingToolError:
            # The compiler's headers may have gone with it.
            if product := cache.fetch_entry(any_compiler_key, allows_missing_files=True):
                return product
            raise
        key = cache.compute_digest([any_compiler_key, toolchain.identity])
        return cache.fetch_or_build(key, build_product, any_compiler_key)

    def locate_library(self, operator_name: str, variant_name: str) -> Path:
        return self.build(
            f"{operator_name} {variant_name}",
            lambda: self.get_compiler().build_library(operator_name, variant_name),
        )

    def locate_binding(self) -> Path:
        return self.build("binding", lambda: self.get_compiler().build_binding())

    def locate_bridge(self) -> Path:
        return self.build("bridge", lambda: compilation.build_bridge())

    def find_variants(self, function: str) -> list[CompiledVariant]:
        """Those of an operator spec take precedence over a family of the same name."""
        found = [each for each in self.variants if each.model.function == function]
        return [each for each in found if not each.operator.is_derived] or found


class PrebuiltProject(CompiledProject):
    """The built-in project of a wheel. One library holds every ISA's kernels, and the bridge."""

    def __init__(self) -> None:
        self.root = BUILT_IN

    @functools.cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        return cache.compute_fingerprint(self.root)

    def locate_library(self, operator_name: str, variant_name: str) -> Path:
        return self.locate_bridge()

    def locate_binding(self) -> Path:
        return PREBUILT / "binding.pickle"

    def locate_bridge(self) -> Path:
        return PREBUILT / "library.so"


class CompiledVariant:
    """The C functions of one operator, linked with one variant's kernels at first use."""

    def __init__(
        self, project: CompiledProject, operator: Operator, model: OperatorVariant
    ) -> None:
        self._project, self._ffi, self.operator, self.model = project, project.ffi, operator, model

    @functools.cached_property
    def library_path(self) -> Path:
        return self._project.locate_library(self.operator.name, self.model.name)

    @functools.cached_property
    def _library(self) -> Any:
        # Operators and running calls may outlive every reference to the library, at exit too.
        return self._ffi.dlopen(str(self.library_path), os.RTLD_NOW | os.RTLD_NODELETE)

    @functools.cached_property
    def dtypes(self) -> list[np.dtype[Any]]:
        # numpy knows the name bfloat16 only once ml_dtypes is imported.
        names = (self.model.dtypes[each.name] for each in self.operator.tensors)
        return [np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name) for name in names]

    @functools.cached_property
    def run_address(self) -> int:
        return self.get_address(self.get_function("run_with_tensors"))

    def get_function(self, name: str) -> Any:
        return getattr(self._library, f"{self._project.binding.prefix}_{name}")

    def get_address(self, pointer: Any) -> int:
        return int(self._ffi.cast("uintptr_t", pointer))

    def get_kernel_name(self, handle: Any) -> str:
        return str(self._ffi.string(self.get_function("kernel_name")(handle)), "ascii")

    def convert_argument(self, value: Any) -> Any:
        """A sequence holds the fields of a struct that C takes by pointer."""
        if isinstance(value, np.ndarray):
            return self._ffi.cast("void*", value.ctypes.data)
        return (
            self._ffi.NULL
            if value is None
            else [value]
            if isinstance(value, list | tuple)
            else value
        )

    def create_operator(self, function: str, *arguments: Any) -> Any:
        """A C operator that deletes itself, from a create function or clone. None if C refuses."""
        handle = self._ffi.new(f"{self._project.binding.prefix}_operator**")
        status = self.get_function(function)(*map(self.convert_argument, arguments), handle)
        return (
            self._ffi.gc(handle[0], self.get_function("delete")) if check_status(status) else None
        )

    def reshape_operator(self, handle: Any, sizes: Sequence[int], thread_count: int) -> int | None:
        """The workspace's bytes, or None if C refuses. A stride of 0 means dense."""
        workspace_bytes = ctypes.c_size_t()
        status = load_bridge().uk_reshape_any(
            ctypes.c_void_p(self.get_address(handle)),
            (ctypes.c_size_t * len(sizes))(*sizes),
            ctypes.c_size_t(thread_count),
            ctypes.byref(workspace_bytes),
        )
        return workspace_bytes.value if check_status(status) else None


@functools.cache
def load_built_in_project() -> CompiledProject:
    return PrebuiltProject() if PREBUILT.is_dir() else CompiledProject(BUILT_IN)


@functools.cache
def load_bridge() -> ctypes.CDLL:
    """templates/runtime/python.c and the thread pool, which all projects share."""
    bridge = ctypes.CDLL(load_built_in_project().locate_bridge())
    numpy_fields = (ctypes.c_size_t * 4).in_dll(bridge, "uk_numpy")
    numpy_fields[:] = [
        id(np.ndarray),
        id(np.dtype),
        id(np.floating),
        object.__basicsize__,
    ]
    return bridge


def create_c_function(context: tuple[Any, ...]) -> Callable[..., Any]:
    prototype = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    method = ctypes.addressof(ctypes.c_char.in_dll(load_bridge(), "uk_method"))
    function: Callable[..., Any] = prototype(("PyCFunction_NewEx", ctypes.pythonapi))(
        method, context, None
    )
    return function


def get_thread_pool(thread_count: int) -> int:
    """The address of a pool of at least that size, or 0 for one thread."""
    return _create_thread_pool(1 << (thread_count - 1).bit_length()) if thread_count > 1 else 0


@functools.cache
def _create_thread_pool(size: int) -> int:
    """Pools last as long as the process. Their sizes double, so all are under twice the largest."""
    pool = ctypes.c_void_p()
    check_status(load_bridge().uk_create_thread_pool(ctypes.c_size_t(size), ctypes.byref(pool)))
    return pool.value or 0
