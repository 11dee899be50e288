"""A model's graphs, checked and with their tensors read. They refer to no protobuf."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import tazza as tz
from tazza.onnx._files import keep
from tazza.onnx._registry import Rule
from tazza.onnx._types import NodeArg

_DRAWS = ("Bernoulli", "Multinomial", "Random")
_MAX_DEPTH = 64
TOO_DEEP = f"its functions and subgraphs nest more than {_MAX_DEPTH} deep"


@dataclass(eq=False)
class Node:
    operator: str
    # What errors and profiles show in place of a file and a line.
    label: str
    number: int
    # An empty name stands for what is left out.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any] = field(default_factory=dict)
    rule: Rule | None = None
    # The model's own function that it calls, with only the outputs that the node names.
    callee: Graph | None = None
    # Gives the same for the function by which ONNX defines the operator for some inputs.
    expand: Callable[[Sequence[Any]], Graph] | None = None
    # For each input, the name of a type that it shares with others, or "".
    type_names: tuple[str, ...] = ()

    @property
    def subgraphs(self) -> dict[str, Graph]:
        return {name: x for name, x in self.attributes.items() if type(x) is Graph}

    @property
    def inner_graphs(self) -> list[Graph]:
        return [x for x in (self.callee, *self.subgraphs.values()) if x]

    @property
    def is_unseeded_draw(self) -> bool:
        is_draw = self.rule is not None and self.operator.startswith(_DRAWS)
        return is_draw and "seed" not in self.attributes

    @property
    def reads(self) -> list[str]:
        captures = (name for graph in self.subgraphs.values() for name in graph.captures)
        return [*filter(None, self.inputs), *captures]


@dataclass(eq=False)
class Graph:
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    constants: dict[str, Any]
    # Each comes after those that it reads.
    nodes: list[Node]
    # The values of enclosing graphs that it reads.
    captures: tuple[str, ...]
    # How deep functions and subgraphs nest within it.
    depth: int
    # The types that a subgraph gives for its inputs and outputs.
    declared: dict[str, NodeArg] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, constants={k: keep(x) for k, x in state["constants"].items()})

    @property
    def draws(self) -> bool:
        """Whether each run gets other random numbers."""
        return any(x.is_unseeded_draw or any(y.draws for y in x.inner_graphs) for x in self.nodes)

    def select(self, outputs: Iterable[str]) -> Graph:
        """The part that these outputs need."""
        return make_graph(self.inputs, tuple(outputs), self.constants, self.nodes)


def _find_makers(given: set[str], nodes: list[Node]) -> dict[str, Node]:
    makers: dict[str, Node] = {}
    for node in nodes:
        for name in filter(None, node.outputs):
            if name in makers or name in given:
                raise tz.InvalidValueError(f"the value {name!r} is defined twice")
            makers[name] = node
    return makers


def _sort(nodes: list[Node], makers: dict[str, Node]) -> list[Node]:
    """Keeps their order where that is sound, since it decides how long values live."""
    done: dict[Node, None] = {}
    for first in nodes:
        path = {first: iter(first.reads)} if first not in done else {}
        while path:
            node = next(reversed(path))
            name = next((x for x in path[node] if x in makers and makers[x] not in done), None)
            if name is None:
                done[path.popitem()[0]] = None
            elif makers[name] in path:
                raise tz.InvalidValueError(f"the graph has a cycle through the value {name!r}")
            else:
                path[makers[name]] = iter(makers[name].reads)
    return list(done)


def make_graph(
    inputs: tuple[str, ...], outputs: tuple[str, ...], constants: dict[str, Any], nodes: list[Node]
) -> Graph:
    """Puts the nodes in order, and drops those that no output needs."""
    if twice := [name for name, count in Counter(inputs).items() if name and count > 1]:
        raise tz.InvalidValueError(f"the input {twice[0]!r} is declared twice")
    given = {*inputs, *constants}
    makers = _find_makers(given, nodes)
    needed, kept = dict.fromkeys(outputs), []
    for node in reversed(_sort(nodes, makers)):
        if any(name in needed for name in node.outputs):
            kept.append(node)
            needed |= dict.fromkeys(node.reads)
    captures = tuple(name for name in needed if name not in makers and name not in given)
    inner = (x for node in kept for x in node.inner_graphs)
    if (depth := max((x.depth + 1 for x in inner), default=0)) > _MAX_DEPTH:
        raise tz.InvalidValueError(TOO_DEEP)
    return Graph(inputs, outputs, constants, kept[::-1], captures, depth)
