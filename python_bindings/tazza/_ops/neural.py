"""The activation functions of neural networks."""

from __future__ import annotations

from tazza._base.dtypes import BOOL, DTypeLike, as_dtype
from tazza._base.errors import DTypeError
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_integers, as_value, promote_to_float
from tazza._ir.options import Axes, SizeLike, as_axis, as_axis_set, as_size
from tazza._ir.primitives import dynamic_part, emit, pointwise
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
def silu(x: ArrayLike) -> Value:
    """`x * sigmoid(x)`, also known as swish."""
    return pointwise("silu", *promote_to_float(x))


@op()
def softplus(x: ArrayLike) -> Value:
    """`log(1 + exp(x))`, without overflow."""
    return pointwise("softplus", *promote_to_float(x))


@op()
def gelu(x: ArrayLike, *, approximate: bool = False) -> Value:
    """`x * (1 + erf(x / sqrt(2))) / 2`, or with `approximate`, its usual form in `tanh`."""
    # PyTorch's "none" would count as true.
    if isinstance(approximate, str):
        raise DTypeError(f"approximate must be a bool, not {approximate!r}")
    return pointwise("gelu", *promote_to_float(x), approximate=bool(approximate))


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


@op()
def one_hot(
    x: ArrayLike, num_classes: SizeLike, *, dtype: DTypeLike = "float32", axis: int = -1
) -> Value:
    """1 at each index along a new axis, and 0 elsewhere.

    An index that is negative, or not below `num_classes`, gives only zeros.
    """
    indices, classes = as_integers(x, None, "x"), (as_size(num_classes),)
    axis = as_axis(axis, indices.rank + 1)
    return emit(
        "one_hot",
        indices,
        *dynamic_part(classes),
        shape=(*indices.shape[:axis], *classes, *indices.shape[axis:]),
        static_sizes=classes,
        axis=axis,
        dtype=as_dtype(dtype),
    )
