"""What an author can do in a project of their own."""

import shutil

import numpy as np
import pytest
import yaml

from helpers import ROOT, WorkingDirectory, require_platform
from ukgen.kernels import load
from ukgen.render import primitives
from ukgen.render.library import Renderer
from ukgen.spec.project import load_project

HAND_WRITTEN_SOURCE = """
#include <stddef.h>
#include "helper.h"
void legacy_scale(size_t count, const float* input, float* output, float factor) {
  (void) ((const volatile float*) input)[count + 1];
  for (size_t i = 0; i < count; i++) output[i] = times(input[i], factor);
}
"""


def get_statuses(results):
    return {each["status"] for each in results.values() if each["cases"]}


def test_new_project_and_family_pass_verification(project):
    project.ukgen("new", "blur")
    assert get_statuses(project.verify()) == {"passed"}
    assert " passed" in project.run("pytest", "-q").stdout


def test_init_and_new_overwrite_nothing(project, tmp_path):
    project.write("specs/blur.py", "mine")
    before = project.read_files(".")
    for arguments in (["init", "."], ["new", "scale"], ["new", "blur"], ["new", "../up"]):
        project.run_expecting_error(*arguments)
    assert project.read_files(".") == before
    assert "no project here" in WorkingDirectory(tmp_path).run_expecting_error("new", "blur")


def test_init_writes_nothing_if_generated_has_foreign_file(tmp_path):
    directory = WorkingDirectory(tmp_path)
    directory.write("generated/CMakeLists.txt", "add_library(protos a.pb.cc)")
    before = directory.read_files(".")
    assert "CMakeLists.txt is not a file that ukgen wrote" in directory.run_expecting_error(
        "init", "."
    )
    assert directory.read_files(".") == before


def test_init_adds_workflow_and_keeps_existing_gitignore(project, tmp_path):
    assert "__pycache__/" in project.read(".gitignore")
    workflow = yaml.safe_load(project.read(".github/workflows/ukgen.yml"))
    assert "--require-run" in workflow["jobs"]["verify"]["steps"][-1]["run"]
    repository = WorkingDirectory(tmp_path / "repository")
    repository.write(".gitignore", "build/")
    repository.ukgen("init", ".")
    assert repository.read(".gitignore") == "build/"


def test_project_adds_an_isa_and_a_primitive(project):
    base = require_platform("host").native_isas[1]
    target = require_platform("host").target.name
    project.write(
        "specs/isa/mine.yaml",
        f"{{isa: mine, extends: {base}, vector_bytes: 16, targets: {{{target}: {{}}}}}}",
    )
    project.write(
        "templates/simd/mine.h",
        f'#include "{base}.h"\n\nUK_INLINE vf32 times_f32(vf32 a, vf32 b) {{ return b * a; }}\n',
    )
    project.write(
        "templates/simd/common.h",
        "UK_INLINE vf32 times_f32(vf32 a, vf32 b) { return mul_f32(a, b); }\n",
    )
    project.edit("templates/scale/kernel.c.j2", "mul_f32", "times_f32")
    project.add_variant("{isa: mine}")
    results = project.verify()
    assert results["my_f32_scale__mine_u8"]["status"] == "passed"
    assert get_statuses(results) == {"passed"}
    assert "return b * a" in project.read("generated/src/simd/mine.h")


def test_project_primitive_overrides_newer_built_in(project, monkeypatch):
    project.write(
        "templates/simd/common.h",
        "UK_INLINE vf32 mul_f32(vf32 a, vf32 b) { return /* project */ a; }\n",
    )

    def render_header():
        return Renderer(load_project(project.path)).render_library()["src/simd/sse2.h"]

    assert "/* project */" not in render_header()
    monkeypatch.setattr(primitives, "_FORMAT_1_NAMES", primitives._FORMAT_1_NAMES - {"mul_f32"})
    assert "/* project */" in render_header()


def test_project_adds_variants_to_a_built_in_family(project):
    project.write(
        "specs/more.yaml",
        "extend: gavgpool\nvariants:\n  - {isa: scalar, datatype: f32, algorithm: folded, vectors: 3, narrow: false}\n",
    )
    name = "my_f32_gavgpool__scalar_folded_r4c3"
    assert project.verify(name)[name]["status"] == "passed"
    dispatched_names = [
        each["name"]
        for each in project.run_json("list", "f32_gavgpool", env={"UKGEN_MAX_ISA": "scalar"})
        if each["dispatched_here"]
    ]
    assert name in dispatched_names
    project.ukgen("export", "out", "scale", "gavgpool__scalar", "--single-file")
    project.run("cc", "-O1", "-c", "out/my.c")
    symbols = project.run("nm", "-g", "--defined-only", "my.o").stdout.split()[2::3]
    assert name in symbols
    assert all(symbol.startswith("my_") for symbol in symbols)


@pytest.mark.parametrize(("overread", "status"), [(0, "failed"), (4, "failed"), (8, "passed")])
def test_hand_written_kernel_has_guard_pages(project, overread, status):
    project.write("templates/old/legacy.c", HAND_WRITTEN_SOURCE)
    project.write(
        "templates/old/helper.h", "static float times(float a, float b) { return a * b; }\n"
    )
    project.add_variant(
        f"{{isa: scalar, vectors: 1, source: old/legacy.c, symbol: legacy_scale, overread: {overread}}}"
    )
    name = "my_f32_scale__scalar_u1"
    assert project.verify(name, status=None)[name]["status"] == status
    if status == "passed":
        assert name in project.ukgen("bench", name, "--shape", "count=64").stdout
        assert load(name, project.path)(np.ones(3, np.float32), factor=2).tolist() == [2, 2, 2]
        project.ukgen("export", "out", "--single-file")
        project.run("cc", "-O1", "-c", "out/my.c")


def test_dispatch_rejects_unsupported_arguments(tmp_path):
    directory = WorkingDirectory(shutil.copytree(ROOT / "examples/rows", tmp_path / "rows"))
    assert get_statuses(directory.verify()) == {"passed"}
    directory.ukgen("export", ".", "--single-file")
    directory.write(
        "main.c",
        '#include "rows.c"\nint main(void) { float x[] = {2, 1, 3}, lo, hi; return '
        "rows_f32_minmax(1, 0, x, 12, &lo, &hi) || rows_f32_minmax(1, 3, x, 3, &lo, &hi) || "
        "!rows_f32_minmax(1, 3, x, 12, &lo, &hi) || lo != 1 || hi != 3; }",
    )
    directory.run("cc", "-O1", "main.c")
    directory.run("./a.out")


def test_show_prints_c_and_assembly(project):
    assert "count_lt_2" in (c := project.ukgen("show", "scalar").stdout)
    assert "void my_f32_scale__scalar_u2(" in c
    assert "my_f32_scale__scalar_u2:" in project.ukgen("show", "scalar", "--asm").stdout
    assert "matches 8 kernels" in project.run_expecting_error("show", "scale")


@pytest.fixture(scope="module")
def unipass():
    return load("uk_f32_gavgpool__scalar_unipass_r7c1", ROOT)


INPUT = np.arange(24, dtype=np.float32).reshape(4, 6)
VALID_ARGUMENTS = {
    "input": INPUT[:, :5],
    "zero": np.zeros(5, np.float32),
    "multiplier": 0.25,
    "min": 0,
    "max": 12,
}


def test_loaded_kernel_takes_sizes_and_strides_from_its_arrays(unipass):
    assert unipass(**VALID_ARGUMENTS).tolist() == [9, 10, 11, 12, 12]
    out = np.zeros(5, np.float32)
    assert (
        unipass(INPUT[:1, 1:], VALID_ARGUMENTS["zero"], output=out, multiplier=1, min=0, max=9)
        is out
    )
    assert out.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("message", "change"),
    [
        ("input must be an array of float32", {"input": INPUT[:, :5].astype(np.float64)}),
        ("input must have shape", {"input": INPUT[0]}),
        ("input must have strides", {"input": INPUT[::-1, :5]}),
        ("input must have strides", {"input": np.asfortranarray(INPUT[:, :5])}),
        ("zero must have shape", {"zero": np.zeros(4, np.float32)}),
        ("output must have shape", {"output": np.zeros(9, np.float32)}),
        ("output must not share memory", {"output": INPUT[1, :5]}),
        ("requires rows <= 7", {"input": np.zeros((8, 5), np.float32)}),
        ("input must have shape", {"rows": 7}),
        ('Did you mean "multiplier"', {"multipler": 1}),
        ("min must be a real number", {"min": "0"}),
    ],
)
def test_loaded_kernel_checks_its_arguments(unipass, message, change):
    with pytest.raises((TypeError, ValueError), match=message):
        unipass(**VALID_ARGUMENTS | change)
