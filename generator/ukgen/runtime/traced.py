"""Compiles the graph of a traced function for this CPU, and verifies it before its first use."""

import functools
import os
from collections.abc import Sequence

import numpy as np

from ukgen import cache
from ukgen.model.errors import UkgenError
from ukgen.model.graph import Graph
from ukgen.runtime.arrays import Array
from ukgen.runtime.elementwise import ElementwiseFunction
from ukgen.runtime.library import CompiledProject, CompiledVariant, load_built_in_project
lazy from ukgen.runtime import compilation
lazy from ukgen.trace.self_test import find_defect


class _CompiledGraph(CompiledProject):
    def __init__(self, graph: Graph) -> None:
        # Not super().__init__, which would read every built-in file again.
        built_in = load_built_in_project()
        self.root, self.fingerprint = built_in.root, built_in.fingerprint
        self._graph, self.key = graph, [*built_in.key, repr(graph)]

    def get_compiler(self) -> compilation.TracedCompiler:
        return compilation.get_traced_compiler(self._graph)


@functools.lru_cache(maxsize=256)
def load_graph(graph: Graph) -> CompiledVariant:
    project = _CompiledGraph(graph)
    (variant,) = project.variants
    # A verified library stays valid when system headers change, so its entry hashes none of them.
    key = cache.compute_digest([*project.key, "verified", os.environ.get("CC", "")])
    if verified := cache.fetch_entry(key):
        variant.library_path = verified
    else:
        _verify_variant(graph, variant, project.get_compiler())
        cache.store_entry(key, variant.library_path.read_bytes(), ".so")
    return variant


def _verify_variant(
    graph: Graph, variant: CompiledVariant, compiler: compilation.TracedCompiler
) -> None:
    function = ElementwiseFunction([variant])

    def run(inputs: Sequence[Array], scalars: Sequence[float], outputs: Sequence[Array]) -> None:
        pairs = zip(outputs, graph.outputs, strict=True)
        function.run(
            *inputs, *scalars, *(a if each.keeps_axis else a[:, 0] for a, each in pairs), 1
        )

    kernel, traits = compiler.find_host_kernel()
    # The vector length of a sizeless ISA is not known here, so this covers up to 1024 bits.
    lane_count = 32 if kernel.isa.sizeless else kernel.isa.vector_bytes // np.float32().itemsize
    unroll = kernel.evaluate_constants(kernel.isa.vector_bytes)["vectors"]
    flushes = "flushes_subnormals" in traits
    if defect := find_defect(graph, run, lane_count, unroll, flushes_subnormals=flushes):
        raise UkgenError(
            f"the fused kernel {kernel.name} failed its verification: {defect}. Check CC and "
            "CFLAGS, and the floating-point mode of this thread."
        )
