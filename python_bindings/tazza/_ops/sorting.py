"""Sorting, and the greatest few."""

from __future__ import annotations

from tazza._ir import ordering, primitives
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_value
from tazza._ir.options import SizeLike, as_axis, as_size
from tazza._ops.define import op


def _along(x: Value, axis: int | None) -> tuple[Value, int]:
    return (primitives.flatten(x), 0) if axis is None else (x, as_axis(axis, x.rank))


@op()
def sort(a: ArrayLike, axis: int | None = -1, *, descending: bool = False) -> Value:
    """The elements in order along an axis, or with None all of them.

    NaN is greater than any number, and -0 equals 0. Equal elements keep their order.
    """
    return ordering.sort("sort", *_along(as_value(a), axis), bool(descending))


@op()
def argsort(a: ArrayLike, axis: int | None = -1, *, descending: bool = False) -> Value:
    """The indices from which `sort` takes its elements."""
    x = as_value(a)
    # NumPy takes a scalar for a vector here, though not in `sort`.
    x = x if x.rank else primitives.flatten(x)
    return ordering.sort("argsort", *_along(x, axis), bool(descending))


@op()
def top_k(x: ArrayLike, k: SizeLike, *, axis: int = -1) -> tuple[Value, ...]:
    """The `k` greatest elements along an axis, from the greatest down, and their indices.

    NaN is greater than any number. Of equal elements, the earlier comes first.
    """
    value = as_value(x)
    return ordering.top_k(value, as_size(k), as_axis(axis, value.rank))
