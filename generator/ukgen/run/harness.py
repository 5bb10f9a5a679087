"""Renders the C files that are linked with kernels to call them."""

from collections.abc import Sequence

from cachetools import LRUCache, cached

from ukgen.model import arena
from ukgen.model.kernels import Kernel, Project
from ukgen.render.library import Renderer
from ukgen.run.abi import ABIS, RegisterFile

_get_renderer = cached(LRUCache(1))(Renderer)


def render_harness(
    project: Project,
    kernels: Sequence[Kernel],
    sizeless_isas: Sequence[str],
    *,
    hosted: bool,
    extra_entries: Sequence[str] = (),
) -> dict[str, str]:
    """The text of each file, by path.

    The entries are the kernels, the ISAs' vector lengths, the description, and `extra_entries`:
    external functions `uint64_t NAME(uintptr_t arena, const uint64_t* arguments)`.
    """
    harness = _get_renderer(project).render_template(
        "codegen/harness.c.j2",
        kernels=kernels,
        sizeless=sizeless_isas,
        hosted=hosted,
        arena=arena,
        abis=ABIS,
        extra_entries=extra_entries,
    )
    return {"harness.c": harness, "trampoline.c": _render_trampolines(project)}


@cached(LRUCache(1))
def _render_trampolines(project: Project) -> str:
    renderer, trampolines = _get_renderer(project), []
    for abi in ABIS:
        assembly = renderer.render_template(
            f"codegen/trampoline/{abi.name}.s.j2", abi=abi, file=RegisterFile
        )
        trampolines.append((abi, list(filter(None, map(str.strip, assembly.splitlines())))))
    return renderer.render_template("codegen/trampoline.c.j2", trampolines=trampolines)
