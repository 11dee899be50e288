"""NumPy's indexing and item assignment, on values."""

from dataclasses import dataclass
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np

from tazza import _dtypes
from tazza._dtypes import BOOL, INT64
from tazza._errors import InvalidValueError, OutOfRangeError, TraceError
from tazza._tracing import primitives, sizes
from tazza._tracing.broadcasting import broadcast_to, broadcast_together
from tazza._tracing.graph import Value, get_graph
from tazza._tracing.operands import ArrayLike, as_operand, as_value, convert, to_array
from tazza._tracing.options import as_size
from tazza._tracing.sizes import Shape, Size, Symbolic
from tazza._tree import get_leaves

# No axis is longer than this, so no greater step selects anything else.
_MAX_STEP = 2**59


@dataclass(frozen=True)
class _Mask:
    """Bools that are known while tracing."""

    array: np.ndarray[Any, np.dtype[np.bool]]


_Item: TypeAlias = int | Symbolic | Value | slice | _Mask | EllipsisType | None


@dataclass(frozen=True)
class _Window:
    """Evenly spaced positions on one axis, counted from its end if `is_flipped`."""

    offset: Size
    count: Size
    step: int = 1
    is_flipped: bool = False


class Selection:
    """The elements that a key picks from an array of some shape."""

    def __init__(self, shape: Shape, key: Any) -> None:
        items = [_read_item(item) for item in (key if isinstance(key, tuple) else [key])]
        self._source = shape
        self._windows: list[_Window] = []
        # What the windows select, before any index array is applied.
        self._shape: list[Size] = []
        # The index arrays, by their axis in that shape.
        self._arrays: dict[int, Value] = {}
        for item in _fill_ellipsis(items, len(shape)):
            self._add(item)

        picks = [
            i for i, item in enumerate(items) if isinstance(item, int | Symbolic | Value | _Mask)
        ]
        self._picks_are_adjacent = not picks or picks[-1] - picks[0] < len(picks)
        # Whether NumPy gives a view, as opposed to a copy or a scalar.
        self.is_view = not self._arrays and (len(picks) < len(items) or bool(self._shape))

    def read(self, x: Value) -> Value:
        x = primitives.strided_slice(
            primitives.flip(x, self._get_flipped_axes()),
            offsets=tuple(window.offset for window in self._windows),
            shape=tuple(window.count for window in self._windows),
            steps=tuple(window.step for window in self._windows),
        )
        x = primitives.reshape(x, tuple(self._shape))
        return self._apply_arrays(x) if self._arrays else x

    def write(self, x: Value, update: ArrayLike) -> Value:
        """`x` with `update` in place of the selection."""
        if self._arrays:
            raise TraceError(
                "cannot assign through an index array; assign to a slice or through a mask, or "
                "write x = np.where(condition, update, x)"
            )
        value = _fit(update, x.dtype, tuple(self._shape))
        value = primitives.reshape(value, tuple(window.count for window in self._windows))
        if value.shape == x.shape and all(window.step == 1 for window in self._windows):
            return primitives.flip(value, self._get_flipped_axes())
        is_selected = self._spread(primitives.splat(True, value, BOOL))
        return primitives.where(is_selected, self._spread(value), x)

    def _add(self, item: _Item) -> None:
        axis = len(self._windows)
        if item is None:
            self._shape.append(1)
        elif isinstance(item, int | Symbolic):
            self._windows.append(_Window(_resolve_index(item, axis, self._source[axis]), 1))
        elif isinstance(item, slice):
            self._windows.append(_resolve_slice(item, self._source[axis]))
            self._shape.append(self._windows[-1].count)
        elif isinstance(item, Value):
            self._arrays[len(self._shape)] = item
            self._add(slice(None))
        elif isinstance(item, _Mask):
            _require_mask_fits(item.array.shape, self._source[axis:])
            for positions in item.array.nonzero():
                self._add(as_value(positions))

    def _get_flipped_axes(self) -> list[int]:
        return [axis for axis, window in enumerate(self._windows) if window.is_flipped]

    def _apply_arrays(self, x: Value) -> Value:
        axes = list(self._arrays)
        first = axes[0] if self._picks_are_adjacent else 0
        others = [axis for axis in range(x.rank) if axis not in axes]
        x = primitives.transpose(x, [*others[:first], *axes, *others[first:]])
        if len(axes) == 1:
            return primitives.take(x, self._arrays[axes[0]], first)

        # The indexed axes become one. Taking from a count checks an index and wraps it.
        extents = x.shape[first : first + len(axes)]
        offsets = []
        for i, indices in enumerate(self._arrays.values()):
            positions = primitives.take(primitives.iota((extents[i],)), indices, 0)
            stride = primitives.from_size(sizes.product(extents[i + 1 :]))
            offsets.append(primitives.pointwise("multiply", *broadcast_together(positions, stride)))
        total, *rest = broadcast_together(*offsets)
        for offset in rest:
            total = primitives.pointwise("add", total, offset)
        merged = (*x.shape[:first], sizes.product(extents), *x.shape[first + len(axes) :])
        return primitives.gather(primitives.reshape(x, merged), total, first)

    def _spread(self, x: Value) -> Value:
        """Moves the selected elements to their places, with zeros around and between them."""
        zero = primitives.scalar(0, x.dtype)
        for axis, window in enumerate(self._windows):
            if window.step > 1:
                x = _dilate(x, axis, window.step, zero)
        low = tuple(window.offset for window in self._windows)
        high = tuple(n - a - m for n, a, m in zip(self._source, low, x.shape, strict=True))
        return primitives.flip(primitives.pad(x, zero, low, high), self._get_flipped_axes())


def assign(x: Value, key: Any, update: ArrayLike) -> Value:
    """What `x` holds after `x[key] = update`."""
    if not (isinstance(key, Value | np.ndarray) and key.dtype == BOOL):
        return Selection(x.shape, key).write(x, update)
    mask = as_value(key)
    _require_mask_fits(mask.shape, x.shape)
    value = convert(as_operand(update), x.dtype)
    rest = x.shape[mask.rank :]
    if any(size != 1 for size in value.shape[: max(value.rank - len(rest), 0)]):
        raise TraceError(
            "through a mask, every selected position must get the same value; write "
            "x = np.where(mask, update, x), with an update of the shape of x"
        )
    mask = primitives.broadcast(mask, tuple(range(mask.rank)), x.shape)
    return primitives.where(mask, broadcast_to(_fit(value, x.dtype, rest), x.shape), x)


def as_indices(indices: ArrayLike) -> Value:
    value = as_value(indices)
    is_empty_list = isinstance(indices, list | tuple) and not get_leaves(indices)
    if _dtypes.is_float(value.dtype) and not is_empty_list:
        raise OutOfRangeError(f"indices must be integers, not {value.dtype}")
    return value if _dtypes.is_integer(value.dtype) else primitives.cast(value, INT64)


def _read_item(item: Any) -> _Item:
    if item is None or item is Ellipsis or type(item) in (int, Symbolic, slice):
        basic: _Item = item
        return basic
    if not any(isinstance(leaf, Value | Symbolic) for leaf in get_leaves(item)):
        array = to_array(item)
        if array.dtype == BOOL and array.ndim > 0:
            return _Mask(array)
        if _dtypes.is_integer(array.dtype) and array.ndim == 0:
            return int(array)
    value = as_value(item)
    if value.dtype == BOOL:
        raise TraceError(
            "the shape of x[mask] would depend on data; write np.where(mask, x, other) instead"
        )
    if value.rank == 0 and _dtypes.is_integer(value.dtype):
        return as_size(value)
    return as_indices(item if isinstance(item, list | tuple) else value)


def _fill_ellipsis(items: list[_Item], rank: int) -> list[_Item]:
    ellipses = [i for i, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1:
        raise OutOfRangeError("an index can have only one ellipsis")
    used = sum(
        item.array.ndim if isinstance(item, _Mask) else item is not None and item is not Ellipsis
        for item in items
    )
    if used > rank:
        raise OutOfRangeError(f"too many indices: {used}, for an array of rank {rank}")
    at = ellipses[0] if ellipses else len(items)
    return [*items[:at], *[slice(None)] * (rank - used), *items[at + 1 :]]


def _require_mask_fits(mask: Shape, shape: Shape) -> None:
    if len(mask) > len(shape):
        raise OutOfRangeError(f"a mask of shape {mask} cannot index shape {shape}")
    for size, expected in zip(mask, shape, strict=False):
        message = "a mask of size {} cannot index an axis of size {}"
        get_graph().require(size, "==", expected, message, size, expected, kind="index")


def _count_from_start(position: Size, extent: Size) -> Size:
    is_negative = sizes.is_less(position, 0)
    if is_negative is None:
        return position - extent * sizes.maximum(sizes.minimum(position, 0), -1)
    return position + extent if is_negative else position


def _resolve_index(index: Size, axis: int, extent: Size) -> Size:
    message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
    for lhs, rhs in (-extent, index), (index, extent - 1):
        get_graph().require(lhs, "<=", rhs, message, index, extent, kind="index")
    return _count_from_start(index, extent)


def _resolve_slice(item: slice, extent: Size) -> _Window:
    step = 1 if item.step is None else sizes.specialize(as_size(item.step))
    if step == 0:
        raise InvalidValueError("a slice's step cannot be zero")

    def resolve(bound: Any) -> Size:
        # A slice that runs backward is one that runs forward over the flipped axis.
        return _count_from_start(as_size(bound) if step > 0 else -1 - as_size(bound), extent)

    start = 0 if item.start is None else sizes.maximum(resolve(item.start), 0)
    stop = extent if item.stop is None else sizes.minimum(resolve(item.stop), extent)
    # Without hints nothing guards against wrapping, so the ends are clamped before they meet.
    if sizes.get_bounds(stop - start).low < sizes.INT64_MIN:
        start, stop = sizes.minimum(start, extent), sizes.maximum(stop, 0)
    stride = min(abs(step), _MAX_STEP)
    count = (sizes.maximum(stop - start, 0) + stride - 1) // stride
    return _Window(sizes.minimum(start, extent), count, 1 if count in (0, 1) else stride, step < 0)


def _fit(update: ArrayLike, dtype: _dtypes.DType, shape: Shape) -> Value:
    """Broadcasts as an assignment does, which drops surplus leading axes of size 1."""
    value = convert(as_operand(update), dtype)
    surplus = max(value.rank - len(shape), 0)
    if all(sizes.is_equal(size, 1) for size in value.shape[:surplus]):
        value = primitives.reshape(value, value.shape[surplus:])
    return broadcast_to(value, shape)


def _dilate(x: Value, axis: int, step: int, filler: Value) -> Value:
    """Puts `step - 1` fillers between neighbours."""
    shape, count = x.shape, x.shape[axis]
    # The fillers after the last element are cut off again, but until then they must be countable.
    if step > 2**32 and sizes.is_less(count, 2):
        return x
    x = primitives.reshape(x, primitives.replace_axis(shape, axis, count, 1))
    none: Shape = (0,) * x.rank
    x = primitives.pad(x, filler, none, primitives.replace_axis(none, axis + 1, step - 1))
    x = primitives.reshape(x, primitives.replace_axis(shape, axis, count * step))
    span = primitives.replace_axis(shape, axis, sizes.maximum((count - 1) * step + 1, 0))
    return primitives.strided_slice(x, (0,) * x.rank, span, (1,) * x.rank)
