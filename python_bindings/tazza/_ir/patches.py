"""New values for evenly spaced elements of an array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tazza._ir import primitives, sizes
from tazza._ir.graph import Value
from tazza._ir.sizes import Shape, Size

# No axis is longer than this, so no greater step selects anything else.
MAX_STEP = 2**59


class Span(NamedTuple):
    """Evenly spaced positions on an axis of `extent` elements."""

    extent: Size
    offset: Size
    length: Size
    step: int = 1

    @classmethod
    def of_all(cls, extent: Size) -> Span:
        return cls(extent, 0, extent)

    @property
    def is_all(self) -> bool:
        return self.length == self.extent and self.step == 1

    def flip(self) -> Span:
        """The same positions, counted from the other end."""
        reach = self.length
        if self.step > 1:
            reach = sizes.maximum((self.length - 1) * self.step + 1, 0)
        return self._replace(offset=self.extent - self.offset - reach)

    def widen(self, extent: Size, offset: Size, step: int) -> Span:
        """The same elements, in the axis of which this one is a slice."""
        start = offset + self.offset * step
        if step > 1:
            # Where there are no positions, they may start beyond the last step.
            start = sizes.minimum(start, extent)
        return Span(extent, start, self.length, min(self.step * step, MAX_STEP))


class Patch(NamedTuple):
    """An assignment that is yet to be made.

    A patch for a view can be restated as one for the array beneath. However many views lie between,
    an assignment is then one op, which costs only the elements that it writes.
    """

    values: Value
    # Where they go, on each axis.
    spans: tuple[Span, ...]

    @classmethod
    def of_all(cls, values: Value) -> Patch:
        return cls(values, tuple(map(Span.of_all, values.shape)))

    @property
    def is_all(self) -> bool:
        return all(span.is_all for span in self.spans)

    def apply(self, x: Value) -> Value:
        if self.is_all:
            return self.values
        offsets, steps = [span.offset for span in self.spans], [span.step for span in self.spans]
        return primitives.update_slice(x, self.values, tuple(offsets), tuple(steps))

    def flip(self, axes: Sequence[int]) -> Patch:
        spans = (span.flip() if axis in axes else span for axis, span in enumerate(self.spans))
        return Patch(primitives.flip(self.values, axes), tuple(spans))

    def transpose(self, permutation: Sequence[int]) -> Patch:
        spans = tuple(self.spans[axis] for axis in permutation)
        return Patch(primitives.transpose(self.values, permutation), spans)

    def widen(self, shape: Shape, offsets: Shape, steps: Sequence[int]) -> Patch:
        """For the array of `shape` of which this one is a slice."""
        return Patch(self.values, tuple(map(Span.widen, self.spans, shape, offsets, steps)))

    def reshape(self, old: Shape, new: Shape) -> Patch | None:
        """None unless the shapes differ only in axes of size 1."""
        if [size for size in old if size != 1] != [size for size in new if size != 1]:
            return None
        axes = [*zip(old, self.spans, self.values.shape, strict=True)]
        if any(size == 1 and span.length != 1 for size, span, _ in axes):
            return None
        kept = ((span, length) for size, span, length in axes if size != 1)
        pairs = [(Span.of_all(1), 1) if size == 1 else next(kept) for size in new]
        values = primitives.reshape(self.values, tuple(length for _, length in pairs))
        return Patch(values, tuple(span for span, _ in pairs))
