import multiprocessing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import float64
from float64 import assert_close, generate_sample
from ukgen import ops

DTYPES = [np.float32, np.float16, np.uint8, np.int8]


def make_row(values, dtype=np.float32):
    return np.array(values, dtype).reshape(1, 1, -1, 1)


def pool_row(values, window, stride, padding, dtype=np.float32, **options):
    padding = padding if padding == "same" else (0, padding)
    return (
        ops.average_pool2d(
            make_row(values, dtype), (1, window), stride=(1, stride), padding=padding, **options
        )
        .ravel()
        .tolist()
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "options",
    [
        *(
            {"window": window, "stride": stride}
            for window in (1, 2, 3, (2, 5), (7, 3), 8)
            for stride in (1, 2, (3, 1), 4)
        ),
        *(
            {"window": 3, "stride": 1, "padding": np.eye(4, dtype=int)[side].reshape(2, 2).tolist()}
            for side in range(4)
        ),
        *(
            {"window": 5, "stride": 2, "padding": padding, "count_include_pad": True}
            for padding in (2, 6, "same")
        ),
        {"window": 3, "stride": 2, "padding": 1, "ceil_mode": True, "count_include_pad": True},
        {"window": 3, "dilation": (2, 3), "padding": "same", "stride": 1},
        {"window": 40},
        {"window": 40, "count_include_pad": True},
    ],
    ids=str,
)
def test_pooling_geometry_matches_float64(dtype, options):
    for channels in (3, 37):
        x = generate_sample((2, 14, 19, channels), dtype)
        assert_close(ops.average_pool2d(x, **options), *float64.compute_average(x, **options))
        if "count_include_pad" not in options:
            assert_close(ops.max_pool2d(x, **options), float64.compute_maximum(x, **options))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((1, 130, 140, 3), {"window": (90, 95), "stride": 11, "padding": 9}),
        (
            (2, 3, 4000, 5),
            {
                "window": (2, 2100),
                "stride": (1, 190),
                "count_include_pad": True,
                "padding": (1, 30),
            },
        ),
        ((1, 2, 150, 2100), {"window": (2, 140), "stride": 5}),
        ((1, 6000, 2, 2), {"window": (5500, 1), "stride": (250, 1)}),
        (
            (1, 30, 500, 9),
            {"window": (14, 13), "dilation": (2, 30), "stride": 7, "padding": (0, 40)},
        ),
        ((1, 3, 5000, 19), {"window": (2, 2040), "stride": (1, 500), "padding": (0, 100)}),
        ((1, 40, 40, 20), {"window": 17, "stride": 2, "padding": 8}),
    ],
    ids=str,
)
@pytest.mark.parametrize("gap", [0, 1])
def test_windows_exceeding_kernel_limits(dtype, shape, options, gap):
    x = generate_sample((*shape[:3], shape[3] + gap), dtype)[..., gap:]
    assert_close(ops.average_pool2d(x, **options), *float64.compute_average(x, **options))
    if "count_include_pad" not in options:
        assert_close(ops.max_pool2d(x, **options), float64.compute_maximum(x, **options))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    "scales", [(0.01, 100), (100, 0.01), (0.3, 0.07), (1, 2), (0.5, 0.5), (1e30, 1e-30), (1e-40, 1)]
)
def test_quantized_pooling_matches_float64(dtype, scales):
    x, low = generate_sample((1, 9, 9, 35), dtype), np.iinfo(dtype).min
    for zeros in ((0, 255), (255, 0), (127, 127), (128, 77)):
        for clamp in (None, (low + 60, low + 190)):
            quants = [(scale, low + zero) for scale, zero in zip(scales, zeros, strict=True)]
            options = {"input_quant": quants[0], "output_quant": quants[1], "clamp": clamp}
            assert_close(
                ops.global_average_pool(x, **options), *float64.compute_average(x, 9, **options)
            )
            options |= {"stride": 1, "padding": 1, "count_include_pad": zeros[0] == 127}
            assert_close(
                ops.average_pool2d(x, 3, **options), *float64.compute_average(x, 3, **options)
            )


def test_every_sum_of_every_narrow_window_rounds_to_nearest():
    for count in range(1, 257):
        sums = np.arange(255 * count + 1)
        x = ((sums + np.arange(count)[:, None]) // count).astype(np.uint8)[None, :, None, :]
        pooled = ops.average_pool2d(x, (count, 1)).ravel()
        assert np.abs(pooled - sums / count).max() <= 0.5
        assert (pooled == ops.global_average_pool(x).ravel()).all()
        if count.bit_count() == 1:
            assert (pooled == np.rint(sums / count)).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_global_pooling_at_every_small_size(dtype):
    pool = ops.GlobalAveragePool()
    for batch in (1, 3):
        for width, channels in [
            *((w, c) for w in (1, 7, 49) for c in range(1, 101)),
            *((w, 17) for w in range(1, 258)),
        ]:
            x = generate_sample((batch, 1, width, channels), dtype, width)
            assert_close(pool(x), *float64.compute_average(x, (1, width)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(1, 300, 300, 17), (1, 4, 5, 5000), (20, 90, 70, 3), (1, 40, 40, 2500)], ids=str
)
def test_any_thread_count_gives_the_same_bits(dtype, shape):
    x = generate_sample((*shape[:3], shape[3] + 1), dtype)[..., 1:]
    for image in (x, x.copy()):
        serial = ops.global_average_pool(image)
        assert_close(serial, *float64.compute_average(image, shape[1:3]))
        assert ops.global_average_pool(image, threads=5).tobytes() == serial.tobytes()
    for pool in (
        ops.AveragePool2d(5, stride=1, padding=2),
        ops.AveragePool2d(3, stride=2),
        ops.MaxPool2d(2),
    ):
        assert pool(x, threads=5).tobytes() == pool(x, threads=2).tobytes() == pool(x).tobytes()


@pytest.mark.parametrize("shape", [(1, 50, 110, 70), (1, 1, 130, 9000), (1, 5, 5, 40000)], ids=str)
def test_block_boundaries_give_correct_results(shape):
    x = generate_sample(shape, np.float32)
    options = {"stride": (1, 2), "padding": 2, "count_include_pad": True, "ceil_mode": True}
    assert_close(
        ops.average_pool2d(x, 5, threads=5, **options), *float64.compute_average(x, 5, **options)
    )


def test_float_accuracy():
    x = np.random.default_rng(0).random((1, 10, 10, 4000), np.float32)
    for mean in (ops.global_average_pool(x), ops.average_pool2d(x, 10)):
        np.testing.assert_allclose(mean.ravel(), x.mean((0, 1, 2), np.float64), rtol=1e-6)
    for channels in (1, 5):
        tenths = np.full((1, 3_000_000, 5), 0.1, np.float32)[..., :channels]
        np.testing.assert_allclose(ops.global_average_pool(tenths), 0.1, rtol=1e-5)


def test_ceil_mode_and_same_padding_boundary_cases():
    assert pool_row([2, 4, 6, 8], 3, 2, 1, ceil_mode=True, count_include_pad=True) == [2, 6, 4]
    assert pool_row([1, 2, 3, 4, 5], 2, 2, 1, ceil_mode=True) == [1, 2.5, 4.5]
    assert pool_row(range(1, 9), 2, 4, "same") == [1.5, 5.5]


def test_window_area_does_not_overflow():
    x = np.full((1, 2, 2, 1), 2.0**30, np.float32)
    assert ops.average_pool2d(x, (65536, 65537)).item() == 2.0**30
    assert ops.average_pool2d(x, (65536, 65537), count_include_pad=True).item() == pytest.approx(
        65536 / 65537
    )


@pytest.mark.parametrize(
    ("dtype", "side", "value"),
    [("f2", 7, 2000), ("f2", 64, 1), ("u1", 17, 255), ("u1", 4200, 255), ("i1", 4200, -128)],
)
def test_sums_do_not_overflow(dtype, side, value):
    x = np.full((1, side, side, 1), value, dtype)
    assert ops.global_average_pool(x).item() == ops.average_pool2d(x, side).item() == value


@pytest.mark.parametrize("rows", [2**23, 2**23 + 40_000, 2**24])
@pytest.mark.parametrize(
    ("dtype", "value", "zero_point"), [("u1", 255, 0), ("u1", 0, 255), ("i1", 127, -128)]
)
def test_sums_near_int32_max_are_exact(rows, dtype, value, zero_point):
    # With this batch, images are not partitioned among threads.
    x = np.full((9, rows, 1), value, dtype)
    assert (ops.global_average_pool(x, input_quant=(1, zero_point)) == value).all()


def test_global_average_is_exact_beyond_float32_precision():
    assert ops.global_average_pool(np.ones((1, 2**25, 2), np.float32)).tolist() == [[1, 1]]


def test_ties_round_to_even():
    assert pool_row([2, 3, -2, -3, 1, 2], 2, 2, 0, np.int8) == [2, -2, 2]
    assert pool_row(
        [2, 3, -2, -3, 1, 2], 2, 2, 0, np.int8, input_quant=(1, 0), output_quant=(1, 1)
    ) == [4, -2, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("clamp", [None, (-1, 1)])
def test_nan_and_infinity_reach_their_own_windows_only(dtype, clamp):
    x = generate_sample((1, 20, 20, 9), dtype)
    x[0, 3, 4, 0], x[0, 12, 13, 1], x[0, 9, 9, 2], x[..., 3] = np.nan, np.inf, -np.nan, -np.inf
    for window in (2, 3, 7):
        options = {"stride": 1, "padding": 1, "clamp": clamp}
        assert_close(
            ops.average_pool2d(x, window, **options), *float64.compute_average(x, window, **options)
        )
        assert_close(
            ops.max_pool2d(x, window, **options), float64.compute_maximum(x, window, **options)
        )
    assert_close(
        ops.global_average_pool(x, clamp=clamp), *float64.compute_average(x, 20, clamp=clamp)
    )


def test_operators_preserve_subnormal_mode():
    ops.global_average_pool(generate_sample((1, 9, 9), np.float32))
    assert float(np.float32(2.0**-126) / np.float32(2)) == 2.0**-127


def _pool_on_threads(_=None):
    return ops.average_pool2d(
        generate_sample((1, 90, 90, 64), np.float32), 3, stride=1, threads=4
    ).tobytes()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_thread_pool_restarts_after_fork():
    before = _pool_on_threads()
    with multiprocessing.get_context("fork").Pool(2) as children:
        assert children.map_async(_pool_on_threads, range(4)).get(60) == [before] * 4


def test_any_thread_count_picks_the_same_zero_and_nan():
    values = np.array([0.0, -0.0, np.nan, -np.nan, *[0.0, -0.0] * 30], np.float32)
    x = np.random.default_rng(0).choice(values, (1, 112, 112, 64))
    pool = ops.MaxPool2d(3, stride=1, padding=1)
    assert pool(x, threads=2).tobytes() == pool(x).tobytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_common_windows_dispatch_to_best_isa(dtype):
    x = np.zeros((1, 64, 64, 64), dtype)
    isas = {
        ops.AveragePool2d(window, stride=stride).kernel_name(x).split("__")[1].split("_")[0]
        for window in range(1, 33)
        for stride in (1, 2, window)
    }
    assert len(isas) == 1


@given(
    width=st.integers(1, 60),
    stride=st.integers(1, 70),
    dilation=st.integers(1, 3),
    padding=st.integers(0, 9),
    channels=st.sampled_from([1, 3, 50]),
)
@settings(max_examples=40)
def test_pooling_handles_window_height_above_kernel_limit(
    width, stride, dilation, padding, channels
):
    x = generate_sample((1, 170, 120, channels), np.float32)
    x[0, 5, 40] = np.nan
    options = {
        "stride": (1, stride),
        "dilation": (1, dilation),
        "padding": (0, padding),
        "count_include_pad": True,
    }
    expected = float64.compute_average(x, (169, width), **options)
    assert_close(ops.average_pool2d(x, (169, width), **options), *expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_ceil_mode_does_not_count_past_an_input_smaller_than_the_window(dtype):
    x, options = np.full((1, 2, 2, 1), 36, dtype), {"stride": 2, "count_include_pad": True}
    assert ops.average_pool2d(x, 3, ceil_mode=True, **options).item() == 36
    assert ops.average_pool2d(x, 3, **options).item() == 16
    assert ops.average_pool2d(x, 9, padding=1, ceil_mode=True, **options).item() == 9
    assert ops.average_pool2d(x, (300, 1), ceil_mode=True, **options).item() == 36


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_bits_do_not_depend_on_the_batch_size(dtype):
    x = generate_sample((40, 120, 120, 32), dtype)
    for pool in (ops.GlobalAveragePool(), ops.AveragePool2d(7, stride=1)):
        assert pool(x)[5].tobytes() == pool(x[5:6]).tobytes() == pool(x[4:7])[1].tobytes()
