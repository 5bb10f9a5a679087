"""Replays one case, to save its arrays or to stop in its kernel under gdb."""

import signal
import tempfile
from contextlib import closing, suppress
from copy import replace
from pathlib import Path

from ukgen import sync
from ukgen.reference import Array
from ukgen.run.checked_call import CheckedCaller
from ukgen.run.debugger import attach_debugger
from ukgen.run.platforms import Platform
from ukgen.run.runner import KernelCrash
from ukgen.verify import dump
from ukgen.verify.data import make_case
from ukgen.verify.execution import CallContext, CaseExecution
from ukgen.verify.planning import CasePlanner
from ukgen.verify.references import Reference
from ukgen.verify.schedule import Result, plan_jobs

_DUMP_TIMEOUT_SECONDS = 10


class CaseReplay:
    """On the machine where the case failed, or else on the kernel's first."""

    def __init__(self, platform: Platform, result: Result, case_index: int, seed: int) -> None:
        self._platform, self._result, self._case_index, self._seed = (
            platform,
            result,
            case_index,
            seed,
        )
        kernel = self._kernel = result.kernel
        job = plan_jobs(platform, [kernel])[kernel]
        self._machine_index = result.machines.index(result.failure.machine) if result.failure else 0
        self._machine, self._program = job.runs[self._machine_index]
        caller = CheckedCaller(self._machine, self._program)
        with closing(caller.runner):
            plan = CasePlanner(platform.project).get_plan(kernel, caller.get_vector_bytes(kernel))
        self._point = point = plan.points[case_index]
        reference = Reference(platform.project.families[kernel.family].reference)
        self._case = make_case(kernel, point, reference, seed, job.get_traits(self._machine))
        self._execution = CaseExecution(kernel.contract, point, self._case, reference)

    def write_dump(self, directory: Path) -> None:
        timeout = _DUMP_TIMEOUT_SECONDS + self._point.size // 50_000
        outputs = self._run_case(CheckedCaller(self._machine, self._program), timeout)
        arrays: dict[str, Array] = {}
        for name, buffer in self._kernel.contract.buffers.items():
            if buffer.is_input:
                arrays.update(dump.list_input_arrays(name, getattr(self._case, name)))
        for name, expected in self._execution.expected.items():
            arrays.update(dump.list_output_arrays(name, expected, outputs.get(name)))
        # JSON has no infinity or NaN.
        scalars = {k: str(v) if v - v != 0 else v for k, v in self._point.scalars.items()}
        description = {
            "kernel": self._kernel.name,
            "machine": self._machine.label,
            "seed": self._seed,
            "case": self._case_index,
            "scalars": scalars,
            "problem": self._result.failure and self._result.failure.problem,
        }
        dump.write_dump(directory, arrays, description)

    def run_debugger(self) -> None:
        """Returns when gdb exits."""
        platform = self._platform
        debug_platform = Platform(platform.project, platform.tree, platform.name, ["-g"])
        debug_platform.toolchain = replace(
            platform.toolchain, flags=(*platform.toolchain.flags, "-g")
        )
        machine = debug_platform.list_machines(self._kernel.isa)[self._machine_index]
        with tempfile.TemporaryDirectory() as directory:
            machine = attach_debugger(machine, self._kernel.name, Path(directory))
            program = debug_platform.link([self._kernel], machine.server)
            sync.write_tree(Path(directory), platform.tree)
            handler = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for gdb.
            try:
                with suppress(KernelCrash):  # The user may quit at any point.
                    self._run_case(CheckedCaller(machine, program, is_interactive=True), 0)
            finally:
                signal.signal(signal.SIGINT, handler)

    def _run_case(self, caller: CheckedCaller, timeout_seconds: int) -> dict[str, Array]:
        """The outputs of the failing call, or else of the last. A timeout of 0 is none."""
        outputs: dict[str, Array] = {}
        with closing(caller.runner):
            context = CallContext(
                self._kernel, caller, self._platform.target.pointer_size, self._seed
            )
            self._execution.run(context, self._point, self._case_index, timeout_seconds, outputs)
        return outputs
