"""NumPy's functions that rearrange one array."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tazza._base.errors import InvalidValueError, TraceError
from tazza._ir import broadcasting, primitives, sizes
from tazza._ir.graph import Value, get_graph
from tazza._ir.indexing import as_indices
from tazza._ir.operands import ArrayLike, as_value
from tazza._ir.options import Axes, ShapeLike, as_axes, as_axis, as_axis_set, as_shape
from tazza._ir.sizes import Shape, Size
from tazza._ops.define import Result, op


def _reshape(x: Value, shape: Shape, order: str) -> Value:
    if order == "C":
        return primitives.reshape(x, shape)
    if order != "F":
        raise TraceError(f"order={order!r} depends on the layout in memory; choose 'C' or 'F'")
    x = primitives.reshape(primitives.transpose(x, range(x.rank)[::-1]), shape[::-1])
    return primitives.transpose(x, range(x.rank)[::-1])


def _infer_size(x: Value, shape: Shape, axis: int) -> Size:
    """The size that a -1 on `axis` stands for."""
    dividend, divisor = list(x.shape), list(primitives.remove_axes(shape, [axis]))
    message = f"cannot reshape {_show(x.shape)} to {_show(shape)}"
    get_graph().require(1, "<=", sizes.product(divisor), message, *x.shape, *shape)
    # With the sizes that both sides have cancelled, the compiler can split loops by the rest.
    for size in x.shape:
        if size in divisor:
            dividend.remove(size)
            divisor.remove(size)
    total, known = sizes.product(dividend), sizes.product(divisor)
    quotient = sizes.divide_exactly(total, known)
    if quotient is None:
        known = sizes.maximum(known, 1)
        get_graph().require(total % known, "==", 0, message, *x.shape, *shape)
        quotient = total // known
    return quotient


def _show(shape: Shape) -> str:
    return f"[{', '.join(['{}'] * len(shape))}]"


@op(result=Result.RESHAPED)
def reshape(a: ArrayLike, /, shape: ShapeLike, order: str = "C") -> Value:
    """The same elements, by default in row-major order, in another shape. One size may be -1."""
    x, target = as_value(a), as_shape(shape)
    unknown = [axis for axis, size in enumerate(target) if sizes.is_equal(size, -1)]
    if len(unknown) > 1:
        raise InvalidValueError(f"only one size can be -1, not several as in {target}")
    for axis in unknown:
        target = primitives.replace_axis(target, axis, _infer_size(x, target, axis))
    return _reshape(x, target, order)


@op(np.ravel, result=Result.VIEW_OR_COPY)
def ravel(a: ArrayLike, order: str = "C") -> Value:
    """All elements, by default in row-major order."""
    x = as_value(a)
    return _reshape(x, (sizes.product(x.shape),), order)


@op(np.transpose, result=Result.VIEW)
def transpose(a: ArrayLike, axes: Axes | None = None) -> Value:
    """Permutes the axes, by default into reverse order."""
    x = as_value(a)
    permutation = range(x.rank)[::-1] if axes is None else as_axes(axes, x.rank)
    if len(permutation) != x.rank:
        raise InvalidValueError(f"axes {axes} are not a permutation for shape {x.shape}")
    return primitives.transpose(x, permutation)


@op(result=Result.COPY)
def with_layout(x: ArrayLike, axes: Axes) -> Value:
    """The same values. As a result, they are stored with `axes` from the outermost in memory.

    So `(0, 2, 3, 1)` is channels-last. The layout holds for this array, not for what is computed
    from it, and costs no copy. An exported function's results are always row-major.
    """
    value = as_value(x)
    layout = as_axes(axes, value.rank)
    if len(layout) != value.rank:
        raise InvalidValueError(f"axes {axes} are not a permutation for shape {value.shape}")
    return value.with_layout(layout)


@op(np.swapaxes, result=Result.VIEW)
def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Value:
    """Exchanges two axes."""
    x = as_value(a)
    first, second = as_axis(axis1, x.rank), as_axis(axis2, x.rank)
    permutation = list(range(x.rank))
    permutation[first], permutation[second] = second, first
    return primitives.transpose(x, permutation)


@op(np.moveaxis, result=Result.VIEW)
def moveaxis(a: ArrayLike, source: Axes, destination: Axes) -> Value:
    """Moves axes to new positions. The others keep their order."""
    x = as_value(a)
    sources, destinations = as_axes(source, x.rank), as_axes(destination, x.rank)
    if len(sources) != len(destinations):
        raise InvalidValueError(f"cannot move axes {source} to {destination}: the counts differ")
    permutation = [axis for axis in range(x.rank) if axis not in sources]
    for position, axis in sorted(zip(destinations, sources, strict=True)):
        permutation.insert(position, axis)
    return primitives.transpose(x, permutation)


@op(np.squeeze, result=Result.VIEW)
def squeeze(a: ArrayLike, axis: Axes | None = None) -> Value:
    """Removes axes of size 1, by default all of them."""
    x = as_value(a)
    axes: Sequence[int]
    if axis is None:
        axes = [i for i, size in enumerate(x.shape) if sizes.decide(sizes.is_equal(size, 1))]
    else:
        axes = as_axes(axis, x.rank)
    for i in axes:
        message = f"cannot squeeze axis {i}, which has size {{}}"
        get_graph().require(x.shape[i], "==", 1, message, x.shape[i])
    return primitives.reshape(x, primitives.remove_axes(x.shape, axes))


@op(np.expand_dims, result=Result.VIEW)
def expand_dims(a: ArrayLike, axis: Axes) -> Value:
    """Inserts axes of size 1, at the given positions of the result."""
    x = as_value(a)
    shape = list(x.shape)
    for position in as_axis_set(axis, x.rank + (len(axis) if isinstance(axis, Sequence) else 1)):
        shape.insert(position, 1)
    return primitives.reshape(x, tuple(shape))


@op(result=Result.READ_ONLY_VIEW)
def broadcast_to(array: ArrayLike, shape: ShapeLike) -> Value:
    """Repeats an array to a shape."""
    return broadcasting.broadcast_to(as_value(array), as_shape(shape))


@op(result=Result.VIEW)
def flip(m: ArrayLike, axis: Axes | None = None) -> Value:
    """Reverses axes, by default all of them."""
    x = as_value(m)
    return primitives.flip(x, as_axis_set(axis, x.rank))


@op()
def take(a: ArrayLike, indices: ArrayLike, axis: int | None = None) -> Value:
    """Picks positions along an axis, or among all elements. One out of range is an error."""
    x = as_value(a)
    if axis is None or x.rank == 0:
        x = primitives.flatten(x)
    return primitives.take(x, as_indices(indices), as_axis(axis or 0, x.rank))
