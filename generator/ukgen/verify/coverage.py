"""Finds the lines of kernels that no case reached, with gcov."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ukgen.build.compiler import get_coverage_object_path
from ukgen.build.toolchain import Toolchain
from ukgen.model.errors import MissingToolError
from ukgen.model.kernels import Kernel
from ukgen.render.kernels import find_kernel_at_line, group_by_unit
from ukgen.run.platforms import Platform

# Without optimization, gcc warns of branches that constants rule out.
FLAGS = ("--coverage", "-O0", "-w")
_SOURCE = re.compile(r"^ *-: *0:Source:(?:\./)?(.*)$", re.MULTILINE)
_UNREACHED = re.compile(r"^ *#####: *(\d+):(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Line:
    path: str
    number: int
    code: str


def find_gcov_command(toolchain: Toolchain) -> list[str]:
    """The gcov that matches this compiler."""
    is_clang = "clang" in toolchain.identity
    version = re.search(r"(?:version|\)) (\d+)\.", toolchain.identity)
    tool = "llvm-cov" if is_clang else "gcov"
    if not (found := (version and shutil.which(f"{tool}-{version[1]}")) or shutil.which(tool)):
        raise MissingToolError(
            f"--coverage needs {tool}, which comes with {'llvm' if is_clang else 'gcc'}."
        )
    return [found, *["gcov"] * is_clang]


def find_unreached_lines(platform: Platform, kernels: Sequence[Kernel]) -> dict[str, list[Line]]:
    """By kernel. A helper's lines go to the first kernel of its file that uses it."""
    toolchain = platform.toolchain
    found: dict[str, list[Line]] = {kernel.name: [] for kernel in kernels}
    for path in group_by_unit(kernels):
        object_path = get_coverage_object_path(toolchain, path)
        command = [*find_gcov_command(toolchain), "--stdout", object_path.name]
        gcov_result = subprocess.run(
            command, cwd=object_path.parent, capture_output=True, text=True, errors="replace"
        )
        parts = _SOURCE.split(gcov_result.stdout)
        sections = dict(zip(parts[1::2], parts[2::2], strict=True))
        if path not in sections:
            raise MissingToolError(
                f"{Path(command[0]).name} gave no counts for {path}: {gcov_result.stderr.strip()}"
            )
        for number, code in _UNREACHED.findall(sections[path]):
            origin = find_kernel_at_line(platform.tree[path], int(number))
            if origin and origin[0] in found and code.strip(" {}"):
                found[origin[0]].append(Line(path, int(number), code.strip()))
    return found
