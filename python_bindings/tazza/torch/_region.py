"""A run of ATen ops that becomes one of Tazza's functions."""

from __future__ import annotations

import logging
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import fx
from torch._ops import OpOverload

import tazza as tz
from tazza._jit import Function
from tazza._specializations import ONE_CALL, Specializations
from tazza._tracing.arguments import Arguments
from tazza._tracing.trace import Trace, trace
from tazza.torch import _layouts
from tazza.torch._nodes import Order, aten, find_order, get_tensors, get_value
from tazza.torch._rules import RULES, bind, convert, to_numpy

_log = logging.getLogger("tazza")


class _Tensor(NamedTuple):
    dtype: torch.dtype
    # A size that is left to run time is PyTorch's formula for it.
    shape: tuple[int | str, ...]
    order: Order


def _describe(value: Any) -> Any:
    """The type of a fake value. It holds on to nothing of the compile."""
    if isinstance(value, torch.Tensor):
        order = find_order(value) or tuple(range(value.ndim))
        return _Tensor(value.dtype, tuple(map(_describe, value.shape)), order)
    if isinstance(value, torch.SymInt):
        formula = value.node.expr
        return int(formula) if formula.is_Integer else str(formula)
    return [*map(_describe, value)] if isinstance(value, list | tuple) else value


def _find_dynamic_extents(graph: fx.Graph) -> list[bool]:
    types = [node.meta["type"] for node in graph.find_nodes(op="placeholder")]
    sizes = (size for t in types for size in (t.shape if isinstance(t, _Tensor) else [t]))
    return [False, *(isinstance(size, str) for size in sizes)]


class _RegionFunction(Function[...]):
    """Leaves to run time just the sizes that Dynamo does."""

    def __init__(self, function: Callable[..., Any], is_dynamic: Sequence[bool]) -> None:
        super().__init__(function)
        self._cache = _Cache(function, self._settings, ONE_CALL)
        self._cache.is_dynamic = is_dynamic


class _Cache(Specializations[Any]):
    is_dynamic: Sequence[bool]

    def _trace(self, arguments: Arguments, *_: object) -> Trace:
        return trace(self._function, arguments, self.is_dynamic)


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
        # Results take the library and the device of this, even where there is no other input.
        self._model: torch.Tensor | None = None
        self._function = _RegionFunction(self._trace, _find_dynamic_extents(graph))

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
        key = repr((text, orders, device))
        return cls._known.get(key) or cls._known.setdefault(key, cls(graph, orders, device))

    @property
    def ops(self) -> list[str]:
        return [str(n.target) for n in self._graph.nodes if isinstance(n.target, OpOverload)]

    def run(self, *inputs: Any) -> Any:
        if self.failure is None:
            if self._model is None:
                self._model = torch.empty(0, device=self._device)
            try:
                return self._function(self._model, *inputs)
            except MemoryError:
                raise
            except Exception as error:
                results = self._run_in_pytorch(inputs)
                self.failure = f"{type(error).__name__}: {error}"
                _log.warning("%s left to PyTorch: %s", ", ".join(self.ops), self.failure)
                return results
        return self._run_in_pytorch(inputs)

    def restore_layout(self, x: torch.Tensor) -> Any:
        """Runs a region that only copies, unless `x` is in that layout already."""
        return x if x.permute(self._orders[0]).is_contiguous() else self.run(x)[0]

    def _trace(self, _model: object, *inputs: Any) -> list[Any]:
        tracer = _Tracer()
        results = self._interpret(inputs, tracer.read, tracer.apply)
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
    node.meta["type"] = _describe(get_value(model))
    return node


def _arrange(x: torch.Tensor, order: Order) -> torch.Tensor:
    if x.permute(order).is_contiguous() and x.storage_offset() == 0:
        return x
    return torch.empty_permuted(x.shape, order, dtype=x.dtype, device=x.device).copy_(x)


class _Tracer:
    """Applies the rules to traced arrays."""

    def __init__(self) -> None:
        # A size is read from an operand where possible, so that the compiler sees them to be equal.
        self._sizes: dict[str, Any] = {}

    def read(self, node: fx.Node, value: Any) -> Any:
        kind = node.meta["type"]
        if isinstance(kind, _Tensor):
            named = zip(kind.shape, value.shape, strict=True)
            self._sizes.update((name, size) for name, size in named if isinstance(name, str))
        return value

    def apply(self, node: fx.Node, values: dict[fx.Node, Any]) -> Any:
        for source in reversed(node.all_input_nodes):
            self.read(source, values[source])

        def fetch(source: fx.Node) -> Any:
            kind = source.meta["type"]
            return (
                self._sizes.get(kind, values[source]) if isinstance(kind, str) else values[source]
            )

        args, kwargs = fx.map_arg((node.args, node.kwargs), fetch)
        # In FX's own kind of list, the tracer would not look for dynamic sizes.
        args = [list(argument) if isinstance(argument, list) else argument for argument in args]
        if node.target is operator.getitem:
            return operator.getitem(*args)
        assert isinstance(node.target, OpOverload)
        kind = node.meta["type"]
        kinds = kind if isinstance(kind, list) else [kind]
        dtype = next(filter(None, kinds)).dtype
        results = RULES[node.target].translate(dtype, bind(node.target, args, kwargs))
        if kinds is not kind:
            return _conform(results, kind)
        return [_conform(result, own) for result, own in zip(results, kinds, strict=True)]


def _conform(result: Any, kind: _Tensor | None) -> Any:
    if kind is None:
        return None
    # An op returns an empty tensor for a result that it does not compute.
    if 0 in kind.shape:
        return tz.zeros([n if isinstance(n, int) else 0 for n in kind.shape], to_numpy(kind.dtype))
    sizes = zip(kind.shape, result.shape, strict=True)
    if any(isinstance(expected, int) and expected != size for expected, size in sizes):
        raise AssertionError(f"a rule gave shape {result.shape} for PyTorch's {kind.shape}")
    return convert(result, kind.dtype)
