"""Reading images at positions that are data."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, Unpack

import numpy as np

import tazza as tz
from tazza.onnx._operators.common import along, is_float, widen
from tazza.onnx._operators.windows import Window, WindowOptions
from tazza.onnx._registry import Tensor, rule

Border: TypeAlias = Literal["zeros", "border", "reflection"]


class Tap(NamedTuple):
    """One of the elements along an axis that a sample is made from. Outside the axis it is zero."""

    place: Tensor
    weight: Tensor


def weigh_linearly(distances: Tensor) -> Tensor:
    return np.maximum(1 - distances, 0)


def weigh_cubically(distances: Tensor, a: float = -0.75) -> Tensor:
    """Keys' cubic convolution."""
    d = distances
    near, far = ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a
    return np.where(d <= 1, near, np.where(d < 2, far, 0))


def find_linear_taps(positions: Tensor) -> list[Tap]:
    low = np.floor(positions)
    return [Tap(low, 1 - (positions - low)), Tap(low + 1, positions - low)]


def list_terms(
    images: Tensor, batch: Sequence[Tensor], taps: Sequence[list[Tap]]
) -> Iterator[Tensor]:
    """`images` has the axes that `batch` indexes, those that have taps, and its channels last."""
    sizes = images.shape[len(batch) : -1]
    for corner in itertools.product(*taps):
        places = [tap.place.astype(np.int64) for tap in corner]
        clipped = [np.clip(i, 0, size - 1) for i, size in zip(places, sizes, strict=True)]
        is_inside = functools.reduce(operator.and_, map(operator.eq, places, clipped))
        weight = functools.reduce(operator.mul, (tap.weight for tap in corner))
        yield np.where(is_inside[..., None], weight[..., None] * images[(*batch, *clipped)], 0)


def sample(images: Tensor, batch: Sequence[Tensor], taps: Sequence[list[Tap]]) -> Tensor:
    return functools.reduce(operator.add, list_terms(images, batch, taps))


def _confine(positions: Tensor, size: Any, border: Border, align_corners: int) -> Tensor:
    if border == "reflection":
        edge, span = (0, size - 1) if align_corners else (-0.5, size)
        phases = (positions - edge) % tz.asarray(np.maximum(2 * span, 1), positions.dtype)
        positions = edge + np.minimum(phases, 2 * span - phases)
    return positions if border == "zeros" else np.clip(positions, 0, size - 1)


@rule("GridSample")
def sample_grid(
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: int,
    mode: Literal["nearest", "linear", "bilinear", "cubic", "bicubic"],
    padding_mode: Border,
) -> Tensor:
    images = widen(x) if is_float(x) else x.astype(np.float64)
    taps = []
    for size, coordinates in zip(x.shape[2:], np.moveaxis(widen(grid), -1, 0)[::-1], strict=True):
        at = (
            (coordinates + 1) * (size - 1) / 2
            if align_corners
            else ((coordinates + 1) * size - 1) / 2
        )
        confine = functools.partial(
            _confine, size=size, border=padding_mode, align_corners=align_corners
        )
        if mode == "nearest":
            taps.append([Tap(np.rint(confine(at)), tz.ones_like(at))])
        elif mode.endswith("linear"):
            taps.append(find_linear_taps(confine(at)))
        else:
            places = [np.floor(at) + step for step in range(-1, 3)]
            taps.append([Tap(confine(i), weigh_cubically(abs(i - at))) for i in places])
    batch = along(tz.arange(x.shape[0]), 0, grid.ndim - 1)
    return np.moveaxis(sample(np.moveaxis(images, 1, -1), [batch], taps), -1, 1).astype(x.dtype)


@rule("DeformConv")
def deformable_conv(
    x: Tensor,
    filters: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int,
    offset_group: int,
    **options: Unpack[WindowOptions],
) -> Tensor:
    window = Window(options, filters.shape[2:])
    (n, channels, *sizes), rank = x.shape, len(window.shape)
    counts = [window.count(axis, size) for axis, size in enumerate(sizes)]
    points = [n, offset_group, *window.shape, *counts]
    shifts = widen(offsets).reshape(n, offset_group, *window.shape, rank, *counts)
    taps = []
    for axis, shift in enumerate(np.moveaxis(shifts, 2 + rank, 0)):
        shape = [1] * 2 * rank
        shape[axis], shape[rank + axis] = window.shape[axis], counts[axis]
        places = window.locate(axis, counts[axis]).reshape(shape).astype(shift.dtype)
        taps.append(find_linear_taps(places + shift))
    images = widen(x).reshape(n, offset_group, channels // offset_group, *sizes)
    batch = [along(tz.arange(points[axis]), axis, len(points)) for axis in (0, 1)]
    samples = sample(np.moveaxis(images, 2, -1), batch, taps)
    if mask is not None:
        samples = samples * mask.reshape(*points, 1)
    depth = math.prod(filters.shape[1:])
    columns = np.moveaxis(samples, -1, 2).reshape(n, group, depth, math.prod(counts))
    y = widen(filters).reshape(group, filters.shape[0] // group, depth) @ columns
    y = y.reshape(n, filters.shape[0], *counts)
    return (y if bias is None else y + along(bias, 1, y.ndim)).astype(x.dtype)
