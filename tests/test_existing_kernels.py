"""Hand-written C and assembly, in the projects tests/existing and examples/assembly."""

import platform as host
import shutil

import numpy as np
import pytest

from helpers import ROOT, WorkingDirectory, require_platform
from ukgen import kernels, ops
from ukgen.model.errors import UkgenError
from ukgen.render.library import Renderer
from ukgen.spec.project import load_project

CALLER = """
#include <stdio.h>
#include "assembly.h"

int main(void) {
  float a[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, sum[9];
  if (!ex_f32_add(9, a, a, sum)) return 1;
  printf("%g %s\\n", sum[8], ex_f32_add_choose(ex_usable_isas(), 9).name);
}
"""
needs_x86 = pytest.mark.skipif(host.machine() != "x86_64", reason="runs x86-64 assembly natively")


def copy_project(name, directory):
    ignored = shutil.ignore_patterns("generated")
    return WorkingDirectory(shutil.copytree(ROOT / name, directory / "project", ignore=ignored))


@pytest.fixture(scope="module")
def existing(tmp_path_factory):
    return copy_project("tests/existing", tmp_path_factory.mktemp("existing"))


@pytest.fixture(scope="module")
def report(existing):
    return existing.verify(status=1)


@pytest.fixture
def assembly(tmp_path):
    return copy_project("examples/assembly", tmp_path)


def test_only_wrong_declarations_and_kernels_fail(report):
    failures = {k: str(v["failure"]) for k, v in report.items() if v["status"] != "passed"}
    assert len(report) == 9
    assert sorted(failures) == [
        "my_f32_copy__scalar_strided",
        "my_f32_shift__scalar_align16_none",
        "my_f32_shift__scalar_overread8",
    ]
    assert "past the end of `input`" in failures["my_f32_shift__scalar_overread8"]


def test_row_pointers_have_the_width_of_the_target(existing):
    require_platform("wasm32")
    (result,) = existing.verify("copy__scalar_none", "--target", "wasm32").values()
    assert result["status"] == "passed"


def test_dispatch_selects_only_kernels_whose_preconditions_it_checks(existing):
    library = ops.load(existing.path)
    for count, label in ((8, "u4"), (7, "u1")):
        values = np.arange(count, dtype=np.float32)
        assert library.shift.kernel_name(values) == f"my_f32_shift__scalar_{label}"
        assert library.shift(values, offset=2).tolist() == (values + 2).tolist()
    assert "aligned to 32 bytes" in existing.ukgen("show", "align32").stdout
    with pytest.raises(AttributeError, match="input is an array of pointers"):
        library.copy  # noqa: B018
    with pytest.raises(AttributeError, match="output must be aligned to 128 bytes"):
        library.fill  # noqa: B018


def test_loaded_kernels_get_row_pointers_and_aligned_memory(existing):
    rows = np.arange(12, dtype=np.float32).reshape(4, 3)[::-1]
    assert kernels.load("my_f32_copy__scalar_none", existing.path)(rows).tolist() == rows.tolist()
    fill = kernels.load("my_u8_fill__scalar", existing.path)
    output = fill(rows=2, count=3)
    assert output.tolist() == [[0] * 3] * 2
    with pytest.raises(ValueError, match="aligned to 128 bytes"):
        fill(output=output[:, 1:])


def test_bench_passes_row_pointers(existing):
    (result, *_) = existing.run_json("bench", "copy__scalar_none")["results"]
    assert result["bytes"] == 2 * 3 * 8 * 4


def test_struct_of_another_size_does_not_compile(tmp_path):
    directory = copy_project("tests/existing", tmp_path)
    directory.edit("specs/shift.yaml", "value: 1.5}", "value: 1.5}, extra: {type: f32, value: 0}")
    assert "give params different sizes" in directory.run_expecting_error("verify", "u1")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("shift", "c_types: {params", "c_types: {count", 'unknown buffer or struct "count"'),
        ("shift", "shift_params*", "shift_params", "a C pointer type"),
        ("shift", "defines:", "define:", 'Did you mean "defines"'),
        ("shift", "vendor/include", "vendor/headers", "is not a directory"),
        ("shift", "alignment: 16", "alignment: 24", "alignment"),
        ("shift", "label: u1,", "label: u1, target: sparc,", 'unknown target "sparc"'),
        ("copy", "symbol: copy_rows", "symbol: move_rows", "has no function move_rows"),
        ("copy", "[rows, count], indirect", "[count], indirect", "two or more dimensions"),
        ("fill", "{isa: scalar}", "{isa: scalar, source: fill.S}", "needs a target"),
    ],
)
def test_invalid_declaration_is_reported_with_its_location(tmp_path, file, old, new, message):
    directory = copy_project("tests/existing", tmp_path)
    directory.edit(f"specs/{file}.yaml", old, new)
    with pytest.raises(UkgenError, match=rf"specs/{file}.yaml:\d+: .*{message}"):
        Renderer(load_project(directory.path)).render_library()


def test_parameter_named_target_stays_a_parameter(tmp_path):
    directory = copy_project("tests/existing", tmp_path)
    directory.edit(
        "specs/fill.yaml", "variants: [{isa: scalar", "variants: [{target: 2, isa: scalar"
    )
    directory.edit("specs/fill.yaml", "args:", "parameters: {target: 1}\nargs:")
    (kernel,) = load_project(directory.path).families["fill"].kernels
    assert (kernel.constants["target"], kernel.target) == (2, None)


def test_assembly_example_passes_on_its_own_targets(assembly):
    targets = [require_platform(name).name for name in ("x86_64", "aarch64", "armv7")]
    results = assembly.run_json(
        "verify", "--require-run", *(f"--target={each}" for each in targets)
    )
    assert [(k["isa"], k["target"]) for k in results["kernels"] if k["isa"] != "scalar"] == [
        ("avx2", "x86_64"),
        ("neon", "aarch64"),
    ]
    assert {kernel["status"] for kernel in results["kernels"]} == {"passed"}


def test_assembly_that_changes_a_callee_saved_register_fails(assembly):
    require_platform("aarch64")
    assembly.edit("templates/kernels/add_aarch64.S", "  ret", "  mov x19, #0\n  ret")
    (result,) = assembly.verify("neon", "--target", "aarch64", status=1).values()
    assert "callee-saved register x19" in str(result["failure"])


@needs_x86
def test_assembly_is_dispatched_by_operator_and_cmake_export(assembly):
    name = f"ex_f32_add__{'avx2' if 'avx2' in require_platform('host').native_isas else 'scalar'}"
    values = np.arange(11, dtype=np.float32)
    add = ops.load(assembly.path).add
    assert add.kernel_name(values, values) == name
    assert add(values, values).tolist() == (2 * values).tolist()

    assert "translation unit of its own" in assembly.run_expecting_error(
        "export", "one", "--single-file"
    )
    assembly.ukgen("export", "out")
    assembly.run("cmake", "-S", "out", "-B", "build")
    assembly.run("cmake", "--build", "build")
    assembly.write("main.c", CALLER)
    options = "-Iout/include", "-Wl,--fatal-warnings", "-pthread"
    assembly.run("cc", "main.c", "build/libassembly.a", *options, "-o", "main")
    assert assembly.run("./main").stdout == f"18 {name}\n"
