"""Finds the compiler for a target."""

import functools
import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ukgen.model.errors import MissingToolError, UkgenError
lazy from ukgen.model.machines import Target

MIN_CLANG_VERSION = 19
FLAGS = (
    *("-std=c11", "-O2", "-ffp-contract=off", "-Wall", "-Wextra", "-DUK_PER_FILE_FLAGS"),
    *("-Werror=implicit-function-declaration", "-Werror=incompatible-pointer-types"),
    "-DUKGEN_STRICT_FLAGS",  # See templates/common/strict_float.h.
)
# Options in CC and CFLAGS that would change results, the data layout that cffi assumes, or the
# floating-point modes of the process that loads a library. Each gets its replacement, if any.
_OPTION_REPLACEMENTS = {
    r"-Ofast": "-O3",
    r"-std=gnu(89|9.)": "-std=gnu11",
    r"-ansi|-std=(c89|c9.|iso9899:19.*)": "",
    r"-f(fast-math|unsafe-math-optimizations|finite-math-only|(associative|reciprocal)-math)": "",
    r"-f(no-signed-zeros|no-honor-\w+|approx-func|single-precision-constant)": "",
    r"-f(fp-(contract|model|eval-method)|denormal-fp-math|excess-precision)=.*": "",
    r"-m(fpmath=.*|pc\d+|daz-ftz|recip.*)": "",
    r"-f(short-enums|pack-struct.*)": "",
}


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    flags: tuple[str, ...]
    link_flags: tuple[str, ...] = ()
    # Objects are built here and not cached, because coverage counts are written next to them.
    coverage_directory: Path | None = None

    @property
    def identity(self) -> str:
        """A string that changes with the compiler's path, binary or version."""
        return _compute_identity(self.command)


def find_host_toolchain(*extra_flags: str) -> Toolchain:
    command = tuple(_read_options("CC", "cc"))
    if not command or not shutil.which(command[0]):
        raise MissingToolError(
            f'the C compiler "{" ".join(command)}" was not found. Install gcc or clang, or set CC.'
        )
    return Toolchain(command, (*FLAGS, "-fPIC", *_read_options("CFLAGS"), *extra_flags))


def find_host_target(targets: Iterable[Target]) -> Target:
    machine = platform.machine().lower()
    for target in targets:
        if machine in target.machines and platform.system() == "Linux":
            return target
    raise MissingToolError(f"ukgen does not run on {platform.system()} {machine}; it needs Linux.")


def find_cross_toolchain(target: Target) -> Toolchain:
    names = (*(f"clang-{version}" for version in range(30, MIN_CLANG_VERSION - 1, -1)), "clang")
    clang = next(filter(shutil.which, names), None)
    if not clang or int(_capture_output(clang, "-dumpversion").split(".")[0]) < MIN_CLANG_VERSION:
        raise make_missing_tool_error(target, f"clang {MIN_CLANG_VERSION} or later")
    if not shutil.which(_capture_output(clang, "-print-prog-name=ld.lld")):
        raise make_missing_tool_error(target, "lld")
    for library in ("crt1.o", "libgcc.a") if target.machines else ():
        if not Path(
            _capture_output(clang, *target.flags, f"-print-file-name={library}")
        ).is_absolute():
            raise make_missing_tool_error(target, "its C library")
    # Machine options are for the host.
    portable_flags = (flag for flag in _read_options("CFLAGS") if not flag.startswith("-m"))
    flags = (*FLAGS, *target.flags, *portable_flags)
    return Toolchain((clang,), flags, ("-fuse-ld=lld", *target.link_flags))


def make_missing_tool_error(target: Target, tool: str) -> MissingToolError:
    packages = " ".join(
        (f"clang-{MIN_CLANG_VERSION}", f"lld-{MIN_CLANG_VERSION}", *target.packages)
    )
    return MissingToolError(f"{target.name} needs {tool}. Run: apt-get install {packages}")


def _read_options(variable: str, default: str = "") -> list[str]:
    try:
        options = shlex.split(os.environ.get(variable) or default)
    except ValueError as error:
        raise UkgenError(f"cannot read {variable}: {str(error).lower()}.") from None
    for pattern, replacement in _OPTION_REPLACEMENTS.items():
        options = [replacement if re.fullmatch(pattern, option) else option for option in options]
    return list(filter(None, options))


@functools.cache
def _compute_identity(command: tuple[str, ...]) -> str:
    program = Path(shutil.which(command[0]) or command[0]).resolve()
    status = program.stat()
    return f"{command} {program} {status.st_size} {status.st_mtime_ns} {_capture_output(*command, '--version')}"


@functools.cache
def _capture_output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout.strip()
