"""Frozen copies of arrays, which no call checks."""

import functools

import numpy as np
import pytest
from numpy_oracle import assert_same
from reads_harness import X

import tazza as tz
from tazza._reads.watcher import watch


def test_a_constant_is_a_frozen_copy():
    w = np.arange(6.0).reshape(2, 3).T
    frozen = tz.constant(w)
    w[:] = 0
    assert type(frozen) is np.ndarray
    assert_same(frozen, np.arange(6.0).reshape(2, 3).T)
    for view in (frozen, frozen[1:].T):
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 1
        with pytest.raises(ValueError, match="WRITEABLE"):
            view.flags.writeable = True
    assert_same(tz.constant([[1, 2]]), np.array([[1, 2]]))
    assert_same(tz.constant(np.float32(2)), np.array(2, np.float32))
    assert tz.constant(np.empty((0, 3))).shape == (0, 3)
    assert tz.constant(np.broadcast_to(X, (2**40, 3)))[-1].tolist() == X.tolist()


def test_a_constant_and_its_views_are_not_checked():
    frozen = tz.constant(np.ones((2, 3)))
    view, plain = frozen.T[:, 1], np.ones(3)
    for w, size in [(frozen, 0), (view, 0), (plain, 24)]:
        _, guards = watch(functools.partial(np.sum, w), [(w, "w")])
        assert guards.byte_count == size
    compiled = tz.jit(lambda x: x + view)
    assert_same(compiled(X), X + 1)
    view = tz.constant(X)
    assert_same(compiled(X), X + X)


def test_what_cannot_be_a_constant():
    with pytest.raises(tz.TraceError, match="traced value"):
        tz.jit(tz.constant)(X)
    with pytest.raises(tz.DTypeError, match="not supported"):
        tz.constant(["a"])
    with pytest.raises(tz.InvalidValueError, match="needs an array"):
        tz.constant([[1], [1, 2]])
    with pytest.raises(tz.TraceError, match="MaskedArray"):
        tz.constant(np.ma.array([1]))


def test_an_array_on_a_device_is_checked(cuda):
    w = tz.to_device(X, cuda)
    compiled = tz.jit(lambda x: x + w)
    assert_same(compiled(X), X * 2)
    tz.negative(w, out=w)
    assert_same(compiled(X), X * 0)


def test_an_array_too_large_to_check():
    data = np.zeros(2**25 + 1)
    first = tz.jit(lambda x: x + data[:3])
    assert_same(first(X), X)
    data[0] = 1
    assert first(X)[0] == 2
