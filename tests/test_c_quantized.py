"""The quantized layer from C: under sanitizers, and in the packed layout of each other CPU."""

import re

import pytest

from helpers import ROOT, WorkingDirectory, load_built_in, require_platform
from ukgen.build import compiler
from ukgen.dispatch.selection import find_reachable_kernels, restrict_project
from ukgen.render.library import Renderer
from ukgen.run.platforms import Platform

SOURCES = (
    r"(operators/quantized_linear|runtime/operator|schedules/block_gemm|dispatch|cpu|main)\.c$"
)


def build_program(target, isa, flags, link_flags):
    whole = load_built_in()[0]
    isas = [each.name for each in whole.isas[isa].ancestor_isas]
    kernels = [k for k in find_reachable_kernels(whole, isas) if k.family.startswith("block_")]
    project = restrict_project(whole, kernels)
    tools = Platform(project, Renderer(project).render_library(), target, flags)
    tree = {**tools.tree, "main.c": (ROOT / "tests/c/quantized.c").read_text()}
    sources = {path: [] for path in tree if re.search(SOURCES, path)}
    objects = [*tools.compile(kernels), *compiler.compile_sources(tools.toolchain, tree, sources)]
    return compiler.link_objects(tools.toolchain, objects, link_flags, ".bin")


def test_layer_passes_under_sanitizers(tmp_path):
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1"]
    program = build_program("host", "scalar", flags, [])
    # Older sanitizers cannot start under the widest address randomisation.
    assert "__scalar_" in WorkingDirectory(tmp_path).run("setarch", "-R", program).stdout


@pytest.mark.parametrize(
    ("target", "cpu", "isa"),
    [
        ("aarch64", "cortex-a76", "neondot"),
        ("aarch64", "a64fx", "sve"),
        ("aarch64", "max", "neoni8mm"),
        ("armv7", "cortex-a8", "neon"),
        ("riscv64", "rv64,v=true,vext_spec=v1.0,vlen=256", "rvv"),
    ],
)
def test_layer_passes_on_other_cpus(target, cpu, isa, tmp_path):
    emulator = require_platform(target).target.emulator
    program = build_program(target, isa, [], ["-static"])
    report = WorkingDirectory(tmp_path).run(emulator, "-cpu", cpu, program).stdout
    assert set(re.findall(r"__([a-z0-9]+)_", report)) == {isa}
