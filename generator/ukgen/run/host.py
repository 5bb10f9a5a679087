"""The ISAs of the host CPU."""

from typing import Any

import cffi

from ukgen.build import compiler, toolchain
from ukgen.model.kernels import Project
from ukgen.model.tree import Tree


def detect_isas(project: Project, tree: Tree) -> list[str]:
    """The ISAs that this CPU runs, lowest priority first, as the library detects them."""
    host = toolchain.find_host_toolchain()
    objects = compiler.compile_sources(host, tree, {"src/cpu.c": ()})
    ffi = cffi.FFI()
    ffi.cdef(f"uint64_t {project.prefix}_detected_isas(void);")
    library: Any = ffi.dlopen(str(compiler.link_objects(host, objects, ["-shared"], ".so")))
    mask = getattr(library, f"{project.prefix}_detected_isas")()
    return [name for name, isa in project.isas.items() if mask >> isa.bit & 1]
