import itertools
from dataclasses import asdict

import click

from ukgen.analyze.kernels import KernelEstimate, estimate_kernel
from ukgen.analyze.mca import LoopEstimate
from ukgen.cli import terminal
from ukgen.cli.workspace import Workspace, json_option

_HEADER = ["cycles", "instructions", "spills", "reloads", "bottleneck", "most frequent"]


@click.command("analyze")
@click.argument("patterns", nargs=-1, required=True, metavar="KERNEL...")
@click.option("--cpu", help="The CPU, by LLVM's name: znver3, cortex-a76, sifive-x280.")
@click.option("--target", help="The target, if the kernel has several.")
@click.option("--asm", is_flag=True, help="Also print the assembly of each main loop.")
@json_option
def command(
    patterns: tuple[str, ...], cpu: str | None, target: str | None, asm: bool, as_json: bool
) -> None:
    """Estimate the cycles per iteration of kernels' inner loops, with llvm-mca.

    A pattern compares the main loops of several kernels. The estimate ignores caches.
    """
    project = Workspace().project
    estimates = [estimate_kernel(project, each, cpu, target) for each in project.select(patterns)]
    if as_json:
        terminal.print_json({"is_estimate": True, "kernels": list(map(asdict, estimates))})
        return
    if len(estimates) == 1 and estimates[0].loops:
        (estimate,) = estimates
        click.echo(f"{estimate.name}, for {estimate.target} on {estimate.cpu}")
        rows = ([loop.label, *_format_loop(loop)] for loop in estimate.loops)
        terminal.print_table(["loop", *_HEADER], rows)
    else:
        terminal.print_table(["kernel", "CPU", *_HEADER], map(_format_main_loop, estimates))
    click.echo("\nCycles are an estimate for one iteration, with all data in the L1 cache.")
    for estimate in estimates:
        if asm and estimate.loops:
            click.echo("\n  ".join((f"\n{estimate.name}:", *estimate.loops[0].assembly)))


def _format_loop(loop: LoopEstimate) -> list[str]:
    frequent = itertools.islice(loop.instruction_counts.items(), 2)
    return [
        f"{loop.cycles_per_iteration:.1f}",
        *map(str, (len(loop.assembly), loop.spills, loop.reloads, loop.bottleneck)),
        ", ".join(f"{count} {mnemonic}" for mnemonic, count in frequent),
    ]


def _format_main_loop(estimate: KernelEstimate) -> list[str]:
    cells = _format_loop(estimate.loops[0]) if estimate.loops else [*"-----", "it has no loop"]
    return [estimate.name, estimate.cpu, *cells]
