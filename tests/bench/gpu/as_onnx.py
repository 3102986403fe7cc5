"""Writes a network as an ONNX model, in the ops that PyTorch exports. Images are NCHW."""

from typing import Any

import numpy as np
from networks import EPSILON, Array, Layer, Network
from onnx import helper, numpy_helper


class Writer:
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, op: str, *inputs: Any, **attrs: Any) -> str:
        """An input that is not a tensor's name becomes a constant."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        self.nodes.append(helper.make_node(op, names, [f"t{len(self.nodes)}"], **attrs))
        return f"t{len(self.nodes) - 1}"

    def constant(self, value: Any) -> str:
        array: Array = np.asarray(value)
        array = array.astype(self.dtype if array.dtype.kind == "f" else "int64")
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return f"c{len(self.constants) - 1}"

    def attention(self, inputs: list[str], heads: int, length: int, width: int) -> str:
        q, k, v = (self.op("Transpose", self.op("Reshape", x, [1, length, heads, -1]), perm=order)
                   for x, order in zip(inputs, [[0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]]))
        scores = self.op("Mul", self.op("MatMul", q, k), (width // heads) ** -0.5)
        mixed = self.op("MatMul", self.op("Softmax", scores), v)
        mixed = self.op("Transpose", mixed, perm=[0, 2, 1, 3])
        return self.op("Reshape", mixed, [1, length, width])

    def layer(self, net: Network, layer: Layer, inputs: list[str]) -> str:
        x, weights = inputs[0], layer.weights
        match layer.kind:
            case "conv" | "depthwise":
                groups = 1 if layer.kind == "conv" else weights[0].shape[2]
                kernel = weights[0].transpose((3, 2, 0, 1) if groups == 1 else (2, 3, 0, 1))
                return self.op("Conv", x, kernel, group=groups, strides=[layer.stride] * 2,
                               pads=[len(weights[0]) // 2] * 4)
            case "batch_norm":
                return self.op("BatchNormalization", x, *weights, epsilon=EPSILON)
            case "max_pool":
                return self.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
            case "mean":
                return self.op("Flatten", self.op("GlobalAveragePool", x))
            case "dense":
                return self.op("Add", self.op("MatMul", x, weights[0]), weights[1])
            case "embed":
                return self.op("Add", self.op("Gather", weights[0], x), weights[1])
            case "attention":
                return self.attention(inputs, layer.heads, *net.layers[1].weights[1].shape)
            case "layer_norm":
                return self.op("LayerNormalization", x, *weights, epsilon=EPSILON)
            case "relu6":
                return self.op("Clip", x, 0.0, 6.0)
        return self.op({"add": "Add", "relu": "Relu", "gelu": "Gelu"}[layer.kind], *inputs)


def as_onnx(net: Network, sample: Array, dtype: str) -> bytes:
    """Its input is "x"."""
    writer = Writer(dtype)
    names = ["x"]
    for layer in net.layers[1:]:
        names.append(writer.layer(net, layer, [names[i] for i in layer.inputs]))
    x, y = (helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(kind), shape)
            for name, kind, shape in [("x", sample.dtype, sample.shape),
                                      (names[-1], np.dtype(dtype), None)])
    graph = helper.make_graph(writer.nodes, "network", [x], [y], writer.constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return bytes(model.SerializeToString())
