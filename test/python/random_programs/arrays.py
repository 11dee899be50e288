"""Input arrays, each described by a few words and a seed."""

import ctypes
import mmap

import numpy as np
from numpy_oracle import edge_values

LAYOUTS = ("row-major", "permuted", "channels-last", "strided", "reversed", "padded", "broadcast")

_PROT_NONE = 0
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def make_array(shape, dtype, values, layout, seed):
    """`values` is "whole", "normal", "spread", "positive", "edges", or a pair of integer bounds."""
    generator = np.random.default_rng(seed)
    if layout == "broadcast" and shape:
        row = make_array(shape[1:], dtype, values, "row-major", seed)
        return np.broadcast_to(row, shape)
    array = _allocate(shape, np.dtype(dtype), layout, generator)
    array[...] = _draw(shape, array.dtype, values, generator)
    return array


def _draw(shape, dtype, values, generator):
    if isinstance(values, tuple):
        return generator.integers(*values, shape, endpoint=True)
    if dtype.kind == "b":
        return generator.random(shape) < generator.choice([0.02, 0.5, 0.5, 0.98])
    if values == "whole":
        return generator.integers(0 if dtype.kind == "u" else -4, 6, shape)
    if values == "normal":
        return generator.normal(size=shape)
    if values == "positive":
        return generator.uniform(1 if dtype.kind in "iu" else 0.02, 3, shape)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        spread = generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    else:
        spread = generator.normal(0, generator.choice([1, 1, 30]), shape).astype(dtype)
    if values == "spread":
        return spread
    # With only a few edge cases, some rows of a reduction stay finite.
    share = generator.choice([0.5, 3 / (spread.size + 3)])
    edges = generator.choice(edge_values(dtype), shape)
    return np.where(generator.random(shape) < share, edges, spread)


def _allocate(shape, dtype, layout, generator):
    rank = len(shape)
    if layout == "row-major" or rank == 0:
        return allocate_guarded(shape, dtype)
    if layout in ("permuted", "channels-last"):
        order = generator.permutation(rank)
        if layout == "channels-last":
            order = sorted(range(rank), key=lambda axis: axis == 1)
        stored = allocate_guarded([shape[axis] for axis in order], dtype)
        return stored.transpose(np.argsort(order))
    if layout == "reversed":
        return np.flip(allocate_guarded(shape, dtype), generator.integers(rank))
    if layout == "strided":
        return allocate_guarded((*shape[:-1], 2 * shape[-1]), dtype)[..., 1::2]
    return allocate_guarded((*shape[:-1], shape[-1] + 3), dtype)[..., 3:]


def allocate_guarded(shape, dtype, edge="end"):
    """An array whose "start" or "end" is at an unreadable page, so that an overrun crashes."""
    size = int(np.prod(shape)) * dtype.itemsize
    end = (-(-size // mmap.PAGESIZE) + 1) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), np.uint8)
    for offset in (0, end):
        if _mprotect(pages.ctypes.data + offset, mmap.PAGESIZE, _PROT_NONE) != 0:
            raise OSError("cannot protect the page beside an array")
    start = mmap.PAGESIZE if edge == "start" else end - size
    return pages[start : start + size].view(dtype).reshape(shape)
