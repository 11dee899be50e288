"""Grids of samples, the slopes between samples, and polynomials."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tazza._base.dtypes import BOOL, DTypeLike, is_integer
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._ir import sizes
from tazza._ir.options import Axes, as_axes, as_axis, as_int
from tazza._ops.checks import require_at_most, require_equal
from tazza._ops.creation import arange, asarray, zeros
from tazza._ops.numpy_api.registry import Array, along, as_floats, refuse_any, replaces
from tazza._tracing.proxy import unwrap
from tazza._tracing.scalars import wrap_size

# Grids


def _as_ends(start: Array, stop: Array) -> tuple[Array, Array]:
    ends = [x if x.__class__ in (int, float) else asarray(x) for x in (start, stop)]
    dtype = as_floats(zeros((), np.result_type(*ends))).dtype
    return asarray(start, dtype), asarray(stop, dtype)


def _count_samples(num: int, rank: int) -> Array:
    require_at_most(0, num, "the number of samples must be at least {}, not {}")
    return arange(num)[(..., *[None] * rank)]


@replaces(np.linspace)
def linspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Any:
    start, stop = _as_ends(start, stop)
    span = stop - start
    index, count = _count_samples(num, span.ndim), asarray(num, np.int64) - bool(endpoint)
    intervals = np.maximum(count, 1)
    step = span / intervals.astype(span.dtype)
    samples = np.where(index == intervals, stop, index.astype(span.dtype) * step + start)
    if dtype is not None:
        samples = (np.floor(samples) if is_integer(np.dtype(dtype)) else samples).astype(dtype)
    samples = np.moveaxis(samples, 0, axis)
    return (samples, np.where(count > 0, step, np.nan)[()]) if retstep else samples


@replaces(np.logspace)
def _logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Array = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Any:
    if np.ndim(base):
        start, stop, base = np.broadcast_arrays(asarray(start), asarray(stop), asarray(base))
    samples = np.moveaxis(np.power(base, linspace(start, stop, num, endpoint)), 0, axis)
    return samples if dtype is None else samples.astype(dtype)


@replaces(np.geomspace)
def _geomspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Any:
    work = np.result_type(asarray(start), asarray(stop), 0.0, np.dtype(dtype))
    start, stop = asarray(start, work), asarray(stop, work)
    refuse_any((start == 0) | (stop == 0), "a geometric sequence cannot hold 0")
    sign = np.sign(start)
    samples = sign * _logspace(np.log10(sign * start), np.log10(sign * stop), num, endpoint)
    index = _count_samples(num, samples.ndim - 1)
    if endpoint:
        samples = np.where(index == num - 1, stop, samples)
    return np.moveaxis(np.where(index == 0, start, samples), 0, axis).astype(dtype or work)


# Slopes


def _fit_parabola(values: Sequence[Array], left: Array, right: Array, offset: Array) -> Array:
    """The slope of the parabola through three points, at `offset` from the middle one."""
    before, middle, after = values
    first, second = (middle - before) / left, (after - middle) / right
    return (first * (right - 2 * offset) + second * (left + 2 * offset)) / (left + right)


def _differentiate(x: Array, spacing: Array, edge_order: int) -> Array:
    """Along the last axis. The spacing is one step, or the coordinates."""
    length = x.shape[-1]
    require_at_most(edge_order + 1, length, "a gradient needs {} elements on each axis, not {}")
    triples = x[..., :-2], x[..., 1:-1], x[..., 2:]
    if np.ndim(spacing) == 0:
        middle = (triples[2] - triples[0]) / (2.0 * spacing)
        first = second = penultimate = last = spacing
    else:
        if np.ndim(spacing) != 1:
            raise InvalidValueError(f"coordinates must be a vector, not {asarray(spacing)!r}")
        steps = as_floats(spacing)
        require_equal(steps.size, length, "there are {} coordinates for {} elements")
        steps = np.diff(steps)
        middle = _fit_parabola(triples, steps[:-1], steps[1:], 0)
        first, second, penultimate, last = steps[:1], steps[1:2], steps[-2:-1], steps[-1:]
    if edge_order == 1:
        start, end = (x[..., 1:2] - x[..., :1]) / first, (x[..., -1:] - x[..., -2:-1]) / last
    else:
        start = _fit_parabola([t[..., :1] for t in triples], first, second, -first)
        end = _fit_parabola([t[..., -1:] for t in triples], penultimate, last, last)
    return np.concatenate([start, middle, end], -1).astype(x.dtype)


@replaces(np.gradient)
def _gradient(f: Array, *varargs: Array, axis: Axes | None = None, edge_order: int = 1) -> Any:
    if asarray(f).dtype == BOOL:
        raise DTypeError("cannot subtract bools; use .astype() first")
    if edge_order not in (1, 2):
        raise InvalidValueError(f"edge_order must be 1 or 2, not {edge_order}")
    x = as_floats(f)
    axes = range(x.ndim) if axis is None else as_axes(unwrap(axis), x.ndim)
    is_shared = len(varargs) < 2 and not any(map(np.ndim, varargs))
    spacings = (varargs or (1.0,)) * len(axes) if is_shared else varargs
    if len(spacings) != len(axes):
        raise DTypeError(f"there are {len(spacings)} spacings for {len(axes)} axes")
    slopes = [
        np.moveaxis(_differentiate(np.moveaxis(x, i, -1), spacing, edge_order), -1, i)
        for i, spacing in zip(axes, spacings, strict=True)
    ]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


@replaces(np.ediff1d)
def _ediff1d(ary: Array, to_end: Array = None, to_begin: Array = None) -> Any:
    x = asarray(ary).ravel()
    parts = (asarray(p).ravel() for p in (to_begin, x[1:] - x[:-1], to_end) if p is not None)
    return np.concatenate([part.astype(x.dtype, casting="same_kind") for part in parts])


@replaces(np.unwrap)
def _unwrap(p: Array, discont: Array = None, axis: int = -1, *, period: Array = 2 * np.pi) -> Any:
    x = asarray(p)
    axis, steps = as_axis(axis, x.ndim), np.diff(x, axis=axis)
    dtype = np.result_type(steps, period)
    half, is_odd = divmod(period, 2) if is_integer(dtype) else (period / 2, 0)
    low = -half
    wrapped = np.mod(steps - low, period) + low
    # A step of exactly half a period keeps its sign.
    wrapped = np.where((wrapped == low) & (steps > 0) & (is_odd == 0), half, wrapped)
    is_small = abs(steps) < (period / 2 if discont is None else discont)
    result, later = x.astype(dtype), along(axis, slice(1, None))
    result[later] = x[later] + np.where(is_small, 0, wrapped - steps).cumsum(axis)
    return result


# Polynomials, whose coefficients start at the highest power


def _as_coefficients(p: Array) -> Array:
    x = asarray(p)
    if x.ndim != 1:
        raise InvalidValueError(f"coefficients must be a vector, not {x!r}")
    return x


def _align_coefficients(a1: Array, a2: Array) -> list[Array]:
    a, b = (_as_coefficients(np.atleast_1d(asarray(x))) for x in (a1, a2))
    length = wrap_size(sizes.maximum(*unwrap((a.size, b.size))))
    return [np.pad(x, (length - x.size, 0)) for x in (a, b)]


def _as_order(m: int) -> int:
    if as_int(m) < 0:
        raise InvalidValueError(f"the order cannot be {m}")
    return as_int(m)


@replaces(np.polymul)
def _polymul(a1: Array, a2: Array) -> Any:
    def trim(p: Array) -> Array:
        x = _as_coefficients(np.atleast_1d(asarray(p)))
        return x[arange(x.size).min(where=x != 0, initial=asarray(x.size - 1)) :]

    return np.convolve(trim(a1), trim(a2))


@replaces(np.polyder)
def _polyder(p: Array, m: int = 1) -> Any:
    x = _as_coefficients(p)
    for _ in range(_as_order(m)):
        x = x[:-1] * arange(x.size - 1, 0, -1)
    return x


@replaces(np.polyint)
def _polyint(p: Array, m: int = 1, k: Array = None) -> Any:
    x, constants = _as_coefficients(p), asarray(0.0 if k is None else k).ravel()
    for order in range(_as_order(m)):
        constant = constants[0 if constants.size == 1 else order]
        x = np.append(x / arange(x.size, 0, -1), constant)
    return x


@replaces(np.vander)
def _vander(x: Array, N: int | None = None, increasing: bool = False) -> Any:  # noqa: N803
    base = asarray(x)
    if base.ndim != 1:
        raise InvalidValueError(f"expected a vector, not {base!r}")
    dtype = np.promote_types(base.dtype, np.int64)
    exponents = arange(zeros(base.size if N is None else N).size, dtype=dtype)
    return base.astype(dtype)[:, None] ** (exponents if increasing else exponents[::-1])


replaces(np.polyadd)(lambda a1, a2: np.add(*_align_coefficients(a1, a2)))
replaces(np.polysub)(lambda a1, a2: np.subtract(*_align_coefficients(a1, a2)))
