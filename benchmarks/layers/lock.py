"""The --lock option, which keeps other jobs off a shared machine during timing loops."""

import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import click

type LockFactory = Callable[[], AbstractContextManager[object]]


@contextmanager
def _hold_lock(command: str) -> Iterator[None]:
    """Runs `command cat` for the duration of the block, which starts once cat echoes a line."""
    arguments = [*shlex.split(command), "cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(arguments, stdin=pipe, stdout=pipe, bufsize=0) as process:
        assert process.stdin and process.stdout
        process.stdin.write(b"\n")
        process.stdout.readline()
        yield
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)


lock_option = click.option(
    "--lock",
    "hold_lock",
    callback=lambda _context, _parameter, command: (
        partial(_hold_lock, command) if command else nullcontext
    ),
    help="A command prefix, such as 'flock FILE', that is held around timing loops.",
)
