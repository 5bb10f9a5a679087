import re
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from helpers import ROOT, TARGETS, UKGEN, WorkingDirectory, require_platform

TEMPLATE = "templates/scale/kernel.c.j2"
EXPECTED_PROBLEMS = {
    "over_read": "read past the end of `input`",
    "under_read": "read before the start of `input`",
    "over_write": "past the end of `output`",
    "under_write": "before the start of `output`",
    "gap_write": "wrote into a gap",
    "changed_input": "changed its input `input`",
    "ignored_stride": r"output\[.*expected",
    "ignored_clamp": "expected 1 within",
    "lost_nan": "expected nan",
    "overflow16": r"output\[.*expected",
    "wrong_rounding": r"output\[.*expected",
    "endless_loop": "did not return in time",
    "trap": "illegal instruction|SIGTRAP|unreachable",
    "wild_pointer": "far outside",
    "skipped_tail": "was never written",
    "whole_tail_load": "read past the end of `input`",
    "whole_tail_store": "past the end of `output`",
    "flush_mode": "flush-to-zero mode",
    "newer_instruction": "illegal instruction",
    **dict.fromkeys(
        """inside_when when_boundary requires_boundary maximum_boundary axis_pair shared_alignment
        middle_exponents signaling_nan_in_one_lane negative_zero_in_remainder subnormal_in_last_row
        limit_in_second_input uninitialized_scratch uninitialized_stack""".split(),  # noqa: SIM905
        r"output\[.*\] is 7\.0",
    ),
    "counter_u8": "was never written",
    "counter_u16": "was never written",
    **dict.fromkeys(["offset_s32", "offset_u32", "stride_u32"], r"far outside|output\[.*expected"),
    "restored_input": "changed its input `b`",
    "restored_gap": "wrote into a gap between the rows of `output`",
    "static_storage": r"writable static storage \(\.s?bss",
    "writes_poison": r"output\[0, 0\] is nan \(0xFFFFFFFF\)",
    "saved_register": "callee-saved register (r13|x23|r7|s5)$",
    "saved_float_register": "callee-saved register (d11|fs3)$",
    "stack_pointer": "moved the stack pointer r?sp by -(8|16) bytes",
    "caller_frame": "caller's stack frame",
    "rounding_mode": "changed (MXCSR|FPCR|FPSCR|frm)",
    "direction_flag": "direction flag",
    "x87_stack": "x87 tag word",
    "dirty_upper_half": "upper half of ymm9",
    # These kernels trap if they find poison.
    **dict.fromkeys(
        ["upper_argument_bits", "stale_vector", "stale_upper_half"], "illegal instruction|SIGTRAP"
    ),
}
# A 32-bit size_t has no wider offsets to truncate.
WIDE_OFFSET_FAULTS = {"offset_s32", "offset_u32", "stride_u32"}


@pytest.fixture
def broken(tmp_path):
    return WorkingDirectory(shutil.copytree(ROOT / "tests/broken", tmp_path / "broken"))


@pytest.mark.parametrize("target", ["host", *TARGETS])
def test_verify_detects_each_fault_on_each_back_end(broken, target):
    is_32_bit = require_platform(target).target.pointer_size == 4
    results = broken.verify("--target", target, status=1, env={"UKGEN_ALL_CASES": "1"})
    executed = {name: result for name, result in results.items() if result["cases"]}
    assert len(executed) >= 40
    unexpected = {}
    for name, result in executed.items():
        fault = name.split("__")[1].partition("_")[2]
        problem = result.get("failure", {}).get("problem", "passed")
        is_correct = (
            fault == "none"
            or (fault == "newer_instruction" and target == "host")  # Only an old CPU lacks it.
            or (fault in WIDE_OFFSET_FAULTS and is_32_bit)
        )
        if not re.search("^passed$" if is_correct else EXPECTED_PROBLEMS[fault], problem):
            unexpected[name] = problem
    assert unexpected == {}


def test_failure_is_smallest_case_and_replays(broken):
    report = broken.ukgen("verify", "ignored_clamp", "--seed", "7", status=1).stdout
    failure = report[report.index("FAILED broken") : report.index("replay:")]
    assert "rows=1 columns=1 " in failure or "rows=2 columns=1 " in failure
    replayed = broken.run(*shlex.split(re.search("replay: (.*)", report)[1]), status=1).stdout
    assert failure in replayed
    assert "; 1 cases, seed 7" in replayed


def test_seed_selects_data_and_has_fixed_default(broken):
    def get_problem(*options):
        (result,) = broken.verify("ignored_stride", *options, status=1).values()
        return result["failure"]["problem"]

    assert get_problem() == get_problem() != get_problem("--seed", "1")


def test_pytest_runs_the_same_sweeps(broken):
    broken.ukgen("generate")
    report = broken.run(
        "pytest", "-q", "-k", "mean__scalar_none or ignored_stride", status=1
    ).stdout
    failed = set(re.findall(r"^FAILED .*\[\w+__scalar_(\w+)-(\w+)-host", report, re.MULTILINE))
    sweeps_with_gaps = "input_stride", "sparse_rows", "pairs", "mixed"
    assert failed == {("ignored_stride", sweep) for sweep in sweeps_with_gaps}
    assert "replay: ukgen verify" in report


def test_junit_lists_every_result(broken):
    broken.ukgen(
        "verify",
        "mean__scalar_none",
        "lost_nan",
        "wasmsimd_none",
        "--junit",
        "out/report.xml",
        status=1,
    )
    suite = ElementTree.parse(broken.path / "out/report.xml").getroot()[0]
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["4", "1", "1"]
    assert "expected nan" in suite.find("testcase/failure").get("message")


def test_shards_cover_each_kernel_once(project):
    patterns = "scalar", "sse2", "wasmsimd"
    shards = [name for i in (1, 2) for name in project.verify(*patterns, "--shard", f"{i}/2")]
    assert sorted(shards) == sorted(project.verify(*patterns))


def test_kernel_that_cannot_run_is_not_passed(project):
    native = require_platform("host").native_isas
    for result in project.verify().values():
        assert (result["status"] == "passed") == (result["isa"] in native) == (result["cases"] > 0)
    assert "no kernel ran" in project.run_expecting_error("verify", "wasmsimd")
    assert 'no kernel matches "sclar"' in project.run_expecting_error("verify", "sclar")


def test_missing_tool_error_has_install_command(project, tmp_path):
    (tmp_path / "bin").mkdir()
    for tool in ("cc", "as", "ld"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    restricted_environment = {"PATH": str(tmp_path / "bin")}
    assert "apt-get install clang-19 lld-19 qemu-user" in project.run_expecting_error(
        "verify", "--target", "riscv64", env=restricted_environment
    )
    findings = {
        each["target"]: each for each in project.run_json("doctor", env=restricted_environment)
    }
    assert "scalar" in findings["host"]["native"]
    assert "libc6-dev-riscv64-cross" in findings["riscv64"]["advice"][0]


def test_sanitize_detects_signed_overflow(project):
    assert project.verify("scalar", "--sanitize")
    project.edit(
        TEMPLATE,
        "const vf32 scale",
        "volatile int big = INT32_MAX;\nbig += (int) count;\nconst vf32 scale",
    )
    (result,) = project.verify("scalar", "--sanitize", status=1).values()
    assert "signed integer overflow" in result["failure"]["problem"]
    assert "--sanitize" in result["failure"]["replay"]


def test_coverage_names_lines_that_no_case_reached(project):
    assert project.verify("scalar", "--coverage")["my_f32_scale__scalar_u2"]["unreached"] == []
    project.edit(
        TEMPLATE, "const vf32 scale", "if (count == 99999) {\n*output = 1;\n}\nconst vf32 scale"
    )
    (line,) = project.verify("scalar", "--coverage", status=1)["my_f32_scale__scalar_u2"][
        "unreached"
    ]
    assert (
        line["code"]
        == project.read(f"generated/{line['path']}").splitlines()[line["number"] - 1].strip()
        == "*output = 1;"
    )


def test_exhaustive_finds_one_wrong_input(project):
    project.write("specs/scale.py", "def reference(case):\n    return case.input\n")
    project.write(
        TEMPLATE,
        """
        __builtin_memcpy(output, input, 4 * count);
        if (bits_f32(input[0]) == 0x45678000 && count > 5) output[5] = 0;
    """,
    )
    (result,) = project.verify("scalar", "--exhaustive", status=1).values()
    assert result["failure"]["arguments"].startswith("input 0x45678005")


def test_watch_verifies_again_what_an_edit_affects(project):
    project.ukgen("new", "other")
    command = [*UKGEN, "verify", "scalar", "--watch"]
    with subprocess.Popen(
        command, cwd=project.path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as run:

        def wait_for_output(expected):
            # A partly written file causes one extra run.
            for _ in range(2):
                if expected in "".join(
                    iter(run.stdout.readline, "Watching specs/ and templates/. Ctrl-C stops.\n")
                ):
                    return True
            return False

        try:
            assert wait_for_output("2 passed, 0 failed")
            project.edit(TEMPLATE, "mul_f32", "add_f32")
            assert wait_for_output("0 passed, 1 failed")
            project.edit(TEMPLATE, "{% endcall %}", "{% end %}")
            assert wait_for_output(f"{TEMPLATE}:")
            project.edit(TEMPLATE, "{% end %}", "{% endcall %}")
            assert wait_for_output("0 passed, 1 failed")
            project.edit("specs/scale.py", "* case.factor", "+ case.factor")
            assert wait_for_output("1 passed, 0 failed")
        finally:
            run.kill()
