"""Traces a graph, node by node."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._folding import find_deciding_feeds, fold
from tazza.onnx._graph import Graph, Node
from tazza.onnx._halves import apply_wide, stays_wide
from tazza.onnx._narrow import Narrow
from tazza.onnx._values import Fed, describe, is_small

# These only move elements, so they serve a narrow type by moving its codes.
_MOVES = frozenset(
    """Concat DepthToSpace Expand Flatten Gather GatherElements GatherND Pad Reshape Slice
    SpaceToDepth Split Squeeze TensorScatter Tile Transpose Unsqueeze Where""".split()  # noqa: SIM905
)


class Body:
    """A subgraph, with the values around it."""

    def __init__(self, graph: Graph, outer: Mapping[str, Any]) -> None:
        self.graph = graph
        self._captured = {name: outer[name] for name in graph.captures}

    def __call__(self, *inputs: Any) -> list[Any]:
        names = self.graph.inputs
        if len(inputs) > len(names) or not {*names[len(inputs) :]} <= self.graph.constants.keys():
            raise tz.InvalidValueError(f"its graph has {len(names)} inputs, not {len(inputs)}")
        return walk(self.graph, self._captured | dict(zip(names, inputs, strict=False)))

    def is_always_true(self, output: int, given: int) -> bool:
        """Whether an output is a true constant, or else a copy of the input that is `given`."""
        name, makers = self.graph.outputs[output], {x.outputs[0]: x for x in self.graph.nodes}
        while name in makers and makers[name].operator in ("Cast", "Identity"):
            name = makers[name].inputs[0]
        if name in self.graph.inputs:
            return self.graph.inputs.index(name) == given
        if name in makers:
            value = makers[name].operator == "Constant" and makers[name].attributes.get("value")
        else:
            value = (self._captured | self.graph.constants)[name]
        return type(value) is np.ndarray and value.ravel().tolist() == [True]


def _check_types(node: Node, inputs: list[Any]) -> None:
    """NumPy would promote what ONNX refuses."""
    dtypes: dict[str, Any] = {}
    for name, x in zip(node.type_names, inputs, strict=False):
        if name and hasattr(x, "dtype") and dtypes.setdefault(name, x.dtype) != x.dtype:
            raise tz.DTypeError(
                f"its operands must have one type, not {dtypes[name]} and {x.dtype}"
            )


def _move_codes(node: Node, inputs: list[Any]) -> list[Any] | None:
    """The node's results, if it moves a narrow type."""
    position = int(node.operator == "Where")
    if not (node.rule and node.operator in _MOVES and type(inputs[position]) is Narrow):
        return None
    operands = [
        x.codes if type(x) is Narrow and name == node.type_names[position] else x
        for x, name in zip(inputs, node.type_names, strict=True)
    ]
    moved = node.rule(operands, node.attributes)
    return [Narrow(x, inputs[position].dtype) for x in (moved if type(moved) is list else [moved])]


def _apply(node: Node, inputs: list[Any], scope: Mapping[str, Any]) -> list[Any]:
    _check_types(node, inputs)
    if (folded := fold(node, inputs)) is not None:
        return folded
    if (moved := _move_codes(node, inputs)) is not None:
        return moved
    results = apply_wide(node, inputs) if stays_wide(node, inputs) else NotImplemented
    if results is NotImplemented and node.rule is not None:
        bodies = {name: Body(graph, scope) for name, graph in node.subgraphs.items()}
        results = node.rule(inputs, node.attributes | bodies)
    if results is NotImplemented:
        return _call_function(node, inputs)
    listed = results if type(results) is list else [results]
    if feeds := find_deciding_feeds(node, inputs, listed):
        return [Fed(x, feeds) if is_small(x.shape) else x for x in listed]
    return listed


def _call_function(node: Node, inputs: list[Any]) -> list[Any]:
    function = node.expand(inputs) if node.expand else node.callee
    assert function is not None
    given = dict(itertools.zip_longest(function.inputs, inputs))
    computed = iter(walk(function, given, locates=not node.type_names))
    return [next(computed) if name else None for name in node.outputs]


def _run(node: Node, scope: dict[str, Any]) -> None:
    inputs = [scope[name] if name else None for name in node.inputs]
    try:
        results = _apply(node, inputs, scope)
    except (tz.Error, MemoryError):
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        operands = ", ".join(map(describe, inputs))
        raise tz.InvalidValueError(
            f"its attributes and its operands ({operands}) do not fit together: {error}"
        ) from error
    if any(node.outputs[len(results) :]):
        raise tz.InvalidValueError(f"it gives {len(results)} outputs, not {len(node.outputs)}")
    scope.update(zip(node.outputs, results, strict=False))


def walk(graph: Graph, given: Mapping[str, Any], *, locates: bool = True) -> list[Any]:
    """The graph's outputs. Unless it `locates`, errors point at the node that called it."""
    scope = graph.constants | dict(given)
    for node in graph.nodes:
        with extend.located(node.label, node.number) if locates else contextlib.nullcontext():
            _run(node, scope)
    return [scope[name] for name in graph.outputs]
