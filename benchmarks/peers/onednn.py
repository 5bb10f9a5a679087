"""oneDNN, looped in C."""

import ctypes
import math
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.cases import Case
from benchmarks.peers import (
    PREFIX,
    Entry,
    compile_shim,
    convert_to_ctypes,
    create_c_timer,
    remove_gap,
    simplify_case,
)

shim = compile_shim(
    "onednn.cc",
    "-std=c++17",
    f"-I{PREFIX}/include",
    f"-L{PREFIX}/lib",
    "-ldnnl",
    f"-Wl,-rpath,{PREFIX}/lib",
)
shim.library_version.restype = ctypes.POINTER(ctypes.c_int)
VERSION = ".".join(map(str, shim.library_version()[:3]))


def create_primitive(name: str, *arguments: Any) -> int | None:
    function = getattr(shim, name)
    function.restype = ctypes.c_void_p
    return function(*map(convert_to_ctypes, arguments))  # type: ignore[no-any-return]


def create_entry(case: Case) -> Entry | None:
    return _create_exact_entry(remove_gap(case)) or _create_exact_entry(simplify_case(case))


def _create_exact_entry(case: Case) -> Entry | None:
    x, y = data.get_arrays(case)
    (source_scale, source_zero), (target_scale, target_zero) = case.input_quant, case.output_quant
    if case.operation.endswith("pool"):
        batch, *size, channels = case.shape
        geometry = [
            *case.output_shape[1:3],
            *case.window,
            *case.stride,
            *np.transpose(case.padding).flat,
        ]
        if case.operation == "gavgpool":
            geometry = [1, 1, *size, 1, 1, 0, 0, 0, 0]
        ratio = source_scale / target_scale
        post_operations = np.array(
            [ratio, target_zero - source_zero * ratio, *(case.clamp or (math.inf,) * 2)], np.float32
        )
        sizes = np.array([batch, channels, *size, *geometry], np.int64)
        job = create_primitive(
            "pooling", case.dtype, case.operation == "maxpool", sizes, post_operations, x, y
        )
    elif case.operation == "convert":
        scale = (
            source_scale
            if case.quantized
            else 1 / target_scale
            if "int" in case.result_dtype
            else 1.0
        )
        job = create_primitive("convert", case.dtype, case.result_dtype, x.size, scale, x, y)
    elif case.operation == "linear":
        layer = data.get_layer(case)
        scales = layer.scales * np.float32(source_scale / target_scale) if case.quantized else None
        bias = (layer.bias * (1 if scales is None else scales)).astype(np.float32)
        job = create_primitive(
            "linear",
            case.dtype,
            *case.shape,
            case.output_channel_count,
            layer.weights,
            bias,
            scales,
            x,
            y,
        )
    else:
        job = create_primitive("function", case.operation, x.size, x, y)
    return Entry(case, create_c_timer(shim.run, job, x, y), lambda: y) if job else None
