"""Under a consumer's compiler flags the library gives the verified bits, or does not compile."""

import shlex
import shutil
import sys

import numpy as np
import pytest

from helpers import WorkingDirectory, require_platform, skip_missing_tool
from ukgen.kernels import load

# Each term is sensitive to one optimization. The scalar ISA shows them in plain C, and the others
# show contraction of separate multiply and add intrinsics.
TEMPLATE = """
{% from "loops.j2" import strips %}
{% call(vs) strips("i", "count", f32, 1) %}
  {% for v in vs %}
    {{ v.store(T, "output", "add_f32(mul_f32(%s, splat_f32(factor)), splat_f32(-1))" % v.load(T, "input")) }}
  {% endfor %}
{% endcall %}
for (size_t i = 0; i < count; i++) {
  const float x = input[i];
  if (i % 8 == 1) output[i] = (x + 12582912.0f) - 12582912.0f;
  if (i % 8 == 2) output[i] = x / 3.0f;
  if (i % 8 == 3) output[i] = x + 0.0f;
  if (i % 8 == 4) output[i] = x != x ? 1.0f : 2.0f;
  if (i % 8 == 5) output[i] = (float) (x * 0.1);
  if (i % 8 == 6) output[i] = x * factor - 1.0f;
}
"""
REFERENCE = """
import numpy as np
from ukgen.reference import exactly

def reference(case):
    x = case.input
    product = x * np.float32(case.factor) - np.float32(1)
    terms = [product, x + np.float32(12582912) - np.float32(12582912), x / np.float32(3), x + np.float32(0),
             np.where(np.isnan(x), 1, 2), x.astype(np.float64) * 0.1, product, product]
    return exactly(np.choose(np.arange(len(x)) % 8, [term.astype(np.float32) for term in terms]))
"""
INPUT = np.repeat(np.float32([0.1, -0.0, np.nan, np.inf, 1e-40, *np.linspace(0.3, 7, 27)]), 8)
# Integer arithmetic only, so that the caller's own flags do not matter.
MAIN = """
#include <stdio.h>
#include "my.h"
int main(void) {
  static float input[256], output[256];
  if (fread(input, 4, 256, fopen("input.bin", "rb")) != 256 || !my_f32_scale(256, input, output, 10)) return 1;
  return fwrite(output, 4, 256, fopen("output.bin", "wb")) != 256;
}
"""
UNSAFE_FLAGS = [
    "-ffast-math",
    "-Ofast",
    "-ffinite-math-only",
    "-fassociative-math -fno-signed-zeros -fno-trapping-math",
    "-freciprocal-math",
    "-fno-signed-zeros",
    "-funsafe-math-optimizations",
]
HARMLESS_FLAGS = ["", "-std=c99", "-O0", "-march=native"]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A verified project, exported to single/ and cmake/."""
    project = WorkingDirectory(tmp_path_factory.mktemp("flags"))
    project.ukgen("init", ".", "--prefix", "my")
    project.write("templates/scale/kernel.c.j2", TEMPLATE)
    project.write("specs/scale.py", REFERENCE)
    project.edit(
        "specs/scale.yaml", "sse2, avx2, avx512, neon, wasmsimd, sve, rvv]}", "avx2, neon]}"
    )
    project.ukgen("verify")
    project.ukgen("export", "single", "--single-file")
    project.ukgen("export", "cmake")
    project.write("main.c", MAIN)
    project.write("input.bin", INPUT.tobytes())
    return project


@pytest.fixture(scope="module")
def verified_bits(exported):
    return canonicalize_bits(load("my_f32_scale__scalar_u2", exported.path)(INPUT, factor=10))


def canonicalize_bits(values):
    """The sign of a NaN depends on the target."""
    return np.where(np.isnan(values), np.float32("nan"), values).view(np.uint32).tolist()


def run_program(project, *command):
    (project.path / "output.bin").unlink(missing_ok=True)
    project.run(*command)
    return canonicalize_bits(np.fromfile(project.path / "output.bin", np.float32))


def find_compiler(name):
    """The compiler and emulator commands for "gcc", "clang" (both for the host) or a target."""
    if name == "gcc":
        return [shutil.which("gcc") or skip_missing_tool("gcc is not installed")], []
    if name == "clang":
        return list(require_platform(require_platform("host").target.name).toolchain.command), []
    target = require_platform(name).target
    clang = require_platform(name).toolchain.command
    return [*clang, *target.flags, "-fuse-ld=lld", "-static"], [target.emulator]


def compile_single_file(project, compiler, flags):
    arguments = ["-O2", *shlex.split(flags), "-w", "-c", "single/my.c", "-o", "my.o"]
    return project.run(*compiler, *arguments, status=None)


def parametrize_compilers(cases):
    """A cross compiler makes the case one of `make test-targets`."""
    host_names = ("gcc", "clang")
    return pytest.mark.parametrize(
        ("compiler_name", "flags"),
        [c if c[0] in host_names else pytest.param(*c, marks=pytest.mark.targets) for c in cases],
    )


@parametrize_compilers(
    [
        *((name, flags) for name in ("gcc", "clang") for flags in HARMLESS_FLAGS),
        *((name, "-march=native -ffp-contract=fast") for name in ("gcc", "clang")),
        ("gcc", "-fsingle-precision-constant"),
        ("aarch64", ""),
        ("aarch64", "-O0"),
        ("armv7", ""),
        ("riscv64", "-funsafe-math-optimizations -fno-honor-nans"),
    ],
)
def test_single_file_gives_verified_bits(exported, verified_bits, compiler_name, flags):
    compiler, emulator = find_compiler(compiler_name)
    result = compile_single_file(exported, compiler, flags)
    assert result.returncode == 0, result.stderr
    exported.run(*compiler, "-Isingle", "main.c", "my.o", "-o", "main")
    assert run_program(exported, *emulator, "./main") == verified_bits


@parametrize_compilers(
    [
        *((name, flags) for name in ("gcc", "clang", "aarch64", "armv7") for flags in UNSAFE_FLAGS),
        *((name, "-fno-honor-nans") for name in ("clang", "aarch64", "armv7")),
        ("aarch64", "-ffp-contract=fast"),
    ],
)
def test_single_file_rejects_or_overrides_unsafe_flags(
    exported, verified_bits, compiler_name, flags
):
    compiler, emulator = find_compiler(compiler_name)
    result = compile_single_file(exported, compiler, flags)
    if result.returncode:
        assert "this library's results" in result.stderr
    else:
        exported.run(*compiler, "-Isingle", "main.c", "my.o", "-o", "main")
        assert run_program(exported, *emulator, "./main") == verified_bits


def test_single_file_rejects_x87_arithmetic(exported):
    compiler = [*find_compiler("clang")[0], "--target=i686-linux-gnu", "-ffreestanding"]
    assert '#error "Excess precision' in compile_single_file(exported, compiler, "").stderr


def test_link_time_optimization_keeps_verified_bits(exported, verified_bits):
    exported.write(
        "direct.c",
        MAIN.replace(
            "!my_f32_scale(256, input, output, 10)",
            "(my_f32_scale__scalar_u2(256, input, output, 10), 0)",
        ),
    )
    flags = ["-O3", "-march=native", "-flto", "-finline-limit=100000", "-Isingle"]
    exported.run(*find_compiler("gcc")[0], *flags, "direct.c", "single/my.c", "-o", "main")
    assert run_program(exported, "./main") == verified_bits


@pytest.mark.parametrize("compiler_name", ["gcc", "clang"])
def test_public_header_does_not_affect_consumer_code(exported, compiler_name):
    function = "float f(float a, float b, float c) { return a * b + c / 3 + 0; }\n"
    listings = []
    for include in ("", '#include "my.h"\n'):
        exported.write("consumer.c", include + function)
        flags = ["-Ofast", "-march=native", "-Isingle", "-S", "-o", "-", "consumer.c"]
        listings.append(exported.run(*find_compiler(compiler_name)[0], *flags).stdout)
    assert listings[0] == listings[1]


ALL_UNSAFE_FLAGS = f"{' '.join(UNSAFE_FLAGS)} -march=native -ffp-contract=fast -std=c99"
CHECK_FLOAT_MODE = "assert (np.float32(1e-38) * np.float32(0.01)).view(np.uint32) != 0"


@pytest.mark.parametrize(
    ("compiler_name", "extra_flag"),
    [("gcc", "-fsingle-precision-constant"), ("clang", "-fno-honor-nans")],
)
def test_cmake_overrides_parent_flags(exported, verified_bits, compiler_name, extra_flag, tmp_path):
    (compiler,), _ = find_compiler(compiler_name)
    options = [f"-DCMAKE_C_FLAGS={ALL_UNSAFE_FLAGS} {extra_flag}", "-DBUILD_SHARED_LIBS=ON"]
    exported.run(
        "cmake", "-S", "cmake", "-B", tmp_path, *options, env={"CC": compiler, "CFLAGS": ""}
    )
    exported.run("cmake", "--build", tmp_path)
    library = tmp_path / "libmy.so"
    exported.run(
        compiler, "-Icmake/include", "main.c", library, f"-Wl,-rpath,{tmp_path}", "-o", "main"
    )
    assert run_program(exported, "./main") == verified_bits
    script = f"import ctypes, sys, numpy as np; ctypes.CDLL(sys.argv[1]); {CHECK_FLOAT_MODE}"
    exported.run(sys.executable, "-c", script, library)


def test_cflags_do_not_change_verification(exported):
    flags = f"{ALL_UNSAFE_FLAGS} -fsingle-precision-constant -mfpmath=387"
    results = exported.verify("scalar", env={"CFLAGS": flags, "CC": "cc -Ofast"})
    assert results["my_f32_scale__scalar_u2"]["status"] == "passed"


def test_cflags_do_not_change_operators(tmp_path):
    script = (
        "import numpy as np; from ukgen import ops; "
        f"print(ops.exp(np.linspace(-100, 90, 500, dtype=np.float32)).tobytes().hex()); {CHECK_FLOAT_MODE}"
    )
    directory = WorkingDirectory(tmp_path)
    expected = directory.run(sys.executable, "-c", script).stdout
    actual = directory.run(sys.executable, "-c", script, env={"CFLAGS": ALL_UNSAFE_FLAGS}).stdout
    assert actual == expected
