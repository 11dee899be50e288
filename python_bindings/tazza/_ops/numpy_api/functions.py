"""The rarer elementwise functions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tazza._base.dtypes import is_float
from tazza._base.errors import InvalidValueError
from tazza._ir import sizes
from tazza._ir.operands import as_value
from tazza._ir.options import Axes, as_axis, as_int
from tazza._ir.primitives import pointwise
from tazza._ops.creation import asarray
from tazza._ops.numpy_api.keywords import complete_ufunc, replaces_ufunc
from tazza._ops.numpy_api.registry import Array, as_floats, replaces
from tazza._ops.ufuncs import Rule, binary, unary
from tazza._tracing.array import TracedArray
from tazza._tracing.proxy import unwrap
from tazza._tracing.scalars import TracedNumber, wrap_size
from tazza._transforms.batching import vmap


def _define(ufunc: np.ufunc, rule: Rule) -> None:
    (unary if ufunc.nin == 1 else binary)(ufunc, rule)
    complete_ufunc(ufunc)


_ufunc: np.ufunc
# The dialect has an op of the same name for each of these.
for _ufunc in (
    *(np.log2, np.log10, np.logaddexp, np.cbrt, np.hypot, np.fmod, np.tan, np.sinh, np.cosh),
    *(np.arcsin, np.arccos, np.arctan, np.arctan2, np.arcsinh, np.arccosh, np.arctanh),
    *(np.exp2, np.deg2rad, np.rad2deg, np.heaviside),
):
    _define(_ufunc, partial(pointwise, _ufunc.__name__))
_define(np.radians, partial(pointwise, "deg2rad"))
_define(np.degrees, partial(pointwise, "rad2deg"))
_define(np.float_power, partial(pointwise, "power"))
_define(np.conjugate, lambda x: x)


@replaces_ufunc(np.logaddexp2)
def _logaddexp2(a: Array, b: Array) -> Any:
    wide = (x.astype(np.float64) * math.log(2) for x in (a, b))
    return (np.logaddexp(*wide) / math.log(2)).astype(a.dtype)


@replaces(np.angle)
def _angle(z: Array, deg: bool = False) -> Any:
    angle = np.arctan2(0, asarray(z))
    return angle * (180 / math.pi) if deg else angle


@replaces(np.sinc)
def _sinc(x: Array) -> Any:
    return TracedArray.of_result(pointwise("sinc", as_value(unwrap(as_floats(x)))))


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
    pairs = [*zip(a.shape, b.shape, strict=False)]
    answers = [sizes.is_equal(*pair) for pair in unwrap(pairs)]
    if a.ndim != b.ndim or False in answers:
        return False
    fits = asarray([m - n for m, n in pairs], np.int64) == 0
    if None in answers:
        # Sizes that depend on data may differ, so only the part that both have is compared.
        shared = [wrap_size(sizes.minimum(*pair)) for pair in unwrap(pairs)]
        a, b = (x[tuple(map(slice, shared))].reshape(shared) for x in (a, b))
    is_equal = (a == b) | (np.isnan(a) & np.isnan(b)) if equal_nan else a == b
    return TracedNumber(unwrap(is_equal.all() & fits.all()))


@replaces(np.array_equiv)
def _array_equiv(a1: Array, a2: Array) -> Any:
    a, b = asarray(a1), asarray(a2)
    if any(m != n and 1 not in (m, n) for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False)):
        return False
    return TracedNumber(unwrap((a == b).all()))


@replaces(np.apply_along_axis)
def _apply_along_axis(
    func1d: Callable[..., Array], axis: int, arr: Array, *args: Any, **kwargs: Any
) -> Any:
    def apply(row: Array) -> Array:
        return asarray(func1d(row, *args, **kwargs))

    x = asarray(arr)
    axis, batched = as_axis(axis, x.ndim), apply
    for _ in range(x.ndim - 1):
        batched = vmap(batched)
    result = batched(np.moveaxis(x, axis, -1))
    own = range(x.ndim - 1, result.ndim)
    return np.moveaxis(result, tuple(own), tuple(range(axis, axis + len(own)))).copy()


@replaces(np.apply_over_axes)
def _apply_over_axes(func: Callable[..., Array], a: Array, axes: Axes) -> Any:
    x = asarray(a)
    for number in map(as_int, np.atleast_1d(axes)):
        axis = number + x.ndim if number < 0 else number
        result = func(x, axis)
        if result.ndim not in (x.ndim, x.ndim - 1):
            raise InvalidValueError(f"the function must keep or drop one axis, not give {result!r}")
        x = result if result.ndim == x.ndim else np.expand_dims(result, axis)
    return x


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
replaces(np.isreal)(lambda x: x.__class__ in (int, float) or np.ones_like(x, bool)[()])
replaces(np.iscomplex)(lambda x: np.zeros_like(asarray(x), bool)[()])
replaces(np.real_if_close)(lambda a, tol=100: asarray(a))
replaces(np.can_cast)(lambda from_, to, casting="safe": np.can_cast(from_.dtype, to, casting))
replaces(np.common_type)(lambda *arrays: np.common_type(*(np.zeros(0, x.dtype) for x in arrays)))
