"""NumPy's functions that make, convert and describe arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tazza._base.dtypes import (
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    DTypeLike,
    as_dtype,
    is_float,
    is_integer,
)
from tazza._base.errors import InvalidValueError
from tazza._ir import primitives, sizes
from tazza._ir.broadcasting import broadcast_to
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, Operand, as_operand, as_value, convert
from tazza._ir.options import Axes, ShapeLike, SizeLike, as_axis_set, as_shape, as_size
from tazza._ir.primitives import cast, pointwise
from tazza._ir.sizes import Shape, Size
from tazza._ops.define import Result, op
from tazza._tracing.proxy import OVERRIDES, Proxy


def _as_typed(x: ArrayLike, dtype: DTypeLike | None) -> Value:
    return as_value(x) if dtype is None else convert(as_operand(x), as_dtype(dtype))


def _fill_like(a: ArrayLike, value: ArrayLike, dtype: DTypeLike | None, shape: ShapeLike) -> Value:
    x = as_value(a)
    fill = _as_typed(value, x.dtype if dtype is None else dtype)
    return broadcast_to(fill, x.shape if shape is None else as_shape(shape))


@op(result=Result.CONVERSION)
def asarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Value:
    """As `numpy.asarray`, which cannot take traced values or lists of them."""
    return _as_typed(a, dtype)


@op(result=Result.LIKE)
def copy(a: ArrayLike) -> Value:
    """An array of the same elements that can be assigned to."""
    return as_value(a)


@op(result=Result.COPY)
def astype(x: ArrayLike, dtype: DTypeLike, /) -> Value:
    """Converts. A float becomes an integer by truncation, saturating, with NaN giving 0."""
    return cast(as_value(x), as_dtype(dtype))


@op(result=Result.ROW_MAJOR)
def full(shape: ShapeLike, fill_value: ArrayLike, dtype: DTypeLike | None = None) -> Value:
    """An array of `fill_value`, by default in that value's dtype."""
    return broadcast_to(_as_typed(fill_value, dtype), as_shape(shape))


@op(result=Result.ROW_MAJOR)
def zeros(shape: ShapeLike, dtype: DTypeLike | None = None) -> Value:
    """An array of zeros, by default float64."""
    return broadcast_to(_as_typed(0.0, dtype), as_shape(shape))


@op(result=Result.ROW_MAJOR)
def ones(shape: ShapeLike, dtype: DTypeLike | None = None) -> Value:
    """An array of ones, by default float64."""
    return broadcast_to(_as_typed(1.0, dtype), as_shape(shape))


@op(result=Result.LIKE)
def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    shape: ShapeLike | None = None,
) -> Value:
    """An array of `fill_value`, by default in the dtype and shape of `a`."""
    return _fill_like(a, fill_value, dtype, shape)


@op(result=Result.LIKE)
def zeros_like(
    a: ArrayLike, dtype: DTypeLike | None = None, *, shape: ShapeLike | None = None
) -> Value:
    """An array of zeros, by default in the dtype and shape of `a`."""
    return _fill_like(a, 0, dtype, shape)


@op(result=Result.LIKE)
def ones_like(
    a: ArrayLike, dtype: DTypeLike | None = None, *, shape: ShapeLike | None = None
) -> Value:
    """An array of ones, by default in the dtype and shape of `a`."""
    return _fill_like(a, 1, dtype, shape)


@op()
def arange(
    start: SizeLike,
    stop: SizeLike | None = None,
    step: SizeLike = 1,
    dtype: DTypeLike | None = None,
) -> Value:
    """Evenly spaced numbers from `start` up to `stop`, or from 0 up to a single argument."""
    bounds = [as_operand(x) for x in ((0, start, step) if stop is None else (start, stop, step))]
    has_floats = any(
        is_float(x.dtype) if isinstance(x, Value) else isinstance(x, float) for x in bounds
    )
    count = _count_float_steps(*bounds) if has_floats else _count_steps(*map(as_size, bounds))
    work = FLOAT64 if has_floats else INT64
    first = convert(bounds[0], work)
    second = pointwise("add", first, convert(bounds[2], work))
    result = work if dtype is None else as_dtype(dtype)
    return _extrapolate(cast(first, result), cast(second, result), (count,))


def _count_steps(start: Size, stop: Size, step: Size) -> Size:
    if sizes.is_equal(step, 0):
        raise InvalidValueError("the step of arange cannot be zero")
    return sizes.maximum(-((start - stop) // step), 0)


def _count_float_steps(start: Operand, stop: Operand, step: Operand) -> Size:
    number = (int, float)
    if isinstance(start, number) and isinstance(stop, number) and isinstance(step, number):
        if step == 0 or not math.isfinite(steps := (stop - start) / step):
            raise InvalidValueError(f"cannot step from {start} to {stop} by {step}")
        return max(math.ceil(steps), 0)
    low, high, stride = (convert(x, FLOAT64) for x in (start, stop, step))
    ratio = pointwise("divide", pointwise("subtract", high, low), stride)
    # A count of -1 makes the call fail, as a zero step or a NaN must.
    is_valid = primitives.compare("lt", pointwise("abs", ratio), primitives.splat(math.inf, ratio))
    count = pointwise("maximum", pointwise("ceil", ratio), primitives.splat(0, ratio))
    return as_size(cast(primitives.where(is_valid, count, primitives.splat(-1, ratio)), INT64))


def _extrapolate(first: Value, second: Value, shape: Shape) -> Value:
    """Continues from two elements, rounding where NumPy does."""
    dtype: DType = first.dtype
    work = FLOAT32 if is_float(dtype) and dtype.itemsize == 2 else dtype
    first, second = (broadcast_to(cast(x, work), shape) for x in (first, second))
    index = primitives.iota(shape)
    distance = pointwise("multiply", cast(index, work), pointwise("subtract", second, first))
    values = pointwise("add", first, distance)
    if not is_integer(dtype):
        is_second = primitives.compare("eq", index, primitives.splat(1, index))
        values = primitives.where(is_second, second, values)
    return cast(values, dtype)


def _get_size(a: Any, axis: Axes | None = None) -> Any:
    shape = getattr(a, "shape", ())
    return math.prod(shape[i] for i in as_axis_set(axis, len(shape)))


def _get_result_type(*arrays_and_dtypes: Any) -> DType:
    def describe(x: Any) -> Any:
        # A proxy for a Python number has no dtype, and stays weak.
        return getattr(x, "dtype", None) or x.__class__() if isinstance(x, Proxy) else x

    return np.result_type(*map(describe, arrays_and_dtypes))


OVERRIDES[np.shape] = lambda a: getattr(a, "shape", ())
OVERRIDES[np.ndim] = lambda a: getattr(a, "ndim", 0)
OVERRIDES[np.size] = _get_size
OVERRIDES[np.result_type] = _get_result_type
