"""Reductions and running sums."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch._ops import OpOverload

import tazza as tz
from tazza.torch._rules.registry import Array, arithmetic, aten, lacks_axes, rule

_Axes: TypeAlias = int | Sequence[int] | None


def _as_axes(axes: _Axes) -> tuple[int, ...] | None:
    """To PyTorch, no axes means all of them."""
    return (axes,) if isinstance(axes, int) else tuple(axes) if axes else None


def _define_reduction(reduce: Callable[..., Array], whole: OpOverload, along: OpOverload) -> None:
    @arithmetic(whole)
    def reduce_all(x: Array, *_: object) -> Array:
        return reduce(x)

    @arithmetic(along, unless=lacks_axes)
    def reduce_axes(x: Array, axes: _Axes, keepdims: bool, *_: object) -> Array:
        return reduce(x, _as_axes(axes), keepdims=keepdims)


_define_reduction(tz.sum, aten.sum.default, aten.sum.dim_IntList)
_define_reduction(tz.mean, aten.mean.default, aten.mean.dim)
_define_reduction(tz.prod, aten.prod.default, aten.prod.dim_int)
_define_reduction(tz.max, aten.max.default, aten.amax.default)
_define_reduction(tz.min, aten.min.default, aten.amin.default)
_define_reduction(tz.any, aten.any.default, aten.any.dim)
_define_reduction(tz.all, aten.all.default, aten.all.dim)


@rule(aten.argmax.default, unless=lacks_axes)
def argmax(_: torch.dtype, x: Array, axis: int | None, keepdims: bool) -> Array:
    return tz.argmax(x, axis, keepdims=keepdims)


@rule(aten.argmin.default, unless=lacks_axes)
def argmin(_: torch.dtype, x: Array, axis: int | None, keepdims: bool) -> Array:
    return tz.argmin(x, axis, keepdims=keepdims)


@rule(aten.max.dim, unless=lacks_axes)
def max_with_index(dtype: torch.dtype, x: Array, axis: int, keepdims: bool) -> tuple[Array, Array]:
    return tz.max(x, axis, keepdims=keepdims), argmax(dtype, x, axis, keepdims)


@rule(aten.min.dim, unless=lacks_axes)
def min_with_index(dtype: torch.dtype, x: Array, axis: int, keepdims: bool) -> tuple[Array, Array]:
    return tz.min(x, axis, keepdims=keepdims), argmin(dtype, x, axis, keepdims)


def _has_odd_correction(
    x: torch.Tensor, _: _Axes, correction: float | None, *_rest: object
) -> str | None:
    return lacks_axes(x) or (None if correction in (None, 0, 1) else "its correction is not 0 or 1")


@arithmetic(aten.var.correction, unless=_has_odd_correction)
def var(x: Array, axes: _Axes, correction: float | None, keepdims: bool) -> Array:
    return tz.var(x, _as_axes(axes), ddof=int(correction != 0), keepdims=keepdims)


@arithmetic(aten.std.correction, unless=_has_odd_correction)
def std(x: Array, axes: _Axes, correction: float | None, keepdims: bool) -> Array:
    return np.sqrt(var(x, axes, correction, keepdims))


@arithmetic(aten.var_mean.correction, unless=_has_odd_correction)
def var_mean(x: Array, axes: _Axes, correction: float | None, keepdims: bool) -> tuple[Array, ...]:
    return var(x, axes, correction, keepdims), tz.mean(x, _as_axes(axes), keepdims=keepdims)


@arithmetic(aten.logsumexp.default, unless=lacks_axes)
def logsumexp(x: Array, axes: _Axes, keepdims: bool) -> Array:
    greatest = x.max(_as_axes(axes), keepdims=True)
    shift = np.where(np.isinf(greatest), 0, greatest)
    total = np.log(np.exp(x - shift).sum(_as_axes(axes), keepdims=True)) + shift
    return total if keepdims else total.squeeze(_as_axes(axes))


def _has_odd_order(x: torch.Tensor, order: float, *_: object) -> str | None:
    return lacks_axes(x) or (None if order in (1, 2, math.inf) else "its order is not 1, 2 or inf")


@arithmetic(aten.linalg_vector_norm.default, unless=_has_odd_order)
def vector_norm(x: Array, order: float, axes: _Axes, keepdims: bool, _dtype: object) -> Array:
    if order == 2:
        return np.sqrt((x * x).sum(_as_axes(axes), keepdims=keepdims))
    return (tz.sum if order == 1 else tz.max)(abs(x), _as_axes(axes), keepdims=keepdims)


@arithmetic(aten.cumsum.default, unless=lacks_axes)
def cumsum(x: Array, axis: int, _dtype: torch.dtype | None) -> Array:
    return tz.cumsum(x, axis)
