"""The built-in operators on numpy arrays, channels last, and `load` for those of any project.

Every call takes `out`, an array to write the result into, and `threads`. Calls release the GIL. A
wheel holds the compiled kernels. Otherwise the first call of each operator and dtype compiles them.
"""

from ukgen.ops._arithmetic import (
    add,
    argmax,
    divide,
    erf,
    exp,
    gelu,
    hard_swish,
    layer_norm,
    log,
    log_softmax,
    max,
    maximum,
    mean,
    min,
    minimum,
    multiply,
    rms_norm,
    sigmoid,
    silu,
    softmax,
    subtract,
    sum,
    tanh,
)
from ukgen.ops._built_in import (
    AveragePool2d,
    GlobalAveragePool,
    MaxPool2d,
    average_pool2d,
    convert,
    dequantize,
    global_average_pool,
    max_pool2d,
    quantize,
)
from ukgen.ops._convolution import Conv2d
from ukgen.ops._linear import Linear
from ukgen.ops._matmul import matmul
from ukgen.ops._project import load
from ukgen.ops._quantized import QuantizedWeights, quantize_weights
from ukgen.ops._transpose import transpose
lazy from ukgen.ops._fuse import fuse

__all__ = [
    "AveragePool2d",
    "Conv2d",
    "GlobalAveragePool",
    "Linear",
    "MaxPool2d",
    "QuantizedWeights",
    "add",
    "argmax",
    "average_pool2d",
    "convert",
    "dequantize",
    "divide",
    "erf",
    "exp",
    "fuse",
    "gelu",
    "global_average_pool",
    "hard_swish",
    "layer_norm",
    "load",
    "log",
    "log_softmax",
    "matmul",
    "max",
    "max_pool2d",
    "maximum",
    "mean",
    "min",
    "minimum",
    "multiply",
    "quantize",
    "quantize_weights",
    "rms_norm",
    "sigmoid",
    "silu",
    "softmax",
    "subtract",
    "sum",
    "tanh",
    "transpose",
]
