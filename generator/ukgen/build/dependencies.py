"""Finds the files outside a tree that a compilation read, from the compiler's -MD output."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ukgen import cache

FLAGS = ("-MD", "-MF", "product.d", "-MT", "product")
# These add include directories without appearing on the command line.
ENVIRONMENT_VARIABLES = ("CPATH", "C_INCLUDE_PATH")
_DIRECTORY_OPTION = re.compile(r"-(?:I|isystem|iquote|idirafter)(.*)", re.DOTALL)
_MAKE_WORD = re.compile(r"(?:\\[ #]|\S)+")


def read_dependencies(
    directory: Path, arguments: Sequence[str], start_time_ns: int
) -> cache.Dependencies:
    """For a compilation that ran in `directory` with FLAGS, starting at `start_time_ns`."""
    rule_file = directory / "product.d"
    if not rule_file.exists():  # A plain .s file is not preprocessed.
        return {}
    words = _MAKE_WORD.findall(os.fsdecode(rule_file.read_bytes()).replace("\\\n", " "))[1:]
    names = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words)
    paths = (Path(directory, name) for name in names)
    headers = [path for path in paths if not path.resolve().is_relative_to(directory)]
    # A new file earlier in the search path would replace a header, so record those paths too.
    candidates = (
        include_directory.joinpath(*header.parts[-depth:])
        for include_directory in _find_include_directories(arguments)
        for header in headers
        for depth in (1, 2)
    )
    dependencies = {}
    for path in (*headers, *candidates):
        # Without the scratch directory, which will not exist when the path is next read.
        name = os.path.normpath(path) if path.is_relative_to(directory) else str(path)
        digest = cache.compute_file_digest(name)
        # The compiler may have read an earlier version of a file that changed after it started.
        is_modified = digest and path.stat().st_ctime_ns >= start_time_ns
        dependencies[name] = "modified" if is_modified else digest
    return dependencies


def _find_include_directories(arguments: Sequence[str]) -> list[Path]:
    names = [
        match[1] or following
        for argument, following in itertools.pairwise([*arguments, ""])
        if (match := _DIRECTORY_OPTION.fullmatch(argument))
    ]
    for variable in ENVIRONMENT_VARIABLES:
        names += os.environ.get(variable, "").split(os.pathsep)
    return [path for path in map(Path, names) if path.is_absolute()]
