"""Decides what is stored of an array that becomes a constant, and the ops that restore it.

A frozen array, which is a `tz.constant` or a guard's copy, is lent as it lies, whatever it holds.
Other values then give the same program. Any other array was made by the function, and so is known
by its contents: equal ones are stored once, and one of a single value is a fill.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tazza import _native
from tazza._interop.frozen import active_finder, is_constant
from tazza._ir.attributes import Attribute

Array: TypeAlias = np.ndarray[Any, Any]

# A transpose of fewer bytes is copied, since the compiler would repeat it on every call.
_MIN_TRANSPOSED_BYTES = 16 << 10
_MAX_HASHED_BYTES = 4096


class Step(NamedTuple):
    """An op of one operand."""

    name: str
    shape: tuple[int, ...]
    attributes: dict[str, Attribute]


class Contents:
    """The type and bytes of a row-major array, as a key. Hashing reads only a sample."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __hash__(self) -> int:
        data = self.array.reshape(-1).view(np.uint8)
        # An odd step meets every byte of an element.
        return hash((self.array.shape, data[:: data.size // _MAX_HASHED_BYTES | 1].tobytes()))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Contents)
            and (self.array.dtype, self.array.shape) == (other.array.dtype, other.array.shape)
            and _native.have_same_bytes(self.array, other.array)
        )


class Constants:
    """Those of one graph."""

    def __init__(self) -> None:
        self._find_copy = active_finder.get()
        self._by_contents: dict[Contents, Array] = {}
        # Each view is kept with its copy, so that its address stays its own.
        self._by_place: dict[Hashable, tuple[Array, Array]] = {}

    def split(self, array: Array) -> tuple[Array, list[Step]]:
        """An array that is frozen or has at most one value, and the ops that give `array`."""
        if array.ndim == 0 or array.size == 0:
            return array, []
        steps: list[Step] = []
        array = _undo_broadcast(array, steps)
        if array.nbytes >= _MIN_TRANSPOSED_BYTES:
            array = _undo_transpose(array, steps)
        return self._store(array) if array.ndim else array, steps[::-1]

    def _store(self, array: Array) -> Array:
        frozen = array if is_constant(array) else self._find_copy(array)
        if frozen is None:
            return self._store_contents(array)
        if _is_lendable(frozen):
            return frozen
        place = frozen.__array_interface__["data"], frozen.dtype, frozen.shape, frozen.strides
        if place not in self._by_place:
            self._by_place[place] = frozen, _native.freeze(frozen)
        return self._by_place[place][1]

    def _store_contents(self, array: Array) -> Array:
        dense = array if _is_lendable(array) else _native.freeze(array)
        flat = dense.reshape(-1)
        if _native.have_same_bytes(flat[1:], flat[:-1]):
            return array
        stored = self._by_contents.get(Contents(dense))
        if stored is None:
            stored = _native.freeze(array) if dense is array else dense
            self._by_contents[Contents(stored)] = stored
        return stored


def _is_lendable(array: Array) -> bool:
    return array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative


def _undo_broadcast(array: Array, steps: list[Step]) -> Array:
    """A broadcast array may be far larger than its memory."""
    axes = tuple(a for a in range(array.ndim) if array.strides[a] or array.shape[a] == 1)
    if len(axes) == array.ndim:
        return array
    steps.append(Step("broadcast", array.shape, {"axes": axes, "static_sizes": array.shape}))
    return array[(*(slice(None) if a in axes else 0 for a in range(array.ndim)), ...)]


def _undo_transpose(array: Array, steps: list[Step]) -> Array:
    long_axes = (axis for axis, size in enumerate(array.shape) if size > 1)
    stored = iter(sorted(long_axes, key=lambda axis: -array.strides[axis]))
    order = [axis if size == 1 else next(stored) for axis, size in enumerate(array.shape)]
    if order == sorted(order) or not array.transpose(order).flags.c_contiguous:
        return array
    inverse = tuple(map(order.index, range(array.ndim)))
    steps.append(Step("transpose", array.shape, {"permutation": inverse}))
    return array.transpose(order)
