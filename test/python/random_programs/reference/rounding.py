"""Conversions between dtypes, and errors measured in ulps."""

import ml_dtypes
import numpy as np

from random_programs.interval import Interval, is_float, probe, with_either_zero


def is_half(dtype):
    return is_float(dtype) and dtype.itemsize == 2


def get_precise_dtype(dtype):
    """A dtype whose rounding errors are negligible beside those of `dtype`."""
    return np.longdouble if dtype.itemsize >= 8 else np.float64


def to_precise(array):
    return array.astype(get_precise_dtype(array.dtype))


def convert(array, dtype):
    """NumPy's `astype`, except that it saturates and never rounds twice."""
    array, dtype = np.asarray(array), np.dtype(dtype)
    if is_half(array.dtype):
        array = array.astype(np.float32)
    if is_float(array.dtype) and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        number = np.where(np.isnan(array), 0, array).astype(np.longdouble)
        array = np.clip(number, np.longdouble(limits.min), np.longdouble(limits.max))
    elif is_half(dtype) and array.dtype != np.float32:
        array = _round_to_odd(to_precise(array))
    return np.asarray(array).astype(dtype)


def _round_to_odd(precise):
    """A float32 that rounds to the same half as `precise` does."""
    nearest = precise.astype(np.float32)
    truncated = nearest.view(np.uint32) - (np.abs(nearest) > np.abs(precise))
    return np.asarray(truncated | (nearest != precise)).view(np.float32)


def astype(x, dtype):
    dtype = np.dtype(dtype)
    if not isinstance(x, Interval):
        return Interval(convert(x, dtype) if is_float(dtype) else np.array(x, dtype))
    if x.dtype == dtype:
        return x
    if x.dtype.kind in "iu" and dtype.kind in "iu" and not np.can_cast(x.dtype, dtype):
        return Interval(x.get_number().astype(dtype))
    return probe(lambda array: convert(array, dtype), x)


def widen(x):
    """Half types compute in float32."""
    return astype(x, np.float32) if is_half(x.dtype) else x


def promote(*operands):
    dtype = np.result_type(*(x.dtype if isinstance(x, Interval) else x for x in operands))
    return [astype(x, dtype) for x in operands]


def within_ulps(low, high, dtype, ulps):
    """The values of `dtype` within `ulps` of a precise range, without crossing zero."""
    limits = ml_dtypes.finfo(dtype)

    def move(end, direction):
        exponent = np.maximum(np.frexp(end)[1] - 1, limits.minexp)
        ulp = np.ldexp(np.ones_like(end), np.where(end == 0, limits.minexp, exponent))
        moved = end + direction * ulps * np.ldexp(ulp, -limits.nmant)
        keeps_sign = np.signbit(moved) == np.signbit(end)
        return convert(np.where(keeps_sign | np.isnan(end), moved, 0), dtype)

    return with_either_zero(Interval(move(low, -1), move(high, 1)), (low == 0) | (high == 0))


def loosen(x, ulps):
    """Allows for the same formula being rounded in another order."""
    return within_ulps(to_precise(x.low), to_precise(x.high), x.dtype, ulps)
