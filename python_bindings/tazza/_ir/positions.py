"""Reading and writing at positions that are data: those of index arrays and masks."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from tazza._base import dtypes
from tazza._base.dtypes import FLOAT64, INT64
from tazza._base.errors import TraceError
from tazza._ir import primitives, sizes
from tazza._ir.broadcasting import broadcast_to, broadcast_together
from tazza._ir.graph import Value, get_graph
from tazza._ir.primitives import cast, pointwise, reshape, splat
from tazza._ir.sizes import Shape, Size

# Sums of this many bits are exact in float64, for as many terms as memory holds.
_LIMB_BITS = 16


class Mask:
    """Bools, and the row-major positions of those that are true."""

    def __init__(self, bools: Value, positions: Value) -> None:
        self.bools = bools
        self.positions = positions

    @classmethod
    def of_array(cls, bools: np.ndarray[tuple[int, ...], np.dtype[np.bool]]) -> Self:
        return cls(get_graph().add_constant(bools), get_graph().add_constant(np.flatnonzero(bools)))

    @classmethod
    def of_value(cls, bools: Value) -> Self:
        ones = cast(primitives.flatten(bools), INT64)
        count = get_graph().read_size(primitives.reduce("sum", ones, (0,)), sizes.AXIS_BOUNDS)
        rows, ends = primitives.iota((*ones.shape, 1)), primitives.scan(ones, 0)
        return cls(bools, primitives.emit("join_rows", rows, ends, count, shape=(count,)))

    def count_up(self) -> Value:
        """1, 2, 3 and so on at the true positions, and 0 at the others."""
        ones = cast(primitives.flatten(self.bools), INT64)
        return pointwise("multiply", primitives.scan(ones, 0), ones)


class Picks:
    """What index arrays and masks select from an array of some shape.

    The axes that they index are moved together and merged, so that one array of positions on one
    axis is left.
    """

    def __init__(
        self, shape: Shape, indices: Mapping[int, Value | Mask], *, adjacent: bool
    ) -> None:
        axes = list(indices)
        others = [axis for axis in range(len(shape)) if axis not in axes]
        self._axis = axes[0] if adjacent else 0
        self._order = [*others[: self._axis], *axes, *others[self._axis :]]
        self._indices = list(indices.values())
        self._extents = [shape[axis] for axis in axes]
        self._outer = tuple(shape[axis] for axis in others[: self._axis])
        self._inner = tuple(shape[axis] for axis in others[self._axis :])
        self._size = sizes.product(self._extents)

    def read(self, x: Value) -> Value:
        match self._indices:
            case [Value() as indices]:
                return primitives.take(self._merge(x), indices, self._axis)
        return primitives.gather(self._merge(x), self._find_positions(), self._axis)

    def write(self, x: Value, update: Value) -> Value:
        """`x` with `update` in place of the picks. Where a position repeats, the last wins."""
        positions, update = self._line_up(update)
        match self._indices:
            case [Mask() as mask]:
                writers = mask.count_up()
            case _:
                writers = _find_last(positions, self._size)
        merged = self._merge(x)
        # Writers count from 1. The filler at 0 keeps an empty update readable.
        none: Shape = (0,) * update.rank
        before = primitives.replace_axis(none, self._axis, 1)
        update = primitives.pad(update, primitives.scalar(0, x.dtype), before, none)
        is_written = primitives.compare("gt", writers, splat(0, writers))
        return self._unmerge(
            primitives.where(
                primitives.broadcast(is_written, (self._axis,), merged.shape),
                primitives.gather(update, writers, self._axis),
                merged,
            )
        )

    def add(self, x: Value, terms: Value) -> Value:
        """`x` with `terms` added to the picks, as often as each is picked."""
        positions, terms = self._line_up(terms)
        shape = (sizes.product(self._outer), *positions.shape, sizes.product(self._inner))
        terms = reshape(terms, shape)
        # What is not picked has a total of 0. Adding that would change -0; subtracting does not.
        is_float = dtypes.is_float(x.dtype)
        terms = pointwise("negative", terms) if is_float else terms
        totals = self._unmerge(sum_at(terms, positions, self._size))
        combined = pointwise("subtract" if is_float else "add", cast(x, totals.dtype), totals)
        return cast(combined, x.dtype)

    def _merge(self, x: Value) -> Value:
        x = primitives.transpose(x, self._order)
        return reshape(x, (*self._outer, self._size, *self._inner))

    def _unmerge(self, x: Value) -> Value:
        x = reshape(x, (*self._outer, *self._extents, *self._inner))
        return primitives.transpose(x, [self._order.index(axis) for axis in range(x.rank)])

    def _find_positions(self) -> Value:
        total = None
        for extent, index in zip(self._extents, self._indices, strict=True):
            if isinstance(index, Mask):
                positions = index.positions
            else:
                # Taking from a count checks an index and wraps it.
                positions = primitives.take(primitives.iota((extent,)), index, 0)
            if total is not None:
                total, positions, stride = broadcast_together(
                    total, positions, primitives.from_size(extent)
                )
                positions = pointwise("add", pointwise("multiply", total, stride), positions)
            total = positions
        assert total is not None
        return total

    def _line_up(self, update: Value) -> tuple[Value, Value]:
        """The positions as a vector, and an update for each along the merged axis."""
        positions = self._find_positions()
        update = broadcast_update(update, (*self._outer, *positions.shape, *self._inner))
        positions = primitives.flatten(positions)
        return positions, reshape(update, (*self._outer, *positions.shape, *self._inner))


def broadcast_update(update: Value, shape: Shape) -> Value:
    """Broadcasts as an assignment does, which drops surplus leading axes of size 1."""
    surplus = max(update.rank - len(shape), 0)
    if all(sizes.is_equal(size, 1) for size in update.shape[:surplus]):
        update = reshape(update, update.shape[surplus:])
    return broadcast_to(update, shape)


def sum_at(terms: Value, positions: Value, size: Size) -> Value:
    """Sums terms of rank 3 by their position on axis 1, in float64 or wrapping in int64."""
    shape = primitives.replace_axis(terms.shape, 1, size)

    def scatter(x: Value) -> Value:
        return primitives.emit("scatter_add", cast(x, FLOAT64), positions, size, shape=shape)

    if dtypes.is_float(terms.dtype):
        return scatter(terms)
    if not dtypes.is_integer(terms.dtype):
        raise TraceError(f"cannot sum {terms.dtype} by position; use .astype() first")
    wide = cast(terms, INT64)
    total = broadcast_to(primitives.scalar(0, INT64), shape)
    for shift in range(0, 8 * terms.dtype.itemsize, _LIMB_BITS):
        limb = pointwise("right_shift", wide, splat(shift, wide))
        # The top limb keeps the sign.
        if shift + _LIMB_BITS < 8 * terms.dtype.itemsize:
            limb = pointwise("bitwise_and", limb, splat(2**_LIMB_BITS - 1, limb))
        part = pointwise("left_shift", cast(scatter(limb), INT64), splat(shift, total))
        total = pointwise("add", total, part)
    return total


def _find_last(positions: Value, size: Size) -> Value:
    """For each place, the number, from 1, of the last position that names it, or else 0.

    A scatter adds its terms in order. So each number follows a huge term, which rounds away what
    the place held, and the negative of that term.
    """
    shape = (*positions.shape, 3)
    numbers = primitives.iota(positions.shape)
    numbers = cast(pointwise("add", numbers, splat(1, numbers)), FLOAT64)
    erasers, weights = (
        broadcast_to(get_graph().add_constant(np.array(row)), shape)
        for row in ([2.0**200, -(2.0**200), 0.0], [0.0, 0.0, 1.0])
    )
    terms = pointwise("multiply", primitives.broadcast(numbers, (0,), shape), weights)
    terms = reshape(pointwise("add", terms, erasers), (1, sizes.product(shape), 1))
    positions = primitives.flatten(primitives.broadcast(positions, (0,), shape))
    return cast(reshape(sum_at(terms, positions, size), (size,)), INT64)
