"""Sorts and partitions. Every sort is stable, whatever kind is asked for."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tazza._base.dtypes import INT64, is_integer
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._ir import ordering, sizes
from tazza._ir.options import as_axis
from tazza._ops import sorting
from tazza._ops.checks import require_equal
from tazza._ops.creation import arange, asarray
from tazza._ops.numpy_api.registry import Array, pick, replaces, require_between
from tazza._tracing import flow
from tazza._tracing.array import TracedArray
from tazza._tracing.proxy import unwrap

# With more keys than this, a loop takes them.
_MOST_UNROLLED_KEYS = 4


def _refuse_fields(order: Any) -> None:
    if order is not None:
        raise InvalidValueError("order= names fields, and a traced array has none")


def _sort(
    op: Any,
    a: Array,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
) -> Any:
    _refuse_fields(order)
    if kind is not None and stable is not None:
        raise InvalidValueError("kind= and stable= cannot both be given")
    if kind is not None and kind[:1].lower() not in ("q", "m", "h", "s"):
        raise InvalidValueError(f"{kind!r} is not a kind of sort")
    return op(a, axis)


replaces(np.sort)(functools.partial(_sort, sorting.sort))
replaces(np.argsort)(functools.partial(_sort, sorting.argsort))


def _partition(
    gives_indices: bool,
    a: Array,
    kth: Array,
    axis: int | None = -1,
    kind: str = "introselect",
    order: Any = None,
) -> Any:
    _refuse_fields(order)
    if kind != "introselect":
        raise InvalidValueError(f"kind must be 'introselect', not {kind!r}")
    x, ranks = asarray(a), asarray(kth)
    if not is_integer(ranks.dtype):
        raise DTypeError(f"kth must hold integers, not {ranks.dtype}")
    if ranks.ndim > 1:
        raise InvalidValueError(f"kth must be an int or a vector, not {ranks!r}")
    x = x.ravel() if axis is None or (gives_indices and x.ndim == 0) else x
    axis = as_axis(axis or 0, x.ndim)
    length, ranks = x.shape[axis], ranks.astype(INT64).ravel()
    if unwrap(x.size) != 0:
        require_between(kth, -length, length - 1, "kth is {}, outside {} to {}")
    ranks = np.where(ranks < 0, ranks + length, ranks)
    return TracedArray(ordering.partition(unwrap(x), unwrap(ranks), axis)[gives_indices])


replaces(np.partition)(functools.partial(_partition, False))
replaces(np.argpartition)(functools.partial(_partition, True))


def pick_in_rows(rows: Array, indices: Array) -> Array:
    """`np.take_along_axis` on the last axis, for indices that are known to be in range."""
    starts = arange(sizes.product(unwrap(rows.shape[:-1]))) * rows.shape[-1]
    return pick(rows.ravel(), starts.reshape(*rows.shape[:-1], 1) + indices)


def _refine(order: Array, key: Array) -> Array:
    """Sorts `order` by a key that outranks all those before it."""
    return pick_in_rows(order, sorting.argsort(pick_in_rows(key, order)))


@replaces(np.lexsort)
def lexsort(keys: Array, axis: int = -1) -> Any:
    count = len(keys) if isinstance(keys, Sequence) else unwrap(keys.shape[0] if keys.ndim else 0)
    if count == 0:
        raise DTypeError("there must be at least one key")
    is_unrolled = isinstance(keys, Sequence) or count in range(_MOST_UNROLLED_KEYS + 1)
    first, *others = map(asarray, keys if is_unrolled else [keys[0]])
    for key in others:
        _require_same_shape(first, key)
    if first.ndim == 0:
        return np.zeros_like(first, INT64)[()]
    axis = as_axis(axis, first.ndim)
    order = sorting.argsort(np.moveaxis(first, axis, -1))
    for key in others:
        order = _refine(order, np.moveaxis(key, axis, -1))
    if not is_unrolled:
        rest = np.moveaxis(keys[1:], axis + 1, -1)
        order, _ = flow.scan(lambda now, key: (_refine(now, key), None), order, rest, None, False)
    return np.moveaxis(order, -1, axis)


def _require_same_shape(first: Array, other: Array) -> None:
    if first.ndim != other.ndim:
        raise InvalidValueError(f"the keys must have one shape, but are {first!r} and {other!r}")
    for size, other_size in zip(first.shape, other.shape, strict=True):
        require_equal(other_size, size, "a key has an axis of size {}, and another of {}")
