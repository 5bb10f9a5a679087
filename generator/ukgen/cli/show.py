import re

import click

from ukgen.build.compiler import compile_source
from ukgen.cli.workspace import Workspace
from ukgen.dispatch.selection import explain_dispatch, restrict_project
from ukgen.model.errors import UkgenError
from ukgen.render import ctext
from ukgen.render.kernels import get_unit_path
from ukgen.render.library import Renderer
from ukgen.run.platforms import HOST, Platform, resolve_target_names
from ukgen.sweep import Sweeps


@click.command("show")
@click.argument("name", metavar="KERNEL")
@click.option("--asm", is_flag=True, help="Print its assembly in place of its C.")
@click.option(
    "--target", help="Print its assembly for this target, not the first that has its ISA."
)
def command(name: str, asm: bool, target: str | None) -> None:
    """Print one kernel's C, with its origin, conditions and sweeps."""
    project = Workspace().project
    kernel, *others = project.select((name,))
    if others:
        names = "\n  ".join(each.name for each in (kernel, *others[:9]))
        raise UkgenError(f'"{name}" matches {len(others) + 1} kernels, among them:\n  {names}')
    tree, path = (
        Renderer(restrict_project(project, [kernel])).render_library(),
        get_unit_path(kernel),
    )
    if asm or target:
        for each in resolve_target_names(project, [target]) if target else (HOST, *kernel.targets):
            if (platform := Platform(project, tree, each)).can_build_kernel(kernel):
                flags = [*platform.list_sources([kernel])[path], "-fno-asynchronous-unwind-tables"]
                stage = "-E" if kernel.is_assembly else "-S"
                flags += ["-P"] * kernel.is_assembly
                text = compile_source(platform.toolchain, tree, path, flags, stage).read_text()
                click.echo(
                    re.sub(r"^\s+\.(cfi|p2align|file|ident).*\n", "", text, flags=re.M), nl=False
                )
                return
        if kernel.target:
            raise UkgenError(f"{kernel.name} is for {kernel.target} only.")
        raise UkgenError(f"{target} does not have {kernel.isa}.")
    sentences = [f"{kernel.name}, from {kernel.location}. {kernel.contract.doc}"]
    sentences += (f"Requires {condition.text}." for condition in kernel.requires)
    sentences += explain_dispatch(project.families[kernel.family], kernel)
    sentences.append(f"Sweeps: {' '.join(Sweeps(kernel, kernel.isa.vector_bytes).names)}")
    click.echo("\n".join(ctext.format_comment(sentence, "    ") for sentence in sentences))
    click.echo(tree[path].partition("\n")[2], nl=False)
