"""The options that NumPy's functions take beyond the ops of the same names."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tazza._base.dtypes import DTypeLike, is_integer
from tazza._base.errors import InvalidValueError
from tazza._interop.devices import request_device
from tazza._ir.options import ShapeLike
from tazza._ops import arithmetic, creation, joining, shapes
from tazza._ops.creation import asarray
from tazza._ops.numpy_api.registry import Array, along, replaces
from tazza._tracing.proxy import unwrap
from tazza._tracing.scalars import wrap_size


def _join(
    op: Callable[..., Any],
    arrays: Sequence[Array],
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
) -> Any:
    if dtype is not None or casting != "same_kind":
        parts = [*map(asarray, arrays)]
        arrays = [x.astype(dtype or np.result_type(*parts), casting=casting) for x in parts]
    return op(arrays, axis)


replaces(np.concatenate)(functools.partial(_join, joining.concatenate))
replaces(np.stack)(functools.partial(_join, joining.stack))


@replaces(np.clip)
def _clip(
    a: Array,
    a_min: Array = None,
    a_max: Array = None,
    out: Any = None,
    *,
    min: Array = None,
    max: Array = None,
    dtype: DTypeLike | None = None,
) -> Any:
    if dtype is not None:
        a = asarray(a).astype(dtype, casting="same_kind")
    clipped = arithmetic.clip(a, a_min, a_max, min=min, max=max)
    return clipped if dtype is None else clipped.astype(dtype, casting="same_kind")


@replaces(np.full_like)
def _full_like(
    a: Array,
    fill_value: Array,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: str | None = None,
) -> Any:
    request_device(device, "a new array")
    return creation.full_like(a, fill_value, dtype, shape=shape)


def _make_like(
    fill_value: int,
    a: Array,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: str | None = None,
) -> Any:
    return _full_like(a, fill_value, dtype, shape=shape, device=device)


replaces(np.zeros_like, np.empty_like)(functools.partial(_make_like, 0))
replaces(np.ones_like)(functools.partial(_make_like, 1))
replaces(np.broadcast_to)(lambda array, shape, subok=False: shapes.broadcast_to(array, shape))

_STATISTICS: dict[str, Callable[..., Any]] = {
    "maximum": np.max,
    "mean": np.mean,
    "median": np.median,
    "minimum": np.min,
}


def _extend(edge: Array, axis: int, width: Any, mode: str, option: Array) -> Array:
    """What goes before an axis of `edge`. `option` is the mode's own, for that side."""
    shape = (*edge.shape[:axis], width, *edge.shape[axis + 1 :])
    if mode == "linear_ramp":
        return np.linspace(option, edge[along(axis, 0)], width, False, dtype=edge.dtype, axis=axis)
    statistic = _STATISTICS[mode](edge[along(axis, slice(option))], axis, keepdims=True)
    rounded = np.round(statistic) if is_integer(edge.dtype) else statistic
    return shapes.broadcast_to(rounded.astype(edge.dtype), shape)


@replaces(np.pad)
def _pad(array: Array, pad_width: ShapeLike, mode: str = "constant", **options: Any) -> Any:
    if mode != "linear_ramp" and mode not in _STATISTICS:
        return joining.pad(array, pad_width, "constant" if mode == "empty" else mode, **options)
    name, default = ("end_values", 0) if mode == "linear_ramp" else ("stat_length", None)
    if options.keys() - {name}:
        raise InvalidValueError(f"the mode {mode!r} takes only {name}, not {', '.join(options)}")
    x = asarray(array).copy()
    option: Array = options.get(name, default)
    pairs = (
        [(option, option)] * x.ndim
        if np.ndim(option) == 0
        else np.broadcast_to(option, (x.ndim, 2))
    )
    listed = pad_width.tolist() if type(pad_width) is np.ndarray else unwrap(pad_width)
    widths = joining.read_widths(listed, x.ndim)
    for axis, (low, high, (before, after)) in enumerate(zip(*widths, pairs, strict=True)):
        head = _extend(x, axis, wrap_size(low), mode, before)
        tail = np.flip(_extend(np.flip(x, axis), axis, wrap_size(high), mode, after), axis)
        x = np.concatenate([head, x, tail], axis)
    return x
