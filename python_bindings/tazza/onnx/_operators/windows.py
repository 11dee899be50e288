"""Convolutions and pools."""

from __future__ import annotations

import math
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np

import tazza as tz
from tazza.onnx._operators.common import along, pad_or_cut, pair_up, widen
from tazza.onnx._registry import Numbers, Sizes, Tensor, rule

AutoPad: TypeAlias = Literal["NOTSET", "SAME_LOWER", "SAME_UPPER", "VALID", ""]
PerAxis: TypeAlias = list[int] | None


class WindowOptions(TypedDict, total=False):
    auto_pad: AutoPad
    dilations: list[int]
    kernel_shape: list[int]
    pads: list[int]
    strides: list[int]


class Window:
    """What all operators with windows share. Filters, if there are any, give the shape."""

    def __init__(self, options: WindowOptions, shape: Any = None) -> None:
        declared, pads = options.get("kernel_shape"), options.get("pads")
        self.shape = options["kernel_shape"] if shape is None else [*map(int, shape)]
        if declared and declared != self.shape:
            raise tz.InvalidValueError(
                f"its kernel_shape is {declared}, but its filters {self.shape}"
            )
        count = len(self.shape)
        self.auto_pad = options.get("auto_pad", "NOTSET")
        self.pairs = pair_up(pads if pads and self.auto_pad != "VALID" else [0] * 2 * count, count)
        self.strides = options.get("strides") or [1] * count
        self.dilations = options.get("dilations") or [1] * count
        self.spans = [(n - 1) * d + 1 for n, d in zip(self.shape, self.dilations, strict=True)]

    @property
    def is_same(self) -> bool:
        return self.auto_pad.startswith("SAME")

    def halve(self, total: Any) -> tuple[Any, Any]:
        lesser, greater = total // 2, total - total // 2
        return (lesser, greater) if self.auto_pad == "SAME_UPPER" else (greater, lesser)

    def find_pairs(self, x: Tensor) -> list[tuple[int, int]]:
        if not self.is_same:
            return self.pairs
        axes = zip(x.shape[2:], self.strides, self.spans, strict=True)
        return [self.halve(max(int(span - 1 - (n - 1) % stride), 0)) for n, stride, span in axes]

    def get_options(self, x: Tensor) -> dict[str, Any]:
        """As Tazza's functions take them."""
        padding = "same" if self.auto_pad == "SAME_UPPER" else self.find_pairs(x)
        return {"stride": self.strides, "padding": padding, "dilation": self.dilations}

    def get_pool_options(self, x: Tensor, ceil_mode: int) -> dict[str, Any]:
        return self.get_options(x) | {"ceil_mode": bool(ceil_mode) and not self.is_same}

    def average_whole(self, x: Tensor, ceil_mode: int) -> Tensor:
        """The means of the windows, in which even what overhangs the padding counts as zeros."""
        counts = tz.max_pool(x, self.shape, **self.get_pool_options(x, ceil_mode)).shape[2:]
        widths = [(0, 0), (0, 0)]
        for axis, (low, _) in enumerate(self.find_pairs(x)):
            reach = (counts[axis] - 1) * self.strides[axis] + self.spans[axis]
            widths.append((low, reach - low - x.shape[2 + axis]))
        padded = pad_or_cut(x, widths)
        return tz.avg_pool(padded, self.shape, stride=self.strides, dilation=self.dilations)

    def locate(self, axis: int, count: Any) -> Tensor:
        """Where each element of each of so many windows is, before padding."""
        starts = tz.arange(count) * self.strides[axis] - self.pairs[axis][0]
        return tz.arange(self.shape[axis])[:, None] * self.dilations[axis] + starts

    def count(self, axis: int, size: Any) -> Any:
        return (size + sum(self.pairs[axis]) - self.spans[axis]) // self.strides[axis] + 1


@rule("Conv")
def conv(
    x: Tensor,
    filters: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    **options: Unpack[WindowOptions],
) -> Tensor:
    window = Window(options, filters.shape[2:])
    return tz.conv(x, filters, bias, groups=group, **window.get_options(x))


@rule("ConvTranspose")
def conv_transpose(
    x: Tensor,
    filters: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    output_padding: PerAxis = None,
    output_shape: PerAxis = None,
    **options: Unpack[WindowOptions],
) -> Tensor:
    window = Window(options, filters.shape[2:])
    cuts = []
    for axis, extra in enumerate(output_padding or [0] * len(window.shape)):
        size, stride, (low, high) = x.shape[2 + axis], window.strides[axis], window.pairs[axis]
        if output_shape or window.is_same:
            wanted = output_shape[axis - len(window.shape)] if output_shape else size * stride
            total = int((size - 1) * stride + extra + window.spans[axis] - wanted)
            # What a result lacks comes at its end.
            low, high = window.halve(total) if total > 0 else (0, total)
        cuts.append((low, high - extra))
    lacking = [(0, 0), (0, 0), *((0, max(-high, 0)) for _, high in cuts)]
    is_whole = not any(map(any, lacking))
    y = tz.conv_transpose(
        x,
        filters,
        bias if is_whole else None,
        stride=window.strides,
        padding=[(low, max(high, 0)) for low, high in cuts],
        dilation=window.dilations,
        groups=group,
    )
    y = pad_or_cut(y, lacking)
    return y if is_whole or bias is None else y + along(bias, 1, y.ndim)


@rule("MaxPool")
def max_pool(
    x: Tensor,
    *,
    ceil_mode: int = 0,
    storage_order: Literal[0, 1] = 0,
    output_count: int,
    **options: Unpack[WindowOptions],
) -> list[Tensor]:
    window = Window(options)
    given = window.get_pool_options(x, ceil_mode)
    if output_count < 2:
        return [tz.max_pool(x, window.shape, **given)]
    y, places = tz.max_pool(x, window.shape, return_indices=True, **given)
    if storage_order:
        places = np.ravel_multi_index(np.unravel_index(places, x.shape[2:])[::-1], x.shape[:1:-1])
    planes = tz.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(window.shape))
    return [y, places + planes * math.prod(x.shape[2:])]


@rule("AveragePool")
def average_pool(
    x: Tensor,
    *,
    ceil_mode: int = 0,
    count_include_pad: int,
    **options: Unpack[WindowOptions],
) -> Tensor:
    window = Window(options)
    given = window.get_pool_options(x, ceil_mode)
    # ONNX's own cases count the overhang. PyTorch, whose windows are never dilated, does not.
    if count_include_pad and window.spans != window.shape:
        return window.average_whole(x, ceil_mode)
    return tz.avg_pool(x, window.shape, count_include_pad=bool(count_include_pad), **given)


@rule("LpPool")
def lp_pool(
    x: Tensor,
    *,
    ceil_mode: int = 0,
    p: int,
    **options: Unpack[WindowOptions],
) -> Tensor:
    window = Window(options)
    means = window.average_whole(abs(widen(x)) ** p, ceil_mode)
    return ((means * math.prod(window.shape)) ** (1 / p)).astype(x.dtype)


@rule("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return x.mean(tuple(range(2, x.ndim)), keepdims=True)


@rule("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return x.max(tuple(range(2, x.ndim)), keepdims=True)


@rule("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: int) -> Tensor:
    planes = widen(x).reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return tz.norm(planes, p, 2).reshape(*x.shape[:2], *[1] * (x.ndim - 2)).astype(x.dtype)


@rule("MaxUnpool")
def max_unpool(
    x: Tensor,
    places: Tensor,
    shape: Sizes | None = None,
    **options: Unpack[WindowOptions],
) -> Tensor:
    if shape is None:
        window = Window(options)
        axes = zip(x.shape[2:], window.strides, window.spans, window.pairs, strict=True)
        shape = [*x.shape[:2], *((n - 1) * step + span - sum(pair) for n, step, span, pair in axes)]
    tz.check(places >= 0, "an index is negative")
    y = tz.zeros(math.prod(shape), x.dtype)
    y[places] = x
    return y.reshape(shape)


@rule("Col2Im")
def columns_to_image(
    x: Tensor,
    image: Sizes,
    block: Numbers,
    **options: Unpack[WindowOptions],
) -> Tensor:
    window, rank = Window(options, block), len(block)
    counts = [window.count(axis, size) for axis, size in enumerate(image)]
    planes = x.shape[0], x.shape[1] // math.prod(block)
    places = []
    for axis, count in enumerate(counts):
        shape = [1] * 2 * rank
        shape[axis], shape[rank + axis] = block[axis], count
        places.append(window.locate(axis, count).reshape(shape) + window.pairs[axis][0])
    padded = (size + sum(pair) for size, pair in zip(image, window.pairs, strict=True))
    y = tz.zeros([*planes, *padded], x.dtype)
    index: Any = slice(None), slice(None), *places
    np.add.at(y, index, x.reshape(*planes, *block, *counts))
    return pad_or_cut(y, [(0, 0), (0, 0), *((-low, -high) for low, high in window.pairs)])
