"""The standard's reductions, running totals and differences."""

from __future__ import annotations

from typing import Any

import numpy as np

from tazza._base.dtypes import DType
from tazza.array_api._define import Array, Axes, compiled


@compiled
def all(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return x.all(axis, keepdims=keepdims)


@compiled
def any(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return x.any(axis, keepdims=keepdims)


@compiled
def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return x.argmax(axis, keepdims=keepdims)


@compiled
def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return x.argmin(axis, keepdims=keepdims)


@compiled
def count_nonzero(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return np.count_nonzero(x, axis, keepdims=keepdims)


@compiled
def max(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return x.max(axis, keepdims=keepdims)


@compiled
def min(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return x.min(axis, keepdims=keepdims)


@compiled
def mean(x: Array, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return x.mean(axis, keepdims=keepdims)


@compiled
def sum(
    x: Array, /, *, axis: Axes | None = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    return x.sum(axis, dtype, keepdims=keepdims)


@compiled
def prod(
    x: Array, /, *, axis: Axes | None = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    return x.prod(axis, dtype, keepdims=keepdims)


def _as_ddof(correction: Any) -> Any:
    """A whole number takes the dialect's own op."""
    return int(correction) if type(correction) is float and correction.is_integer() else correction


@compiled
def std(
    x: Array, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    return x.std(axis, ddof=_as_ddof(correction), keepdims=keepdims)


@compiled
def var(
    x: Array, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    return x.var(axis, ddof=_as_ddof(correction), keepdims=keepdims)


@compiled
def cumulative_sum(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    return np.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial)


@compiled
def cumulative_prod(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    return np.cumulative_prod(x, axis=axis, dtype=dtype, include_initial=include_initial)


@compiled
def diff(
    x: Array, /, *, axis: int = -1, n: int = 1, prepend: Array = None, append: Array = None
) -> Array:
    return np.diff(x, n, axis, prepend, append)
