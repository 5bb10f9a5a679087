"""Loads a Python file of a project, and reports its exceptions at the author's line."""

import functools
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from ukgen.model.errors import SourceLocation, UkgenError


class UserModule:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self.translate_exceptions():
            self._module = _load_module(path, path.read_bytes())

    def has_function(self, function: str) -> bool:
        return hasattr(self._module, function)

    def get_function(self, function: str) -> Any:
        if not self.has_function(function):
            raise self.make_error(f"this file needs a function {function}().", function)
        return getattr(self._module, function)

    def make_error(self, message: str, function: str) -> UkgenError:
        code = getattr(getattr(getattr(self, "_module", None), function, None), "__code__", None)
        is_own = code is not None and code.co_filename == str(self.path)
        line = code.co_firstlineno if code and is_own else 1
        return _make_location(self.path, line).make_error(message)

    @contextmanager
    def translate_exceptions(self, function: str = "") -> Iterator[None]:
        # os._exit(0) would end pytest or the CLI with a success status, so it raises here.
        original_exit, process_id = os._exit, os.getpid()

        def raise_system_exit(status: int) -> NoReturn:
            if os.getpid() != process_id:  # The reference forked.
                original_exit(status)
            raise SystemExit(status)

        os._exit = raise_system_exit
        try:
            yield
        except KeyboardInterrupt:
            raise
        except SyntaxError as error:
            raise _make_location(Path(error.filename or self.path), error.lineno).make_error(
                error.msg
            ) from None
        except BaseException as error:  # SystemExit and pytest's Skipped are not Exceptions.
            message = f"{type(error).__name__}: {error}".replace("'Case' object", "the case")
            if isinstance(error, SystemExit):
                message = f"a reference must not exit the process (status {error.code})."
            for frame in reversed(traceback.extract_tb(error.__traceback__)):
                if Path(frame.filename).parent == self.path.parent:
                    # An error of the tracer already has this location.
                    message = message.replace(f"{Path(frame.filename).name}:{frame.lineno}: ", "")
                    raise _make_location(Path(frame.filename), frame.lineno).make_error(
                        message
                    ) from error
            raise self.make_error(message, function) from error
        finally:
            os._exit = original_exit


def _make_location(path: Path, line: int | None) -> SourceLocation:
    relative = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return SourceLocation(str(relative), line or 1)


@functools.cache
def _load_module(path: Path, source: bytes) -> ModuleType:
    # The directory acts as a package, so that a reference can import its sibling modules.
    package = f"ukgen_specs_{abs(hash(path.parent))}"
    sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(path.parent)]
    spec = importlib.util.spec_from_file_location(f"{package}.{path.stem}", path)
    if spec is None:
        raise ValueError("a reference's file name ends in .py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.dont_write_bytecode = True
    # Cached bytecode would miss an edit that keeps the file size within one second.
    exec(compile(source, str(path), "exec"), module.__dict__)
    return module
