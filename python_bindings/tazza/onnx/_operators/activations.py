"""Activations. The rarer ones run the functions that define them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

import tazza as tz
from tazza.onnx._operators.common import along, resolve_axis, widen
from tazza.onnx._registry import Tensor, rule


@rule("Gelu")
def gelu(x: Tensor, *, approximate: Literal["none", "tanh"]) -> Tensor:
    return tz.gelu(x, approximate=approximate == "tanh")


@rule("Elu")
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return np.where(x < 0, alpha * np.expm1(widen(x)), widen(x)).astype(x.dtype)


@rule("Selu")
def selu(x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    return (gamma * elu(widen(x), alpha=alpha)).astype(x.dtype)


@rule("Celu")
def celu(x: Tensor, *, alpha: float) -> Tensor:
    return np.where(x < 0, alpha * np.expm1(widen(x) / alpha), widen(x)).astype(x.dtype)


@rule("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return np.where(x < 0, alpha * widen(x), widen(x)).astype(x.dtype)


@rule("PRelu")
def parametric_relu(x: Tensor, slope: Tensor) -> Tensor:
    return np.where(x < 0, x * tz.broadcast_to(slope, x.shape), x)


@rule("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return np.where(widen(x) > alpha, x, tz.zeros_like(x))


@rule("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return np.clip(alpha * widen(x) + beta, 0, 1).astype(x.dtype)


@rule("HardSwish")
def hard_swish(x: Tensor) -> Tensor:
    return (widen(x) * hard_sigmoid(widen(x), alpha=1 / 6)).astype(x.dtype)


@rule("Softsign")
def softsign(x: Tensor) -> Tensor:
    return (widen(x) / (1 + abs(widen(x)))).astype(x.dtype)


def _hardmax(x: Tensor, axis: int) -> Tensor:
    positions = along(tz.arange(x.shape[axis]), axis, x.ndim)
    return (positions == np.argmax(x, axis, keepdims=True)).astype(x.dtype)


def over_last_axes(function: Callable[[Tensor, int], Tensor], x: Tensor, axis: int) -> Tensor:
    """Before opset 13, the axes from `axis` on count as one."""
    axis = resolve_axis(axis, x.ndim)
    rows = x.reshape([*x.shape[:axis], math.prod(x.shape[axis:])])
    return function(rows, axis).reshape(x.shape)


def _register(name: str, function: Callable[[Tensor, int], Tensor]) -> None:
    @rule(name, since=13)
    def along_one_axis(x: Tensor, *, axis: int) -> Tensor:
        return function(x, axis)

    @rule(name)
    def along_the_last_axes(x: Tensor, *, axis: int) -> Tensor:
        return over_last_axes(function, x, axis)


_register("Hardmax", _hardmax)
_register("LogSoftmax", tz.log_softmax)
_register("Softmax", tz.softmax)
