"""The built-in library on every target."""

import pytest

from helpers import ROOT, TARGETS, WorkingDirectory, load_built_in, require_platform

pytestmark = pytest.mark.targets

BEST_ISAS = {
    "x86_64": "avx512vnni",
    "aarch64": "sve",
    "armv7": "neonfp16",
    "riscv64": "rvv",
    "wasm32": "wasmsimd",
}
UNEMULATED_ISA = "avxvnni"  # It runs only where the host has it.


@pytest.fixture(scope="module")
def report():
    for target in TARGETS:
        require_platform(target)
    return WorkingDirectory(ROOT).run_json(
        "verify", "--target", "all", "--require-run", "--exempt", UNEMULATED_ISA
    )


def test_every_kernel_passes_on_every_target(report):
    project = load_built_in()[0]
    can_run = require_platform("x86_64").list_machines(project.isas[UNEMULATED_ISA])
    assert {(each["name"], each["target"], each["status"]) for each in report["kernels"]} == {
        (
            kernel.name,
            target,
            "passed" if can_run or kernel.isa.name != UNEMULATED_ISA else "compiled",
        )
        for kernel in project.kernels
        for target in kernel.targets
    }
    for entry in report["kernels"]:
        assert "untested_regions" not in entry, entry
        assert not project.isas[entry["isa"]].sizeless or len(entry["machines"]) >= 3


@pytest.mark.parametrize("target", TARGETS)
def test_every_operator_passes_on_best_isa(report, target):
    results = [each for each in report["operators"] if each["target"] == target]
    variant_count = sum(len(each.variants) for each in load_built_in()[0].operators.values())
    assert [each["status"] for each in results] == ["passed"] * variant_count
    assert any(f"__{BEST_ISAS[target]}_" in name for each in results for name in each["kernels"])


def test_sweeps_reach_every_line_of_host_kernels():
    patterns = [
        f"__{name}_" for name in require_platform("host").native_isas if name != UNEMULATED_ISA
    ]
    results = WorkingDirectory(ROOT).verify(*patterns, "--coverage").values()
    unreached = [each["unreached"] for each in results if each["status"] == "passed"]
    assert unreached
    assert not any(unreached)
