"""Functions that look values up in sorted ones, and histograms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tazza._base.dtypes import FLOAT64, INT64, is_float, is_integer
from tazza._base.errors import DTypeError, InvalidValueError, TraceError
from tazza._ir import ordering
from tazza._ir.operands import promote
from tazza._ops import sorting
from tazza._ops.checks import require_at_most, require_equal
from tazza._ops.creation import asarray, zeros
from tazza._ops.numpy_api.registry import (
    Array,
    as_floats,
    is_traced,
    pick,
    refuse_any,
    replaces,
    require_between,
    require_scalars,
)
from tazza._tracing.array import TracedArray
from tazza._tracing.proxy import unwrap


def _as_vector(x: Array, name: str) -> Array:
    x = asarray(x)
    if x.ndim != 1:
        raise InvalidValueError(f"{name} must be a vector, not {x!r}")
    return x


@replaces(np.searchsorted)
def searchsorted(a: Array, v: Array, side: str = "left", sorter: Array = None) -> Any:
    if side not in ("left", "right"):
        raise InvalidValueError(f"side must be 'left' or 'right', not {side!r}")
    table = _as_vector(a, "the sorted array")
    if sorter is not None:
        sorter = _as_vector(sorter, "sorter")
        if not is_integer(sorter.dtype):
            raise DTypeError(f"sorter must hold integers, not {sorter.dtype}")
        require_equal(sorter.size, table.size, "sorter has {} indices for {} elements")
        require_between(sorter, 0, table.size - 1, "sorter holds {}, outside {} to {}")
        table = pick(table, sorter)
    operands = promote(unwrap(table), unwrap(asarray(v)))
    return TracedArray.of_result(ordering.search(*operands, right=side == "right"))


@replaces(np.digitize)
def _digitize(x: Array, bins: Array, right: bool = False) -> Any:
    edges, side = _as_vector(bins, "bins"), "left" if right else "right"
    known = edges if is_traced(bins) else np.asarray(bins)
    falls = (known[1:] < known[:-1]).any()
    refuse_any(falls & (known[1:] > known[:-1]).any(), "bins must only rise or only fall")
    passed = searchsorted(np.where(asarray(falls), edges[::-1], edges), x, side)
    return np.where(falls, edges.size - passed, passed)[()]


def _unroll_period(x: Array, knots: Array, heights: Array, period: Array) -> tuple[Array, ...]:
    """Brings all into one period, and repeats a knot on either side of that."""
    require_scalars(period=period)
    refuse_any(period == 0, "the period must not be zero")
    period = abs(period)
    order = sorting.argsort(knots % period)
    knots, heights = pick(knots % period, order), pick(heights, order)
    return (
        x % period,
        np.concatenate([knots[-1:] - period, knots, knots[:1] + period]),
        np.concatenate([heights[-1:], heights, heights[:1]]),
    )


@replaces(np.interp)
def _interp(
    x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None, period: Array = None
) -> Any:
    require_scalars(left=left, right=right)
    x = asarray(x).astype(FLOAT64)
    knots, heights = _as_vector(xp, "xp").astype(FLOAT64), _as_vector(fp, "fp").astype(FLOAT64)
    require_equal(heights.size, knots.size, "fp has {} values for the {} of xp")
    require_at_most(1, knots.size, "xp needs at least {} value, not {}")
    if period is not None:
        x, knots, heights = _unroll_period(x, knots, heights, period)
        left = right = None

    start = searchsorted(knots[1:-1], x, "right")
    x0, x1, y0, y1 = (pick(table, start + i) for table in (knots, heights) for i in (0, 1))
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # Beside an infinity, the other end or a level stretch may still give a number.
    from_end = np.where((x == x0) | (y0 == y1), y0, slope * (x - x1) + y1)
    y = np.where(np.isnan(y) & (~np.isnan(x) | (knots.size == 1)), from_end, y)
    first, last = (pick(knots, i) for i in (0, knots.size - 1))
    lowest, highest = (pick(heights, i) for i in (0, knots.size - 1))
    y = np.where(x == last, highest, y)
    y = np.where(x < first, lowest if left is None else left, y)
    return np.where(x > last, highest if right is None else right, y)[()]


def _find_range(x: Array, bounds: Any) -> tuple[Array, Array]:
    if bounds is None:
        data, is_empty = as_floats(x), asarray(x.size) == 0
        low = np.where(is_empty, 0, data.min(initial=np.inf))
        high = np.where(is_empty, 1, data.max(initial=-np.inf))
    else:
        low, high = bounds
    is_finite = np.isfinite(low) & np.isfinite(high)
    refuse_any(~is_finite | (low > high), "the range of the bins must be finite, and not descend")
    low, high = as_floats(low), as_floats(high)
    return np.where(low == high, low - 0.5, low), np.where(low == high, high + 0.5, high)


def _make_edges(x: Array, bins: Any, bounds: Any, dtype: Any = None) -> Array:
    """The edges of even bins are in `dtype`, and by default in that of the data and the range."""
    if isinstance(bins, str):
        raise TraceError(f"cannot estimate the bins by {bins!r}; give their number or their edges")
    if asarray(bins).ndim:
        edges = _as_vector(bins, "bins")
        known = edges if is_traced(bins) else np.asarray(bins)
        refuse_any(known[1:] < known[:-1], "the edges of the bins must not fall")
        require_at_most(1, edges.size, "the bins need at least {} edge, not {}")
        return edges.copy()
    require_at_most(1, bins, "there must be at least {} bin, not {}")
    if dtype is None:
        ends = () if bounds is None else bounds
        dtype = as_floats(zeros((), np.result_type(x, *ends))).dtype
    edges = np.linspace(*_find_range(x, bounds), bins + 1).astype(dtype)
    refuse_any(edges[1:] <= edges[:-1], "the range is too narrow for so many bins")
    return edges


def _find_bins(x: Array, edges: Array) -> Array:
    """The last bin includes its upper edge. What lies in none gets -1."""
    is_inside = (x >= pick(edges, 0)) & (x <= pick(edges, edges.size - 1)) & (edges.size > 1)
    return np.where(is_inside, searchsorted(edges[1:-1], x, "right"), -1)


def _count(bins: Array, size: Any, weights: Array) -> Array:
    """Totals in int64 or float64, which leave out bin -1."""
    if weights is not None:
        require_equal(weights.size, bins.size, "there are {} weights for {} values")
    dtype = FLOAT64 if weights is not None and is_float(weights.dtype) else INT64
    totals = zeros(size + 1, dtype)
    np.add.at(totals, bins, 1 if weights is None else weights.ravel().astype(dtype))
    return totals[:-1].copy()


@replaces(np.histogram_bin_edges)
def _histogram_bin_edges(a: Array, bins: Any = 10, range: Any = None, weights: Array = None) -> Any:
    x = asarray(a)
    return _make_edges((x.astype(np.uint8) if x.dtype == np.bool else x).ravel(), bins, range)


@replaces(np.histogram)
def _histogram(
    a: Array, bins: Any = 10, range: Any = None, density: Any = None, weights: Array = None
) -> Any:
    x, edges = asarray(a), _histogram_bin_edges(a, bins, range)
    weights = None if weights is None else asarray(weights)
    if weights is not None and weights.ndim != x.ndim:
        raise InvalidValueError(f"the weights must have the shape of {x!r}, but are {weights!r}")
    counts = _count(_find_bins(x.ravel(), edges), edges.size - 1, weights)
    counts = counts if weights is None else counts.astype(weights.dtype)
    if density:
        counts = counts / np.diff(edges).astype(FLOAT64) / counts.sum()
    return counts, edges


@replaces(np.histogramdd)
def _histogramdd(
    sample: Array, bins: Any = 10, range: Any = None, density: Any = None, weights: Array = None
) -> Any:
    points = asarray(sample)
    if points.ndim > 2:
        raise InvalidValueError(f"the sample must be a matrix, not {points!r}")
    columns = list(
        np.atleast_2d(points) if isinstance(sample, Sequence) else np.atleast_2d(points.T)
    )
    counts = bins if isinstance(bins, Sequence) or np.ndim(bins) else [bins] * len(columns)
    ranges = [None] * len(columns) if range is None else range
    if not len(columns) == len(counts) == len(ranges):
        raise InvalidValueError(
            f"bins and range must have an entry for each of {len(columns)} axes"
        )
    edges = [
        _make_edges(x, count, bounds, None if bounds is None else FLOAT64)
        for x, count, bounds in zip(columns, counts, ranges, strict=True)
    ]
    shape = [axis.size - 1 for axis in edges]
    flat: Array = 0
    for x, axis, size in zip(columns, edges, shape, strict=True):
        own = _find_bins(x, axis)
        flat = np.where((own < 0) | (flat < 0), -1, flat * size + own)
    totals = _count(flat, math.prod(shape), None if weights is None else asarray(weights))
    totals = totals.astype(FLOAT64).reshape(shape)
    if density:
        volumes = math.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"))
        totals = totals / volumes / totals.sum()
    return totals, edges


@replaces(np.histogram2d)
def _histogram2d(
    x: Array,
    y: Array,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: Array = None,
) -> Any:
    sample = [_as_vector(x, "x"), _as_vector(y, "y")]
    are_edges = (isinstance(bins, Sequence) or np.ndim(bins) > 0) and len(bins) > 2
    totals, edges = _histogramdd(sample, [bins] * 2 if are_edges else bins, range, density, weights)
    return totals, *edges
