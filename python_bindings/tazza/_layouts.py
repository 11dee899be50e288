"""Copies of arrays. Like all other work on a device, those there are compiled."""

import math
from typing import Any

import numpy as np

from tazza import _arrays, _dtypes
from tazza._jit import jit
from tazza._native import DeviceArray
from tazza._tracing import primitives
from tazza._tracing.array import TracedArray
from tazza._tracing.proxy import unwrap
from tazza._tree import map_leaves


@jit(dynamic=True)
def copy(x: Any) -> Any:
    """A copy, on the device and in the library of `x`."""
    return x


def snapshot(tree: Any) -> Any:
    """A copy that later writes to the arrays cannot reach."""

    def copy_leaf(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            return leaf.copy(order="K")
        return copy(leaf) if _arrays.is_foreign(leaf) else leaf

    return map_leaves(copy_leaf, tree)


def make_dense(view: DeviceArray) -> DeviceArray:
    """A row-major copy of a view, not empty, in any layout. The extension module calls this."""
    itemsize = view.dtype.itemsize
    # The widest word that every element is made of, and every address a multiple of.
    unit = math.gcd(itemsize, view._address, *view._strides)
    axes = _collapse([*zip(view.shape, view._strides, strict=True), (itemsize // unit, unit)])
    below = sum((size - 1) * -stride for size, stride in axes if stride < 0)
    above = sum((size - 1) * stride for size, stride in axes if stride > 0)
    word = _dtypes.to_code(np.dtype(f"u{unit}"))
    span = view._view([(below + above) // unit + 1], [unit], -below, word)

    sizes, steps = [size for size, _ in axes], [np.int64(stride // unit) for _, stride in axes]
    words: DeviceArray = _gather(span, np.int64(below // unit), sizes, steps)
    strides = [itemsize * math.prod(view.shape[axis + 1 :]) for axis in range(view.ndim)]
    return words._view(view.shape, strides, 0, _dtypes.to_code(view.dtype))


def _collapse(axes: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The fewest pairs of a size and a stride that visit the same addresses in the same order."""
    merged: list[tuple[int, int]] = []
    for size, stride in axes:
        if merged and merged[-1][1] == size * stride:
            merged[-1] = merged[-1][0] * size, stride
        elif size != 1:
            merged.append((size, stride))
    return merged


@jit(dynamic=True)
def _gather(span: Any, first: Any, sizes: list[Any], steps: list[Any]) -> Any:
    shape = tuple(unwrap(sizes))
    positions = first
    for axis, step in enumerate(steps):
        index = primitives.broadcast(primitives.iota((shape[axis],)), (axis,), shape)
        positions = positions + TracedArray(index) * step
    # Indexing would check the positions, for which the host would have to wait.
    return TracedArray(primitives.gather(unwrap(span), unwrap(positions), 0))
