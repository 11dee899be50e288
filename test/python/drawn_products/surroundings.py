"""What fuses with a product: work on its operands, and on its result. All runs in NumPy too."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

import tazza as tz


class Prologue(NamedTuple):
    # Makes the argument from an array of the operand's shape.
    store: Callable
    # Takes the argument, and that array as a model of the operand.
    load: Callable


def _surround_rows(x):
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(2, 1)], constant_values=np.nan)


def _interleave(x):
    return np.stack([x, np.full_like(x, np.nan)], -1).reshape(*x.shape[:-1], 2 * x.shape[-1])


def _rotate(x, model):
    cut = model.shape[-1] // 3
    return np.concatenate([x[..., cut:], x[..., :cut]], -1)


def _gather(x, model):
    return np.take(x, np.random.default_rng(0).permutation(len(model)), 0)


# What an operand leaves out of its argument is NaN.
PROLOGUES = {
    None: Prologue(np.asarray, lambda x, _: x),
    "cast": Prologue(lambda x: x.astype(np.float16), lambda x, model: x.astype(model.dtype)),
    "scale": Prologue(np.asarray, lambda x, _: -(x + x)),
    "relu": Prologue(np.asarray, lambda x, _: np.maximum(x, np.zeros_like(x))),
    "slice": Prologue(_surround_rows, lambda x, _: x[..., 2:-1]),
    "step": Prologue(_interleave, lambda x, _: x[..., ::2]),
    "flip_first": Prologue(np.asarray, lambda x, _: x[::-1]),
    "flip_last": Prologue(np.asarray, lambda x, _: x[..., ::-1]),
    "transpose": Prologue(np.transpose, lambda x, _: x.T),
    "concatenate": Prologue(np.asarray, _rotate),
    "gather": Prologue(np.asarray, _gather),
}


class Extras(NamedTuple):
    """What an epilogue has beside the product."""

    # One for each channel, shaped to broadcast.
    bias: np.ndarray
    residual: np.ndarray
    axis: int
    # A factor of the number of channels.
    groups: int


def _relu(y):
    return np.maximum(y, np.zeros_like(y))


def _gelu(y):
    if type(y) is not np.ndarray:
        return tz.gelu(y)
    wide = y.astype(np.float64)
    return (wide * ndtr(wide)).astype(y.dtype)


def _split_channels(y, extras):
    y = np.moveaxis(y, extras.axis, -1)
    return y.reshape(*y.shape[:-1], extras.groups, y.shape[-1] // extras.groups)


def _shuffle(y, extras):
    shuffled = _split_channels(y, extras).mT.reshape(np.moveaxis(y, extras.axis, -1).shape)
    return np.moveaxis(shuffled, -1, extras.axis)


# Each gives a list of results. Only "gelu" rounds where the product is a whole number.
EPILOGUES = {
    None: lambda y, _: [y],
    "bias": lambda y, e: [y + e.bias],
    "gelu": lambda y, e: [_gelu((y + e.bias) / y.dtype.type(16))],
    "residual": lambda y, e: [_relu(y + e.bias + e.residual)],
    "shuffle": lambda y, e: [_shuffle(_relu(y * e.bias + e.bias + e.residual), e)],
    "heads": lambda y, e: [np.moveaxis(_split_channels(y + e.bias, e), -2, 0)],
    "two_results": lambda y, e: [y, _relu(y + e.bias)],
    "two_layouts": lambda y, e: [y + e.bias, y.T],
    "transpose": lambda y, _: [y.T],
    "flatten": lambda y, e: [(y + e.residual).ravel()],
    "slice": lambda y, _: [y[..., 1::2]],
    "join": lambda y, e: [np.concatenate([e.residual, y], e.axis)],
    "mask": lambda y, e: [y > e.bias],
    "cast": lambda y, _: [y.astype(np.float16)],
}
