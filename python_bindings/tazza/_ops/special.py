"""The special functions that the dialect has ops for."""

from __future__ import annotations

from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, promote_to_float
from tazza._ir.primitives import pointwise
from tazza._ops.define import op


@op()
def erfc(x: ArrayLike) -> Value:
    """`1 - erf(x)`, in which small results keep their digits."""
    return pointwise("erfc", *promote_to_float(x))


@op()
def gammaln(x: ArrayLike) -> Value:
    """The logarithm of the gamma function's magnitude. Its derivatives are the polygammas."""
    return pointwise("gammaln", *promote_to_float(x))


@op()
def digamma(x: ArrayLike) -> Value:
    """The derivative of `gammaln`."""
    return pointwise("derivative", *promote_to_float(x), function="gammaln", orders=(1,))
