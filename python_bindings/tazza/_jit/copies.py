"""Copies of arrays. Like all other work on a device, those there are compiled."""

import contextvars
import math
from typing import Any

import numpy as np

from tazza import _native
from tazza._base import dtypes
from tazza._base.errors import InvalidValueError
from tazza._base.opaque import opaque
from tazza._base.tree import map_leaves
from tazza._interop import arrays, devices
from tazza._ir import primitives
from tazza._ir.graph import Value
from tazza._jit.function import jit
from tazza._native import DeviceArray
from tazza._tracing.array import TracedArray
from tazza._tracing.proxy import unwrap
from tazza._tracing.sharing import find_positions


@_native.hook
@jit(dynamic=True)
def copy(x: Any) -> Any:
    """A copy, on the device and in the library of `x`."""
    return x


@_native.hook
@opaque
def to_device(x: Any, device: str) -> Any:
    """A copy of an array: a NumPy array on "cpu", and a `DeviceArray` on "cuda" or "cuda:N".

    `x` is an array of any library, a number, or nested lists of numbers. A copy to or from the
    host keeps the order of a dense array's axes in memory, and one to the host waits for the
    work that writes `x`.
    """
    name = devices.as_device(device)
    try:
        x = x if _native.is_array(x) else np.asarray(x)
    except ValueError as error:
        raise InvalidValueError(f"to_device needs an array: {error}") from None
    if name == devices.CPU:
        return arrays.to_host(x)
    # What is copied is data even while a function is traced.
    return contextvars.Context().run(_copy_to_gpu, x, name)


def _copy_to_gpu(x: object, name: str) -> Any:
    source, ordinal = arrays.describe(x).ordinal, devices.get_ordinal(name)
    assert ordinal is not None
    if source is not None and (name == devices.ANY_CUDA or ordinal == source):
        return copy(x, out=_native.allocate_like(x))
    return _native.copy_to_device(x, ordinal)


def snapshot(tree: Any) -> Any:
    """A copy that later writes to the arrays cannot reach."""

    def copy_leaf(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            return leaf.copy(order="K")
        return copy(leaf) if arrays.is_foreign(leaf) else leaf

    return map_leaves(copy_leaf, tree)


@_native.hook
def make_dense(view: DeviceArray) -> DeviceArray:
    """A row-major copy of a view, not empty, in any layout."""
    words: DeviceArray = _gather(*_locate_words(view))
    itemsize = view.dtype.itemsize
    strides = [itemsize * math.prod(view.shape[axis + 1 :]) for axis in range(view.ndim)]
    return words._view(view.shape, strides, 0, dtypes.to_code(view.dtype))


@_native.hook
def fill_view(view: DeviceArray, dense: DeviceArray) -> None:
    """The opposite of `make_dense`."""
    span, first, sizes, steps = _locate_words(view)
    words = dense._view([math.prod(sizes)], [span.dtype.itemsize], 0, dtypes.to_code(span.dtype))
    _scatter(words, span, first, sizes, steps)


def _locate_words(view: DeviceArray) -> tuple[DeviceArray, np.int64, list[int], list[np.int64]]:
    """The words that a view spans, and the first position, sizes and steps that visit its own."""
    itemsize = view.dtype.itemsize
    # The widest word that every element is made of, and every address a multiple of.
    unit = math.gcd(itemsize, view._address, *view._strides)
    axes = _collapse([*zip(view.shape, view._strides, strict=True), (itemsize // unit, unit)])
    below = sum((size - 1) * -stride for size, stride in axes if stride < 0)
    above = sum((size - 1) * stride for size, stride in axes if stride > 0)
    word = dtypes.to_code(np.dtype(f"u{unit}"))
    span = view._view([(below + above) // unit + 1], [unit], -below, word)
    sizes, steps = [size for size, _ in axes], [np.int64(stride // unit) for _, stride in axes]
    return span, np.int64(below // unit), sizes, steps


def _collapse(axes: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The fewest pairs of a size and a stride that visit the same addresses in the same order."""
    merged: list[tuple[int, int]] = []
    for size, stride in axes:
        if merged and merged[-1][1] == size * stride:
            merged[-1] = merged[-1][0] * size, stride
        elif size != 1:
            merged.append((size, stride))
    return merged


# Indexing would check the positions, for which the host would have to wait.


@jit(dynamic=True)
def _gather(span: Any, first: Any, sizes: list[Any], steps: list[Any]) -> Any:
    return TracedArray(primitives.gather(unwrap(span), _find_positions(first, sizes, steps), 0))


@jit(dynamic=True)
def _scatter(words: Any, span: Any, first: Any, sizes: list[Any], steps: list[Any]) -> None:
    positions = primitives.reshape(_find_positions(first, sizes, steps), unwrap(words.shape))
    updates, target = unwrap((words[None, :, None], span[None, :, None]))
    filled = primitives.scatter(updates, positions, target)
    span[:] = TracedArray(filled)[0, :, 0]


def _find_positions(first: Any, sizes: list[Any], steps: list[Any]) -> Value:
    return find_positions(unwrap(first), tuple(unwrap(sizes)), unwrap(steps))
