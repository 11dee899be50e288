"""Functions that repeat, shift, join and cut arrays."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tazza._base.dtypes import FLOAT64, INT64
from tazza._base.errors import InvalidValueError
from tazza._ir import primitives, sizes
from tazza._ir.broadcasting import broadcast_shapes, broadcast_to
from tazza._ir.graph import Value, get_graph
from tazza._ir.operands import ArrayLike, as_integers, as_value
from tazza._ir.options import Axes, ShapeLike, as_axes, as_axis, as_int, as_shape, as_size
from tazza._ir.primitives import replace_axis, reshape
from tazza._ir.sizes import Size, Symbolic
from tazza._ops.creation import asarray
from tazza._ops.define import Result, op
from tazza._ops.numpy_api.registry import Array, replaces
from tazza._tracing.proxy import unwrap
from tazza._tracing.scalars import wrap_size

# No memory holds more, and a sum that is near this is far from wrapping.
_MAX_REPEATS = 2**62


def _list_axes(axis: Axes, rank: int) -> list[int]:
    """Axes that may repeat."""
    return [as_axis(i, rank) for i in (axis if isinstance(axis, Sequence) else [axis])]


@op(np.roll, result=Result.ARRAY)
def roll(a: ArrayLike, shift: ShapeLike, axis: Axes | None = None) -> Value:
    source = as_value(a)
    x = primitives.flatten(source) if axis is None else source
    shifts, axes = as_shape(shift), _list_axes(0 if axis is None else axis, x.rank)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise InvalidValueError(f"cannot pair the shifts {shifts} with the axes {axis}")
    for k in range(max(len(shifts), len(axes))):
        i, none, steps = axes[k % len(axes)], (0,) * x.rank, (1,) * x.rank
        moved = shifts[k % len(shifts)] % sizes.maximum(x.shape[i], 1)
        kept = x.shape[i] - moved
        if not isinstance(shifts[k % len(shifts)], int):
            # No size depends on the shift, which may differ from step to step or row to row.
            twice = primitives.concatenate([x, x], i)
            x = primitives.strided_slice(twice, replace_axis(none, i, kept), x.shape, steps)
            continue
        tail = replace_axis(none, i, kept), replace_axis(x.shape, i, moved)
        head = none, replace_axis(x.shape, i, kept)
        x = primitives.concatenate(
            [primitives.strided_slice(x, *p, steps) for p in (tail, head)], i
        )
    return reshape(x, source.shape)


def _stretch(x: Value, axis: int, count: Size, *, each: bool) -> Value:
    """Repeats each element of an axis, or else the whole axis."""
    new = axis + each
    shape = (*x.shape[:new], count, *x.shape[new:])
    repeated = primitives.broadcast(x, tuple(i for i in range(x.rank + 1) if i != new), shape)
    return reshape(repeated, replace_axis(x.shape, axis, x.shape[axis] * count))


@op(np.tile, result=Result.ARRAY)
def tile(a: ArrayLike, reps: ShapeLike) -> Value:
    x, counts = as_value(a), as_shape(reps)
    x = reshape(x, (1,) * (len(counts) - x.rank) + x.shape)
    for axis, count in enumerate(counts, x.rank - len(counts)):
        x = _stretch(x, axis, count, each=False)
    return x


@op(np.repeat)
def repeat(a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> Value:
    x = as_value(a)
    if axis is None or x.rank == 0:
        x = primitives.flatten(x)
    axis = as_axis(axis or 0, x.rank)
    if isinstance(repeats, int | np.integer | Symbolic):
        return _stretch(x, axis, as_size(repeats), each=True)

    shape = (x.shape[axis],)
    counts = broadcast_to(as_integers(repeats, INT64, "repeats"), shape)
    least = as_size(primitives.reduce("min", counts, (0,)))
    get_graph().require(0, "<=", least, "cannot repeat an element {} times", least)
    # A sum of floats does not wrap, and converting it saturates.
    estimate = primitives.reduce("sum", primitives.cast(counts, FLOAT64), (0,))
    message = "the counts add up to {} or more, which is too long for an axis"
    length = as_size(primitives.cast(estimate, INT64))
    get_graph().require(length, "<=", _MAX_REPEATS, message, length)
    total = get_graph().read_size(primitives.reduce("sum", counts, (0,)), sizes.AXIS_BOUNDS)
    rows = primitives.broadcast(primitives.iota(shape), (0,), (*shape, total))
    sources = primitives.emit("join_rows", rows, primitives.scan(counts, 0), total, shape=(total,))
    return primitives.gather(x, sources, axis)


@op(np.lib.stride_tricks.sliding_window_view, result=Result.READ_ONLY_VIEW)
def sliding_window_view(x: ArrayLike, window_shape: ShapeLike, axis: Axes | None = None) -> Value:
    value, widths = as_value(x), as_shape(window_shape)
    axes = range(value.rank) if axis is None else _list_axes(axis, value.rank)
    if len(widths) != len(axes):
        raise InvalidValueError(f"a window of shape {widths} does not suit {len(axes)} axes")
    for i, width in zip(axes, widths, strict=True):
        size = value.shape[i]
        get_graph().require(width, "<=", size, "a window of {} exceeds an axis of {}", width, size)
        value = primitives.windows(value, i, size - width + 1, width)
    return value


def _at_least(rank: int, *arys: Array) -> Any:
    def lift(x: Array) -> Array:
        # NumPy puts a third axis last.
        while x.ndim < rank:
            x = x[..., None] if x.ndim == 2 else x[None]
        return x

    lifted = tuple(lift(asarray(x)) for x in arys)
    return lifted[0] if len(lifted) == 1 else lifted


replaces(np.atleast_1d)(functools.partial(_at_least, 1))
replaces(np.atleast_2d)(functools.partial(_at_least, 2))
replaces(np.atleast_3d)(functools.partial(_at_least, 3))


@replaces(np.hstack)
def _hstack(tup: Sequence[Array], **options: Any) -> Any:
    parts = [_at_least(1, x) for x in tup]
    return np.concatenate(parts, 0 if parts[0].ndim == 1 else 1, **options)


@replaces(np.column_stack)
def _column_stack(tup: Sequence[Array]) -> Any:
    return np.concatenate([asarray(x) if np.ndim(x) > 1 else _at_least(2, x).T for x in tup], 1)


@replaces(np.array_split)
def _array_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> Any:
    x, cuts = asarray(ary), indices_or_sections
    if np.ndim(cuts) == 0:
        if (cuts := int(cuts)) < 1:
            raise InvalidValueError(f"cannot split an axis into {cuts} parts")
        length, extra = unwrap(divmod(x.shape[as_axis(axis, x.ndim)], cuts))
        cuts = [wrap_size(i * length + sizes.minimum(i, extra)) for i in range(1, cuts)]
    return np.split(x, cuts, axis)


def _split_along(axis: int, least_rank: int, ary: Array, indices_or_sections: Any) -> Any:
    x = asarray(ary)
    if x.ndim < least_rank:
        raise InvalidValueError(f"this needs a rank of {least_rank} or more, not {x.ndim}")
    return np.split(x, indices_or_sections, min(axis, x.ndim - 1))


@replaces(np.rot90)
def _rot90(m: Array, k: int = 1, axes: Axes = (0, 1)) -> Any:
    first, second = as_axes(unwrap(axes), m.ndim)
    for _ in range(as_int(k) % 4):
        m = np.flip(m, second).swapaxes(first, second)
    return m[...]


@replaces(np.broadcast_arrays)
def _broadcast_arrays(*args: Array, subok: bool = False) -> Any:
    arrays = [asarray(x) for x in args]
    shape = [*map(wrap_size, broadcast_shapes([unwrap(x.shape) for x in arrays]))]
    return tuple(np.broadcast_to(x, shape) for x in arrays)


@replaces(np.meshgrid)
def _meshgrid(*xi: Array, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise InvalidValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = [*range(len(xi))]
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = [
        asarray(x).ravel()[tuple(slice(None) if i == axis else None for i in range(len(xi)))]
        for x, axis in zip(xi, axes, strict=True)
    ]
    return tuple(x.copy() if copy else x for x in (grids if sparse else _broadcast_arrays(*grids)))


@replaces(np.append)
def _append(arr: Array, values: Array, axis: int | None = None) -> Any:
    return np.concatenate([asarray(arr), asarray(values)], axis)


replaces(np.vstack)(
    lambda tup, **options: np.concatenate([_at_least(2, x) for x in tup], 0, **options)
)
replaces(np.dstack)(lambda tup: np.concatenate([_at_least(3, x) for x in tup], 2))
replaces(np.hsplit)(functools.partial(_split_along, 1, 1))
replaces(np.vsplit)(functools.partial(_split_along, 0, 2))
replaces(np.dsplit)(functools.partial(_split_along, 2, 3))
replaces(np.flipud)(lambda m: np.flip(m, 0))
replaces(np.fliplr)(lambda m: np.flip(m, 1))
replaces(np.matrix_transpose)(lambda x: x.mT)
