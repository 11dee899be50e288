"""The reference with single values in the place of intervals, so that results can be subtracted.

It refuses to come near a pole. Differences cannot be left to find those: `sqrt(relu(x))` is flat
for negative x, yet the chain rule gives infinity times zero.
"""

import types
from functools import partial

import numpy as np

from random_programs import reference
from random_programs.interval import Interval, UnpredictableError, is_float
from random_programs.reference import control, moving, sorting

_POLE_MARGIN = 0.01
_MAX_MAGNITUDE = 1e6

_NEVER_ROUND = {
    *moving.FUNCTIONS,
    *sorting.FUNCTIONS,
    *("channel_shuffle", "constant_fill", "diagonal_fill", "range_fill", "astype", "where"),
    *("negative", "absolute", "copysign", "sign", "floor", "ceil", "trunc", "rint", "relu"),
    *("maximum", "minimum", "fmax", "fmin", "clip", "max", "min", "floor_divide"),
}


def _get_array(x):
    return x.low if isinstance(x, Interval) else np.asarray(x)


def _measure_power_clearance(base, exponent):
    if isinstance(exponent, Interval) or exponent % 1:
        return _get_array(base)
    return np.inf if exponent > 0 else np.abs(_get_array(base))


def _measure_clearance(name, operands, results):
    """How far each element is from a point at which a derivative is infinite or undefined."""
    match name:
        case "log" | "log2" | "log10" | "sqrt" | "rsqrt":
            return _get_array(operands[0])
        case "arcsin" | "arccos" | "arctanh":
            return 1 - np.abs(_get_array(operands[0]))
        case "arccosh":
            return _get_array(operands[0]) - 1
        case "tan":
            return np.abs(np.cos(_get_array(operands[0])))
        case "arctan2" | "hypot":
            return np.hypot(*map(_get_array, operands))
        case "log1p":
            return _get_array(operands[0]) + 1
        case "reciprocal" | "divide" | "remainder" | "fmod" | "floor_divide" | "cbrt" | "copysign":
            return np.abs(_get_array(operands[-1]))
        case "power":
            return _measure_power_clearance(*operands)
        case "std" | "norm":
            return results[0].low
        case "batch_norm" if len(operands) == 5:
            return _get_array(operands[-1])
    return np.inf


def _take_middle(x):
    if not is_float(x.dtype):
        return x
    middle = x.low if x.is_exact else (x.low + x.high) / 2
    if x.dtype != np.float64 or not np.all(np.abs(middle) <= _MAX_MAGNITUDE):
        raise UnpredictableError("a value is too coarse or too large to take differences of")
    return Interval(middle)


def _call(name, disturb, *operands, **options):
    returned = reference.FUNCTIONS[name](*operands, **options)
    is_single = isinstance(returned, Interval)
    results = [_take_middle(x) for x in ([returned] if is_single else returned)]
    if np.any(_measure_clearance(name, operands, results) < _POLE_MARGIN):
        raise UnpredictableError("an element is near a pole")
    if disturb and name not in _NEVER_ROUND:
        results = [x.map(disturb) if is_float(x.dtype) else x for x in results]
    return results[0] if is_single else results


def make_library(disturb=None):
    """A stand-in for `tz`, which passes every array that it has to round through `disturb`."""
    functions = {name: partial(_call, name, disturb) for name in reference.FUNCTIONS}
    return types.SimpleNamespace(**functions | control.FUNCTIONS)


LIBRARY = make_library()
