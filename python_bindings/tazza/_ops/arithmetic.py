"""NumPy's arithmetic and math functions."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from tazza._base.dtypes import (
    BOOL,
    FLOAT64,
    DType,
    DTypeLike,
    integer_range,
    is_float,
    is_integer,
)
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._ir import primitives, sizes
from tazza._ir.broadcasting import broadcast_together
from tazza._ir.graph import Value, get_graph
from tazza._ir.operands import ArrayLike, Operand, as_operand, as_value, promote
from tazza._ir.options import as_int, as_size
from tazza._ir.primitives import cast, compare, pointwise, splat, where
from tazza._ir.sizes import Symbolic
from tazza._ops.define import op
from tazza._ops.ufuncs import Rule, align, binary, unary


def _primitive(name: str) -> Rule:
    return partial(pointwise, name)


def _unless_bool(name: str, on_bools: Rule) -> Rule:
    return lambda *values: (
        on_bools(*values) if values[0].dtype == BOOL else pointwise(name, *values)
    )


def _if_float(name: str) -> Rule:
    return lambda x: pointwise(name, x) if is_float(x.dtype) else x


def _square(x: Value) -> Value:
    return pointwise("multiply", x, x)


def _reciprocal(x: Value) -> Value:
    if is_float(x.dtype):
        return pointwise("divide", splat(1, x), x)
    return where(compare("eq", pointwise("abs", x), splat(1, x)), x, splat(0, x))


def _skip_nan(name: str, on_integers: str) -> Rule:
    return lambda a, b: pointwise(name if is_float(a.dtype) else on_integers, a, b)


def _divmod(a: Value, b: Value) -> tuple[Value, Value]:
    return pointwise("floor_divide", a, b), pointwise("remainder", a, b)


add = binary(np.add, _unless_bool("add", _primitive("bitwise_or")))
subtract = binary(np.subtract, _primitive("subtract"))
multiply = binary(np.multiply, _unless_bool("multiply", _primitive("bitwise_and")))
divide = binary(np.divide, _primitive("divide"))
floor_divide = binary(np.floor_divide, _primitive("floor_divide"))
remainder = binary(np.remainder, _primitive("remainder"))
divmod = binary(np.divmod, _divmod)
maximum = binary(np.maximum, _primitive("maximum"))
minimum = binary(np.minimum, _primitive("minimum"))
fmax = binary(np.fmax, _skip_nan("fmax", "maximum"))
fmin = binary(np.fmin, _skip_nan("fmin", "minimum"))
copysign = binary(np.copysign, _primitive("copysign"))
nextafter = binary(np.nextafter, _primitive("nextafter"))

positive = unary(np.positive, lambda x: x)
negative = unary(np.negative, _primitive("negative"))
absolute = unary(np.absolute, _unless_bool("abs", lambda x: x))
fabs = unary(np.fabs, _primitive("abs"))
sign = unary(np.sign, _primitive("sign"))
signbit = unary(np.signbit, _primitive("signbit"))
square = unary(np.square, _square)
reciprocal = unary(np.reciprocal, _reciprocal)
floor = unary(np.floor, _if_float("floor"))
ceil = unary(np.ceil, _if_float("ceil"))
trunc = unary(np.trunc, _if_float("trunc"))
rint = unary(np.rint, _primitive("round"))

sqrt = unary(np.sqrt, _primitive("sqrt"))
exp = unary(np.exp, _primitive("exp"))
expm1 = unary(np.expm1, _primitive("expm1"))
log = unary(np.log, _primitive("log"))
log1p = unary(np.log1p, _primitive("log1p"))
sin = unary(np.sin, _primitive("sin"))
cos = unary(np.cos, _primitive("cos"))
tanh = unary(np.tanh, _primitive("tanh"))

# For these exponents NumPy does not call pow, and so is exact, as well as faster.
_EXACT_POWERS: dict[float, Rule] = {
    2: _square,
    1: lambda x: x,
    0.5: _primitive("sqrt"),
    -1: _reciprocal,
}


def _refuse_negative(exponent: ArrayLike, dtype: DType) -> None:
    """Fails the call if an exponent is negative as a signed `dtype`. Data costs a pass to check."""
    if isinstance(exponent, np.ndarray | np.generic):
        exponent = int(np.min(exponent.astype(dtype), initial=0))
    least = as_operand(exponent)
    if isinstance(least, Value):
        if least.dtype.kind != "i" and np.can_cast(least.dtype, dtype):
            return
        least = primitives.reduce("min", cast(least, dtype), tuple(range(least.rank)))
    least = as_size(least)
    get_graph().require(0, "<=", least, "cannot raise integers to the negative power {}", least)


@op(np.power)
def power(x1: ArrayLike, x2: ArrayLike, /, *, dtype: DTypeLike | None = None) -> Value:
    """As `numpy.power`."""
    operand = as_operand(x2)
    base, exponent = align(np.power, as_operand(x1), operand, dtype=dtype)
    known = x2.item() if isinstance(x2, np.generic) else operand
    if base.dtype.kind == "i" and 0 not in base.shape:
        _refuse_negative(x2, base.dtype)
    if isinstance(known, int | float):
        rule = _EXACT_POWERS.get(known)
        return rule(base) if rule else pointwise("power", base, exponent)

    if is_float(base.dtype) and (isinstance(known, Symbolic) or known.rank == 0):
        return pointwise("exact_power", base, exponent)
    return pointwise("power", base, exponent)


@op()
def round(a: ArrayLike, decimals: int = 0) -> Value:
    """Rounds to `decimals` places, with ties going to the even digit."""
    x, decimals = as_value(a), as_int(decimals)
    if is_integer(x.dtype) and decimals >= 0:
        return x
    if decimals == 0:
        return pointwise("round", *align(np.rint, x))
    if x.dtype == BOOL:
        raise DTypeError(f"cannot round bools to {decimals} places; use .astype() first")

    work = x if is_float(x.dtype) else cast(x, FLOAT64)
    # From 10^309 on, the scale is infinite.
    scale = splat(math.prod([10.0] * min(abs(decimals), 309)), work)
    there, back = ("multiply", "divide") if decimals > 0 else ("divide", "multiply")
    return cast(pointwise(back, pointwise("round", pointwise(there, work, scale)), scale), x.dtype)


@op()
def clip(
    a: ArrayLike,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
    *,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
) -> Value:
    """`minimum(maximum(a, a_min), a_max)`, where a bound may be None. NaN propagates."""
    if (min is not None or max is not None) and (a_min is not None or a_max is not None):
        raise InvalidValueError("clip takes either a_min and a_max, or min and max")
    x = as_value(a)
    low = _get_bound(a_min if min is None else min, x.dtype, is_upper=False)
    high = _get_bound(a_max if max is None else max, x.dtype, is_upper=True)
    if low is None or high is None:
        if low is not None:
            return pointwise("maximum", *align(np.maximum, x, low))
        return x if high is None else pointwise("minimum", *align(np.minimum, x, high))
    return pointwise("clip", *broadcast_together(*promote(x, low, high)))


def _get_bound(bound: ArrayLike | None, dtype: DType, *, is_upper: bool) -> Operand | None:
    """The bound, unless it is a Python int that lies beyond every value of the dtype."""
    if bound is None:
        return None
    operand = as_operand(bound)
    if isinstance(operand, int | Symbolic) and is_integer(dtype):
        least, greatest = integer_range(dtype)
        if sizes.is_less(greatest, operand) if is_upper else sizes.is_less(operand, least):
            return None
    return operand
