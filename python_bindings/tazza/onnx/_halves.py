"""Smooth arithmetic on half types stays in float32 from node to node, as in ONNX Runtime.

A model that spells out a softmax or a norm relies on that. Any other operator gets rounded values.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tazza.onnx._graph import Node
from tazza.onnx._values import Unrounded, as_tensor

_SMOOTH = frozenset(
    """Abs Add Div Erf Exp Expm1 Log Log1p Mul Neg Pow Reciprocal ReduceMean ReduceSum Sigmoid Sqrt
    Sub Sum Tanh""".split()  # noqa: SIM905
)


def _is_half(x: Any) -> bool:
    return hasattr(x, "dtype") and x.dtype.kind not in "biu" and x.dtype.itemsize == 2


def _widen(x: Any) -> Any:
    if type(x) is Unrounded:
        return x.array
    return as_tensor(x).astype(np.float32) if _is_half(x) else x


def stays_wide(node: Node, inputs: list[Any]) -> bool:
    return node.operator in _SMOOTH and node.rule is not None and _is_half(inputs[0])


def apply_wide(node: Node, inputs: list[Any]) -> Unrounded:
    assert node.rule is not None
    return Unrounded(node.rule([*map(_widen, inputs)], node.attributes), inputs[0].dtype)
