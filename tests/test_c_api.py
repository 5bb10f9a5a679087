"""The C operators, called as a C program would, between guard pages and on each ISA in turn."""

import ctypes
import functools
import math
import mmap

import cffi
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import float64
from float64 import assert_close, generate_sample
from helpers import compile_library, load_built_in, require_platform
from ukgen.build import compiler
from ukgen.render.library import Renderer

ffi = cffi.FFI()
ffi.cdef(Renderer(load_built_in()[0]).render_declarations() + "bool uk_cap_isa(const char*);")
TYPES = {"float32": 1, "float16": 2, "uint8": 4, "int8": 5}
SUCCESS, INVALID_PARAMETER, INVALID_STATE = 0, 1, 2


@functools.cache
def load_library():
    host = require_platform("host")
    objects = compile_library(host)
    return ffi.dlopen(
        str(compiler.link_objects(host.toolchain, objects, ["-shared", "-pthread"], ".so"))
    )


@pytest.fixture
def c():
    yield load_library()
    load_library().uk_cap_isa(ffi.NULL)


@pytest.fixture(
    params=[
        name
        for name, isa in load_built_in()[0].isas.items()
        if "wasm32" not in isa.targets or not isa.extends
    ]
)
def isa(c, request):
    if request.param not in require_platform("host").native_isas:
        pytest.skip("this CPU lacks the ISA to force")
    assert c.uk_cap_isa(request.param.encode())
    return request.param


def allocate_guarded(size, at_end=True):
    """Poisoned bytes that end, or start, at a page that faults."""
    page = mmap.PAGESIZE
    data_bytes = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, data_bytes + 2 * page), np.uint8)
    memory[:] = 0x7B
    for guard in (0, page + data_bytes):
        assert (
            ctypes.CDLL(None).mprotect(
                ctypes.c_void_p(memory.ctypes.data + guard), ctypes.c_size_t(page), 0
            )
            == 0
        )
    return memory[page + (data_bytes - size) * at_end :][:size]


def allocate_pixels(shape, dtype, stride, at_end):
    """An array with this pixel stride, and all the memory that it spans."""
    itemsize, count = np.dtype(dtype).itemsize, math.prod(shape[:-1])
    memory = allocate_guarded(((count - 1) * stride + shape[-1]) * itemsize, at_end)
    strides = [
        stride * itemsize * math.prod(shape[axis + 1 : -1]) for axis in range(len(shape) - 1)
    ]
    return np.ndarray(shape, dtype, memory, strides=[*strides, itemsize]), memory


def get_address(array):
    return ffi.cast("void*", array.ctypes.data)


def create_operator(function, *arguments):
    created = ffi.new("uk_operator**")
    assert function(*arguments, created) == SUCCESS
    return ffi.gc(created[0], load_library().uk_delete)


def make_format(dtype, clamp=None, input_quant=None, output_quant=None):
    return ffi.new(
        "uk_format*",
        [
            TYPES[dtype],
            input_quant or (1, 0),
            output_quant or (1, 0),
            *(clamp or (-np.inf, np.inf)),
        ],
    )


def make_window(
    window,
    stride,
    dilation=(1, 1),
    padding=((0, 0), (0, 0)),
    ceil_mode=False,
    count_include_pad=False,
):
    sides = [0] * 4 if padding == "same" else np.ravel(padding).tolist()
    return ffi.new(
        "uk_window*",
        [*window, *stride, *dilation, *sides, padding == "same", ceil_mode, count_include_pad],
    )


def run_operator(c, op, reshaped, x, strides, shape, at_end, parallel=ffi.NULL):
    source, _ = allocate_pixels(x.shape, x.dtype, strides[0], at_end)
    source[...] = x
    result, memory = allocate_pixels(shape, x.dtype, strides[1], at_end)
    workspace = allocate_guarded(reshaped.workspace_bytes, at_end)
    assert (
        c.uk_setup(op, get_address(source), get_address(result), get_address(workspace)) == SUCCESS
    )
    assert c.uk_run(op, parallel) == SUCCESS
    values = result.copy()
    result[...] = np.frombuffer(b"\x7b" * 4, x.dtype)[0]
    assert (memory == 0x7B).all()
    assert source.tobytes() == x.tobytes()
    return values


def draw_pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@st.composite
def formats(draw):
    dtype = draw(st.sampled_from(list(TYPES)))
    if "float" in dtype:
        return dtype, {"clamp": draw(st.sampled_from([None, (-0.5, 0.75)]))}
    low = int(np.iinfo(dtype).min)
    quants = st.tuples(st.sampled_from([0.01, 0.3, 1, 100]), st.integers(low, low + 255))
    source = draw(quants)
    clamp = draw(st.sampled_from([None, (low + 90, low + 170)]))
    return dtype, {
        "clamp": clamp,
        "input_quant": source,
        "output_quant": draw(st.just(source) | quants),
    }


geometries = st.fixed_dictionaries(
    {
        "window": draw_pairs(1, 8) | st.sampled_from([(2, 2), (3, 3)]),
        "stride": draw_pairs(1, 4) | st.sampled_from([(1, 1), (2, 2)]),
        "dilation": st.just((1, 1)) | draw_pairs(1, 4),
        "padding": st.just("same") | st.tuples(draw_pairs(0, 3), draw_pairs(0, 3)),
        "ceil_mode": st.booleans(),
        "count_include_pad": st.booleans(),
    }
)
shapes = st.tuples(
    st.integers(1, 2),
    st.integers(1, 15),
    st.integers(1, 24),
    st.integers(1, 5) | st.integers(1, 80),
)
# Each operator is reshaped several times, so it grows, shrinks and changes its channels and strides.
calls = st.lists(
    st.tuples(shapes, st.just((0, 0)) | draw_pairs(0, 5), st.booleans()), min_size=2, max_size=3
)


@settings(max_examples=150)
@given(formats(), geometries, st.booleans(), calls)
def test_pool2d_matches_reference(c, isa, format, geometry, takes_maximum, calls):
    dtype, options = format
    make = c.uk_create_max_pool2d if takes_maximum else c.uk_create_average_pool2d
    op = create_operator(make, make_format(dtype, **options), make_window(**geometry))
    for shape, gaps, at_end in calls:
        x, strides, reshaped = (
            generate_sample(shape, dtype),
            [shape[3] + gap for gap in gaps],
            ffi.new("uk_reshaped*"),
        )
        if takes_maximum:
            expected, tolerance = (
                float64.compute_maximum(
                    x, clamp=options["clamp"], **geometry | {"count_include_pad": False}
                ),
                0,
            )
        else:
            expected, tolerance = float64.compute_average(x, **options, **geometry)
        assert c.uk_reshape_pool2d(op, *shape, *strides, 1, reshaped) == (
            INVALID_PARAMETER if expected is None else SUCCESS
        )
        if expected is not None:
            assert (reshaped.output_height, reshaped.output_width) == expected.shape[1:3]
            assert_close(
                run_operator(c, op, reshaped, x, strides, expected.shape, at_end),
                expected,
                tolerance,
            )
            chosen = ffi.string(c.uk_kernel_name(op)).decode().split("__")[1].split("_")[0]
            assert chosen in [each.name for each in load_built_in()[0].isas[isa].ancestor_isas]


@pytest.mark.parametrize("window", [(2, 2), (3, 3), (5, 5), (3, 7)])
def test_padding_offset_does_not_overflow_with_large_stride(c, isa, window):
    geometry = {"window": window, "stride": (1, 1), "padding": ((8, 8), (8, 8))}
    geometry["count_include_pad"] = True
    op = create_operator(
        c.uk_create_average_pool2d, make_format("float32"), make_window(**geometry)
    )
    x, reshaped = generate_sample((1, 1, 1, 16), "float32"), ffi.new("uk_reshaped*")
    assert c.uk_reshape_pool2d(op, *x.shape, 1 << 60, 16, 1, reshaped) == SUCCESS
    expected, tolerance = float64.compute_average(x, **geometry)
    assert_close(
        run_operator(c, op, reshaped, x, (16, 16), expected.shape, True), expected, tolerance
    )


@settings(max_examples=100)
@given(formats(), calls)
def test_global_pool_matches_reference(c, isa, format, calls):
    dtype, options = format
    op = create_operator(c.uk_create_global_average_pool, make_format(dtype, **options))
    for shape, gaps, at_end in calls:
        batch, height, width, channels = shape
        x, strides, reshaped = (
            generate_sample(shape, dtype),
            [channels + gap for gap in gaps],
            ffi.new("uk_reshaped*"),
        )
        assert (
            c.uk_reshape_global_pool(op, batch, height * width, channels, *strides, 1, reshaped)
            == SUCCESS
        )
        assert_close(
            run_operator(c, op, reshaped, x, strides, (batch, channels), at_end),
            *float64.compute_average(x, (height, width), **options),
        )


@settings(max_examples=60)
@given(
    st.sampled_from(["float32", "int8"]),
    st.integers(1, 70),
    st.integers(1, 70),
    st.lists(st.integers(1, 20), min_size=2, max_size=3),
    draw_pairs(0, 3),
)
def test_linear_matches_reference(c, isa, dtype, depth, columns, batches, gaps):
    weights = (
        allocate_guarded(columns * depth * np.dtype(dtype).itemsize)
        .view(dtype)
        .reshape(columns, depth)
    )
    weights[...] = generate_sample(weights.shape, dtype, 1)
    format = make_format(dtype, None, (1, 5), (512, 0))
    op = create_operator(
        c.uk_create_linear, format, columns, depth, get_address(weights), ffi.NULL, ffi.NULL
    )
    for batch in batches:
        x, strides, reshaped = (
            generate_sample((batch, depth), dtype),
            [depth + gaps[0], columns + gaps[1]],
            ffi.new("uk_reshaped*"),
        )
        assert c.uk_reshape_linear(op, batch, *strides, 1, reshaped) == SUCCESS
        expected = (
            np.clip((x - 5.0) @ weights.T / 512, -128, 127)
            if dtype == "int8"
            else x.astype(float) @ weights.T
        )
        assert_close(
            run_operator(c, op, reshaped, x, strides, expected.shape, True),
            expected,
            0.501 if dtype == "int8" else 1e-3,
        )


def test_convert_does_not_read_past_three_elements(c, isa):
    halves, floats = allocate_guarded(6).view(np.float16), allocate_guarded(12).view(np.float32)
    halves[:] = 1, -2, 0.5
    assert (
        c.uk_convert(c.UK_F16, c.UK_F32, ffi.NULL, 3, get_address(halves), get_address(floats))
        == SUCCESS
    )
    assert floats.tolist() == [1, -2, 0.5]


def test_custom_parallel_for_runs_only_for_large_work(c):
    counts = []

    @ffi.callback("void(void*, size_t, uk_task*, void*)")
    def run_in_reverse(_, count, task, context):
        counts.append(count)
        for index in reversed(range(count)):
            task(context, index)

    parallel = ffi.new("uk_parallel*", [run_in_reverse, ffi.NULL])
    op, reshaped = (
        create_operator(
            c.uk_create_average_pool2d, make_format("float32"), make_window((3, 3), (3, 3))
        ),
        ffi.new("uk_reshaped*"),
    )
    for side in (6, 120):
        x = generate_sample((1, side, side, 64), "float32")
        assert c.uk_reshape_pool2d(op, *x.shape, 64, 64, 5, reshaped) == SUCCESS
        expected, tolerance = float64.compute_average(x, 3)
        assert_close(
            run_operator(c, op, reshaped, x, (64, 64), expected.shape, True, parallel),
            expected,
            tolerance,
        )
    assert counts == [5]


def test_workspace_is_bounded_for_any_batch_and_height(c):
    reshaped = ffi.new("uk_reshaped*")
    for dtype in TYPES:
        pools = [
            create_operator(
                c.uk_create_average_pool2d, make_format(dtype), make_window((w, w), (1, 1))
            )
            for w in (3, 9, 200)
        ]
        global_pool = create_operator(c.uk_create_global_average_pool, make_format(dtype))
        for batch, height in ((1, 300), (1, 10**7), (10**5, 300), (7, 10**6)):
            for op in pools:
                assert (
                    c.uk_reshape_pool2d(op, batch, height, 300, 3000, 3000, 3000, 2, reshaped)
                    == SUCCESS
                )
                assert reshaped.workspace_bytes < 1 << 20
            assert (
                c.uk_reshape_global_pool(
                    global_pool, batch, height * 300, 3000, 3000, 3000, 2, reshaped
                )
                == SUCCESS
            )
            assert reshaped.workspace_bytes < 1 << 20


@pytest.mark.parametrize(
    "fields",
    [
        *({"input": (scale, 0)} for scale in (0, -1, np.inf, np.nan)),
        *({"output": quant} for quant in ((0, 0), (1, 256), (1, -1))),
        *(
            {"min": low, "max": high}
            for low, high in ((2, 1), (np.nan, 1), (0, np.nan), (1.2, 1.8), (256, 300))
        ),
        *({"datatype": number} for number in (0, 3, 6)),
    ],
    ids=str,
)
def test_create_rejects_invalid_formats(c, fields):
    format, created = make_format("uint8"), ffi.new("uk_operator**")
    for name, value in fields.items():
        setattr(format, name, value)
    assert c.uk_create_global_average_pool(format, created) == INVALID_PARAMETER
    assert (
        c.uk_create_average_pool2d(format, make_window((2, 2), (2, 2)), created)
        == INVALID_PARAMETER
    )
    assert created[0] == ffi.NULL


def test_refused_calls_write_nothing_and_leave_the_operator_usable(c):
    format, window, created = (
        make_format("float32"),
        make_window((2, 2), (2, 2)),
        ffi.new("uk_operator**"),
    )
    for arguments in (
        *((ffi.NULL, window, created), (format, ffi.NULL, created), (format, window, ffi.NULL)),
        *(
            (format, make_window(*invalid), created)
            for invalid in (((0, 2), (1, 1)), ((2, 2), (1, 0)), ((2, 2**31), (1, 1)))
        ),
    ):
        assert c.uk_create_average_pool2d(*arguments) == INVALID_PARAMETER
    op, reshaped = (
        create_operator(c.uk_create_average_pool2d, format, window),
        ffi.new("uk_reshaped*"),
    )
    x, y, workspace = (
        np.arange(4, dtype=np.float32),
        np.full(1, 9, np.float32),
        allocate_guarded(1 << 20),
    )
    pointers = [get_address(x), get_address(y), get_address(workspace)]
    assert c.uk_setup(op, *pointers) == c.uk_run(op, ffi.NULL) == INVALID_STATE
    valid_sizes = [1, 2, 2, 1, 1, 1, 1]
    assert c.uk_reshape_pool2d(op, *valid_sizes, reshaped) == SUCCESS
    assert c.uk_run(op, ffi.NULL) == INVALID_STATE
    assert c.uk_setup(op, *pointers) == SUCCESS
    zeros = ([*valid_sizes[:i], 0, *valid_sizes[i + 1 :]] for i in range(len(valid_sizes)))
    for sizes in (
        *zeros,
        [1, 2, 2, 3, 2, 3, 1],
        [1, 2, 2, 3, 3, 2, 1],
        [2**40, 2**20, 2**20, 1, 1, 1, 1],
        [1, 2, 2, 1, 2**62, 1, 1],
    ):
        assert c.uk_reshape_pool2d(op, *sizes, reshaped) == INVALID_PARAMETER
    assert (
        c.uk_reshape_pool2d(op, *valid_sizes, ffi.NULL)
        == c.uk_reshape_pool2d(ffi.NULL, *valid_sizes, reshaped)
        == INVALID_PARAMETER
    )
    assert c.uk_reshape_global_pool(op, 1, 1, 1, 1, 1, 1, reshaped) == INVALID_PARAMETER
    for index in (0, 1):
        for invalid in (ffi.NULL, ffi.cast("char*", pointers[index]) + 1):
            assert (
                c.uk_setup(op, *pointers[:index], invalid, *pointers[index + 1 :])
                == INVALID_PARAMETER
            )
    assert c.uk_run(ffi.NULL, ffi.NULL) == INVALID_PARAMETER
    assert y == 9
    assert c.uk_run(op, ffi.NULL) == SUCCESS
    assert y == 1.5
    assert c.uk_reshape_pool2d(op, *valid_sizes, reshaped) == SUCCESS
    assert c.uk_run(op, ffi.NULL) == INVALID_STATE
    assert not c.uk_cap_isa(b"avx3")


def test_clone_outlives_its_original(c):
    weights, original = generate_sample((300, 300), "float32"), ffi.new("uk_operator**")
    arguments = make_format("float32"), 300, 300, get_address(weights), ffi.NULL, ffi.NULL
    assert c.uk_create_linear(*arguments, original) == SUCCESS
    clone, reshaped = create_operator(c.uk_clone, original[0]), ffi.new("uk_reshaped*")
    c.uk_delete(original[0])
    # This would reuse the memory of freed weights.
    zeros = np.zeros_like(weights)
    other = create_operator(
        c.uk_create_linear, *arguments[:3], get_address(zeros), ffi.NULL, ffi.NULL
    )
    assert c.uk_reshape_linear(clone, 300, 300, 300, 1, reshaped) == SUCCESS
    identity = np.eye(300, dtype=np.float32)
    assert (
        run_operator(c, clone, reshaped, identity, (300, 300), (300, 300), True) == weights.T
    ).all()
    assert c.uk_copy_weights(other, get_address(weights)) == SUCCESS
    assert not weights.any()
