"""Operators on channels and image planes."""

from collections.abc import Callable
from typing import Any

import tazza as tz
from tazza.caffe2._definition import Definition
from tazza.caffe2._errors import RefusalError
from tazza.caffe2._operators.backward import derive_gradient
from tazza.caffe2._operators.common import (
    along,
    get_channel_axis,
    get_other_axes,
    is_equal,
    require_rank,
    require_shape,
)
from tazza.caffe2._registry import ANY_DTYPE, FIRST, FLOAT, Gradient, check_dtypes, define, operator
from tazza.caffe2._values import Tensor, Value
from tazza.extend import emit


@operator("ChannelStats", outputs=2, gradient=Gradient.REFUSED)
def _channel_stats(op: Definition) -> Callable[..., Any]:
    order = op.get_order()
    return lambda x: tz.channel_stats(x, order=order)


def _channel_backprop_stats(x: Tensor, mean: Tensor, rstd: Tensor, dy: Tensor) -> Any:
    require_rank(x, 3, 5)
    return tz.channel_backprop_stats(x, mean.ravel(), rstd.ravel(), dy)


define(
    "ChannelBackpropStats", _channel_backprop_stats, inputs=4, outputs=2, gradient=Gradient.REFUSED
)


@operator("BatchMoments", outputs=2)
def _batch_moments(op: Definition) -> Callable[..., Any]:
    order = op.get_order()

    def build(x: Tensor) -> tuple[Tensor, Tensor]:
        axes = get_other_axes(x, get_channel_axis(x, order))
        return x.mean(axes), (x * x).mean(axes)

    return build


derive_gradient("BatchMoments", "dy dy x")


@operator(
    "AffineChannel",
    inputs=3,
    in_place=FIRST,
    # It works in place only where x alone has a gradient, and it is linear in x.
    gradient=Gradient.DERIVED_AT_OUTPUT,
    count_differentiable=lambda op: 3 if op.get_flag("is_learnable") else 1,
)
def _affine_channel(op: Definition) -> Callable[..., Any]:
    order = op.get_order()
    if op.get_flag("is_learnable") and op.in_place:
        raise RefusalError("it cannot work in place when it is learnable")
    return lambda x, scale, bias: tz.affine_channel(x, scale.ravel(), bias.ravel(), order=order)


@operator("AffineChannelGradient", inputs=(2, 3), outputs=(1, 3), in_place=FIRST)
def _affine_channel_gradient(op: Definition) -> Callable[..., Any]:
    order, is_learnable = op.get_order(), op.get_flag("is_learnable")
    if (op.input_count, op.output_count) != ((3, 3) if is_learnable else (2, 1)):
        raise RefusalError("it has 3 inputs and 3 outputs when it is learnable, and else 2 and 1")
    if not is_learnable:
        return lambda dy, scale: emit(
            "affine_channel_gradient", dy, scale.ravel(), shapes=[dy.shape], order=order
        )

    def build(dy: Tensor, x: Tensor, scale: Tensor) -> tuple[Tensor, ...]:
        shapes = [dy.shape, scale.size, scale.size]
        dx, dscale, dbias = emit(
            "affine_channel_gradient", dy, scale.ravel(), x, shapes=shapes, order=order
        )
        return dx, dscale.reshape(scale.shape), dbias.reshape(scale.shape)

    return build


@operator("PRelu", inputs=2, in_place=FIRST)
def _prelu(op: Definition) -> Callable[..., Any]:
    order = op.get_order()

    def build(x: Tensor, slope: Tensor) -> Tensor:
        axis = get_channel_axis(x, order)
        if not is_equal(slope.size, 1):
            require_shape([slope.size], [x.shape[axis]], "the flattened slope")
        return tz.where(x > 0, x, x * along(slope, axis, x.ndim))

    return build


derive_gradient("PRelu", "y dy x x")


def _integral_image(x: Tensor) -> Tensor:
    require_rank(x, 4, 4)
    return tz.integral_image(x)


def _integral_image_gradient(x: Value, dy: Value) -> Tensor:
    check_dtypes([x], ANY_DTYPE)
    check_dtypes([dy], FLOAT)
    require_rank(x, 4, 4)
    # Caffe2's formula, which is not the derivative.
    return emit("caffe2_integral_image_gradient", x.astype(dy.dtype), dy, shapes=[x.shape])[0]


define("IntegralImage", _integral_image)
define(
    "IntegralImageGradient",
    _integral_image_gradient,
    inputs=2,
    typed_inputs=0,
    gradient=Gradient.REFUSED,
)


def get_group(op: Definition) -> int:
    group = op.get_int("group", 1)
    if group < 1:
        raise RefusalError(f"group must be positive, not {group}")
    return group


@operator("ChannelShuffle")
def _channel_shuffle(op: Definition) -> Callable[..., Any]:
    order, group = op.get_order(), get_group(op)
    return lambda x: tz.channel_shuffle(x, group, order=order)


@operator("ChannelShuffleGradient")
def _channel_shuffle_gradient(op: Definition) -> Callable[..., Any]:
    shuffle = _channel_shuffle(op)
    # A permutation's derivative is the same everywhere.
    return lambda dy: tz.vjp(shuffle, dy)[1](dy)


def _move_channels(x: Tensor, source: int, destination: int) -> Tensor:
    require_rank(x, 3)
    return tz.moveaxis(x, source, destination)


define("NCHW2NHWC", lambda x: _move_channels(x, 1, -1))
define("NHWC2NCHW", lambda x: _move_channels(x, -1, 1))
