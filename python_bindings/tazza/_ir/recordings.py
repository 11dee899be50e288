"""A traced program that is kept, so that its derivatives can be asked for later.

Everything here is in terms of stored tensors, whose axes are in their order in memory. So a
gradient has the layout of its argument, and a tangent that of its result.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tazza import _native
from tazza._ir import primitives
from tazza._ir.graph import Graph, Value, get_graph
from tazza._ir.layouts import Order
from tazza._ir.tape import Sources, Tape
from tazza._native import Form


class Output(NamedTuple):
    """How a result of the program reaches Python."""

    form: Form
    # The axes, from the outermost in memory. Empty is row-major.
    order: Order = ()


class Recording(NamedTuple):
    """A function of flat arguments, random seeds included.

    A tangent or cotangent is described by the axes that it has, from the outermost in memory. It is
    passed without the others, and repeats along them.
    """

    tape: Tape
    symbol: str
    # The layout of each argument.
    orders: Sequence[Order]
    # The positions of the arguments that would go to a GPU by value.
    host_arguments: Sequence[int]
    # Handles on the tape.
    results: Sequence[int]
    outputs: Sequence[Output]

    def get_sources(self, result: int) -> Sources:
        return self.tape.sources[self.results[result]]

    def get_order(self, result: int) -> Order:
        """All the axes of a result, from the outermost in memory."""
        return self.outputs[result].order or tuple(range(self.tape.ranks[self.results[result]]))

    def select(self, argument_count: int, results: slice) -> Recording:
        """The function of the first arguments that gives some of the results."""
        return self._replace(
            orders=self.orders[:argument_count],
            results=self.results[results],
            outputs=self.outputs[results],
        )

    def silence(self) -> Recording:
        return self._replace(tape=self.tape.silence())

    def build(self) -> _native.Program:
        graph = Graph(self.symbol)
        _, results = self._call(graph)
        return graph.finish(results)

    def pull_back(
        self, wanted: Sequence[int], cotangents: Mapping[int, Order], *, keeps_results: bool = False
    ) -> Recording:
        """Takes `cotangents` of some results too, and gives the gradients of some arguments."""

        def extend(arguments: Sequence[Value], results: Sequence[Value]) -> list[Value]:
            seeds = [_add_seed(results[i], self.outputs[i].order, x) for i, x in cotangents.items()]
            variables = [arguments[i] for i in wanted]
            gradients = primitives.vjp([results[i] for i in cotangents], variables, seeds)
            return [*results, *gradients] if keeps_results else gradients

        outputs = [Output(Form.ARRAY, self.orders[i]) for i in wanted]
        outputs = [*self.outputs, *outputs] if keeps_results else outputs
        source = self if keeps_results else self.silence()
        return source._derive(extend, wanted, cotangents, outputs)

    def push_forward(self, wanted: Sequence[int], tangents: Mapping[int, Order]) -> Recording:
        """Takes `tangents` of some arguments too, and gives the tangents of some results."""

        def extend(arguments: Sequence[Value], results: Sequence[Value]) -> list[Value]:
            seeds = [_add_seed(arguments[i], self.orders[i], x) for i, x in tangents.items()]
            variables = [arguments[i] for i in tangents]
            return primitives.jvp([results[i] for i in wanted], variables, seeds)

        outputs = [Output(Form.ARRAY, self.outputs[i].order) for i in wanted]
        return self.silence()._derive(extend, [*tangents], tangents, outputs)

    def _derive(
        self,
        extend: Callable[[Sequence[Value], Sequence[Value]], list[Value]],
        variables: Sequence[int],
        seeds: Mapping[int, Order],
        outputs: Sequence[Output],
    ) -> Recording:
        tape = Tape()
        graph = Graph(self.symbol, tape)
        results = graph.run(lambda: extend(*self._call(graph, variables)))
        orders = [tuple(map(sorted(axes).index, axes)) for axes in seeds.values()]
        return self._replace(
            tape=tape,
            orders=[*self.orders, *orders],
            results=[result.handle for result in results],
            outputs=outputs,
        )

    def _call(
        self, graph: Graph, variables: Sequence[int] = ()
    ) -> tuple[Sequence[Value], Sequence[Value]]:
        """Adds the arguments and the ops to a graph. Returns the arguments and the results."""
        types = [*self.tape.arguments.values()][: len(self.orders)]
        arguments = [graph.add_argument_of_type(kind) for kind in types]
        for i in variables:
            arguments[i] = primitives.pointwise("variable", arguments[i])
        return arguments, graph.replay(self.tape, arguments, self.results)


def _add_seed(stored: Value, order: Order, axes: Order) -> Value:
    """Appends the argument for a tangent or cotangent, and lays it out like `stored`."""
    positions = [order.index(axis) if order else axis for axis in axes]
    seed = get_graph().add_argument_like(stored.dtype, tuple(stored.shape[i] for i in positions))
    seed = primitives.transpose(seed, [*map(positions.index, sorted(positions))])
    if seed.rank == stored.rank:
        return seed
    return primitives.broadcast(seed, tuple(sorted(positions)), stored.shape)
