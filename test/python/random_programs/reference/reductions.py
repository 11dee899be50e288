"""Reductions, scans, and the functions built on them."""

import math
from functools import partial

import numpy as np

from random_programs.interval import Interval, UnpredictableError, is_float, with_either_zero
from random_programs.reference.elementwise import divide, exp, log, sqrt, subtract
from random_programs.reference.rounding import astype, convert, loosen, to_precise, widen

FLOAT32_SUM_ERROR = 2e-6


def _count(x, axis):
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis).astype(int)
    return math.prod(x.shape[i] for i in axes)


def get_sum_error(dtype, count):
    """The error of a sum, relative to the sum of the magnitudes."""
    # The contract names no bound for float64. This one holds for any order of addition.
    return FLOAT32_SUM_ERROR if dtype == np.float32 else max(count, 4) * 2.0**-53


def get_finite_magnitudes(array):
    return np.where(np.isfinite(array), np.abs(array), 0)


def _add_up(total, x, count):
    """Bounds `total`, a NumPy function that adds up at most `count` elements for each result."""
    if not is_float(x.dtype):
        return Interval(total(x.get_number()))
    wide = widen(x)
    limits = np.finfo(wide.dtype)
    low, high = to_precise(wide.low), to_precise(wide.high)
    sizes = np.maximum(get_finite_magnitudes(low), get_finite_magnitudes(high))
    magnitude = total(sizes)
    if np.any(magnitude > limits.max / 2) or np.any(np.isinf(high - low)):
        raise UnpredictableError("whether a sum overflows depends on its order")

    error = get_sum_error(wide.dtype, count) * magnitude
    # Multiples of 1/16 add exactly in any order, while every partial sum fits the significand.
    if not np.any(low < high) and np.all(np.rint(16 * sizes) == 16 * sizes):
        error = np.where(16 * magnitude <= 2.0**limits.nmant, 0, error)
    result = Interval(
        *(convert(end, wide.dtype) for end in (total(low) - error, total(high) + error))
    )
    may_be_negative_zero = (magnitude == 0) & (total(np.signbit(low)) > 0)
    return astype(with_either_zero(result, may_be_negative_zero), x.dtype)


def add_along(x, axis=None, keepdims=False):
    return _add_up(partial(np.sum, axis=axis, keepdims=keepdims), x, _count(x, axis))


def _cumsum(x, axis=None):
    return _add_up(partial(np.cumsum, axis=axis), x, _count(x, axis))


def _integral_image(x, axes):
    def total(array):
        widths = [(int(axis in axes), 0) for axis in range(array.ndim)]
        return np.pad(array, widths).cumsum(axes[0]).cumsum(axes[1])

    return _add_up(total, x if is_float(x.dtype) else astype(x, np.int64), _count(x, axes))


def _multiply_up(product, x, axis):
    """Bounds `product`, a NumPy function that multiplies elements along `axis`."""
    if not x.is_exact:
        raise UnpredictableError("a product needs exact factors")
    if not is_float(x.dtype):
        return Interval(product(x.low, axis))
    wide = widen(x)
    limits, factors = np.finfo(wide.dtype), to_precise(wide.low)
    exponents = get_finite_magnitudes(np.log2(np.abs(factors)))
    if np.any(np.sum(exponents, axis) > -limits.minexp - 2):
        raise UnpredictableError("whether a product overflows depends on its order")
    value, error = product(factors, axis), _count(x, axis) * float(limits.eps)
    ends = [convert(value * (1 + sign * error), wide.dtype) for sign in (-1, 1)]
    return astype(Interval(np.minimum(*ends), np.maximum(*ends)), x.dtype)


def _prod(x, axis=None, keepdims=False):
    return _multiply_up(partial(np.prod, keepdims=keepdims), x, axis)


def _find_extreme(function, x, axis=None, keepdims=False):
    wide = widen(x)
    extreme = astype(wide.map(partial(function, axis=axis, keepdims=keepdims)), x.dtype)
    has_negative_zero = np.any((wide.low <= 0) & (wide.high >= 0) & np.signbit(wide.low))
    return with_either_zero(extreme, has_negative_zero)


def _test(function, x, axis=None, keepdims=False):
    return astype(x, bool).map(partial(function, axis=axis, keepdims=keepdims))


def _locate(function, x, axis=None, keepdims=False):
    return Interval(function(widen(x).get_number(), axis, keepdims=keepdims))


def _as_float(x):
    return x if is_float(x.dtype) else astype(x, np.float64)


def mean(x, axis=None, keepdims=False):
    x = _as_float(x)
    return astype(divide(add_along(widen(x), axis, keepdims), _count(x, axis)), x.dtype)


def var(x, axis=None, ddof=0, keepdims=False):
    x = _as_float(x)
    wide, count = widen(x), _count(x, axis)
    limits, data = np.finfo(wide.dtype), to_precise(wide.get_number())
    if count <= ddof or np.any(get_finite_magnitudes(data) ** 2 * count > limits.max / 8):
        raise UnpredictableError("a variance has too few elements, or may overflow")
    # Even the precise mean is rounded, which shows where the distances are far smaller.
    value = np.var(data - np.mean(data, axis, keepdims=True), axis, ddof=ddof, keepdims=keepdims)
    # Two passes: a few sums of squared distances from a mean that is itself off by `drift`.
    relative = get_sum_error(wide.dtype, count)
    drift = 2 * relative * np.mean(np.abs(data), axis, keepdims=keepdims)
    error = 4 * relative * (value + 2 * drift**2) + 4 * float(limits.smallest_subnormal)
    ends = (np.maximum(value - error, 0), value + error)
    return astype(Interval(*(convert(end, wide.dtype) for end in ends)), x.dtype)


def center(x, axis):
    """`x` less its true mean, whose rounding is corrected by a sum of the distances."""
    data, relative = to_precise(x.get_number()), get_sum_error(x.dtype, _count(x, axis))
    mean = np.sum(data, axis, keepdims=True) / _count(x, axis)
    distances = data - mean
    # Even the precise mean is rounded, which shows where the distances are far smaller.
    distances -= np.sum(distances, axis, keepdims=True) / _count(x, axis)
    typical = np.sum(np.abs(distances), axis, keepdims=True) / _count(x, axis)
    error = 2 * relative * (typical + relative * np.abs(mean))
    error += 2 * np.finfo(x.dtype).smallest_subnormal
    return Interval(convert(distances - error, x.dtype), convert(distances + error, x.dtype))


def _std(x, **options):
    x = _as_float(x)
    return astype(sqrt(var(widen(x), **options)), x.dtype)


def _norm(x, axis=None, keepdims=False):
    """The squares are taken in a wider type or scaled, and the result is rounded once."""
    x = _as_float(x)
    wide = widen(x) if x.dtype == np.float16 else astype(x, np.float64)
    probes = [*map(to_precise, wide.get_probes())]
    sizes = np.maximum.reduce([*map(get_finite_magnitudes, probes)])
    largest = np.max(sizes, axis, keepdims=True, initial=0)
    scale = np.where(largest > 2.0**400, 2.0**-600, np.where(largest < 2.0**-400, 2.0**600, 1))
    ends = [convert(np.square(end * scale), wide.dtype) for end in probes]
    squares = Interval(np.minimum.reduce(ends), np.maximum.reduce(ends))
    root = sqrt(add_along(squares, axis, keepdims))
    scale = scale.reshape(root.shape)
    return astype(root.map(lambda end: convert(to_precise(end) / scale, wide.dtype)), x.dtype)


def _subtract_maximum(x, axis):
    wide = widen(x)
    return subtract(wide, wide.map(partial(np.max, axis=axis, keepdims=True, initial=-np.inf)))


def _softmax(x, axis):
    powers = exp(_subtract_maximum(x, axis))
    return astype(loosen(divide(powers, add_along(powers, axis, True)), 2), x.dtype)


def _log_softmax(x, axis):
    shifted = _subtract_maximum(x, axis)
    difference = subtract(shifted, log(add_along(exp(shifted), axis, True)))
    return astype(with_either_zero(difference), x.dtype)


FUNCTIONS = {
    "sum": add_along,
    "cumsum": _cumsum,
    "cumprod": partial(_multiply_up, np.cumprod),
    "integral_image": _integral_image,
    "prod": _prod,
    "max": partial(_find_extreme, np.max),
    "min": partial(_find_extreme, np.min),
    "any": partial(_test, np.any),
    "all": partial(_test, np.all),
    "argmax": partial(_locate, np.argmax),
    "argmin": partial(_locate, np.argmin),
    "mean": mean,
    "var": var,
    "std": _std,
    "norm": _norm,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
}
