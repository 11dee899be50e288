"""NumPy's comparisons, logic and bitwise functions."""

from __future__ import annotations

import operator
from functools import partial

import numpy as np

from tazza._base.dtypes import BOOL, INT64, UINT64, integer_range, is_float, is_integer
from tazza._ir import primitives, sizes
from tazza._ir.broadcasting import broadcast_together
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, Operand, as_operand, convert, get_kind, promote
from tazza._ir.primitives import Predicate, cast, compare, pointwise, splat
from tazza._ir.sizes import Symbolic
from tazza._ops.define import Op, Result, op
from tazza._ops.ufuncs import align, binary, define_ufunc, unary


def _holds(predicate: Predicate, *, lhs_is_less: bool) -> bool:
    """What a comparison of two different numbers gives."""
    return bool(getattr(operator, predicate)(*((0, 1) if lhs_is_less else (1, 0))))


def _compare_out_of_range(predicate: Predicate, lhs: Operand, rhs: Operand) -> Value | None:
    """Compares integers with a Python int, if that lies outside their dtype."""
    array, number = (lhs, rhs) if isinstance(lhs, Value) else (rhs, lhs)
    if not (isinstance(array, Value) and isinstance(number, int | Symbolic)):
        return None
    if not is_integer(array.dtype) or not sizes.is_outside(number, *integer_range(array.dtype)):
        return None
    number_is_less = sizes.decide(sizes.is_less(number, 0))
    return splat(_holds(predicate, lhs_is_less=number_is_less == (array is rhs)), array, BOOL)


def _widen_unknown(operand: Operand, other: Operand) -> Operand:
    """Makes int64 of a Python int that may not fit the integers that it is compared with."""
    if not (isinstance(other, Value) and is_integer(other.dtype) and get_kind(operand) is int):
        return operand
    limits = integer_range(other.dtype)
    is_known = isinstance(operand, int | Symbolic) and sizes.is_outside(operand, *limits) is False
    return operand if is_known else convert(operand, INT64)


def _compare_mixed_signs(predicate: Predicate, lhs: Value, rhs: Value) -> Value:
    """Compares int64 with uint64 exactly, though no dtype holds both."""
    signed = lhs if lhs.dtype == INT64 else rhs
    return primitives.where(
        compare("lt", signed, splat(0, signed)),
        splat(_holds(predicate, lhs_is_less=signed is lhs), signed, BOOL),
        compare(predicate, cast(lhs, UINT64), cast(rhs, UINT64)),
    )


def _comparison(ufunc: np.ufunc, predicate: Predicate) -> Op[...]:
    def body(x1: ArrayLike, x2: ArrayLike, /) -> Value:
        operands = as_operand(x1), as_operand(x2)
        if constant := _compare_out_of_range(predicate, *operands):
            return constant
        lhs, rhs = align(ufunc, *map(_widen_unknown, operands, operands[::-1]))
        return (compare if lhs.dtype == rhs.dtype else _compare_mixed_signs)(predicate, lhs, rhs)

    return define_ufunc(ufunc, body)


def _as_bool(x: ArrayLike) -> Value:
    return convert(as_operand(x), BOOL)


def _logical(ufunc: np.ufunc, name: str) -> Op[...]:
    def body(x1: ArrayLike, x2: ArrayLike, /) -> Value:
        return pointwise(name, *broadcast_together(_as_bool(x1), _as_bool(x2)))

    return define_ufunc(ufunc, body)


def _classify(name: str, x: Value, *, otherwise: bool) -> Value:
    return pointwise(name, x) if is_float(x.dtype) else splat(otherwise, x, BOOL)


def _isinf(x: Value) -> Value:
    if not is_float(x.dtype):
        return splat(False, x, BOOL)
    return compare("eq", pointwise("abs", x), splat(np.inf, x))


equal = _comparison(np.equal, "eq")
not_equal = _comparison(np.not_equal, "ne")
less = _comparison(np.less, "lt")
less_equal = _comparison(np.less_equal, "le")
greater = _comparison(np.greater, "gt")
greater_equal = _comparison(np.greater_equal, "ge")

isnan = unary(np.isnan, partial(_classify, "isnan", otherwise=False))
isfinite = unary(np.isfinite, partial(_classify, "isfinite", otherwise=True))
isinf = unary(np.isinf, _isinf)

logical_and = _logical(np.logical_and, "bitwise_and")
logical_or = _logical(np.logical_or, "bitwise_or")
logical_xor = _logical(np.logical_xor, "bitwise_xor")
logical_not = unary(np.logical_not, lambda x: pointwise("invert", cast(x, BOOL)))

bitwise_and = binary(np.bitwise_and, partial(pointwise, "bitwise_and"))
bitwise_or = binary(np.bitwise_or, partial(pointwise, "bitwise_or"))
bitwise_xor = binary(np.bitwise_xor, partial(pointwise, "bitwise_xor"))
left_shift = binary(np.left_shift, partial(pointwise, "left_shift"))
right_shift = binary(np.right_shift, partial(pointwise, "right_shift"))
invert = unary(np.invert, partial(pointwise, "invert"))


@op(result=Result.ARRAY)
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> Value:
    """`x` where the condition holds, and `y` elsewhere."""
    return primitives.where(*broadcast_together(_as_bool(condition), *promote(x, y)))
