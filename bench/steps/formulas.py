"""Each step, written once for Tazza and for JAX."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bench.steps.workloads import ADAM_EPSILON, BETA1, BETA2, DECAY, RATE, Step


class Library(NamedTuple):
    np: Any
    sigmoid: Callable[..., Any]
    scan: Callable[..., Any]
    fori_loop: Callable[..., Any]
    grad: Callable[..., Any]
    vmap: Callable[..., Any]


def advance_adam(np: Any, parameter: Any, gradient: Any, mean: Any, square: Any) -> tuple[Any, ...]:
    """One leaf's next parameter and moments."""
    mean = BETA1 * mean + (1 - BETA1) * gradient
    square = BETA2 * square + (1 - BETA2) * gradient * gradient
    return parameter - RATE * mean / (np.sqrt(square) + ADAM_EPSILON), mean, square


def define(w: Step, library: Library) -> Callable[..., Any]:
    """Any step but Adam's, for which each library updates in its own way."""
    np, sigmoid = library.np, library.sigmoid

    def lstm(weights: Any, xs: Any) -> Any:
        from_input, from_hidden, bias = weights

        def step(state: Any, x: Any) -> Any:
            hidden, cell = state
            gates = x @ from_input + hidden @ from_hidden + bias
            keep, write, new, show = np.split(gates, 4, axis=-1)
            cell = sigmoid(keep) * cell + sigmoid(write) * np.tanh(new)
            hidden = sigmoid(show) * np.tanh(cell)
            return (hidden, cell), hidden

        zeros = np.zeros((xs.shape[1], from_hidden.shape[0]), xs.dtype)
        return library.scan(step, (zeros, zeros), xs)[1]

    def loss(weights: Any, x: Any, target: Any) -> Any:
        for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
            x = np.tanh(x @ matrix + bias)
        return ((x - target) ** 2).sum()

    def iterate(start: Any) -> Any:
        return library.fori_loop(0, w.shape[0], lambda _, x: x * DECAY + 1 / (1 + x * x), start)

    formulas: dict[str, Callable[..., Any]] = {
        "lstm": lstm,
        "lstm_grad": lambda *args: library.grad(lambda *xs: (lstm(*xs) ** 2).sum())(*args),
        "per_example": lambda *args: library.vmap(library.grad(loss), (None, 0, 0))(*args),
        "scalar_loop": iterate,
    }
    return formulas[w.kind]
