"""NumPy's reductions and running sums."""

from __future__ import annotations

import math

import numpy as np

from tazza._base.dtypes import BOOL, FLOAT32, FLOAT64, INT64, UINT64, DTypeLike, as_dtype, is_float
from tazza._base.errors import TraceError
from tazza._ir import primitives
from tazza._ir.attributes import Attribute
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_value
from tazza._ir.options import Axes, as_axes, as_axis, as_axis_set, as_int
from tazza._ir.primitives import Combiner, cast, pointwise
from tazza._ops.define import op


def _for_total(a: ArrayLike, dtype: DTypeLike | None) -> Value:
    """`a` in the dtype of its sum."""
    x = as_value(a)
    if dtype is not None:
        return cast(x, as_dtype(dtype))
    return x if is_float(x.dtype) else cast(x, UINT64 if x.dtype.kind == "u" else INT64)


def _for_statistic(a: ArrayLike, dtype: DTypeLike | None) -> Value:
    """`a` in the dtype of its mean."""
    x = as_value(a)
    if dtype is None:
        return x if is_float(x.dtype) else cast(x, FLOAT64)
    if not is_float(as_dtype(dtype)):
        raise TraceError("a mean or variance needs a float dtype; call .astype() on the result")
    return cast(x, as_dtype(dtype))


def _keep_axes(result: Value, x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
    if not keepdims:
        return result
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return primitives.reshape(result, shape)


def _reduce(
    combiner: Combiner, x: Value, axis: Axes | None, keepdims: bool, *, nonempty: bool = False
) -> Value:
    # NumPy lets a scalar be reduced as if it had one axis.
    axes = () if x.rank == 0 and axis in (0, -1) else as_axis_set(axis, x.rank)
    return _keep_axes(primitives.reduce(combiner, x, axes, nonempty=nonempty), x, axes, keepdims)


def _compute_statistic(
    name: str, x: Value, axis: Axes | None, keepdims: bool, **entries: Attribute
) -> Value:
    axes = as_axis_set(axis, x.rank)
    shape = primitives.remove_axes(x.shape, axes)
    return _keep_axes(
        primitives.emit(name, x, shape=shape, axes=axes, **entries), x, axes, keepdims
    )


def _find_extreme(name: str, a: ArrayLike, axis: int | None, keepdims: bool) -> Value:
    x = as_value(a)
    line = primitives.flatten(x) if axis is None or x.rank == 0 else x
    along = as_axis(axis or 0, line.rank)
    shape = primitives.remove_axes(line.shape, [along])
    index = primitives.emit(name, line, shape=shape, axis=along)
    return _keep_axes(index, x, tuple(range(x.rank)) if axis is None else (along,), keepdims)


@op()
def sum(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Value:
    """The sum. In float32, its error is at most 2e-6 times the sum of the magnitudes."""
    x = _for_total(a, dtype)
    return _reduce("max" if x.dtype == BOOL else "sum", x, axis, keepdims)


@op()
def prod(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Value:
    """The product."""
    x = _for_total(a, dtype)
    return _reduce("min" if x.dtype == BOOL else "prod", x, axis, keepdims)


@op()
def max(a: ArrayLike, axis: Axes | None = None, *, keepdims: bool = False) -> Value:
    """The greatest element. NaN propagates."""
    return _reduce("max", as_value(a), axis, keepdims, nonempty=True)


@op()
def min(a: ArrayLike, axis: Axes | None = None, *, keepdims: bool = False) -> Value:
    """The least element. NaN propagates."""
    return _reduce("min", as_value(a), axis, keepdims, nonempty=True)


@op()
def any(a: ArrayLike, axis: Axes | None = None, *, keepdims: bool = False) -> Value:
    """Whether some element is not zero."""
    return _reduce("max", cast(as_value(a), BOOL), axis, keepdims)


@op()
def all(a: ArrayLike, axis: Axes | None = None, *, keepdims: bool = False) -> Value:
    """Whether no element is zero."""
    return _reduce("min", cast(as_value(a), BOOL), axis, keepdims)


@op()
def mean(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Value:
    """The arithmetic mean."""
    return _compute_statistic("mean", _for_statistic(a, dtype), axis, keepdims)


@op()
def var(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
) -> Value:
    """The variance: squared distances from the mean, summed and divided by `count - ddof`."""
    return _compute_statistic("var", _for_statistic(a, dtype), axis, keepdims, ddof=as_int(ddof))


@op()
def std(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
) -> Value:
    """The square root of `var`, even where that is out of range."""
    return _compute_statistic("std", _for_statistic(a, dtype), axis, keepdims, ddof=as_int(ddof))


@op()
def standardize(a: ArrayLike, axis: Axes, *, epsilon: float) -> tuple[Value, ...]:
    """`(a - mean) * inv_std`, then `mean` and `inv_std = rsqrt(var + epsilon)`, with their axes."""
    x = _for_statistic(a, None)
    axes = as_axis_set(axis, x.rank)
    shapes = [x.shape, *[primitives.remove_axes(x.shape, axes)] * 2]
    y, *statistics = primitives.emit_several(
        "standardize", x, shapes=shapes, axes=axes, epsilon=float(epsilon)
    )
    return y, *(_keep_axes(statistic, x, axes, True) for statistic in statistics)


@op()
def logsumexp(a: ArrayLike, axis: Axes | None = None, *, keepdims: bool = False) -> Value:
    """`log(sum(exp(a), axis))`, without overflow."""
    return _compute_statistic("logsumexp", _for_statistic(a, None), axis, keepdims)


@op()
def argmax(a: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """The index of the first NaN, or else of the first greatest element."""
    return _find_extreme("argmax", a, axis, keepdims)


@op()
def argmin(a: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """The index of the first NaN, or else of the first least element."""
    return _find_extreme("argmin", a, axis, keepdims)


@op()
def cumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Value:
    """The running sum along an axis, or through all elements. It is as accurate as `sum`."""
    x = _for_total(a, dtype)
    if axis is None or x.rank == 0:
        x = primitives.flatten(x)
    return primitives.scan(x, as_axis(axis or 0, x.rank))


def _find_power_norm(magnitude: Value, order: float, axis: Axes | None, keepdims: bool) -> Value:
    """Measures in units of the element that counts most, so that no power is out of range."""
    axes = as_axis_set(axis, magnitude.rank)
    x = cast(magnitude, FLOAT32) if magnitude.dtype.itemsize == 2 else magnitude
    unit = primitives.reduce("max" if order > 0 else "min", pointwise("stop_gradient", x), axes)
    is_positive = primitives.compare("gt", unit, primitives.splat(0, unit))
    is_usable = pointwise("bitwise_and", is_positive, pointwise("isfinite", unit))
    unit = primitives.where(is_usable, unit, primitives.splat(1, unit))
    kept = tuple(i for i in range(x.rank) if i not in axes)
    ratios = pointwise("divide", x, primitives.broadcast(unit, kept, x.shape))
    total = primitives.reduce("sum", pointwise("power", ratios, primitives.splat(order, x)), axes)
    root = pointwise("power", total, primitives.splat(1 / order, total))
    # As for the Euclidean norm, the derivative at 0 is 0.
    zero = primitives.splat(0, root)
    root = primitives.where(primitives.compare("eq", root, zero), zero, root)
    return _keep_axes(cast(pointwise("multiply", root, unit), magnitude.dtype), x, axes, keepdims)


@op(np.linalg.norm)
def norm(
    x: ArrayLike, ord: float | str | None = None, axis: Axes | None = None, keepdims: bool = False
) -> Value:
    """The Euclidean or Frobenius norm or, of vectors, the norm of any order.

    A matrix also has the norms of orders 1 and infinity, and of their negatives.
    """
    value = _for_statistic(x, None)
    count = len(as_axis_set(axis, value.rank))
    if ord is None or (ord, count) in ((2, 1), ("fro", 2)):
        return _compute_statistic("norm", value, axis, keepdims)
    magnitude = pointwise("abs", value)
    if count == 2 and ord in (1, -1, math.inf, -math.inf):
        # These are the extremes of the sums of columns, or of rows.
        summed = as_axes((0, 1) if axis is None else axis, value.rank)[ord not in (1, -1)]
        magnitude = _reduce("sum", magnitude, summed, keepdims=True)
        ord = math.copysign(math.inf, ord)
    elif count != 1 or isinstance(ord, str):
        raise TraceError(
            f"a norm of order {ord!r} over {count} axes is not supported; write it with np.abs, "
            "np.sum and np.max"
        )
    if ord == 1:
        return _reduce("sum", magnitude, axis, keepdims)
    if ord == 0:
        is_nonzero = primitives.compare("ne", value, primitives.splat(0, value))
        return _reduce("sum", cast(is_nonzero, value.dtype), axis, keepdims)
    if math.isfinite(ord):
        return _find_power_norm(magnitude, ord, axis, keepdims)
    if ord == -math.inf:
        return _reduce("min", magnitude, axis, keepdims, nonempty=True)
    # The norm of no elements is 0, not the identity of max.
    greatest = _reduce("max", magnitude, axis, keepdims)
    return pointwise("maximum", greatest, primitives.splat(0, greatest))
