"""PyTorch, on channels-last views."""

import functools
import warnings
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks import data
from benchmarks.cases import Case
from benchmarks.data import Array
from benchmarks.peers import Entry, create_python_timer, simplify_case

VERSION = torch.__version__
torch.set_num_threads(1)
torch.set_grad_enabled(False)
warnings.filterwarnings("ignore", ".*quantized tensor creation")


def _wrap_array(array: Array) -> Any:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def create_entry(case: Case) -> Entry | None:
    case = simplify_case(case)
    x, y = map(_wrap_array, data.get_arrays(case))
    call: Any
    if case.operation.endswith("pool"):
        x = x.permute(0, 3, 1, 2)
        if case.quantized:
            x = torch._make_per_tensor_quantized_tensor(x, *case.input_quant)
        geometry = x, case.window, case.stride, [pads[0] for pads in case.padding]
        call = {
            "avgpool": functools.partial(functional.avg_pool2d, *geometry, count_include_pad=False),
            "maxpool": functools.partial(torch.max_pool2d, *geometry),
            "gavgpool": functools.partial(functional.adaptive_avg_pool2d, x, 1),
        }[case.operation]
    elif case.quantized or "int" in case.result_dtype:
        return None
    elif case.operation == "linear":
        layer = data.get_layer(case)
        call = functools.partial(
            torch.addmm, _wrap_array(layer.bias), x, _wrap_array(layer.weights).T, out=y
        )
    elif case.operation == "convert":
        call = functools.partial(y.copy_, x)
    else:
        call = functools.partial(getattr(torch, case.operation), x, out=y)

    def get_output() -> Array:
        result = call().int_repr() if case.quantized else call()
        return np.asarray((result.permute(0, 2, 3, 1) if result.ndim == 4 else result).double())

    return Entry(case, create_python_timer(call), get_output)
