"""The Python interpreters that run the modules of ukgen.run.servers."""

import importlib.util
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from ukgen.model.layout import PACKAGE


@dataclass(frozen=True)
class CurrentInterpreter:
    package: str = ""  # A third-party package that the server imports.

    @property
    def installed(self) -> bool:
        return not self.package or importlib.util.find_spec(self.package) is not None

    def format_install_command(self) -> str:
        return f"pip install {self.package}"

    def get_command(self, module: str) -> tuple[str, ...]:
        return sys.executable, "-P", "-m", module


@dataclass(frozen=True)
class SeparateInterpreter:
    """A virtual environment for a package that has no build for ukgen's Python version.

    It is the directory `name` in ukgen's data directory, the user's or the system's. ukgen is not
    installed there, so the server may import only the standard library, that package, and the
    modules that pyproject.toml lists under `per-file-target-version`.
    """

    name: str
    requirement: str
    python_versions: tuple[str, ...]

    def find_executable(self) -> Path | None:
        for data_directory in platformdirs.PlatformDirs("ukgen").iter_data_paths():
            environment = data_directory / self.name
            executable = environment / "bin" / "python"
            # An interrupted installation leaves an environment without the package.
            if executable.exists() and any(environment.glob(f"lib/*/site-packages/{self.name}*")):
                return executable
        return None

    @property
    def installed(self) -> bool:
        return self.find_executable() is not None

    def format_install_command(self) -> str:
        directory = shlex.quote(str(platformdirs.user_data_path("ukgen") / self.name))
        version, *alternatives = self.python_versions
        return (
            f"python{version} -m venv {directory} && {directory}/bin/pip install {self.requirement}"
            f"  # or Python {' or '.join(alternatives)}"
        )

    def get_command(self, module: str) -> tuple[str, ...]:
        # Appended, so that ukgen's neighbours in site-packages shadow nothing.
        script = (
            f"import runpy, sys; sys.path.append({str(PACKAGE.parent)!r}); "
            f"runpy.run_module({module!r}, run_name='__main__')"
        )
        return str(self.find_executable()), "-I", "-B", "-c", script


type Interpreter = CurrentInterpreter | SeparateInterpreter
