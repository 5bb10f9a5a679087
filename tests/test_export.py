"""What `ukgen export` selects and writes, and what an application links of it."""

import re
import tomllib

import pytest

from exports import (
    WARNING_FLAGS,
    build_with_cmake,
    export_library,
    list_symbols,
    load_built_in_project,
    require_tools,
)
from helpers import ROOT
from ukgen.export import select_project

POOL_EXAMPLE = ROOT / "examples/pool.c"
POOL_OUTPUT = "2.5 4.5 10.5 12.5 by uk_f32_avgpool__"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
# It is C++, to try the header there. Enumerators keep their values when others have no kernel.
CONSUMER = f"""
#include <string.h>
#include <ukgen.h>
static_assert(UK_TANH == 3 && UK_VERSION_MAJOR == {VERSION.split(".")[0]}, "");
int main() {{
  float x = 0, y = 1;
  return uk_unary(UK_TANH, 1, &x, &y) || y != 0 || strcmp(UK_VERSION_STRING, "{VERSION}") ||
         uk_unary(UK_EXP, 1, &x, &y) != uk_status_unsupported_hardware ||
         uk_unary((uk_function) 0, 1, &x, &y) != uk_status_invalid_parameter;
}}
"""


def select(*patterns):
    """The operators' names, and the ISAs of each dispatch function's kernels."""
    project, isas = select_project(load_built_in_project(), patterns), {}
    for kernel in project.kernels:
        isas.setdefault(kernel.contract.name, set()).add(kernel.isa.name)
    return set(project.operators), isas


def test_pattern_keeps_dependencies_and_drops_other_operators():
    operators, isas = select("f32_avgpool")
    assert operators == {"average_pool2d"}
    assert isas == {name: select()[1][name] for name in ("f32_avgpool", "f32_rowsum")}


def test_pattern_limits_isas_of_dependencies():
    operators, isas = select("f16_avgpool__avx2")
    assert operators == {"average_pool2d"}
    assert isas.keys() == {"f16_avgpool", "f16_rowsum", "f32_f16_vcvt"}
    assert all(each == {"avx2", "scalar"} for each in isas.values())


def test_pattern_keeps_kernels_that_dispatch_never_selects():
    assert select("f32_gavgpool__scalar_unipass") == (set(), {"f32_gavgpool_unipass": {"scalar"}})


def test_operator_name_selects_all_of_its_datatypes():
    operators, isas = select("linear")
    assert operators == {"linear"}
    assert isas.keys() == {"f32_gemm", "f32_gemm_pack", "qs8_gemm", "qs8_gemm_pack"}


@pytest.mark.parametrize("isa", ["scalar", "sse41"])
def test_isa_name_keeps_every_operator(isa):
    operators, isas = select(isa)
    assert operators == select()[0]
    variants = (v for each in load_built_in_project().operators.values() for v in each.variants)
    assert all("scalar" in isas[variant.name] for variant in variants)
    assert {isa} <= set().union(*isas.values()) <= {"scalar", "sse2", isa}


@pytest.mark.targets
def test_average_pooling_application_is_under_200_kibibytes(tmp_path):
    directory = export_library(tmp_path, ["f32_avgpool"])
    build_with_cmake(directory)
    link_flags = ("build/libukgen.a", "-pthread", "-s", "-Wl,--gc-sections")
    directory.run("cc", "-Ivendor/include", POOL_EXAMPLE, *link_flags, "-o", "pool")
    assert directory.run("./pool").stdout.startswith(POOL_OUTPUT)
    assert "__scalar" in directory.run("./pool", env={"UKGEN_MAX_ISA": "scalar"}).stdout
    assert (tmp_path / "pool").stat().st_size < 200 * 1024


@pytest.mark.parametrize("single_file", [False, True])
def test_application_links_only_operators_that_it_calls(tmp_path, single_file):
    # The two pooling operators share a reshape function, which average_pool2d.c defines.
    patterns = ["f32_maxpool__scalar", "f32_avgpool__scalar", "f32_gavgpool__scalar"]
    directory = export_library(tmp_path, patterns, single_file=single_file)
    directory.write(
        "main.c",
        '#include "ukgen.h"\nint main(void) { uk_operator* op; uk_reshaped r;\n'
        "uk_format f = uk_default_format(UK_F32); uk_window w = uk_default_window(2, 2);\n"
        "return uk_create_max_pool2d(&f, &w, &op) || uk_reshape_pool2d(op, 1, 2, 2, 1, 1, 1, 1, &r); }",
    )
    if single_file:
        assert sorted(p.name for p in (tmp_path / "vendor").iterdir()) == ["ukgen.c", "ukgen.h"]
        library = ("-Ivendor", "-ffunction-sections", "-fdata-sections", "vendor/ukgen.c")
    else:
        directory.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_subdirectory(vendor)",
        )
        build_with_cmake(directory, ".")
        library = ("-Ivendor/include", "build/vendor/libukgen.a")
    directory.run("cc", *WARNING_FLAGS, "main.c", *library, "-pthread", "-Wl,--gc-sections")
    directory.run("./a.out")
    symbols = " ".join(list_symbols(directory, "a.out", "--defined-only"))
    assert "uk_f32_maxpool__scalar" in symbols
    assert not re.findall(r"\S*(?:avgpool|rowsum|create_average)\S*", symbols)


def test_installed_library_is_found_by_cmake_and_pkg_config(tmp_path):
    require_tools("c++", "pkg-config")
    directory = export_library(tmp_path, ["f32_vunary__scalar_tanh"])
    build_with_cmake(directory, BUILD_SHARED_LIBS="ON", CMAKE_INSTALL_LIBDIR="lib")
    directory.run("cmake", "--install", "build", "--prefix", "usr")
    assert (ROOT / "LICENSE").read_text() in directory.read("usr/share/licenses/ukgen/LICENSE")
    library = f"usr/lib/libukgen.so.{VERSION}"
    assert all(
        n.startswith("uk_") for n in list_symbols(directory, library, "-D", "--defined-only")
    )
    major, minor, _ = VERSION.split(".")
    soversion = f"0.{minor}" if major == "0" else major
    assert f"soname: [libukgen.so.{soversion}]" in directory.run("readelf", "-d", library).stdout

    directory.write("app/main.cc", CONSUMER)
    directory.write(
        "app/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(app CXX)\n"
        f"find_package(ukgen {VERSION} REQUIRED)\n"
        "add_executable(main main.cc)\ntarget_link_libraries(main ukgen::ukgen)",
    )
    build_with_cmake(directory, "app", "app-build", CMAKE_PREFIX_PATH=tmp_path / "usr")
    directory.run("app-build/main")

    environment = {"PKG_CONFIG_PATH": "usr/lib/pkgconfig", "LD_LIBRARY_PATH": "usr/lib"}
    query = ("pkg-config", "--cflags", "--libs", f"ukgen = {VERSION}")
    directory.run("c++", "app/main.cc", *directory.run(*query, env=environment).stdout.split())
    directory.run("./a.out", env=environment)


def test_project_export_has_its_own_version_and_both_licences(project):
    project.write("specs/ukgen.yaml", project.read("specs/ukgen.yaml") + "version: 2.10.3\n")
    # In a comment, the backslash would hide the line after it.
    project.write("LICENSE.txt", "All rights reserved. */ \\\n#error injected\n")
    project.ukgen("export", "tree", "scalar")
    project.ukgen("export", "single", "scalar", "--single-file")
    for path in ("tree/LICENSE", "single/my.c", "single/my.h"):
        assert "All rights reserved." in project.read(path)
        assert "Permission is hereby granted" in project.read(path)
    assert "VERSION 2.10.3 SOVERSION 2 " in project.read("tree/CMakeLists.txt")
    project.write("main.c", '#include "my.c"\n_Static_assert(MY_VERSION_MINOR == 10, "");\n')
    project.run("cc", *WARNING_FLAGS, "-Isingle", "-fsyntax-only", "main.c")


def test_export_overwrites_only_its_own_files(project):
    project.ukgen("export", "out")
    project.ukgen("export", "out", "scalar")
    project.write("mine/CMakeLists.txt", "mine")
    assert "not a file that ukgen wrote" in project.run_expecting_error("export", "mine")
    assert project.read_files("mine") == {"mine/CMakeLists.txt": b"mine"}
    assert "generated/" in project.run_expecting_error("export", "generated")


def test_export_preserves_other_projects_exports(project):
    project.ukgen("export", "out", "--single-file")
    project.ukgen("export", "tree")
    before = project.read_files("out"), project.read_files("tree")
    project.edit("specs/ukgen.yaml", "name: ", "name: other # ")
    project.ukgen("export", "out", "--single-file")
    assert before[0].items() < project.read_files("out").items()
    assert "holds the export of my" in project.run_expecting_error("export", "tree")
    assert project.read_files("tree") == before[1]
