"""Current XNNPACK, through a LiteRT model of one operator."""

import dataclasses
from typing import Any

import ai_edge_litert
import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from benchmarks import data
from benchmarks.cases import Case
from benchmarks.data import Array
from benchmarks.peers import Entry, create_python_timer, simplify_case

VERSION = ai_edge_litert.__version__
_OPERATORS = {
    "avgpool": "AVERAGE_POOL_2D",
    "maxpool": "MAX_POOL_2D",
    "gavgpool": "MEAN",
    "linear": "FULLY_CONNECTED",
    "exp": "EXP",
    "sigmoid": "LOGISTIC",
    "tanh": "TANH",
}


def create_table(kind: Any, **fields: Any) -> Any:
    table = kind()
    vars(table).update(fields)
    return table


class ModelBuilder:
    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        self.codes: list[Any] = []
        self.buffers = [schema.BufferT()]

    def add_tensor(
        self,
        shape: Any,
        dtype: Any,
        scale: Any = 1,
        zero_point: int = 0,
        values: Array | None = None,
    ) -> int:
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        tensor = create_table(
            schema.TensorT, shape=list(shape), type=kind, name=f"t{len(self.tensors)}"
        )
        if np.dtype(dtype).kind in "iu" and scale is not None:
            scales = np.atleast_1d(scale).tolist()
            tensor.quantization = create_table(
                schema.QuantizationParametersT, scale=scales, zeroPoint=[zero_point] * len(scales)
            )
        if values is not None:
            tensor.buffer = len(self.buffers)
            self.buffers.append(
                create_table(schema.BufferT, data=np.frombuffer(values.tobytes(), np.uint8))
            )
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def add_operator(self, name: str, inputs: list[int], output: int, options: Any = None) -> None:
        code = getattr(schema.BuiltinOperator, name)
        operator = create_table(
            schema.OperatorT,
            opcodeIndex=len(self.codes),
            inputs=inputs,
            outputs=[output],
            builtinOptions=options,
        )
        if options:
            operator.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(options).__name__[:-1]
            )
        self.operators.append(operator)
        self.codes.append(
            create_table(
                schema.OperatorCodeT,
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                version=1,
            )
        )

    def serialize(self, inputs: list[int], output: int) -> bytes:
        graph = create_table(
            schema.SubGraphT,
            tensors=self.tensors,
            inputs=inputs,
            outputs=[output],
            operators=self.operators,
        )
        model = create_table(
            schema.ModelT,
            version=3,
            operatorCodes=self.codes,
            subgraphs=[graph],
            buffers=self.buffers,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def _apply_same_padding(case: Case) -> Case:
    """LiteRT supports only SAME and VALID padding."""
    axes = zip(case.shape[1:3], case.window, case.stride, strict=True)
    totals = [
        max((size - 1) // stride * stride + window - size, 0) for size, window, stride in axes
    ]
    rows, columns = ((total // 2, total - total // 2) for total in totals)
    return dataclasses.replace(case, padding=(rows, columns))


def create_entry(case: Case) -> Entry | None:
    requested_case, case, padded = (
        case,
        dataclasses.replace(simplify_case(case), misalignment=0),
        any(map(any, case.padding)),
    )
    if case.operation == "gavgpool":
        case = dataclasses.replace(case, output_quant=requested_case.output_quant)
    elif case.operation.endswith("pool") and padded:
        case = _apply_same_padding(case)
    model, inputs, options = ModelBuilder(), [0], None
    model.add_tensor(case.shape, case.dtype, *case.input_quant)
    model.add_tensor(case.output_shape, case.output_dtype, *case.output_quant)
    name = _OPERATORS.get(case.operation) or (
        "QUANTIZE" if "int" in case.result_dtype else "DEQUANTIZE" if case.quantized else "CAST"
    )
    if case.operation == "gavgpool":
        inputs.append(model.add_tensor([2], np.int32, values=np.array([1, 2], np.int32)))
        options = schema.ReducerOptionsT()
    elif case.operation.endswith("pool"):
        options = create_table(
            schema.Pool2DOptionsT, padding=schema.Padding.SAME if padded else schema.Padding.VALID
        )
        options.filterHeight, options.filterWidth = case.window
        options.strideH, options.strideW = case.stride
    elif case.operation == "linear":
        layer = data.get_layer(case)
        for values, scale in (
            (layer.weights, layer.scales),
            (layer.bias, layer.scales * case.input_quant[0]),
        ):
            inputs.append(model.add_tensor(values.shape, values.dtype, scale, values=values))
        options = schema.FullyConnectedOptionsT()
    model.add_operator(name, inputs, 1, options)
    try:
        interpreter = Interpreter(model_content=model.serialize([0], 1), num_threads=1)
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, data.get_arrays(case)[0])
        interpreter.invoke()
    except RuntimeError, ValueError:
        return None
    # The wrapper's own checks cost more than a small operator.
    invoke = interpreter._interpreter.Invoke
    return Entry(case, create_python_timer(invoke), lambda: interpreter.get_tensor(1))
