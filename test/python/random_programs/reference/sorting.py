"""Sorting, selecting and searching."""

import numpy as np

from random_programs.interval import Interval, UnpredictableError, with_either_zero
from random_programs.reference.rounding import widen


def _get_keys(x):
    return widen(x).get_number()


def _argsort(x, axis, *, descending):
    keys = _get_keys(x)
    if not descending:
        return Interval(np.argsort(keys, axis, kind="stable"))
    # Equal elements keep their order, in either direction.
    backward = np.argsort(np.flip(keys, axis), axis, kind="stable")
    return Interval(x.shape[axis] - 1 - np.flip(backward, axis))


def _sort(x, axis, *, descending):
    order = _argsort(x, axis, descending=descending).low
    return x.map(lambda array: np.take_along_axis(array, order, axis))


def _top_k(x, k, *, axis):
    if k > x.shape[axis]:
        raise ValueError("the axis is too short")
    first = (slice(None),) * axis + (slice(k),)
    return [function(x, axis, descending=True)[first] for function in (_sort, _argsort)]


def _partition_at(x, rank, axis):
    """Only the element at `rank` is sure of its place."""
    if not 0 <= rank < x.shape[axis]:
        raise ValueError("the rank is out of range")
    return with_either_zero(_sort(x, axis, descending=False))


def _searchsorted(ordered, x, side):
    if ordered.dtype != x.dtype:
        raise UnpredictableError("the reference does not promote keys")
    return Interval(np.searchsorted(_get_keys(ordered), _get_keys(x), side))


FUNCTIONS = {
    "sort": _sort,
    "argsort": _argsort,
    "top_k": _top_k,
    "partition": _partition_at,
    "searchsorted": _searchsorted,
}
