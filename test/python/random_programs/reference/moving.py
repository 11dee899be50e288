"""Functions that move or pick elements, and compute nothing."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from random_programs.interval import Interval, with_either_zero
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


def _max_pool(x, window, stride, padding, order):
    if x.dtype == bool or 0 in x.shape:
        raise TypeError("a pool needs numbers")
    first = 2 if order == "NCHW" else 1

    def pool(array):
        # Every window holds the element that its padding repeats.
        for axis, (size, width) in enumerate(zip(window, padding, strict=True), first):
            widths = [(width, width) if other == axis else (0, 0) for other in range(x.ndim)]
            views = sliding_window_view(np.pad(array, widths, "edge"), size, axis)
            array = views.take(range(0, views.shape[axis], stride), axis).max(-1)
        return array

    return with_either_zero(x.map(pool))


_MOVES = "reshape transpose swapaxes moveaxis squeeze expand_dims broadcast_to flip pad"

FUNCTIONS = {
    **{name: partial(_move, getattr(np, name)) for name in _MOVES.split()},
    "concatenate": partial(_join, np.concatenate),
    "stack": partial(_join, np.stack),
    "split": _split,
    "take": _take,
    "max_pool": _max_pool,
    "with_layout": lambda x, axes: x,
}
