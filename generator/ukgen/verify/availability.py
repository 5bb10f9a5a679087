"""Which of the selected kernels a run covers: by platform, and by shard."""

from ukgen.model.kernels import Kernel
from ukgen.render.kernels import get_unit_path
from ukgen.run.platforms import Platform
from ukgen.verify.isolation import KernelsByPlatform


def format_not_built_reason(kernel: Kernel, platforms: list[Platform]) -> str:
    if any(platform.target.name in kernel.targets for platform in platforms):
        return f"the host compiler cannot build {kernel.isa}"
    return f"{kernel.name if kernel.target else kernel.isa} needs --target {kernel.targets[0]}"


def find_kernels_not_run(kernels: list[Kernel], platforms: list[Platform]) -> dict[str, str]:
    """A kernel that the host cannot run still counts as run if the same target emulates it."""
    reasons = {}
    for kernel in kernels:
        isa = kernel.isa
        candidates = [platform for platform in platforms if platform.target.name in kernel.targets]
        covered_targets = {
            p.target.name for p in candidates if p.can_build(isa) and p.list_machines(isa)
        }
        for platform in candidates:
            if platform.target.name not in covered_targets:
                reasons[kernel.name] = (
                    platform.explain_not_run(isa)
                    if platform.can_build(isa)
                    else format_not_built_reason(kernel, [platform])
                )
    return reasons


def has_runnable_kernel(work: KernelsByPlatform) -> bool:
    return any(
        platform.list_machines(kernel.isa) for platform, kernels in work for kernel in kernels
    )


def select_shard(work: KernelsByPlatform, shard_index: int, shard_count: int) -> KernelsByPlatform:
    """Assigns whole C files round-robin, so that no two shards compile the same file."""
    shard_indices: dict[tuple[str, str], int] = {}

    def is_in_shard(platform: Platform, kernel: Kernel) -> bool:
        unit = platform.name, get_unit_path(kernel)
        return shard_indices.setdefault(unit, len(shard_indices) % shard_count) == shard_index

    return [(each, [k for k in kernels if is_in_shard(each, k)]) for each, kernels in work]
