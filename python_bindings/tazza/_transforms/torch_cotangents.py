"""Reads the tangents and cotangents that autograd hands over, in whatever layout they come."""

import torch
from torch import Tensor

from tazza import _native
from tazza._ir.layouts import Order


def read_in_place(seed: Tensor, expected: Order) -> tuple[Tensor, Order]:
    """The tensor to pass, and the axes of `seed` that it has, from the outermost in memory.

    Where several orders would do, or none does and it has to be copied, `expected` is chosen.
    """
    if seed.layout is not torch.strided:
        seed = seed.to_dense()
    elif seed._is_zerotensor():
        seed = seed.new_zeros(()).expand(seed.shape)
    shape, strides = seed.shape, seed.stride()
    if _is_dense(shape, strides, expected):
        return seed, expected

    # The backward pass of a sum repeats one element. If that has a derivative, so has each copy.
    if 0 in strides and not _native.has_derivative(seed):
        expected = tuple(axis for axis in expected if strides[axis] or shape[axis] == 1)
        kept = sorted(expected)
        seed = seed.as_strided([shape[axis] for axis in kept], [strides[axis] for axis in kept])
        if _is_dense(shape, strides, expected):
            return seed, expected
    order = tuple(sorted(expected, key=strides.__getitem__, reverse=True))
    return seed, order if _is_dense(shape, strides, order) else expected


def _is_dense(shape: tuple[int, ...], strides: tuple[int, ...], order: Order) -> bool:
    step = 1
    for axis in reversed(order):
        size = shape[axis]
        if strides[axis] != step and size != 1:
            return 0 in shape
        step *= size
    return True
