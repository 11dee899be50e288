"""What the rules of several kinds of operator share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._codes import BITS, RoundMode, encode
from tazza.onnx._narrow import Narrow
from tazza.onnx._values import get_elements, get_only, holds, is_static


def is_float(x: Any) -> bool:
    return x.dtype.kind not in "biu"


def widen(x: Any) -> Any:
    """A half type as float32, so that a formula rounds to it only once."""
    return x.astype(np.float32) if is_float(x) and x.dtype.itemsize < 4 else x


def convert(x: Any, dtype: Any, *, saturate: bool = True, round_mode: RoundMode = "up") -> Any:
    """A cast to any type. The options are for floats of 8 bits."""
    if dtype in BITS:
        return Narrow(encode(x, dtype, saturate, round_mode), dtype)
    return tz.astype(x, dtype)


def resolve_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise tz.AxisError(f"axis {axis} is out of bounds for a tensor of rank {rank}")
    return axis % rank


def resolve_axes(axes: Iterable[int] | None, rank: int) -> list[int]:
    """None stands for all."""
    resolved = [resolve_axis(axis, rank) for axis in (range(rank) if axes is None else axes)]
    if len(set(resolved)) != len(resolved):
        raise tz.InvalidValueError(f"an axis is repeated in {resolved}")
    return resolved


def along(vector: Any, axis: int, rank: int) -> Any:
    """A vector that broadcasts along one axis of a tensor."""
    return vector.reshape([*vector.shape, *[1] * (rank - 1 - resolve_axis(axis, rank))])


def at(axis: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, index)


def replace(shape: Sequence[Any], axis: int, *sizes: Any) -> list[Any]:
    return [*shape[:axis], *sizes, *shape[axis + 1 :]]


def pair_up(pads: Sequence[Any], count: int) -> list[tuple[Any, Any]]:
    """ONNX lists all the beginnings, and then all the ends."""
    if len(pads) != 2 * count:
        raise tz.InvalidValueError(f"it needs {2 * count} pads for {count} axes, not {len(pads)}")
    return list(zip(pads[:count], pads[count:], strict=True))


def pad_or_cut(
    x: Any, pairs: Sequence[tuple[Any, Any]], mode: str = "constant", **fill: Any
) -> Any:
    """A negative width cuts. Only a constant's padding can be cut too."""
    widths = [[extend.max_size(width, 0) for width in pair] for pair in pairs]
    pads = not all(holds(width == 0) for pair in widths for width in pair)
    if pads and mode == "constant":
        x = tz.pad(x, widths, **fill)
    for axis, (pair, (low, high)) in enumerate(zip(pairs, widths, strict=True)):
        if not all(holds(width >= 0) for width in pair):
            start, end = low - pair[0], x.shape[axis] - (high - pair[1])
            extend.require_at_most(start, end, "the pads would leave the elements from {} to {}")
            x = x[at(axis, slice(start, end))]
    return tz.pad(x, widths, mode) if pads and mode != "constant" else x


def saturate(x: Any, dtype: Any) -> Any:
    """Rounds floats to the nearest of a type."""
    return tz.astype(np.rint(x) if dtype.kind in "iu" and is_float(x) else x, dtype)


def read_condition(condition: Any) -> Any:
    """A bool, which may be traced."""
    return get_only(get_elements(condition))


def is_same_size(a: Any, b: Any) -> bool:
    """Whether they are equal in every call."""
    return is_static(a - b) and holds(a == b)
