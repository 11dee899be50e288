"""Elementwise functions that are formulas over the dialect's own.

They work in float64, so narrower types come out rounded once. A branch that is not taken gets a
harmless input, which keeps derivatives finite.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tazza._dtypes import FLOAT64, is_float
from tazza._ops.creation import asarray
from tazza._ops.numpy_api.keywords import complete_ufunc
from tazza._ops.numpy_api.registry import Array, as_floats, replaces
from tazza._ops.ufuncs import binary, unary
from tazza._tracing.array import TracedArray
from tazza._tracing.graph import Value
from tazza._tracing.primitives import cast, pointwise
from tazza._tracing.proxy import unwrap
from tazza._tracing.scalars import TracedNumber

_Formula = Callable[..., Array]

# From here on, x * x + 1 rounds to x * x.
_LARGE = 2.0**28
# The series of arctan needs this many terms at tan(pi / 8), where it converges slowest.
_ARCTAN_TERMS = 21


def _evaluate(formula: _Formula, *values: Value, widen: bool) -> Value:
    arrays = (TracedArray(cast(x, FLOAT64) if widen else x) for x in values)
    return cast(unwrap(formula(*arrays)), values[0].dtype)


def _defines(*ufuncs: np.ufunc, widen: bool = True) -> Callable[[_Formula], _Formula]:
    def register(formula: _Formula) -> _Formula:
        for ufunc in ufuncs:
            (unary if ufunc.nin == 1 else binary)(ufunc, partial(_evaluate, formula, widen=widen))
            complete_ufunc(ufunc)
        return formula

    return register


def _split_sign(x: Array) -> tuple[Array, Array]:
    """-1 or 1, and the magnitude. Unlike that of abs, its derivative is not 0 at 0."""
    sign: Array = np.where(np.signbit(x), -1.0, 1.0)
    return sign, x * sign


def _log_to_base(base: float, inverse_log: float, x: Array) -> Array:
    wide = x.astype(np.float64)
    result = np.log(wide) * inverse_log
    if x.dtype != FLOAT64:
        return result
    # Code counts on whole answers for powers of the base. Only the value is mended, not the slope.
    whole = np.rint(result)
    error = np.where(np.isfinite(result) & (np.power(base, whole) == x), result - whole, 0.0)
    return result - TracedArray(pointwise("stop_gradient", unwrap(error)))


_defines(np.log2, widen=False)(partial(_log_to_base, 2.0, math.log2(math.e)))
_defines(np.log10, widen=False)(partial(_log_to_base, 10.0, math.log10(math.e)))
_defines(np.exp2, widen=False)(lambda x: np.power(2.0, x))
_defines(np.float_power)(np.power)
_defines(np.conjugate, widen=False)(lambda x: x)
_defines(np.deg2rad, np.radians)(lambda x: x * (math.pi / 180))
_defines(np.rad2deg, np.degrees)(lambda x: x * (180 / math.pi))
_defines(np.tan)(lambda x: np.sin(x) / np.cos(x))
_defines(np.heaviside)(lambda x, at_zero: np.where(x == 0, at_zero, np.maximum(np.sign(x), 0)))


@_defines(np.fmod, widen=False)
def _fmod(x: Array, y: Array) -> Array:
    if is_float(x.dtype):
        return np.copysign(abs(x) % abs(y), x)
    rest = x % y
    return np.where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


@_defines(np.cbrt)
def _cbrt(x: Array) -> Array:
    is_own_root = (x == 0) | np.isinf(x)
    cube: Array = np.where(is_own_root, 1.0, x)
    root = np.copysign(abs(cube) ** (1 / 3), cube)
    # The exponent is not quite a third, which one step of Newton's makes up for.
    return np.where(is_own_root, x, root - (root - cube / (root * root)) / 3)


@_defines(np.hypot)
def _hypot(x: Array, y: Array) -> Array:
    larger = np.maximum(abs(x), abs(y))
    scale = np.where(larger > 2.0**500, 2.0**-600, np.where(larger < 2.0**-500, 2.0**600, 1.0))
    length = np.sqrt(np.square(x * scale) + np.square(y * scale)) / scale
    return np.where(np.isinf(x) | np.isinf(y), np.inf, length)


@_defines(np.logaddexp)
def _logaddexp(x: Array, y: Array) -> Array:
    larger: Array = np.where(x > y, x, y)
    gap = np.where(np.isinf(x) & (x == y), 0.0, np.where(x > y, y, x) - larger)
    return larger + np.log1p(np.exp(gap))


def _halve_exp(x: Array) -> Array:
    """exp(x) / 2, which is finite a little further than exp(x) is."""
    shift = np.where(x > 700, 2.0, 0.0)
    return np.exp(x - shift) * np.where(x > 700, math.exp(2) / 2, 0.5)


@_defines(np.sinh)
def _sinh(x: Array) -> Array:
    sign, x = _split_sign(x)
    grown = np.expm1(np.where(x > 20, 0.0, x))
    return sign * np.where(x > 20, _halve_exp(x), (grown + grown / (grown + 1)) / 2)


@_defines(np.cosh)
def _cosh(x: Array) -> Array:
    half = _halve_exp(_split_sign(x)[1])
    return half + 0.25 / half


def _log_of_sum(x: Array, excess: _Formula) -> Array:
    """log(x + root), for a root that nears x, given `excess(x) = x + root - 1`."""
    is_large = x > _LARGE
    near = np.log1p(excess(np.where(is_large, 2.0, x)))
    return np.where(is_large, np.log(np.where(is_large, x, 1.0)) + math.log(2), near)


@_defines(np.arcsinh)
def _arcsinh(x: Array) -> Array:
    sign, x = _split_sign(x)
    return sign * _log_of_sum(x, lambda x: x + x * x / (1 + np.sqrt(1 + x * x)))


@_defines(np.arccosh)
def _arccosh(x: Array) -> Array:
    return _log_of_sum(x, lambda x: (x - 1) + np.sqrt(x - 1) * np.sqrt(x + 1))


@_defines(np.arctanh)
def _arctanh(x: Array) -> Array:
    sign, x = _split_sign(x)
    return sign * np.where(x > 1, np.nan, np.log1p(2 * x / (1 - x)) / 2)


@_defines(np.arctan2)
def _arctan2(y: Array, x: Array) -> Array:
    (y_sign, y), (x_sign, x) = _split_sign(y), _split_sign(x)
    is_steep = y > x
    rise: Array = np.where(is_steep, x, y)
    run: Array = np.where(is_steep, y, x)
    slope = np.where(np.isinf(x) & np.isinf(y), 1.0, rise / np.where(run == 0, 1.0, run))

    is_turned = slope > math.tan(math.pi / 8)
    slope = np.where(is_turned, (slope - 1) / (slope + 1), slope)
    square, series = slope * slope, 0.0
    for k in range(_ARCTAN_TERMS, 0, -1):
        series = square * (series + (-1) ** k / (2 * k + 1))
    angle = np.where(is_turned, math.pi / 4, 0.0) + slope + slope * series

    angle = np.where(is_steep, math.pi / 2 - angle, angle)
    return y_sign * np.where(x_sign < 0, math.pi - angle, angle)


_defines(np.arctan)(lambda x: _arctan2(x, np.ones_like(x)))
_defines(np.arcsin)(lambda x: _arctan2(x, np.sqrt((1 - x) * (1 + x))))
_defines(np.arccos)(lambda x: _arctan2(np.sqrt((1 - x) * (1 + x)), x))


@replaces(np.sinc)
def _sinc(x: Array) -> Any:
    angle = math.pi * as_floats(x)
    safe = np.where(angle == 0, 1, angle)
    return np.where(angle == 0, 1, np.sin(safe) / safe)[()]


@replaces(np.nan_to_num)
def _nan_to_num(
    x: Array, copy: bool = True, nan: Array = 0.0, posinf: Array = None, neginf: Array = None
) -> Any:
    result = asarray(x).copy() if copy else asarray(x)
    if is_float(result.dtype):
        # The greatest finite value lies just below infinity, in every float type.
        infinity = np.array(np.inf, result.dtype)
        greatest = np.nextafter(infinity, np.zeros_like(infinity))
        cleaned = result
        for is_replaced, value in (
            (np.isnan(result), nan),
            (result == np.inf, greatest if posinf is None else posinf),
            (result == -np.inf, -greatest if neginf is None else neginf),
        ):
            cleaned = np.where(is_replaced, np.full_like(result, value), cleaned)
        if copy:
            return cleaned[()] if cleaned.ndim == 0 else cleaned
        result[...] = cleaned
    return result[()] if result.ndim == 0 else result


@replaces(np.isclose)
def _isclose(
    a: Array, b: Array, rtol: Array = 1e-5, atol: Array = 1e-8, equal_nan: bool = False
) -> Any:
    b = b * 1.0 if b.__class__ in (int, float) else as_floats(b)
    is_near = np.less_equal(abs(np.subtract(a, b)), atol + rtol * abs(b)) & np.isfinite(b)
    is_close = is_near | np.equal(a, b)
    return is_close | (np.isnan(a) & np.isnan(b)) if equal_nan else is_close


@replaces(np.allclose)
def _allclose(a: Array, b: Array, *args: Any, **kwargs: Any) -> Any:
    return TracedNumber(unwrap(_isclose(a, b, *args, **kwargs).all()))


@replaces(np.array_equal)
def _array_equal(a1: Array, a2: Array, equal_nan: bool = False) -> Any:
    a, b = asarray(a1), asarray(a2)
    if a.shape != b.shape:
        return False
    is_equal = (a == b) | (np.isnan(a) & np.isnan(b)) if equal_nan else a == b
    return TracedNumber(unwrap(is_equal.all()))


@replaces(np.polyval)
def _polyval(p: Array, x: Array) -> Any:
    x = asarray(x)
    total = np.zeros_like(x)
    for coefficient in asarray(p):
        total = total * x + coefficient
    return total


replaces(np.fix)(lambda x, out=None: np.trunc(x))
replaces(np.isposinf)(lambda x, out=None: np.equal(x, np.inf))
replaces(np.isneginf)(lambda x, out=None: np.equal(x, -np.inf))
replaces(np.real)(lambda val: val)
replaces(np.imag)(lambda val: val.imag)
replaces(np.iscomplexobj)(lambda x: False)
replaces(np.isrealobj)(lambda x: True)
