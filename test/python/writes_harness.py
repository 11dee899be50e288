"""Functions that write to their arguments, and a comparison with what they do in NumPy."""

import copy

import numpy as np
from numpy_oracle import assert_same


def compare(jit, function, make_arguments):
    """`make_arguments` gives the arguments, all in the memory of the array that it takes."""
    expected, actual = (np.arange(24, dtype=np.float32) for _ in range(2))
    wanted = copy.deepcopy(function(*make_arguments(expected)))
    assert_same(jit(function)(*make_arguments(actual)), wanted)
    assert_same(actual, expected)


def increment(x):
    x += 1
    return x


def add_then_read(a, b):
    a += 10
    b[0] = -1
    return a.sum() - 2 * b.sum()


def set_column(cache, i, row):
    cache[:, i] = row
