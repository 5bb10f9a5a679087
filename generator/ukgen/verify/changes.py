"""Computes the digests that show which kernels an edit affects."""

from collections.abc import Iterable
from pathlib import Path

from ukgen import cache
from ukgen.build.compiler import collect_includes
from ukgen.model.kernels import Kernel, Project
from ukgen.model.tree import Tree
from ukgen.render.kernels import group_by_unit


def compute_kernel_digests(
    project: Project, tree: Tree, kernels: Iterable[Kernel]
) -> dict[str, str]:
    """By kernel: a digest of its C file and headers, its contract, and its reference."""
    references = {
        name: _read_with_sibling_modules(family.reference)
        for name, family in project.families.items()
    }
    digests = {}
    for path, members in group_by_unit(kernels).items():
        unit_digest = cache.compute_digest(
            [*collect_includes(tree, path).values(), references[members[0].family]]
        )
        for kernel in members:
            properties = (
                kernel.contract,
                kernel.constants,
                kernel.requires,
                kernel.overread,
                kernel.isa.targets,
            )
            digests[kernel.name] = cache.compute_digest([unit_digest, repr(properties)])
    return digests


def _read_with_sibling_modules(reference: Path) -> bytes:
    """The reference, and each Python file in its directory that it may import."""
    text, siblings = reference.read_bytes(), set(reference.parent.glob("*.py")) - {reference}
    while imported_paths := sorted(path for path in siblings if path.stem.encode() in text):
        siblings -= set(imported_paths)
        text += b"".join(path.read_bytes() for path in imported_paths)
    return text
