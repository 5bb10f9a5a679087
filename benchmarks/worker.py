"""Runs libraries in processes of their own: some have no build for Python 3.15.

A peer's worker has the Python version in .python-version, and does not have ukgen. A worker times
each batch of calls itself, so messages are outside the measurement.
"""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, ClassVar

from benchmarks.cases import Case
from benchmarks.peers import PREFIX, CheckedEntry, Peer, Timer, load_peer

PEER_PYTHON = PREFIX / "bin/python"
_PR_SET_PDEATHSIG = 1

# In the worker, by module name: each peer, and the timer of its latest case.
_peers: dict[str, Peer] = {}
_timers: dict[str, Timer] = {}


class WorkerError(Exception):
    """An exception that a function raised in the worker."""


class Worker:
    _running: ClassVar[subprocess.Popen[bytes] | None] = None

    def __init__(self, process: subprocess.Popen[bytes], connection: Connection) -> None:
        self._process = process
        self._connection = connection

    def call[Result](self, function: Callable[..., Result], *arguments: object) -> Result:
        """Calls a module-level function in the worker."""
        self._stop_other_worker()
        try:
            self._connection.send((function, arguments))
            reply: tuple[Result, str] = self._connection.recv()
        except EOFError, ConnectionError:
            raise ChildProcessError(f"the worker exited in {function.__name__}.") from None
        result, error = reply
        if error:
            raise WorkerError(error)
        return result

    def _stop_other_worker(self) -> None:
        """An idle thread pool spins, which would take a CPU from the library that is timed next."""
        if Worker._running is not self._process:
            if Worker._running:
                Worker._running.send_signal(signal.SIGSTOP)
            Worker._running = self._process
            self._process.send_signal(signal.SIGCONT)

    def load_peer(self, module_name: str) -> Peer:
        def prepare_entry(case: Case) -> CheckedEntry | None:
            if (reply := self.call(_prepare_entry, module_name, case)) is None:
                return None
            return CheckedEntry(reply[0], partial(self.call, _time_entry, module_name), reply[1])

        return Peer(self.call(_load_peer, module_name), prepare_entry)


@contextmanager
def start_worker(
    python: Path = PEER_PYTHON,
    environment: Mapping[str, str] | None = None,
    cpus: Collection[int] = (),
) -> Iterator[Worker]:
    """The worker inherits this process's environment, and its CPU affinity unless `cpus` is given."""
    parent_end, child_end = multiprocessing.Pipe()
    with child_end:
        process = subprocess.Popen(
            [python, "-E", "-s", "-m", __name__, str(child_end.fileno())],
            cwd=Path(__file__).parent.parent,
            env={**os.environ, **(environment or {})},
            pass_fds=[child_end.fileno()],
            preexec_fn=partial(os.sched_setaffinity, 0, cpus) if cpus else None,
        )
    with process, parent_end:
        try:
            yield Worker(process, parent_end)
        finally:
            process.send_signal(signal.SIGCONT)


def _load_peer(module_name: str) -> str:
    _peers[module_name] = load_peer(module_name)
    return _peers[module_name].version


def _prepare_entry(module_name: str, case: Case) -> tuple[Case, bool] | None:
    if (entry := _peers[module_name].prepare_entry(case)) is None:
        return None
    _timers[module_name] = entry.timer
    return entry.case, entry.is_correct


def _time_entry(module_name: str, repeat_count: int) -> float:
    return _timers[module_name](repeat_count)


def serve_requests(connection: Connection) -> None:
    # A stopped process would not notice that its parent has exited.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        reply: tuple[Any, str]
        try:
            reply = function(*arguments), ""
        except Exception as error:
            reply = None, "".join(traceback.format_exception_only(error)).strip()
        connection.send(reply)


if __name__ == "__main__":
    serve_requests(Connection(int(sys.argv[1])))
