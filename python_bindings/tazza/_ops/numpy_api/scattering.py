"""Functions that write at given positions: `ufunc.at`, `ufunc.reduceat` and the puts."""

from typing import Any

import numpy as np

from tazza._base.dtypes import BOOL, FLOAT64, INT64, DTypeLike, is_float, is_integer
from tazza._base.errors import DTypeError, InvalidValueError, OutOfRangeError
from tazza._ir import indexing, sizes
from tazza._ir.options import as_axis
from tazza._ops.creation import arange, asarray, zeros
from tazza._ops.numpy_api.accumulating import as_terms, find_combiner
from tazza._ops.numpy_api.registry import Array, along, pick, replaces, require_between
from tazza._ops.numpy_api.selecting import make_key_along
from tazza._ops.shapes import broadcast_to
from tazza._tracing import flow
from tazza._tracing.array import TracedArray, require_traced
from tazza._tracing.proxy import unwrap
from tazza._tracing.scalars import wrap_size

# From so many elements on, a reduction for each segment is faster than one scatter of all.
_LONG_SEGMENT = 32


def _combine_in_loop(ufunc: np.ufunc, x: Array, key: Any, operands: list[Array]) -> Array:
    places = arange(x.size).reshape(x.shape)[key]
    rows = [broadcast_to(column, places.shape).ravel() for column in (places, *operands)]

    def step(flat: Array, row: list[Array]) -> tuple[Array, None]:
        place, *others = row
        flat = flat.copy()
        flat[place] = ufunc(flat[place], *others)
        return flat, None

    return flow.scan(step, x.ravel(), rows, None, False)[0].reshape(x.shape)


def _combine(ufunc: np.ufunc, x: Array, key: Any, operands: list[Array]) -> Array:
    """What `x` holds after `ufunc.at`."""
    sample = ufunc(zeros((), x.dtype), *operands[:1])
    # Casting back after each step is like doing so after the last only within one kind of number.
    is_alike = is_float(sample.dtype) == is_float(x.dtype) and (sample.dtype == BOOL) == (
        x.dtype == BOOL
    )
    if is_alike and ufunc is np.subtract:
        ufunc, operands = np.add, [-asarray(operands[0]).astype(sample.dtype)]
    combiner = find_combiner(ufunc, sample.dtype) if is_alike else None
    if combiner is None:
        return _combine_in_loop(ufunc, x, key, operands)

    if combiner == "sum":
        # A sum of floats is made in float64 whatever they are, and one of integers wraps.
        work, terms = x, asarray(operands[0]).astype(FLOAT64 if is_float(x.dtype) else x.dtype)
    else:
        # Rounding keeps the order of floats, so their extremes need no wider copy of `x`.
        dtype = x.dtype if is_float(x.dtype) and combiner != "prod" else sample.dtype
        work, terms = x.astype(dtype), asarray(operands[0]).astype(dtype)
    selection = indexing.Selection(unwrap(x.shape), unwrap(key))
    return TracedArray(selection.combine(unwrap(work), combiner, unwrap(terms))).astype(x.dtype)


@replaces(np.ufunc.at)
def _at(ufunc: np.ufunc, a: Array, indices: Any, b: Array = None, /) -> None:
    if ufunc.nout != 1 or ufunc.signature is not None:
        raise InvalidValueError(f"{ufunc.__name__} does not give one number for each element")
    if (b is not None) != (ufunc.nin == 2):
        raise InvalidValueError(f"{ufunc.__name__} takes {ufunc.nin} operands")
    target, selection = require_traced(a)._select(unwrap(indices))
    # A Python number needs no wider a dtype than the array's to be compared or multiplied.
    is_weak = b.__class__ in (int, float) and is_float(target.dtype)
    operands = [] if b is None else [b if is_weak else asarray(b)]
    target._rebind(unwrap(_combine(ufunc, target, selection.key, operands)))


@replaces(np.ufunc.reduceat)
def _reduceat(
    ufunc: np.ufunc,
    array: Array,
    indices: Array,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    x = as_terms(ufunc, array, dtype, out)
    axis = as_axis(axis, x.ndim)
    x, starts = np.moveaxis(x, axis, 0), _as_indices(indices)
    if starts.ndim != 1:
        raise InvalidValueError(f"the indices must be a vector, not {starts!r}")
    require_between(indices, 0, x.shape[0] - 1, "index {} is outside {} to {}", kind="index")

    ends = np.append(starts, asarray(x.shape[0], INT64))[1:].reshape(starts.shape)
    rests = np.maximum(ends - starts - 1, 0)
    size, count = (sizes.estimate(unwrap(extent), 1) for extent in (x.size, starts.size))
    if find_combiner(ufunc, x.dtype) and size >= _LONG_SEGMENT * count > 0:
        along_axis = np.moveaxis(x, 0, axis)

        def reduce(_: None, bounds: tuple[Array, Array]) -> tuple[None, Array]:
            return None, ufunc.reduce(along_axis[along(axis, slice(*bounds))], axis, x.dtype)

        _, totals = flow.scan(reduce, None, (starts, starts + rests + 1), None, False)
        return np.moveaxis(totals, 0, axis)

    # Each segment starts as its first element, and takes in the rest.
    passed, steps = np.cumsum(rests), arange(rests.sum())
    marks = zeros(steps.size + 1, INT64)
    np.add.at(marks, passed, 1)
    segments = np.cumsum(marks[:-1])
    terms = pick(x, steps + pick(starts + 1 + rests - passed, segments))
    return np.moveaxis(_combine(ufunc, pick(x, starts), segments, [terms]), 0, axis)


def _as_indices(indices: Array) -> Array:
    indices = asarray(indices)
    if is_float(indices.dtype) and unwrap(indices.size) != 0:
        raise DTypeError(f"indices must be integers, not {indices.dtype}")
    return indices.astype(INT64)


@replaces(np.put)
def _put(a: Array, ind: Array, v: Array, mode: str = "raise") -> None:
    if mode not in ("raise", "wrap", "clip"):
        raise InvalidValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    target, places = require_traced(a), _as_indices(ind).ravel()
    values = asarray(v, target.dtype).ravel()
    # Without values, nothing is put.
    count = places.size * wrap_size(sizes.minimum(unwrap(values.size), 1))
    places, values = places[:count], np.pad(values, (0, 1))
    if mode != "raise":
        places = places % target.size if mode == "wrap" else np.clip(places, 0, target.size - 1)
    flat = target.flatten()
    flat[places] = pick(values, arange(places.size) % asarray(values.size - 1))
    target[...] = flat.reshape(target.shape)


@replaces(np.put_along_axis)
def _put_along_axis(arr: Array, indices: Array, values: Array, axis: int | None) -> None:
    target, indices = require_traced(arr), asarray(indices)
    x = target.flatten() if axis is None else target.copy()
    if not is_integer(indices.dtype):
        raise OutOfRangeError(f"indices must be integers, not {indices.dtype}")
    if indices.ndim != x.ndim:
        raise InvalidValueError(f"indices must have rank {x.ndim}, not {indices.ndim}")
    x[make_key_along(x, indices, axis)] = values
    target[...] = x.reshape(target.shape)
