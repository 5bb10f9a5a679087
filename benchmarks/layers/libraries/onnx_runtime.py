"""ONNX Runtime with all graph optimizations, and with inputs and outputs bound."""

import functools
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from benchmarks.data import Array
from benchmarks.layers.graph import BLOCK_SIZE, RELU, BlockWeights, Graph, Node
from benchmarks.layers.libraries import (
    CPU_FLAGS,
    Entry,
    copy_aligned,
    copy_inputs,
    pack_nibbles,
    to_channels_first,
)
from benchmarks.peers import create_python_timer

VERSION = onnxruntime.__version__
onnxruntime.set_default_logger_severity(3)
_MICROSOFT = "com.microsoft"
_OPSETS = {"": 23, _MICROSOFT: 1, "com.microsoft.nchwc": 1}
_NAMES = {
    "add": "Add",
    "multiply": "Mul",
    "sigmoid": "Sigmoid",
    "softmax": "Softmax",
    "log_softmax": "LogSoftmax",
    "gelu": "Gelu",
    "layer_norm": "LayerNormalization",
    "rms_norm": "RMSNormalization",
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "max": "ReduceMax",
}


class _Translator:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def translate_node(self, node: Node, *inputs: str) -> str:
        if node.operation == "constant":
            return self._add_constant(node["value"])
        y = self._translate_operation(node, *inputs)
        if clamp := node.options.get("clamp"):
            if clamp == RELU:
                return self._add_node("Relu", y)
            return self._add_node("Clip", y, *(np.array(bound, np.float32) for bound in clamp))
        return y

    def _add_constant(self, value: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def _add_node(self, name: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._add_constant(each) for each in inputs]
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(name, names, [output], **attributes))
        return output

    def _translate_operation(self, node: Node, x: str, *others: str) -> str:
        add_node = self._add_node
        match node.operation:
            case "layer_norm" | "rms_norm":
                parameters = (node[key] for key in ("weight", "bias") if key in node.options)
                return add_node(_NAMES[node.operation], x, *parameters, epsilon=node["epsilon"])
            case "sum" | "mean" | "max":
                return add_node(_NAMES[node.operation], x, np.array([node["axis"]]), keepdims=0)
            case "argmax":
                return add_node("ArgMax", x, axis=node["axis"], keepdims=0)
            case "transpose":
                return add_node("Transpose", x, perm=node["axes"])
            case "embedding":
                # The transformer operators and their fusions need a batch axis.
                return add_node("Gather", node["weights"], add_node("Unsqueeze", x, np.array([0])))
            case "attention":
                heads = node["head_count"]
                return add_node(
                    "MultiHeadAttention", x, *others, num_heads=heads, domain=_MICROSOFT
                )
            case "matmul":
                transposed = int(node["transpose_b"])
                return add_node("FusedMatMul", x, *others, transB=transposed, domain=_MICROSOFT)
            case "linear":
                y = self._translate_product(x, node["weights"])
                return y if node["bias"] is None else add_node("Add", y, node["bias"])
            case "convolution" | "max_pool":
                return self._translate_window(node, x)
            case "global_average_pool":
                return add_node("Flatten", add_node("GlobalAveragePool", x))
        return add_node(_NAMES[node.operation], x, *others)

    def _translate_product(self, x: str, weights: Array | BlockWeights) -> str:
        if not isinstance(weights, BlockWeights):
            return self._add_node("MatMul", x, weights.astype(np.float32).T)
        values, (column_count, depth) = weights.values, weights.shape
        packed = pack_nibbles(values, 1) if weights.bits == 4 else values.view(np.uint8) ^ 128
        return self._add_node(
            "MatMulNBits",
            x,
            packed.reshape(column_count, depth // BLOCK_SIZE, -1),
            weights.scales.astype(np.float32),
            K=depth, N=column_count, bits=weights.bits, block_size=BLOCK_SIZE,
            accuracy_level=4, domain=_MICROSOFT,
        )  # fmt: skip

    def _translate_window(self, node: Node, x: str) -> str:
        attributes = {
            "kernel_shape": node["window"],
            "strides": 2 * [node["stride"]],
            "pads": 2 * node["padding"],
        }
        if node.operation == "max_pool":
            return self._add_node("MaxPool", x, **attributes)
        weights = to_channels_first(node["weights"])
        if node["scales"] is None:
            return self._add_node(
                "Conv", x, weights, node["bias"], group=node["groups"], **attributes
            )
        zero_points: Array = np.zeros(len(weights), np.int8)
        if "avx2" in CPU_FLAGS and CPU_FLAGS.isdisjoint({"avx_vnni", "avx512_vnni"}):
            # Without VNNI, the kernels for signed weights saturate their 16-bit sums.
            weights, zero_points = (each.view(np.uint8) ^ 128 for each in (weights, zero_points))
        # The x86 kernels take unsigned activations.
        quantization = np.array(1, np.float32), np.array(128, np.uint8)
        return self._add_node(
            "QLinearConv",
            x, *quantization,
            weights, node["scales"], zero_points,
            *quantization, node["bias"],
            channels_last=1, domain=_MICROSOFT, **attributes,
        )  # fmt: skip


def _create_session(
    nodes: Sequence[Any], constants: Iterable[Any], feeds: dict[str, Array], options: Any
) -> Any:
    """A session whose output is that of the last node."""
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    output = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    model = helper.make_model(
        helper.make_graph(nodes, "graph", inputs, [output], constants),
        ir_version=11,
        opset_imports=[helper.make_opsetid(*item) for item in _OPSETS.items()],
    )
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _run_node(node: Any, x: Array) -> Array:
    feeds = {node.input[0]: x}
    return copy_aligned(_create_session([node], [], feeds, None).run(None, feeds)[0])


def _optimize_graph(translator: _Translator, feeds: dict[str, Array]) -> Any:
    with tempfile.TemporaryDirectory() as directory:
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(Path(directory, "model.onnx"))
        _create_session(translator.nodes, translator.constants, feeds, options)
        return onnx.load(options.optimized_model_filepath).graph


def create_entry(graph: Graph, thread_count: int) -> Entry:
    graph = graph.decompose({"silu"})  # Fused again as QuickGelu.
    is_int8, inputs = graph.output.dtype == "int8", copy_inputs(graph)
    if graph.has_convolution:
        inputs = [x.view(np.uint8) ^ 128 if is_int8 else to_channels_first(x) for x in inputs]
    feeds = {f"input{index}": x for index, x in enumerate(inputs)}
    translator = _Translator()
    graph.evaluate(translator.translate_node, list(feeds))
    nodes, constants, output_reorder = translator.nodes, translator.constants, None
    is_float_image = len(graph.output.shape) == 4 and not is_int8
    if is_float_image:
        # Inside a model the layer would get and give the blocked layout, so leave reorders untimed.
        optimized = _optimize_graph(translator, feeds)
        nodes, constants = list(optimized.node), optimized.initializer
        if nodes[0].op_type == "ReorderInput":
            feeds = {nodes[0].output[0]: _run_node(nodes.pop(0), inputs[0])}
        if nodes[-1].op_type == "ReorderOutput":
            output_reorder = nodes.pop()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    session = _create_session(nodes, constants, feeds, options)
    y = copy_aligned(session.run(None, feeds)[0])
    y[...] = 0
    binding = session.io_binding()
    for name, x in feeds.items():
        binding.bind_cpu_input(name, x)
    binding.bind_output(nodes[-1].output[0], "cpu", 0, y.dtype, y.shape, y.ctypes.data)

    def get_output(_: object = feeds) -> Array:
        if is_int8:
            return (y ^ 128).view(np.int8)
        result = _run_node(output_reorder, y) if output_reorder else y
        return np.moveaxis(result, 1, -1) if is_float_image else result

    return Entry(
        create_python_timer(functools.partial(session.run_with_iobinding, binding)), get_output
    )
