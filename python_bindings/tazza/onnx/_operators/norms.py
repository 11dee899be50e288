"""Normalization."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

import tazza as tz
from tazza.onnx._operators.common import resolve_axis, widen
from tazza.onnx._registry import ElementType, Tensor, rule
from tazza.onnx._values import holds


def _widen_all(x: Tensor, *parameters: Tensor) -> list[Tensor]:
    return [widen(x), *(parameter.astype(widen(x).dtype) for parameter in parameters)]


@rule("BatchNormalization", since=14)
def batch_norm(
    x: Tensor, *parameters: Tensor, epsilon: float, momentum: float, training_mode: int
) -> list[Tensor]:
    wide, scale, bias, *running = _widen_all(x if x.ndim > 1 else x[:, None], *parameters)
    given = [] if training_mode else running
    y, *current = tz.batch_norm(wide, scale, bias, *given, epsilon=epsilon, return_stats=True)
    blends = (a * momentum + b * (1 - momentum) for a, b in zip(running, current, strict=True))
    updated = [blend.astype(parameters[2].dtype) for blend in blends] if training_mode else []
    return [y.reshape(x.shape).astype(x.dtype), *updated]


@rule("BatchNormalization")
def batch_norm_by_outputs(
    x: Tensor,
    *parameters: Tensor,
    epsilon: float,
    momentum: float,
    spatial: int = 1,
    output_count: int,
) -> list[Tensor]:
    """Further outputs ask for training."""
    features = x if spatial else x.reshape(x.shape[0], math.prod(x.shape[1:]))
    y, *running = batch_norm(
        features,
        *(parameter.ravel() for parameter in parameters),
        epsilon=epsilon,
        momentum=momentum,
        training_mode=output_count > 1,
    )
    return [y.reshape(x.shape), *(z.reshape(parameters[0].shape) for z in running)]


@rule("GroupNormalization", since=21, idle=["stash_type"])
def group_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int
) -> Tensor:
    wide, scale, bias = _widen_all(x, scale, bias)
    return tz.group_norm(wide, num_groups, scale, bias, epsilon=epsilon).astype(x.dtype)


@rule("InstanceNormalization")
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return group_norm(x, scale, bias, epsilon=epsilon, num_groups=x.shape[1])


def _is_shared(parameter: Tensor, rows: tuple[Any, ...]) -> bool:
    """Whether it has the shape of a row, and so needs no broadcasting but to all the rows."""
    pairs = zip(parameter.shape, rows, strict=False)
    return parameter.ndim == len(rows) and all(holds(a == b) for a, b in pairs)


@rule("LayerNormalization")
def layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: ElementType,
) -> list[Tensor]:
    axis = resolve_axis(axis, x.ndim)
    wide, *parameters = _widen_all(x, scale, *([] if bias is None else [bias]))
    fits = all(_is_shared(parameter, x.shape[axis:]) for parameter in parameters)
    y, *statistics = tz.layer_norm(
        wide,
        *(parameters if fits else []),
        axis=tuple(range(axis, x.ndim)),
        epsilon=epsilon,
        return_stats=True,
    )
    for combine, parameter in zip((np.multiply, np.add), [] if fits else parameters, strict=False):
        y = combine(y, tz.broadcast_to(parameter, x.shape))
    kept = [*x.shape[:axis], *[1] * (x.ndim - axis)]
    return [y.astype(x.dtype), *(z.reshape(kept).astype(stash_type) for z in statistics)]


@rule("RMSNormalization", idle=["stash_type"])
def rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float) -> Tensor:
    wide, factors = _widen_all(x, scale)
    y = tz.rms_norm(wide, axis=tuple(range(resolve_axis(axis, x.ndim), x.ndim)), epsilon=epsilon)
    return (y * tz.broadcast_to(factors, x.shape)).astype(scale.dtype)


@rule("LpNormalization")
def lp_norm(x: Tensor, *, axis: int, p: Literal[1, 2]) -> Tensor:
    lengths = tz.norm(widen(x), p, axis, keepdims=True)
    return np.where(lengths == 0, 0, widen(x) / lengths).astype(x.dtype)


@rule("LRN")
def local_response_norm(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    widths = [((size - 1) // 2, size // 2) if axis == 1 else (0, 0) for axis in range(x.ndim)]
    squares = tz.pad(widen(x) ** 2, widths)
    sums = np.lib.stride_tricks.sliding_window_view(squares, size, 1).sum(-1)
    return (widen(x) * (bias + alpha / size * sums) ** -beta).astype(x.dtype)
