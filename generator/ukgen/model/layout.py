"""The paths of a project's files."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
# The built-in specs and templates are inside the package in a wheel, and beside it in a checkout.
BUILT_IN = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parent.parent
# The compiled library, in a wheel from `make wheel`.
PREBUILT = PACKAGE / "_prebuilt"
# Template names are relative to any of these, so `loops.j2` is templates/common/loops.j2.
BUILT_IN_TEMPLATE_DIRECTORIES = tuple(
    BUILT_IN / "templates" / name for name in ("", "kernels", "common")
)
SPEC_SUFFIXES = (".yaml", ".yml")


def find_project_file(root: Path) -> Path | None:
    candidates = (root / "specs" / f"ukgen{suffix}" for suffix in SPEC_SUFFIXES)
    return next(filter(Path.is_file, candidates), None)


def find_root(start: Path) -> Path | None:
    """The nearest project at or above `start`."""
    return next(
        (directory for directory in (start, *start.parents) if find_project_file(directory)), None
    )
