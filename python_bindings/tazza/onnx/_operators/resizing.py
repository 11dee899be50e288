"""`Resize`, one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

import tazza as tz
from tazza.onnx._operators.common import along, is_float, resolve_axes, saturate, widen
from tazza.onnx._operators.sampling import weigh_cubically, weigh_linearly
from tazza.onnx._registry import Numbers, Sizes, Tensor, rule
from tazza.onnx._values import holds

Transform: TypeAlias = Literal[
    "align_corners",
    "asymmetric",
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_crop_and_resize",
    "tf_half_pixel_for_nn",
]
Rounding: TypeAlias = Literal["ceil", "floor", "round_prefer_ceil", "round_prefer_floor"]
Policy: TypeAlias = Literal["not_larger", "not_smaller", "stretch"]

_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "ceil": np.ceil,
    "floor": np.floor,
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
}
_MAX_DENOMINATOR = 1000


class _Axis(NamedTuple):
    """The scale is `new / old`. Dividing last keeps the ties between two elements exact."""

    size: Any
    count: Any
    new: Any
    old: Any


def _from_scale(size: Any, scale: float) -> _Axis:
    if not 0 < scale < math.inf:
        raise tz.InvalidValueError(f"it cannot scale by {scale}")
    # float32 holds no 0.7 or 1/3, and the error would move both sizes and ties.
    meant = Fraction(scale).limit_denominator(_MAX_DENOMINATOR)
    if np.float32(meant) == scale:
        return _Axis(size, size * meant.numerator // meant.denominator, *meant.as_integer_ratio())
    # The ratio of two large sizes may have been rounded down to it.
    new, old = (scale + float(np.spacing(np.float32(scale))) / 2).as_integer_ratio()
    return _Axis(size, size * new // old, *scale.as_integer_ratio())


def _from_sizes(sizes: list[Any], counts: list[Any], policy: Policy) -> list[_Axis]:
    pairs = list(zip(sizes, counts, strict=True))
    if policy == "stretch":
        return [_Axis(size, count, count, size) for size, count in pairs]
    ratios = (Fraction(int(count), int(size)) for size, count in pairs)
    new, old = (min if policy == "not_larger" else max)(ratios).as_integer_ratio()
    return [_Axis(size, (2 * size * new + old) // (2 * old), new, old) for size in sizes]


def _find_sources(axis: _Axis, transform: Transform, region: Tensor) -> Tensor:
    """Where in the input each element of the result lies, in float64."""
    size, count, new, old = axis
    i = tz.arange(count).astype(np.float64)
    centres = (i + 0.5) * old / new
    match transform:
        case "asymmetric":
            return i * old / new
        case "align_corners":
            return i * (size - 1) / np.maximum(count - 1, 1)
        case "half_pixel_symmetric":
            return centres - 0.5 + (size - tz.asarray(count) * old / new) / 2
        case "pytorch_half_pixel":
            return tz.where(count > 1, centres - 0.5, 0)
        case "tf_half_pixel_for_nn":
            return centres
        case "tf_crop_and_resize":
            start, end = region.astype(np.float64)
            steps = i * (end - start) * (size - 1) / np.maximum(count - 1, 1)
            return start * (size - 1) + tz.where(count > 1, steps, (end - start) * (size - 1) / 2)
    return centres - 0.5


def _take(x: Tensor, places: Tensor, axis: int) -> Tensor:
    return np.take(x, places.astype(np.int64), axis, mode="clip")


def _interpolate(
    x: Tensor,
    axis: int,
    sources: Tensor,
    weigh: Callable[[Tensor], Tensor],
    reach: int,
    shrinking: float,
    excludes_outside: bool,
) -> Tensor:
    """`weigh` takes a distance of at most `reach`, which `shrinking` multiplies."""
    radius = math.ceil(reach / shrinking)
    places = np.floor(sources) + tz.arange(1 - radius, radius + 1)[:, None]
    weights = weigh(abs(places - sources) * shrinking)
    if excludes_outside:
        weights = np.where((places >= 0) & (places < x.shape[axis]), weights, 0)
    if excludes_outside or shrinking < 1:
        weights /= weights.sum(0)
    weights = weights.astype(x.dtype)
    if radius > reach:
        return (_take(x, places, axis) * along(weights, axis, x.ndim)).sum(axis)
    terms = (_take(x, places[i], axis) * along(weights[i], axis, x.ndim) for i in range(2 * radius))
    return sum(terms, next(terms))


@rule("Resize", since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Numbers | None = None,
    sizes: Sizes | None = None,
    *,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: Transform,
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Policy = "stretch",
    mode: Literal["nearest", "linear", "cubic"],
    nearest_mode: Rounding,
) -> Tensor:
    if bool(scales) == bool(sizes):
        raise tz.InvalidValueError("it needs either scales or sizes")
    listed = resolve_axes(axes, x.ndim)
    extents = [x.shape[axis] for axis in listed]
    if scales:
        plans = [_from_scale(*pair) for pair in zip(extents, scales, strict=True)]
    else:
        plans = _from_sizes(extents, sizes or [], keep_aspect_ratio_policy)
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    regions = tz.reshape(roi, (2, len(listed))).T if crops else [None] * len(listed)
    y = x if mode == "nearest" else widen(x) if is_float(x) else x.astype(np.float64)
    for axis, plan, region in zip(listed, plans, regions, strict=True):
        if holds(plan.new == plan.old) and not crops:
            continue
        sources = _find_sources(plan, coordinate_transformation_mode, region)
        shrinking = min(float(plan.new) / float(plan.old), 1) if antialias else 1
        if mode == "nearest":
            y = _take(y, _ROUNDINGS[nearest_mode](sources), axis)
        else:
            cubic = (lambda distances: weigh_cubically(distances, cubic_coeff_a)), 2
            weigh, reach = cubic if mode == "cubic" else (weigh_linearly, 1)
            y = _interpolate(y, axis, sources, weigh, reach, shrinking, bool(exclude_outside))
        if crops:
            is_inside = along((sources >= 0) & (sources <= plan.size - 1), axis, x.ndim)
            y = np.where(is_inside, y, tz.asarray(extrapolation_value).astype(y.dtype))
    return saturate(y, x.dtype)


@rule("Resize", "Upsample")
def resize_from_corner(
    x: Tensor, scales: Numbers, *, mode: Literal["nearest", "linear", "bilinear"]
) -> Tensor:
    # As in ONNX Runtime, an axis that shrinks rounds up. The operator's text does not say.
    rounding: tuple[Rounding, Rounding] = "floor", "ceil"
    for axis, scale in zip(range(x.ndim), scales, strict=True):
        x = resize(
            x,
            scales=[scale],
            axes=[axis],
            coordinate_transformation_mode="asymmetric",
            mode="nearest" if mode == "nearest" else "linear",
            nearest_mode=rounding[scale < 1],
        )
    return x
