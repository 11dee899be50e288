"""Scaled dot-product attention."""

from __future__ import annotations

from tazza._base.errors import DTypeError, InvalidValueError
from tazza._ir.broadcasting import broadcast_shapes, broadcast_to
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_value, promote_to_float
from tazza._ir.primitives import emit, reshape
from tazza._ops.define import op


def _broadcast_batches(q: Value, k: Value, v: Value) -> list[Value]:
    """Gives the three one rank and one batch. Keys keep their few heads."""
    rank = max(q.rank, k.rank, v.rank)
    if rank == 2:
        return [q, k, v]
    q, k, v = (reshape(x, (1,) * (rank - x.rank) + x.shape) for x in (q, k, v))
    batch = broadcast_shapes([x.shape[:-3] for x in (q, k, v)])
    (shared,) = broadcast_shapes([k.shape[-3:-2], v.shape[-3:-2]])
    heads = shared if q.shape[-3] == 1 else q.shape[-3]
    return [
        broadcast_to(x, (*batch, count, *x.shape[-2:]))
        for x, count in ((q, heads), (k, shared), (v, shared))
    ]


@op()
def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Value:
    """`softmax(scale * q @ k.mT + mask) @ v`, on a CPU without storing the scores.

    A key that a query leaves out has no effect on it, even if that key or its value is NaN. A query
    that leaves out every key gives zeros.

    Args:
        q: Queries, of shape (..., heads, length, width) or (length, width).
        k: Keys. They may have fewer heads, each of which serves neighbouring heads of `q`.
        v: A value for each key, of any width.
        mask: Broadcasts to (..., heads, queries, keys). Either bools, which are true for the keys
            that take part, or floats to add, where -inf leaves a key out.
        causal: Query i also leaves out the keys after key i.
        scale: By default `1 / sqrt(width)`.
    """
    operands = promote_to_float(*map(as_value, (q, k, v)))
    if min(x.rank for x in operands) < 2:
        shapes = ", ".join(str(x.shape) for x in operands)
        raise InvalidValueError(f"q, k and v each need a length and a width, not shapes {shapes}")
    queries, keys, values = operands = _broadcast_batches(*operands)
    if mask is not None:
        given = as_value(mask)
        if given.dtype.kind in "iu":
            raise DTypeError(f"a mask holds bools, or floats to add, not {given.dtype}")
        operands.append(broadcast_to(given, (*queries.shape[:-1], keys.shape[-2])))
    return emit(
        "attention",
        *operands,
        shape=(*queries.shape[:-1], values.shape[-1]),
        causal=bool(causal),
        scale=None if scale is None else float(scale),
    )
