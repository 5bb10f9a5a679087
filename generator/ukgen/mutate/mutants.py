"""Builds and verifies the mutants of one kernel."""

import copy
import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from ukgen.build import compiler
from ukgen.build.diagnostics import CompileError, LinkError
from ukgen.model.errors import UkgenError
from ukgen.model.kernels import Kernel, Project
from ukgen.model.machines import Isa
from ukgen.model.tree import Tree
from ukgen.mutate.mutations import Mutation, list_mutations
from ukgen.render.kernels import KernelRenderer, get_unit_path, group_by_unit
from ukgen.render.library import FLOAT_GUARD_HEADER, Renderer
from ukgen.render.source_map import Origin, SourceMap, find_copied_origin
from ukgen.render.sources import Templates
from ukgen.run.platforms import Platform
from ukgen.verify.schedule import plan_jobs
from ukgen.verify.verifier import Failure, Verifier

type Status = Literal["killed", "survived", "identical", "invalid"]

# Debug information and bitcode would make objects with the same instructions differ. Warnings are
# expected, such as for a variable that only a dropped statement used.
_MUTANT_FLAGS = ("-g0", "-fno-lto", "-Wno-error")
_PRELUDE_PATH = "src/mutant_prelude.h"


@dataclass(frozen=True)
class MutantResult:
    kernel: str
    target: str
    mutation: Mutation
    status: Status
    failure: Failure | None
    origin: Origin
    code: str  # The lines that the mutation changes.
    mutated_code: str

    @property
    def is_verified(self) -> bool:
        return self.status in ("killed", "survived")


class MutantPlatform(Platform):
    """Compiles kernels with their primitives precompiled: parsing the intrinsics costs the most."""

    def __init__(self, project: Project, tree: Tree, name: str) -> None:
        # With flags, the host's programs are executables, which start faster than an interpreter.
        super().__init__(project, tree, name, _MUTANT_FLAGS)
        self._header_flags: dict[Isa, list[str]] = {}

    def precompile_primitives(self, isa: Isa, directory: Path) -> None:
        prelude = f'#include "{FLOAT_GUARD_HEADER}"\n#include "simd/{isa}.h"\n'
        self._header_flags[isa] = compiler.precompile_header(
            self.toolchain,
            {**self.tree, _PRELUDE_PATH: prelude},
            _PRELUDE_PATH,
            [*isa.targets[self.target.name].flags, *_MUTANT_FLAGS],
            directory,
        )

    def list_sources(self, kernels: Iterable[Kernel]) -> compiler.Sources:
        units = group_by_unit(kernels)
        sources = super().list_sources(itertools.chain(*units.values()))
        return dict(sources) | {
            path: [*sources[path], *_MUTANT_FLAGS, *self._header_flags[kernel.isa]]
            for path, (kernel, *_) in units.items()
        }

    def replace_tree(self, tree: Tree) -> Self:
        platform = copy.copy(self)
        platform.tree = tree
        return platform


@functools.lru_cache(maxsize=1)
def _create_renderers(project: Project) -> tuple[Renderer, KernelRenderer]:
    renderer = Renderer(project)
    return renderer, KernelRenderer(Templates(project), renderer.primitives)


class KernelMutator:
    """Compiles a kernel without the others of its file. Its primitives are not mutated."""

    def __init__(self, platform: MutantPlatform, kernel: Kernel, verifier: Verifier) -> None:
        self._platform, self._kernel, self._verifier = platform, kernel, verifier
        self._path = get_unit_path(kernel)
        renderer, kernel_renderer = _create_renderers(platform.project)
        self._primitives = renderer.primitives.get_header(kernel.isa).definitions
        body = kernel_renderer.render_unit([kernel])
        text = renderer.render_template("codegen/unit.c.j2", kernel=kernel, body=body)
        self._tree = {**platform.tree, self._path: text}
        self._source_map = SourceMap(platform.project, text)
        self._known_objects: set[Path] = set()  # An object's name is its digest.

    def list_mutations(self) -> list[Mutation]:
        files = compiler.collect_includes(self._tree, self._path)
        own_files = {
            path: text
            for path, text in sorted(files.items())
            if not path.startswith(("include/", "src/simd/"))
        }
        return list_mutations(own_files, self._kernel.name, self._primitives)

    def verify_original(self) -> None:
        """Must precede `verify_mutant`."""
        self._known_objects.add(self._compile_kernel(self._tree, self._platform.project))
        if failure := self._verify_tree(self._tree):
            raise UkgenError(
                f"{self._kernel.name} fails without a mutation, in case {failure.case} "
                f"({failure.arguments}): {failure.problem}\nRun: ukgen verify {self._kernel.name} "
                f"--target {self._platform.name}"
            )

    def verify_mutant(self, mutation: Mutation) -> MutantResult:
        text = self._tree[mutation.path]
        mutated_text = mutation.apply_to(text)
        status, failure = self._classify_tree({**self._tree, mutation.path: mutated_text})
        line_start = text.rfind("\n", 0, mutation.start) + 1
        line = text.count("\n", 0, line_start) + 1
        origin = (
            self._source_map.find_origin(line, mutation.start - line_start + 1)
            if mutation.path == self._path
            else find_copied_origin(self._tree, mutation.path, line)
        )
        code, mutated_code = (
            " ".join(each[line_start : each.index("\n", mutation.start + len(part))].split())
            for each, part in ((text, mutation.original), (mutated_text, mutation.replacement))
        )
        return MutantResult(
            self._kernel.name,
            self._platform.name,
            mutation,
            status,
            failure,
            origin or (self._kernel.location,),
            code,
            mutated_code,
        )

    def _classify_tree(self, tree: Tree) -> tuple[Status, Failure | None]:
        try:
            object_path = self._compile_kernel(tree)
            if object_path in self._known_objects:
                return "identical", None
            self._known_objects.add(object_path)
            failure = self._verify_tree(tree)
        except CompileError, LinkError:
            return "invalid", None
        return "killed" if failure else "survived", failure

    def _compile_kernel(self, tree: Tree, project: Project | None = None) -> Path:
        sources = self._platform.replace_tree(tree).list_sources([self._kernel])
        unit = {self._path: sources[self._path]}
        return compiler.compile_sources(self._platform.toolchain, tree, unit, project=project)[0]

    def _verify_tree(self, tree: Tree) -> Failure | None:
        job = plan_jobs(self._platform.replace_tree(tree), [self._kernel])[self._kernel]
        try:
            return self._verifier.run_job(job).failure
        finally:
            self._verifier.close()  # Stops the runners, and keeps the expected outputs.
