"""Creates a project, or a family in one, without overwriting any file."""

import importlib.util
import inspect
import json
import os
import re
import string
import tempfile
from pathlib import Path

from ukgen import sync
from ukgen.model.elements import ELEMENTS
from ukgen.model.errors import UkgenError
from ukgen.model.layout import BUILT_IN, find_project_file
from ukgen.render.ctext import sanitize_line
from ukgen.spec.json_schema import build_json_schema
from ukgen.spec.project import ProjectReader
from ukgen.user_code import UserModule
from ukgen.workspace import Workspace
lazy from ukgen.spec.traced import trace_module_function

FIRST_FAMILY = "scale"
# By path, the scaffolds that an existing repository may have its own version of.
_OPTIONAL_FILES = {".gitignore": "gitignore", ".github/workflows/ukgen.yml": "workflow.yml"}
_SHORT_ROW_VARIANT = "  - {isa: [avx2, avx512, neon], row_tile: 4} # Short rows, four at a time.\n"
_IDENTIFIER = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")


def create_project(root: Path, prefix: str | None) -> list[Path]:
    if existing := find_project_file(root):
        raise UkgenError(f"{existing} exists: {root} is a project already.")
    if prefix is None:
        words = re.findall(r"[a-z][a-z0-9]*", root.resolve().name.lower())
        prefix = "_".join(words)[:32].rstrip("_") or "my"
    _check_identifier("a prefix", prefix)
    files = {"specs/schema.json": format_schema(), **_render_family_files(FIRST_FAMILY)}
    for path, scaffold in _OPTIONAL_FILES.items():
        if not os.path.lexists(root / path):
            files[path] = _render_scaffold(scaffold)
    # Written last, so that the project exists only once it is complete.
    files["specs/ukgen.yaml"] = _render_scaffold("ukgen.yaml", prefix=prefix)
    with tempfile.TemporaryDirectory() as directory:
        _write_new_files(Path(directory), files)
        sync.check_overwrites(root / "generated", Workspace(Path(directory)).tree)
    return _write_new_files(root, files)


def create_family(root: Path, family: str) -> list[Path]:
    _check_identifier("a family's name", family)
    return _write_new_files(root, _render_family_files(family))


def create_traced_family(root: Path, family: str, source: Path, function: str) -> list[Path]:
    """Copies `source` into specs/, unless it is there. An invalid function leaves no file."""
    _check_identifier("a family's name", family)
    if not source.is_file() or source.suffix != ".py":
        raise UkgenError(f"{source} is not a Python file.")
    source, specs = source.resolve(), root / "specs"
    module = UserModule(source)
    program = trace_module_function(module, function, ELEMENTS["f32"])
    docstring = inspect.getdoc(module.get_function(function)) or f"Traced from {function}()."
    files = {}
    if not source.is_relative_to(specs.resolve()):
        files[f"specs/{family}.py"] = importlib.util.decode_source(source.read_bytes())
    name = f"{family}.py" if files else source.relative_to(specs.resolve()).as_posix()
    files[f"specs/{family}.yaml"] = _render_scaffold(
        "traced.yaml",
        family=family,
        doc=json.dumps(sanitize_line(docstring.partition("\n\n")[0]), ensure_ascii=False),
        short_rows=_SHORT_ROW_VARIANT * program.can_tile_rows,
        trace=f"{name}:{function}",
    )
    paths = _write_new_files(root, files)
    try:
        ProjectReader(root).read_family(family).read()
    except UkgenError:
        for path in paths:
            path.unlink()
        raise
    return paths


def format_schema() -> str:
    return json.dumps(build_json_schema(), indent=1) + "\n"


def _check_identifier(description: str, name: str) -> None:
    if not _IDENTIFIER.fullmatch(name) or len(name) > 32:
        raise UkgenError(
            f'{description} is up to 32 lower-case letters, digits and inner underscores, not "{name}".'
        )


def _render_family_files(family: str) -> dict[str, str]:
    return {
        f"templates/{family}/kernel.c.j2": _render_scaffold("kernel.c.j2", family=family),
        f"specs/{family}.py": _render_scaffold("family.py", family=family),
        f"specs/{family}.yaml": _render_scaffold("family.yaml", family=family),
    }


def _render_scaffold(name: str, **values: str) -> str:
    text = (BUILT_IN / "templates" / "scaffold" / f"{name}.in").read_text(encoding="utf-8")
    return string.Template(text).substitute(values)


def _write_new_files(root: Path, files: dict[str, str]) -> list[Path]:
    paths = [root / name for name in files]
    for path in paths:
        if os.path.lexists(path):
            raise UkgenError(f"{path} exists, so nothing was written.")
        for parent in path.parents:
            if os.path.lexists(parent) and not parent.is_dir():
                raise UkgenError(f"{parent} is not a directory, so nothing was written.")
    for path, text in zip(paths, files.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    return paths
