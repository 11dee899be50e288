"""Chooses how a graph's tensors lie in memory.

A tensor is *fixed* if anything could tell its layout or what it shares memory with: the caller, or
an op that is not known to be indifferent. It then lies as in eager PyTorch. The others are *free*,
and those around a CPU's convolutions become channels-last, which spares oneDNN its reorders.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import fx

from tazza.torch._nodes import (
    Order,
    Support,
    aten,
    find_order,
    get_hint,
    get_producer,
    get_tensors,
    get_value,
    is_item,
    is_tensor,
)

# Partitioning into a forward and a backward graph carries this along.
_FREE_ORDER = "tazza_order"
_CHANNELS_LAST = (0, 2, 3, 1)
_ONEDNN_DTYPES = (torch.float32, torch.bfloat16)
# Filters that are applied at fewer places cost more to transpose than channels-last saves.
_MIN_FILTER_USES = 256

# How many leading arguments are images or filters.
_CONVOLUTIONS: dict[object, int] = {
    aten.convolution.default: 2,
    aten.convolution_backward.default: 3,
}
_RESAMPLINGS = {
    getattr(aten, name + suffix).default
    for name in (
        "_adaptive_avg_pool2d",
        "avg_pool2d",
        "max_pool2d_with_indices",
        "reflection_pad2d",
        "replication_pad2d",
        "upsample_bilinear2d",
        "upsample_nearest2d",
    )
    for suffix in ("", "_backward")
}
_INDIFFERENT = {
    *_CONVOLUTIONS,
    *_RESAMPLINGS,
    aten.addmm.default,
    aten.baddbmm.default,
    aten.bmm.default,
    aten.mm.default,
    aten.sym_numel.default,
    aten.sym_size.int,
}
# After these, an axis is no longer the one that it was.
_REARRANGEMENTS = {
    aten._unsafe_view.default,
    aten.permute.default,
    aten.reshape.default,
    aten.transpose.int,
    aten.view.default,
}


def choose_layouts(graph: fx.Graph) -> None:
    """Marks the free tensors of an inference graph, or of both passes before they are parted."""
    support = Support(graph)
    fixed, images = _find_fixed(graph, support), _find_images(graph, support)
    for node in graph.nodes:
        if is_tensor(node) and node not in fixed:
            node.meta[_FREE_ORDER] = _CHANNELS_LAST if node in images else get_order(node)


def is_free(node: fx.Node) -> bool:
    return _FREE_ORDER in node.meta


def get_order(node: fx.Node) -> Order:
    tensor = get_value(node)
    order: Order = node.meta.get(_FREE_ORDER) or find_order(tensor) or tuple(range(tensor.ndim))
    return order


def may_be_misplaced(node: fx.Node) -> bool:
    """Whether PyTorch computes this fixed tensor from free ones, whose layout it may follow."""
    if not is_tensor(node) or is_free(node) or not node.users:
        return False
    producer = get_producer(node)
    return producer.target in _INDIFFERENT and any(map(is_free, producer.all_input_nodes))


def convert_convolution_inputs(graph: fx.Graph) -> None:
    """Gives convolutions channels-last copies where they need them. Their own are slower."""
    for node in list(filter(_prefers_channels_last, graph.nodes)):
        for position, operand in enumerate(_get_operands(node)):
            if not _is_channels_last(operand):
                with graph.inserting_before(node):
                    copy = graph.call_function(aten.clone.default, (operand,))
                value = get_value(operand).clone(memory_format=torch.channels_last)
                copy.meta.update({"val": value, _FREE_ORDER: _CHANNELS_LAST})
                node.update_arg(position, copy)


def _is_channels_last(node: fx.Node) -> bool:
    long = [axis for axis, size in enumerate(get_value(node).shape) if get_hint(size) != 1]
    return [a for a in get_order(node) if a in long] == [a for a in _CHANNELS_LAST if a in long]


def _find_fixed(graph: fx.Graph, support: Support) -> set[fx.Node]:
    bases: set[fx.Node] = set()
    for node in graph.nodes:
        if support.is_translated(node) or get_producer(node).target in _INDIFFERENT:
            continue
        bases.add(node)
        if not is_item(node):
            bases.update(map(support.find_base, node.all_input_nodes))
    return {node for node in graph.nodes if support.find_base(node) in bases}


def _prefers_channels_last(node: fx.Node) -> bool:
    if node.target not in _CONVOLUTIONS:
        return False
    first, *_, filters = _get_operands(node)
    image = get_value(node if node.target is aten.convolution.default else first)
    if not (
        image.ndim == 4
        and image.device.type == "cpu"
        and image.dtype in _ONEDNN_DTYPES
        and image.layout == torch.strided
        and torch._C._has_mkldnn
        and torch.backends.mkldnn.enabled
    ):
        return False
    uses = math.prod(get_hint(image.shape[axis]) or 1 for axis in (0, 2, 3))
    return uses >= _MIN_FILTER_USES or _is_channels_last(filters)


def _get_operands(convolution: fx.Node) -> Sequence[Any]:
    return convolution.args[: _CONVOLUTIONS[convolution.target]]


def _find_images(graph: fx.Graph, support: Support) -> set[fx.Node]:
    """What a convolution reads or writes, and all that shares its axes through ops between."""

    def keeps_axes(node: fx.Node) -> bool:
        if node.target in _REARRANGEMENTS:
            return False
        return is_item(node) or support.is_translated(node) or node.target in _RESAMPLINGS

    def get_neighbours(node: fx.Node) -> Iterator[fx.Node]:
        if keeps_axes(node) or node.target in _CONVOLUTIONS:
            yield from node.all_input_nodes
        yield from filter(keeps_axes, node.users)

    unvisited = list(filter(_prefers_channels_last, graph.nodes))
    images = set(unvisited)
    others = [node for node in graph.nodes if node.target in _CONVOLUTIONS and node not in images]
    barred = {
        x for node in others for x in (node, *_get_operands(node), *filter(is_item, node.users))
    }
    while unvisited:
        for neighbour in get_neighbours(unvisited.pop()):
            is_new = neighbour not in images and neighbour not in barred
            if is_new and any(tensor.ndim == 4 for tensor in get_tensors(neighbour)):
                images.add(neighbour)
                unvisited.append(neighbour)
    return {node for node in images if is_tensor(node)}
