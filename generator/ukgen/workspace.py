"""The project that a command or a test session works on, and its generated/ directory."""

from functools import cached_property
from pathlib import Path

from ukgen import cache, sync
from ukgen.model.layout import BUILT_IN, find_root
from ukgen.model.tree import Tree

# Importing Jinja and pydantic takes longer than all else in a `generate` with nothing to do.
lazy from ukgen.model.kernels import Project
lazy from ukgen.render.library import Renderer
lazy from ukgen.spec.project import ProjectReader


class Workspace:
    """The nearest project upward or, with none, the built-in library generated into the cache."""

    def __init__(self, start: Path = Path()) -> None:
        project_root = find_root(start.resolve())
        self.in_project = project_root is not None
        self.root = project_root or BUILT_IN

    @cached_property
    def generated(self) -> Path:
        if self.in_project:
            return self.root / "generated"
        return cache.get_directory("generated", writable=False)

    @cached_property
    def fingerprint(self) -> str:
        return cache.compute_fingerprint(self.root)

    @cached_property
    def reader(self) -> ProjectReader:
        return ProjectReader(self.root)

    @cached_property
    def project(self) -> Project:
        return self.reader.read()

    @cached_property
    def tree(self) -> Tree:
        manifest = sync.load_manifest(self.fingerprint)
        if manifest and not sync.find_drift(self.generated, manifest):
            return {path: (self.generated / path).read_text("utf-8") for path in manifest}
        tree = Renderer(self.project).render_all()
        # If an input changed during rendering, the tree does not belong to this fingerprint.
        if cache.compute_fingerprint(self.root) == self.fingerprint:
            sync.save_manifest(self.fingerprint, tree)
        return tree

    def find_drift(self) -> sync.Drift:
        digests = sync.load_manifest(self.fingerprint) or sync.compute_digests(self.tree)
        return sync.find_drift(self.generated, digests)

    def generate(self) -> sync.Drift:
        drift = self.find_drift()
        return sync.write_tree(self.generated, self.tree) if drift else drift
