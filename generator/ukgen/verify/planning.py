"""Plans each kernel's cases, and rejects specs whose cases cannot run."""

from cachetools import LRUCache

from ukgen.dispatch.rules import can_shadow
from ukgen.model import arena
from ukgen.model.errors import UkgenError
from ukgen.model.kernels import Kernel, Project
from ukgen.sweep import CasePlan, Sweeps


class CasePlanner:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._plans: LRUCache[object, CasePlan] = LRUCache(32)
        self._nonempty_sweeps: set[tuple[str, str]] = set()

    def get_plan(self, kernel: Kernel, vector_bytes: int) -> CasePlan:
        family = self._project.families[kernel.family]
        rules = [rule for rule in family.rules if can_shadow(rule.kernel, kernel)]
        while rules and rules[-1].kernel is not kernel:
            rules.pop()
        key = (
            kernel.contract,
            kernel.requires,
            *kernel.evaluate_constants(vector_bytes).items(),
            *((rule.kernel is kernel, rule.conditions) for rule in rules),
        )
        if (plan := self._plans.get(key)) is None:
            plan = Sweeps(kernel, vector_bytes, rules).plan_cases()
            _check_limits(kernel, plan)
            self._check_empty_sweeps(kernel, plan)
            self._plans[key] = plan
        return plan

    def _check_empty_sweeps(self, kernel: Kernel, plan: CasePlan) -> None:
        """A kernel's constraints may rule out a listed sweep only if another kernel runs it."""
        family = self._project.families[kernel.family]
        if not family.rules and kernel.contract.dispatched and not kernel.overread:
            return  # `tune` verifies its candidates without the family's other kernels and rules.
        for name, location in plan.empty_sweeps.items():
            is_inherited = location.file not in (family.location.file, kernel.location.file)
            if is_inherited or (family.name, name) in self._nonempty_sweeps:
                continue
            if not any(Sweeps(k, k.isa.vector_bytes).has_cases(name) for k in family.kernels):
                raise location.make_error(
                    f"the sweep {name} has no case: `requires`, `min` or `max` rules out its "
                    f"values for every kernel of {family.name}. Change the values, or remove it."
                )
            self._nonempty_sweeps.add((family.name, name))


def _check_limits(kernel: Kernel, plan: CasePlan) -> None:
    if not plan.points:
        raise kernel.location.make_error(f"no test case meets all that {kernel.name} requires.")
    contract = kernel.contract
    pointer_count = sum(argument.name not in contract.scalars for argument in contract.arguments)
    pointer_count += sum(buffer.indirect for buffer in contract.buffers.values())
    if len(contract.arguments) > arena.MAX_ARGUMENTS or pointer_count >= arena.SLOTS:
        raise kernel.location.make_error(
            f"a kernel may take {arena.MAX_ARGUMENTS} arguments, {arena.SLOTS - 1} of them pointers. "
            "An indirect buffer counts as two pointers."
        )
    for point in (each for each in plan.points if each.size > arena.MAX_BUFFER_BYTES):
        for name, layout in point.layouts.items():
            if layout.bytes > arena.MAX_BUFFER_BYTES:
                raise UkgenError(
                    f"{kernel.location}: the sweep {point.sweep} of {kernel.name} needs {layout.bytes} "
                    f"bytes for `{name}`; the limit is {arena.MAX_BUFFER_BYTES}."
                )
