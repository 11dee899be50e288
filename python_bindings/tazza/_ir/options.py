"""The sizes, shapes and axes that ops are given."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from tazza._base import dtypes
from tazza._base.errors import AxisError, DTypeError, InvalidValueError
from tazza._ir import primitives, sizes
from tazza._ir.graph import Value, get_graph
from tazza._ir.sizes import Shape, Size, Symbolic

# An int, which may be traced.
SizeLike: TypeAlias = Any
# A size, a sequence of them, or a traced vector of integers.
ShapeLike: TypeAlias = Any
Axes: TypeAlias = int | Sequence[int]
PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | Sequence[int | Sequence[int]] | Literal["same"]


def as_int(number: Any) -> int:
    try:
        return int(operator.index(number))
    except TypeError:
        raise DTypeError(f"expected an int, not {type(number).__name__}") from None


def as_size(size: SizeLike) -> Size:
    if isinstance(size, Symbolic):
        return size
    if not isinstance(size, Value):
        return as_int(size)
    if size.rank != 0 or not dtypes.is_integer(size.dtype):
        raise DTypeError(f"expected an int, not {size.dtype} data of shape {size.shape}")
    if size.dtype == dtypes.UINT64:
        size = primitives.pointwise("minimum", size, primitives.splat(sizes.INT64_MAX, size))
    return get_graph().read_size(primitives.cast(size, dtypes.INT64), sizes.INT64_BOUNDS)


def as_shape(shape: ShapeLike) -> Shape:
    if isinstance(shape, Value) and shape.rank == 1:
        shape = [
            primitives.reshape(primitives.strided_slice(shape, (i,), (1,), (1,)), ())
            for i in range(sizes.specialize(shape.shape[0]))
        ]
    return tuple(map(as_size, shape)) if isinstance(shape, Sequence) else (as_size(shape),)


def as_axis(axis: int, rank: int) -> int:
    axis = as_int(axis)
    if not -rank <= axis < rank:
        raise AxisError(f"axis {axis} is out of bounds for an array of rank {rank}")
    return axis % rank


def as_axes(axes: Axes, rank: int) -> tuple[int, ...]:
    """Distinct axes, in the order given."""
    resolved = tuple(as_axis(a, rank) for a in (axes if isinstance(axes, Sequence) else [axes]))
    if len(set(resolved)) != len(resolved):
        raise InvalidValueError(f"an axis is repeated in {axes}")
    return resolved


def as_axis_set(axes: Axes | None, rank: int) -> tuple[int, ...]:
    """Ascending axes; None stands for all."""
    return tuple(range(rank) if axes is None else sorted(as_axes(axes, rank)))


def as_per_axis(numbers: PerAxis, count: int) -> tuple[int, ...]:
    """One number stands for `count` of them. The length of a list is for the dialect to check."""
    return tuple(map(as_int, numbers if isinstance(numbers, Sequence) else [numbers] * count))


def as_padding(padding: Padding, count: int) -> Sequence[tuple[int, ...]]:
    """The widths before and after each axis. "same" leaves them to the dialect, and gives 0."""
    if padding == "same":
        return [(0, 0)] * count
    if not isinstance(padding, str):
        axes = padding if isinstance(padding, Sequence) else [padding] * count
        pairs = [() if isinstance(widths, str) else as_per_axis(widths, 2) for widths in axes]
        if all(len(pair) == 2 for pair in pairs):
            return pairs
    raise InvalidValueError(
        f'padding must be a number, a number or a pair for each axis, or "same", not {padding!r}'
    )
