"""Exports of the built-in library for the programs in tests/c."""

import functools
import re
import shutil

from helpers import ROOT, WorkingDirectory, skip_missing_tool
from ukgen.export import export_tree, write_export
from ukgen.spec.project import load_project
from ukgen.workers import count_cores

PROGRAM = ROOT / "tests/c/operators.c"
WARNING_FLAGS = ("-Wall", "-Wextra", "-Werror")
# The main kernels of the operators that PROGRAM creates. The export has to find their dependencies.
PROGRAM_DISPATCH_NAMES = (
    *("f32_avgpool", "f32_maxpool", "f32_gavgpool", "f32_f16_vcvt", "f32_qs8_vcvt"),
    *("f16_vunary_half_exp", "f32_vunary_exp", "f32_vunary_gelu", "f32_vbinary_subtract"),
    *("f32_normalize_softmax", "f32_normalize_log_softmax", "f32_normalize_layer_norm"),
    *("f32_normalize_rms_norm", "f32_reduce_sum", "f32_argmax", "x32_transpose", "f32_matmul"),
    *("f32_gemm", "f32_gemm_fused", "qs8_gemm", "qb4_block_gemm", "f32_convolution"),
)


@functools.cache
def load_built_in_project():
    return load_project(ROOT)


def list_program_patterns(*simd_patterns):
    """The plain C kernels that PROGRAM needs, and the dispatched ones that match `simd_patterns`."""
    project = load_built_in_project()
    simd_kernels = set(project.select(simd_patterns) if simd_patterns else ())
    kernels = (rule.kernel for family in project.families.values() for rule in family.rules)
    return [
        kernel.name
        for kernel in kernels
        if kernel.contract.name in PROGRAM_DISPATCH_NAMES
        and (kernel.isa.name == "scalar" or kernel in simd_kernels)
    ]


def export_library(path, patterns=(), *, single_file=False):
    """As `ukgen export path/vendor`, without loading the specs again."""
    write_export(path / "vendor", export_tree(load_built_in_project(), (*patterns,), single_file))
    return WorkingDirectory(path)


def require_tools(*names):
    for name in names:
        if not shutil.which(name):
            skip_missing_tool(f"{name} is not installed; run .ci/install")


def build_with_cmake(directory, source="vendor", build="build", flags=(), **variables):
    require_tools("cmake")
    variables["CMAKE_C_FLAGS"] = " ".join((*WARNING_FLAGS, *flags))
    definitions = (f"-D{name}={value}" for name, value in variables.items())
    directory.run("cmake", "-S", source, "-B", build, *definitions)
    directory.run("cmake", "--build", build, "--parallel", count_cores())


def list_symbols(directory, product, *options):
    output = directory.run("nm", *options, product).stdout
    return {line.split()[-1] for line in output.splitlines() if " " in line}


def parse_isas(report):
    """The ISAs of the kernels that a program of tests/c ran."""
    assert "FAILED" not in report
    return set(re.findall(r"__([a-z0-9]+)_", report))
