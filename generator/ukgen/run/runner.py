"""A child process that calls kernels on a shared arena, so that a crash does not end the caller."""

import ctypes
import mmap
import os
import signal
import socket
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from ukgen.model import arena
from ukgen.model.errors import UkgenError

# The child's own timer counts CPU time. This one only catches a kernel that sleeps.
WALL_TIMEOUT_SECONDS = 120
_MFD_CLOEXEC = 1
_SIGNAL_MESSAGES = {
    signal.SIGILL: "ran an illegal instruction",
    signal.SIGVTALRM: "did not return in time; is a loop endless?",
}


def _create_memory_file() -> int:
    # Pythons built for old C libraries, as conda's are, have no os.memfd_create.
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"ukgen-arena", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class KernelCrash(Exception):
    def __init__(self, reason: str, address: int | None = None) -> None:
        super().__init__(reason)
        self.address = address  # Of a fault, from the arena's start.


class Runner:
    def __init__(self, command: Sequence[str], *, is_interactive: bool = False) -> None:
        """An interactive child, such as a debugger, has the terminal and no timeout."""
        self._is_interactive = is_interactive
        self._log_start = 0  # The size of the log before the latest call.
        with ExitStack() as stack:
            descriptor = _create_memory_file()
            stack.callback(os.close, descriptor)
            os.ftruncate(descriptor, arena.BYTES)
            self.memory = stack.enter_context(mmap.mmap(descriptor, arena.BYTES))
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self._channel, child_channel = socket.socketpair()
            stack.enter_context(self._channel)
            with child_channel:
                inherited_descriptors = (descriptor, child_channel.fileno())
                self._child = subprocess.Popen(
                    [*command, *map(str, inherited_descriptors)],
                    pass_fds=inherited_descriptors,
                    stdin=None if is_interactive else subprocess.DEVNULL,
                    stdout=None if is_interactive else self._log,
                    stderr=None if is_interactive else self._log,
                )
            stack.callback(self._stop_child)
            # Unlike settimeout(), this adds no poll() to each send and receive.
            timeout = struct.pack("ll", 0 if is_interactive else WALL_TIMEOUT_SECONDS, 0)
            self._channel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeout)
            try:
                self._receive_reply()
            except KernelCrash as crash:
                raise UkgenError(f"{command[0]} could not start: it {crash}") from None
            self._resources = stack.pop_all()

    def call(self, entry: int, arguments: bytes, timeout_seconds: int) -> int:
        """After a KernelCrash, the runner can only be closed."""
        self._log_start = self._log.seek(0, os.SEEK_END)
        request = arena.REQUEST.pack(entry, timeout_seconds) + arguments
        self.memory[: len(request)] = request
        with suppress(BrokenPipeError):
            self._channel.send(b"!")
        return self._receive_reply()

    def read_output(self) -> str:
        """What kernels, sanitizers and emulators printed during the latest call."""
        printed = os.pread(self._log.fileno(), 2000, self._log_start)
        return printed.decode(errors="replace").strip()

    def release_buffer_pages(self) -> None:
        self.memory.madvise(mmap.MADV_REMOVE, arena.PITCH)

    def close(self) -> None:
        self._resources.close()

    def _receive_reply(self) -> int:
        try:
            reply = self._channel.recv(arena.REPLY.size)
        except BlockingIOError:
            raise KernelCrash(_SIGNAL_MESSAGES[signal.SIGVTALRM]) from None
        except ConnectionError:
            reply = b""
        if not reply:
            status = self._child.wait()
            if status >= 0:
                reason = f"ended the process with status {status}"
            else:
                received_signal = signal.Signals(-status)
                reason = _SIGNAL_MESSAGES.get(
                    received_signal, f"crashed with {received_signal.name}"
                )
            raise KernelCrash("\n".join(filter(None, (reason, self.read_output()))))
        kind, value = arena.REPLY.unpack(reply)
        if kind == arena.FAULTED:
            raise KernelCrash("touched memory far outside its buffers", value)
        return int(value)

    def _stop_child(self) -> None:
        # An idle child exits when its channel closes, and only then writes any coverage counts.
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(None if self._is_interactive else 1)
        self._child.kill()
        self._child.wait()
