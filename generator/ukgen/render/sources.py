"""Finds templates and renders them, with errors that point at the author's line."""

import functools
import math
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from ukgen import cache
from ukgen.model.elements import ELEMENTS, STORAGE_ELEMENTS
from ukgen.model.errors import SourceLocation, UkgenError, format_suggestion
from ukgen.model.kernels import Project
from ukgen.render import ctext
from ukgen.render.strips import Vector, strip


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SourceLocation(str(path), line).make_error("save this file as UTF-8 text.") from None


def _format_c_value(value: object) -> object:
    is_infinite = type(value) is float and math.isinf(value)
    return str(value).replace("inf", "__builtin_inff()") if is_infinite else value


def _format_names(pattern: str, numbers: Iterable[object]) -> list[str]:
    return [pattern % number for number in numbers]


def _raise_template_error(message: str) -> None:
    raise ValueError(message)


class _CompiledTemplates(jinja2.BytecodeCache):
    """Compiling a template to Python takes longer than rendering it."""

    @staticmethod
    def _compute_key(bucket: Bucket) -> str:
        # These files hold the environment's settings and Jinja's version.
        compiler = map(cache.compute_file_digest, (__file__, jinja2.__file__))
        return cache.compute_digest([sys.version, *compiler, bucket.key, bucket.checksum])

    def load_bytecode(self, bucket: Bucket) -> None:
        if product := cache.fetch_entry(self._compute_key(bucket)):
            bucket.bytecode_from_string(product.read_bytes())

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(cache.CacheError):  # Rendering needs no cache.
            cache.store_entry(self._compute_key(bucket), bucket.bytecode_to_string(), ".jinja")


class Templates(jinja2.BaseLoader):
    """A project's templates, which override the built-in ones."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.format_path = functools.cache(project.format_template_path)
        self.find = functools.cache(project.find_template)
        self._display_paths: dict[str, str] = {}  # By the file name that tracebacks give.
        self._environment = jinja2.Environment(
            loader=self,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
            bytecode_cache=_CompiledTemplates(),
            finalize=_format_c_value,
        )
        self._environment.globals |= ELEMENTS | STORAGE_ELEMENTS
        self._environment.globals |= {
            "strip": strip,
            "vector": Vector,
            "names": _format_names,
            "c_call": ctext.format_call,
            "fail": _raise_template_error,
        }
        self.globals = self._environment.globals
        self._environment.filters |= {"comment": ctext.format_comment}

    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, None]:
        if not (path := self.find(template)):
            raise jinja2.TemplateNotFound(template)
        self._display_paths[str(path)] = self._project.format_template_path(template)
        return read_text(path), str(path), None

    def read(self, name: str, reference_location: SourceLocation) -> str:
        if not (path := self.find(name)):
            raise self._make_missing_error(name, reference_location)
        return read_text(path)

    def render(
        self, name: str, reference_location: SourceLocation, context: dict[str, Any], note: str = ""
    ) -> str:
        try:
            return self._environment.get_template(name).render(context)
        except UkgenError:
            raise
        except jinja2.TemplateSyntaxError as error:
            location = SourceLocation(self._display_paths[str(error.filename)], error.lineno)
            raise location.make_error(str(error.message)) from None
        except Exception as error:  # A template is code, and may raise anything.
            locations = [
                SourceLocation(self._display_paths[frame.filename], frame.lineno or 1)
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.filename in self._display_paths
            ]
            location = locations[-1] if locations else reference_location
            if isinstance(error, jinja2.TemplateNotFound):
                raise self._make_missing_error(str(error.name), location) from None
            message = str(error) + "." * (not str(error).endswith("?"))
            if message.endswith("' is undefined."):
                undefined = message.split("'")[1]
                hint = ' Import this file "with context".' if undefined in context else ""
                message += hint or format_suggestion(undefined, context)
            callers = dict.fromkeys(each for each in locations if each.file != location.file)
            call_chain = "".join(f" Called from {caller}." for caller in callers)
            raise location.make_error(f"{message}{call_chain}{note}") from None

    def _make_missing_error(self, name: str, location: SourceLocation) -> UkgenError:
        template_names = (
            path.relative_to(directory).as_posix()
            for directory in self._project.template_directories
            for path in directory.rglob("*.*")
        )
        return location.make_error(
            f"templates/{name} does not exist.{format_suggestion(name, template_names)}"
        )
