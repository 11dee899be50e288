"""The optimizers of ONNX's preview of training."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

import tazza as tz
from tazza.onnx._registry import Tensor, rule

_DOMAIN = "ai.onnx.preview.training"


def _update(
    step: Callable[..., tuple[Tensor, ...]], tensors: Sequence[Tensor], kinds: int, decay: float
) -> list[Tensor]:
    """`tensors` lists all the parameters, all the gradients, and then each kind of state."""
    count, rest = divmod(len(tensors), kinds)
    if rest:
        raise tz.InvalidValueError(f"it needs {kinds} tensors for each parameter")
    rows = (tensors[i::count] for i in range(count))
    results = [[y.astype(x.dtype) for y in step(x, decay * x + g, *own)] for x, g, *own in rows]
    return [y for kind in zip(*results, strict=True) for y in kind]


@rule("Adagrad", domain=_DOMAIN)
def adagrad(
    rate: Tensor,
    time: Tensor,
    *tensors: Tensor,
    decay_factor: float,
    epsilon: float,
    norm_coefficient: float,
) -> list[Tensor]:
    def step(x: Tensor, g: Tensor, squares: Tensor) -> tuple[Tensor, ...]:
        squares = squares + g * g
        return x - rate / (1 + time * decay_factor) * g / (np.sqrt(squares) + epsilon), squares

    return _update(step, tensors, 3, norm_coefficient)


@rule("Adam", domain=_DOMAIN)
def adam(
    rate: Tensor,
    time: Tensor,
    *tensors: Tensor,
    alpha: float,
    beta: float,
    epsilon: float,
    norm_coefficient: float,
    norm_coefficient_post: float,
) -> list[Tensor]:
    adjusted = np.where(time > 0, rate * np.sqrt(1 - beta**time) / (1 - alpha**time), rate)

    def step(x: Tensor, g: Tensor, mean: Tensor, squares: Tensor) -> tuple[Tensor, ...]:
        mean, squares = alpha * mean + (1 - alpha) * g, beta * squares + (1 - beta) * g * g
        moved = x - adjusted.astype(x.dtype) * mean / (np.sqrt(squares) + epsilon)
        return (1 - norm_coefficient_post) * moved, mean, squares

    return _update(step, tensors, 4, norm_coefficient)


@rule("Momentum", domain=_DOMAIN)
def momentum(
    rate: Tensor,
    time: Tensor,
    *tensors: Tensor,
    alpha: float,
    beta: float,
    mode: Literal["standard", "nesterov"],
    norm_coefficient: float,
) -> list[Tensor]:
    def step(x: Tensor, g: Tensor, velocity: Tensor) -> tuple[Tensor, ...]:
        velocity = alpha * velocity + np.where(time > 0, beta * g, g)
        return x - rate * (g + alpha * velocity if mode == "nesterov" else velocity), velocity

    return _update(step, tensors, 3, norm_coefficient)
