"""Per-channel ops.

Channels are axis 1 for `order="NCHW"` and the last axis for `order="NHWC"`, at any rank from 2.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

from tazza._ops.define import op
from tazza._tracing.graph import Value
from tazza._tracing.operands import ArrayLike, promote_to_float
from tazza._tracing.primitives import emit, emit_several
from tazza._tracing.sizes import Shape

Order: TypeAlias = Literal["NCHW", "NHWC"]


def _get_channels(x: Value, order: Order) -> Shape:
    return x.shape[-1:] if order == "NHWC" else x.shape[1:2]


@op()
def affine_channel(
    x: ArrayLike, scale: ArrayLike, bias: ArrayLike, *, order: Order = "NCHW"
) -> Value:
    """`x * scale[c] + bias[c]`, where `c` is an element's channel."""
    values = promote_to_float(x, scale, bias)
    return emit("affine_channel", *values, shape=values[0].shape, order=str(order))


@op()
def channel_backprop_stats(
    x: ArrayLike, mean: ArrayLike, inv_std: ArrayLike, dy: ArrayLike, *, order: Order = "NCHW"
) -> tuple[Value, ...]:
    """The two sums of batch normalization's backward pass, for each channel.

    Returns `dscale`, the sum of `(x - mean[c]) * inv_std[c] * dy`, and `dbias`, the sum of `dy`.
    """
    values = promote_to_float(x, mean, inv_std, dy)
    shapes = [_get_channels(values[0], order)] * 2
    return emit_several("channel_backprop_stats", *values, shapes=shapes, order=str(order))
