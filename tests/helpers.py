import functools
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from ukgen.build import compiler
from ukgen.model.errors import MissingToolError
from ukgen.render.library import Renderer
from ukgen.run.platforms import Platform
from ukgen.spec.project import load_project

ROOT = Path(__file__).parent.parent
UKGEN = (sys.executable, "-m", "ukgen")
TARGETS = ["x86_64", "aarch64", "armv7", "riscv64", "wasm32"]


@dataclass(frozen=True)
class WorkingDirectory:
    """A directory in which to run commands, as a user would."""

    path: Path

    def run(self, *command, status=0, env=None):
        tools = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.path,
            env=os.environ | tools | (env or {}),
            capture_output=True,
            text=True,
        )
        assert status in (None, result.returncode), result.stdout[-4000:] + result.stderr[-4000:]
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def ukgen(self, *arguments, **options):
        return self.run(*UKGEN, *arguments, **options)

    def run_json(self, *arguments, **options):
        return json.loads(self.ukgen(*arguments, "--json", **options).stdout)

    def verify(self, *arguments, **options):
        return {
            kernel["name"]: kernel
            for kernel in self.run_json("verify", *arguments, **options)["kernels"]
        }

    def run_expecting_error(self, *arguments, **options):
        return self.ukgen(*arguments, status=2, **options).stderr

    def read(self, name):
        return (self.path / name).read_text()

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def edit(self, name, old, new):
        """Returns the number of the line where the edit starts."""
        text = self.read(name)
        self.write(name, text.replace(old, new, 1))
        return text[: text.index(old)].count("\n") + 1

    def add_variant(self, line, family="scale"):
        return self.edit(
            f"specs/{family}.yaml", "  - {isa: [scalar,", f"  - {line}\n  - {{isa: [scalar,"
        )

    def read_files(self, under="generated"):
        paths = (path for path in (self.path / under).rglob("*") if path.is_file())
        return {
            str(p.relative_to(self.path)): p.read_bytes()
            for p in paths
            if "__pycache__" not in p.parts
        }


def parse_code_blocks(page):
    """Each fenced block's language, the file that it is to be saved as, and its text."""
    return re.findall(
        r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page.read_text(), re.MULTILINE | re.DOTALL
    )


@functools.cache
def load_built_in():
    project = load_project(ROOT)
    return project, Renderer(project).render_library()


def skip_missing_tool(reason):
    """Skips, except in CI, where everything is meant to be installed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@functools.cache
def require_platform(target):
    try:
        found = Platform(*load_built_in(), target)
        found.require_emulator()
    except MissingToolError as error:
        reason = str(error)
    else:
        return found
    skip_missing_tool(reason)


@functools.cache
def compile_library(tools):
    """The whole library. The build cache shares its kernels' objects with their own tests."""
    kernels = [kernel for kernel in tools.project.kernels if tools.can_build_kernel(kernel)]
    pattern = r"((operators|runtime|schedules)/.+|/dispatch|/cpu)\.c$"
    sources = {path: () for path in tools.tree if re.search(pattern, path)}
    return tools.compile(kernels) + compiler.compile_sources(tools.toolchain, tools.tree, sources)
