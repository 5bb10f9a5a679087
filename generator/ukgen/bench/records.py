"""Measurements as JSON, and the comparison of two runs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ukgen.bench.shapes import format_shape
from ukgen.bench.suite import Measurement
from ukgen.bench.timing import Timing
from ukgen.model.errors import UkgenError

FORMAT = 1
REGRESSION_RATIO = 1.15  # Buffer addresses and other processes alone cause smaller changes.

Baseline = dict[tuple[str, str], tuple[Timing, float]]


def format_json(measurements: Sequence[Measurement]) -> dict[str, Any]:
    results = [
        {
            **each.kernel.summary,
            "shape": each.shape,
            "dispatched": each.dispatched,
            "bytes": each.bytes,
            "seconds": each.timing.median,
            "quartiles": [each.timing.low, each.timing.high],
            "spread": each.timing.spread,
            "gb_per_s": each.gb_per_s,
            "floor_seconds": each.floor.median,
            **(
                {"operations": each.operation_count, "operations_per_s": each.operations_per_s}
                if each.operation_count
                else {}
            ),
        }
        for each in measurements
    ]
    return {"format": FORMAT, "results": results}


def read_baseline(path: Path) -> Baseline:
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] > FORMAT:
            raise UkgenError(
                f"{path} has format {saved['format']}; this ukgen reads up to {FORMAT}."
            )
        baseline = {}
        for each in saved["results"]:
            low, high = each["quartiles"]
            times = [float(time) for time in (low, each["seconds"], high, each["floor_seconds"])]
            if not min(times) > 0:
                raise ValueError
            baseline[str(each["name"]), format_shape(each["shape"])] = Timing(*times[:3]), times[3]
        return baseline
    except AttributeError, LookupError, TypeError, ValueError:
        raise UkgenError(f"{path} is not a run that `ukgen bench` saved.") from None


def compute_slowdown(current: Measurement, baseline: Baseline) -> float | None:
    """How many times slower than before, if noise and a slower machine cannot explain it."""
    if not (saved := baseline.get((current.kernel.name, format_shape(current.shape)))):
        return None
    before, floor = saved
    machine_slowdown = max(1, current.floor.median / floor)
    return (
        current.timing.median / before.median
        if before.is_faster_than(current.timing, REGRESSION_RATIO * machine_slowdown)
        else None
    )
