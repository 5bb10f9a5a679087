"""Runs a harness under gdb. As a launcher: GDB SOURCES KERNEL [QEMU...] PROGRAM ARENA_FD CHANNEL_FD."""

import shutil
import signal
import subprocess
import sys
import tempfile
import time
from copy import replace
from pathlib import Path

from ukgen.model.errors import MissingToolError, UkgenError
from ukgen.run.platforms import Machine


def attach_debugger(machine: Machine, kernel_name: str, source_directory: Path) -> Machine:
    """The same machine, on which gdb stops at each call of the kernel."""
    if machine.server.module:
        raise UkgenError(
            f"{kernel_name} runs on {machine.label}, which has no debugger. Use --dump, or a CPU "
            "that runs it natively."
        )
    name = "gdb-multiarch" if machine.launcher else "gdb"
    if not (gdb := shutil.which(name) or shutil.which("gdb-multiarch")):
        raise MissingToolError(f"--gdb needs {name} here. Run: apt-get install {name}")
    launcher = sys.executable, "-P", "-m", __name__, gdb, str(source_directory), kernel_name
    return replace(machine, launcher=(*launcher, *machine.launcher))


def _run_gdb(gdb: str, source_directory: str, kernel_name: str, *command: str) -> int:
    *emulator, program, arena, channel = command
    descriptors = int(arena), int(channel)
    gdb_command = [gdb, "-q", "-d", source_directory, "-ex", f"break {kernel_name}"]
    if not emulator:
        arguments = [*gdb_command, "-ex", "run", "--args", program, arena, channel]
        return subprocess.call(arguments, pass_fds=descriptors)
    with tempfile.TemporaryDirectory() as directory:
        socket_path = Path(directory, "gdb.sock")
        # In its own session, so that Ctrl-C reaches it only through gdb.
        with subprocess.Popen(
            [*emulator, "-g", socket_path, program, arena, channel],
            pass_fds=descriptors,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        ) as qemu:
            try:
                while not socket_path.exists():
                    if qemu.poll() is not None:
                        return 1
                    time.sleep(0.02)
                connect = f"target remote {socket_path}"
                return subprocess.call([*gdb_command, "-ex", connect, "-ex", "continue", program])
            finally:
                qemu.kill()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for gdb.
    sys.exit(_run_gdb(*sys.argv[1:]))
