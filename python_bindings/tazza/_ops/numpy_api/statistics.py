"""Reductions with NumPy's every keyword, those that skip NaN, and differences."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tazza._base.dtypes import BOOL, DTypeLike, is_float
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._ir.options import Axes, as_axes, as_axis
from tazza._ops import reductions
from tazza._ops.creation import asarray
from tazza._ops.numpy_api.registry import (
    Array,
    along,
    as_floats,
    as_mask,
    refuse_any,
    replaces,
    require_scalars,
)
from tazza._ops.shapes import broadcast_to
from tazza._tracing.array import require_traced
from tazza._tracing.proxy import unwrap


def _select(x: Array, where: Array, skip_nan: bool = False) -> Array | None:
    """Which elements count, or None if all do."""
    mask = None if where is True else broadcast_to(as_mask(where), x.shape)
    if skip_nan and is_float(x.dtype):
        return ~np.isnan(x) if mask is None else mask & ~np.isnan(x)
    return mask


def _fill(x: Array, mask: Array | None, neutral: Array) -> Array:
    return x if mask is None else np.where(mask, x, asarray(neutral, x.dtype))


def _choose_accumulator(x: Array, dtype: DTypeLike | None, out: Any) -> DTypeLike | None:
    """Without a dtype, NumPy accumulates in floats that are as wide as those of `out`."""
    if dtype is None and out is not None and is_float(require_traced(out).dtype):
        return np.result_type(x, out)
    return dtype


def _define_total(function: Any, nan_function: Any, op: Any, combine: np.ufunc) -> None:
    def total(
        skip_nan: bool,
        a: Array,
        axis: Axes | None = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Array = None,
        where: Array = True,
    ) -> Any:
        require_scalars(initial=initial)
        x = asarray(a)
        dtype = _choose_accumulator(x, dtype, out)
        x = _fill(x, _select(x, where, skip_nan), combine.identity)
        result = op(x, axis, dtype, keepdims=keepdims)
        return result if initial is None else combine(asarray(initial, result.dtype), result)

    replaces(function)(functools.partial(total, False))
    replaces(nan_function)(functools.partial(total, True))


_define_total(np.sum, np.nansum, reductions.sum, np.add)
_define_total(np.prod, np.nanprod, reductions.prod, np.multiply)


def _find_extreme(
    op: Any,
    skip_nan: bool,
    a: Array,
    axis: Axes | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Array = None,
    where: Array = True,
) -> Any:
    require_scalars(initial=initial)
    x, is_max = asarray(a), op is reductions.max
    mask = _select(x, where, skip_nan)
    if initial is None and where is not True:
        raise InvalidValueError("where= needs initial=, the result if no element is selected")
    if initial is None and mask is None:
        return op(x, axis, keepdims=keepdims)

    first = None if initial is None else asarray(initial, x.dtype)
    loser = (-np.inf if is_max else np.inf) if is_float(x.dtype) else first
    axes = range(x.ndim) if axis is None or not x.ndim else as_axes(unwrap(axis), x.ndim)
    filled, has_filler = _fill(x, mask, loser), mask is not None
    if first is not None and not axes:
        filled = np.stack([filled, broadcast_to(first, x.shape)])
        result, places = op(filled, 0), 2
    else:
        filled = filled if first is None else _append_once(filled, first, axes, loser)
        has_filler |= len(axes) > 1
        result, places = op(filled, axis, keepdims=keepdims), _count_along(filled, axes)
    beats_filler = isinstance(initial, int | float) and abs(initial) < np.inf
    if not has_filler or beats_filler or not is_float(x.dtype):
        return result

    # At that infinity the filler ties, and takes shares of the derivative. A factor gives them
    # back to the true elements, and leaves the value as it is.
    wide = np.promote_types(x.dtype, np.float32)
    count = _count_along(x, axes) if mask is None else mask.sum(axis, wide, keepdims=keepdims)
    count = asarray(count + (first is not None), wide)
    factor = np.where(result == loser, np.where(count > 0, places / count, np.nan), 1)
    return (result * factor.astype(wide)).astype(x.dtype)[()]


def _count_along(x: Array, axes: Sequence[int]) -> Any:
    return math.prod(x.shape[i] for i in axes)


def _append_once(x: Array, element: Array, axes: Sequence[int], filler: Array) -> Array:
    """Adds a place at the end of each axis. The corner holds the element, and the rest filler."""
    corner = broadcast_to(element, [1 if i in axes else size for i, size in enumerate(x.shape)])
    outer, *others = sorted(axes)
    before = [(x.shape[i] if i in others else 0, 0) for i in range(x.ndim)]
    after = [(0, int(i in others)) for i in range(x.ndim)]
    parts = np.pad(x, after, constant_values=filler), np.pad(corner, before, constant_values=filler)
    return np.concatenate(parts, outer)


def _nan_unless(condition: Array, like: Array) -> Array:
    """A term that changes nothing where the condition holds."""
    return np.where(condition, -0.0, np.nan).astype(like.dtype)


replaces(np.max, np.amax)(functools.partial(_find_extreme, reductions.max, False))
replaces(np.min, np.amin)(functools.partial(_find_extreme, reductions.min, False))
replaces(np.nanmax)(functools.partial(_find_extreme, reductions.max, True))
replaces(np.nanmin)(functools.partial(_find_extreme, reductions.min, True))


def _locate_extreme(
    op: Any,
    skip_nan: bool,
    a: Array,
    axis: int | None = None,
    out: Any = None,
    *,
    keepdims: bool = False,
) -> Any:
    if out is not None and not np.can_cast(require_traced(out).dtype, np.int64):
        raise DTypeError(f"out= must hold indices, not {out.dtype}")
    x = asarray(a)
    if (mask := _select(x, True, skip_nan)) is not None:
        refuse_any(~mask.any(axis), "cannot locate an extreme in a slice that is all NaN")
    neutral = -np.inf if op is reductions.argmax else np.inf
    return op(_fill(x, mask, neutral), axis, keepdims=keepdims)


replaces(np.argmax)(functools.partial(_locate_extreme, reductions.argmax, False))
replaces(np.argmin)(functools.partial(_locate_extreme, reductions.argmin, False))
replaces(np.nanargmax)(functools.partial(_locate_extreme, reductions.argmax, True))
replaces(np.nanargmin)(functools.partial(_locate_extreme, reductions.argmin, True))


def _test(
    op: Any,
    a: Array,
    axis: Axes | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Array = True,
) -> Any:
    x = asarray(a)
    return op(_fill(x, _select(x, where), op is reductions.all), axis, keepdims=keepdims)


replaces(np.any)(functools.partial(_test, reductions.any))
replaces(np.all)(functools.partial(_test, reductions.all))


def _get_mean_dtype(x: Array, dtype: DTypeLike | None) -> Any:
    return reductions.mean(np.zeros_like(x, shape=()), dtype=dtype).dtype


def _mean(
    skip_nan: bool,
    a: Array,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Array = True,
) -> Any:
    x = asarray(a)
    dtype = _choose_accumulator(as_floats(x), dtype, out)
    if (mask := _select(x, where, skip_nan)) is None:
        return reductions.mean(x, axis, dtype, keepdims=keepdims)
    total = _fill(x, mask, 0).sum(axis, np.float64, keepdims=keepdims)
    return (total / mask.sum(axis, keepdims=keepdims)).astype(_get_mean_dtype(x, dtype))


def _find_safe_scale(length: Array, is_rooted: bool) -> Array:
    """A power of two that keeps sums of squares in range wherever the result is."""
    down, up = (2.0**-600, 2.0**600) if is_rooted else (2.0**-100, 1.0)
    return np.where(length > 2.0**400, down, np.where(length < 2.0**-400, up, 1.0))


def _spread(
    op: Any,
    skip_nan: bool,
    a: Array,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array = None,
    correction: Any = None,
) -> Any:
    x, ddof = asarray(a), ddof if correction is None else correction
    require_scalars(ddof=ddof)
    dtype = _choose_accumulator(as_floats(x), dtype, out)
    if mean is not None and skip_nan and is_float(x.dtype):
        mean = broadcast_to(mean, x.shape)
    elif mean is not None and dtype is None and is_float(x.dtype):
        dtype = np.subtract(x, mean).dtype
    mask = _select(x, where, skip_nan)
    if mask is None and mean is None and isinstance(ddof, int):
        return op(x, axis, dtype, ddof=ddof, keepdims=keepdims)

    wide, mask = x.astype(np.float64), np.ones_like(x, bool) if mask is None else mask
    # A sum allows a scalar one axis.
    axes = axis if x.ndim else None
    scale: Array = 1.0
    if x.dtype == np.float64:
        magnitudes = abs(wide) if mean is None else np.maximum(abs(wide), abs(mean))
        length = reductions.norm(_fill(magnitudes, mask, 0), None, axes, True)
        scale = _find_safe_scale(length, is_rooted=op is reductions.std)
    wide = wide * scale
    mean = np.mean(wide, axis, keepdims=True, where=mask) if mean is None else mean * scale
    squares = np.square(_fill(wide - mean, mask, 0)).sum(axis, keepdims=True)
    freedom = mask.sum(axis, keepdims=True) - ddof
    variance = squares / np.maximum(freedom, 0)
    if op is reductions.std:
        # As for abs, the derivative at 0 is 0.
        result = np.where(variance == 0, 0, np.sqrt(variance)) / scale
    else:
        result = variance / scale / scale
    if skip_nan and is_float(x.dtype):
        result = result + _nan_unless(freedom > 0, result)
    result = result if keepdims else result.squeeze(axes)
    return result.astype(_get_mean_dtype(x, dtype))[()]


replaces(np.mean)(functools.partial(_mean, False))
replaces(np.nanmean)(functools.partial(_mean, True))
replaces(np.var)(functools.partial(_spread, reductions.var, False))
replaces(np.nanvar)(functools.partial(_spread, reductions.var, True))
replaces(np.std)(functools.partial(_spread, reductions.std, False))
replaces(np.nanstd)(functools.partial(_spread, reductions.std, True))


def _cumsum(
    skip_nan: bool,
    a: Array,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    x = asarray(a)
    x = _fill(x, _select(x, True, skip_nan), 0)
    return reductions.cumsum(x, axis, _choose_accumulator(x, dtype, out))


replaces(np.cumsum)(functools.partial(_cumsum, False))
replaces(np.nancumsum)(functools.partial(_cumsum, True))


@replaces(np.ptp)
def _ptp(a: Array, axis: Axes | None = None, out: Any = None, keepdims: bool = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@replaces(np.count_nonzero)
def _count_nonzero(a: Array, axis: Axes | None = None, *, keepdims: bool = False) -> Any:
    return asarray(a, bool).sum(axis, keepdims=keepdims)


@replaces(np.average)
def _average(
    a: Array,
    axis: Axes | None = None,
    weights: Array = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    x = as_floats(a)
    if weights is None:
        mean = x.mean(axis, keepdims=keepdims)
        total = np.ones_like(x, bool).sum(axis, keepdims=keepdims).astype(mean.dtype)
        return (mean, total) if returned else mean

    weights = asarray(weights)
    if weights.ndim != x.ndim:
        axes = () if axis is None else as_axes(unwrap(axis), x.ndim)
        if weights.ndim != len(axes) or not axes:
            raise InvalidValueError(f"weights of shape {unwrap(weights.shape)} need their axes")
        weights = weights.reshape(*weights.shape, *[1] * (x.ndim - len(axes)))
        weights = np.moveaxis(weights, tuple(range(len(axes))), axes)
    weights = weights.astype(np.result_type(x, weights))
    total = broadcast_to(weights, x.shape).sum(axis, keepdims=keepdims)
    refuse_any(total == 0, "cannot average with weights that sum to zero")
    mean = (x * weights).sum(axis, keepdims=keepdims) / total
    return (mean, total) if returned else mean


def _get_slicer(x: Array, axis: int) -> Callable[[int | None, int | None], Array]:
    return lambda start, stop: x[along(as_axis(axis, x.ndim), slice(start, stop))]


@replaces(np.diff)
def _diff(a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None) -> Any:
    if n < 0:
        raise InvalidValueError(f"the order cannot be {n}")
    if n == 0:
        return a
    x = asarray(a)
    axis = as_axis(axis, x.ndim)
    edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    parts = [asarray(part) for part in (prepend, x, append) if part is not None]
    x = np.concatenate([part if part.ndim else broadcast_to(part, edge) for part in parts], axis)
    for _ in range(n):
        cut = _get_slicer(x, axis)
        x = (np.not_equal if x.dtype == BOOL else np.subtract)(cut(1, None), cut(None, -1))
    return x


@replaces(np.trapezoid)
def _trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Any:
    y = asarray(y)
    if x is not None:
        x, later_axes = asarray(x), y.ndim - 1 - as_axis(axis, y.ndim)
        dx = np.diff(x)[(..., *[None] * later_axes)] if x.ndim == 1 else np.diff(x, axis=axis)
    cut = _get_slicer(y, axis)
    return (dx * (cut(1, None) + cut(None, -1)) / 2.0).sum(axis)
