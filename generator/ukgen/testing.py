"""Turns the tables in generated test files into pytest tests."""

import atexit
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from ukgen.build.toolchain import find_host_target
from ukgen.model.errors import UkgenError
from ukgen.model.kernels import Kernel
from ukgen.operator_tests.report import describe_operator_failure
from ukgen.operator_tests.suite import OperatorSuite
from ukgen.render.kernels import get_unit_path
from ukgen.run.platforms import HOST, Platform, resolve_target_names
from ukgen.verify.report import describe_failure
from ukgen.verify.schedule import plan_jobs
from ukgen.verify.verifier import DEFAULT_SEED, Job, Verifier
from ukgen.workspace import Workspace


class _Session:
    """Verifies the C in `generated/`, and builds each file on first use."""

    def __init__(self, generated: Path, seed: int | None) -> None:
        workspace = Workspace(generated)
        self.project = workspace.project
        self.drift = workspace.find_drift()
        self.kernels = {kernel.name: kernel for kernel in self.project.kernels}
        self.seed = DEFAULT_SEED if seed is None else seed
        self.verifier = Verifier(self.project, self.seed)
        atexit.register(self.verifier.close)
        self.get_platform = functools.cache(
            lambda name: Platform(self.project, workspace.tree, name)
        )
        self.get_operator_suite = functools.cache(self._create_operator_suite)
        self.get_jobs = functools.cache(self._plan_jobs)

    def _plan_jobs(self, target: str, unit: str) -> dict[Kernel, Job]:
        platform = self.get_platform(target)
        platform.require_emulator()
        kernels = [kernel for kernel in self.kernels.values() if get_unit_path(kernel) == unit]
        return plan_jobs(platform, kernels)

    def is_for_target(self, name: str, target: str) -> bool:
        if target == HOST:
            target = find_host_target(self.project.targets.values()).name
        return name not in self.kernels or target in self.kernels[name].targets

    def may_run(self, name: str, target: str) -> bool:
        """An error is left for the tests to report."""
        with suppress(UkgenError):
            if target == HOST and name in self.kernels:
                return self.kernels[name].isa.name in self.get_platform(HOST).native_isas
        return True

    def check_drift(self) -> None:
        if self.drift:
            path, *_ = *self.drift.stale, *self.drift.missing, *self.drift.orphaned
            raise UkgenError(f"generated/{path} is out of date. Run: ukgen generate")

    def _create_operator_suite(self, target: str) -> OperatorSuite:
        platform = self.get_platform(target)
        platform.require_emulator()
        return OperatorSuite(platform, list(self.project.operators.values()), self.seed)

    def run_operator(self, name: str, target: str) -> None:
        suite, operator = self.get_operator_suite(target), self.project.operators[name]
        results = [
            suite.run_variant_tests(operator, each) for each in operator.variants if suite.can_run
        ]
        if failures := [describe_operator_failure(each) for each in results if each.failure]:
            pytest.fail("\n".join(failures), pytrace=False)
        if not any(each.cases for each in results):
            pytest.skip("no kernel of this target accepts the operator's cases")

    def run_sweep(self, name: str, sweep: str, target: str) -> None:
        if not (kernel := self.kernels.get(name)):
            raise UkgenError(f"the specs have no {name}. Run: ukgen generate")
        if not (job := self.get_jobs(target, get_unit_path(kernel)).get(kernel)):
            pytest.skip(self.get_platform(target).explain_not_run(kernel.isa))
        cases, failure = self.verifier.verify(job, sweep=sweep)
        if failure:
            pytest.fail(describe_failure(name, target, failure, self.seed), pytrace=False)
        if not cases:
            pytest.skip("the kernel's `requires` excludes every case of this sweep")


_get_session = functools.cache(_Session)


def sweep_test(test_file: str, sweeps: Mapping[str, Sequence[str]]) -> Callable[..., None]:
    """A test for each kernel and sweep. The keys of `sweeps` are sweep names, separated by whitespace."""

    def test_sweep(kernel: str, sweep: str, target: str, pytestconfig: pytest.Config) -> None:
        _run_test(test_file, pytestconfig, lambda session: session.run_sweep(kernel, sweep, target))

    def list_rows(session: _Session, target: str) -> Iterable[tuple[str, ...]]:
        return (
            (kernel, sweep, target)
            for names, kernels in sweeps.items()
            for kernel in kernels
            if session.is_for_target(kernel, target)
            # One skipped test stands for all the sweeps of a kernel that cannot run.
            for sweep in names.split()[: None if session.may_run(kernel, target) else 1]
        )

    return _parametrize_test(test_sweep, test_file, ("kernel", "sweep", "target"), list_rows)


def operator_test(test_file: str, operators: Sequence[str]) -> Callable[..., None]:
    def test_operator(operator: str, target: str, pytestconfig: pytest.Config) -> None:
        _run_test(test_file, pytestconfig, lambda session: session.run_operator(operator, target))

    return _parametrize_test(
        test_operator,
        test_file,
        ("operator", "target"),
        lambda _, target: ((name, target) for name in operators),
    )


def _find_session(test_file: str, config: pytest.Config) -> _Session:
    return _get_session(Path(test_file).resolve().parent.parent, config.getoption("ukgen_seed"))


def _run_test(test_file: str, config: pytest.Config, run: Callable[[_Session], None]) -> None:
    try:
        session = _find_session(test_file, config)
        session.check_drift()
        return run(session)
    except UkgenError as error:
        message = str(error)
    pytest.fail(message, pytrace=False)


def _parametrize_test(
    test: Callable[..., None],
    test_file: str,
    names: tuple[str, ...],
    list_rows: Callable[[_Session, str], Iterable[tuple[str, ...]]],
) -> Callable[..., None]:
    """The rows depend on pytest's options, so the plugin asks for them at collection."""

    def parametrize(metafunc: pytest.Metafunc) -> None:
        try:
            session = _find_session(test_file, metafunc.config)
            targets = resolve_target_names(
                session.project, metafunc.config.getoption("ukgen_target")
            )
        except UkgenError as error:
            raise pytest.Collector.CollectError(str(error)) from None
        rows = (row for target in targets for row in list_rows(session, target))
        metafunc.parametrize(names, [pytest.param(*row, id="-".join(row)) for row in rows])

    test.ukgen_parametrize = parametrize  # type: ignore[attr-defined]
    return test
