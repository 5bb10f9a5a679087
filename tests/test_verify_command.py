"""The exit status and reports of `ukgen verify`."""

import shutil
from xml.etree import ElementTree

import pytest

from helpers import WorkingDirectory, require_platform

SCALE, BLUR = "my_f32_scale__scalar_u2", "my_f32_blur__scalar_u2"
ISA_LIST = "[scalar, sse2, avx2, avx512, neon, wasmsimd, sve, rvv]"


@pytest.fixture(scope="module")
def template_project(tmp_path_factory):
    project = WorkingDirectory(tmp_path_factory.mktemp("verify"))
    project.ukgen("init", ".", "--prefix", "my")
    project.ukgen("new", "blur")
    for family in ("scale", "blur"):
        project.edit(f"specs/{family}.yaml", ISA_LIST, "[scalar, wasmsimd]")
    project.ukgen("generate")
    return project


@pytest.fixture
def project(template_project, tmp_path):
    """The families `scale` and `blur`, each with one kernel for the host."""
    return WorkingDirectory(shutil.copytree(template_project.path, tmp_path / "project"))


@pytest.mark.parametrize(
    ("path", "old_text", "new_text"),
    [
        ("specs/blur.yaml", "args:", "args: ["),
        ("specs/blur.yaml", "isa: [scalar,", "isa: [scaler,"),
        ("templates/blur/kernel.c.j2", "{% endcall %}", "{% end %}"),
        ("templates/blur/kernel.c.j2", "(factor);", "(undeclared);"),
        ("specs/blur.py", "import numpy", "import numbpy"),
    ],
)
def test_broken_family_does_not_block_others(project, path, old_text, new_text):
    project.edit(path, old_text, new_text)
    assert project.verify("scale")[SCALE]["status"] == "passed"
    result = project.ukgen("verify", status=2)
    assert "1 passed, 0 failed" in result.stdout
    assert path in result.stderr
    assert path in project.run_expecting_error("verify", "blur")


def test_pattern_that_may_select_broken_family_exits_2(project):
    project.write("specs/upscale.yaml", "family: upscale\nargs: [")
    for pattern in ("scalar", "scale"):
        assert project.verify(pattern, status=2)[SCALE]["status"] == "passed"
    assert "warning: " in project.ukgen("verify", SCALE).stderr


def test_failed_run_leaves_no_passing_junit_report(project):
    report = project.path / "report.xml"
    project.ukgen("verify", "--junit", report)
    passing_report = report.read_bytes()
    for arguments in (["--shard", "3/2"], ["no_such_kernel"], ["--target", "arm"]):
        report.write_bytes(passing_report)
        project.run_expecting_error("verify", *arguments, "--junit", report)
        assert not report.exists()


def test_shard_without_kernels_exits_0(project):
    shards = [project.verify("scalar", "--shard", f"{index}/3") for index in (1, 2, 3)]
    assert [list(shard) for shard in shards] == [[BLUR], [SCALE], []]
    assert "no kernel ran" in project.run_expecting_error("verify", "wasmsimd", "--shard", "1/3")


@pytest.mark.parametrize(
    ("support", "status", "reason"),
    [
        ("detect: '0'", "compiled", "this CPU lacks future"),
        ("condition: '0'", "skipped", "the host compiler cannot build future"),
    ],
)
def test_require_run_fails_if_kernel_does_not_run(project, support, status, reason):
    project.ukgen("verify", "--require-run")  # The kernels of other targets do not count.
    target = require_platform("host").target.name
    project.write(
        "specs/future.yaml",
        f"{{isa: future, extends: scalar, vector_bytes: 4, targets: {{{target}: {{{support}}}}}}}",
    )
    project.write("templates/simd/future.h", '#include "scalar.h"\n')
    project.add_variant("{isa: future}")
    assert project.verify()["my_f32_scale__future_u2"]["status"] == status
    for patterns in ([], ["future"]):
        error = project.ukgen("verify", *patterns, "--require-run", status=1).stderr
        assert f"my_f32_scale__future_u2 did not run: {reason}" in error


def test_pytest_fails_after_template_edit(project):
    project.run("pytest", "-k", "count_eq")
    project.edit("templates/scale/kernel.c.j2", "mul_f32", "add_f32")
    assert "Run: ukgen generate" in project.run("pytest", "-k", "count_eq", status=1).stdout


def test_junit_report_lists_broken_family_as_error(project):
    project.edit("templates/blur/kernel.c.j2", "(factor);", "(undeclared);")
    project.run_expecting_error("verify", "--junit", "report.xml")
    report = ElementTree.parse(project.path / "report.xml")
    assert len(report.findall(".//error")) == 1
    assert report.find(f".//testcase[@name='{SCALE}']") is not None
