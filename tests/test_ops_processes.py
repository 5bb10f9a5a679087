"""Operators do not change or depend on process state."""

import copy
import pickle
import platform
import sys

import numpy as np
import pytest

from float64 import generate_sample
from helpers import WorkingDirectory
from ukgen import ops

IMPORTS = "import ctypes, os, signal, sys\nos.environ['OPENBLAS_NUM_THREADS'] = '1'\n"
IMPORTS += "import numpy as np\nfrom ukgen import ops\n"


def run_script(tmp_path, text):
    return WorkingDirectory(tmp_path).run("python", "-c", IMPORTS + text).stdout


def test_exit_is_clean_while_modules_are_referenced(tmp_path):
    script = """
pool = ops.AveragePool2d(2)
print(pool(np.ones((1, 200, 200, 64), np.float32), threads=2).mean())
sys.saved_modules = dict(sys.modules), pool
"""
    assert run_script(tmp_path, script) == "1.0\n"


def test_pool_threads_block_signals(tmp_path):
    script = """
ops.exp(np.zeros(1 << 20, np.float32), threads=2)
for thread in sorted(map(int, os.listdir("/proc/self/task"))):
    mask = next(line for line in open(f"/proc/self/task/{thread}/status") if line.startswith("SigBlk"))
    print([int(mask.split()[1], 16) >> (each - 1) & 1 for each in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)])
"""
    assert sorted(run_script(tmp_path, script).splitlines()) == ["[0, 0, 0]", "[1, 1, 1]"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets MXCSR through glibc's fenv_t")
def test_threads_use_the_callers_float_mode_on_every_call(tmp_path):
    script = """
libm, x = ctypes.CDLL("libm.so.6"), np.full(1 << 21, -95, np.float32)
for flush_bits in (0x8040, 0, 0x8040):
    environment = (ctypes.c_uint32 * 8)()
    libm.fegetenv(environment)
    environment[7] = environment[7] & ~0x8040 | flush_bits
    libm.fesetenv(environment)
    print({bool(bits) for _ in range(5) for bits in np.unique(ops.exp(x, threads=2).view(np.uint32))})
"""
    assert run_script(tmp_path, script).split() == ["{False}", "{True}", "{False}"]


@pytest.mark.parametrize(
    "options",
    [
        {"window": (2.0, 2.0)},
        {"window": [2, np.float32(2)]},
        {"window": np.array([2.0, 2.0])},
        {"stride": (True, True)},
        {"padding": ((0, 0.0), (0, 0))},
        {"input_quant": (1, 0.0)},
    ],
    ids=str,
)
def test_cached_plan_does_not_accept_equal_values_of_another_type(options):
    x = np.ones((1, 4, 4, 1), np.uint8)
    valid = {"window": (2, 2), "stride": (1, 1), "padding": ((0, 0), (0, 0)), "input_quant": (1, 0)}
    ops.average_pool2d(x, **valid)
    with pytest.raises(TypeError, match=next(iter(options))):
        ops.average_pool2d(x, **valid | options)


def test_mutated_option_gets_a_new_plan():
    x = np.ones((1, 6, 6, 1), np.float32)
    for window in ([2, 2], np.array([2, 2])):
        assert ops.max_pool2d(x, window).shape == (1, 3, 3, 1)
        window[0] = 3
        assert ops.max_pool2d(x, window).shape == (1, 2, 3, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("shape", [(1, 1), (37, 71), (130, 6)], ids=str)
def test_linear_survives_pickling(dtype, shape):
    weights, x = generate_sample(shape, dtype), generate_sample((5, shape[1]), dtype, 1)
    bias = generate_sample(shape[0], np.int16).astype(np.int32 if dtype == np.int8 else dtype)
    options = {"weight_scales": 0.002, "input_quant": (0.5, 7)} if dtype == np.int8 else {}
    layer = ops.Linear(weights, bias, clamp=(-100, 9000), **options)
    expected = layer(x)
    weights[...], bias[...] = 0, 0
    for clone in (pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer)):
        assert clone(x).tobytes() == expected.tobytes()


def test_cached_operator_needs_no_compiler(tmp_path):
    directory = WorkingDirectory(tmp_path)
    program = "import numpy as np; from ukgen import ops; print(ops.{}(np.zeros(1, np.float32)))"
    directory.run(sys.executable, "-c", program.format("exp"))
    result = directory.run(
        sys.executable, "-c", program.format("exp"), env={"PATH": "/nonexistent"}
    )
    assert result.stdout == "[1.]\n"
