"""`ufunc.reduce`, for the ufuncs that have no reduction of their own in NumPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tazza._base.dtypes import BOOL, DTypeLike, is_float
from tazza._base.errors import InvalidValueError
from tazza._ir import sizes
from tazza._ir.options import Axes, as_axis_set
from tazza._ops import reductions
from tazza._ops.checks import require_at_most
from tazza._ops.creation import asarray
from tazza._ops.numpy_api.accumulating import as_terms
from tazza._ops.numpy_api.registry import Array, as_mask, replaces, require_scalars
from tazza._ops.shapes import broadcast_to
from tazza._tracing import flow
from tazza._tracing.proxy import unwrap

# A long axis is taken in so many lanes, if the order of its elements does not matter.
_LANES = 256


def _find_parity(x: Array, axis: int) -> Array:
    return x.sum(axis, np.uint8) & 1 == 1


_FLOAT_REDUCTIONS: dict[np.ufunc, Callable[..., Array]] = {
    np.logaddexp: reductions.logsumexp,
    np.hypot: reductions.norm,
}
_BOOL_REDUCTIONS: dict[np.ufunc, Callable[..., Array]] = {
    np.bitwise_and: reductions.all,
    np.bitwise_or: reductions.any,
    np.bitwise_xor: _find_parity,
    np.logical_xor: _find_parity,
}


def _fold(ufunc: np.ufunc, first: Array, rows: Array) -> Array:
    def step(total: Array, row: Array) -> tuple[Array, None]:
        return ufunc(total, row).astype(rows.dtype), None

    return flow.scan(step, broadcast_to(first, rows.shape[1:]), rows, None, False)[0]


def _fold_in_any_order(ufunc: np.ufunc, identity: Array, rows: Array) -> Array:
    known = _BOOL_REDUCTIONS if rows.dtype == BOOL else _FLOAT_REDUCTIONS
    if ufunc in known and (rows.dtype == BOOL or is_float(rows.dtype)):
        return known[ufunc](rows, axis=0)
    length, *rest = rows.shape
    if sizes.estimate(unwrap(length), 0) >= _LANES * 4:
        count = (length + _LANES - 1) // _LANES
        widths = [(0, count * _LANES - length), *[(0, 0)] * len(rest)]
        padded = np.pad(rows, widths, constant_values=identity)
        rows = _fold(ufunc, identity, padded.reshape(count, _LANES, *rest))
    return _fold(ufunc, identity, rows)


@replaces(np.ufunc.reduce)
def _reduce(
    ufunc: np.ufunc,
    array: Array,
    axis: Axes | None = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Array = None,
    where: Array = True,
) -> Any:
    require_scalars(initial=initial)
    rank = np.ndim(array)
    x = as_terms(ufunc, np.atleast_1d(asarray(array)), dtype, out)
    axes = as_axis_set(unwrap(axis) if rank else None, x.ndim)
    identity = None if ufunc.identity is None else np.array(ufunc.identity).astype(x.dtype)
    if identity is None and (len(axes) > 1 or where is not True):
        raise InvalidValueError(f"{ufunc.__name__} has no identity, so it reduces one whole axis")
    if where is not True:
        x = np.where(broadcast_to(as_mask(where), x.shape), x, identity)
    rows = np.moveaxis(x, axes, tuple(range(len(axes))))
    rows = rows.reshape(math.prod(rows.shape[: len(axes)]), *rows.shape[len(axes) :])

    first = None if initial is None else asarray(initial, x.dtype)
    if identity is not None:
        total = _fold_in_any_order(ufunc, asarray(identity), rows)
        total = total if first is None else ufunc(first, total)
    elif first is not None:
        total = _fold(ufunc, first, rows)
    else:
        require_at_most(1, rows.shape[0], "without initial=, this needs {} element or more, not {}")
        total = _fold(ufunc, rows[0], rows[1:])
    return (np.expand_dims(total, axes) if keepdims and rank else total)[()]
