"""Tests operators on the best ISA that each target runs."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ukgen.model.kernels import Kernel, Project
from ukgen.model.operators import Operator, OperatorVariant
from ukgen.operator_tests.cases import list_cases
from ukgen.operator_tests.checks import CaseChecker
from ukgen.operator_tests.program import (
    NoKernelError,
    OperatorFailure,
    RemoteOperator,
    link_operators,
)
from ukgen.render.operators import OperatorCode
from ukgen.run.platforms import Platform
from ukgen.run.runner import KernelCrash, Runner
from ukgen.workers import map_in_workers


@dataclass(frozen=True)
class OperatorResult:
    name: str  # The operator's, with its variant's if it has several.
    target: str
    machine: str
    kernels: tuple[str, ...]  # Those that ran.
    cases: int
    seconds: float
    failure: str | None


def format_variant_name(operator: Operator, variant: OperatorVariant) -> str:
    return operator.name if operator.is_derived else f"{operator.name}[{variant.name}]"


def select_operators(project: Project, kernels: Collection[Kernel]) -> list[Operator]:
    """The operators all of whose families are wholly among `kernels`, since dispatch links them all."""
    selected = {each.name for each in kernels}
    whole = (f for f in project.families.values() if selected >= {each.name for each in f.kernels})
    names = {contract.name for family in whole for contract in family.contracts}
    incomplete = {
        each.reshape_name for each in project.operators.values() if not each.dispatch_names <= names
    }
    return [each for each in project.operators.values() if each.reshape_name not in incomplete]


class OperatorSuite:
    def __init__(self, platform: Platform, operators: Sequence[Operator], seed: int) -> None:
        self._platform, self._operators, self._seed = platform, operators, seed
        project = platform.project
        families = {
            name
            for each in operators
            for name in OperatorCode(project, each, defines_reshape=True).family_names
        }
        self._kernels = {each.name: each for each in project.kernels if each.family in families}
        used = {each.isa for each in self._kernels.values() if platform.can_build_kernel(each)}
        isas = [isa for isa in project.isas.values() if isa in used and platform.list_machines(isa)]
        self.can_run = bool(isas)
        if isas:
            # A vector length that is known only at run time is the harder test of a schedule.
            self._isa = max(reversed(isas), key=lambda isa: isa.sizeless)
            self._machine = platform.list_machines(self._isa)[0]
            self._program = Path(link_operators(platform, operators, self._machine))

    def run_variant_tests(self, operator: Operator, variant: OperatorVariant) -> OperatorResult:
        start_time, kernel_names, failure = time.monotonic(), [], None
        runner = Runner(self._machine.command(self._program))
        try:
            for case in list_cases(self._platform.project, operator, variant, self._seed):
                checker = None
                try:
                    remote = RemoteOperator(
                        runner, self._operators.index(operator), self._isa, case.attributes
                    )
                    checker = CaseChecker(remote, operator, variant, case)
                    kernel_names.append(checker.run_checks(self._find_kernel))
                except (OperatorFailure, KernelCrash) as error:
                    # A family need not have a kernel for every target and size.
                    if isinstance(error, NoKernelError) and operator.uses_rows_schedule:
                        continue
                    failure = f"{checker.step if checker else 'create'}: {case.label}: {error}"
                    if operator.parallel_size and kernel_names:
                        failure += (
                            f". Are the blocks of `parallel: {operator.parallel_size}` independent?"
                        )
                    break
        finally:
            runner.close()
        name, seconds = format_variant_name(operator, variant), time.monotonic() - start_time
        kernels = tuple(dict.fromkeys(kernel_names))
        return OperatorResult(
            name,
            self._platform.name,
            self._machine.label,
            kernels,
            len(kernel_names) + bool(failure),
            seconds,
            failure,
        )

    def _find_kernel(self, name: str) -> tuple[Kernel, frozenset[str]]:
        """The kernel, and its traits on this machine."""
        support = self._kernels[name].isa.targets[self._platform.target.name]
        return self._kernels[name], support.traits | (
            frozenset() if self._machine.native else support.emulator_traits
        )


def run_operator_tests(
    platforms: Sequence[Platform], operators: Sequence[Operator], seed: int
) -> list[OperatorResult]:
    suites = [OperatorSuite(each, operators, seed) for each in platforms]
    jobs = [
        (suite, each, variant)
        for suite in suites
        if suite.can_run
        for each in operators
        for variant in each.variants
    ]
    results = (
        dict(
            map_in_workers(
                lambda index: jobs[index][0].run_variant_tests(*jobs[index][1:]), range(len(jobs))
            )
        )
        if jobs
        else {}
    )
    return [results[index] for index in range(len(jobs)) if results[index].cases]
