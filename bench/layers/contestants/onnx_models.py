"""A layer as an ONNX model, for the peers that take those."""

import math
from typing import Any, NamedTuple

import numpy as np
from onnx import helper, numpy_helper

from bench.layers.workloads import Layer

# The first that has Gelu, and the version of the format that came with it.
_OPSET, _IR_VERSION = 20, 9


class Model(NamedTuple):
    data: bytes
    feeds: dict[str, Any]


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """Returns the result's name. An operand is a name, or an array that becomes a constant."""
        names = [x if isinstance(x, str) else self._add_constant(x) for x in operands]
        result = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _add_constant(self, array: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name


def _add_layer(g: _Graph, w: Layer, x: str, second: Any, third: Any = None) -> str:
    if w.kind == "matmul":
        return g.add("MatMul", x, second)
    if w.kind == "matmul_transposed":
        return g.add("Gemm", x, second, transA=1)
    if w.kind == "linear":
        return g.add("Gelu", g.add("Gemm", x, second, third))
    if w.kind == "conv":
        options = {"strides": [w.stride] * 2, "pads": [w.padding] * 4, "group": w.groups}
        images = g.add("Transpose", x, perm=[0, 3, 1, 2])
        y = g.add("Conv", images, np.moveaxis(second, -1, 1), third, **options)
        return g.add("Transpose", g.add("Relu", y), perm=[0, 2, 3, 1])
    length, width = w.shape[2:]
    scores = g.add("MatMul", x, g.add("Transpose", second, perm=[0, 1, 3, 2]))
    scores = g.add("Mul", scores, np.float32(1 / math.sqrt(width)))
    if w.kind == "causal":
        scores = g.add("Add", scores, np.triu(np.full((length, length), -np.inf, np.float32), 1))
    return g.add("MatMul", g.add("Softmax", scores, axis=-1), third)


def build(w: Layer, inputs: list[Any]) -> Model | None:
    """None for a gradient, which ONNX has no operator for."""
    if w.kind == "conv_grad":
        return None
    feeds = {f"input{i}": x for i, x in enumerate(inputs[:1] if w.has_weights else inputs)}
    g, element = _Graph(), helper.np_dtype_to_tensor_dtype(np.dtype(w.dtype))
    result = _add_layer(g, w, *feeds, *inputs[len(feeds) :])
    arguments = [helper.make_tensor_value_info(name, element, x.shape) for name, x in feeds.items()]
    results = [helper.make_tensor_value_info(result, element, None)]
    model = helper.make_model(
        helper.make_graph(g.nodes, w.name, arguments, results, g.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    return Model(model.SerializeToString(), feeds)
