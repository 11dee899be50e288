"""Tensors of the types that the compiler lacks: integers of under 8 bits, and floats of up to 8."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import tazza as tz
from tazza.onnx._codes import BITS, pack, unpack


@dataclass(frozen=True, eq=False)
class Narrow:
    """As a tree of one array of bytes, it passes through calls, branches and loops."""

    array: Any
    dtype: np.dtype[Any] = field(metadata={"static": True})
    # A constant's bytes are the file's, with several elements in each. Others hold one.
    packed_shape: tuple[int, ...] | None = field(default=None, metadata={"static": True})

    @staticmethod
    def shape_bytes(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
        """A packed tensor keeps its rows, unless they start within bytes."""
        count = 8 // BITS[dtype]
        if shape and shape[-1] % count == 0:
            return *shape[:-1], shape[-1] // count
        return (-(-math.prod(shape) // count),)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(self.array.shape) if self.packed_shape is None else self.packed_shape

    @property
    def codes(self) -> Any:
        """Traced, with a byte for each element."""
        if self.packed_shape is None:
            return tz.asarray(self.array)
        codes = unpack(tz.asarray(self.array), BITS[self.dtype])
        if codes.shape == self.shape:
            return codes
        return codes[: math.prod(self.shape)].reshape(self.shape)

    def repack(self, axis: int, flipped: int = 0) -> Any:
        """The codes, with some bits flipped, by way of bytes that hold neighbours along an axis.

        For a constant, the compiler makes those bytes once, and stores them in its place.
        """
        bits, rows = BITS[self.dtype], np.moveaxis(self.codes, axis, -1) ^ flipped
        return np.moveaxis(unpack(pack(rows, bits), bits), -1, axis)

    def take(self, indices: Any, axis: int) -> Narrow:
        """Unpacks only the rows that it takes, where it can. Indices are clipped."""
        if self.packed_shape is None or axis >= self.array.ndim - 1:
            return Narrow(np.take(self.codes, indices, axis, mode="clip"), self.dtype)
        rows = np.take(tz.asarray(self.array), indices, axis, mode="clip")
        return Narrow(unpack(rows, BITS[self.dtype]), self.dtype)


def from_numpy(array: np.ndarray[Any, Any]) -> Any:
    return Narrow(array.view(np.uint8), array.dtype) if array.dtype in BITS else array


def clear_spare_bits(feed: Any) -> Any:
    """A caller's bytes may hold anything beside their codes."""
    if type(feed) is tuple:
        return tuple(map(clear_spare_bits, feed))
    if type(feed) is not Narrow or BITS[feed.dtype] == 8:
        return feed
    return Narrow(feed.codes & (2 ** BITS[feed.dtype] - 1), feed.dtype)
