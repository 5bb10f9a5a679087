"""The built-in operators as traced functions.

The families in specs/families/ are traced from these, and so is a call of `ukgen.ops` in a traced
function.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ukgen.trace.numpy_functions import (
    apply_arithmetic,
    check_last_axis,
    reduce_rows,
    to_number,
)

_LOG4_E = math.log(math.e, 4)
# Above this ratio of the squared mean to the variance, one pass over a row cancels too many bits.
_MAX_MEAN_RATIO = 4


def softmax(x: Any, scale: Any = 1.0) -> Any:
    sign = np.where(scale < 0, -1, 1)
    maximum = _find_maximum(apply_arithmetic("multiply_sign", x, sign))
    # Subtracting before scaling keeps large logits accurate. Halving is exact, and keeps the
    # difference finite wherever a small scale makes the logit so.
    factor = np.where(abs(scale) < 1, 0.5, 1)
    shifted = x * (sign * factor) + maximum * -factor
    powers = _compute_exp4(shifted * (abs(scale) / factor * _LOG4_E))
    return powers * (1 / powers.sum(-1, keepdims=True))


def log_softmax(x: Any) -> Any:
    shifted = x - _find_maximum(x)
    return shifted - np.log(_compute_exp4(shifted * _LOG4_E).sum(-1, keepdims=True))


def layer_norm(x: Any, weight: Any, bias: Any, epsilon: Any = 1e-5) -> Any:
    mean, variance = _compute_moments(x)
    # A kernel skips the two further passes unless a row needs them. The refined center is the
    # mean rounded to float32, which is within one standard deviation of it.
    is_offset = np.square(mean) > _MAX_MEAN_RATIO * variance
    center = mean + (x - mean).mean(-1, keepdims=True)
    residual, centered_variance = _compute_moments(x - center)
    scale = 1 / np.sqrt(np.where(is_offset, centered_variance, variance) + epsilon)
    centered = x - np.where(is_offset, center, 0)
    return _apply_affine(
        centered * scale + np.where(is_offset, residual, mean) * -scale, weight, bias
    )


def rms_norm(x: Any, weight: Any, epsilon: Any = 1e-5) -> Any:
    scale = 1 / np.sqrt(np.square(x).mean(-1, keepdims=True) + epsilon)
    return _apply_affine(x * scale, weight, None)


def _compute_moments(x: Any) -> tuple[Any, Any]:
    mean = x.mean(-1, keepdims=True)
    return mean, np.square(x).mean(-1, keepdims=True) - np.square(mean)


def _find_maximum(x: Any) -> Any:
    """A NaN need not reach the maximum: it reaches every output through the sum that follows."""
    return reduce_rows("max_unordered", x)


def _compute_exp4(x: Any) -> Any:
    return apply_arithmetic("exp4_nonpositive", x)


def _apply_affine(x: Any, weight: Any, bias: Any) -> Any:
    scaled = x if weight is None else x * weight
    return scaled if bias is None else scaled + bias


def _apply_along_last_axis(
    formula: Callable[..., Any], x: Any, axis: Any = -1, *others: Any, **options: Any
) -> Any:
    check_last_axis(f"ops.{formula.__name__}", x, axis)
    return formula(to_number(x), *others, **options)


_ACTIVATIONS = "exp", "log", "erf", "tanh", "sigmoid", "gelu", "gelu_tanh", "silu", "hard_swish"
_UFUNCS = "add", "subtract", "multiply", "divide", "maximum", "minimum"
OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: lambda x, *, _name=name: apply_arithmetic(_name, x) for name in _ACTIVATIONS},
    **{name: lambda a, b, *, _name=name: getattr(np, _name)(a, b) for name in _UFUNCS},
    **{
        name: lambda x, axis=None, keepdims=False, *, _name=name: getattr(np, _name)(
            x, axis, keepdims=keepdims
        )
        for name in ("sum", "mean", "max", "min")
    },
    "softmax": partial(_apply_along_last_axis, softmax),
    "log_softmax": partial(_apply_along_last_axis, log_softmax),
    "layer_norm": lambda x, weight=None, bias=None, epsilon=1e-5: layer_norm(
        x, weight, bias, epsilon
    ),
    "rms_norm": lambda x, weight=None, epsilon=1e-5: rms_norm(x, weight, epsilon),
}
