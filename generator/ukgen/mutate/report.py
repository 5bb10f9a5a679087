"""The results of mutation testing, as text and JSON."""

import dataclasses
from collections import Counter
from typing import Any, get_args

from ukgen.mutate.mutants import MutantResult, Status
from ukgen.mutate.schedule import Report
from ukgen.run.platforms import HOST


def format_json(report: Report, seed: int) -> dict[str, Any]:
    counts = Counter(result.status for result in report.results)
    return {
        **{status: counts[status] for status in get_args(Status.__value__)},
        "seed": seed,
        "budget_exhausted": report.is_budget_exhausted,
        "mutants": [_format_mutant_json(result, seed) for result in _sort_by_origin(report)],
    }


def _format_mutant_json(result: MutantResult, seed: int) -> dict[str, Any]:
    location, *callers = dict.fromkeys(result.origin)
    return {
        "id": result.mutation.id,
        "kernel": result.kernel,
        "target": result.target,
        "status": result.status,
        "kind": result.mutation.kind,
        "template": location.file,
        "line": location.line,
        "expanded_from": list(map(str, callers)),
        "code": result.code,
        "mutated_code": result.mutated_code,
        "replay": _format_replay_command(result, seed),
    } | ({"failure": dataclasses.asdict(result.failure)} if result.failure else {})


def describe_survivors(report: Report, seed: int) -> str:
    """One paragraph for each survivor, then the counts."""
    paragraphs = [
        f"{describe_mutant(result)}\n  replay: {_format_replay_command(result, seed)}"
        for result in _sort_by_origin(report)
        if result.status == "survived"
    ]
    counts = Counter(result.status for result in report.results)
    summary = (
        f"{counts['killed']} killed, {counts['survived']} survived. Discarded: "
        f"{counts['identical']} with identical object code, {counts['invalid']} that do not compile."
    )
    if report.is_budget_exhausted:
        summary += "\nThe time budget ended before --count mutants were verified; see --budget."
    return "\n\n".join([*paragraphs, summary])


def describe_mutant(result: MutantResult) -> str:
    location, *callers = dict.fromkeys(result.origin)
    lines = [
        f"{location}: {result.status}: {result.mutation.kind} mutant of {result.kernel}",
        *(f"  expanded from {caller}" for caller in callers),
        f"  - {result.code}",
        f"  + {result.mutated_code}",
    ]
    if failure := result.failure:
        lines.append(f"  sweep {failure.sweep}, {failure.arguments}: {failure.problem}")
    return "\n".join(lines)


def _sort_by_origin(report: Report) -> list[MutantResult]:
    return sorted(report.results, key=lambda result: (result.origin[0], result.kernel))


def _format_replay_command(result: MutantResult, seed: int) -> str:
    target_option = "" if result.target == HOST else f" --target {result.target}"
    return (
        f"ukgen mutate {result.kernel}{target_option} --seed {seed} --mutant {result.mutation.id}"
    )
