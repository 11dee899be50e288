"""Reverse mode outside `jit`, where the forward and the backward pass are separate calls.

Both are traced as one program, which the compiler splits. Between them only the inputs, the random
seeds and small statistics are kept; the backward pass recomputes the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tazza import _native
from tazza._base.dtypes import DType
from tazza._base.errors import TraceError
from tazza._base.lazy import delaying_forks
from tazza._base.opaque import opaque
from tazza._base.tree import get_leaves, match_leaves, outline
from tazza._interop import arrays
from tazza._ir.graph import active_graph, get_graph
from tazza._ir.recordings import Output
from tazza._ir.seeds import replay_seeds
from tazza._jit.compile_log import Compiled
from tazza._jit.recipes import Call, Recipe
from tazza._native import Form
from tazza._tracing.arguments import Arguments
from tazza._tracing.trace import Trace, trace
from tazza._transforms.calls import DifferentiableCall, check_seed, holds_floats


class _Layout(NamedTuple):
    """What the program of both passes returns."""

    result: Any
    aux: Any
    gradients: tuple[Any, ...]


class _JoinedPasses(NamedTuple):
    """Both passes as functions of flat inputs, for primals that have derivatives in PyTorch."""

    forward: Callable[[Sequence[Any]], Sequence[Any]]
    backward: Callable[[Sequence[Any]], Sequence[Any]]
    was_cached: bool


def trace_both_passes(f: Callable[..., Any], has_aux: bool, *primals: Any) -> _Layout:
    """Appends the cotangents to the active trace's arguments."""
    call = DifferentiableCall.of_primals(f, primals, has_aux)
    graph = get_graph()
    # The check of all results needs the cotangents, and so goes to the backward pass.
    graph.check_nans(call.outputs)
    cotangents = [
        graph.add_argument_like(x.dtype, x.shape, graph.layouts.choose(x)) for x in call.outputs
    ]
    return _Layout(call.result, call.aux, call.pull_back_values(cotangents))


class Passes:
    """The compiled forward and backward pass."""

    def __init__(self, traced: Trace, code: Any) -> None:
        self._function = traced.function
        self._is_dynamic = traced.is_dynamic
        self._program = traced.fingerprint, traced.constants
        self._leaves = [source.leaf for source in traced.inputs]
        self._seed_count = traced.seed_count
        bind = _bind_apart if traced.recording is None else _bind_to_autograd
        self._forward, self.backward = bind(traced, code)

    def run_forward(
        self, arguments: Arguments, call_again: Callable[[], DifferentiableCall]
    ) -> tuple[Any, Callable[..., Any], Any]:
        """Returns the result, its pullback and the aux. The pullback keeps the arguments."""
        seeds = [_native.draw_seed(arguments.leaves) for _ in range(self._seed_count)]
        inputs = [*(arguments.leaves[leaf] for leaf in self._leaves), *map(np.uint64, seeds)]
        result, aux, statistics = self._forward(inputs, None)
        outputs = outline(_Output.of, result)
        saved = _SavedCall(self, arguments, call_again, seeds, inputs, statistics, outputs)
        return result, saved.pull_back, aux

    def is_current(self, arguments: Arguments) -> bool:
        """Whether the function would build the same program now."""
        traced = trace(self._function, arguments, self._is_dynamic)
        return (traced.fingerprint, traced.constants) == self._program


class _Output:
    """The type of one float result."""

    def __init__(self, leaf: Any) -> None:
        array = np.asarray(leaf)
        self._dtype: DType = array.dtype
        self._shape = array.shape

    @classmethod
    def of(cls, leaf: Any) -> _Output | None:
        leaf = arrays.stand_in(leaf)
        return cls(leaf) if holds_floats(leaf) else None

    def read_cotangent(self, cotangent: Any) -> Any:
        check_seed(arrays.stand_in(cotangent), self._dtype, self._shape, "the cotangent")
        if isinstance(cotangent, np.ndarray):
            arrays.require_plain_array(cotangent)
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

    @opaque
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
        with replay_seeds(self.seeds):
            return self.call_again()


def _count_forward_arguments(traced: Trace) -> int:
    return len(traced.inputs) + traced.seed_count


def _count_forward_results(traced: Trace) -> int:
    assert isinstance(traced.result_tree, _Layout)
    return len(traced.results) - get_leaves(traced.result_tree.gradients).count(...)


def _compile_apart(traced: Trace, optimize: bool) -> Compiled:
    if traced.written:
        raise TraceError(
            f"the function writes to {traced.written[0][1]}, but outside jit, vjp works on copies "
            "of the primals. Call vjp under jit, or assign to a .copy()"
        )
    arguments, results = _count_forward_arguments(traced), _count_forward_results(traced)
    if traced.recording is None:
        traced.split_backward(arguments, results)
        if traced.ordinal is not None:
            traced.program.keep_on_host(f"{traced.symbol}.backward", traced.host_arguments)
        return traced.compile(optimize)
    # At the top, this would import PyTorch.
    with delaying_forks:
        from tazza._transforms.torch_autograd import Differentiable, Plan

    # Both calls join PyTorch's autograd, which would take saved statistics for constants.
    forward = traced.recording.select(arguments, slice(results))
    backward = traced.recording.select(len(traced.orders), slice(results, None)).silence()
    plan = Plan(forward, traced.ordinal, optimize, traced.varying)
    return _JoinedPasses(plan, Differentiable(backward, traced.ordinal, optimize), plan.was_cached)


def _bind_apart(traced: Trace, executable: _native.Executable) -> tuple[Call, Call]:
    assert isinstance(traced.result_tree, _Layout)
    result, aux, gradients = traced.result_tree
    count = _count_forward_results(traced)
    (_, _, returned), _ = executable.functions
    saved = len(returned) - count
    sources = list(enumerate([*traced.orders, *[()] * saved]))
    forward = _native.Callable(
        executable,
        0,
        traced.ordinal,
        sources[: _count_forward_arguments(traced)],
        [*traced.results[:count], *[Output(Form.ARRAY)] * saved],
        (result, aux, [...] * saved),
    )
    return forward, _native.Callable(
        executable, 1, traced.ordinal, sources, traced.results[count:], gradients
    )


def _bind_to_autograd(traced: Trace, code: _JoinedPasses) -> tuple[Call, Call]:
    with delaying_forks:
        from tazza._transforms.torch_autograd import AutogradCall

    assert isinstance(traced.result_tree, _Layout)
    result, aux, gradients = traced.result_tree
    leaves = range(len(traced.orders))
    forward = AutogradCall(
        code.forward, leaves[: _count_forward_arguments(traced)], 0, (result, aux, [])
    )
    return forward, AutogradCall(code.backward, leaves, 0, gradients)


TWO_CALLS = Recipe(_compile_apart, Passes)
