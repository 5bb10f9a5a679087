"""verify --dump and --gdb, and operation counts in bench."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from helpers import (
    ROOT,
    UKGEN,
    WorkingDirectory,
    load_built_in,
    require_platform,
    skip_missing_tool,
)

WRONG_KERNEL = "quant_q4_negate__scalar_last_byte"


@pytest.fixture(scope="module")
def types(tmp_path_factory):
    directory = tmp_path_factory.mktemp("debugging") / "types"
    return WorkingDirectory(shutil.copytree(ROOT / "tests/types", directory))


def test_dump_saves_inputs_and_both_results(types, tmp_path):
    types.ukgen("verify", WRONG_KERNEL, "--case", 0, "--dump", tmp_path, status=1)
    source, expected, actual = (
        np.load(tmp_path / f"{name}.npy")
        for name in ("input.values", "output.values.expected", "output.values.actual")
    )
    assert source.tolist() == expected.tolist()
    assert np.argwhere(actual != expected).tolist() == [[0, 31]]
    assert json.loads((tmp_path / "case.json").read_text())["scalars"] == {"count": 1}


def test_dump_replaces_only_its_own_files(types, tmp_path):
    command = "verify", "bf16_third__scalar_none", "--case", 0, "--dump", tmp_path
    types.ukgen("verify", WRONG_KERNEL, "--case", 0, "--dump", tmp_path, status=1)
    (tmp_path / "notes.npy").write_text("notes")
    types.ukgen(*command)
    names = {path.name.removesuffix(".npy") for path in tmp_path.iterdir()}
    outputs = {f"output.{kind}" for kind in ("actual", "expected", "tolerance")}
    assert names == {"case.json", "notes", "input", *outputs}
    assert np.load(tmp_path / "input.npy").dtype == np.float32

    (tmp_path / "input.npy").write_text("edited")
    assert "input.npy is not a file that --dump wrote" in types.run_expecting_error(*command)
    assert (tmp_path / "input.npy").read_text() == "edited"


@pytest.mark.parametrize("target", ["host", "aarch64"])
def test_gdb_stops_in_the_kernel_with_its_source(types, target):
    require_platform(target)
    if not shutil.which("gdb-multiarch"):
        skip_missing_tool("gdb-multiarch is not installed")
    result = subprocess.run(
        [*UKGEN, "verify", WRONG_KERNEL, "--case", "0", "--gdb", "--target", target],
        cwd=types.path,
        input="print count + 40\nlist\ndelete\ncontinue\n",
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 1, result.stderr
    assert "$1 = 41" in result.stdout
    assert "output[i].scale ^= 0x8000;" in result.stdout
    assert "exited normally" in result.stdout


def test_gdb_reports_a_back_end_without_a_debugger(types):
    require_platform("wasm32")
    message = types.run_expecting_error(
        "verify", WRONG_KERNEL, "--case", 0, "--gdb", "--target", "wasm32"
    )
    assert "wasmtime, which has no debugger" in message


def test_debugging_needs_one_case_of_one_kernel(types):
    assert "need --case" in types.run_expecting_error("verify", WRONG_KERNEL, "--gdb")
    assert "need one kernel" in types.run_expecting_error("verify", "negate", "--case", 0, "--gdb")


def test_bench_reports_stated_operation_count(project):
    project.edit("specs/scale.yaml", "args:", "operation_count: 3 * count\nargs:")
    arguments = "bench", "scalar", "--shape", "count=100"
    (result,) = project.run_json(*arguments)["results"]
    assert result["operations"] == 300
    assert result["operations_per_s"] == pytest.approx(300 / result["seconds"])
    assert "Gop/s" in project.ukgen(*arguments).stdout

    project.edit("specs/scale.yaml", "3 * count", "3 * cuont")
    assert 'unknown name "cuont"' in project.run_expecting_error(*arguments)


def test_gemm_counts_products_but_not_packing():
    contracts = {each.name: each for each in load_built_in()[0].families["gemm"].contracts}
    assert contracts["f32_gemm"].operation_count({"rows": 2, "columns": 3, "depth": 5}) == 60
    assert contracts["f32_gemm_pack"].operation_count is None
