"""Throughput against size, with the floor."""

import importlib.util
import math
from collections.abc import Sequence
from pathlib import Path

lazy from matplotlib.figure import Figure

from ukgen.bench.suite import Measurement
from ukgen.model.errors import MissingToolError, UkgenError


def check_can_plot(path: Path) -> None:
    if not importlib.util.find_spec("matplotlib"):
        raise MissingToolError("--plot needs matplotlib. Run: pip install matplotlib")
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UkgenError(f"--plot writes .png, .svg or .pdf, not {path.name}.")


def save_plot(measurements: Sequence[Measurement], path: Path) -> None:
    panels: dict[str, list[Measurement]] = {}
    for each in sorted(measurements, key=lambda each: each.bytes):
        kernel = each.kernel
        panels.setdefault(
            f"{kernel.family} {kernel.datatype} {kernel.contract.operation}", []
        ).append(each)
    columns = min(len(panels), 4 if len(panels) > 6 else 2)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(6 * columns, 3.8 * rows), layout="constrained")
    for index, (title, members) in enumerate(sorted(panels.items())):
        axes = figure.add_subplot(rows, columns, index + 1)
        floors = {each.bytes: each.floor_gb_per_s for each in members}
        axes.plot(list(floors), list(floors.values()), "k--", label="floor")
        for kernel in dict.fromkeys(each.kernel for each in members):
            series = [each for each in members if each.kernel is kernel]
            speeds = [each.gb_per_s for each in series]
            name = " ".join(filter(None, (kernel.isa.name, kernel.algorithm, kernel.tile)))
            axes.plot([each.bytes for each in series], speeds, "o-", markersize=4, label=name)
        axes.set(
            title=title,
            xscale="log",
            xlabel="bytes read and written",
            ylabel="GB/s",
            ylim=(0, None),
        )
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.savefig(path)
