"""Compiled functions as nodes of PyTorch's autograd.

A call runs the forward half of a program that was split in two, and saves its inputs and small
statistics. The other half serves the usual backward pass: of the first order, with a cotangent for
each result in that result's layout. Any other derivative is a program of its own, which is compiled
when it is first needed and joins autograd in its turn.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from tazza import _native
from tazza._base.errors import DTypeError, InvalidValueError, TraceError
from tazza._base.opaque import opaque
from tazza._base.tree import map_leaves
from tazza._interop import devices
from tazza._interop.libraries import TRANSFORMS_ARE_REFUSED
from tazza._ir.layouts import Order
from tazza._ir.recordings import Output, Recording
from tazza._jit.copies import snapshot
from tazza._jit.recipes import Call, Recipe
from tazza._native import Form
from tazza._tracing.trace import Trace
from tazza._transforms.torch_cotangents import read_in_place
from tazza._transforms.torch_updates import UpdatingCall


class Differentiable:
    """A recorded function, which is compiled for each set of inputs that have derivatives."""

    def __init__(self, recording: Recording, ordinal: int | None, optimize: bool) -> None:
        self._recording = recording
        self._ordinal = ordinal
        self._optimize = optimize
        self._plans: dict[int, Plan] = {}

    def __call__(self, inputs: Sequence[Any]) -> Sequence[Any]:
        varying = 0
        if torch.is_grad_enabled() or _has_dual_level():
            for position, x in enumerate(inputs):
                if isinstance(x, Tensor) and _native.has_derivative(x):
                    varying |= 1 << position
        if varying not in self._plans:
            self._plans[varying] = Plan(self._recording, self._ordinal, self._optimize, varying)
        return self._plans[varying](inputs)


class Plan:
    """The code of a recorded function, whose inputs at the bits of `varying` have derivatives."""

    def __init__(
        self,
        recording: Recording,
        ordinal: int | None,
        optimize: bool,
        varying: int,
        earlier: object = None,
    ) -> None:
        self._recording = recording
        self._ordinal = ordinal
        self._optimize = optimize
        self._varying = varying
        # Until it has its own, that of a plan which may differ only in its constants.
        self._executable: _native.Executable | None = (
            earlier._executable if isinstance(earlier, Plan) else None
        )
        self._derivatives: dict[Hashable, Differentiable] = {}
        self.input_count = len(recording.orders)
        self.output_count = len(recording.outputs)

        # The results that have derivatives, and the tensors among the others.
        self.active: list[int] = []
        self.constant: list[int] = []
        # The bits of the inputs that the former read.
        self.read = 0
        for i, output in enumerate(recording.outputs):
            if output.form is Form.PYTHON_SCALAR:
                continue
            sources = recording.get_sources(i)
            if sources.derivative & varying:
                self.active.append(i)
                self.read |= sources.data
            else:
                self.constant.append(i)
        self._wanted = self._find_wanted(self.active)
        self._layouts = {i: recording.get_order(i) for i in self.active}
        self._backward: _native.Callable | None = None

        if both := self._build_both_passes():
            self._compile_both_passes(*both)
        else:
            executable = self._compile(recording.build(), [recording.symbol])
            self.forward = self._bind(executable, 0, recording.orders, recording.outputs)

    def __call__(self, inputs: Sequence[Any]) -> Sequence[Any]:
        results: Sequence[Any]
        if self.active:
            if torch._C._are_functorch_transforms_active():
                raise TraceError(TRANSFORMS_ARE_REFUSED)
            results = _apply(self, *inputs)
        else:
            detached = [x.detach() if self._varying >> i & 1 else x for i, x in enumerate(inputs)]
            results = self.forward(detached, None)
        return results

    def pull_back(
        self,
        inputs: Sequence[Any],
        statistics: Sequence[Tensor],
        cotangents: Sequence[Tensor | None],
    ) -> list[Tensor | None]:
        """A gradient or None for each input, given a cotangent or None for each result."""
        seeds, layouts = _read_seeds(cotangents, self._layouts)
        is_usual = layouts == self._layouts and not (torch.is_grad_enabled() or _has_dual_level())
        if is_usual and self._backward is not None:
            gradients = self._backward([*inputs, *seeds, *statistics], None)
            return _scatter(gradients, self._wanted, self.input_count)
        wanted = self._find_wanted([*layouts])
        gradients = self._derive(Recording.pull_back, wanted, layouts, [*inputs, *seeds])
        return _scatter(gradients, wanted, self.input_count)

    def push_forward(
        self, inputs: Sequence[Any], tangents: Sequence[Tensor | None]
    ) -> list[Tensor | None]:
        """A tangent or None for each result, given one or None for each input."""
        orders = self._recording.orders
        expected = {i: orders[i] or tuple(range(inputs[i].ndim)) for i in self._wanted}
        seeds, layouts = _read_seeds(tangents, expected)
        results = self._derive(Recording.push_forward, self.active, layouts, [*inputs, *seeds])
        return _scatter(results, self.active, self.output_count)

    def _find_wanted(self, results: Sequence[int]) -> list[int]:
        """The inputs that get a gradient from some results."""
        bits = 0
        for i in results:
            bits |= self._recording.get_sources(i).derivative & self._varying
        return [i for i in range(self.input_count) if bits >> i & 1]

    def _derive(
        self,
        mode: Callable[[Recording, Sequence[int], Mapping[int, Order]], Recording],
        wanted: Sequence[int],
        layouts: Mapping[int, Order],
        inputs: Sequence[Any],
    ) -> Sequence[Any]:
        if not layouts:
            return [None] * len(wanted)
        key = mode, *layouts.items()
        if key not in self._derivatives:
            derivative = mode(self._recording, wanted, layouts)
            self._derivatives[key] = Differentiable(derivative, self._ordinal, self._optimize)
        return self._derivatives[key](inputs)

    def _build_both_passes(self) -> tuple[Recording, _native.Program] | None:
        if not self.active:
            return None
        both = self._recording.pull_back(self._wanted, self._layouts, keeps_results=True)
        program = both.build()
        try:
            program.split_backward(self.input_count, self.output_count)
        except InvalidValueError:
            # A result may lack reverse mode, as a while loop's does. That is an error only once a
            # backward pass asks for it, and any other error recurs in the forward pass.
            return None
        return both, program

    def _compile_both_passes(self, both: Recording, program: _native.Program) -> None:
        recording = self._recording
        executable = self._compile(program, [recording.symbol, f"{recording.symbol}.backward"])

        (_, _, returned), _ = executable.functions
        count = len(returned) - self.output_count
        outputs = [*recording.outputs, *[Output(Form.ARRAY)] * count]
        self.forward = self._bind(executable, 0, recording.orders, outputs)
        orders = [*both.orders, *[()] * count]
        self._backward = self._bind(executable, 1, orders, both.outputs[self.output_count :])

    def _compile(self, program: _native.Program, symbols: Sequence[str]) -> _native.Executable:
        for symbol in () if self._ordinal is None else symbols:
            program.keep_on_host(symbol, self._recording.host_arguments)
        executable = program.compile(
            devices.get_target(self._ordinal), self._optimize, self._executable
        )
        self._executable, self.was_cached = executable, executable.was_cached
        return executable

    def _bind(
        self,
        executable: _native.Executable,
        index: int,
        orders: Sequence[Order],
        outputs: Sequence[Output],
    ) -> _native.Callable:
        inputs, results = [*enumerate(orders)], (...,) * len(outputs)
        return _native.Callable(executable, index, self._ordinal, inputs, outputs, results)


class TazzaFunction(torch.autograd.Function):
    """Its name shows in a result's `grad_fn`, and in profiles."""

    @staticmethod
    def forward(ctx: Any, plan: Plan, *inputs: Any) -> tuple[Any, ...]:
        results: tuple[Any, ...] = plan.forward(inputs, None)
        if not isinstance(results[plan.active[0]], Tensor):
            raise DTypeError(
                "a tensor requires grad, but the results belong to the library of another "
                "argument. Convert that with torch.from_dlpack"
            )
        tensors: list[Tensor | None] = []
        others = {}
        for i, x in enumerate(inputs):
            if isinstance(x, Tensor):
                # What no derivative reads, such as a running mean, is free to change in place.
                tensors.append(x if plan.read >> i & 1 else x.data)
            else:
                tensors.append(None)
                # Nothing would notice a write to another library's array.
                others[i] = x if type(x) is float else snapshot(x)
        ctx.plan, ctx.others = plan, others
        ctx.save_for_backward(*tensors, *results[plan.output_count :])
        if _has_dual_level():
            ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)
        if plan.constant:
            ctx.mark_non_differentiable(*[results[i] for i in plan.constant])
        return results[: plan.output_count]

    @staticmethod
    @opaque
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        saved, count = _restore(ctx), ctx.plan.input_count
        return None, *ctx.plan.pull_back(saved[:count], saved[count:], cotangents)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        return tuple(ctx.plan.push_forward(_restore(ctx), tangents))


_apply: Callable[..., Sequence[Any]] = TazzaFunction.apply


class AutogradCall:
    """Is called as a `_native.Callable` is, and joins autograd."""

    def __init__(
        self,
        function: Callable[[Sequence[Any]], Sequence[Any]],
        leaves: Sequence[int],
        seed_count: int,
        result_tree: object,
    ) -> None:
        self._function = function
        self._leaves = leaves
        self._seed_count = seed_count
        self._result_tree = result_tree

    def __call__(self, leaves: Sequence[object], out: object) -> Any:
        if out is not None:
            raise InvalidValueError(
                "out= cannot be differentiated, but an argument requires grad or has a tangent. "
                "Leave it out, or call under torch.no_grad()"
            )
        inputs = [leaves[i] for i in self._leaves]
        if self._seed_count:
            inputs += [np.uint64(_native.draw_seed(inputs)) for _ in range(self._seed_count)]
        results = self._function(inputs)
        if self._result_tree is ...:
            return results[0]
        remaining = iter(results)
        return map_leaves(lambda leaf: next(remaining) if leaf is ... else leaf, self._result_tree)


def _compile_call(traced: Trace, optimize: bool) -> Plan:
    assert traced.recording is not None
    return Plan(traced.recording, traced.ordinal, optimize, traced.varying, traced.earlier)


def _bind_call(traced: Trace, plan: Plan) -> Call:
    leaves = [source.leaf for source in traced.inputs]
    if not traced.written:
        return AutogradCall(plan, leaves, traced.seed_count, traced.result_tree)
    tree = traced.result_tree, [...] * len(traced.written)
    return UpdatingCall(AutogradCall(plan, leaves, traced.seed_count, tree), traced.written)


AUTOGRAD_CALL = Recipe(_compile_call, _bind_call)


def _has_dual_level() -> bool:
    return bool(forward_ad._current_level >= 0)


def _restore(ctx: Any) -> list[Any]:
    """The inputs, and then in a backward pass the statistics."""
    saved = [*ctx.saved_tensors]
    for i, x in ctx.others.items():
        saved[i] = x
    return saved


def _read_seeds(
    given: Sequence[Tensor | None], expected: Mapping[int, Order]
) -> tuple[list[Tensor], dict[int, Order]]:
    """The tangents or cotangents that are there, and the layout of each by its position."""
    seeds, layouts = [], {}
    for i, order in expected.items():
        if (seed := given[i]) is not None:
            seed, layouts[i] = read_in_place(seed, order)
            seeds.append(seed)
    return seeds, layouts


def _scatter(values: Sequence[Any], positions: Sequence[int], count: int) -> list[Tensor | None]:
    spread: list[Tensor | None] = [None] * count
    for position, value in zip(positions, values, strict=True):
        spread[position] = value
    return spread
