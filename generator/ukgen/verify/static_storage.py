"""Finds the writable static storage that a kernel refers to, which makes it non-reentrant."""

import dataclasses
import re
import struct
from collections.abc import Iterator, Sequence

from ukgen.build import compiler
from ukgen.model.kernels import Kernel
from ukgen.render.kernels import group_by_unit
from ukgen.run.platforms import Platform

# Instrumentation adds writable counters and descriptors of its own.
_INSTRUMENTATION_FLAGS = ("-fsanitize", "--coverage", "-fprofile", "-pg")
_WRITABLE_AND_ALLOCATED = 0x3
# The dynamic loader writes these once, before any kernel runs.
_LOADER_SECTION = re.compile(r"\.(data\.rel\.ro|got|eh_frame)")
_WASM_MAGIC = b"\0asm"


def find_static_storage(platform: Platform, kernels: Sequence[Kernel]) -> dict[Kernel, list[str]]:
    """The writable sections that each kernel reaches, for the kernels that reach any."""
    toolchain = platform.toolchain
    if any(flag.startswith(_INSTRUMENTATION_FLAGS) for flag in toolchain.flags):
        return {}
    sources, found = platform.list_sources(kernels), {}
    for path, members in group_by_unit(kernels).items():
        unit = compiler.compile_source(toolchain, platform.tree, path, sources[path]).read_bytes()
        if not any(_list_writable_sections(unit)):
            continue
        # Kernels share a file, so the linker's garbage collection separates their sections.
        flags = [*sources[path], "-ffunction-sections", "-fdata-sections"]
        split_unit = compiler.compile_source(toolchain, platform.tree, path, flags)
        for kernel in members:
            link_flags = (
                f"-Wl,--no-entry,--export={kernel.name},--allow-undefined,--import-memory,"
                "--no-merge-data-segments"
                if unit.startswith(_WASM_MAGIC)
                else f"-Wl,-r,--gc-sections,--undefined={kernel.name}"
            )
            relocatable = () if unit.startswith(_WASM_MAGIC) else ("-r", "-no-pie")
            linked = compiler.link_objects(
                dataclasses.replace(toolchain, flags=(*toolchain.flags, "-w")),
                [split_unit],
                ["-nostdlib", *relocatable, link_flags],
                ".o",
            )
            if sections := sorted(set(_list_writable_sections(linked.read_bytes()))):
                found[kernel] = sections
    return found


def _list_writable_sections(image: bytes) -> Iterator[str]:
    if image.startswith(_WASM_MAGIC):
        # Data segments carry their names, each after its length, in a custom section.
        for match in re.finditer(rb"\.(?:bss|data|tbss|tdata)\.", image):
            yield image[match.start() :][: image[match.start() - 1]].decode(errors="replace")
        if b"__wasm_init_memory" in image:  # The linker replaces .bss segments with this function.
            yield ".bss"
        return
    if not image.startswith(b"\x7fELF"):  # LLVM bitcode, under -flto.
        return
    is_64_bit = image[4] == 2
    table, entry_size, count, names_index = struct.unpack_from(
        "<40xQ10xHHH" if is_64_bit else "<32xI10xHHH", image
    )
    headers = [
        struct.unpack_from("<I4xQ8xQQ" if is_64_bit else "<I4xI4xII", image, offset)
        for offset in range(table, table + entry_size * count, entry_size)
    ]
    for name_offset, flags, _, size in headers:
        if size and flags & _WRITABLE_AND_ALLOCATED == _WRITABLE_AND_ALLOCATED:
            start = headers[names_index][2] + name_offset
            name = image[start : image.index(0, start)].decode(errors="replace")
            if not _LOADER_SECTION.match(name):
                yield name
