"""Makes the detector's 8-bit twin, which ONNX Runtime runs in half the time.

It takes the picture's bytes as they lie, so the normalisation is part of its weights. Every scale
in it is a binary fraction of few digits. A back end that does the sums in floats thus makes no
rounding error, and agrees to the bit with one that does them in integers.
"""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from dataset import Pixels
from layers import DEVIATION, MEAN

GREY = 116  # stands for zero: the level nearest to MEAN, which pads the picture
MAX_WEIGHT = 63  # with larger ones, sums overflow on processors without VNNI
MAX_BIAS = 2**19
# Integer kernels are slow on few channels. So the first layers take a row's pixels in groups, as if
# each group were one pixel with more channels. Larger groups spend more on weights that are zero.
GROUP = 4
GROUPED_LAYERS = 3


def _short(values: Pixels, digits: int) -> Pixels:
    """Rounded up to so many binary digits."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.ceil(np.ldexp(fraction, digits)), exponent - digits).astype("f")


def _levels(model: onnx.ModelProto, pictures: Iterable[Pixels]) -> dict[str, tuple[float, int]]:
    """For each layer's output, what one level is worth, and the level of zero."""
    watched, names = copy.deepcopy(model), [node.output[0] for node in model.graph.node][:-1]
    watched.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(watched.SerializeToString())
    inputs = (((rgb / 255 - MEAN) / DEVIATION).astype("f").transpose(2, 0, 1) for rgb in pictures)
    runs = (session.run(names, {"input": planes[None]}) for planes in inputs)
    # The few pictures that reach furthest are clipped, which leaves finer levels for the rest.
    ends = np.percentile([[(-out.min(), out.max()) for out in run] for run in runs], 80, axis=0)
    levels = {"input": (1.0, GREY)}
    for name, (below, above) in zip(names, ends.clip(min=0), strict=True):
        step = (below + above) / 255
        levels[name] = step, 2 * int(below / step / 2 + 0.25)  # even, so that ties round one way
    return levels


def _grouped(weights: Pixels, settings: dict[str, Any], pixels: int) -> Pixels:
    """The weights that do the same sums on groups of `pixels`. Changes `settings` to suit."""
    outputs, inputs, height, width = weights.shape
    stride, pad = settings["strides"][1], settings["pads"][1]
    given, groups = pixels // stride, 2 if pad else 1
    wide = np.zeros((given, outputs, height, groups * pixels, inputs))
    for pixel in range(given):
        first = (groups - 1) * pixels + pixel * stride - pad
        wide[pixel, :, :, first : first + width] = weights.transpose(0, 2, 3, 1)
    settings["strides"][1], settings["pads"][3], settings["kernel_shape"][1] = 1, 0, groups
    return wide.reshape(given * outputs, height, groups, pixels * inputs).transpose(0, 3, 1, 2)


class _Twin:
    """The new graph, layer by layer. `bytes` names each old value's 8-bit form."""

    def __init__(self, model: onnx.ModelProto, levels: dict[str, tuple[float, int]]) -> None:
        self.stored = {one.name: numpy_helper.to_array(one) for one in model.graph.initializer}
        self.levels = levels
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.pixels, self.convs = GROUP, 0
        self.bytes = {"input": self.regrouped("input", 3 * GROUP)}

    def add(self, kind: str, *inputs: str | Pixels | np.generic, **settings: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        names = [it if isinstance(it, str) else f"{name}_{at}" for at, it in enumerate(inputs)]
        for given, called in zip(inputs, names, strict=True):
            if not isinstance(given, str):
                self.constants.append(numpy_helper.from_array(np.asarray(given), called))
        self.nodes.append(helper.make_node(kind, names, [name], **settings))
        return name

    def regrouped(self, rows: str, channels: int) -> str:
        rows = self.add("Reshape", rows, np.array([0, 0, -1, channels]))
        return self.add("Transpose", rows, perm=[0, 3, 1, 2])

    def read(self, name: str, scale: float | Pixels = 1) -> str:
        zero = np.uint8(self.levels[name][1])
        return self.add("DequantizeLinear", self.bytes[name], np.float32(scale), zero)

    def write(self, name: str, floats: str) -> None:
        zero = np.uint8(self.levels[name][1])
        self.bytes[name] = self.add("QuantizeLinear", floats, np.float32(1), zero)

    def conv(self, node: onnx.NodeProto, result: str) -> None:
        """`result` is its own output, or that of its ReLU, which the level 0 then stands for."""
        source, (weights, bias) = node.input[0], (self.stored[name] for name in node.input[1:])
        settings = {**_settings(node), "kernel_shape": list(weights.shape[2:])}
        if source == "input":
            weights = weights / (255 * np.array(DEVIATION))[:, None, None]
            bias = bias + weights.sum((2, 3)) @ (GREY - 255 * np.array(MEAN))
        step, channels = self.levels[result][0], len(bias)
        weights, bias, self.convs = (
            weights * self.levels[source][0] / step,
            bias / step,
            self.convs + 1,
        )
        if self.convs <= GROUPED_LAYERS:
            weights = _grouped(weights, settings, self.pixels)
            self.pixels = len(weights) // channels
            bias = np.tile(bias, self.pixels)
        scales = _short(
            np.maximum(abs(weights).max((1, 2, 3)) / MAX_WEIGHT, abs(bias) / MAX_BIAS), 4
        )
        whole = [
            (weights / scales[:, None, None, None]).round().astype("i1"),
            (bias / scales).round().astype("i4"),
        ]
        given = [
            self.add("DequantizeLinear", it, scales, np.zeros(len(it), it.dtype), axis=0)
            for it in whole
        ]
        self.write(result, self.add("Conv", self.read(source), *given, **settings))
        if self.convs == GROUPED_LAYERS:
            rows = self.add("Transpose", self.bytes[result], perm=[0, 2, 3, 1])
            self.bytes[result] = self.regrouped(rows, channels)

    def sum(self, node: onnx.NodeProto) -> None:
        step = self.levels[node.output[0]][0]
        terms = [self.read(it, _short(np.array(self.levels[it][0] / step), 9)) for it in node.input]
        self.write(node.output[0], self.add("Add", *terms))

    def copy(self, node: onnx.NodeProto, scale: float = 1) -> str:
        rest = (self.stored.get(name, name) for name in node.input[1:])
        return self.add(node.op_type, self.read(node.input[0], scale), *rest, **_settings(node))


def _settings(node: onnx.NodeProto) -> dict[str, Any]:
    return {setting.name: helper.get_attribute_value(setting) for setting in node.attribute}


def quantise(model: onnx.ModelProto, pictures: Iterable[Pixels]) -> onnx.ModelProto:
    """`pictures` show each layer's range. The last layer stays in floats, for the boxes' sake."""
    twin, (*layers, last) = _Twin(model, _levels(model, pictures)), model.graph.node
    rectified = {node.input[0]: node.output[0] for node in layers if node.op_type == "Relu"}
    for node in layers:
        result = node.output[0]
        match node.op_type:
            case "Conv":
                twin.conv(node, rectified.get(result, result))
            case "Add":
                twin.sum(node)
            case "Resize":
                twin.levels[result] = twin.levels[node.input[0]]
                twin.write(result, twin.copy(node))
            case kind:
                assert kind == "Relu", f"{kind} has no 8-bit form here"
    cells = twin.copy(last, twin.levels[last.input[0]][0])
    ends = [
        [helper.make_tensor_value_info("input", TensorProto.UINT8, [1, "height", "width", 3])],
        [helper.make_tensor_value_info(cells, TensorProto.FLOAT, [1, 5, "rows", "columns"])],
    ]
    graph = helper.make_graph(twin.nodes, "detector", *ends, twin.constants)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
