"""The arithmetic of SyncBatchNorm, in the pieces that lie between its collectives.

Every size is left to run time, so one compile serves all layers and shards.
"""

import math
from typing import Any, TypeAlias

import numpy as np

import tazza as tz

# A tensor for the caller, and a traced value within. A weight or bias may be None.
Array: TypeAlias = Any

_kernel = tz.jit(dynamic=True)


def _widen(x: Array) -> Array:
    return x if x.dtype == np.float64 else x.astype(np.float32)


def _narrow(result: Array, model: Array, is_channels_last: bool) -> Array:
    axes = range(model.ndim)
    layout = (0, *axes[2:], 1) if is_channels_last else tuple(axes)
    return tz.with_layout(result.astype(model.dtype), layout)


def _get_parameter(given: Array, default: int, x: Array) -> Array:
    return tz.full(x.shape[1:2], default, x.dtype) if given is None else given.astype(x.dtype)


def _spread(vector: Array, x: Array) -> Array:
    return tz.expand_dims(vector, tuple(range(1, x.ndim - 1)))


def _get_mean_and_inv_std(moments: tuple[Array, ...], epsilon: float, x: Array) -> list[Array]:
    mean, variance = moments
    return [mean.astype(x.dtype), tz.rsqrt(variance.astype(np.float64) + epsilon).astype(x.dtype)]


@tz.jit(dynamic=True, static_argnames="epsilon")
def normalize(
    x: Array,
    weight: Array,
    bias: Array,
    moments: tuple[Array, ...],
    epsilon: float,
    is_channels_last: bool,
) -> tuple[Array, tuple[Array, ...]]:
    """The result, and the mean and variance of `x` itself if `moments` gives none."""
    wide = _widen(x)
    scale, shift = _get_parameter(weight, 1, wide), _get_parameter(bias, 0, wide)
    if not moments:
        y, *own = tz.batch_norm(wide, scale, shift, epsilon=epsilon, return_stats=True)
        return _narrow(y, x, is_channels_last), tuple(map(tz.stop_gradient, own))
    mean, inv_std = _get_mean_and_inv_std(moments, epsilon, wide)
    y = tz.affine_channel(wide - _spread(mean, x), inv_std * scale, shift)
    return _narrow(y, x, is_channels_last), ()


@_kernel
def summarize(x: Array) -> Array:
    """A row each for the channels' counts, means and variances, in float64.

    That keeps the counts exact, and has room for the variance of any narrower type.
    """
    counts = tz.full(x.shape[1:2], x.shape[0] * math.prod(x.shape[2:]), np.float64)
    wide = _widen(x)
    deviation = wide.std((0, *range(2, x.ndim))).astype(np.float64)
    return tz.stack([counts, tz.channel_moments(wide)[0], tz.square(deviation)])


@_kernel
def merge(summaries: Array) -> tuple[Array, tuple[Array, Array]]:
    """The count, mean and variance of the whole batch, from a summary of each shard."""
    counts = summaries[:, 0, :1]
    count = counts.sum()

    def average(values: Array) -> Array:
        # An empty shard's moments are NaN.
        return tz.where(counts > 0, counts * values, 0).sum(axis=0) / tz.maximum(count, 1)

    means, variances = summaries[:, 1], summaries[:, 2]
    mean = average(means)
    return count, (mean, average(variances + tz.square(means - mean)))


@_kernel
def update_running(
    running: tuple[Array, Array, Array],
    count: Array,
    moments: tuple[Array, Array],
    momentum: float | None,
) -> tuple[Array, Array, Array]:
    """The next running mean, unbiased variance and number of batches."""
    running_mean, running_variance, batches = running
    mean, variance = (moment.astype(np.float64) for moment in moments)
    share = 1 / (batches + 1) if momentum is None else momentum

    def blend(old: Array, new: Array) -> Array:
        blended = (1 - share) * old.astype(np.float64) + share * new
        return tz.where(count > 0, blended.astype(old.dtype), old)

    unbiased = variance * count / (count - 1)
    return blend(running_mean, mean), blend(running_variance, unbiased), batches + 1


@_kernel
def sum_gradients(
    x: Array, dy: Array, weight: Array, bias: Array, moments: tuple[Array, Array], epsilon: float
) -> tuple[Array, Array, Array]:
    """This shard's gradients for the weight and the bias: stacked unrounded, and then each."""
    wide = _widen(x)
    mean, inv_std = _get_mean_and_inv_std(moments, epsilon, wide)
    dweight, dbias = tz.channel_backprop_stats(wide, mean, inv_std, dy)
    return (
        tz.stack([dweight, dbias]),
        None if weight is None else dweight.astype(weight.dtype),
        None if bias is None else dbias.astype(bias.dtype),
    )


@_kernel
def find_input_gradient(
    x: Array,
    dy: Array,
    weight: Array,
    sums: Array,
    count: Array,
    moments: tuple[Array, Array],
    epsilon: float,
    is_channels_last: bool,
) -> Array:
    """`sums` is the first result of `sum_gradients`, added up over all shards."""
    wide = _widen(x)
    mean, inv_std = _get_mean_and_inv_std(moments, epsilon, wide)
    slope, offset = (sums[row] / count.astype(wide.dtype) for row in range(2))

    # The part of `dy` that only moves the batch's mean and variance, which normalizing undoes.
    undone = tz.affine_channel(wide - _spread(mean, x), inv_std * slope, offset)
    dx = (dy - undone) * _spread(inv_std * _get_parameter(weight, 1, wide), x)
    return _narrow(dx, x, is_channels_last)
