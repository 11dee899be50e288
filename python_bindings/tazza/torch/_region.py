"""A run of ATen ops that becomes one of Tazza's functions."""

from __future__ import annotations

import logging
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import fx
from torch._ops import OpOverload

import tazza as tz
from tazza.torch import _layouts
from tazza.torch._nodes import Order, aten, get_tensors, get_value
from tazza.torch._translation import CompileError, TensorType, Translator, compile_lazily, describe

_log = logging.getLogger("tazza")

# An empty first argument gives the results their library and device, even where it is the only one.
_MODEL_TYPE = TensorType(torch.float32, (0,), (0,))


class Region:
    """Compiles on its first call, when the layouts of its inputs are known."""

    # A model repeats its blocks.
    _known: ClassVar = weakref.WeakValueDictionary[str, "Region"]()

    def __init__(self, graph: fx.Graph, orders: Sequence[Order], device: torch.device) -> None:
        # Why PyTorch runs it after all.
        self.failure: str | None = None
        self._graph = graph
        self._orders = orders
        self._device = device
        # Not made yet, since it would be fake during a compile.
        self._model: torch.Tensor | None = None
        types = [node.meta["type"] for node in graph.find_nodes(op="placeholder")]
        self._function = compile_lazily(self._trace, [_MODEL_TYPE, *types])

    @classmethod
    def of(
        cls, inputs: Sequence[fx.Node], steps: Sequence[fx.Node], results: Sequence[fx.Node]
    ) -> Region:
        graph = fx.Graph()
        copies = {node: _add_node(graph, node, None, (), {}) for node in inputs}
        for node in steps:
            arguments = fx.map_arg((node.args, node.kwargs), copies.__getitem__)
            copies[node] = _add_node(graph, node, node.target, *arguments)
        graph.output([copies[node] for node in results])
        return cls._share(graph, results)

    @classmethod
    def of_copy(cls, node: fx.Node) -> Region:
        graph = fx.Graph()
        source = _add_node(graph, node, None, (), {})
        graph.output([_add_node(graph, node, aten.clone.default, (source,), {})])
        return cls._share(graph, [node])

    @classmethod
    def _share(cls, graph: fx.Graph, results: Sequence[fx.Node]) -> Region:
        orders = [*map(_layouts.get_order, results)]
        device = get_tensors(results[0])[0].device
        text = [(n.target, n.args, n.kwargs, n.meta.get("type")) for n in graph.nodes]
        # The default dtype is the one in which integers are compared with a Python float.
        key = repr((text, orders, device, torch.get_default_dtype()))
        return cls._known.get(key) or cls._known.setdefault(key, cls(graph, orders, device))

    @property
    def ops(self) -> list[str]:
        return [str(n.target) for n in self._graph.nodes if isinstance(n.target, OpOverload)]

    def run(self, *inputs: Any) -> Any:
        if self.failure is not None:
            return self._run_in_pytorch(inputs)
        if self._model is None:
            self._model = torch.empty(0, dtype=_MODEL_TYPE.dtype, device=self._device)
        try:
            return self._function(self._model, *inputs)
        except CompileError as error:
            # If PyTorch refuses too, the fault is this call's and not the region's.
            results = self._run_in_pytorch(inputs)
            self.failure = str(error)
            _log.warning("%s left to PyTorch: %s", ", ".join(self.ops), self.failure)
            return results
        except tz.Error as error:
            # Such as a subclass of Tensor. The next call may do better.
            _log.debug("one call of %s left to PyTorch: %s", ", ".join(self.ops), error)
        return self._run_in_pytorch(inputs)

    def restore_layout(self, x: torch.Tensor) -> Any:
        """Runs a region that only copies a new tensor, unless that is in the right order."""
        (order,) = self._orders
        if not x.permute(order).is_contiguous():
            return self.run(x)[0]
        # PyTorch reads a tensor's layout from the strides of its axes of size 1 too.
        strides = _get_dense_strides(x.shape, order)
        return x if x.stride() == strides else x.as_strided_(x.shape, strides)

    def _trace(self, _model: object, *inputs: Any) -> list[Any]:
        translator = Translator(self._device)
        results = self._interpret(inputs, translator.read, translator.apply)
        return [*map(tz.with_layout, results, self._orders)]

    def _run_in_pytorch(self, inputs: Sequence[Any]) -> list[Any]:
        def read(node: fx.Node, value: Any) -> Any:
            is_tensor = isinstance(value, torch.Tensor)
            return _arrange(value, node.meta["type"].order) if is_tensor else value

        def apply(node: fx.Node, values: dict[fx.Node, Any]) -> Any:
            args, kwargs = fx.map_arg((node.args, node.kwargs), values.__getitem__)
            assert callable(node.target)
            return node.target(*args, **kwargs)

        return [*map(_arrange, self._interpret(inputs, read, apply), self._orders)]

    def _interpret(
        self,
        inputs: Sequence[Any],
        read: Callable[[fx.Node, Any], Any],
        apply: Callable[[fx.Node, dict[fx.Node, Any]], Any],
    ) -> list[Any]:
        *nodes, output = self._graph.nodes
        values = {node: read(node, value) for node, value in zip(nodes, inputs, strict=False)}
        for node in nodes[len(inputs) :]:
            values[node] = apply(node, values)
        return [values[node] for node in output.args[0]]


def _add_node(graph: fx.Graph, model: fx.Node, target: Any, args: Any, kwargs: Any) -> fx.Node:
    """Adds an op, or without a target an input, of the type of `model`."""
    name = f"v{len(graph.nodes)}"
    if target in (aten.view.default, aten._unsafe_view.default):
        target = aten.reshape.default
    kind = "placeholder" if target is None else "call_function"
    node = graph.create_node(kind, target or name, args, kwargs, name)
    node.meta["type"] = describe(get_value(model))
    return node


def _get_dense_strides(shape: Sequence[int], order: Order) -> tuple[int, ...]:
    strides, stride = [0] * len(order), 1
    for axis in reversed(order):
        strides[axis] = stride
        stride *= max(shape[axis], 1)
    return tuple(strides)


def _arrange(x: torch.Tensor, order: Order) -> torch.Tensor:
    strides = _get_dense_strides(x.shape, order)
    if x.stride() == strides and x.storage_offset() == 0:
        return x
    return x.new_empty_strided(x.shape, strides).copy_(x)
