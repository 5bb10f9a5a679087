"""Runs llvm-mca on loops, and reads its results."""

import functools
import json
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ukgen.analyze.loops import Loop
from ukgen.build.toolchain import MIN_CLANG_VERSION
from ukgen.model.errors import MissingToolError, UkgenError

_ITERATION_COUNT = 200
# A unit that is busy for less of an iteration than this is not what bounds it.
_MIN_BOTTLENECK_UTILIZATION = 0.85
_RVV_CONFIGURATION = re.compile(r"vseti?vli .*\b(e\d+), (mf?\d)")


@dataclass(frozen=True)
class LoopEstimate:
    label: str
    cycles_per_iteration: float
    bottleneck: str  # Execution units by LLVM's names, "dispatch", or "dependencies".
    spills: int  # Stores to the stack in one iteration.
    reloads: int  # Loads from it.
    instruction_counts: dict[str, int]  # By mnemonic, the most frequent first.
    assembly: list[str]


@functools.cache
def find_llvm_mca() -> str:
    names = (f"llvm-mca-{version}" for version in range(30, MIN_CLANG_VERSION - 1, -1))
    if path := next(filter(None, map(shutil.which, (*names, "llvm-mca"))), None):
        return path
    raise MissingToolError(f"analyze needs llvm-mca. Run: apt-get install llvm-{MIN_CLANG_VERSION}")


def _run_llvm_mca(*options: str, source: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run([find_llvm_mca(), *options], input=source, capture_output=True, text=True)


@functools.cache
def list_cpus(triple: str) -> list[str]:
    text = _run_llvm_mca(f"-mtriple={triple}", "-mcpu=help").stderr
    return re.findall(r"^ +(\S+) +- Select the", text, re.MULTILINE)


def estimate_loops(loops: Sequence[Loop], triple: str, cpu: str) -> tuple[str, list[LoopEstimate]]:
    """The name of the CPU model, which `native` resolves to, and the estimates, main loop first."""
    source = "".join(f"{line}\n" for loop in loops for line in _format_region(loop))
    result = _run_llvm_mca(
        f"-mtriple={triple}",
        f"-mcpu={cpu}",
        f"-iterations={_ITERATION_COUNT}",
        "-json",
        # ARMv7 CPUs have these as options, which LLVM's models omit.
        *["-mattr=+neon,+fp16"] * triple.startswith("arm-"),
        source=source,
    )
    # After an instruction that it cannot parse, llvm-mca may go on with the others.
    if result.returncode or "error:" in result.stderr:
        lines = re.sub(r"<stdin>:[\d:]+ |error: |, use -skip.*", "", result.stderr).splitlines()
        reason = ": ".join(" ".join(line.split()) for line in lines[:2])
        raise UkgenError(f"llvm-mca cannot model it on {cpu}: {reason}")
    report = json.loads(result.stdout)
    target = report["TargetInfo"]
    regions = zip(loops, report["CodeRegions"], strict=True)
    return target["CPUName"], [
        _read_region(loop, region, target["Resources"])
        for loop, region in sorted(
            regions, key=lambda pair: _compute_intensity(*pair), reverse=True
        )
    ]


def _compute_intensity(loop: Loop, region: dict[str, Any]) -> float:
    """Vector instructions for each branch or output store. Remainders and epilogues have fewer."""
    details = zip(loop.instructions, region["InstructionInfoView"]["InstructionList"], strict=True)
    store_count = sum(info["mayStore"] and not each.accesses_stack for each, info in details)
    branch_count = sum(each.branch_target is not None for each in loop.instructions)
    return sum(each.uses_vectors for each in loop.instructions) / (branch_count + store_count)


def _format_region(loop: Loop) -> Iterator[str]:
    yield "# LLVM-MCA-BEGIN"
    # The cost of an RVV instruction depends on state that may be set before the loop.
    for instruction in reversed(loop.preceding):
        if configuration := _RVV_CONFIGURATION.match(instruction.text):
            yield f"# LLVM-MCA-RISCV-SEW {configuration[1].upper()}"
            yield f"# LLVM-MCA-RISCV-LMUL {configuration[2].upper()}"
            break
    yield from (instruction.text for instruction in loop.instructions)
    yield "# LLVM-MCA-END"


def _read_region(loop: Loop, region: dict[str, Any], unit_names: list[str]) -> LoopEstimate:
    summary, instructions = region["SummaryView"], region["InstructionInfoView"]["InstructionList"]
    cycles = summary["TotalCycles"] / summary["Iterations"]
    # The entries after the last instruction's are the totals.
    busy_cycles = {
        re.sub(r"\.[\0-\x1f]", "", unit_names[each["ResourceIndex"]]): each["ResourceUsage"]
        for each in region["ResourcePressureView"]["ResourcePressureInfo"]
        if each["InstructionIndex"] == len(instructions)
    }
    busy_cycles["dispatch"] = (
        summary["TotaluOps"] / summary["Iterations"] / summary["DispatchWidth"]
    )
    threshold = max(_MIN_BOTTLENECK_UTILIZATION * cycles, 0.97 * max(busy_cycles.values()))
    busiest_units = [name for name, busy in busy_cycles.items() if busy >= threshold]
    stack_accesses = [
        info
        for instruction, info in zip(loop.instructions, instructions, strict=True)
        if instruction.accesses_stack
    ]
    return LoopEstimate(
        loop.label,
        round(cycles, 2),
        ", ".join(busiest_units) or "dependencies",
        sum(each["mayStore"] for each in stack_accesses),
        sum(each["mayLoad"] for each in stack_accesses),
        dict(Counter(each.mnemonic for each in loop.instructions).most_common()),
        [each.text for each in loop.instructions],
    )
