"""Works out the strides that NumPy would give a view, which decide whether a reshape copies.

None stands for what cannot be known. Sizes are compared by their form, so no guard is added.
"""

from collections.abc import Sequence
from itertools import pairwise

from tazza._ir import sizes
from tazza._ir.graph import Move
from tazza._ir.layouts import pair_axes
from tazza._ir.sizes import Shape, Size

# In elements. That of an axis of size 1 means nothing.
Strides = Shape | None


def of_row_major(shape: Shape) -> Shape:
    return tuple(sizes.product(shape[axis + 1 :]) for axis in range(len(shape)))


def follow(strides: Strides, move: Move) -> Strides:
    """Those of a move's result, if that is a view."""
    if strides is None:
        return None
    attributes = move.attributes
    match move.name:
        case "slice":
            return tuple(a * b for a, b in zip(strides, attributes["steps"], strict=True))
        case "transpose":
            return tuple(strides[axis] for axis in attributes["permutation"])
        case "flip":
            return tuple(-x if axis in attributes["axes"] else x for axis, x in enumerate(strides))
        case "broadcast":
            kept = dict(zip(attributes["axes"], strides, strict=True))
            return tuple(kept.get(axis, 0) for axis in range(len(move.shape)))
        case "bitcast":
            return strides
        case "reshape" if can_reshape(move.source.shape, strides, move.shape):
            return _reshape(move.source.shape, strides, move.shape)
    return None


def can_reshape(shape: Shape, strides: Strides, target: Shape) -> bool | None:
    """Whether NumPy needs no copy: the axes that merge must lie end to end."""
    if 0 in shape:
        return True
    answers = [_lie_end_to_end(old, shape, strides) for old, _ in _group_axes(shape, target)]
    return False if False in answers else None if None in answers else True


def is_row_major(shape: Shape, strides: Strides) -> bool | None:
    if 0 in shape:
        return True
    # A last axis with a stride of 1 makes the innermost stride count too.
    axes = [axis for axis, size in enumerate((*shape, 2)) if size != 1]
    return _lie_end_to_end(axes, (*shape, 1), None if strides is None else (*strides, 1))


def _lie_end_to_end(axes: Sequence[int], shape: Shape, strides: Strides) -> bool | None:
    if len(axes) < 2:
        return True
    if strides is None:
        return None
    if all(strides[outer] == strides[inner] * shape[inner] for outer, inner in pairwise(axes)):
        return True
    # A dynamic size may yet be 1, or make two strides meet.
    is_static = all(isinstance(x[axis], int) for axis in axes for x in (shape, strides))
    return False if is_static else None


def _group_axes(shape: Shape, target: Shape) -> list[tuple[list[int], list[int]]]:
    groups = pair_axes(shape, target)
    if groups is not None:
        return groups
    old, new = ([axis for axis, size in enumerate(x) if size != 1] for x in (shape, target))
    return [(old, new)]


def _reshape(shape: Shape, strides: Shape, target: Shape) -> Shape:
    result: list[Size] = [0] * len(target)
    for old, new in _group_axes(shape, target):
        stride = strides[old[-1]] if old else 1
        for axis in reversed(new):
            result[axis] = stride
            stride *= target[axis]
    return tuple(result)
