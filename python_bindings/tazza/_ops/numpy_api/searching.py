"""Functions that look values up in sorted ones."""

from typing import Any

import numpy as np

from tazza._base.dtypes import FLOAT64, is_integer
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._ir import ordering
from tazza._ir.operands import promote
from tazza._ops import sorting
from tazza._ops.checks import require_at_most, require_equal
from tazza._ops.creation import asarray
from tazza._ops.numpy_api.registry import (
    Array,
    is_traced,
    pick,
    refuse_any,
    replaces,
    require_between,
    require_scalars,
)
from tazza._tracing.array import TracedArray
from tazza._tracing.proxy import unwrap


def as_vector(x: Array, name: str) -> Array:
    x = asarray(x)
    if x.ndim != 1:
        raise InvalidValueError(f"{name} must be a vector, not {x!r}")
    return x


@replaces(np.searchsorted)
def searchsorted(a: Array, v: Array, side: str = "left", sorter: Array = None) -> Any:
    if side not in ("left", "right"):
        raise InvalidValueError(f"side must be 'left' or 'right', not {side!r}")
    table = as_vector(a, "the sorted array")
    if sorter is not None:
        sorter = as_vector(sorter, "sorter")
        if not is_integer(sorter.dtype):
            raise DTypeError(f"sorter must hold integers, not {sorter.dtype}")
        require_equal(sorter.size, table.size, "sorter has {} indices for {} elements")
        require_between(sorter, 0, table.size - 1, "sorter holds {}, outside {} to {}")
        table = pick(table, sorter)
    operands = promote(unwrap(table), unwrap(asarray(v)))
    return TracedArray.of_result(ordering.search(*operands, right=side == "right"))


@replaces(np.digitize)
def _digitize(x: Array, bins: Array, right: bool = False) -> Any:
    edges, side = as_vector(bins, "bins"), "left" if right else "right"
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
    knots, heights = as_vector(xp, "xp").astype(FLOAT64), as_vector(fp, "fp").astype(FLOAT64)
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
