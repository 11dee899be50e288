"""Arrays whose elements are each known to lie between two values of their own dtype.

Rounding is monotonic, so an op that is applied to the ends of its operands, in their dtype, bounds
every result with no slack, and exact operands give an exact result. -0 counts as less than +0. An
element is NaN at both ends or at neither.
"""

import itertools

import numpy as np


class UnpredictableError(Exception):
    """The contract leaves a result too open to check."""


def is_float(dtype):
    # bfloat16 has a kind of its own.
    return np.dtype(dtype).kind not in "biu"


def _rank_values(array):
    """Integers that are ordered as the elements are."""
    if not is_float(array.dtype):
        return array
    bits = array.view(f"i{array.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _require_same_nans(a, b):
    if is_float(a.dtype) and np.any(np.isnan(a) != np.isnan(b)):
        raise UnpredictableError("an element may or may not be NaN")


class Interval:
    def __init__(self, low, high=None):
        self.low = self.high = np.asarray(low)
        if high is not None and high is not low:
            high = np.asarray(high)
            _require_same_nans(self.low, high)
            if np.any((_rank_values(self.low) != _rank_values(high)) & (high == high)):
                self.high = high
        self.dtype, self.shape = self.low.dtype, self.low.shape
        self.ndim, self.size = self.low.ndim, self.low.size

    @property
    def is_exact(self):
        return self.low is self.high

    def get_number(self):
        """The elements, which must be exact but for the signs of zeros."""
        if not self.is_exact and np.any(self.low < self.high):
            raise UnpredictableError("a discontinuous op needs an exact operand")
        return self.low

    def map(self, function):
        """Applies a function that moves elements, or that never decreases."""
        return Interval(function(self.low), None if self.is_exact else function(self.high))

    def __getitem__(self, key):
        parts = _get_exact_key(key)
        return self.map(lambda array: array[parts])

    def __setitem__(self, key, update):
        if update.dtype != self.dtype:
            raise TypeError("the reference does not cast an update")
        low, high, parts = self.low.copy(), self.high.copy(), _get_exact_key(key)
        # NumPy goes through repeated indices in the order of their memory.
        parts = tuple(p.copy("C") if isinstance(p, np.ndarray) else p for p in parts)
        low[parts], high[parts] = update.low.copy("C"), update.high.copy("C")
        self.__init__(low, high)

    def copy(self):
        return Interval(self.low, self.high)

    def contains(self, array):
        ranks = _rank_values(array)
        inside = (_rank_values(self.low) <= ranks) & (ranks <= _rank_values(self.high))
        if not is_float(self.dtype):
            return inside
        return np.where(np.isnan(self.low), np.isnan(array), inside)

    def get_probes(self):
        """The ends, and the zeros that lie between them."""
        if self.is_exact:
            return [self.low]
        probes = [self.low, self.high]
        for number in (-0.0, 0.0) if is_float(self.dtype) else (0,):
            zero = np.array(number, self.dtype)
            inside = self.contains(zero) & (_rank_values(self.low) != _rank_values(zero))
            if np.any(inside):
                probes.append(np.where(inside, zero, self.low))
        return probes


def _get_exact_key(key):
    parts = key if isinstance(key, tuple) else (key,)
    return tuple(p.get_number() if isinstance(p, Interval) else p for p in parts)


def hull(arrays):
    first, *others = map(np.asarray, arrays)
    low = high = first
    for array in others:
        _require_same_nans(first, array)
        ranks = _rank_values(array)
        low = np.where(ranks < _rank_values(low), array, low)
        high = np.where(ranks > _rank_values(high), array, high)
    return Interval(low, high)


def probe(function, *operands):
    """Applies an elementwise function that is monotonic in each operand on each side of zero."""
    corners = itertools.product(*(operand.get_probes() for operand in operands))
    return hull(function(*corner) for corner in corners)


def with_either_zero(x, where=True):
    """Leaves the sign of zeros open."""
    if not is_float(x.dtype):
        return x
    return Interval(
        np.where(where & (x.low == 0), np.array(-0.0, x.dtype), x.low),
        np.where(where & (x.high == 0), np.array(0.0, x.dtype), x.high),
    )
