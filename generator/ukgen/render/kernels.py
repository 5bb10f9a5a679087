"""Renders kernels into C files."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterable
from typing import Any

from ukgen.model.elements import Element
from ukgen.model.errors import format_unknown_name
from ukgen.model.expression import Expression
from ukgen.model.kernels import Kernel
from ukgen.model.machines import Isa
from ukgen.render import ctext, signatures
from ukgen.render.primitives import Primitives
from ukgen.render.sources import Templates

_BANNER = re.compile(r"^// (\w+), from (templates/.*)$", re.MULTILINE)


def get_unit_path(kernel: Kernel) -> str:
    """The file that holds a kernel. Kernels share files because intrinsics are slow to parse."""
    stem = kernel.name if kernel.symbol or kernel.target else f"{kernel.datatype}_{kernel.isa}"
    return f"src/{kernel.family}/{stem}.{'S' if kernel.is_assembly else 'c'}"


def group_by_unit(kernels: Iterable[Kernel]) -> dict[str, list[Kernel]]:
    units: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        units.setdefault(get_unit_path(kernel), []).append(kernel)
    return units


def find_kernel_at_line(text: str, line: int) -> tuple[str, str] | None:
    """The kernel and the template that produced `line` of `text`."""
    banners = _BANNER.findall("\n".join(text.split("\n")[:line]))
    return banners[-1] if banners else None


def find_kernel_line_ranges(text: str) -> dict[str, range]:
    """By kernel name, the numbers of its lines in `text`, with those of the shared blocks it added."""
    banners = list(_BANNER.finditer(text))
    starts = [text.count("\n", 0, banner.start()) + 1 for banner in banners]
    line_ranges = itertools.starmap(range, itertools.pairwise([*starts, text.count("\n") + 2]))
    return dict(zip((banner[1] for banner in banners), line_ranges, strict=True))


class KernelRenderer:
    def __init__(self, templates: Templates, primitives: Primitives) -> None:
        self._templates = templates
        self._primitives = primitives
        self._isa: Isa | None = None
        self._emitted_blocks: set[str] = set()  # The shared blocks that this file has.
        self._new_blocks: list[str] = []  # Those of them that this kernel added.
        # Global, so that macros imported without context can use them too.
        templates.globals |= {
            "has": self._has_primitive,
            "has_one_lane": self._has_one_lane,
            "shared": self._add_shared_block,
        }

    def _add_shared_block(self, caller: Callable[[], str]) -> str:
        if (text := caller()) not in self._emitted_blocks:
            self._emitted_blocks.add(text)
            self._new_blocks.append(text)
        return ""

    def _has_primitive(self, primitive: str) -> bool:
        if primitive not in self._primitives.known:
            raise ValueError(
                format_unknown_name("primitive", primitive, self._primitives.known).rstrip(".")
            )
        return (
            self._isa is not None
            and primitive in self._primitives.get_header(self._isa).definitions
        )

    def _has_one_lane(self, lane: Element) -> bool:
        return (
            self._isa is not None and not self._isa.sizeless and self._isa.vector_bytes == lane.size
        )

    def render_unit(self, kernels: list[Kernel]) -> str:
        self._emitted_blocks = set()
        parts = []
        for kernel in kernels:
            banner = f"// {kernel.name}, from {self._templates.format_path(kernel.template)}\n"
            # Inlined by link-time optimization, a kernel would get its caller's floating-point options.
            declaration = f"UK_NOINLINE uk_{kernel.contract.name}_kernel {kernel.name};\n\n"
            code = self._render_source(kernel) if kernel.symbol else self._render_function(kernel)
            parts.append((kernel.template, f"{banner}{declaration}{code}\n"))
        return self._primitives.rename_conflicts(kernels[0].isa, parts)

    def _render_source(self, kernel: Kernel) -> str:
        text = self._templates.read(kernel.template, kernel.location)
        assert kernel.symbol
        if not kernel.source_options and kernel.symbol not in ctext.find_identifiers(text):
            raise kernel.location.make_error(
                f"{self._templates.format_path(kernel.template)} has no function {kernel.symbol}. Name the function "
                'that it does have with "symbol".'
            )
        renamed = ctext.rename_identifiers(
            self._qualify_includes(text, kernel), {kernel.symbol: kernel.name}
        )
        return f"UK_BEGIN_TARGET\n{renamed.rstrip()}\nUK_END_TARGET\n"

    def _qualify_includes(self, text: str, kernel: Kernel) -> str:
        """The text moves to another directory, so headers next to its template need their full paths."""
        directory = posixpath.dirname(kernel.template)
        for name in ctext.LOCAL_INCLUDE.findall(text):
            if self._templates.find(
                qualified_name := posixpath.normpath(posixpath.join(directory, name))
            ):
                text = text.replace(f'"{name}"', f'"{qualified_name}"')
        return text

    def _render_function(self, kernel: Kernel) -> str:
        self._isa, self._new_blocks = kernel.isa, []
        available = self._primitives.get_header(kernel.isa).definitions
        attributes = ["UK_TARGET"]

        def interleave() -> str:
            attributes[1:] = ["UK_INTERLEAVED"]
            return ""

        context: dict[str, Any] = {
            name: value.to_c({"vector_bytes": "VECTOR_BYTES"})
            if isinstance(value, Expression)
            else value
            for name, value in kernel.constants.items()
        }
        context |= {
            "kernel": kernel,
            "datatype": kernel.datatype,
            "algorithm": kernel.algorithm,
            "interleave": interleave,
        }
        note = f" While rendering {kernel.name}."
        if kernel.isa.sizeless:
            note += " There, whatever depends on the vector's length is C text, and not a number."
        body = self._templates.render(kernel.template, kernel.location, context, note)
        used_names = ctext.find_identifiers(body)
        void_casts = [
            f"(void) {a.name};\n" for a in kernel.contract.arguments if a.name not in used_names
        ]
        signature = ctext.format_call(
            f"{' '.join(attributes)} void {kernel.name}",
            signatures.format_parameters(kernel.contract),
            "",
        )
        function = f"{signature} {{\n{''.join(void_casts)}{body}\n}}"
        text = ctext.indent_code("\n".join([*self._new_blocks, function]))
        if missing_names := (ctext.find_calls(text) & self._primitives.known) - available.keys():
            shared_text = self._qualify_includes(
                ctext.indent_code("\n".join(self._emitted_blocks)), kernel
            )
            headers = self._primitives.read_project_headers(shared_text).values()
            missing_names -= self._primitives.find_conflicting_helpers([shared_text, *headers])
        if missing_names:
            raise kernel.location.make_error(
                f"{self._templates.format_path(kernel.template)} needs "
                f"{', '.join(sorted(missing_names))}, which the ISA "
                f"{kernel.isa} lacks. Add that to templates/simd/{kernel.isa}.h, or drop the variant."
            )
        return self._qualify_includes(text, kernel) if "#include" in text else text
