"""Per-channel ops."""

import numpy as np

from random_programs.reference import reductions
from random_programs.reference.elementwise import add, divide, multiply, sqrt, subtract
from random_programs.reference.rounding import astype, loosen, promote, widen

_EPSILON = 1e-5


def spread(parameter, x, axis):
    """A vector along `axis`, or a scalar for no axis, shaped to broadcast against `x`."""
    if parameter.shape != (() if axis is None else (x.shape[axis],)):
        raise ValueError("a parameter does not fit its input")
    shape = [size if i == axis else 1 for i, size in enumerate(x.shape)]
    return parameter.map(lambda array: array.reshape(shape))


def _get_axes(x, order):
    """The channel axis, and the others."""
    if x.ndim < 2:
        raise ValueError("an input has no channels")
    axis = x.ndim - 1 if order == "NHWC" else 1
    return axis, tuple(i for i in range(x.ndim) if i != axis)


def _affine_channel(x, scale, bias, *, order):
    x, scale, bias = promote(x, scale, bias)
    axis, _ = _get_axes(x, order)
    return add(multiply(x, spread(scale, x, axis)), spread(bias, x, axis))


def _sum_each(terms, axes, dtype):
    return [astype(reductions.add_along(term, axes), dtype) for term in terms]


def _channel_stats(x, *, order):
    wide = widen(x)
    return _sum_each([wide, multiply(wide, wide)], _get_axes(x, order)[1], x.dtype)


def _channel_moments(x, *, order):
    _, others = _get_axes(x, order)
    return reductions.mean(x, others), reductions.var(x, others)


def _channel_backprop_stats(*operands, order):
    operands = promote(*operands)
    x, mean, inv_std, dy = map(widen, operands)
    if x.shape != dy.shape:
        raise ValueError("dy does not fit its input")
    axis, others = _get_axes(x, order)
    normalized = multiply(subtract(x, spread(mean, x, axis)), spread(inv_std, x, axis))
    return _sum_each([multiply(normalized, dy), dy], others, operands[0].dtype)


def _batch_norm(*operands, order, return_stats=False):
    operands = promote(*operands)
    x, scale, bias, *given = map(widen, operands)
    axis, others = _get_axes(x, order)
    mean, var = given or _channel_moments(x, order=order)
    centered = subtract(x, spread(mean, x, axis)) if given else reductions.center(x, others)
    gain = divide(scale, sqrt(add(var, _EPSILON)))
    scaled = loosen(multiply(centered, spread(gain, x, axis)), 4)
    y = add(scaled, spread(bias, x, axis))
    results = [astype(result, operands[0].dtype) for result in (y, mean, var)]
    return results if return_stats else results[0]


def _channel_shuffle(x, groups, *, order):
    axis, _ = _get_axes(x, order)
    sources = np.arange(x.shape[axis]).reshape(groups, x.shape[axis] // groups).T.ravel()
    return x.map(lambda array: np.take(array, sources, axis))


FUNCTIONS = {
    "affine_channel": _affine_channel,
    "channel_stats": _channel_stats,
    "channel_moments": _channel_moments,
    "channel_backprop_stats": _channel_backprop_stats,
    "batch_norm": _batch_norm,
    "channel_shuffle": _channel_shuffle,
}
