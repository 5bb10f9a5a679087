"""Broadcasting and row-wise operators, on any axes and layouts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16, finfo

from arrays import FLOAT_DTYPES, arrays, broadcast_sources, outputs, shapes
from ukgen import ops

INF, NAN = np.inf, np.nan
THREADS = st.sampled_from([1, 3])


def assert_within(actual, exact, tolerance, dtype):
    """A storage type adds half of its ULP."""
    assert (actual.shape, actual.dtype) == (np.shape(exact), dtype)
    if dtype != np.float32:
        limits = finfo(dtype)
        tolerance = tolerance + np.maximum(abs(exact), float(limits.tiny)) * float(limits.eps) / 2
    assert (abs(actual.astype(np.float64) - exact) <= tolerance).all()


def assert_same_array(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert np.array_equal(actual.astype(np.float64), expected.astype(np.float64), equal_nan=True)


@settings(max_examples=300)
@given(st.data(), shapes(), st.sampled_from(FLOAT_DTYPES), THREADS)
def test_subtract_broadcasts_any_layouts(data, shape, dtype, threads):
    a, b = (data.draw(arrays(data.draw(broadcast_sources(shape)), dtype)) for _ in range(2))
    expected = np.asarray(a.astype(np.float32) - b.astype(np.float32)).astype(dtype)
    out = data.draw(outputs(expected.shape, dtype))
    result = ops.subtract(a, b, out=out, threads=threads)
    assert out is None or result is out
    assert_same_array(result, expected)


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "maximum", "minimum"])
def test_binary_operators_match_numpy_on_special_values(name):
    values = np.float32([0, 1, -2.5, 1e-40, 3e38, INF, -INF, NAN])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(values[:, None], values)
    assert_same_array(getattr(ops, name)(values[:, None], values), expected)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
@pytest.mark.parametrize("scalar", [3, 0.1, True, np.float64(0.1), np.float16(2), np.int64(7)])
def test_scalar_takes_dtype_of_array(dtype, scalar):
    x = np.arange(40).astype(dtype)
    for value in (scalar, type(scalar)(0)):
        difference = x.astype(np.float32) - np.float32(dtype(float(value)))
        assert_same_array(ops.subtract(x, value), difference.astype(dtype))
        assert_same_array(ops.subtract(value, x), -difference.astype(dtype))


def test_mixed_dtypes_give_float32():
    result = ops.subtract(np.float16([2048]), np.array([0.5], bfloat16))
    assert_same_array(result, np.float32([2047.5]))


def test_output_may_overlap_either_input():
    x = np.arange(5000, dtype=np.float32)
    for make_call in (
        lambda y: (y, x, y),
        lambda y: (x, y, y),
        lambda y: (y, y, y),
        lambda y: (y[:-1], x[1:], y[1:]),
        lambda y: (y, y[:1], y),
        lambda y: (y.reshape(50, 100), y[:100], y.reshape(50, 100)),
    ):
        a, b, out = make_call(x * x + 1)
        expected = a - b
        assert_same_array(ops.subtract(a, b, out=out), expected)


def test_rank_may_exceed_that_of_c():
    a = np.arange(32, dtype=np.float32).reshape([2, 1] * 5)
    b = a.reshape([1, 2] * 5) * 32
    assert_same_array(ops.subtract(a, b), a - b)
    x = (a - b).transpose([0, 2, 4, 6, 8, 9, 7, 5, 3, 1])
    assert_same_array(ops.max(x, 4), x.max(4))
    assert_within(ops.softmax(x / 100, 3), compute_softmax(x / 100, 3), 1e-5, np.float32)


@st.composite
def reduced_axes(draw, rank):
    listed = st.lists(st.integers(0, rank - 1), unique=True).map(tuple) if rank else st.just(())
    return draw(st.none() | listed | (st.integers(-rank, rank - 1) if rank else st.none()))


@settings(max_examples=300)
@given(st.data(), shapes(), st.sampled_from(["sum", "mean", "max", "min"]), st.booleans(), THREADS)
def test_reductions_match_numpy_on_any_axes(data, shape, name, keepdims, threads):
    dtype = data.draw(st.sampled_from(FLOAT_DTYPES)) if name == "mean" else np.float32
    x, axis = data.draw(arrays(shape, dtype)), data.draw(reduced_axes(len(shape)))
    exact, magnitude = (
        getattr(np, name)(each.astype(np.float64), axis, keepdims=keepdims) for each in (x, abs(x))
    )
    out = data.draw(outputs(exact.shape, dtype))
    result = getattr(ops, name)(x, axis, keepdims, out=out, threads=threads)
    assert out is None or result is out
    assert_within(result, exact, 1e-5 * magnitude * (name in ("sum", "mean")), dtype)


def compute_softmax(x, axis, scale=1.0):
    logits = x.astype(np.float64) * scale
    powers = np.exp(logits - logits.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@settings(max_examples=150)
@given(
    st.data(), shapes(1), st.sampled_from(FLOAT_DTYPES), st.sampled_from([1, 0.125, -2]), THREADS
)
def test_softmax_matches_float64_on_any_axis(data, shape, dtype, scale, threads):
    x, axis = data.draw(arrays(shape, dtype)), data.draw(st.integers(-len(shape), len(shape) - 1))
    exact, logarithm = compute_softmax(x, axis, scale), np.log(compute_softmax(x, axis))
    if dtype == np.float32:
        result = ops.log_softmax(x, axis, threads=threads)
        assert_within(result, logarithm, 1e-5 * np.maximum(1, abs(logarithm)), dtype)
    dense_result = ops.softmax(np.ascontiguousarray(x), axis, scale)
    out = data.draw(outputs(shape, dtype) | st.just(x))
    result = ops.softmax(x, axis, scale, out=out, threads=threads)
    assert_within(result, exact, 2e-5 * exact + 2.0**-126, dtype)
    assert_same_array(result, dense_result)


@settings(max_examples=150)
@given(st.data(), shapes(1), st.sampled_from(FLOAT_DTYPES), st.booleans(), THREADS)
def test_norms_match_float64_with_and_without_weights(data, shape, dtype, is_centered, threads):
    x = data.draw(arrays(shape, dtype))
    weight, bias = (data.draw(outputs(shape[-1:], dtype)) for _ in range(2))
    wide = x.astype(np.float64)
    wide -= wide.mean(-1, keepdims=True) * is_centered
    normalized = wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + np.float32(1e-3))
    factor = 1 if weight is None else weight.astype(np.float64)
    exact = normalized * factor + (
        bias.astype(np.float64) if is_centered and bias is not None else 0
    )
    function, parameters = (
        (ops.layer_norm, (weight, bias)) if is_centered else (ops.rms_norm, (weight,))
    )
    result = function(
        x, *parameters, 1e-3, out=data.draw(st.sampled_from([None, x])), threads=threads
    )
    tolerance = 2e-5 * (1 + abs(normalized)) * abs(factor) + 2.0**-24 * abs(exact)
    assert_within(result, exact, tolerance, dtype)


@pytest.mark.parametrize("columns", [3, 10, 33, 1000])
@pytest.mark.parametrize("function", [ops.softmax, ops.layer_norm, lambda x: ops.sum(x, -1)])
def test_row_has_same_bits_in_any_batch(function, columns):
    x = np.random.default_rng(columns).normal(0, 3, (77, columns)).astype(np.float32)
    batch = function(x)
    for row in (0, 5, 76):
        assert_same_array(function(x[row]), batch[row, ...])


@pytest.mark.parametrize(
    ("function", "values", "expected"),
    [
        (ops.softmax, [-INF] * 64 + [0, 0], [0] * 64 + [0.5, 0.5]),
        (ops.softmax, [-INF, -INF], [NAN, NAN]),
        (ops.softmax, [1, INF], [NAN, NAN]),
        (ops.log_softmax, [3e7] * 3, [-1.0986] * 3),
        (ops.layer_norm, [50000, 50001, 50005], [-0.9258, -0.4629, 1.3887]),
        (lambda x: ops.rms_norm(x.astype(np.float16)), [300, -400], [0.8486, -1.1318]),
        (ops.max, [1, NAN, 9], NAN),
        (ops.min, [1, NAN, 9], NAN),
    ],
)
def test_known_difficult_rows(function, values, expected):
    np.testing.assert_allclose(function(np.float32(values)), expected, rtol=1e-4)


def test_empty_arrays_behave_as_in_numpy():
    x = np.empty((0, 3), np.float16)
    assert_same_array(ops.subtract(x, np.float16([1, 2, 3])), x)
    assert_same_array(ops.softmax(x, 0), x)
    assert_same_array(ops.mean(x, 1), np.empty(0, np.float16))
    assert_same_array(ops.sum(x, 0, keepdims=True), np.float16([[0, 0, 0]]))
    assert_same_array(ops.mean(x, 0, out=np.empty(3, np.float16)), np.float16([NAN] * 3))
    with pytest.raises(ValueError, match="zero-size"):
        ops.max(x, 0)


X = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.subtract(X, X.T), ValueError, r"a \(2, 3\) and b \(3, 2\)"),
        (lambda: ops.subtract(X, X.astype(float)), TypeError, "b must be float32, not float64"),
        (lambda: ops.subtract(X, "1"), TypeError, "b must be float32"),
        (lambda: ops.subtract(X, None), TypeError, "b must be float32"),
        (lambda: ops.subtract(X, 1j), TypeError, "b must be float32"),
        (lambda: ops.subtract(X, 1, out=X[0]), ValueError, r"out must have shape \(2, 3\)"),
        (lambda: ops.subtract(X, 1, out=1.0), TypeError, "out must be a numpy array"),
        (lambda: ops.subtract(X, 1, out=np.float16(X)), TypeError, "out must be float32"),
        (lambda: ops.subtract(X, 1, out=np.broadcast_to(X[0], X.shape)), ValueError, "out is"),
        (lambda: ops.sum(X, 2), ValueError, "axis 2 is out of bounds"),
        (lambda: ops.sum(X, (0, -2)), ValueError, "axis repeats"),
        (lambda: ops.sum(X, 1.0), TypeError, "axis must be an integer"),
        (lambda: ops.sum(X, keepdims="yes"), TypeError, "keepdims"),
        (lambda: ops.softmax(X, None), TypeError, "axis must be an integer"),
        (lambda: ops.softmax(X, scale=1e-60), ValueError, "scale must be finite and nonzero"),
        (lambda: ops.softmax(X, scale=NAN), ValueError, "scale must be finite and nonzero"),
        (lambda: ops.layer_norm(X, X[:, 0]), ValueError, r"weight must have shape \(3,\)"),
        (lambda: ops.layer_norm(X, None, np.ones(3)), TypeError, "bias must be float32"),
        (lambda: ops.layer_norm(X, epsilon=-1), ValueError, "epsilon"),
        (lambda: ops.gelu(X, "fast"), ValueError, "approximate"),
    ],
)
def test_invalid_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
