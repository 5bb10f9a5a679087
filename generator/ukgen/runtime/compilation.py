"""Compiles a project's operators for this CPU. Imported only when the cache lacks a product."""

import copy
import functools
import io
import pickle
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path

import cffi

from ukgen import cache
from ukgen.build import compiler
from ukgen.build.toolchain import find_host_target
from ukgen.dispatch.ranking import cap_isas
from ukgen.dispatch.selection import find_reachable_kernels, restrict_to_operator
from ukgen.model.elements import ELEMENTS
from ukgen.model.graph import Graph, Input, Node, Output
from ukgen.model.kernels import Kernel, Project
from ukgen.model.operators import Binding
from ukgen.render.library import Renderer
from ukgen.run.host import detect_isas
from ukgen.run.platforms import HOST, Platform
from ukgen.spec.family_operators import derive_operator, pass_scalars_as_tensors
from ukgen.spec.operators import derive_family_operators
from ukgen.spec.project import ProjectReader, read_traced_project
from ukgen.trace.lowering import lower_graph

_LINK_FLAGS = ("-shared", "-pthread", "-Wl,-Bsymbolic")
_BRIDGE_SOURCES = ("runtime/python.c", "runtime/threads.c")


class ProjectCompiler:
    def __init__(self, project: Project, unavailable: Mapping[str, str]) -> None:
        self._project, self._unavailable = project, unavailable

    def build_binding(self) -> Path:
        # A cffi module loads far faster than C declarations parse.
        ffi, module = cffi.FFI(), io.StringIO()
        ffi.cdef(Renderer(self._project).render_declarations())
        ffi.set_source("declarations", None)
        with redirect_stdout(io.StringIO()):
            ffi.emit_python_code(module)  # type: ignore[arg-type]
        operators = tuple(
            copy.replace(each, reference=None, tests=())
            for each in self._project.operators.values()
        )
        data = pickle.dumps(
            Binding(self._project.prefix, operators, self._unavailable, module.getvalue())
        )
        return cache.store_entry(cache.compute_digest([data]), data, ".pickle")

    def build_library(self, operator_name: str, variant_name: str) -> Path:
        operator = self._project.operators[operator_name]
        variant = next(each for each in operator.variants if each.name == variant_name)
        kernels = [
            each for each in self._host_kernels if each.contract.name in variant.kernels.values()
        ]
        return _link_project(restrict_to_operator(self._project, operator, kernels), kernels)

    def build_whole_library(self) -> Path:
        """The bridge and every operator, for any CPU of this target."""
        target = find_host_target(self._project.targets.values()).name
        kernels = [each for each in self._project.kernels if target in each.targets]
        return _link_project(copy.replace(self._project, sources=_BRIDGE_SOURCES), kernels, "-s")

    def link_sources(self, names: tuple[str, ...]) -> Path:
        """A library of only these files of templates/."""
        operator = next(iter(self._project.operators.values()))
        project = copy.replace(restrict_to_operator(self._project, operator, []), sources=names)
        platform = Platform(project, Renderer(project).render_library(), HOST)
        return _link_library(platform, {f"src/{name}": () for name in names})

    @functools.cached_property
    def _host_kernels(self) -> list[Kernel]:
        """Those that dispatch can select on this CPU."""
        empty = copy.replace(self._project, families={}, operators={}, sources=(), header_parts=())
        isas = cap_isas(self._project, detect_isas(empty, Renderer(empty).render_library()))
        return find_reachable_kernels(self._project, isas)


class TracedCompiler(ProjectCompiler):
    """For a project that has only the family of one graph."""

    def __init__(self, graph: Graph) -> None:
        project = read_traced_project(lower_graph(graph))
        (family,) = project.families.values()
        operator = pass_scalars_as_tensors(derive_operator(family, family.contracts[0], None))
        super().__init__(copy.replace(project, operators={operator.name: operator}), {})

    def find_host_kernel(self) -> tuple[Kernel, frozenset[str]]:
        """The kernel that dispatch selects for long rows, and its ISA's traits."""
        kernel, target = self._host_kernels[-1], find_host_target(self._project.targets.values())
        return kernel, kernel.isa.targets[target.name].traits


def build_bridge() -> Path:
    # The runtime's headers are rendered only with an operator, and any will do.
    array = Input("x", ELEMENTS["f32"])
    graph = Graph(
        (Node("array", (), "x"),), (array,), (), (Output("output", array.type, 0, False),)
    )
    return get_traced_compiler(graph).link_sources(_BRIDGE_SOURCES)


def _link_project(project: Project, kernels: list[Kernel], *flags: str) -> Path:
    platform = Platform(project, Renderer(project).render_library(), HOST)
    sources = {path: () for path in platform.tree if path.endswith(".c")}
    return _link_library(platform, sources | dict(platform.list_sources(kernels)), *flags)


def _link_library(platform: Platform, sources: compiler.Sources, *flags: str) -> Path:
    toolchain = platform.toolchain
    objects = compiler.compile_sources(toolchain, platform.tree, sources, project=platform.project)
    return compiler.link_objects(toolchain, objects, (*_LINK_FLAGS, *flags), ".so")


@functools.lru_cache(maxsize=8)
def get_compiler(root: Path, _version: tuple[str, ...]) -> ProjectCompiler:
    project, failures = ProjectReader(root).read_valid_families()
    unavailable = {name: str(error) for name, error in failures.items()}
    operators = dict(project.operators)
    # Python also offers each family that is only part of some operator in C.
    for family in project.families.values():
        derived, reasons = derive_family_operators(family, project.prefix)
        operators |= {name: each for name, each in derived.items() if name not in operators}
        unavailable |= reasons
    return ProjectCompiler(copy.replace(project, operators=operators), unavailable)


get_traced_compiler = functools.lru_cache(maxsize=8)(TracedCompiler)
