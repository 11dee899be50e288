"""Per-channel ops.

Channels are axis 1 for `order="NCHW"` and the last axis for `order="NHWC"`, at any rank from 2.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

from tazza._base.errors import InvalidValueError
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_value, promote_to_float
from tazza._ir.options import as_int
from tazza._ir.primitives import emit_several, pointwise
from tazza._ir.sizes import Shape
from tazza._ops.define import op

Order: TypeAlias = Literal["NCHW", "NHWC"]


def _get_channels(x: Value, order: Order) -> Shape:
    return x.shape[-1:] if order == "NHWC" else x.shape[1:2]


def _reduce_to_pair(name: str, order: Order, *inputs: ArrayLike) -> tuple[Value, ...]:
    values = promote_to_float(*inputs)
    shapes = [_get_channels(values[0], order)] * 2
    return emit_several(name, *values, shapes=shapes, order=str(order))


@op()
def affine_channel(
    x: ArrayLike, scale: ArrayLike, bias: ArrayLike, *, order: Order = "NCHW"
) -> Value:
    """`x * scale[c] + bias[c]`, where `c` is an element's channel."""
    return pointwise("affine_channel", *promote_to_float(x, scale, bias), order=str(order))


@op()
def channel_backprop_stats(
    x: ArrayLike, mean: ArrayLike, inv_std: ArrayLike, dy: ArrayLike, *, order: Order = "NCHW"
) -> tuple[Value, ...]:
    """The two sums of batch normalization's backward pass, for each channel.

    Returns `dscale`, the sum of `(x - mean[c]) * inv_std[c] * dy`, and `dbias`, the sum of `dy`.
    """
    return _reduce_to_pair("channel_backprop_stats", order, x, mean, inv_std, dy)


@op()
def channel_stats(x: ArrayLike, *, order: Order = "NCHW") -> tuple[Value, ...]:
    """Each channel's sum and sum of squares. For a variance, use `channel_moments`."""
    return _reduce_to_pair("channel_stats", order, x)


@op()
def channel_moments(x: ArrayLike, *, order: Order = "NCHW") -> tuple[Value, ...]:
    """Each channel's mean and biased variance."""
    return _reduce_to_pair("channel_moments", order, x)


@op()
def batch_norm(
    x: ArrayLike,
    scale: ArrayLike,
    bias: ArrayLike,
    mean: ArrayLike | None = None,
    var: ArrayLike | None = None,
    *,
    epsilon: float = 1e-5,
    return_stats: bool = False,
    order: Order = "NCHW",
) -> Value | tuple[Value, ...]:
    """`(x - mean[c]) * (scale[c] / sqrt(var[c] + epsilon)) + bias[c]`.

    Without `mean` and `var`, it takes the batch's own mean and biased variance. With
    `return_stats`, it returns the result, the mean and the variance.
    """
    if (mean is None) != (var is None):
        raise InvalidValueError("batch_norm takes both mean and var, or neither")
    values = promote_to_float(x, scale, bias, *(() if mean is None else (mean, var)))
    channels = _get_channels(values[0], order)
    results = emit_several(
        "batch_norm",
        *values,
        shapes=[values[0].shape, channels, channels],
        epsilon=float(epsilon),
        order=str(order),
    )
    return results if return_stats else results[0]


@op()
def channel_shuffle(x: ArrayLike, groups: int, *, order: Order = "NCHW") -> Value:
    """Interleaves groups of K channels: channel `k * groups + g` comes from channel `g * K + k`."""
    return pointwise("channel_shuffle", as_value(x), groups=as_int(groups), order=str(order))
