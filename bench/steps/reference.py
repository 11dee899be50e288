"""A step's results in float64, with the derivatives written by hand."""

from typing import Any

import numpy as np

from bench.cpu.check import Expected
from bench.steps.formulas import advance_adam
from bench.steps.workloads import DECAY, Step

# Relative to a result's largest element. Adam's is far below the size of its step.
_TOLERANCE, _ADAM_TOLERANCE = 2e-5, 3e-7


def compute_expected(w: Step, inputs: list[Any]) -> list[Expected]:
    arguments = w.arrange([x.astype(np.float64) for x in inputs])
    if w.kind == "adam":
        values = _step_adam(*arguments)
    elif w.kind == "per_example":
        values = _differentiate_examples(*arguments)
    elif w.kind == "scalar_loop":
        values = [_iterate(w.shape[0], float(arguments[0]))]
    else:
        states, gradients = _run_lstm(*arguments)
        values = [states] if w.kind == "lstm" else gradients
    tolerance = _ADAM_TOLERANCE if w.kind == "adam" else _TOLERANCE
    return [Expected(value, np.asarray(tolerance * abs(value).max())) for value in values]


def _iterate(count: int, x: float) -> Any:
    for _ in range(count):
        x = x * DECAY + 1 / (1 + x * x)
    return np.asarray(x)


def _step_adam(*trees: Any) -> list[Any]:
    leaves = [[layer[key] for layer in tree for key in "wb"] for tree in trees]
    stepped = [advance_adam(np, *leaf) for leaf in zip(*leaves, strict=True)]
    return [x for tree in zip(*stepped, strict=True) for x in tree]


def _differentiate_examples(weights: Any, x: Any, target: Any) -> list[Any]:
    layers = [x]
    for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
        layers.append(np.tanh(layers[-1] @ matrix + bias))
    gradients: list[Any] = []
    dy = 2 * (layers[-1] - target)
    for matrix in weights[-2::-2]:
        dy = dy * (1 - layers.pop() ** 2)
        gradients[:0] = layers[-1][:, :, None] * dy[:, None], dy
        dy = dy @ matrix.T
    return gradients


def _run_lstm(weights: Any, xs: Any) -> tuple[Any, list[Any]]:
    from_input, from_hidden, bias = weights
    hiddens = np.zeros((len(xs) + 1, xs.shape[1], len(from_hidden)))
    cells, gates = hiddens.copy(), []
    for t, x in enumerate(xs):
        keep, write, new, show = np.split(x @ from_input + hiddens[t] @ from_hidden + bias, 4, -1)
        keep, write, show = (1 / (1 + np.exp(-gate)) for gate in (keep, write, show))
        gates.append((keep, write, np.tanh(new), show))
        cells[t + 1] = keep * cells[t] + write * np.tanh(new)
        hiddens[t + 1] = show * np.tanh(cells[t + 1])

    dgates = np.empty((*xs.shape[:2], len(bias)))
    dhidden = dcell = np.zeros_like(hiddens[0])
    for t, (keep, write, new, show) in reversed([*enumerate(gates)]):
        dhidden, squashed = dhidden + 2 * hiddens[t + 1], np.tanh(cells[t + 1])
        dcell = dcell + dhidden * show * (1 - squashed**2)
        parts = (
            dcell * cells[t] * keep * (1 - keep),
            dcell * new * write * (1 - write),
            dcell * write * (1 - new**2),
            dhidden * squashed * show * (1 - show),
        )
        dgates[t] = np.concatenate(parts, -1)
        dhidden, dcell = dgates[t] @ from_hidden.T, dcell * keep
    products = [np.tensordot(x, dgates, ((0, 1), (0, 1))) for x in (xs, hiddens[:-1])]
    return hiddens[1:], [*products, dgates.sum((0, 1))]
