"""Running products and extremes, and `ufunc.accumulate`."""

import functools
from typing import Any

import numpy as np

from tazza._base.dtypes import BOOL, DTypeLike, as_dtype, is_float
from tazza._base.errors import InvalidValueError
from tazza._ir import primitives
from tazza._ir.options import as_axis
from tazza._ir.primitives import Combiner
from tazza._ops import reductions
from tazza._ops.creation import arange, asarray, ones, zeros
from tazza._ops.numpy_api.registry import Array, replaces
from tazza._tracing import flow
from tazza._tracing.array import TracedArray, require_traced
from tazza._tracing.proxy import unwrap

_COMBINERS: dict[np.ufunc, Combiner] = {
    np.add: "sum",
    np.multiply: "prod",
    np.maximum: "max",
    np.minimum: "min",
}
_BOOL_COMBINERS: dict[np.ufunc, Combiner] = {
    **dict.fromkeys([np.add, np.maximum, np.logical_or, np.bitwise_or], "max"),
    **dict.fromkeys([np.multiply, np.minimum, np.logical_and, np.bitwise_and], "min"),
}
_WITHOUT_NAN: dict[np.ufunc, np.ufunc] = {np.fmax: np.maximum, np.fmin: np.minimum}


def find_combiner(ufunc: np.ufunc, dtype: Any) -> Combiner | None:
    """The dialect's name for a ufunc on one dtype, if it has one."""
    if not is_float(dtype):
        ufunc = _WITHOUT_NAN.get(ufunc, ufunc)
    return (_BOOL_COMBINERS if dtype == BOOL else _COMBINERS).get(ufunc)


def as_terms(ufunc: np.ufunc, array: Array, dtype: DTypeLike | None, out: Any) -> Array:
    """An array in the dtype in which `ufunc` takes in one element after another."""
    if (ufunc.nin, ufunc.nout, ufunc.signature) != (2, 1, None):
        raise InvalidValueError(f"{ufunc.__name__} does not make one number of two")
    x = asarray(array)
    if x.ndim == 0:
        raise InvalidValueError("this needs an array with an axis")
    if dtype is None and out is not None:
        dtype = require_traced(out[0] if isinstance(out, tuple) else out).dtype
    if dtype is not None:
        return x.astype(as_dtype(dtype))
    sample = zeros((), x.dtype)
    result = reductions.sum(sample) if ufunc in (np.add, np.multiply) else ufunc(sample, sample)
    return x.astype(result.dtype)


def _scan(x: Array, axis: int, combiner: Combiner) -> Array:
    if x.dtype == BOOL:
        return _scan(x.astype(np.int8), axis, combiner) != 0
    return TracedArray(primitives.scan(unwrap(x), axis, combiner))


def _accumulate_in_loop(ufunc: np.ufunc, x: Array, axis: int) -> Array:
    def step(total: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        term, is_first = row
        total = np.where(is_first, term, ufunc(total, term).astype(x.dtype))
        return total, total

    x = np.moveaxis(x, axis, 0)
    _, totals = flow.scan(
        step, ones(x.shape[1:], x.dtype), (x, arange(x.shape[0]) == 0), None, False
    )
    return np.moveaxis(totals, 0, axis)


@replaces(np.ufunc.accumulate)
def _accumulate(
    ufunc: np.ufunc,
    array: Array,
    axis: int | None = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    x = as_terms(ufunc, array, dtype, out)
    if axis is None and x.ndim > 1:
        raise InvalidValueError(f"an array of rank {x.ndim} needs an axis to accumulate along")
    axis = as_axis(axis or 0, x.ndim)
    if combiner := find_combiner(ufunc, x.dtype):
        return _scan(x, axis, combiner)
    if ufunc in (np.fmax, np.fmin):
        is_number, is_max = ~np.isnan(x), ufunc is np.fmax
        filled = np.where(is_number, x, -np.inf if is_max else np.inf)
        extremes = _scan(filled, axis, "max" if is_max else "min")
        return np.where(_scan(is_number, axis, "max"), extremes, np.nan)
    if x.dtype == BOOL and ufunc in (np.logical_xor, np.bitwise_xor):
        return _scan(x.astype(np.int8), axis, "sum") & 1 != 0
    return _accumulate_in_loop(ufunc, x, axis)


def _cumprod(
    skip_nan: bool,
    a: Array,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    x = asarray(a)
    x = np.where(np.isnan(x), 1, x) if skip_nan and is_float(x.dtype) else x
    return _accumulate(
        np.multiply, x.ravel() if axis is None or not x.ndim else x, axis, dtype, out
    )


replaces(np.cumprod)(functools.partial(_cumprod, False))
replaces(np.nancumprod)(functools.partial(_cumprod, True))


def _cumulate(
    ufunc: np.ufunc,
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    totals = _accumulate(ufunc, np.atleast_1d(asarray(x)), axis, dtype, out)
    if not include_initial:
        return totals
    widths = [(int(i == as_axis(axis or 0, totals.ndim)), 0) for i in range(totals.ndim)]
    return np.pad(totals, widths, constant_values=ufunc.identity)


replaces(np.cumulative_sum)(functools.partial(_cumulate, np.add))
replaces(np.cumulative_prod)(functools.partial(_cumulate, np.multiply))
