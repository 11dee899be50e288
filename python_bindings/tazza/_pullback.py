"""Reverse mode outside `jit`, where the forward and the backward pass are separate calls.

Both are traced as one program, which the compiler splits. Between them only the inputs, the random
seeds and small statistics are kept; the backward pass recomputes the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tazza import _arrays, _native
from tazza._dtypes import DType
from tazza._errors import TraceError
from tazza._layouts import copy
from tazza._native import Form
from tazza._specializations import Recipe
from tazza._tracing.arguments import Arguments
from tazza._tracing.derivatives import DifferentiableCall, check_seed, holds_floats
from tazza._tracing.graph import active_graph, get_graph
from tazza._tracing.trace import Output, Trace, trace
from tazza._tree import get_leaves, map_leaves, match_leaves


class _Layout(NamedTuple):
    """What the program of both passes returns."""

    result: Any
    aux: Any
    gradients: tuple[Any, ...]


def trace_both_passes(f: Callable[..., Any], has_aux: bool, *primals: Any) -> _Layout:
    """Appends the cotangents to the active trace's arguments."""
    call = DifferentiableCall.of_primals(f, primals, has_aux)
    cotangents = [get_graph().add_argument_like(output) for output in call.outputs]
    return _Layout(call.result, call.aux, call.pull_back_values(cotangents))


def snapshot(tree: Any) -> Any:
    """A copy that later writes to the arrays cannot reach."""

    def copy_leaf(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            return leaf.copy(order="K")
        return copy(leaf) if _arrays.is_foreign(leaf) else leaf

    return map_leaves(copy_leaf, tree)


class Passes:
    """The compiled forward and backward pass."""

    def __init__(self, traced: Trace, executable: _native.Executable) -> None:
        assert isinstance(traced.result_tree, _Layout)
        result, aux, gradients = traced.result_tree
        count = _count_forward_results(traced)
        (_, _, returned), (_, backward_arguments, _) = executable.functions
        statistics = [Output(Form.ARRAY)] * (len(returned) - count)

        self._function = traced.function
        self._is_dynamic = traced.is_dynamic
        self._fingerprint = traced.fingerprint
        self._leaves = [source.leaf for source in traced.inputs]
        self._seed_count = traced.seed_count
        # Whatever follows the inputs is row-major.
        orders = [source.order for source in traced.inputs]
        sources = list(enumerate([*orders, *[()] * (len(backward_arguments) - len(orders))]))
        self._forward = _native.Callable(
            executable,
            0,
            traced.ordinal,
            sources[: _count_forward_arguments(traced)],
            [*traced.results[:count], *statistics],
            (result, aux, [...] * len(statistics)),
        )
        self.backward = _native.Callable(
            executable, 1, traced.ordinal, sources, traced.results[count:], gradients
        )

    def run_forward(
        self, arguments: Arguments, call_again: Callable[[], DifferentiableCall]
    ) -> tuple[Any, Callable[..., Any], Any]:
        """Returns the result, its pullback and the aux. The pullback keeps the arguments."""
        seeds = [_native.draw_seed() for _ in range(self._seed_count)]
        inputs = [*(arguments.leaves[leaf] for leaf in self._leaves), *map(np.uint64, seeds)]
        result, aux, statistics = self._forward(inputs, None)
        outputs = map_leaves(_Output.of, result)
        saved = _SavedCall(self, arguments, call_again, seeds, inputs, statistics, outputs)
        return result, saved.pull_back, aux

    def is_current(self, arguments: Arguments) -> bool:
        """Whether the function would build the same program now."""
        return trace(self._function, arguments, self._is_dynamic).fingerprint == self._fingerprint


class _Output:
    """The type of one float result."""

    def __init__(self, leaf: Any) -> None:
        array = np.asarray(leaf)
        self._dtype: DType = array.dtype
        self._shape = array.shape

    @classmethod
    def of(cls, leaf: Any) -> _Output | None:
        leaf = _arrays.stand_in(leaf)
        return cls(leaf) if holds_floats(leaf) else None

    def read_cotangent(self, cotangent: Any) -> Any:
        check_seed(_arrays.stand_in(cotangent), self._dtype, self._shape, "the cotangent")
        if isinstance(cotangent, np.ndarray):
            _arrays.require_plain_array(cotangent)
        if _native.is_array(cotangent):
            return cotangent
        with np.errstate(over="ignore"):
            return np.asarray(cotangent, self._dtype)


class _SavedCall(NamedTuple):
    """What is left of a forward pass."""

    passes: Passes
    arguments: Arguments
    call_again: Callable[[], DifferentiableCall]
    seeds: Sequence[int]
    # What the forward pass was given, the seeds included.
    inputs: Sequence[Any]
    statistics: Sequence[Any]
    # The result, with an _Output for each float and None for each other leaf.
    outputs: Any

    # A pullback shows this.
    def __repr__(self) -> str:
        return "<saved call>"

    def pull_back(self, cotangent: Any, *, out: Any = None) -> Any:
        """A gradient for each primal, given the cotangent of the result."""
        if active_graph.get() is not None:
            return self._replay().pull_back(cotangent, out=out)
        given = match_leaves(self.outputs, cotangent, "the cotangent")
        pairs = zip(get_leaves(self.outputs), given, strict=True)
        cotangents = [output.read_cotangent(leaf) for output, leaf in pairs if output]
        return self.passes.backward([*self.inputs, *cotangents, *self.statistics], out)

    def _replay(self) -> DifferentiableCall:
        """Repeats the forward pass in the active trace, which compiled code cannot join."""
        if not self.passes.is_current(self.arguments):
            raise TraceError(
                "this pullback cannot be traced, since a global or closure that its function reads "
                "has changed. Move the call of tz.vjp into the traced function too"
            )
        with get_graph().replay_seeds(self.seeds):
            return self.call_again()


def _count_forward_arguments(traced: Trace) -> int:
    return len(traced.inputs) + traced.seed_count


def _count_forward_results(traced: Trace) -> int:
    assert isinstance(traced.result_tree, _Layout)
    return len(traced.results) - get_leaves(traced.result_tree.gradients).count(...)


def _compile_apart(traced: Trace, optimize: bool) -> _native.Executable:
    traced.split_backward(_count_forward_arguments(traced), _count_forward_results(traced))
    if traced.ordinal is not None:
        traced.program.keep_on_host(f"{traced.symbol}.backward", traced.host_arguments)
    return traced.compile(optimize)


TWO_CALLS = Recipe(_compile_apart, Passes)
