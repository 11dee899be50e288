"""The dialect's ops that sort, select and search, on values."""

from typing import Literal

from tazza._ir import primitives
from tazza._ir.graph import Value, get_graph
from tazza._ir.sizes import Size


def sort(name: Literal["sort", "argsort"], x: Value, axis: int, descending: bool) -> Value:
    return primitives.pointwise(name, x, axis=axis, descending=descending)


def top_k(x: Value, k: Size, axis: int) -> tuple[Value, ...]:
    length = x.shape[axis]
    for low, high in (0, k), (k, length):
        get_graph().require(low, "<=", high, "cannot take {} of {} elements", k, length)
    shape = primitives.replace_axis(x.shape, axis, k)
    return primitives.emit_several("top_k", x, k, shapes=[shape] * 2, axis=axis)


def partition(x: Value, ranks: Value, axis: int) -> tuple[Value, ...]:
    """Values and indices, in order at least at the ranks."""
    return primitives.emit_several("partition", x, ranks, shapes=[x.shape] * 2, axis=axis)


def kth_value(x: Value, ranks: Value, axis: int) -> tuple[Value, ...]:
    """The values and indices that a sort would put at the ranks."""
    shape = primitives.replace_axis(x.shape, axis, *ranks.shape)
    return primitives.emit_several("kth_value", x, ranks, shapes=[shape] * 2, axis=axis)


def search(rows: Value, values: Value, *, right: bool) -> Value:
    """How many elements of its sorted row precede each value or, with `right`, do not follow it."""
    return primitives.emit("searchsorted", rows, values, shape=values.shape, right=right)
