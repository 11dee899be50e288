"""Scales and zero points, as the formula that the compiler makes narrow products of."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._codes import BITS, INTEGERS
from tazza.onnx._narrow import Narrow
from tazza.onnx._operators.common import (
    along,
    at,
    convert,
    is_float,
    pad_or_cut,
    replace,
    resolve_axis,
    widen,
)
from tazza.onnx._registry import Tensor, Value
from tazza.onnx._values import as_decoded, holds


def read_zero(zero: Value) -> Tensor | None:
    """None for zeros, and one number for equal ones: no pass can read a large constant."""
    stored = zero.array if type(zero) is Narrow else zero
    if zero is None or (type(stored) is np.ndarray and not stored.any()):
        return None
    if type(zero) is np.ndarray and (zero == zero.flat[0]).all():
        zero = np.array(zero.flat[0])
    return as_decoded(zero)


Zero: TypeAlias = Annotated[Any, read_zero]


def _is_one(parameter: Tensor | None) -> bool:
    return parameter is None or holds(parameter.size == 1)


def for_all(parameter: Tensor | None) -> Tensor:
    """A parameter that must be one number."""
    if parameter is not None and not _is_one(parameter):
        extend.require_equal(parameter.size, 1, "a scale or zero point has {} elements, not {}")
    return None if parameter is None else parameter.reshape(())


def for_axis(parameter: Tensor | None, x: Tensor, axis: int) -> Tensor:
    """A number, or a vector along an axis, as it broadcasts."""
    if parameter is None or _is_one(parameter):
        return for_all(parameter)
    if parameter.ndim != 1:
        raise tz.InvalidValueError(
            f"a scale or zero point for an axis must be a vector, not of rank {parameter.ndim}"
        )
    size = x.shape[resolve_axis(axis, x.ndim)]
    extend.require_equal(parameter.size, size, "it has {} scales or zero points for an axis of {}")
    return along(parameter, axis, x.ndim)


def _for_blocks(parameter: Tensor | None, x: Tensor, axis: int, count: Any) -> Tensor | None:
    if parameter is None or _is_one(parameter):
        return for_all(parameter)
    if parameter.ndim != x.ndim:
        raise tz.InvalidValueError(
            f"the scales and zero points of blocks need rank {x.ndim}, not {parameter.ndim}"
        )
    for i, size in enumerate(replace(x.shape, axis, count)):
        if i == axis or not holds(parameter.shape[i] == 1):
            message = f"axis {i} of its scales or zero points has size {{}}, not {{}}"
            extend.require_equal(parameter.shape[i], size, message)
    return np.expand_dims(parameter, axis + 1)


def map_scaled(
    formula: Callable[[Tensor, Tensor, Tensor | None], Tensor],
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None,
    axis: int,
    block_size: int,
) -> Tensor:
    """An elementwise formula, with parameters for the whole tensor, for an axis or for blocks."""
    if block_size < 0:
        raise tz.InvalidValueError(f"a block cannot have {block_size} elements")
    if not block_size or (_is_one(scale) and _is_one(zero)):
        return formula(x, for_axis(scale, x, axis), for_axis(zero, x, axis))
    axis = resolve_axis(axis, x.ndim)
    size = x.shape[axis]
    count = (size + block_size - 1) // block_size
    scale, zero = (_for_blocks(parameter, x, axis, count) for parameter in (scale, zero))
    if holds(count == 1):
        block_size = size
    widths = replace([(0, 0)] * x.ndim, axis, (0, count * block_size - size))
    blocks = pad_or_cut(x, widths).reshape(replace(x.shape, axis, count, block_size))
    y = formula(blocks, scale, zero).reshape(replace(x.shape, axis, count * block_size))
    return y if holds(y.shape[axis] == size) else y[at(axis, slice(size))]


def center(q: Tensor, zero: Any) -> Tensor:
    """In int32, unless either is a float."""
    has_floats = is_float(q) or (hasattr(zero, "dtype") and is_float(zero))
    wide = q.astype(np.float32 if has_floats else np.int32)
    return wide if zero is None else wide - tz.astype(zero, wide.dtype)


def restore(q: Tensor, scale: Tensor, zero: Any) -> Tensor:
    """`(q - zero) * scale`, in float32 at least."""
    factors = widen(scale)
    return center(q, zero).astype(factors.dtype) * factors


def round_to(ratios: Tensor, zero: Tensor | None, dtype: Any) -> Tensor:
    """Adds the zero point. The result is still for `convert` to make a narrow type of."""
    ratios = widen(ratios)
    if dtype in BITS and dtype not in INTEGERS:
        return ratios if zero is None else ratios + zero
    # A cast saturates, and makes 0 of NaN.
    steps = np.rint(ratios)
    if zero is not None:
        steps = np.where(np.isnan(ratios), 0, steps) + zero
    return np.clip(steps, *INTEGERS[dtype]) if dtype in INTEGERS else steps.astype(dtype)


def requantize(ratios: Tensor, zero: Value, dtype: Any) -> Value:
    """For a zero point that broadcasts as it is."""
    point = read_zero(zero)
    return convert(round_to(ratios, for_all(point) if _is_one(point) else point, dtype), dtype)
