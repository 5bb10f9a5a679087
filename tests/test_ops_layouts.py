"""matmul, transpose and argmax, on any layouts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arrays import FLOAT_DTYPES, LAYOUTS, arrays, broadcast_sources, copy_to_layout, outputs, shapes
from ukgen import ops

THREADS = st.sampled_from([1, 3])
SIZES = st.sampled_from([1, 2, 5, 16, 33, 70, 301])


@settings(max_examples=250)
@given(st.data(), st.lists(st.integers(1, 3), max_size=2), SIZES, SIZES, SIZES, THREADS)
def test_matmul_matches_float64(data, batch, rows, columns, depth, threads):
    a, b = (
        data.draw(
            arrays(
                (*data.draw(broadcast_sources(batch)), *matrix)
                if data.draw(st.integers(0, 5))
                else (depth,)
            )
        )
        for matrix in ((rows, depth), (depth, columns))
    )
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    exact = wide_a @ wide_b
    out = data.draw(outputs(exact.shape))
    result = ops.matmul(a, b, out=out, threads=threads)
    assert (result.shape, result.dtype) == (exact.shape, np.float32)
    assert out is None or result is out
    assert (abs(result - exact) <= (depth + 2) * 2.0**-24 * (abs(wide_a) @ abs(wide_b))).all()
    assert np.array_equal(result, ops.matmul(a.copy(), b.copy()))


def test_matmul_confines_nan_and_keeps_bits_of_each_row():
    random = np.random.default_rng(0)
    a, b = (random.normal(size=shape).astype(np.float32) for shape in ((13, 71), (71, 37)))
    a[2, 3], b[4, 36] = np.nan, np.inf
    result = ops.matmul(a, b)
    assert np.argwhere(~np.isfinite(result[:, :36]))[:, 0].tolist() == [2] * 36
    assert np.array_equal(result[5], ops.matmul(a[5], b))
    assert np.array_equal(result[:, 7], ops.matmul(a, b[:, 7]), equal_nan=True)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((0, 3), (3, 2)),
        ((2, 0), (0, 3)),
        ((0, 2, 3), (3,)),
        ((0,), (0,)),
        ((2, 1) * 4 + (2, 3), (1, 2) * 4 + (3, 2)),
    ],
)
def test_matmul_of_empty_and_many_axes_matches_numpy(a_shape, b_shape):
    a, b = (np.arange(np.prod(each), dtype=np.float32).reshape(each) for each in (a_shape, b_shape))
    np.testing.assert_array_equal(ops.matmul(a, b), a @ b, strict=True)


def test_matmul_output_may_overlap_an_input():
    a = np.arange(2500, dtype=np.float32).reshape(50, 50) % 7
    expected = a @ a
    assert np.array_equal(ops.matmul(a, a, out=a), expected)


@settings(max_examples=250)
@given(
    st.data(),
    shapes(),
    st.sampled_from(["u1", "f2", "f4", ">i4", "f8", "c8", "S2", "S4", "M8[s]", "M8[D]"]),
    THREADS,
)
def test_transpose_copies_bits(data, shape, dtype, threads):
    random, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    values = np.frombuffer(random.bytes(size * int(np.prod(shape))), dtype).reshape(shape)
    x = copy_to_layout(values, data.draw(st.sampled_from(LAYOUTS)), random)
    axes = data.draw(st.none() | st.permutations(range(len(shape))))
    expected = x.transpose(axes)
    layout = data.draw(st.none() | st.sampled_from(LAYOUTS))
    out = layout and copy_to_layout(np.zeros_like(expected), layout, random)
    result = ops.transpose(x, axes, out=out, threads=threads)
    assert (
        result is out if layout else result.flags.c_contiguous and not np.shares_memory(result, x)
    )
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert result.tobytes() == expected.tobytes()


def test_transpose_takes_any_rank_and_an_overlapping_output():
    x = np.arange(1024, dtype=np.int16).reshape([2] * 10)
    for axes in (None, [*range(5, 10), *range(5)]):
        assert np.array_equal(ops.transpose(x, axes), x.transpose(axes))
    square = x.reshape(32, 32)
    expected = square.T.copy()
    assert np.array_equal(ops.transpose(square, out=square), expected)


@settings(max_examples=150)
@given(st.data(), shapes(1), st.sampled_from(FLOAT_DTYPES), st.booleans(), THREADS)
def test_argmax_matches_numpy(data, shape, dtype, keepdims, threads):
    x = data.draw(arrays(shape, dtype))
    x[...] = np.where(x > data.draw(st.sampled_from([9, 99])), np.nan, np.rint(x))
    axis = data.draw(st.none() | st.integers(-len(shape), len(shape) - 1))
    expected = x.astype(np.float32).argmax(axis, keepdims=keepdims)
    np.testing.assert_array_equal(
        ops.argmax(x, axis, keepdims, threads=threads), expected, strict=True
    )


@pytest.mark.parametrize("values", [[1, 7, 7], [1, np.nan, 9, np.nan]])
def test_argmax_gives_first_index(values):
    assert ops.argmax(np.float32(values)) == 1


X = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.matmul(X, X), ValueError, r"a of shape \(2, 3\) has 3 columns"),
        (lambda: ops.matmul(X, 2.0), TypeError, "b must be float32"),
        (lambda: ops.matmul(np.float32(2), X), ValueError, "a must have at least one axis"),
        (lambda: ops.matmul(np.float16(X), X.T), TypeError, "a must be float32"),
        (lambda: ops.matmul(X, X.T, out=X), ValueError, r"out must have shape \(2, 2\)"),
        (lambda: ops.transpose(X, (0, 0)), ValueError, "axes must list each"),
        (lambda: ops.transpose(X, (0, 2)), ValueError, "axis 2 is out of bounds"),
        (lambda: ops.transpose(X.astype(object)), TypeError, "x must have elements"),
        (lambda: ops.transpose(X.astype(complex)), TypeError, "x must have elements"),
        (lambda: ops.transpose(X, out=np.int32(X.T)), TypeError, "out must be float32"),
        (lambda: ops.argmax(X, (0, 1)), TypeError, "axis must be an integer"),
        (lambda: ops.argmax(X[:0], 0), ValueError, "empty"),
    ],
)
def test_invalid_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
