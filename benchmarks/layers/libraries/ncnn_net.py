"""ncnn in float32 or int8, with Winograd and its packed layout. Its blobs have no batch axis."""

import collections
import tempfile
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from benchmarks.data import Array
from benchmarks.layers.graph import RELU, Graph, Node
from benchmarks.layers.libraries import CPU_FLAGS, Entry, copy_aligned, to_channels_first
from benchmarks.peers import create_python_timer

VERSION = ncnn.__version__
# A weight blob starts with a tag for its type.
_TAGS = {"float32": np.uint32(0), "int8": np.uint32(0x000D4B38)}
# For blobs and for workspace. They must outlive every blob.
_ALLOCATORS = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()

type Parameters = dict[int, object]


class _Translator:
    """Writes the lines of a .param file, and the contents of its .bin file."""

    def __init__(self, graph: Graph) -> None:
        self.lines: list[str] = []
        self.weights: list[bytes] = []
        self.blob_count = 0
        self._use_counts = collections.Counter(x for node in graph.nodes for x in node.inputs)

    def translate_node(self, node: Node, *inputs: list[str]) -> list[str]:
        """The result's blobs: one for each consumer, as ncnn requires."""
        blobs = self._translate_operation(node, [blobs.pop() for blobs in inputs])
        if self._use_counts[node] > 1:
            return self._add_layer("Split", blobs, output_count=self._use_counts[node])
        return blobs

    def _add_layer(
        self, name: str, inputs: list[str], parameters: Parameters | None = None,
        *weights: Any, output_count: int = 1,
    ) -> list[str]:  # fmt: skip
        outputs = [f"blob{self.blob_count + index}" for index in range(output_count)]
        self.blob_count += output_count
        words = [name, f"layer{len(self.lines)}", len(inputs), output_count, *inputs, *outputs]
        words += [f"{key}={value}" for key, value in (parameters or {}).items()]
        self.lines.append(" ".join(map(str, words)))
        self.weights += [each.tobytes() for each in weights]
        return outputs

    def _translate_operation(self, node: Node, x: list[str]) -> list[str]:
        add_layer, width, tag = self._add_layer, node.shape[-1], _TAGS["float32"]
        match node.operation:
            case "input":
                return add_layer("Input", x)
            case "constant":
                return add_layer("MemoryData", x, dict(enumerate(node.shape[::-1])), node["value"])
            case "add":
                x = add_layer("BinaryOp", x)
                return add_layer("ReLU", x) if node["clamp"] else x
            case "softmax":
                return add_layer("Softmax", x, {0: -1, 1: 1})
            case "gelu" | "silu":
                return add_layer("GELU" if node.operation == "gelu" else "Swish", x)
            case "layer_norm" | "rms_norm":
                name = "LayerNorm" if node.operation == "layer_norm" else "RMSNorm"
                weights = (node[key] for key in ("weight", "bias") if key in node.options)
                return add_layer(name, x, {0: width, 1: f"{node['epsilon']:e}"}, *weights)
            case "embedding":
                table = node["weights"]
                return add_layer("Embed", x, {0: width, 1: len(table), 3: table.size}, tag, table)
            case "linear" if node.shape[0] == 1:
                parameters: Parameters = {0: width, 1: 1, 2: node["weights"].size}
                return add_layer("InnerProduct", x, parameters, tag, node["weights"], node["bias"])
            case "linear":
                # B is transposed and constant; C is constant, with one value per column.
                parameters = {3: 1, 5: 1, 6: 1, 8: width, 9: node["weights"].shape[1], 10: 4}
                return add_layer("Gemm", x, parameters, tag, node["weights"], tag, node["bias"])
            case "attention":
                return self._translate_attention(node, x)
            case "convolution":
                return self._translate_convolution(node, x)
            case "max_pool":
                parameters = {1: node["window"][0], 2: node["stride"], 3: node["padding"][0], 5: 1}
                return add_layer("Pooling", x, parameters)
            case "global_average_pool":
                return add_layer("Pooling", x, {0: 1, 4: 1})
        raise ValueError(f"no ncnn translation of the operation {node.operation!r}")

    def _translate_attention(self, node: Node, inputs: list[str]) -> list[str]:
        (token_count, width), head_count = node.shape, node["head_count"]
        split: Parameters = {0: width // head_count, 1: head_count, 2: token_count}
        swap_outer_axes: Parameters = {0: 2}
        heads = [
            self._add_layer("Permute", self._add_layer("Reshape", [x], split), swap_outer_axes)[0]
            for x in inputs
        ]
        y = self._add_layer("Permute", self._add_layer("SDPA", heads), swap_outer_axes)
        return self._add_layer("Reshape", y, {0: width, 1: token_count})

    def _translate_convolution(self, node: Node, x: list[str]) -> list[str]:
        weights, bias = to_channels_first(node["weights"]), node["bias"]
        parameters: Parameters = {0: len(weights), 3: node["stride"], 5: 1, 6: weights.size}
        parameters[11], parameters[1] = node["window"]
        parameters[14], parameters[4] = node["padding"]
        if clamp := node["clamp"]:
            parameters |= {9: 1} if clamp == RELU else {9: 3, -23310: "2,{:e},{:e}".format(*clamp)}
        blobs = [_TAGS[node.dtype], weights, bias]
        if (scales := node["scales"]) is not None:
            # Scales of the weights, the input and the output, each as its reciprocal.
            parameters[8] = 101
            blobs[2:] = (bias * scales).astype(np.float32), 1 / scales, np.ones(2, np.float32)
        if node["groups"] == 1:
            return self._add_layer("Convolution", x, parameters, *blobs)
        return self._add_layer("ConvolutionDepthWise", x, parameters | {7: node["groups"]}, *blobs)


def _convert_layout(blob: Any, lane_count: int) -> Any:
    converted = ncnn.Mat()
    ncnn.convert_packing(blob, converted, lane_count)
    return converted.clone()


def _create_input(graph: Graph) -> Any:
    x = graph.inputs[0]["value"]
    x = to_channels_first(x)[0] if graph.has_convolution else copy_aligned(x)
    blob = ncnn.Mat(x).clone()
    if graph.model:
        return blob
    lane_counts = (
        (8, 1) if x.dtype == np.int8 else (16, 8, 4, 1) if "avx512f" in CPU_FLAGS else (8, 4, 1)
    )
    return _convert_layout(blob, next(count for count in lane_counts if len(x) % count == 0))


def create_entry(graph: Graph, thread_count: int) -> Entry | None:
    if graph.output.operation == "log_softmax":
        return None
    translator = _Translator(graph)
    (output_name,) = graph.evaluate(translator.translate_node)
    net = ncnn.Net()
    net.opt.num_threads = thread_count
    net.opt.blob_allocator, net.opt.workspace_allocator = _ALLOCATORS
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    with tempfile.TemporaryDirectory() as directory:
        parameter_path, weight_path = Path(directory, "net.param"), Path(directory, "net.bin")
        header = "7767517", f"{len(translator.lines)} {translator.blob_count}"
        parameter_path.write_text("\n".join([*header, *translator.lines]))
        weight_path.write_bytes(b"".join(translator.weights))
        if net.load_param(str(parameter_path)) or net.load_model(str(weight_path)):
            raise RuntimeError("ncnn cannot load the translated graph")
    x, y = _create_input(graph), ncnn.Mat()

    def run_net() -> None:
        extractor = net.create_extractor()
        extractor.input("blob0", x)
        extractor.extract(output_name, y, 1)  # 1 keeps the packed layout.

    def get_output() -> Array:
        result = np.array(_convert_layout(y, 1))
        return np.moveaxis(result, 0, -1) if result.ndim == 3 else result

    return Entry(create_python_timer(run_net), get_output)
