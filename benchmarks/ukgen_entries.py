"""ukgen's operators, through C and through Python."""

import functools
from collections.abc import Callable
from typing import Any

from benchmarks import data
from benchmarks.cases import Case
from benchmarks.peers import Entry, create_c_timer, create_python_timer
from ukgen import ops
from ukgen.ops._built_in import create_function
from ukgen.run.packing import allocate_aligned_bytes
from ukgen.runtime.function import Function

MAX_WORKSPACE = 4 << 20  # Several times what any case needs on one thread.


def _create_operator(case: Case) -> tuple[Function, Callable[..., Any]]:
    """The function with the case's options fixed, and what a Python program would call."""
    quants: Any = {"input_quant": case.input_quant, "output_quant": case.output_quant}
    quants = quants if case.quantized else {}
    geometry: Any = {"stride": case.stride, "padding": case.padding, "clamp": case.clamp}
    operator: Any
    options: dict[str, Any]
    match case.operation:
        case "avgpool":
            operator = ops.AveragePool2d(case.window, **geometry, **quants)
        case "maxpool":
            operator = ops.MaxPool2d(case.window, **geometry)
        case "gavgpool":
            operator = ops.GlobalAveragePool(clamp=case.clamp, **quants)
        case "linear":
            layer = data.get_layer(case)
            scales = layer.scales if quants else None
            operator = ops.Linear(layer.weights, layer.bias, weight_scales=scales, **quants)
        case name:
            if name != "convert":
                return create_function(name), getattr(ops, name)
            if case.quantized:
                name, options = "dequantize", {"quant": case.input_quant}
            elif "int" in case.result_dtype:
                name, options = "quantize", {"quant": case.output_quant, "dtype": case.result_dtype}
            else:
                options = {"dtype": case.result_dtype}
            return create_function(name, options), functools.partial(getattr(ops, name), **options)
    return operator._function, operator


def create_entries(case: Case) -> tuple[Entry, Entry, str]:
    """The C entry, the Python entry, and the kernel that they run."""
    x, y = data.get_arrays(case)
    function, call = _create_operator(case)
    residual = [None] * (case.operation == "linear")
    plan = function.plan_call(x, y, *residual, 1)
    workspace = allocate_aligned_bytes(MAX_WORKSPACE)
    if not plan or plan.variant.get_function("setup")(
        plan.handle, *map(plan.variant.convert_argument, (x, y, workspace))
    ):
        raise ValueError(f"the operator refuses the buffers of {case}")
    addresses = map(plan.variant.get_address, (plan.variant.get_function("run"), plan.handle))
    return (
        Entry(case, create_c_timer(*addresses, plan, workspace), lambda: y),
        Entry(case, create_python_timer(lambda: call(x, out=y)), lambda: y),
        plan.variant.get_kernel_name(plan.handle),
    )
