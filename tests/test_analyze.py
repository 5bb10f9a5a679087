"""`ukgen analyze`, on assembly whose throughput is known and on compiled kernels."""

import shutil

import pytest

from helpers import WorkingDirectory, require_platform, skip_missing_tool
from ukgen.analyze.loops import find_innermost_loops
from ukgen.analyze.mca import estimate_loops, find_llvm_mca
from ukgen.model.errors import MissingToolError

INDEPENDENT_PRODUCTS = "".join(f"vmulps %ymm14, %ymm15, %ymm{i}\n" for i in range(12))


@pytest.fixture
def llvm_mca():
    try:
        return find_llvm_mca()
    except MissingToolError as error:
        return skip_missing_tool(str(error))


def estimate_x86_loop(body, prologue=""):
    loops = find_innermost_loops(f"{prologue}\n.L1:\n{body}\ndecq %rdi\njne .L1\nret")
    return estimate_loops(loops, "x86_64-linux-gnu", "znver3")[1][0]


@pytest.mark.parametrize(
    ("assembly", "expected"),
    [
        (".L1:\nadd x0, x0, #1\n.L2: // inner\nsubs x1, x1, #1\nb.ne .L2\ncbnz x2, .L1", ["subs b.ne"]),
        (".L1:\nbic r0, r0, #1 @ mask\nbhs .L1\n.L2:\nbls .L2\nbx lr", ["bic bhs", "bls"]),
        (".L1:\naddi a0, a0, 1 # step\nbltu a0, a1, .L1\nret", ["addi bltu"]),
        (".L1:\nfneg v0.4s, v1.4s\n.L2:\nb.ne .L2\nb.lo .L1", ["b.ne", "fneg b.ne b.lo"]),
        # A jump back to a shared return is no loop.
        ("je .L2\n.L1:\nret\n.L2:\nincq %rax\njmp .L1", []),
        # Code that is out of line is not part of an iteration.
        (".L1:\njs .L3\n.L2:\ndecq %rdi\njne .L1\nret\n.L3:\nnegq %rax\njmp .L2", ["js decq jne"]),
        # Only one side of a conditional is.
        (".L1:\njs .L2\nincq %rax\njmp .L3\n.L2:\ndecq %rax\n.L3:\njne .L1", ["js incq jmp jne"]),
    ],
)  # fmt: skip
def test_find_innermost_loops(assembly, expected):
    loops = find_innermost_loops(assembly)
    assert [" ".join(each.mnemonic for each in loop.instructions) for loop in loops] == expected


@pytest.mark.usefixtures("llvm_mca")
def test_bottleneck_distinguishes_units_from_dependencies():
    # Zen 3 has two multipliers, with a latency of 3 cycles.
    independent = estimate_x86_loop(INDEPENDENT_PRODUCTS)
    assert independent.cycles_per_iteration == pytest.approx(6, abs=0.2)
    assert independent.bottleneck == "Zn3FP0, Zn3FP1"
    chained = estimate_x86_loop("vmulps %ymm0, %ymm1, %ymm0\n" * 12)
    assert chained.cycles_per_iteration == pytest.approx(36, abs=0.2)
    assert chained.bottleneck == "dependencies"


@pytest.mark.usefixtures("llvm_mca")
@pytest.mark.parametrize(("prologue", "reload_count"), [("", 1), ("movq %rsp, %rbp", 2)])
def test_spills_count_stack_accesses_only(prologue, reload_count):
    body = """
        vmovaps %ymm0, 32(%rsp)
        vmovaps %ymm0, (%rsi)
        vmulps 64(%rsp), %ymm1, %ymm2
        vmulps -32(%rbp), %ymm1, %ymm3
        leaq 8(%rsp), %rax
    """
    estimate = estimate_x86_loop(body, prologue)
    assert (estimate.spills, estimate.reloads) == (1, reload_count)


@pytest.mark.usefixtures("llvm_mca")
@pytest.mark.parametrize(
    ("isa", "target", "cpu", "mnemonic"),
    [
        ("avx2", "x86_64", "znver3", "vmulps"),
        ("neon", "aarch64", "cortex-a76", "fmul"),
        ("neon", "armv7", "cortex-a9", "vmul.f32"),
        ("rvv", "riscv64", "sifive-x280", "vfmul.v"),
    ],
)
def test_analyze_finds_main_loop_of_project_kernel(project, isa, target, cpu, mnemonic):
    require_platform(target)
    project.add_variant(f"{{isa: {isa}, vectors: 3}}")
    tile = {"avx2": "u24", "neon": "u12", "rvv": "u3v"}[isa]
    (kernel,) = project.run_json("analyze", f"f32_scale__{isa}_{tile}", "--cpu", cpu)["kernels"]
    assert (kernel["target"], kernel["cpu"]) == (target, cpu)
    loop = kernel["loops"][0]
    assert sum(n for name, n in loop["instruction_counts"].items() if mnemonic in name) == 3
    assert loop["cycles_per_iteration"] >= 1.5
    assert loop["spills"] == 0


@pytest.mark.targets
@pytest.mark.usefixtures("llvm_mca")
def test_analyze_skips_gemm_epilogue_and_labels_estimate(tmp_path):
    require_platform("x86_64")
    output = WorkingDirectory(tmp_path).ukgen("analyze", "f32_gemm__avx512_r6c64").stdout
    assert "24 vfmadd" in output.splitlines()[2]
    assert "estimate" in output


@pytest.mark.targets
@pytest.mark.usefixtures("llvm_mca")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["f32_scale__avx2", "--cpu", "zen3"], 'unknown CPU "zen3". Did you mean "znver3"?'),
        (["f32_scale__avx2", "--target", "aarch64"], "is for x86_64, not aarch64"),
        (["f32_scale__wasmsimd"], "llvm-mca models no CPU for wasm32"),
        (["f32_scale__sve", "--cpu", "cortex-a53"], "cannot model it on cortex-a53: instruction requires: sve"),
    ],
)  # fmt: skip
def test_analyze_rejects_invalid_request(project, arguments, message):
    require_platform("aarch64")
    assert message in project.run_expecting_error("analyze", *arguments)


def test_analyze_without_llvm_mca_names_package(project, tmp_path_factory):
    directory = tmp_path_factory.mktemp("bin")
    (directory / "cc").symlink_to(shutil.which("cc"))
    error = project.run_expecting_error("analyze", "scalar", env={"PATH": str(directory)})
    assert "analyze needs llvm-mca. Run: apt-get install llvm-19" in error
