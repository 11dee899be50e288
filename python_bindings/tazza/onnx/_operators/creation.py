"""Tensors that are made from attributes and sizes."""

from __future__ import annotations

from typing import Any

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._narrow import Narrow
from tazza.onnx._operators.common import is_float, widen
from tazza.onnx._registry import ElementType, Size, Sizes, Tensor, Value, rule
from tazza.onnx._values import as_sizes, as_tensor, get_only, holds


@rule("Constant")
def constant(
    *,
    value: Any = None,
    sparse_value: Any = None,
    value_float: float | None = None,
    value_floats: list[float] | None = None,
    value_int: int | None = None,
    value_ints: list[int] | None = None,
) -> Value:
    given = [x for x in (value, sparse_value) if x is not None]
    given += [np.array(x, np.float32) for x in (value_float, value_floats) if x is not None]
    given += [np.array(x, np.int64) for x in (value_int, value_ints) if x is not None]
    if len(given) != 1:
        raise tz.InvalidValueError(f"it needs one value, but has {len(given)}")
    return given[0]


@rule("ConstantOfShape")
def constant_of_shape(shape: Sizes, *, value: Any = None) -> Value:
    if type(value) is Narrow:
        return Narrow(tz.full(shape, value.codes.reshape(())), value.dtype)
    return tz.full(shape, np.float32(0) if value is None else value.reshape(()))


@rule("EyeLike")
def eye_like(x: Tensor, *, dtype: ElementType = None, k: int) -> Tensor:
    rows, columns = map(tz.arange, x.shape)
    return (columns - rows[:, None] == k).astype(x.dtype if dtype is None else dtype)


def _count_integers(start: Size, limit: Size, delta: Size) -> Size:
    if holds(delta > 0) or holds(delta < 0):
        return extend.max_size(-((start - limit) // delta), 0)
    extend.require(tz.asarray(delta) != 0, "the step of a range cannot be zero")
    return extend.read_size(np.maximum(-(tz.asarray(start - limit) // delta), 0))


@rule("Range", idle=["stash_type"])
def make_range(start: Value, limit: Value, delta: Value) -> Tensor:
    dtype = start.dtype
    if is_float(start):
        first, end, step = (widen(as_tensor(x)).reshape(()) for x in (start, limit, delta))
        steps = np.ceil((end.astype(np.float64) - first) / step)
        extend.require(np.isfinite(steps), "the number of steps in a range must be finite")
        count = extend.read_size(np.maximum(steps, 0).astype(np.int64))
    else:
        first, end, step = (get_only(as_sizes(x)) for x in (start, limit, delta))
        count = _count_integers(first, end, step)
    positions = tz.arange(count)
    return (
        first + (positions.astype(first.dtype) if is_float(start) else positions) * step
    ).astype(dtype)
