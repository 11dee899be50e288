"""Gathers, scatters, selections and sorts."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._operators.common import along, at, is_float, resolve_axis, widen
from tazza.onnx._registry import Size, Tensor, Value, rule
from tazza.onnx._values import Listed, as_sizes, as_tensor, get_elements, get_only, holds, is_static

Reduction: TypeAlias = Literal["none", "add", "mul", "max", "min", "mean"]

_UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@rule("Gather")
def gather(x: Tensor, indices: Value, *, axis: int) -> Tensor:
    axis = resolve_axis(axis, x.ndim)
    # One known index makes a slice.
    if type(indices) in (Listed, np.ndarray) and not indices.shape and indices.dtype.kind == "i":
        return x[(*at(axis, get_elements(indices)[0]), ...)]
    return np.take(x, indices if type(x) is np.ndarray else as_tensor(indices), axis)


def _require_ranks(x: Tensor, indices: Tensor) -> None:
    if indices.ndim != x.ndim:
        raise tz.InvalidValueError(f"its indices have rank {indices.ndim}, but its data {x.ndim}")


def _index_elements(x: Tensor, indices: Tensor, axis: int) -> tuple[Tensor, ...]:
    _require_ranks(x, indices)
    index = [along(tz.arange(size), i, x.ndim) for i, size in enumerate(indices.shape)]
    index[resolve_axis(axis, x.ndim)] = indices
    return tuple(index)


@rule("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    _require_ranks(x, indices)
    axis = resolve_axis(axis, x.ndim)
    if all(holds(indices.shape[i] == x.shape[i]) for i in range(x.ndim) if i != axis):
        return np.take_along_axis(x, indices, axis)
    return x[_index_elements(x, indices, axis)]


def _index_slices(indices: Tensor) -> tuple[Tensor, ...]:
    return tuple(indices[..., i] for i in range(indices.shape[-1]))


@rule("GatherND")
def gather_slices(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    for axis in range(batch_dims):
        message = "its indices have a batch of {}, but its data one of {}"
        extend.require_equal(indices.shape[axis], x.shape[axis], message)
    batch = (along(tz.arange(x.shape[i]), i, indices.ndim - 1) for i in range(batch_dims))
    return x[(*batch, *_index_slices(indices))]


def _scatter(x: Tensor, index: tuple[Tensor, ...], updates: Tensor, reduction: Reduction) -> Tensor:
    if reduction == "mean":
        terms = (widen(y) if is_float(x) else y.astype(np.int64) for y in (x, updates))
        sums = _scatter(next(terms), index, next(terms), "add")
        counts = _scatter(tz.ones_like(sums), index, tz.ones_like(updates, sums.dtype), "add")
        return (sums / counts if is_float(x) else sums // counts).astype(x.dtype)
    y = tz.copy(x)
    if reduction == "none":
        y[index] = updates
    else:
        _UFUNCS[reduction].at(y, index, updates)
    return y


def _require_updates(updates: Tensor, shape: tuple[Any, ...]) -> None:
    """NumPy would broadcast them."""
    if updates.ndim != len(shape):
        raise tz.InvalidValueError(f"its updates have rank {updates.ndim}, not {len(shape)}")
    for axis, sizes in enumerate(zip(updates.shape, shape, strict=True)):
        extend.require_equal(*sizes, f"axis {axis} of its updates has size {{}}, not {{}}")


@rule("Scatter", "ScatterElements")
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: Reduction = "none"
) -> Tensor:
    _require_updates(updates, indices.shape)
    return _scatter(x, _index_elements(x, indices, axis), updates, reduction)


@rule("ScatterND")
def scatter_slices(
    x: Tensor, indices: Tensor, updates: Tensor, *, reduction: Reduction = "none"
) -> Tensor:
    index = _index_slices(indices)
    _require_updates(updates, (*indices.shape[:-1], *x.shape[len(index) :]))
    if index:
        return _scatter(x, index, updates, reduction)
    return _scatter(x[None], (tz.zeros(indices.shape[:-1], np.int64),), updates, reduction)[0, ...]


@rule("TensorScatter")
def scatter_rows(
    cache: Tensor,
    update: Tensor,
    starts: Tensor | None = None,
    *,
    axis: int,
    mode: Literal["linear", "circular"],
) -> Tensor:
    axis, batch = resolve_axis(axis, cache.ndim), tz.arange(cache.shape[0])[:, None]
    rows = tz.arange(update.shape[axis]) + (0 * batch if starts is None else starts[:, None])
    if mode == "circular":
        rows %= cache.shape[axis]
    tz.check(rows >= 0, "a write index is negative")
    y = tz.copy(cache)
    np.moveaxis(y, axis, 1)[batch, rows] = np.moveaxis(update, axis, 1)
    return y


@rule("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    return np.take(x, np.flatnonzero(condition), axis)


@rule("NonZero")
def find_nonzero(x: Tensor) -> Tensor:
    return np.stack(np.nonzero(np.atleast_1d(x)))[: x.ndim]


@rule("OneHot", since=11)
def one_hot(
    indices: Tensor, depth: Value, values: Tensor, *, axis: int, wraps: bool = True
) -> Tensor:
    count = get_only(get_elements(depth) if is_float(depth) else as_sizes(depth))
    if is_float(depth):
        count = int(count) if is_static(count) else extend.read_size(count.astype(np.int64))
    labels = indices.astype(np.int64)
    labels = np.where(labels < 0, labels + count, labels) if wraps else labels
    off, on = values
    return np.where(tz.one_hot(labels, count, dtype="bool", axis=axis), on, off)


@rule("OneHot")
def one_hot_from_zero(indices: Tensor, depth: Value, values: Tensor, *, axis: int) -> Tensor:
    return one_hot(indices, depth, values, axis=axis, wraps=False)


@rule("Trilu")
def take_triangle(x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    rows, columns = map(tz.arange, x.shape[-2:])
    diagonals, first = columns - rows[:, None], 0 if k is None else k.reshape(())
    return np.where(diagonals >= first if upper else diagonals <= first, x, tz.zeros_like(x))


@rule("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int) -> Tensor:
    fits = (lengths >= 0) & (lengths <= x.shape[time_axis])
    tz.check(fits, "a sequence's length is negative, or more than the tensor has")
    times = along(tz.arange(x.shape[time_axis]), time_axis, x.ndim)
    ends = along(lengths, batch_axis, x.ndim)
    return np.take_along_axis(x, np.where(times < ends, ends - 1 - times, times), time_axis)


@rule("TopK", idle=["sorted"])
def top_k(x: Tensor, k: Size, *, axis: int, largest: int = 1) -> list[Tensor]:
    if largest:
        return [*tz.top_k(x, k, axis=axis)]
    if not is_float(x):
        flipped, indices = tz.top_k(~x, k, axis=axis)
        return [~flipped, indices]
    # NaN is the greatest either way.
    indices = tz.top_k(np.fmax(-x, -np.inf), k, axis=axis)[1]
    return [np.take_along_axis(x, indices, axis), indices]


@rule("Unique")
def unique(x: Tensor, *, axis: int | None = None, sorted: int) -> list[Tensor]:
    values, firsts, inverse, counts = np.unique(x, True, True, True, axis)
    if sorted:
        return [values, firsts, inverse.ravel(), counts]
    order = np.argsort(firsts)
    moved = np.take(values, order, axis or 0)
    return [moved, firsts[order], np.argsort(order)[inverse.ravel()], counts[order]]
