"""Block-quantized weights, and the operator that `Linear` runs for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ukgen.ops._built_in import Clamp, create_function
from ukgen.runtime import options
from ukgen.runtime.arrays import Array, to_array
from ukgen.runtime.function import Function

BLOCK_SIZE = 32
# numpy's temporaries for this many weights stay in the L2 cache.
_CHUNK_SIZE = 1 << 15


@dataclass(frozen=True, eq=False, init=False)
class QuantizedWeights:
    """Weights for `Linear`: `values[n, k] * scales[n, k // 32]`. It refers to the arrays, without a copy.

    Args:
        values: (out, in), int8. With 4 bits, from -8 to 7.
        scales: (out, ceil(in / 32)), float16 or float32; finite, and of either sign.
        bits: 4 or 8.
    """

    values: Array
    scales: Array
    bits: int

    def __init__(self, values: ArrayLike, scales: ArrayLike, bits: int = 4) -> None:
        bits = _check_bits(bits)
        values, scales = _to_matrix("values", values, ["int8"]), to_array("scales", scales)
        options.check_dtype("scales", scales.dtype.newbyteorder("="), ["float16", "float32"])
        if scales.shape != (shape := (len(values), _count_blocks(values))):
            raise ValueError(
                f"for values of shape {values.shape}, scales must have shape {shape}, not {scales.shape}"
            )
        _check_finite("scales", scales)
        if bits == 4 and not -8 <= values.min() <= values.max() <= 7:
            raise ValueError(
                f"with bits=4, values must lie in [-8, 7], not [{values.min()}, {values.max()}]"
            )
        vars(self).update(values=values, scales=scales, bits=bits)

    @property
    def shape(self) -> tuple[int, ...]:
        """(out, in)."""
        return self.values.shape

    def dequantize(self) -> Array:
        """The weights as float32."""
        scales = self.scales.astype(np.float32).repeat(BLOCK_SIZE, axis=1)
        return np.asarray(self.values * scales[:, : self.shape[1]])


def quantize_weights(weights: ArrayLike, bits: int = 4) -> QuantizedWeights:
    """Rounds finite float `weights`, of shape (out, in), to the nearest multiple of their block's scale.

    A scale is `max(abs(block)) / (2 ** (bits - 1) - 1)`. The scales are float16 if every nonzero one is
    a normal float16, and otherwise float32.
    """
    highest = 2 ** (_check_bits(bits) - 1) - 1
    weights = _to_matrix("weights", weights, ["float32", "float16", "bfloat16", "float64"])
    row_count = max(1, _CHUNK_SIZE // weights.shape[1])
    chunks = [slice(row, row + row_count) for row in range(0, len(weights), row_count)]
    with np.errstate(all="ignore"):
        maxima = np.concatenate([_find_maxima(_split_blocks(weights[each])) for each in chunks])
        if not (maxima <= np.finfo(np.float32).max).all():
            _check_finite("weights", np.where(abs(weights) <= np.finfo(np.float32).max, 0, np.nan))
        scales = _round_scales(maxima.astype(np.float64) / highest)
        values = np.empty(weights.shape, np.int8)
        for chunk in chunks:
            # In float32, a quotient just short of a tie could round to it.
            divisors = np.where(scales[chunk] == 0, 1, scales[chunk]).astype(np.float64)
            quotients = _split_blocks(weights[chunk]) / divisors[..., None]
            rounded = np.rint(quotients, out=quotients).reshape(len(quotients), -1)
            values[chunk] = rounded[:, : weights.shape[1]]
    return QuantizedWeights(values, scales, bits)


def create_quantized_linear(
    weights: QuantizedWeights, bias: Array | None, activation: str | None, clamp: Clamp | None
) -> Function:
    """The layer's function, with the weights packed."""
    function = create_function(
        "quantized_linear",
        {
            "datatype": f"qb{weights.bits}",
            "weights": weights.values,
            "scales": weights.scales.astype(np.float32, copy=False),
            "bias": bias,
            "activation": options.to_builtin(activation),
            "clamp": options.to_builtin(clamp),
        },
    )
    function.pack_weights()
    return function


def unpack_quantized_linear(function: Function) -> dict[str, Any]:
    """The arguments of `create_quantized_linear` that give the same layer."""
    arguments = function.unpack_weights()
    bits, scales = int(arguments.pop("datatype").removeprefix("qb")), arguments.pop("scales")
    with np.errstate(all="ignore"):
        halves = scales.astype(np.float16)
    scales = halves if (halves == scales).all() else scales
    return arguments | {"weights": QuantizedWeights(arguments["weights"], scales, bits)}


def _check_bits(bits: int) -> int:
    if (checked := options.check_integer("bits", options.to_builtin(bits), 4, 8)) not in (4, 8):
        raise ValueError(f"bits must be 4 or 8, not {bits}")
    return checked


def _check_finite(name: str, array: Array) -> None:
    if not (is_finite := np.isfinite(array)).all():
        row, column = np.unravel_index(is_finite.argmin(), array.shape)
        raise ValueError(f"{name} must be finite in float32, but {name}[{row}, {column}] is not")


def _to_matrix(name: str, value: ArrayLike, dtypes: list[str]) -> Array:
    array = to_array(name, value)
    options.check_dtype(name, array.dtype.newbyteorder("="), dtypes)
    if array.ndim != 2 or not array.size:
        raise ValueError(f"{name} must have shape (out, in) and not be empty, not {array.shape}")
    return array


def _count_blocks(matrix: Array) -> int:
    return int(-(-matrix.shape[1] // BLOCK_SIZE))


def _split_blocks(weights: Array) -> Array:
    """A copy of shape (out, blocks, BLOCK_SIZE), padded with zeros, in float32 or float64."""
    dtype = np.float64 if weights.itemsize == 8 else np.float32
    blocks = np.zeros((len(weights), _count_blocks(weights) * BLOCK_SIZE), dtype)
    blocks[:, : weights.shape[1]] = weights
    return blocks.reshape(len(weights), -1, BLOCK_SIZE)


def _find_maxima(blocks: Array) -> Array:
    """numpy reduces a short last axis slowly, so this reduces the first axis of the transpose."""
    magnitudes = np.abs(blocks.reshape(-1, BLOCK_SIZE).T, order="C")
    return np.asarray(magnitudes.max(axis=0).reshape(blocks.shape[:2]))


def _round_scales(exact: Array) -> Array:
    half, single = np.finfo(np.float16), np.finfo(np.float32)
    if ((exact == 0) | ((exact >= half.smallest_normal) & (exact <= half.max))).all():
        return exact.astype(np.float16)
    scales = exact.astype(np.float32)
    # A subnormal that is rounded down may be so much too small that a value would exceed its bits.
    is_too_small = (scales < exact) & (scales < single.smallest_normal)
    return np.where(is_too_small, np.nextafter(scales, np.float32(1)), scales)
