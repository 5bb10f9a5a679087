"""The reference for conversions, and data that reaches every class of input."""

from collections.abc import Callable

import numpy as np

from ukgen.reference import Array, Case, Expected, exactly


def reference(case: Case) -> Expected:
    x, loses_nans = case.input, "default_nan" in case.traits
    match case.datatype:
        case "f16_f32":
            return exactly(_widen_f16(x), nan="any" if loses_nans else "bits")
        case "f32_f16":
            if "subnormal_half_ties_away" in case.traits:
                x = np.where(np.abs(x) < 2.0**-14, np.nextafter(x.astype(np.float64), 2 * x), x)
            return exactly(_round_to_f16(x), nan="any" if loses_nans else "sign")
        case "bf16_f32":
            return exactly((x.astype(np.uint32) << 16).view(np.float32), nan="bits")
        case "f32_bf16":
            return exactly(_round_to_bf16(x))
        case "f32_qs8" | "f32_qu8":
            quantized = np.nan_to_num(np.rint(x / np.float32(case.scale)), nan=0)
            return exactly(np.clip(quantized + case.zero_point, case.O.lowest, case.O.highest))
    return exactly((x.astype(np.float32) - case.zero_point) * np.float32(case.scale))


def _round_to_f16(floats: Array) -> Array:
    # numpy raises a CPU flag for each value out of range, too slowly for all 2**32 inputs.
    magnitudes = np.abs(floats)
    magnitudes[magnitudes >= 2.0**17] = np.inf
    magnitudes[magnitudes < 2.0**-26] = 0
    halves: Array = np.copysign(magnitudes, floats).astype(np.float16)
    return halves


def _round_to_bf16(floats: Array) -> Array:
    kept, dropped = np.divmod(floats.view(np.uint32), 1 << 16)
    rounds_up = (dropped > 0x8000) | ((dropped == 0x8000) & (kept % 2 == 1))
    return np.where(np.isnan(floats), kept | 0x40, kept + rounds_up)


def _widen_f16(halves: Array) -> Array:
    # A NaN keeps its sign and payload and becomes quiet. numpy would leave it signalling.
    bits = halves.view(np.uint16).astype(np.uint32)
    nans = (bits & 0x8000) << 16 | 0x7FC00000 | (bits & 0x3FF) << 13
    return np.where(np.isnan(halves), nans, halves.astype(np.float32).view(np.uint32)).view(
        np.float32
    )


def _make_f16_pattern(first: int, last: int) -> Callable[[Case, np.random.Generator], None]:
    def fill_input(case: Case, _: np.random.Generator) -> None:
        case.input = np.resize(np.arange(first, last + 1).astype(np.uint16), case.count).view(
            np.float16
        )

    return fill_input


data_positive_zero, data_negative_zero = (
    _make_f16_pattern(0x0000, 0x0000),
    _make_f16_pattern(0x8000, 0x8000),
)
data_positive_subnormal, data_negative_subnormal = (
    _make_f16_pattern(0x0001, 0x03FF),
    _make_f16_pattern(0x8001, 0x83FF),
)
data_positive_normal, data_negative_normal = (
    _make_f16_pattern(0x0400, 0x7BFF),
    _make_f16_pattern(0x8400, 0xFBFF),
)
data_positive_infinity, data_negative_infinity = (
    _make_f16_pattern(0x7C00, 0x7C00),
    _make_f16_pattern(0xFC00, 0xFC00),
)
data_positive_nan, data_negative_nan = (
    _make_f16_pattern(0x7C01, 0x7FFF),
    _make_f16_pattern(0xFC01, 0xFFFF),
)


def data_half_boundaries(case: Case, _: np.random.Generator) -> None:
    halves = np.arange(65536).astype(np.uint16).view(np.float16).astype(np.float32)
    spacing = np.ldexp(1.0, np.frexp(np.maximum(np.abs(halves), 2.0**-14))[1] - 11)
    ties = (halves + np.copysign(spacing / 2, halves)).astype(np.float32)
    adjacent = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    case.input = np.resize(np.concatenate([halves, ties, *adjacent]), case.count)


def data_any_bits(case: Case, random: np.random.Generator) -> None:
    case.input = random.integers(1 << 32, size=case.count, dtype=np.uint32).view(np.float32)


def data_every_pattern(case: Case, _: np.random.Generator) -> None:
    case.input = np.arange(case.count).astype(f"u{case.input.itemsize}").view(case.input.dtype)


def data_bfloat_boundaries(case: Case, _: np.random.Generator) -> None:
    bits = (np.arange(65536) << 16)[:, None] + [0, 0x7FFF, 0x8000, 0x8001]
    case.input = np.resize(bits.astype(np.uint32), case.count).view(np.float32)


def data_ties(case: Case, _: np.random.Generator) -> None:
    ties = ((np.arange(-300, 300) + 0.5) * case.scale).astype(np.float32)
    adjacent = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    case.input = np.resize(np.concatenate([ties, *adjacent]), case.count)
