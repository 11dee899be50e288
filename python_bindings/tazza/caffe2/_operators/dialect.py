"""The ops of the dialect that Caffe2 needs, and that the tazza namespace leaves out."""

from __future__ import annotations

from tazza._dtypes import INT64
from tazza._ops.define import op
from tazza._tracing.graph import Value, get_graph
from tazza._tracing.operands import ArrayLike, as_value
from tazza._tracing.options import as_size
from tazza._tracing.primitives import cast, emit_several, pointwise


@op()
def affine_channel_gradient(
    dy: ArrayLike, scale: ArrayLike, x: ArrayLike | None = None, *, order: str
) -> tuple[Value, ...]:
    """dx and, given `x`, dscale and dbias."""
    values = [as_value(operand) for operand in (dy, scale, x) if operand is not None]
    shapes = [values[0].shape, *[values[1].shape] * (0 if x is None else 2)]
    return emit_several("affine_channel_gradient", *values, shapes=shapes, order=order)


@op()
def integral_image_gradient(x: ArrayLike, dy: ArrayLike) -> Value:
    """Caffe2's formula, which is not the derivative."""
    return pointwise("caffe2_integral_image_gradient", as_value(x), as_value(dy))


@op()
def require(condition: ArrayLike, message: str) -> tuple[()]:
    """Makes the call fail unless a bool of rank 0 is true."""
    get_graph().require(as_size(cast(as_value(condition), INT64)), "==", 1, message)
    return ()
