"""The fully connected layer."""

from typing import Any

from numpy.typing import ArrayLike

from ukgen.ops._built_in import Clamp, Quant
from ukgen.ops._layer import Layer, LayerFunction
from ukgen.ops._quantized import QuantizedWeights, create_quantized_linear, unpack_quantized_linear
from ukgen.runtime.arrays import Tensorlike


class Linear(Layer):
    """clamp(activation(x @ weights.T + bias) + residual), for x of shape (..., in).

    The weights are packed once, and threads may share the layer.

    Args:
        weights: (out, in). With float32, float16 or `ml_dtypes.bfloat16` weights, and with
            `QuantizedWeights`, inputs and outputs are float32; with int8 weights, int8.
        bias: (out,); float32, or for int8 weights int32 in units of input scale times weight scale.
        activation: "relu", "gelu", "gelu_tanh", "silu", "hard_swish", "sigmoid" or "tanh"; for int8
            weights, only "relu".
        clamp: (low, high), in the output's stored values.
        weight_scales: For int8 weights: one scale, or one for each output channel; 1 by default.
        input_quant: (scale, zero_point) of int8 input; (1.0, 0) by default.
        output_quant: Likewise for the output; `input_quant` by default.
    """

    def __init__(
        self, weights: Tensorlike | QuantizedWeights, bias: Tensorlike | None = None, activation: str | None = None, *,
        clamp: Clamp | None = None, weight_scales: ArrayLike | None = None,
        input_quant: Quant | None = None, output_quant: Quant | None = None,
    ) -> None:  # fmt: skip
        self._pack_weights(
            weights=weights, bias=bias, activation=activation, clamp=clamp,
            weight_scales=weight_scales, input_quant=input_quant, output_quant=output_quant,
        )  # fmt: skip

    def _pack_weights(self, **arguments: Any) -> None:
        if not isinstance(arguments["weights"], QuantizedWeights):
            self._function = LayerFunction("fused_linear", **arguments)
            return
        for name in ("weight_scales", "input_quant", "output_quant"):
            if arguments.pop(name, None) is not None:
                raise ValueError(f"{name} is for int8 weights, not for QuantizedWeights")
        self._function = create_quantized_linear(**arguments)

    def _unpack_weights(self) -> dict[str, Any]:
        if isinstance(self._function, LayerFunction):
            return super()._unpack_weights()
        return unpack_quantized_linear(self._function)
