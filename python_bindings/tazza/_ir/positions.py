"""Reading and writing at positions that are data: those of index arrays and masks."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from tazza._base import dtypes
from tazza._base.dtypes import FLOAT64, INT64
from tazza._ir import primitives, sizes
from tazza._ir.broadcasting import broadcast_to, broadcast_together
from tazza._ir.graph import Value, get_graph
from tazza._ir.primitives import cast, pointwise, reshape
from tazza._ir.sizes import Shape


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
        shape = primitives.replace_axis(update.shape, 1, self._size)
        target = reshape(self._merge(x), shape)
        return self._unmerge(primitives.emit("scatter", update, positions, target, shape=shape))

    def add(self, x: Value, terms: Value) -> Value:
        """`x` with `terms` added to the picks, as often as each is picked."""
        positions, terms = self._line_up(terms)
        # What is not picked has a total of 0. Adding that would change -0; subtracting does not.
        is_float = dtypes.is_float(x.dtype)
        terms = cast(pointwise("negative", terms), FLOAT64) if is_float else cast(terms, INT64)
        shape = primitives.replace_axis(terms.shape, 1, self._size)
        totals = self._unmerge(
            primitives.emit("scatter_add", terms, positions, self._size, shape=shape)
        )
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
        """The positions as a vector, and updates of rank 3 with one for each along axis 1."""
        positions = self._find_positions()
        update = broadcast_update(update, (*self._outer, *positions.shape, *self._inner))
        positions = primitives.flatten(positions)
        shape = (sizes.product(self._outer), *positions.shape, sizes.product(self._inner))
        return positions, reshape(update, shape)


def broadcast_update(update: Value, shape: Shape) -> Value:
    """Broadcasts as an assignment does, which drops surplus leading axes of size 1."""
    surplus = max(update.rank - len(shape), 0)
    if all(sizes.is_equal(size, 1) for size in update.shape[:surplus]):
        update = reshape(update, update.shape[surplus:])
    return broadcast_to(update, shape)
