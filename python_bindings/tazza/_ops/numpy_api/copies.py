"""Functions whose options, or whose operand's type, decide whether they copy."""

import functools
from typing import Any

import numpy as np

from tazza._base.dtypes import DTypeLike
from tazza._base.errors import InvalidValueError, TraceError
from tazza._ir.options import Axes, ShapeLike
from tazza._ops import arithmetic, creation, shapes
from tazza._ops.creation import asarray
from tazza._ops.numpy_api.registry import Array, replaces
from tazza._tracing.proxy import OVERRIDES, unwrap


@replaces(np.reshape)
def _reshape(a: Array, /, shape: ShapeLike, order: str = "C", *, copy: bool | None = None) -> Any:
    if copy is not None and not copy:
        raise TraceError("whether copy=False fails depends on the layout in memory; leave it out")
    reshaped = shapes.reshape(a, shape, order)
    return reshaped.copy(order) if copy else reshaped


@replaces(np.astype)
def _astype(x: Array, dtype: DTypeLike, /, *, copy: bool = True) -> Any:
    return x if not copy and x.dtype == dtype else creation.astype(x, dtype)


@replaces(np.flip)
def _flip(m: Array, axis: Axes | None = None) -> Any:
    flipped = shapes.flip(m, axis)
    return flipped if flipped.ndim else flipped[()]


@replaces(np.round, np.around)
def _round(a: Array, decimals: int = 0, out: Any = None) -> Any:
    rounded = arithmetic.round(a, decimals)
    # Before version 2.4, NumPy returns integers that need no rounding as they are.
    is_whole = isinstance(a, np.ndarray) and a.dtype.kind in "iu" and decimals >= 0
    return a if is_whole and np.lib.NumpyVersion(np.__version__) < "2.4.0" else rounded


@replaces(np.copy)
def _copy(a: Array, order: str = "K", subok: bool = False) -> Any:
    return creation.copy(a).copy(order)


# NumPy hands the rest over only when they are given like=.


def _convert(values: Array, dtype: DTypeLike | None = None, *, copy: bool | None) -> Any:
    x = asarray(values, dtype)
    if copy:
        return x.copy("K")
    if copy is not None and not (isinstance(values, np.ndarray) and values.dtype == x.dtype):
        raise InvalidValueError(f"copy=False, but it takes a copy to make {x!r}")
    return x


replaces(np.array)(functools.partial(_convert, copy=True))
replaces(np.asarray, np.asanyarray)(functools.partial(_convert, copy=None))


@replaces(np.ascontiguousarray)
def _ascontiguousarray(a: Array, dtype: DTypeLike | None = None) -> Any:
    x: Array = np.atleast_1d(asarray(a, dtype))
    return x._make_view_or_copy(unwrap(x), is_row_major=True)


@replaces(np.full)
def _full(
    shape: ShapeLike,
    fill_value: Array,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    device: None = None,
) -> Any:
    return creation.full(shape, fill_value, dtype).copy(order)


@replaces(np.ones)
def _ones(
    shape: ShapeLike, dtype: DTypeLike | None = None, order: str = "C", *, device: None = None
) -> Any:
    return creation.ones(shape, dtype).copy(order)


OVERRIDES.update({np.arange: creation.arange, np.empty: creation.zeros, np.zeros: creation.zeros})
