"""A model as one function `run` with the model's names, to export or to print."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tazza as tz
from tazza import extend
from tazza.onnx._codes import BITS
from tazza.onnx._graph import Graph, Node
from tazza.onnx._narrow import Narrow, clear_spare_bits
from tazza.onnx._network import Network
from tazza.onnx._operators.draws import Stream
from tazza.onnx._types import NodeArg
from tazza.onnx._values import as_tensor
from tazza.onnx._walk import walk

# Converters write these for sizes that have nothing to do with each other.
_ANY_SIZE = ("?", "*", "-1", "None")


def _fix_shape(declared: NodeArg, sizes: Mapping[str, Sequence[int]]) -> list[Any] | None:
    def fix(size: int | str | None) -> int | str | None:
        if isinstance(size, str) and size in sizes:
            return sizes[size][0]
        is_unnamed = isinstance(size, str) and (size in _ANY_SIZE or not size.isprintable())
        return None if is_unnamed else size

    return None if declared.shape is None else [*map(fix, declared.shape)]


def _make_spec(declared: NodeArg, sizes: Mapping[str, Sequence[int]], is_size: bool) -> tz.Spec:
    name, shape = declared.name, _fix_shape(declared, sizes)
    if declared.is_sequence or declared.dtype is None:
        raise tz.UnsupportedError(f"a library takes only tensors, but {name!r} is {declared.type}")
    if name in sizes and not is_size:
        given = list(sizes[name])
        pairs = zip(shape or (), given, strict=False)
        if len(given if shape is None else shape) != len(given) or any(
            type(size) is int and size != other for size, other in pairs
        ):
            raise tz.InvalidValueError(f"the input {name!r} has the shape {shape}, not {given}")
        shape = given
    if shape is None:
        raise tz.InvalidValueError(f"the input {name!r} has no shape; give one, as in {name}=1,3")
    return tz.Spec(shape, "uint8" if declared.dtype in BITS else declared.dtype)


def _make_specs(inputs: list[NodeArg], sizes: Mapping[str, Sequence[int]]) -> list[tz.Spec]:
    named = {size for x in inputs for size in x.shape or () if isinstance(size, str)}
    for name, numbers in sizes.items():
        if name in named and len(numbers) != 1:
            raise tz.InvalidValueError(f"the size {name!r} takes one number")
        if name not in named and all(x.name != name for x in inputs):
            raise tz.InvalidValueError(
                f"{name!r} is neither one of the model's sizes, {sorted(named)}, nor one of its "
                f"inputs, {[x.name for x in inputs]}"
            )
    return [_make_spec(x, sizes, is_size=x.name in named) for x in inputs]


def _seed_node(node: Node, streams: Iterator[Stream]) -> Node:
    attributes = node.attributes
    if node.is_unseeded_draw:
        attributes = attributes | {"seed": next(streams)}
    # The steps of a loop would all draw the same.
    if node.operator == "If":
        attributes = attributes | {k: _seed(x, streams) for k, x in node.subgraphs.items()}
    callee = node.callee and _seed(node.callee, streams)
    return dataclasses.replace(node, attributes=attributes, callee=callee)


def _seed(graph: Graph, streams: Iterator[Stream]) -> Graph:
    """Gives each draw that has no seed a stream of its own."""
    return dataclasses.replace(graph, nodes=[_seed_node(x, streams) for x in graph.nodes])


def _needs_seed(graph: Graph) -> bool:
    numbers = itertools.count()
    _seed(graph, (Stream(None, number) for number in numbers))
    return next(numbers) > 0


def prepare(
    network: Network, sizes: Mapping[str, Sequence[int]]
) -> tuple[tz.Function[...], list[tz.Spec]]:
    """The function, and its parameters. `sizes` fixes named sizes, and the shapes of inputs.

    A library has no generator, so a model that draws takes a seed after its inputs.
    """
    graph, inputs = network._graph, [x.name for x in network.inputs]
    specs, draws = _make_specs(network.inputs, sizes), _needs_seed(graph)
    for declared in network.outputs:
        if declared.is_sequence:
            raise tz.UnsupportedError(
                f"a library gives only tensors, but {declared.name!r} is {declared.type}"
            )

    def run(*arrays: Any) -> list[Any]:
        seeded = _seed(graph, (Stream(arrays[-1], number) for number in itertools.count()))
        given = {
            x.name: clear_spare_bits(Narrow(array, x.dtype)) if x.dtype in BITS else array
            for x, array in zip(network.inputs, arrays, strict=False)
        }
        return [y.codes if type(y) is Narrow else as_tensor(y) for y in walk(seeded, given)]

    results = [(x.name, _fix_shape(x, sizes) or ()) for x in network.outputs]
    named = extend.with_names(run, arguments=inputs + ["seed"] * draws, results=results)
    return named, specs + [tz.Spec((), "uint64")] * draws
