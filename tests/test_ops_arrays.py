"""Any array gives the correct result, or an error that names the argument."""

import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from float64 import generate_sample
from helpers import ROOT, WorkingDirectory
from ukgen import ops

X = generate_sample((2, 6, 6, 8), np.float32)
CALLS = {
    "average": lambda x, **options: ops.average_pool2d(x, 3, stride=1, padding=1, **options),
    "maximum": lambda x, **options: ops.max_pool2d(x, 2, **options),
    "global": ops.global_average_pool,
    "convert": lambda x, **options: ops.convert(x, np.float16, **options),
    "tanh": ops.tanh,
    "linear": lambda x, **options: ops.Linear(generate_sample((8, 8), np.float32, 1))(x, **options),
}


def make_unaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def make_strided(x, axis):
    padded = np.repeat(x, 2, axis)
    return padded[(slice(None),) * (axis % x.ndim) + (slice(None, None, 2),)]


class Subclass(np.ndarray):
    pass


LAYOUTS = {
    "channel slice": lambda x: np.concatenate([x, x], -1)[..., : x.shape[-1]],
    "every other channel": lambda x: make_strided(x, -1),
    "every other row": lambda x: make_strided(x, 1),
    "every other image": lambda x: make_strided(x, 0),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "fortran": np.asfortranarray,
    "unaligned": make_unaligned,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "subclass": lambda x: x.copy().view(Subclass),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_of_input_and_output(call, layout):
    expected = call(X)
    np.testing.assert_allclose(call(layout(X)), expected, atol=1e-6)
    out = layout(np.zeros_like(expected))
    assert call(X, out=out) is out
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_broadcast_empty_and_overlapping_arrays(call):
    broadcast = np.broadcast_to(X[0, 0, 0], X.shape)
    np.testing.assert_array_equal(call(broadcast), call(broadcast.copy()))
    expected = call(X)
    assert call(X[:0]).shape == (0, *expected.shape[1:])
    for shift in (0, 12):
        memory = np.concatenate([X.ravel(), X.ravel()])
        out = memory[shift:].view(expected.dtype)[: expected.size].reshape(expected.shape)
        np.testing.assert_array_equal(call(memory[: X.size].reshape(X.shape), out=out), expected)


def test_channel_slices_are_not_copied_and_gaps_are_unchanged():
    x, padded = (
        generate_sample((1, 100, 100, 40), np.float32)[..., 3:30],
        np.full((1, 50, 50, 40), 7, np.float32),
    )
    pool = ops.AveragePool2d(2)
    expected = pool(x)
    tracemalloc.start()
    pool(x, out=padded[..., 5:32])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < expected.nbytes / 10
    np.testing.assert_array_equal(padded[..., 5:32], expected)
    assert (np.delete(padded, range(5, 32), -1) == 7).all()


def make_read_only(array):
    array.flags.writeable = False
    return array


BYTES = X.astype(np.uint8)
OUT = np.zeros((2, 3, 3, 8), np.float32)


@pytest.mark.parametrize(
    ("error", "name", "options"),
    [
        (TypeError, "x", {"x": X.astype(np.float64)}),
        (TypeError, "x", {"x": "text"}),
        (TypeError, "x", {"x": np.ma.masked_less(X, 0)}),
        (ValueError, "x", {"x": X[0]}),
        (ValueError, "x", {"x": X[:, :0]}),
        (TypeError, "out", {"out": OUT.astype(np.float16)}),
        (TypeError, "out", {"out": OUT.view(np.int32)}),
        (TypeError, "out", {"out": []}),
        (ValueError, "out", {"out": OUT.reshape(2, 9, 1, 8)}),
        (ValueError, "out", {"out": make_read_only(OUT.copy())}),
        (ValueError, "out", {"out": np.lib.stride_tricks.as_strided(OUT, strides=(0, 0, 0, 4))}),
        (ValueError, "window", {"window": 0}),
        (ValueError, "window", {"window": (1, 2, 3)}),
        (ValueError, "window", {"window": 2**64 + 2}),
        (TypeError, "window", {"window": 2.0}),
        (TypeError, "window", {"window": {2}}),
        (ValueError, "stride", {"stride": 0}),
        (ValueError, "dilation", {"dilation": (1, -1)}),
        (ValueError, "padding", {"padding": "full"}),
        (ValueError, "padding", {"padding": -1}),
        (ValueError, "padding", {"padding": 2}),
        (TypeError, "ceil_mode", {"ceil_mode": "no"}),
        (ValueError, "clamp", {"clamp": (1, 0)}),
        (ValueError, "clamp", {"clamp": (np.nan, 1)}),
        (TypeError, "clamp", {"clamp": 6}),
        (ValueError, "clamp", {"x": BYTES, "clamp": (300, 400)}),
        (ValueError, "input_quant", {"input_quant": (1, 0)}),
        (ValueError, "input_quant", {"x": BYTES, "input_quant": (0, 0)}),
        (ValueError, "input_quant", {"x": BYTES, "input_quant": (1e-60, 0)}),
        (ValueError, "output_quant", {"x": BYTES, "output_quant": (np.inf, 0)}),
        (ValueError, "output_quant", {"x": BYTES, "output_quant": (1, -1)}),
        (TypeError, "output_quant", {"x": BYTES, "output_quant": (1, 0.5)}),
        (ValueError, "threads", {"threads": 0}),
        (TypeError, "threads", {"threads": 1.0}),
    ],
)
def test_pooling_error_names_invalid_argument(error, name, options):
    # A valid call first, to check that a cached plan does not bypass validation.
    ops.average_pool2d(X, 2, out=OUT)
    with pytest.raises(error, match=rf"\b{name}\b"):
        ops.average_pool2d(**{"x": X, "window": 2} | options)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("dtype", lambda: ops.convert(X, np.float64)),
        ("dtype", lambda: ops.convert(X, "nonsense")),
        ("x", lambda: ops.convert(BYTES, np.float32)),
        ("dtype", lambda: ops.quantize(X, (1, 0), np.int16)),
        ("quant", lambda: ops.quantize(X, (1, 200), np.int8)),
        ("quant", lambda: ops.dequantize(BYTES, None)),
        ("weights", lambda: ops.Linear(X)),
        ("bias", lambda: ops.Linear(X[0, 0], X[0, 0, 0])),
        ("bias", lambda: ops.Linear(np.ones((1, 4), np.int8), np.array([2**31 - 1], np.int32))),
        ("weight_scales", lambda: ops.Linear(np.ones((2, 4), np.int8), weight_scales=[1, 0])),
        ("x", lambda: ops.Linear(X[0, 0])(X[..., :5])),
    ],
)
def test_other_operator_errors_name_invalid_argument(name, call):
    with pytest.raises((TypeError, ValueError), match=rf"\b{name}\b"):
        call()


def test_operator_is_thread_safe_across_shapes():
    pool = ops.AveragePool2d(5, stride=1, padding=2)
    inputs = [generate_sample((1, 30 + n % 7, 40, 33), np.float32, n) for n in range(60)]
    expected = [pickle.loads(pickle.dumps(pool))(x) for x in inputs]
    with ThreadPoolExecutor(6) as threads:
        results = threads.map(lambda n: pool(inputs[n], threads=1 + n % 3), range(60))
    assert all(
        (actual == expected).all() for actual, expected in zip(results, expected, strict=True)
    )


SCRIPT = """
import numpy as np
from ukgen import ops
pool, x = ops.GlobalAveragePool(), np.full((1, 9, 64), 3, np.float32)
print(pool(x).sum(), pool.kernel_name(x))
"""


def test_max_isa_variable_caps_dispatch(tmp_path):
    assert (
        "192.0 uk_f32_gavgpool__scalar"
        in WorkingDirectory(tmp_path)
        .run("python", "-c", SCRIPT, env={"UKGEN_MAX_ISA": "scalar"})
        .stdout
    )


def test_eight_processes_start_on_a_cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UKGEN_CACHE_DIR", str(tmp_path))
    runs = [
        subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, text=True)
        for _ in range(8)
    ]
    assert [run.communicate()[0].split()[0] for run in runs] == ["192.0"] * 8


def test_pool_example_runs():
    assert (
        WorkingDirectory(ROOT)
        .run("python", "examples/pool.py")
        .stdout.startswith("(1, 7, 7, 64) by uk_f32_avgpool__")
    )
