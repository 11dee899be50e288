"""Recurrent layers, each as one `scan` for each direction."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias, TypedDict, Unpack

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._operators import activations as functions
from tazza.onnx._operators.common import widen
from tazza.onnx._registry import Tensor, rule

Activation: TypeAlias = Callable[..., Tensor]
State: TypeAlias = tuple[Tensor, ...]

_ACTIVATIONS: dict[str, Activation] = {
    "affine": lambda x, alpha=1.0, beta=0.0: alpha * x + beta,
    "elu": functions.elu,
    "hardsigmoid": functions.hard_sigmoid,
    "leakyrelu": functions.leaky_relu,
    "relu": tz.relu,
    "scaledtanh": lambda x, alpha=1.0, beta=1.0: alpha * np.tanh(beta * x),
    "sigmoid": tz.sigmoid,
    "softplus": tz.softplus,
    "softsign": functions.softsign,
    "tanh": tz.tanh,
    "thresholdedrelu": functions.thresholded_relu,
}


class _Options(TypedDict, total=False):
    activation_alpha: list[float]
    activation_beta: list[float]
    activations: list[str]
    clip: float
    direction: Literal["forward", "reverse", "bidirectional"]
    hidden_size: int
    layout: Literal[0, 1]


def _make_activations(options: _Options, usual: list[str], count: int) -> list[Activation]:
    """Each takes the next of the parameters that it has."""
    # The default of `RNN` lists two, whatever the direction.
    names = (options.get("activations") or 2 * usual)[:count]
    if len(names) != count:
        raise tz.InvalidValueError(f"it needs {count} activations, not {len(names)}")
    left = {
        "alpha": [*options.get("activation_alpha", ())],
        "beta": [*options.get("activation_beta", ())],
    }
    made: list[Activation] = []
    for name in names:
        if (function := _ACTIVATIONS.get(name.lower())) is None:
            raise tz.UnsupportedError(f"there is no activation {name!r}")
        takes = inspect.signature(function).parameters
        own = {key: values.pop(0) for key, values in left.items() if key in takes and values}
        made.append(functools.partial(function, **own))
    return made


class _Cell(NamedTuple):
    """One direction of a layer."""

    number: int
    # Transposed, to multiply a state.
    weights: Tensor
    bias: Tensor
    activations: list[Activation]
    limit: float | None

    def clip(self, x: Tensor) -> Tensor:
        return x if self.limit is None else np.clip(x, -self.limit, self.limit)


def _run_layer(
    step: Callable[[_Cell, Tensor, State], State],
    operands: Sequence[Tensor | None],
    starts: Sequence[Tensor | None],
    usual_activations: list[str],
    options: _Options,
) -> list[Tensor]:
    """`step` takes the product of a row and its weights. The first of the states is the output."""
    given, w, r, b, lengths = operands
    direction, layout = options["direction"], options.get("layout")
    assert given is not None and w is not None and r is not None  # noqa: PT018
    x = widen(given.swapaxes(0, 1) if layout else given)
    reverses = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    extend.require_equal(w.shape[0], len(reverses), "its weights have {} directions, not {}")
    hidden_size = options.get("hidden_size") or r.shape[2]
    extend.require_equal(r.shape[2], hidden_size, "its states have size {}, not {}")
    if lengths is not None:
        fits = (lengths >= 0) & (lengths <= x.shape[0])
        tz.check(fits, "a sequence's length is negative, or more than the tensor has")
    biases = tz.zeros((len(reverses), 2 * w.shape[1]), x.dtype) if b is None else widen(b)
    zeros = tz.zeros((len(reverses), x.shape[1], r.shape[2]), x.dtype)
    firsts = [zeros if s is None else widen(s.swapaxes(0, 1) if layout else s) for s in starts]
    count = len(usual_activations)
    activations = _make_activations(options, usual_activations, count * len(reverses))

    def run(number: int, reverse: bool) -> State:
        input_bias, bias = np.split(biases[number], 2)
        own = activations[number * count :][:count]
        cell = _Cell(number, widen(r[number]).T, bias, own, options.get("clip"))

        def advance(state: State, row: tuple[Tensor, Tensor]) -> tuple[State, Tensor]:
            new = step(cell, row[1], state)
            if lengths is None:
                return new, new[0]
            goes_on = (row[0] < lengths)[:, None]
            kept = tuple(np.where(goes_on, *pair) for pair in zip(new, state, strict=True))
            return kept, np.where(goes_on, new[0], 0)

        rows = tz.arange(x.shape[0]), x @ widen(w[number]).T + input_bias
        last, outputs = tz.scan(advance, tuple(s[number] for s in firsts), rows, reverse=reverse)
        return outputs, *last

    results = zip(*(run(*pair) for pair in enumerate(reverses)), strict=True)
    y, *lasts = (np.stack(parts, -3).astype(given.dtype) for parts in results)
    return [np.moveaxis(z, -2, 0) if layout else z for z in (y, *lasts)]


@rule("RNN")
def rnn(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    **options: Unpack[_Options],
) -> list[Tensor]:
    def step(cell: _Cell, row: Tensor, state: State) -> State:
        return (cell.activations[0](cell.clip(row + state[0] @ cell.weights + cell.bias)),)

    return _run_layer(step, (x, w, r, b, lengths), [h], ["Tanh"], options)


@rule("GRU")
def gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    *,
    linear_before_reset: int,
    **options: Unpack[_Options],
) -> list[Tensor]:
    def step(cell: _Cell, row: Tensor, state: State) -> State:
        (f, g), (old,) = cell.activations, state
        gates = 2 * old.shape[1]
        used = slice(None if linear_before_reset else gates)
        products = old @ cell.weights[:, used] + cell.bias[used]
        update, reset = np.split(f(cell.clip(row[:, :gates] + products[:, :gates])), 2, 1)
        if linear_before_reset:
            recalled = reset * products[:, gates:]
        else:
            recalled = (reset * old) @ cell.weights[:, gates:] + cell.bias[gates:]
        return ((1 - update) * g(cell.clip(row[:, gates:] + recalled)) + update * old,)

    return _run_layer(step, (x, w, r, b, lengths), [h], ["Sigmoid", "Tanh"], options)


@rule("LSTM")
def lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    input_forget: int,
    **options: Unpack[_Options],
) -> list[Tensor]:
    def step(cell: _Cell, row: Tensor, state: State) -> State:
        (f, g, squash), (output, memory) = cell.activations, state
        sums = np.split(row + output @ cell.weights + cell.bias, 4, 1)

        def open_gate(gate: int, seen: Tensor) -> Tensor:
            if peepholes is None:
                return f(cell.clip(sums[gate]))
            return f(cell.clip(sums[gate] + np.split(peepholes[cell.number], 3)[gate] * seen))

        taken = open_gate(0, memory)
        kept = 1 - taken if input_forget else open_gate(2, memory)
        memory = kept * memory + taken * g(cell.clip(sums[3]))
        return open_gate(1, memory) * squash(memory), memory

    return _run_layer(step, (x, w, r, b, lengths), [h, c], ["Sigmoid", "Tanh", "Tanh"], options)
