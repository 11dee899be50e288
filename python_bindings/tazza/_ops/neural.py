"""The activation functions of neural networks."""

from __future__ import annotations

from tazza._base.dtypes import BOOL
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_value, promote_to_float
from tazza._ir.options import Axes, as_axis_set
from tazza._ir.primitives import pointwise
from tazza._ops.define import op


def _normalize(name: str, x: ArrayLike, axis: Axes | None) -> Value:
    (value,) = promote_to_float(x)
    return pointwise(name, value, axes=as_axis_set(axis, value.rank))


@op()
def relu(x: ArrayLike) -> Value:
    """0 where `x < 0`, and `x` elsewhere. NaN propagates."""
    value = as_value(x)
    return value if value.dtype == BOOL else pointwise("relu", value)


@op()
def sigmoid(x: ArrayLike) -> Value:
    """`1 / (1 + exp(-x))`."""
    return pointwise("sigmoid", *promote_to_float(x))


@op()
def erf(x: ArrayLike) -> Value:
    """The error function."""
    return pointwise("erf", *promote_to_float(x))


@op()
def rsqrt(x: ArrayLike) -> Value:
    """`1 / sqrt(x)`."""
    return pointwise("rsqrt", *promote_to_float(x))


@op()
def softmax(x: ArrayLike, axis: Axes | None = -1) -> Value:
    """`exp(x) / sum(exp(x), axis)`, without overflow."""
    return _normalize("softmax", x, axis)


@op()
def log_softmax(x: ArrayLike, axis: Axes | None = -1) -> Value:
    """`x - log(sum(exp(x), axis))`, without overflow."""
    return _normalize("log_softmax", x, axis)
