"""The math primitives, through `ukgen.ops`: their definitions, coefficients and special values."""

import math
import re
import runpy

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import ROOT
from ukgen import ops
from ukgen.model.functions import MATH_FUNCTIONS

# Independent of ukgen.model.functions, which the kernels' references use.
SCALAR_DEFINITIONS = {
    "exp": math.exp,
    "log": math.log,
    "log1p": math.log1p,
    "erf": math.erf,
    "tanh": math.tanh,
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "gelu": lambda x: x * math.erfc(-x / math.sqrt(2)) / 2,
    "gelu_tanh": lambda x: x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + math.exp(-x)),
    "hard_swish": lambda x: x * min(max(x + 3, 0), 6) / 6,
}
OPERATOR_NAMES = [name for name in SCALAR_DEFINITIONS if name != "log1p"]
ACTIVATION_NAMES = ["gelu", "gelu_tanh", "silu", "hard_swish"]
# The 16-bit kernels share the loops and primitives, and `ukgen verify` gives them every input.
HALF_CASES = [("gelu", np.float16), ("silu", ml_dtypes.bfloat16)]


def apply_operator(name, x):
    return ops.gelu(x, approximate="tanh") if name == "gelu_tanh" else getattr(ops, name)(x)


@pytest.mark.parametrize("name", MATH_FUNCTIONS)
def test_float64_definition_matches_math_module(name):
    magnitudes = np.concatenate([np.linspace(1e-3, 12, 3001), 2.0 ** np.arange(-140, 0)])
    x = magnitudes if name.startswith("log") else np.concatenate([magnitudes, -magnitudes])
    expected = np.array(list(map(SCALAR_DEFINITIONS[name], x)))
    error = np.abs(MATH_FUNCTIONS[name].evaluate(x) - expected)
    assert (error <= 1e-12 * (np.abs(x) if name.startswith("gelu") else np.abs(expected))).all()


@pytest.mark.parametrize("name", ACTIVATION_NAMES)
def test_argmin_is_the_minimum(name):
    function = MATH_FUNCTIONS[name]
    assert function.evaluate(function.argmin + np.array([-1e-6, 0, 1e-6])).argmin() == 1


def test_coefficients_match_derivation():
    paths = ROOT / "templates/simd/portable/math.h", ROOT / "templates/kernels/vunary/table.j2"
    text = "".join(path.read_text() for path in paths)
    written = np.array(list(map(float.fromhex, re.findall(r"-?0x[\w.]+p-?\d+", text))))
    derive = runpy.run_path(ROOT / "specs/families/vunary_coefficients.py")["derive_coefficients"]
    for name, coefficients in derive().items():
        for coefficient in coefficients:
            assert np.isclose(written, coefficient, rtol=1e-4, atol=0).any(), (name, coefficient)


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, np.float32) for name in ACTIVATION_NAMES] + HALF_CASES
)
def test_activation_at_infinities_and_nan(name, dtype):
    y = apply_operator(name, np.array([-np.inf, np.inf, np.nan], dtype))
    assert y.dtype == dtype
    np.testing.assert_array_equal(y.astype(np.float32), [0, np.inf, np.nan])


def test_log_of_subnormal_and_special_values():
    y = ops.log(np.array([2.0**-140, 0, -0.0, -(2.0**-140), -1, np.inf, 1], np.float32))
    np.testing.assert_allclose(y, [-97.0406, -np.inf, -np.inf, np.nan, np.nan, np.inf, 0], 1e-6)


@pytest.mark.parametrize("name", ["gelu", "gelu_tanh"])
def test_gelu_negative_tail(name):
    x = -np.geomspace(1e-44, 3e38, 100_000).astype(np.float32)
    y = apply_operator(name, x)
    assert (y <= 0).all()
    assert (y[x <= -6] >= -1e-8).all()


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, np.float32) for name in OPERATOR_NAMES] + HALF_CASES
)
@settings(max_examples=20)
@given(
    st.floats(width=32),
    st.floats(width=32),
    st.integers(1, 300),
    st.integers(0, 299),
)
def test_result_bits_are_independent_of_other_elements(name, dtype, value, fill, count, index):
    x = np.full(count, fill, np.float32)
    x[index % count] = value
    with np.errstate(all="ignore"):
        x = x.astype(dtype)
    selection = slice(index % count, index % count + 1)
    alone, among_others = apply_operator(name, x[selection]), apply_operator(name, x)[selection]
    assert alone.tobytes() == among_others.tobytes()
