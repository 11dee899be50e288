"""Operators that only rearrange.

Folding runs several of these on NumPy's own arrays, so they call no function of Tazza's on those.
"""

from __future__ import annotations

import itertools
import math
from typing import Any, Literal

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._narrow import Narrow
from tazza.onnx._operators.common import at, pad_or_cut, pair_up, resolve_axes, resolve_axis
from tazza.onnx._registry import Numbers, Sizes, Tensor, Value, rule
from tazza.onnx._values import as_tensor, from_elements, from_sizes, holds, is_listed


@rule("Identity")
def identity(x: Value) -> Value:
    return x


def _get_shape(x: Value) -> tuple[Any, ...]:
    return tuple((x if is_listed(x) or type(x) is Narrow else as_tensor(x)).shape)


@rule("Shape")
def shape_of(x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return from_sizes(_get_shape(x)[start:end])


@rule("Size")
def size_of(x: Value) -> Value:
    return from_elements([math.prod(_get_shape(x))], (), np.int64)


def _interpret_data(sizes: list[Any], x: Tensor, allowzero: int) -> list[Any]:
    """Which of the sizes that are data are 0 or -1 shows only at run time."""
    unknown = [i for i, size in enumerate(sizes) if not holds(size >= 0) and not holds(size < 0)]
    for i in unknown:
        copied = x.shape[i] if i < x.ndim and not allowzero else 0
        sizes[i] = tz.where(sizes[i] == 0, copied, sizes[i])
    if unknown and not any(holds(size == -1) for size in sizes):
        rest = x.size // np.maximum(abs(math.prod(sizes)), 1)
        for i in unknown:
            sizes[i] = tz.where(sizes[i] == -1, rest, sizes[i])
    return sizes


@rule("Reshape")
def reshape(x: Tensor, shape: Sizes, *, allowzero: int = 0) -> Tensor:
    sizes = [x.shape[i] if not allowzero and holds(n == 0) else n for i, n in enumerate(shape)]
    if any(holds(size < -1) for size in sizes):
        raise tz.InvalidValueError(f"{shape} is not a shape")
    return x.reshape(_interpret_data(sizes, x, allowzero))


@rule("Flatten")
def flatten(x: Tensor, *, axis: int) -> Tensor:
    axis = axis if axis == x.ndim else resolve_axis(axis, x.ndim)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@rule("Squeeze")
def squeeze(x: Tensor, axes: Numbers | None = None) -> Tensor:
    return np.squeeze(x, tuple(axes) if axes else None)


@rule("Unsqueeze")
def unsqueeze(x: Tensor, axes: Numbers) -> Tensor:
    return np.expand_dims(x, tuple(axes))


@rule("Transpose")
def transpose(x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    return np.transpose(x, perm)


@rule("Concat")
def concatenate(*parts: Tensor, axis: int) -> Tensor:
    return np.concatenate(parts, axis)


def _broadcast_size(size: Any, other: Any) -> Any:
    if holds(size == 1) or holds(other == size):
        return other
    if holds(other == 1):
        return size
    if type(other) is int:
        return other
    message = "an axis expands only to its own size or to 1, unless it is known to have size 1"
    extend.require((other == size) | (other == 1), message)
    return size


@rule("Expand")
def expand(x: Tensor, shape: Sizes) -> Tensor:
    pairs = itertools.zip_longest(x.shape[::-1], shape[::-1], fillvalue=1)
    return np.broadcast_to(x, [*itertools.starmap(_broadcast_size, pairs)][::-1])


@rule("Tile")
def tile(x: Tensor, repeats: Sizes) -> Tensor:
    pairs = list(zip(repeats, x.shape, strict=True))
    spaced = x.reshape([size for pair in pairs for size in (1, pair[1])])
    copies = np.broadcast_to(spaced, [size for pair in pairs for size in pair])
    return copies.reshape([*map(math.prod, pairs)])


@rule("Slice")
def take_slice(
    x: Tensor, starts: Sizes, ends: Sizes, axes: Numbers | None = None, steps: Numbers | None = None
) -> Tensor:
    index = [slice(None)] * x.ndim
    listed = resolve_axes(range(len(starts)) if axes is None else axes, x.ndim)
    for axis, start, end, step in zip(listed, starts, ends, steps or [1] * len(ends), strict=True):
        # Python would start ahead of the first element, and take nothing.
        first = extend.max_size(start, -x.shape[axis]) if step < 0 else start
        # These stand for an axis's ends, which a symbolic size should not be compared with.
        is_open = type(end) is int and end * step > 0 and abs(end) >= 2**62
        index[axis] = slice(first, None if is_open else end, step)
    return x[tuple(index)]


def cut(x: Tensor, sizes: list[Any], axis: int) -> list[Tensor]:
    ends = list(itertools.accumulate(sizes, initial=0))
    for size in sizes:
        if not holds(size >= 0):
            extend.require_at_most(0, size, "a part needs at least {} elements, not {}")
    if not holds(ends[-1] == x.shape[axis]):
        extend.require_equal(ends[-1], x.shape[axis], "the parts have {} elements, but the axis {}")
    return [x[at(axis, slice(*span))] for span in itertools.pairwise(ends)]


@rule("Split")
def split(
    x: Tensor,
    split: Sizes | None = None,
    *,
    axis: int,
    num_outputs: int | None = None,
    output_count: int,
) -> list[Tensor]:
    axis = resolve_axis(axis, x.ndim)
    if not split:
        count = output_count if num_outputs is None else num_outputs
        if count != output_count:
            raise tz.InvalidValueError(f"it has {output_count} outputs, not {count}")
        part = (x.shape[axis] + count - 1) // count
        last = part if num_outputs is None else x.shape[axis] - part * (count - 1)
        split = [*[part] * (count - 1), last]
    return cut(x, split, axis)


@rule("Pad")
def pad(
    x: Tensor,
    pads: Sizes,
    value: Tensor | None = None,
    axes: Numbers | None = None,
    *,
    mode: Literal["constant", "edge", "reflect", "wrap"],
) -> Tensor:
    listed = resolve_axes(axes, x.ndim)
    given = dict(zip(listed, pair_up(pads, len(listed)), strict=True))
    pairs = [given.get(axis, (0, 0)) for axis in range(x.ndim)]
    if mode != "constant" or value is None:
        return pad_or_cut(x, pairs, mode)
    return pad_or_cut(x, pairs, constant_values=tz.reshape(value, ()))


@rule("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    n, c, h, w = x.shape
    b, depth = blocksize, c // blocksize**2
    if mode == "DCR":
        blocks = x.reshape(n, b, b, depth, h, w).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(n, depth, b, b, h, w).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(n, depth, h * b, w * b)


@rule("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    n, c, h, w = x.shape
    b = blocksize
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    blocks = x.reshape(n, c, h // b, b, w // b, b).transpose(order)
    return blocks.reshape(n, c * b * b, h // b, w // b)
