"""Two-dimensional convolution."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ukgen.ops._built_in import Clamp, Padding, Pair, Quant
from ukgen.ops._layer import Layer, LayerFunction
from ukgen.runtime import arrays, options
from ukgen.runtime.arrays import Tensorlike
from ukgen.runtime.plan import Plan


class _ConvolutionFunction(LayerFunction):
    def plan_call(self, *arguments: Any) -> Plan | None:
        x, groups = arguments[0], self._fixed_options["groups"]
        group_channels = self._fixed_options["weights"].shape[3]
        if isinstance(x, np.ndarray) and x.ndim == 4 and x.shape[3] != groups * group_channels:
            raise ValueError(
                f"weights has {group_channels} input channels per group, but x has {x.shape[3]} "
                f"channels and groups is {groups}"
            )
        return super().plan_call(*arguments)


class Conv2d(Layer):
    """clamp(activation(convolution + bias) + residual), for x of shape (batch, height, width, in).

    The weights are packed once, and threads may share the layer.

    Args:
        weights: (out, height, width, in // groups), float32 or int8. Inputs and outputs have the
            same dtype.
        stride: An int or (height, width). So is `dilation`.
        padding: An int, (height, width), ((top, bottom), (left, right)), "same" or "valid". It is
            real zero.
        groups: Output channel `o` reads the input channels of group `o // (out // groups)`.

    The other arguments are as for `Linear`.
    """

    def __init__(
        self, weights: Tensorlike, bias: Tensorlike | None = None, *, stride: Pair = 1, padding: Padding = 0,
        dilation: Pair = 1, groups: int = 1, activation: str | None = None, clamp: Clamp | None = None,
        weight_scales: ArrayLike | None = None, input_quant: Quant | None = None, output_quant: Quant | None = None,
    ) -> None:  # fmt: skip
        weights = arrays.to_array("weights", weights)
        if weights.ndim != 4 or not weights.size:
            raise ValueError(
                f"weights must have shape (out, height, width, in // groups) and not be empty, not {weights.shape}"
            )
        groups = options.check_integer("groups", options.to_builtin(groups), 1, options.MAX_WINDOW)
        if len(weights) % groups:
            raise ValueError(
                f"groups ({groups}) must divide the {len(weights)} output channels of weights"
            )
        if stride is None:  # For pooling, None means the window's size.
            raise TypeError("stride must be an int or a pair, not None")
        self._pack_weights(
            weights=weights, bias=bias, window=weights.shape[1:3], stride=stride, padding=padding,
            dilation=dilation, groups=groups, activation=activation, clamp=clamp,
            weight_scales=weight_scales, input_quant=input_quant, output_quant=output_quant,
        )  # fmt: skip

    def _pack_weights(self, **arguments: Any) -> None:
        self._function = _ConvolutionFunction("conv2d", **arguments)
