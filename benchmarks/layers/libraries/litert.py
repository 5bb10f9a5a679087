"""LiteRT with its default XNNPACK delegate."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from benchmarks.data import Array
from benchmarks.layers.graph import RELU, RELU6, Graph, Node
from benchmarks.layers.libraries import Entry
from benchmarks.peers import create_python_timer, litert
from benchmarks.peers.litert import ModelBuilder, create_table

VERSION = litert.VERSION
_ACTIVATIONS = {
    None: schema.ActivationFunctionType.NONE,
    RELU: schema.ActivationFunctionType.RELU,
    RELU6: schema.ActivationFunctionType.RELU6,
}
# Operations whose only parameters are their inputs.
_SIMPLE_OPERATORS = {
    "subtract": ("SUB", schema.SubOptionsT()),
    "multiply": ("MUL", schema.MulOptionsT()),
    "rsqrt": ("RSQRT", None),
    "sigmoid": ("LOGISTIC", None),
    "gelu": ("GELU", schema.GeluOptionsT()),
    "softmax": ("SOFTMAX", create_table(schema.SoftmaxOptionsT, beta=1.0)),
    "log_softmax": ("LOG_SOFTMAX", None),
}
_REDUCTIONS = {"sum": "SUM", "mean": "MEAN", "max": "REDUCE_MAX", "global_average_pool": "MEAN"}


class _Translator(ModelBuilder):
    def translate_node(self, node: Node, *inputs: int) -> int:
        if node.operation == "constant":
            return self._add_constant(node["value"])
        output = self.add_tensor(node.shape, node.dtype)
        if node.operation != "input":
            name, operands, options = self._select_operator(node, list(inputs))
            self.add_operator(name, operands, output, options)
        return output

    def _add_constant(self, value: Array, scales: Array | None = None) -> int:
        return self.add_tensor(value.shape, value.dtype, scales, values=value)

    def _add_integers(self, values: Any) -> int:
        return self._add_constant(np.array(values, np.int32))

    def _select_operator(self, node: Node, inputs: list[int]) -> tuple[str, list[int], Any]:
        activation = {"fusedActivationFunction": _ACTIVATIONS[node.options.get("clamp")]}
        match node.operation:
            case "add":
                return "ADD", inputs, create_table(schema.AddOptionsT, **activation)
            case operation if operation in _REDUCTIONS:
                axes = self._add_integers(np.atleast_1d(node.options.get("axis", (1, 2))))
                return _REDUCTIONS[operation], [*inputs, axes], schema.ReducerOptionsT()
            case "argmax":
                options = create_table(schema.ArgMaxOptionsT, outputType=schema.TensorType.INT64)
                return "ARG_MAX", [*inputs, self._add_integers([node["axis"]])], options
            case "reshape":
                return "RESHAPE", [*inputs, self._add_integers(node.shape)], None
            case "transpose":
                return "TRANSPOSE", [*inputs, self._add_integers(node["axes"])], None
            case "embedding":
                return "EMBEDDING_LOOKUP", [*inputs, self._add_constant(node["weights"])], None
            case "matmul":
                options = create_table(schema.BatchMatMulOptionsT, adjY=node["transpose_b"])
                return "BATCH_MATMUL", inputs, options
            case "linear":
                weights = self._add_constant(node["weights"].astype(np.float32))
                bias = -1 if node["bias"] is None else self._add_constant(node["bias"])
                return "FULLY_CONNECTED", [*inputs, weights, bias], schema.FullyConnectedOptionsT()
            case "convolution" | "max_pool":
                return self._select_window_operator(node, inputs[0], activation)
        name, options = _SIMPLE_OPERATORS[node.operation]
        return name, inputs, options

    def _select_window_operator(
        self, node: Node, x: int, fields: dict[str, Any]
    ) -> tuple[str, list[int], Any]:
        source, stride = node.inputs[0], node["stride"]
        fields |= {"strideH": stride, "strideW": stride, "padding": schema.Padding.SAME}
        axes = zip(source.shape[1:3], node["padding"], strict=True)
        if any(pad and (size - 1) % stride for size, pad in axes):
            # SAME would pad asymmetrically. XNNPACK fuses this PAD into a convolution, and zero
            # padding is correct for max pooling after a ReLU.
            pads = np.array([0, *node["padding"], 0])
            padded = self.add_tensor((source.shape + 2 * pads).tolist(), source.dtype)
            self.add_operator("PAD", [x, self._add_integers(np.stack([pads, pads], 1))], padded)
            x, fields["padding"] = padded, schema.Padding.VALID
        if node.operation == "max_pool":
            fields["filterHeight"], fields["filterWidth"] = node["window"]
            return "MAX_POOL_2D", [x], create_table(schema.Pool2DOptionsT, **fields)
        name, weights = "CONV_2D", node["weights"]
        options = create_table(schema.Conv2DOptionsT, **fields)
        if node["groups"] > 1:
            name, weights = "DEPTHWISE_CONV_2D", weights.swapaxes(0, 3)
            options = create_table(schema.DepthwiseConv2DOptionsT, depthMultiplier=1, **fields)
        constants = [self._add_constant(each, node["scales"]) for each in (weights, node["bias"])]
        return name, [x, *constants], options


def create_entry(graph: Graph, thread_count: int) -> Entry:
    graph = graph.decompose({"attention", "layer_norm", "rms_norm", "silu"})
    translator = _Translator()
    inputs = [translator.translate_node(node) for node in graph.inputs]
    output = graph.evaluate(translator.translate_node, inputs)
    interpreter = Interpreter(
        model_content=translator.serialize(inputs, output),
        num_threads=thread_count,
    )
    interpreter.allocate_tensors()
    for index, node in zip(inputs, graph.inputs, strict=True):
        interpreter.set_tensor(index, node["value"])
    # The wrapper's own checks cost more than a small operator.
    timer = create_python_timer(interpreter._interpreter.Invoke)
    return Entry(timer, lambda: interpreter.get_tensor(output))
