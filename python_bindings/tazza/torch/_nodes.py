"""What the nodes of an ATen graph hold, and which of them Tazza can compute."""

import operator
from collections.abc import Iterator
from typing import Any, TypeAlias, cast

import torch
from torch import fx
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves

from tazza.extend import MAX_RANK
from tazza.torch._rules import DTYPES, RULES, bind

aten = torch.ops.aten

# Axes, from the outermost in memory.
Order: TypeAlias = tuple[int, ...]


def get_value(node: fx.Node) -> Any:
    """A fake tensor, a symbolic number or a sequence of them, or else None."""
    return node.meta.get("val")


def is_tensor(node: fx.Node) -> bool:
    return isinstance(get_value(node), torch.Tensor)


def get_tensors(node: fx.Node) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(get_value(node)) if isinstance(leaf, torch.Tensor)]


def is_item(node: fx.Node) -> bool:
    """Whether it picks one of an op's several results."""
    return node.target is operator.getitem


def get_source(node: fx.Node) -> fx.Node:
    """What a view or an item is taken from."""
    return node.all_input_nodes[0]


def get_producer(node: fx.Node) -> fx.Node:
    """The op that computes it."""
    return get_source(node) if is_item(node) else node


def get_hint(size: int | torch.SymInt) -> int | None:
    """Its value in the call that was traced, unless it depends on data. This adds no guard."""
    return cast("int | None", size.node.hint) if isinstance(size, torch.SymInt) else size


def count_elements(node: fx.Node) -> int:
    return sum(get_hint(tensor.numel()) or 0 for tensor in get_tensors(node))


def find_order(tensor: torch.Tensor) -> Order | None:
    """The layout that eager PyTorch gives it, if that is dense."""
    if tensor.layout != torch.strided or get_hint(tensor.storage_offset()) != 0:
        return None
    sizes = [get_hint(size) or 1 for size in tensor.shape]
    strides = [get_hint(stride) or 0 for stride in tensor.stride()]
    # An axis of size 1 has the stride of its outer neighbour.
    order = sorted(range(tensor.ndim), key=lambda axis: (-strides[axis], sizes[axis] == 1))
    expected = 1
    for axis in reversed(order):
        if sizes[axis] != 1 and strides[axis] != expected:
            return None
        expected *= sizes[axis]
    return tuple(order)


class Support:
    """Says of each node of a graph whether Tazza computes it, and else why not."""

    def __init__(self, graph: fx.Graph) -> None:
        self.objections: dict[fx.Node, str] = {}
        self._translated: set[fx.Node] = set()
        for node in graph.nodes:
            self.add(node)

    def add(self, node: fx.Node) -> None:
        if is_item(node):
            if get_source(node) in self._translated:
                self._translated.add(node)
        elif node.op == "call_function":
            if objection := next(_find_objections(node), None):
                self.objections[node] = objection
            else:
                self._translated.add(node)

    def is_translated(self, node: fx.Node) -> bool:
        return node in self._translated

    def is_view(self, node: fx.Node) -> bool:
        return node in self._translated and RULES[get_producer(node).target].is_view

    def find_base(self, node: fx.Node) -> fx.Node:
        """The tensor whose memory it shares in eager PyTorch."""
        while self.is_view(node):
            node = get_source(node)
        return node


def mutates(node: fx.Node) -> bool:
    return isinstance(node.target, OpOverload) and node.target._schema.is_mutable


_CONTRACTIONS = ("convolution", "convolution_backward", "mm", "addmm", "bmm", "baddbmm", "mv")


def _explain_missing_rule(node: fx.Node) -> str:
    if not isinstance(node.target, OpOverload) or node.target.namespace != "aten":
        return "it is not one of ATen's ops"
    name = node.target.overloadpacket.__name__
    if name in _CONTRACTIONS or "attention" in name:
        return "PyTorch keeps convolutions and matmuls"
    if "empty" in name.split("_"):
        return "it only allocates"
    if torch.Tag.nondeterministic_seeded in node.target.tags:
        return "it draws from PyTorch's generator"
    return "it updates a tensor in place" if mutates(node) else "Tazza has no rule for it"


def _find_objections(node: fx.Node) -> Iterator[str]:
    """Only the first is asked for, so each test may count on those before it."""
    if node.target not in RULES:
        yield _explain_missing_rule(node)
    assert isinstance(node.target, OpOverload)
    rule = RULES[node.target]
    inputs = [get_value(source) for source in node.all_input_nodes]
    if not all(isinstance(value, torch.Tensor | torch.SymInt) for value in inputs):
        yield "an argument is neither a tensor nor an int"
    operands = [value for value in inputs if isinstance(value, torch.Tensor)]
    results = get_tensors(node)
    if not results:
        yield "it has no result"

    device = results[0].device
    if device.type not in ("cpu", "cuda") or (device.type == "cuda" and torch.version.hip):
        yield f"Tazza does not run on {device}"
    for tensor in (*operands, *results):
        yield from _find_objections_to(tensor)
        if tensor.device != device and (tensor.ndim > 0 or tensor.device.type != "cpu"):
            yield "it spans devices"
    if any(get_hint(tensor.numel()) == 0 for tensor in (*operands[:1], results[0])):
        yield "its tensor is empty"
    if not rule.is_view and None in map(find_order, results):
        yield "its result has gaps in memory"

    args, kwargs = fx.map_arg((node.args, node.kwargs), get_value)
    arguments = bind(node.target, args, kwargs)
    if any(isinstance(argument, complex) for argument in arguments):
        yield "Tazza has no complex numbers"
    if objection := rule.find_objection(results[0].dtype, arguments):
        yield objection


def _find_objections_to(tensor: torch.Tensor) -> Iterator[str]:
    if tensor.dtype not in DTYPES:
        yield f"Tazza has no {tensor.dtype}"
    if tensor.layout != torch.strided or tensor.is_nested:
        yield "a tensor is sparse, nested or opaque"
    if tensor.ndim > MAX_RANK:
        yield f"a tensor has more than {MAX_RANK} axes"
    if None in map(get_hint, tensor.shape):
        yield "a size depends on data"
