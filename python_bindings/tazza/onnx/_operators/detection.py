"""Boxes: suppressing those that overlap, and pooling within them."""

from __future__ import annotations

import functools
from typing import Any, Literal

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._operators.common import widen
from tazza.onnx._operators.sampling import Tap, find_linear_taps, list_terms
from tazza.onnx._registry import Size, Tensor, rule


def _measure_overlaps(low: Tensor, high: Tensor, other_low: Tensor, other_high: Tensor) -> Tensor:
    """Intersection over union. Each argument is a corner, with its two coordinates first."""

    def measure(a: Tensor, b: Tensor) -> Tensor:
        return np.maximum(b[0] - a[0], 0) * np.maximum(b[1] - a[1], 0)

    shared = measure(np.maximum(low, other_low), np.minimum(high, other_high))
    return np.where(
        shared > 0, shared / (measure(low, high) + measure(other_low, other_high) - shared), 0
    )


@rule("NonMaxSuppression")
def suppress(
    boxes: Tensor,
    scores: Tensor,
    most: Size | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
    *,
    center_point_box: Literal[0, 1],
) -> Tensor:
    """Each step keeps the best box that is left, in every class of every image at once."""
    for ours, theirs in (0, 0), (1, 2):
        message = "its boxes have an axis of size {}, for which its scores have {}"
        extend.require_equal(boxes.shape[ours], scores.shape[theirs], message)
    # One box more, which is never alive, gives every search something to find.
    padded = tz.pad(boxes, [(0, 0), (0, 1), (0, 0)])
    a, b = np.moveaxis(padded, 2, 0).reshape(2, 2, boxes.shape[0], 1, padded.shape[1])
    low, high = (a - b / 2, a + b / 2) if center_point_box else (np.minimum(a, b), np.maximum(a, b))
    scores = tz.pad(scores, [(0, 0), (0, 0), (0, 1)], constant_values=np.nan)
    limit = 0 if iou_threshold is None else iou_threshold.reshape(())
    steps = extend.max_size(extend.min_size(0 if most is None else most, boxes.shape[1]), 0)

    def keep_best(state: tuple[Any, ...]) -> tuple[Any, ...]:
        step, is_alive, kept = state
        ranked = np.where(is_alive, np.maximum(scores, np.finfo(scores.dtype).min), -np.inf)
        best = np.argmax(ranked, 2, keepdims=True)
        kept[step] = np.where(is_alive.any(2), best[..., 0], -1)
        corners = (np.take_along_axis(corner, best[None], 3) for corner in (low, high))
        is_near = _measure_overlaps(low, high, *corners) > limit
        return step + 1, is_alive & ~is_near & (tz.arange(scores.shape[2]) != best), kept

    is_alive = (
        ~np.isnan(scores) if score_threshold is None else scores > score_threshold.reshape(())
    )
    start = 0, is_alive, tz.full((steps + 1, *scores.shape[:2]), -1)
    kept = tz.while_loop(lambda state: (state[0] < steps) & state[1].any(), keep_best, start)[2]
    kept = np.moveaxis(kept, 0, 2)
    images, classes, ranks = np.nonzero(kept >= 0)
    return np.stack([images, classes, kept[images, classes, ranks]], 1)


def _require_images(batch: Tensor, x: Tensor) -> None:
    tz.check((batch >= 0) & (batch < x.shape[0]), "a region's batch index is out of range")


def _count_most(counts: Tensor) -> Any:
    return extend.read_size(counts.max(initial=0).astype(np.int64))


def _find_taps_near(positions: Tensor, size: Any) -> list[Tap]:
    """Up to one element outside the image counts as its edge."""
    is_near = (positions >= -1) & (positions <= size)
    return find_linear_taps(np.where(is_near, np.clip(positions, 0, size - 1), -2))


@rule("RoiAlign")
def align_regions(
    x: Tensor,
    regions: Tensor,
    batch: Tensor,
    *,
    coordinate_transformation_mode: Literal[
        "half_pixel", "output_half_pixel"
    ] = "output_half_pixel",
    mode: Literal["avg", "max"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Tensor:
    _require_images(batch, x)
    is_centred = coordinate_transformation_mode == "half_pixel"
    left, top, right, bottom = (widen(regions).T * spatial_scale - 0.5 * is_centred)[
        ..., None, None
    ]
    extents = [n if is_centred else np.maximum(n, 1) for n in (bottom - top, right - left)]
    bins = extents[0] / output_height, extents[1] / output_width
    cells = tz.arange(output_height)[:, None], tz.arange(output_width)
    grids = [tz.full_like(n, sampling_ratio) if sampling_ratio > 0 else np.ceil(n) for n in bins]
    rows, columns = [sampling_ratio] * 2 if sampling_ratio > 0 else map(_count_most, grids)
    images = np.moveaxis(widen(x), 1, -1)
    combine = np.add if mode == "avg" else np.maximum

    def add_point(i: Any, j: Any, totals: Tensor) -> Tensor:
        axes = zip((top, left), cells, bins, (i, j), grids, x.shape[2:], strict=True)
        taps = [
            _find_taps_near(
                start + cell.astype(size.dtype) * size + (k + 0.5) * size / grid, extent
            )
            for start, cell, size, k, grid, extent in axes
        ]
        point = functools.reduce(combine, list_terms(images, [batch[:, None, None]], taps))
        return np.where(
            ((i < grids[0]) & (j < grids[1]))[..., None], combine(totals, point), totals
        )

    def add_row(i: Any, totals: Tensor) -> Tensor:
        return tz.fori_loop(0, columns, functools.partial(add_point, i), totals)

    shape = regions.shape[0], output_height, output_width, x.shape[1]
    y = tz.fori_loop(
        0, rows, add_row, tz.full(shape, 0 if mode == "avg" else -np.inf, images.dtype)
    )
    has_points, count = (grids[0] > 0) & (grids[1] > 0), grids[0] * grids[1]
    y = np.where(has_points[..., None], y / count[..., None] if mode == "avg" else y, 0)
    return np.moveaxis(y, -1, 1).astype(x.dtype)


@rule("MaxRoiPool")
def pool_regions(
    x: Tensor, regions: Tensor, *, pooled_shape: list[int], spatial_scale: float
) -> Tensor:
    batch = regions[:, 0].astype(np.int64)
    _require_images(batch, x)
    scaled = widen(regions)[:, 1:].T[..., None, None] * spatial_scale
    left, top, right, bottom = np.trunc(scaled + np.copysign(0.5, scaled))
    cells = tz.arange(pooled_shape[0])[:, None], tz.arange(pooled_shape[1])
    spans = []
    axes = zip((top, left), (bottom, right), cells, pooled_shape, x.shape[2:], strict=True)
    for start, end, cell, count, extent in axes:
        size, index = np.maximum(end - start + 1, 1) / count, cell.astype(scaled.dtype)
        edges = np.floor(index * size), np.ceil((index + 1) * size)
        spans.append([np.clip(start + edge, 0, extent).astype(np.int64) for edge in edges])
    (first_row, row_end), (first_column, column_end) = spans
    images = np.moveaxis(x, 1, -1)

    def add_point(i: Any, j: Any, maxima: Tensor) -> Tensor:
        # A bin that has fewer elements reads its last ones again.
        row = np.maximum(np.minimum(first_row + i, row_end - 1), 0)
        column = np.maximum(np.minimum(first_column + j, column_end - 1), 0)
        return np.maximum(maxima, images[batch[:, None, None], row, column])

    def add_row(i: Any, maxima: Tensor) -> Tensor:
        width = _count_most(column_end - first_column)
        return tz.fori_loop(0, width, functools.partial(add_point, i), maxima)

    start = tz.full((regions.shape[0], *pooled_shape, x.shape[1]), -np.inf, x.dtype)
    y = tz.fori_loop(0, _count_most(row_end - first_row), add_row, start)
    has_points = (first_row < row_end) & (first_column < column_end)
    return np.moveaxis(np.where(has_points[..., None], y, tz.zeros_like(y)), -1, 1)
