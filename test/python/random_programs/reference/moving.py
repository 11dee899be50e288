"""Functions that move elements and compute nothing."""

from functools import partial

import numpy as np

from random_programs.interval import Interval
from random_programs.reference.rounding import promote


def _move(function, x, *args, **kwargs):
    return x.map(lambda array: function(array, *args, **kwargs))


def _join(function, parts, axis):
    parts = promote(*parts)
    return Interval(function([x.low for x in parts], axis), function([x.high for x in parts], axis))


def _split(x, sections, axis):
    return [*map(Interval, np.split(x.low, sections, axis), np.split(x.high, sections, axis))]


def _take(x, indices, axis):
    return _move(np.take, x, indices.get_number(), axis)


_MOVES = "reshape transpose swapaxes moveaxis squeeze expand_dims broadcast_to flip pad"

FUNCTIONS = {
    **{name: partial(_move, getattr(np, name)) for name in _MOVES.split()},
    "concatenate": partial(_join, np.concatenate),
    "stack": partial(_join, np.stack),
    "split": _split,
    "take": _take,
    "with_layout": lambda x, axes: x,
}
