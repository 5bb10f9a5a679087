"""The child processes behind a Runner. Each is run as: PROGRAM ARENA_FD CHANNEL_FD."""

import os
import resource
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from ukgen.model import arena


def initialize_server() -> tuple[str, int, int]:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    return sys.argv[1], int(sys.argv[2]), int(sys.argv[3])


def serve_requests(call: Callable[[], tuple[int, int]], memory: int, channel: int) -> NoReturn:
    """The harness's loop, for programs that have no operating system under them."""
    os.write(channel, arena.REPLY.pack(arena.RETURNED, 0))
    while os.read(channel, 1):
        _, seconds = arena.REQUEST.unpack(os.pread(memory, arena.REQUEST.size, 0))
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        os.write(channel, arena.REPLY.pack(*call()))
    os._exit(0)
