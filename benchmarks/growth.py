"""How each command and operator scales with its input. Run as: python -m benchmarks.growth"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.peers import create_python_timer
from ukgen import ops
from ukgen.bench.timing import measure_interleaved
from ukgen.cli.terminal import print_table
from ukgen.reference import Array

SCALES = (1, 10, 100)
COMMANDS = (
    *("generate", "generate --check", "build", "verify", "list", "show f0__scalar", "bench"),
    *("tune f0", "export out", "export one --single-file", "new extra", "schema", "doctor"),
)


def _time_commands(families: int) -> dict[str, float]:
    """Each command in turn, from an empty cache, on a project of eight kernels a family."""
    with tempfile.TemporaryDirectory() as name:
        root, seconds = Path(name, "project"), {}

        def run_command(command: str, directory: Path) -> None:
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "ukgen", *command.split()],
                cwd=directory,
                env=os.environ | {"UKGEN_CACHE_DIR": f"{name}/cache"},
                capture_output=True,
                check=True,
            )
            seconds[command] = time.perf_counter() - start

        run_command("init project", Path(name))
        spec = root / "specs/scale.yaml"
        for number in range(families):
            text = spec.read_text().replace('family: "scale"', f"family: f{number}")
            spec.with_stem(f"f{number}").write_text(f"{text}reference: scale.py\n")
        spec.unlink()
        for command in COMMANDS:
            run_command(command, root)
        return seconds


def _create_operator_calls(scale: int) -> dict[str, Callable[[], object]]:
    """Odd sizes, from 12,000 elements times `scale`."""

    def generate_array(dtype: Any, *shape: int) -> Array:
        return (np.random.default_rng(0).random(shape) * 9).astype(dtype)

    def bind_call(function: Callable[..., Array], x: Array, *rest: Any, **options: Any) -> Any:
        out = function(x, *rest, **options)
        return lambda: function(x, *rest, **options, out=out)

    side = round(23 * scale**0.5)
    image, half, byte = (
        generate_array(t, 1, side, side, 23) for t in (np.float32, np.float16, np.uint8)
    )
    weights = generate_array(np.float32, 5 * side, 5 * side)
    rows = generate_array(np.float32, 7, 5 * side)
    return {
        "average_pool2d f32, 5 by 5": bind_call(ops.average_pool2d, image, 5, stride=2),
        "average_pool2d f16, 4 by 4": bind_call(ops.average_pool2d, half, 4, stride=1),
        "average_pool2d u8, 6 by 6": bind_call(ops.average_pool2d, byte, 6, stride=3),
        "average_pool2d f32, half the image": bind_call(
            ops.average_pool2d, image, side // 2, stride=1
        ),
        "average_pool2d u8, half the image": bind_call(
            ops.average_pool2d, byte, side // 2, stride=1
        ),
        "max_pool2d f32, 4 by 4": bind_call(ops.max_pool2d, image, 4, stride=3),
        "max_pool2d u8, half the image": bind_call(ops.max_pool2d, byte, side // 2, stride=1),
        "global_average_pool f16": bind_call(ops.global_average_pool, half),
        "global_average_pool f32, transposed": bind_call(
            ops.global_average_pool, image.swapaxes(1, 3)
        ),
        "convert": bind_call(ops.convert, image, np.float16),
        "quantize": bind_call(ops.quantize, image, (0.07, 3), np.int8),
        "dequantize": bind_call(ops.dequantize, byte, (0.07, 3)),
        **{f.__name__: bind_call(f, image) for f in (ops.exp, ops.sigmoid, ops.tanh)},
        "Linear, packing": lambda: ops.Linear(weights),
        "Linear, 7 rows": bind_call(ops.Linear(weights), rows),
    }


def _print_columns(unit: str, sizes: list[str], columns: list[dict[str, float]]) -> None:
    rows = ([name, *(f"{column[name]:.2f}" for column in columns)] for name in columns[0])
    print_table([unit, *sizes], rows, right=sizes)


@click.command()
@click.argument("part", type=click.Choice(["commands", "ops"]))
def main(part: str) -> None:
    """Times every command, or every operator, at three sizes, each ten times the last."""
    if part == "commands":
        _print_columns(
            "seconds", [f"{8 * n} kernels" for n in SCALES], list(map(_time_commands, SCALES))
        )
        return
    measurements = (
        measure_interleaved(
            {k: create_python_timer(f) for k, f in _create_operator_calls(n).items()}
        )
        for n in SCALES
    )
    times = [{name: timing.median * 1e6 for name, timing in each.items()} for each in measurements]
    _print_columns("µs", [f"{12 * n}K elements" for n in SCALES], times)


if __name__ == "__main__":
    main()
