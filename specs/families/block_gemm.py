"""The reference for products with block-quantized weights, and for packing those weights."""

import numpy as np

from ukgen.reference import Array, Case, Expected, exactly

from .block_quantize import BLOCK_SIZE, pack_activations, split_blocks
from .epilogue import expect_epilogue

# A column with a scale this large stores its scales divided by the multiplier.
_HUGE_SCALE, _MULTIPLIER = 2.0**108, 2.0**20


def pack_weights(case: Case, values: Array, scales: Array) -> Array:
    """`values` is (columns, depth), and `scales` is (columns, blocks) of float16 or float32."""

    def interleave_columns(array: Array) -> Array:
        """From (columns, blocks, items) to the bytes of [panel, block, item, column]."""
        padded = np.zeros((len(array) + -len(array) % case.panel, *array.shape[1:]), array.dtype)
        padded[: len(array)] = array
        panels = padded.reshape(-1, case.panel, *array.shape[1:]).transpose(0, 2, 3, 1)
        return np.ascontiguousarray(panels).reshape(*panels.shape[:2], -1).view(np.uint8)

    header = [case.bias]
    if scales.dtype == np.float32:
        header.append(np.where(abs(scales).max(1) >= _HUGE_SCALE, np.float32(_MULTIPLIER), 1))
        scales = scales / header[1][:, None]
    word_bytes = max(4, case.group)
    lane_bits = 8 * word_bytes // case.group
    unsigned = split_blocks(values).view(np.uint8) + np.uint8(case.weight_offset)
    fields = unsigned.reshape(*scales.shape, -1, lane_bits // case.bits, case.group)
    lanes = np.zeros_like(fields[..., 0, :], f"u{lane_bits // 8}")
    for field in range(fields.shape[3]):
        lanes |= fields[..., field, :].astype(lanes.dtype) << field * case.bits
    words = lanes.view(f"u{word_bytes}")[..., 0]
    blocks = np.concatenate([interleave_columns(words), interleave_columns(scales[..., None])], 2)
    headers = interleave_columns(np.stack(header, 1)[:, None])
    return np.concatenate([headers[:, 0], blocks.reshape(len(blocks), -1)], 1).view("u4").ravel()


def _get_scales(case: Case) -> Array:
    return np.asarray(case.scales if case.algorithm == "pack" else case.weight_scales)


def prepare(case: Case, _: np.random.Generator) -> None:
    if case.algorithm == "pack":
        return
    case.packed = pack_weights(case, case.values, case.weight_scales.astype(f"f{case.scale_bytes}"))
    blocks = split_blocks(case.a_values)
    case.a = pack_activations(blocks, case.a_scales, case.value_bytes, case.weight_offset)


def reference(case: Case) -> Expected:
    scales = _get_scales(case).astype(f"f{case.scale_bytes}")
    if case.algorithm == "pack":
        return exactly(pack_weights(case, case.weights, scales))
    weight_scales, a_scales = scales.astype(np.float64), case.a_scales.astype(np.float64)
    flushes = "flushes_subnormals" in case.traits
    if flushes:
        weight_scales, a_scales = (x * (abs(x) >= 2.0**-126) for x in (weight_scales, a_scales))
    a, weights = (
        split_blocks(x).swapaxes(0, 1).astype(np.float32) for x in (case.a_values, case.values)
    )
    # Exact, since no sum reaches 2^24. The axes are (blocks, rows, columns).
    dot_products = a @ weights.swapaxes(1, 2)
    terms = dot_products * weight_scales.T[:, None, :] * a_scales.T[:, :, None]
    magnitude = np.nan_to_num(abs(terms).sum(0) + abs(case.bias), posinf=0)
    tolerance = (case.block_count + 3) * (2.0**-24 * magnitude + 2.0 ** (-125 if flushes else -149))
    return expect_epilogue(case, terms.sum(0) + case.bias, tolerance)


def data_extreme_blocks(case: Case, random: np.random.Generator) -> None:
    """Each block of either operand is all at its lowest or all at its highest value."""
    limit = 2 ** (case.bits - 1)
    operands = [(case.weights if case.algorithm == "pack" else case.values, [-limit, limit - 1])]
    if case.algorithm != "pack":
        operands.append((case.a_values, [-127, 127]))
    for array, extremes in operands:
        rows, depth = np.indices(array.shape)
        array[...] = np.take(extremes, (rows + depth // BLOCK_SIZE * (rows // 2 + 1)) % 2)


def data_huge_scales(case: Case, random: np.random.Generator) -> None:
    """Sums times the weights' scales overflow, although the results are finite."""
    scales = _get_scales(case)
    # The period is odd, so a multiplier that is read from another vector's columns differs.
    magnitudes = [_HUGE_SCALE, 2.0**127, _HUGE_SCALE * (1 - 2.0**-24), 1, _HUGE_SCALE]
    columns = np.arange(len(scales))
    scales[...] = np.resize(magnitudes, (len(scales), 1)) * random.choice([-1, 1], scales.shape) / 4
    scales[columns, columns // 2 % scales.shape[1]] *= 4
    data_extreme_blocks(case, random)
    if case.algorithm != "pack":
        case.a_scales *= 2.0**-100


def data_tiny_scales(case: Case, _: np.random.Generator) -> None:
    """The product of the two scales underflows, although the results do not."""
    case.weight_scales *= 2.0**-75
    case.a_scales *= 2.0**-75
    case.bias[...] = 0


def data_unit_sums(case: Case, _: np.random.Generator) -> None:
    """Sums of the order of 1, where the activations are not linear."""
    case.a_scales /= 2 ** (case.bits + 11)
    case.bias /= 4
