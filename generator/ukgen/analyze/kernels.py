"""Chooses the target and CPU for a kernel, compiles it, and estimates its loops."""

from dataclasses import dataclass

from ukgen.analyze import mca
from ukgen.analyze.loops import find_innermost_loops
from ukgen.build.compiler import compile_source
from ukgen.build.toolchain import find_host_target
from ukgen.dispatch.selection import restrict_project
from ukgen.model.errors import UkgenError, format_unknown_name
from ukgen.model.kernels import Kernel, Project
from ukgen.model.machines import Target
from ukgen.render.kernels import get_unit_path
from ukgen.render.library import Renderer
from ukgen.run.platforms import HOST, Platform

NATIVE = "native"
# By LLVM's architecture, a CPU whose model has the instructions of every built-in ISA.
_DEFAULT_CPUS = {
    "x86_64": "sapphirerapids",
    "aarch64": "neoverse-v2",
    "arm": "cortex-a57",
    "riscv64": "sifive-p670",
}


@dataclass(frozen=True)
class KernelEstimate:
    name: str
    target: str
    cpu: str
    loops: list[mca.LoopEstimate]  # The innermost ones, with the main loop first.


def _get_triple(target: Target) -> str:
    options = (flag.partition("=") for flag in target.flags)
    return next((value for name, _, value in options if name == "--target"), target.name)


def _get_default_cpu(target: Target) -> str | None:
    return _DEFAULT_CPUS.get(_get_triple(target).partition("-")[0])


def _choose_target(project: Project, kernel: Kernel, cpu: str | None, name: str | None) -> Target:
    host = find_host_target(project.targets.values())
    if name is not None and name not in kernel.targets:
        raise UkgenError(f"{kernel.name} is for {', '.join(kernel.targets)}, not {name}.")
    targets = [project.targets[each] for each in ([name] if name else kernel.targets)]
    targets = sorted(filter(_get_default_cpu, targets), key=lambda target: target is not host)
    if not targets:
        raise UkgenError(f"llvm-mca models no CPU for {name or ', '.join(kernel.targets)}.")
    if cpu is None:
        return targets[0]
    cpus = {
        each: target
        for target in reversed(targets)
        for each in (*mca.list_cpus(_get_triple(target)), *[NATIVE] * (target is host))
    }
    if cpu not in cpus:
        raise UkgenError(f"{kernel.name}: {format_unknown_name('CPU', cpu, cpus)}")
    return cpus[cpu]


def estimate_kernel(
    project: Project, kernel: Kernel, cpu: str | None = None, target_name: str | None = None
) -> KernelEstimate:
    """Without `cpu`, the model is this CPU's if it runs the kernel."""
    mca.find_llvm_mca()
    target = _choose_target(project, kernel, cpu, target_name)
    tree = Renderer(restrict_project(project, [kernel])).render_library()
    platform = Platform(project, tree, HOST)
    if platform.target is not target or not platform.can_build_kernel(kernel):
        platform = Platform(project, tree, target.name)
    cpu = cpu or (NATIVE if kernel.isa.name in platform.native_isas else _get_default_cpu(target))
    assert cpu
    path = get_unit_path(kernel)
    flags, stage = platform.list_sources([kernel])[path], "-E" if kernel.is_assembly else "-S"
    assembly = compile_source(platform.toolchain, tree, path, flags, stage).read_text()
    if not (loops := find_innermost_loops(assembly)):
        return KernelEstimate(kernel.name, target.name, cpu, [])
    try:
        model_name, estimates = mca.estimate_loops(loops, _get_triple(target), cpu)
    except UkgenError as error:
        raise UkgenError(f"{kernel.name}: {error}") from None
    return KernelEstimate(kernel.name, target.name, model_name, estimates)
