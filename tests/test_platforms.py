"""Exports built as consumers on other platforms build them, running tests/c/operators.c.

Each has every operator in plain C, and SIMD kernels only where the platform treats those differently.
"""

from pathlib import Path

import pytest

from exports import (
    PROGRAM,
    WARNING_FLAGS,
    build_with_cmake,
    export_library,
    list_program_patterns,
    list_symbols,
    load_built_in_project,
    parse_isas,
    require_tools,
)
from helpers import ROOT, WorkingDirectory
from ukgen.build.toolchain import find_cross_toolchain

pytestmark = pytest.mark.targets

MINGW = "x86_64-w64-mingw32-gcc"
SINGLE_FILE = ("-Ivendor", "vendor/ukgen.c")
COUNTED_ALLOCATOR = ("-DUK_MALLOC=allocate_counted", "-DUK_FREE=free_counted")
RUN_WASI = """
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";
const wasi = new WASI({ version: "preview1" });
const { instance } = await WebAssembly.instantiate(readFileSync("main.wasm"), wasi.getImportObject());
process.exitCode = wasi.start(instance);
"""


def export_single_file(path, *simd_patterns):
    return export_library(path, list_program_patterns(*simd_patterns), single_file=True)


def compile_program(directory, *command, output="main"):
    require_tools(command[0])
    directory.run(command[0], *WARNING_FLAGS, PROGRAM, *command[1:], "-o", output)


def run_program(directory, *command, has_threads=True, env=None):
    """Returns the ISAs that dispatch chose."""
    report = directory.run("timeout", 300, *command, env=env).stdout
    assert report.splitlines()[-1] == "passed"
    assert ("tasks overlapped" in report) == has_threads
    return parse_isas(report)


def find_clang():
    return find_cross_toolchain(load_built_in_project().targets["aarch64"]).command[0]


@pytest.fixture(scope="module")
def wine_environment(tmp_path_factory):
    require_tools(MINGW, "wine")
    directory = WorkingDirectory(tmp_path_factory.mktemp("wine"))
    environment = {"WINEPREFIX": str(directory.path), "WINEDEBUG": "-all", "WINEPATH": "build"}
    yield environment
    directory.run("wineserver", "--kill", env=environment, status=None)


def test_windows_dll(tmp_path, wine_environment):
    # Windows aligns the stack to 16 bytes only, which matters where AVX kernels spill registers.
    patterns = list_program_patterns("f32_avgpool__avx2", "f32_gemm__avx2")
    directory = export_library(tmp_path, patterns)
    build_with_cmake(
        directory, CMAKE_SYSTEM_NAME="Windows", CMAKE_C_COMPILER=MINGW, BUILD_SHARED_LIBS="ON"
    )
    arguments = ("-DEXPECT_THREADS", "-Ivendor/include", "build/libukgen.dll.a")
    compile_program(directory, MINGW, *arguments, output="main.exe")
    isas = run_program(directory, "wine", "main.exe", env=wine_environment)
    assert ("avx2" in isas) == ("avx2" in Path("/proc/cpuinfo").read_text())
    headers = directory.run("x86_64-w64-mingw32-objdump", "-p", "build/libukgen.dll").stdout
    imports = {line.split()[-1].lower() for line in headers.splitlines() if "DLL Name" in line}
    assert imports == {"kernel32.dll", "msvcrt.dll"}


def test_windows_static(tmp_path, wine_environment):
    directory = export_single_file(tmp_path, "f32_avgpool__avx2")
    compile_program(directory, MINGW, "-DEXPECT_THREADS", *SINGLE_FILE, output="main.exe")
    run_program(directory, "wine", "main.exe", env=wine_environment)
    # The library declares its Win32 functions itself.
    directory.write("both.c", '#include "ukgen.c"\n#include <windows.h>\n')
    directory.run(MINGW, *WARNING_FLAGS, "-Ivendor", "-fsyntax-only", "both.c")


def test_clang_cl_compiles(tmp_path):
    require_tools("clang-cl-19")
    directory = export_single_file(tmp_path, "f32_vunary__sse2", "f32_vunary__avx", "qs8_gemm__avx")
    # In place of Microsoft's C library, which cannot be redistributed.
    directory.write(
        "crt/stdlib.h",
        "#include <stddef.h>\nvoid* malloc(size_t);\nvoid free(void*);\nchar* getenv(const char*);\n",
    )
    directory.write(
        "crt/malloc.h", "void* _aligned_malloc(size_t, size_t);\nvoid _aligned_free(void*);\n"
    )
    flags = ("--target=x86_64-pc-windows-msvc", "/W4", "/WX", "/imsvc", "crt")
    directory.run("clang-cl-19", *flags, "/c", "vendor/ukgen.c")
    assert "__imp_CreateThread" in list_symbols(directory, "ukgen.obj", "-u")


def test_musl(tmp_path):
    directory = export_single_file(tmp_path)
    compile_program(directory, "musl-gcc", "-static", "-std=c99", "-DEXPECT_THREADS", *SINGLE_FILE)
    run_program(directory, "./main")


def test_i386(tmp_path):
    directory = export_single_file(tmp_path)
    flags = ("--target=i686-linux-gnu", "-msse2", "-mfpmath=sse", "-fuse-ld=lld", "-static")
    compile_program(directory, find_clang(), *flags, "-DEXPECT_THREADS", *SINGLE_FILE)
    run_program(directory, "qemu-i386", "./main")


def test_armv7_with_gcc(tmp_path):
    compiler = "arm-linux-gnueabihf-gcc"
    require_tools(compiler)
    patterns = list_program_patterns(
        "vcvt__neon", "vunary__neon", "f32_avgpool__neon", "8_gemm__neon"
    )
    directory = export_library(tmp_path, patterns)
    build_with_cmake(directory, CMAKE_SYSTEM_NAME="Linux", CMAKE_C_COMPILER=compiler)
    arguments = ("-static", "-DEXPECT_THREADS", "-Ivendor/include", "build/libukgen.a")
    compile_program(directory, compiler, *arguments)
    assert "neon" in run_program(directory, "qemu-arm", "-cpu", "cortex-a15", "./main")


def test_wasi_under_node(tmp_path):
    require_tools("node")
    directory = export_single_file(tmp_path, "f32_avgpool__wasmsimd", "gemm__wasmsimd")
    flags = ("--target=wasm32-wasi", "-msimd128")
    compile_program(directory, find_clang(), *flags, *SINGLE_FILE, output="main.wasm")
    directory.write("run.mjs", RUN_WASI)
    assert "wasmsimd" in run_program(directory, "node", "run.mjs", has_threads=False)


def run_on_cortex_m(directory, flags, *library):
    link_flags = ("--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", "-lm")
    sources = ("-DCOUNT_ALLOCATIONS", ROOT / "tests/c/cortex_m.c", *library)
    compile_program(directory, "arm-none-eabi-gcc", *flags, *sources, *link_flags)
    board = ("-M", "mps2-an386", "-display", "none", "-semihosting", "-kernel", "main")
    assert run_program(directory, "qemu-system-arm", *board, has_threads=False) == {"scalar"}


def test_cortex_m4(tmp_path):
    require_tools("arm-none-eabi-gcc", "qemu-system-arm")
    # The NEON kernels are there to be left out.
    directory = export_library(tmp_path, list_program_patterns("vcvt__neon"))
    flags = ("-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", *COUNTED_ALLOCATOR)
    build_with_cmake(
        directory,
        flags=flags,
        CMAKE_SYSTEM_NAME="Generic",
        CMAKE_C_COMPILER="arm-none-eabi-gcc",
        CMAKE_TRY_COMPILE_TARGET_TYPE="STATIC_LIBRARY",
    )
    assert not {"malloc", "free"} & list_symbols(directory, "build/libukgen.a", "-u")
    run_on_cortex_m(directory, flags, "-Ivendor/include", "build/libukgen.a")


def test_cortex_m0(tmp_path):
    """It has no atomic read-modify-write, so one would not link. QEMU runs the code on an M4."""
    require_tools("arm-none-eabi-gcc", "qemu-system-arm")
    flags = ("-mcpu=cortex-m0", "-DUK_NO_THREADS", *COUNTED_ALLOCATOR)
    run_on_cortex_m(export_single_file(tmp_path), flags, *SINGLE_FILE)


def test_macos_arm64_links(tmp_path):
    zig = "/usr/local/share/ukgen/zig/bin/python"
    require_tools(zig)
    directory = export_single_file(tmp_path, "qs8_gemm", "f32_vunary")
    flags = ("-target", "aarch64-macos", "-O0", "-fno-sanitize=undefined", *WARNING_FLAGS)
    directory.run(zig, "-m", "ziglang", "cc", *flags, PROGRAM, *SINGLE_FILE, "-o", "main")
    program = (tmp_path / "main").read_bytes()
    assert program.startswith(b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01")  # Mach-O for arm64.
    for text in (b"_sysctlbyname", b"FEAT_DotProd", b"FEAT_I8MM", b"_pthread_create"):
        assert text in program
