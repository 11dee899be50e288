"""Reductions and running totals."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

import tazza as tz
from tazza.onnx._operators.arithmetic import divide
from tazza.onnx._operators.common import at, is_float, resolve_axes, resolve_axis, widen
from tazza.onnx._registry import Number, Numbers, Tensor, rule
from tazza.onnx._values import holds

Axes: TypeAlias = tuple[int, ...]


def _get_range(x: Tensor) -> tuple[Any, Any]:
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (-np.inf, np.inf) if is_float(x) else (False, True)


def _find_extreme(function: Callable[..., Any], end: int) -> Callable[..., Any]:
    def reduce(x: Tensor, axes: Axes, keepdims: bool) -> Tensor:
        if all(holds(x.shape[axis] > 0) for axis in axes):
            return function(x, axes, keepdims=keepdims)
        return function(x, axes, keepdims=keepdims, initial=_get_range(x)[end])

    return reduce


def _mean(x: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    if is_float(x):
        return tz.mean(x, axes, keepdims=keepdims)
    sums = tz.sum(x, axes, keepdims=keepdims)
    return divide(sums, tz.asarray(math.prod(x.shape[axis] for axis in axes), sums.dtype))


def _norm(x: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    return tz.norm(x, axis=axes, keepdims=keepdims) if axes else abs(x)


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "ReduceL1": lambda x, axes, keepdims: tz.sum(abs(x), axes, keepdims=keepdims),
    "ReduceL2": _norm,
    "ReduceLogSum": lambda x, axes, keepdims: np.log(tz.sum(widen(x), axes, keepdims=keepdims)),
    "ReduceLogSumExp": tz.logsumexp,
    "ReduceMax": _find_extreme(np.max, 0),
    "ReduceMean": _mean,
    "ReduceMin": _find_extreme(np.min, 1),
    "ReduceProd": tz.prod,
    "ReduceSum": tz.sum,
    "ReduceSumSquare": lambda x, axes, keepdims: tz.sum(widen(x) ** 2, axes, keepdims=keepdims),
}


def _register(name: str, function: Callable[..., Any]) -> None:
    @rule(name)
    def reduce(
        x: Tensor, axes: Numbers | None = None, *, keepdims: int, noop_with_empty_axes: int = 0
    ) -> Tensor:
        listed = resolve_axes(axes or ([] if noop_with_empty_axes else None), x.ndim)
        return function(x, tuple(listed), keepdims=bool(keepdims)).astype(x.dtype)


def _register_search(name: str, function: Callable[..., Any]) -> None:
    @rule(name)
    def search(x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0) -> Tensor:
        found = function(
            np.flip(x, axis) if select_last_index else x, axis, keepdims=bool(keepdims)
        )
        return x.shape[axis] - 1 - found if select_last_index else found


def _register_scan(name: str, function: Callable[..., Any], neutral: int) -> None:
    @rule(name)
    def accumulate(x: Tensor, axis: Number, *, exclusive: int, reverse: int) -> Tensor:
        axis = resolve_axis(axis, x.ndim)
        terms = np.flip(x, axis) if reverse else x
        if exclusive:
            widths = [(int(i == axis), 0) for i in range(x.ndim)]
            terms = tz.pad(terms, widths, constant_values=neutral)[at(axis, slice(x.shape[axis]))]
        totals = function(terms, axis, dtype=x.dtype)
        return np.flip(totals, axis) if reverse else totals


for _name, _function in _REDUCTIONS.items():
    _register(_name, _function)
_register_search("ArgMax", tz.argmax)
_register_search("ArgMin", tz.argmin)
_register_scan("CumProd", np.cumprod, 1)
_register_scan("CumSum", np.cumsum, 0)
