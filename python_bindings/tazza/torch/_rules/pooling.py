"""Max pooling, as a chain of comparisons between shifted views."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch

import tazza as tz
from tazza.torch._rules.dtypes import Array
from tazza.torch._rules.registry import aten, float_arithmetic

# Each element of the window is a load in the kernel.
_MAX_WINDOW = 25


def _as_pair(sizes: Sequence[int]) -> tuple[int, int]:
    return sizes[0], sizes[-1]


def _has_odd_window(
    _x: torch.Tensor,
    window: Sequence[int],
    _strides: Sequence[int],
    _padding: Sequence[int],
    dilation: Sequence[int],
    _rounds_up: bool,
) -> str | None:
    if _as_pair(dilation) != (1, 1):
        return "its window is dilated"
    return "its window is large" if math.prod(_as_pair(window)) > _MAX_WINDOW else None


def _count_windows(size: int, window: int, stride: int, padding: int, rounds_up: bool) -> int:
    count = (size + 2 * padding - window + (stride - 1) * rounds_up) // stride + 1
    # No window starts in the padding at the end.
    return count - 1 if rounds_up and (count - 1) * stride >= size + padding else count


@float_arithmetic(aten.max_pool2d_with_indices.default, unless=_has_odd_window)
def max_pool(
    x: Array,
    window: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[int],
    _dilation: Sequence[int],
    rounds_up: bool,
) -> tuple[Array, Array]:
    """Also gives the place in its plane of each window's last NaN, or else first maximum."""
    window, strides, padding = _as_pair(window), _as_pair(strides or window), _as_pair(padding)
    axes = list(zip(x.shape[-2:], window, strides, padding, strict=True))
    counts = [_count_windows(*axis, rounds_up) for axis in axes]
    widths = [(low, low + (stride - 1) * rounds_up) for _, _, stride, low in axes]
    padded: Array = np.pad(x, [(0, 0)] * (x.ndim - 2) + widths, constant_values=-np.inf)

    greatest = tz.full((*x.shape[:-2], *counts), -np.inf, x.dtype)
    row = column = tz.zeros(greatest.shape, np.int32)
    for corner in itertools.product(*map(range, window)):
        steps = zip(corner, counts, strides, strict=True)
        candidate = padded[
            ..., *(slice(at, at + (n - 1) * step + 1, step) for at, n, step in steps)
        ]
        wins = (candidate > greatest) | np.isnan(candidate)
        greatest = np.where(wins, candidate, greatest)
        row, column = np.where(wins, corner[0], row), np.where(wins, corner[1], column)

    # Where nothing wins, this gives the window's first element that is not padding.
    top, left = (tz.arange(counts[axis]) * strides[axis] - padding[axis] for axis in (0, 1))
    return greatest, np.maximum(top[:, None] + row, 0) * x.shape[-1] + np.maximum(left + column, 0)
