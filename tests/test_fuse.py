"""ops.fuse: results against numpy in float64, shapes, dtypes, retracing and errors."""

import functools
import inspect
import math
import sys
import types

import numpy as np
import pytest
from ml_dtypes import bfloat16

from helpers import WorkingDirectory
from ukgen import ops
from ukgen.model.errors import UkgenError
from ukgen.trace import lowering


def draw(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-3, 3, shape).astype(dtype)


def assert_matches_numpy(function, *arguments, tolerance=1e-5):
    widened = [a.astype(np.float64) if isinstance(a, np.ndarray) else a for a in arguments]
    actual, expected = ops.fuse(function)(*arguments), function(*widened)
    pairs = zip(actual, expected, strict=True) if type(expected) is tuple else [(actual, expected)]
    for result, exact in pairs:
        assert result.shape == np.shape(exact)
        np.testing.assert_allclose(result.astype(np.float64), exact, tolerance, tolerance)


def swiglu(a, b, beta=1.0):
    return a / (1 + np.exp(-beta * a)) * b


def standardize(x, weight):
    mean = x.mean(axis=-1)
    y = (x - mean[..., None]) / np.sqrt(x.var(-1, ddof=0, keepdims=True) + 1)
    y *= weight
    return y, mean, np.max(y * y, axis=-1, keepdims=True) / x.shape[-1]


@pytest.mark.parametrize(
    "shapes",
    [
        [(1,), (1,)],
        [(), ()],
        [(3, 40001), (40001,)],
        [(5, 1, 7), (4, 1)],
        [(0, 3), (3,)],
        [(9,), ()],
    ],
)
def test_elementwise_function_broadcasts(shapes):
    assert_matches_numpy(swiglu, *(draw(*shape, seed=i) for i, shape in enumerate(shapes)))


@pytest.mark.parametrize("shape", [(1, 1), (70, 3), (70, 10), (3, 129), (2, 50000), (0, 4)])
def test_rowwise_function_with_several_outputs(shape):
    assert_matches_numpy(standardize, draw(*shape), draw(shape[1]))


def test_reduction_of_broadcast_argument_uses_its_own_length():
    def function(x, scale):
        return x.sum(-1, keepdims=True) * scale.sum(-1, keepdims=True) / scale.shape[-1]

    assert_matches_numpy(function, draw(5, 20), draw(5, 1))


def test_each_result_has_the_shape_of_its_own_arguments():
    def function(a, b, unused):
        return a + 1, b + 1

    a, b = draw(4, 6), draw(6)
    assert_matches_numpy(function, a, b, draw(11))
    expected, out = function(a, b, None), (a, np.empty_like(b))
    assert all(
        each is given for each, given in zip(ops.fuse(function)(a, b, a, out=out), out, strict=True)
    )
    np.testing.assert_array_equal(a, expected[0])


def test_empty_rows_follow_numpy():
    x = np.empty((3, 0), np.float16)
    total = ops.fuse(lambda x: x.sum(-1))(x)
    assert total.dtype == np.float16 and total.tolist() == [0, 0, 0]
    with pytest.raises(ValueError):
        ops.fuse(lambda x: x.max(-1))(x)


def test_out_strided_views_and_threads_give_the_same_bits():
    fused, a, b = ops.fuse(swiglu), draw(300, 1001), draw(300, 1001, seed=1)
    expected = fused(a, b)
    np.testing.assert_array_equal(fused(a.T, b.T, threads=2), expected.T)
    np.testing.assert_array_equal(fused(a[::-1, ::3], b[::-1, ::3]), expected[::-1, ::3])
    np.testing.assert_array_equal(fused(b=b[7], a=memoryview(a[7])), expected[7])
    for index in range(2):
        copies = [a.copy(), b.copy()]
        assert fused(*copies, out=copies[index]) is copies[index]
        np.testing.assert_array_equal(copies[index], expected)


def test_row_bits_do_not_depend_on_the_batch():
    fused, x, weight = ops.fuse(standardize), draw(75, 37), draw(37)
    for whole, alone in zip(fused(x, weight), fused(x[41:42], weight), strict=True):
        np.testing.assert_array_equal(whole[41:42], alone)


def test_result_dtype_is_that_of_the_arrays():
    fused = ops.fuse(lambda a, b: a * b + np.float64(0.5))
    half, brain = draw(20, dtype=np.float16), draw(20, dtype=bfloat16)
    for a, b, dtype in ((half, np.float64(3), np.float16), (half, brain, np.float32)):
        exact = a.astype(np.float64) * b.astype(np.float64) + 0.5
        result = fused(a, b)
        assert result.dtype == dtype
        np.testing.assert_array_equal(result, exact.astype(dtype))


def test_astype_rounds_and_sets_the_result_dtype():
    def function(x):
        return (x.astype(np.float16).astype(x.dtype) - x.astype(bfloat16)), x.astype(bfloat16)

    x = np.array([*draw(50), 1e5, 3e-8, np.nan], np.float32)
    with np.errstate(all="ignore"):
        expected = function(x)
    for result, exact in zip(ops.fuse(function)(x), expected, strict=True):
        assert result.dtype == exact.dtype
        np.testing.assert_array_equal(result.astype(np.float32), exact.astype(np.float32))


def test_where_hides_nan_and_overflow_is_that_of_float32():
    fused = ops.fuse(lambda x: (np.where(x > 0, np.sqrt(x), 0), np.log(1 + np.exp(x))))
    roots, softplus = fused(np.array([-4, 100], np.float32))
    assert roots.tolist() == [0, 10] and softplus[1] == np.inf


def test_operators_and_fused_functions_are_inlined():
    def function(x, w):
        hidden = ops.add(ops.gelu(x, "tanh"), ops.fuse(swiglu)(x, w))
        normalized = ops.rms_norm(ops.layer_norm(hidden, w), epsilon=0.1)
        return ops.softmax(normalized, scale=-0.5) * w + ops.max(x, -1, True)

    x, w = draw(6, 3000), draw(3000)
    np.testing.assert_allclose(ops.fuse(function)(x, w), function(x, w), atol=1e-5)


def test_scalars_and_shapes_cause_no_new_trace():
    traces = []

    def function(a, b, *, beta=1.0):
        traces.append(None)
        return swiglu(a, b, beta)

    fused = ops.fuse(function)
    for size, beta in enumerate([0.5, 2, np.float32(-1), np.float64(3), np.int8(2)], 1):
        a = draw(size)
        np.testing.assert_allclose(fused(a, a, beta=beta), swiglu(a, a, float(beta)), 1e-5)
    assert len(traces) == 1
    assert str(inspect.signature(fused)) == "(a, b, *, beta=1.0, out=None, threads=1)"


def test_none_bool_and_variadic_arguments_select_a_trace():
    def function(*terms, negate=False, bias=None):
        total = sum(terms[1:], terms[0] if bias is None else terms[0] + bias)
        return -total if negate else total

    fused, x = ops.fuse(functools.partial(function)), draw(9)
    np.testing.assert_array_equal(fused(x, x, negate=False), x + x)
    np.testing.assert_array_equal(fused(x, x, negate=True), -(x + x))
    np.testing.assert_array_equal(fused(x, bias=x), x + x)


FACTOR = 2.0


def get_factor():
    return FACTOR


class Settings:
    factor = 2.0

    def apply(self, x):
        return x * self.factor


def test_changed_variables_cause_a_new_trace(monkeypatch):
    factor, settings, table, array = 2.0, Settings(), {"factors": [2.0]}, np.full(1, 2.0)
    module = types.ModuleType("configuration")
    module.factor = 2.0

    def rebind_closure(value):
        nonlocal factor
        factor = value

    for function, change in [
        (lambda x: x * factor, rebind_closure),
        (lambda x: x * get_factor(), lambda value: monkeypatch.setitem(globals(), "FACTOR", value)),
        (settings.apply, lambda value: monkeypatch.setattr(Settings, "factor", value)),
        (lambda x: settings.apply(x), lambda value: setattr(settings, "factor", value)),
        (lambda x: x * module.factor, lambda value: setattr(module, "factor", value)),
        (lambda x: x * table["factors"][0], lambda value: table["factors"].insert(0, value)),
        (lambda x: x * array[0], array.fill),
    ]:
        fused = ops.fuse(function)
        for value in (2.0, 3.0, 2.0):
            change(value)
            assert fused(np.ones(1, np.float32)).tolist() == [value]


WEIGHTS = np.ones(4, np.float32)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: np.sin(x), "numpy.sin is not supported"),
        (lambda x: np.cumsum(x), "numpy.cumsum is not supported"),
        (lambda x: x @ x, "numpy.matmul is not supported"),
        (lambda x: x.reshape(-1), "ndarray.reshape is not supported"),
        (lambda x: x * WEIGHTS, "captured array WEIGHTS"),
        (lambda x: WEIGHTS * x, "captured array WEIGHTS"),
        (lambda x: x if x > 0 else -x, "control flow"),
        (lambda x: math.exp(x), "math module"),
        (lambda x: np.asarray(x), "cannot be converted"),
        (lambda x: x[0], "indexing"),
        (lambda x: x**x, "constant exponent"),
        (lambda x: x.sum(axis=0), "axis -1, not 0"),
        (lambda x: x.sum(), "axis -1, not None"),
        (lambda x: x - x.sum(-1), "keepdims=True"),
        (lambda x: x.sum(-1, initial=1), "initial"),
        (lambda x: np.add(x, 1, where=x > 0), "where"),
        (lambda x: x.astype(np.int32), "not int32"),
        (lambda x: x + 1j, "not complex"),
        (lambda x: x > 0, "boolean"),
        (lambda x: 1.0, "not computed from the arguments"),
    ],
)
def test_unsupported_call_is_named_with_its_line(function, message):
    with pytest.raises(TypeError, match=message) as error:
        ops.fuse(function)(draw(4, 4))
    assert f"test_fuse.py:{function.__code__.co_firstlineno}:" in str(error.value)


def test_invalid_arguments_are_named():
    fused, x = ops.fuse(swiglu), draw(4)
    for arguments, options, kind, message in [
        ((x, x.astype(np.float64)), {}, TypeError, "b must be float32"),
        ((x, [1, 2, 3, 4]), {}, TypeError, "b must be float32"),
        ((1.0, 2.0), {}, TypeError, "at least one array"),
        ((x, draw(5)), {}, ValueError, r"a \(4,\) and b \(5,\)"),
        ((x, x), {"out": draw(5)}, ValueError, "out must have shape"),
        ((x, x), {"out": draw(4, dtype=np.float16)}, TypeError, "out must be float32"),
        ((x, x), {"threads": 0}, ValueError, "threads"),
    ]:
        with pytest.raises(kind, match=message):
            fused(*arguments, **options)


def test_node_limit_stops_an_unbounded_trace():
    def function(x):
        while True:
            x = x + 1

    with pytest.raises(ValueError, match="at most 1000 nodes"):
        ops.fuse(function)(draw(4))


SCRIPT = """
import sys, numpy as np
from ukgen import ops
from ukgen.model.errors import UkgenError
from ukgen.trace import lowering
print(ops.fuse(lambda a, b: a - b)(np.float32([5]), np.float32([3]))[0], "jinja2" in sys.modules)
"""


def test_later_process_loads_the_cached_kernel(tmp_path):
    directory = WorkingDirectory(tmp_path)
    ops.fuse(lambda first, second: first - second)(draw(1), draw(1))
    assert directory.run(sys.executable, "-c", SCRIPT).stdout == "2.0 False\n"


def test_miscompiled_kernel_is_refused(monkeypatch):
    # No other test has this graph, so the defective kernel's cache entry affects none.
    monkeypatch.setitem(lowering._PRIMITIVES, "subtract", "add_f32")
    for _ in range(2):  # The first failure must not leave a kernel that the second call trusts.
        with pytest.raises(UkgenError, match="failed its verification"):
            ops.fuse(lambda x: x - 0.123456)(draw(3))


def test_skipped_pass_does_not_change_other_rows():
    """One row's large mean makes its whole group run the passes that refine the mean."""
    for columns in (20, 300):
        x = draw(6, columns)
        expected = ops.layer_norm(x)
        x[2] += 1e4
        np.testing.assert_array_equal(np.delete(ops.layer_norm(x), 2, 0), np.delete(expected, 2, 0))


def test_range_check_does_not_change_other_elements():
    fused, a = ops.fuse(swiglu), draw(500)
    expected = fused(a, a)
    a[::50] = [-200, 200, np.nan, 88, -88.5, 100, -100, 87.5, -87.5, np.inf]
    result = fused(a, a)
    np.testing.assert_array_equal(np.delete(result, np.s_[::50]), np.delete(expected, np.s_[::50]))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(result[::50], swiglu(a, a)[::50], 1e-5)
