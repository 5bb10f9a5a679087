"""Debian's XNNPACK of February 2022, looped in C."""

import ctypes
import dataclasses
import math
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.cases import Case
from benchmarks.peers import Entry, convert_to_ctypes, create_c_timer

VERSION = "Debian's"
_c = ctypes.CDLL("libXNNPACK.so")
_c.xnn_initialize(None)
_TYPES = {"float32": "f32", "float16": "f16", "uint8": "qu8", "int8": "qs8"}


def _try_call(name: str, *arguments: Any) -> bool:
    return hasattr(_c, name) and getattr(_c, name)(*map(convert_to_ctypes, arguments)) == 0


def create_entry(case: Case) -> Entry | None:
    if "bfloat16" in (case.dtype, case.result_dtype):
        return None
    x, y = data.get_arrays(case)
    kind, channels = _TYPES[case.dtype], case.shape[-1]
    pixels = [channels, channels + case.gap, channels + case.gap]
    quants = [*case.input_quant[::-1], *case.output_quant[::-1]] if case.quantized else []
    clamp: list[float] = [float(bound) for bound in case.clamp or (-math.inf, math.inf)]
    if "int" in case.output_dtype:
        clamp = list(
            case.clamp or (np.iinfo(case.output_dtype).min, np.iinfo(case.output_dtype).max)
        )
    (top, bottom), (left, right) = case.padding
    window = [top, right, bottom, left, *case.window, *case.stride]
    options: list[Any]
    match case.operation:
        case "avgpool":
            name, options, sizes = (
                f"average_pooling2d_nhwc_{kind}",
                [*window, *pixels, *quants, *clamp],
                case.shape[:3],
            )
        case "maxpool":
            name, options, sizes = (
                f"max_pooling2d_nhwc_{kind.lstrip('q')}",
                [*window, 1, 1, *pixels, *clamp],
                case.shape[:3],
            )
        case "gavgpool":
            name, options = f"global_average_pooling_nwc_{kind}", [*pixels, *quants, *clamp]
            sizes = case.shape[0], case.shape[1] * case.shape[2]
        case "linear" if not case.quantized:
            layer = data.get_layer(case)
            name, sizes = "fully_connected_nc_f32", case.shape[:1]
            options = [
                channels,
                case.output_channel_count,
                channels,
                case.output_channel_count,
                layer.weights,
                layer.bias,
                *clamp,
            ]
        case "convert":
            name, sizes = f"convert_nc_{kind}_{_TYPES[case.result_dtype]}", (1,)
            options = [
                *pixels,
                *(case.input_quant if "int8" in (case.dtype, case.result_dtype) else ()),
            ]
            options += clamp if "int" in case.result_dtype else []
        case "sigmoid":
            name, options, sizes = "sigmoid_nc_f32", pixels, (1,)
        case _:
            return None
    op = ctypes.c_void_p()
    if _try_call(f"xnn_create_{name}", *options, 0, ctypes.byref(op)) and _try_call(
        f"xnn_setup_{name}", op, *sizes, x, y, None
    ):
        # Its quantized average counts padding, which is the same work.
        counts_padding = case.operation == "avgpool" and case.quantized
        return Entry(
            dataclasses.replace(case, count_include_pad=counts_padding),
            create_c_timer(_c.xnn_run_operator, op, x, y),
            lambda: y,
        )
    return None
