"""What each primitive computes, in numpy. This is also the reference of the family that tests them."""

from dataclasses import dataclass
from typing import NamedTuple

import ml_dtypes
import numpy as np

from ukgen.model.functions import MATH_FUNCTIONS
from ukgen.reference import Expected, exactly, within

DTYPES = {"bf16": ml_dtypes.bfloat16, "f16": "f2", "f32": "f4"} | {
    f"{s}{8 * n}": f"{k}{n}" for s, k in ("uu", "si", "iu") for n in (1, 2, 4)
}


class Semantics(NamedTuple):
    call: str  # C, over the vectors a, b, c.
    operands: tuple  # The element type of each.
    result: str
    compute: object


def _load_masked_halves(signs, bits):
    return np.where(signs < 0, bits, 0).view(np.float16)[: len(bits) // 2].astype(np.float32)


def _list_lanewise_primitives():
    def describe(name, kind, count, compute, result=None):
        return name, Semantics(
            f"{name}({', '.join('abc'[:count])})", (kind,) * count, result or kind, compute
        )

    for name, compute in (
        ("add", np.add),
        ("sub", np.subtract),
        ("mul", np.multiply),
        ("div", np.divide),
    ):
        yield describe(f"{name}_f32", "f32", 2, compute)
    yield describe("mul_add_f32", "f32", 3, lambda a, b, c: a * b + c)
    yield describe("abs_f32", "f32", 1, np.abs)
    yield describe("maximum_f32", "f32", 2, np.maximum)
    yield describe("bits_f32", "f32", 1, lambda a: a.view("u4"), "u32")
    yield describe("from_bits_f32", "u32", 1, lambda a: a.view("f4"), "f32")
    yield describe("convert_s32_f32", "s32", 1, lambda a: a, "f32")
    yield describe("as_i16", "u32", 1, lambda a: a.view("u2"), "u16")
    yield describe("as_i32", "u16", 1, lambda a: a.view("u4"), "u32")
    yield describe("pairs_i8", "u8", 1, lambda a: a.view("u2"), "u16")
    yield describe("bytes_i16", "u16", 1, lambda a: a.view("u1"), "u8")
    yield describe("fused_add_f32", "f32", 2, np.add)
    yield describe("average_u8", "u8", 2, lambda a, b: (a.astype("u2") + b + 1) // 2)
    yield describe("mul_i32", "u32", 2, np.multiply)
    yield describe("mul_high_u16", "u16", 2, lambda a, b: a.astype("u4") * b >> 16)
    yield describe("mul_round_s16", "s16", 2, lambda a, b: a.astype("i4") * b + 0x4000 >> 15)
    yield describe(
        "encode_f16",
        "f32",
        1,
        lambda a: np.where(np.isnan(a), 0x7E00, a.astype("f2").view("u2")),
        "u32",
    )
    for name, half in (("first", 0), ("second", 1)):
        yield describe(
            f"zip_{name}_i32",
            "u32",
            2,
            lambda a, b, h=half: np.split(np.stack([a, b], 1).ravel(), 2)[h],
        )
        yield describe(
            f"join_{name}_i16",
            "u16",
            2,
            lambda a, b, h=half: np.split(b.astype("u4") << 16 | a, 2)[h],
            "u32",
        )
    for bits in (8, 16, 32):
        for name in ("add", "sub", "and", "or", "xor"):
            compute = {"add": np.add, "sub": np.subtract}.get(name) or getattr(
                np, f"bitwise_{name}"
            )
            yield describe(f"{name}_i{bits}", f"u{bits}", 2, compute)
        for kind in (f"u{bits}", f"s{bits}"):
            yield describe(f"min_{kind}", kind, 2, np.minimum)
            yield describe(f"max_{kind}", kind, 2, np.maximum)


def _list_other_primitives():
    """Calls that need constants, or operands in some range."""
    for bits in (8, 16, 32):
        u, s, i = f"u{bits}", f"s{bits}", f"i{bits}"
        yield f"splat_{i}", Semantics(f"splat_{i}(0x9C)", (u,), u, lambda a: a * 0 + 0x9C)
        yield f"shl_{i}", Semantics(f"shl_{i}(a, 5)", (u,), u, lambda a: a << 5)
        yield f"shr_{u}", Semantics(f"shr_{u}(a, 5)", (u,), u, lambda a: a >> 5)
        yield f"shr_{s}", Semantics(f"shr_{s}(a, 5)", (s,), s, lambda a: a >> 5)
        for name in (f"select_{i}", f"greater_{s}"):
            yield (
                name,
                Semantics(
                    f"select_{i}(greater_{s}(a, b), c, a)",
                    (s,) * 3,
                    s,
                    lambda a, b, c: np.where(a > b, c, a),
                ),
            )
        call = f"lookup_{i}(a, b, c)"
        yield (
            f"lookup_{i}",
            Semantics(call, (u, u, f"{u} index"), u, lambda a, b, c: np.concatenate([a, b])[c]),
        )
    call = "shuffle_i8(a, min_u8(b, splat_i8((uint8_t) (LANES_8 - 1))))"
    yield (
        "shuffle_i8",
        Semantics(call, ("u8", "u8 index"), "u8", lambda a, b: a.take(b, mode="clip")),
    )
    call = "blend_i8(bytes_i16(shr_s16(pairs_i8(a), 15)), b, c)"
    yield (
        "blend_i8",
        Semantics(call, ("u8",) * 3, "u8", lambda a, b, c: np.where(a[1::2].repeat(2) > 127, b, c)),
    )
    call = "load_where_i8(input + VECTOR_BYTES, bytes_i16(shr_s16(pairs_i8(a), 15)))"
    yield (
        "load_where_i8",
        Semantics(call, ("u8", "u8"), "u8", lambda a, b: np.where(a[1::2].repeat(2) > 127, b, 0)),
    )
    call = "load_where_f16_f32((const void*) (input + VECTOR_BYTES), bytes_i16(shr_s16(a, 15)))"
    yield "load_where_f16_f32", Semantics(call, ("s16", "u16"), "f32", _load_masked_halves)
    three_floats = ("f32",) * 3
    yield (
        "lookup_f32",
        Semantics(
            "lookup_f32(a, b, c)",
            ("f32", "f32", "u32 index"),
            "f32",
            lambda a, b, c: np.concatenate([a, b])[c],
        ),
    )
    yield (
        "splat_f32",
        Semantics("splat_f32(-2.5f)", ("f32",), "f32", lambda a: np.full_like(a, -2.5)),
    )
    yield "min_f32", Semantics("min_f32(a, b)", ("f32 number", "f32"), "f32", np.minimum)
    yield "max_f32", Semantics("max_f32(a, b)", ("f32 number", "f32"), "f32", np.maximum)
    yield (
        "clamp_f32",
        Semantics(
            "clamp_f32(a, splat_f32(-3), splat_f32(7))", ("f32",), "f32", lambda a: a.clip(-3, 7)
        ),
    )
    for name in ("select_f32", "less_f32"):
        yield (
            name,
            Semantics(
                "select_f32(less_f32(a, b), c, a)",
                three_floats,
                "f32",
                lambda a, b, c: np.where(a < b, c, a),
            ),
        )
    yield (
        "is_nan_f32",
        Semantics(
            "select_f32(is_nan_f32(a), b, c)",
            three_floats,
            "f32",
            lambda a, b, c: np.where(a != a, b, c),
        ),
    )
    yield (
        "scale_f32",
        Semantics(
            "scale_f32(a, shr_s32(b, 25))", ("f32", "s32"), "f32", lambda a, b: np.ldexp(a, b >> 25)
        ),
    )
    yield (
        "decode_f16",
        Semantics(
            "decode_f16(shr_u32(a, 16))",
            ("u32",),
            "f32",
            lambda a: (a >> 16).astype("u2").view("f2"),
        ),
    )
    yield (
        "lane_index_i32",
        Semantics("lane_index_i32()", ("u32",), "u32", lambda a: np.arange(len(a))),
    )
    first = "select_i32(first_lanes_32(LANES_32 / 2 + 1), a, b)"
    yield (
        "first_lanes_32",
        Semantics(
            first,
            ("u32",) * 2,
            "u32",
            lambda a, b: np.where(np.arange(len(a)) <= len(a) // 2, a, b),
        ),
    )
    # On average under one lane exceeds this threshold, so both results occur.
    call = "splat_i32(any_32(greater_s32(shr_u32(a, 16), splat_i32((uint32_t) (65535 - 40000 / LANES_32)))))"
    yield (
        "any_32",
        Semantics(
            call, ("u32",), "u32", lambda a: a * 0 + (a >> 16 > 65535 - 40000 // len(a)).any()
        ),
    )
    for name, reduce in (("add", np.sum), ("min", np.min), ("max", np.max)):
        call = f"splat_f32(reduce_{name}_f32(a))"
        yield (
            f"reduce_{name}_f32",
            Semantics(call, ("f32 number",), "f32", lambda a, f=reduce: np.full_like(a, f(a))),
        )

    def make_dot_product(first, second):
        return lambda a, b, c: (
            a + (b.view(first).astype("i8") * c.view(second)).reshape(len(a), -1).sum(1)
        )

    yield (
        "dot2_s16",
        Semantics("dot2_s16(a, b, c)", ("s32", "s16", "s16"), "s32", make_dot_product("i2", "i2")),
    )
    yield (
        "dot4_s8",
        Semantics("dot4_s8(a, b, c)", ("s32",) * 3, "s32", make_dot_product("i1", "i1")),
    )
    yield (
        "dot4_u8_s8",
        Semantics("dot4_u8_s8(a, b, c)", ("s32",) * 3, "s32", make_dot_product("u1", "i1")),
    )


def _list_rounding_and_mask_primitives():
    unary = {"round": np.rint, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc}
    for name, compute in (unary | {"sqrt": np.sqrt, "negate": np.negative}).items():
        yield f"{name}_f32", Semantics(f"{name}_f32(a)", ("f32 fraction",), "f32", compute)
    yield "minimum_f32", Semantics("minimum_f32(a, b)", ("f32",) * 2, "f32", np.minimum)
    yield "round_f32_s32", Semantics("round_f32_s32(a)", ("f32 quarter",), "s32", np.rint)
    for name, mask, compute in (
        ("equal_f32", "equal_f32(a, b)", lambda a, b, _: a == b),
        ("less_equal_f32", "less_equal_f32(a, b)", lambda a, b, _: a <= b),
        ("is_unordered_f32", "is_unordered_f32(a, b)", lambda a, b, _: np.isnan(a) | np.isnan(b)),
        ("and_32", "and_32(less_f32(a, b), less_f32(a, c))", lambda a, b, c: (a < b) & (a < c)),
        ("or_32", "or_32(less_f32(a, b), less_f32(a, c))", lambda a, b, c: (a < b) | (a < c)),
        ("not_32", "not_32(less_f32(a, b))", lambda a, b, _: ~(a < b)),
    ):
        call = f"select_i32({mask}, splat_i32(1), splat_i32(0))"
        yield name, Semantics(call, ("f32 repeated",) * 3, "u32", compute)


def _get_segment_lane(values, lane):
    return values[lane::4].repeat(4)


def _add_products(total, first, second):
    return total + (first.astype("i8") * second).reshape(len(total), -1).sum(1)


def _list_quantization_primitives():
    def describe(name, operands, result, compute):
        return name, Semantics(
            f"{name}({', '.join('abc'[: len(operands)])})", operands, result, compute
        )

    yield describe("low_nibbles_u8", ("u8",), "u8", lambda a: a & 15)
    yield describe("high_nibbles_u8", ("u8",), "u8", lambda a: a >> 4)
    yield describe("mul_add_i16", ("u16",) * 3, "u16", lambda a, b, c: a * b + c)
    yield describe("add_pairs_s16", ("s32", "s16"), "s32", lambda a, b: _add_products(a, b, 1))
    yield describe(
        "add_adjacent_i16",
        ("u16",) * 2,
        "u16",
        lambda a, b: np.concatenate([a, b]).reshape(-1, 2).sum(1),
    )
    yield describe("dot2_u8_s8", ("s16", "u8 small", "s8"), "s16", _add_products)
    for name, first in (("dot4_portable_s8", "i1"), ("dot4_portable_u8_s8", "u1")):
        yield describe(
            name,
            ("s32",) * 3,
            "s32",
            lambda a, b, c, first=first: _add_products(a, b.view(first), c.view("i1")),
        )
    yield (
        "dot4_symmetric_s8",
        Semantics(
            "dot4_symmetric_s8(a, b, max_s8(c, splat_i8(0x81)))",
            ("s32", "s8", "s8"),
            "s32",
            lambda a, b, c: _add_products(a, b, np.maximum(c, -127)),
        ),
    )
    yield describe(
        "dot8x2_s8",
        ("s32",) * 3,
        "s32",
        lambda a, b, c: (
            a + (b.view("i1").reshape(2, 8).astype("i8") @ c.view("i1").reshape(2, 8).T).ravel()
        ),
    )
    for source, result in (("s32", "s16"), ("s16", "s8"), ("s16", "u8")):
        info = np.iinfo(DTYPES[result])
        yield describe(
            f"saturate_{source}_{result}",
            (f"{source} scaled",) * 2,
            result,
            lambda a, b, info=info: np.concatenate([a, b]).clip(info.min, info.max),
        )
    for half, (name, parity) in enumerate((("first", "even"), ("second", "odd"))):
        for bits, kind in ((8, "u8"), (64, "u32")):
            yield describe(
                f"zip_{name}_i{bits}",
                (kind,) * 2,
                kind,
                lambda a, b, half=half, dtype=f"u{bits // 8}": np.split(
                    np.stack([a.view(dtype), b.view(dtype)], 1).ravel(), 2
                )[half].view(a.dtype),
            )
        yield describe(
            f"mul_add_{name}_s8",
            ("s8", "s8", "s16"),
            "s16",
            lambda a, b, c, half=half: np.split(a.astype("i2") * b, 2)[half] + c,
        )
        yield describe(
            f"unzip_{parity}_i32",
            ("u32",) * 2,
            "u32",
            lambda a, b, half=half: np.concatenate([a, b])[half::2],
        )
    for name, reduce in (("add_i32", np.sum), ("min_s32", np.min), ("max_s32", np.max)):
        call = f"splat_i32((uint32_t) reduce_{name}(a))"
        yield (
            f"reduce_{name}",
            Semantics(call, ("s32",), "s32", lambda a, f=reduce: np.full(len(a), f(a))),
        )
    for lane in ("i32", "f32"):
        call = f"load_repeated_{lane}((const void*) input)"
        yield (
            f"load_repeated_{lane}",
            Semantics(call, (lane,), lane, lambda a: np.resize(a[:4], len(a))),
        )
    call = "load_halves_i8(input + 3, input + VECTOR_BYTES + 5)"
    yield (
        "load_halves_i8",
        Semantics(call, ("u8",) * 2, "u8", lambda a, b: np.concatenate([a[3:11], b[5:13]])),
    )


def _zip_segments(a, b, element_bytes, half):
    return np.stack(
        [each.reshape(-1, 2, 8 // element_bytes, element_bytes)[:, half] for each in (a, b)], 2
    ).ravel()


def _load_strided(a, b, c, n):
    return np.concatenate([a, b, c]).view("u4")[::3] & (1 << (8 << n % 3)) - 1


def _list_parameterized_primitives():
    """The case's `n` selects a lane, an element size or an offset."""
    for half, name in enumerate(("zip_segments_first", "zip_segments_second")):
        yield (
            name,
            Semantics(
                f"{name}(a, b, 1u << n % 4)",
                ("u8",) * 2,
                "u8",
                lambda a, b, n, half=half: _zip_segments(a, b, 1 << n % 4, half),
            ),
        )
    for name, reduce in (("add", np.sum), ("min", np.min), ("max", np.max)):
        call = f"({{ float p[4]; reduce_four_{name}_f32(p, a, b, c, negate_f32(a)); splat_f32(p[n % 4]); }})"
        yield (
            f"reduce_four_{name}_f32",
            Semantics(
                call,
                ("f32 number",) * 3,
                "f32",
                lambda a, b, c, n, reduce=reduce: np.full_like(a, reduce((a, b, c, -a)[n % 4])),
            ),
        )
    call = "load_segments((const void*[]){input + n, input + 3, input + 70, input + 21})"
    yield (
        "load_segments",
        Semantics(
            call,
            ("u8",) * 3,
            "u8",
            lambda a, b, c, n: np.concatenate(
                [np.concatenate([a, b, c])[start : start + 16] for start in (n, 3, 70, 21)]
            )[: len(a)],
        ),
    )
    call = "load_strided_i32(input, 12, 1u << n % 3, LANES_32)"
    yield "load_strided_i32", Semantics(call, ("u32",) * 3, "u32", _load_strided)
    yield (
        "mul_add_lane_f32",
        Semantics(
            "mul_add_lane_f32(a, b, (int) (n % 4), c)",
            ("f32",) * 3,
            "f32",
            lambda a, b, c, n: a * _get_segment_lane(b, n % 4) + c,
        ),
    )
    yield (
        "dot4_lane_s8",
        Semantics(
            "dot4_lane_s8(a, b, c, (int) (n % 4))",
            ("s32",) * 3,
            "s32",
            lambda a, b, c, n: _add_products(
                a, b.view("i1"), _get_segment_lane(c, n % 4).view("i1")
            ),
        ),
    )


# By primitive: the function, and the kind of its operand.
MATH = {each.primitive: (each, "f32 real") for each in MATH_FUNCTIONS.values()} | {
    "exp_in_range_f32": (MATH_FUNCTIONS["exp"], "f32 bounded"),
    "log_in_range_f32": (MATH_FUNCTIONS["log"], "f32 positive"),
    "log1p_in_range_f32": (MATH_FUNCTIONS["log1p"], "f32 positive"),
    "exp_nonpositive_f32": (MATH_FUNCTIONS["exp"], "f32 nonpositive"),
}
PARAMETERIZED = dict(_list_parameterized_primitives())
ARITHMETIC = {
    **dict(_list_lanewise_primitives()),
    **dict(_list_other_primitives()),
    **dict(_list_rounding_and_mask_primitives()),
    **dict(_list_quantization_primitives()),
    **PARAMETERIZED,
    **{
        name: Semantics(f"{name}(a)", (kind,), "f32", function.evaluate)
        for name, (function, kind) in MATH.items()
    },
}
# By name: the type in memory, and the type of the lanes.
_WIDENED = [
    ("bf16", "f32"),
    ("f16", "f32"),
    *((m, "i32") for m in ("u16", "s16", "u8", "s8")),
    ("u8", "i16"),
    ("s8", "i16"),
]
_SAME = ["f32", "i32", "i16", "i8"]
LOADS = {f"load_{t}": (t, t) for t in _SAME} | {
    f"load_{m}_{lane}": (m, lane) for m, lane in _WIDENED
}
STORES = {f"store_{t}": (t, t) for t in _SAME} | {
    f"store_{lane}_{m}": (m, lane) for m, lane in _WIDENED
}
STREAMS = {
    "stream_f32": ("f32", "f32"),
    "stream_i32": ("i32", "i32"),
    "stream_f32_f16": ("f16", "f32"),
}
NAMES = [*ARITHMETIC, *LOADS, *STORES, *STREAMS]


SPECIAL_FLOATS = [0.0, -0.0, np.nan, np.inf, -np.inf]
ROUNDING_BOUNDARIES = [0.25, 0.49999997, 0.5, 0.75, 1, 1.5, 2.5, 2**23 - 0.5, 2**23 + 1, 3e38]


def _make_floats(distribution, count, random):
    def mix(numbers, special_values):
        return np.where(random.random(count) < 0.3, random.choice(special_values, count), numbers)

    signs = random.choice([-1.0, 1.0], count)
    match distribution:
        case "quarter":
            return signs * (random.integers(1 << 24, size=count) >> random.integers(24)) / 4
        case "fraction":
            magnitudes = mix(2 ** random.uniform(-4, 26, count), ROUNDING_BOUNDARIES * 2)
            return mix(signs * magnitudes, SPECIAL_FLOATS)
        case "repeated":
            return mix(signs, SPECIAL_FLOATS)
        case "real":
            return mix(signs * 2 ** random.uniform(-12, 7, count), [*SPECIAL_FLOATS, -1, 3e38])
        case "bounded":
            return random.uniform(-87, 87, count)
        case "positive":
            return 2 ** random.uniform(-126, 127, count)
        case "nonpositive":
            return mix(random.uniform(-90, 0, count), [0, -np.inf, np.nan, -3e38])


def _make_values(kind, size, random):
    """Floats are whole numbers by default, so that fusing and the order of additions change nothing."""
    kind, _, limit = kind.partition(" ")
    count = size // np.dtype(DTYPES[kind]).itemsize
    if limit == "index":
        return random.integers(2 * count, size=count).astype(DTYPES[kind])
    if "f" not in kind:
        values = np.frombuffer(random.bytes(size), DTYPES[kind])
        if limit == "scaled":
            return values >> random.integers(8 * values.itemsize, size=count).astype(values.dtype)
        return values >> 1 if limit == "small" else values
    if limit not in ("", "number"):
        return _make_floats(limit, count, random).astype(DTYPES[kind])
    numbers = random.integers(1, 900, count) * random.choice([-1.0, 1.0], count)
    is_special = (random.random(count) < 0.2) & (limit != "number")
    return np.where(is_special, random.choice([np.nan, np.inf, -np.inf], count), numbers).astype(
        DTYPES[kind]
    )


def get_element_size(kind):
    return np.dtype(DTYPES[kind]).itemsize


def prepare(case, random):
    name = NAMES[case.primitive]
    if name in ARITHMETIC:
        case.operands = [
            _make_values(kind, len(case.input) // 3, random) for kind in ARITHMETIC[name].operands
        ]
        data = b"".join(operand.tobytes() for operand in case.operands).ljust(len(case.input))
    elif name in LOADS:
        case.values = _make_values(LOADS[name][0], len(case.input), random)
        data = case.values.tobytes()
    elif name == "store_f32_bf16":
        # Ties, their neighbours, overflow to infinity, subnormals, and NaNs with a low payload.
        high = random.choice(
            [0x7F80, 0xFF80, 0x7F7F, 0x7FFF, 0, *random.integers(1 << 16, size=7)], case.n
        )
        low = random.choice([0, 1, 0x7FFF, 0x8000, 0x8000, 0x8001, 0xFFFF], case.n)
        case.values = (high << 16 | low).astype("u4").view("f4")
        data = case.values.tobytes()
    else:
        memory, lane = (STORES | STREAMS)[name]
        case.values = _make_values(memory, case.n * get_element_size(memory), random)
        data = case.values.astype(DTYPES[lane]).tobytes()
    case.input = np.frombuffer(data, np.uint8)


def _compute_math_expectation(name, x, traits):
    function = MATH[name][0]
    exact = function.evaluate(x)
    tolerance = function.compute_tolerance(x, exact)
    if name == "exp_nonpositive_f32":
        tolerance = np.where(x < -88, exact, 8e-6 * exact + 2.0**-126)
    if "flushes_subnormals" in traits:
        tolerance = np.maximum(tolerance, 2.0**-125)
    values = exact.astype(np.float32).view(np.uint8)
    return _ElementwiseExpected(values, None, "any", elements=within(exact, tolerance), dtype="f4")


def reference(case):
    name = NAMES[case.primitive]
    if name in MATH:
        return _compute_math_expectation(name, case.operands[0].astype(np.float64), case.traits)
    if name in PARAMETERIZED:
        kind, values = ARITHMETIC[name].result, ARITHMETIC[name].compute(*case.operands, case.n)
    elif name in ARITHMETIC:
        kind, values = ARITHMETIC[name].result, ARITHMETIC[name].compute(*case.operands)
    else:
        kind, values = LOADS[name][1] if name in LOADS else (STORES | STREAMS)[name][0], case.values
    values = np.asarray(values).astype(DTYPES[kind])
    expected = exactly(values)
    # The buffer is of bytes, and the comparison of elements.
    return _ElementwiseExpected(
        values.view(np.uint8), None, "any", elements=expected, dtype=values.dtype
    )


@dataclass(frozen=True)
class _ElementwiseExpected(Expected):
    elements: Expected = None
    dtype: object = None

    def mismatches(self, actual):
        values = actual.view(self.dtype)
        return self.elements.mismatches(values).repeat(values.itemsize)
