"""Operator results as text and JSON."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from ukgen.operator_tests.suite import OperatorResult


def describe_operator_failure(result: OperatorResult) -> str:
    return f"FAILED operator {result.name}  on {result.machine}\n  {result.failure}"


def format_operator_summary(results: Sequence[OperatorResult]) -> str:
    failures = [describe_operator_failure(each) for each in results if each.failure]
    targets = ", ".join(dict.fromkeys(each.target for each in results))
    totals = (
        f"Operators on {targets}: {len(results) - len(failures)} passed, {len(failures)} failed."
    )
    return "\n".join([*failures, totals, ""])


def format_operator_json(results: Sequence[OperatorResult]) -> dict[str, Any]:
    entries = [
        dataclasses.asdict(each) | {"status": "failed" if each.failure else "passed"}
        for each in results
    ]
    return {"operators": entries} if entries else {}
