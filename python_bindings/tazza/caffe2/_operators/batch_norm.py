"""SpatialBN and its explicit gradient."""

import math
from collections.abc import Callable
from typing import Any

import tazza as tz
from tazza.caffe2._definition import Definition
from tazza.caffe2._errors import MissingInputError, RefusalError
from tazza.caffe2._operators.common import (
    along,
    get_channel_axis,
    get_other_axes,
    is_equal,
    require_rank,
    require_shape,
)
from tazza.caffe2._registry import FLOAT, Gradient, check_dtypes, operator
from tazza.caffe2._values import Tensor, Value, is_tensor
from tazza.extend import standardize


class _Channels:
    """The channel axis of one tensor."""

    def __init__(self, x: Tensor, order: str) -> None:
        self.axis = get_channel_axis(x, order)
        self.size = x.shape[self.axis]
        self._rank = x.ndim
        # The number of elements in each. As data, it ties the compiled code to no size.
        self.population = tz.asarray(math.prod(x.shape[a] for a in get_other_axes(x, self.axis)))

    def read(self, **parameters: Value) -> list[Tensor]:
        """Flattens parameters, each of which must have an element for each channel."""
        for name, parameter in parameters.items():
            check_dtypes([parameter], FLOAT)
            require_shape([parameter.size], [self.size], f"{name}, flattened,")
        return [parameter.ravel() for parameter in parameters.values()]

    def spread(self, vector: Tensor) -> Tensor:
        return along(vector, self.axis, self._rank)

    def unless_empty(self, value: Tensor, otherwise: Tensor = 0) -> Tensor:
        return tz.where(self.population > 0, value, otherwise)


def _get_batch_count(op: Definition) -> int:
    batches = op.get_int("num_batches", 1)
    if batches > 1 and op.input_count < 7:
        raise MissingInputError("with num_batches above 1, it needs the totals as inputs 5 and 6")
    if batches < 1:
        raise RefusalError(f"num_batches must be positive, not {batches}")
    return batches


@operator(
    "SpatialBN",
    inputs=(5, 7),
    outputs=(1, 5),
    typed_inputs=3,
    in_place=((0, 0), (5, 3), (6, 4)),
    always_in_place=((3, 1), (4, 2)),
)
def _spatial_bn(op: Definition) -> Callable[..., Any]:
    is_test, order = op.get_int("is_test"), op.get_order()
    epsilon, momentum = op.get_float("epsilon", 1e-5), op.get_float("momentum", 0.9)
    if not epsilon > 0:
        raise RefusalError(f"epsilon must be positive, not {epsilon}")
    if not 0 <= momentum <= 1:
        raise RefusalError(f"momentum must be from 0 to 1, not {momentum}")
    if op.output_count != (1 if is_test else 5):
        raise RefusalError("it has 1 output in test mode, and 5 in training")
    batches = 1 if is_test else _get_batch_count(op)

    def find_channels(x: Tensor) -> _Channels:
        channels = _Channels(x, order)
        if is_equal(channels.size, 0):
            raise RefusalError(f"the input of shape {x.shape} has no channels")
        return channels

    def infer(x: Tensor, scale: Tensor, bias: Tensor, mean: Value, var: Value, *_: Value) -> Tensor:
        parameters = find_channels(x).read(scale=scale, bias=bias, mean=mean, var=var)
        return tz.batch_norm(x, *parameters, epsilon=epsilon, order=order)

    def train(x: Tensor, scale: Tensor, bias: Tensor, *statistics: Value) -> list[Tensor]:
        channels = find_channels(x)
        parameters = channels.read(scale=scale, bias=bias)
        count = channels.population * batches
        if batches > 1:
            parameters += _get_moments(
                channels.read(sums=statistics[2], sumsq=statistics[3]), count
            )
        y, mean, var = tz.batch_norm(
            x, *parameters, epsilon=epsilon, return_stats=True, order=order
        )
        # One element has no unbiased variance, and counts as having none.
        unbiased = var * (count / tz.maximum(count - 1, 1)).astype(var.dtype)
        running = [
            _update(channels, old, new, momentum)
            for old, new in zip(statistics[:2], (mean, unbiased), strict=True)
        ]
        if batches > 1:
            rstd = tz.rsqrt(var + epsilon)
        else:
            # The variance may be out of range where this is not.
            rstd = standardize(x, get_other_axes(x, channels.axis), epsilon=epsilon)[2].ravel()
        return [y, *running, *map(channels.unless_empty, (mean, rstd))]

    return infer if is_test else train


def _get_moments(totals: list[Tensor], count: Tensor) -> list[Tensor]:
    """The int64 count makes this float64, which adds no cancellation to that of the totals."""
    sums, squares = totals
    mean = sums / count
    return [moment.astype(sums.dtype) for moment in (mean, squares / count - mean * mean)]


def _update(channels: _Channels, running: Value, batch: Tensor, momentum: float) -> Tensor:
    if running is None or (is_tensor(running) and not is_equal(running.size, channels.size)):
        running = tz.zeros_like(batch)
    check_dtypes([running], FLOAT)
    old = running.ravel()
    return channels.unless_empty(momentum * old + (1 - momentum) * batch, old)


@operator(
    "SpatialBNGradient",
    inputs=(5, 7),
    outputs=3,
    in_place=((5, 1), (6, 2)),
    gradient=Gradient.REFUSED,
)
def _spatial_bn_gradient(op: Definition) -> Callable[..., Any]:
    order, batches = op.get_order(), _get_batch_count(op)

    def build(
        x: Tensor, scale: Tensor, dy: Tensor, mean: Tensor, rstd: Tensor, *totals: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        require_rank(x, 3)
        require_shape(dy.shape, x.shape, "dY")
        channels = _Channels(x, order)
        shape = scale.shape
        scale, mean, rstd = channels.read(scale=scale, saved_mean=mean, saved_rstd=rstd)
        if batches > 1:
            sums = channels.read(dscale=totals[0], dbias=totals[1])
            dscale, dbias = (channels.unless_empty(total / batches) for total in sums)
        else:
            dscale, dbias = tz.channel_backprop_stats(x, mean, rstd, dy, order=order)
        spread, count = channels.spread, channels.population.astype(x.dtype)
        correction = spread(dbias / count) + (x - spread(mean)) * spread(rstd * dscale / count)
        return spread(scale * rstd) * (dy - correction), dscale.reshape(shape), dbias.reshape(shape)

    return build
