"""Maxima and means of sliding windows."""

from __future__ import annotations

from collections.abc import Sequence

from tazza._base.errors import InvalidValueError
from tazza._ir import sizes
from tazza._ir.attributes import Attribute
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_value, promote_to_float
from tazza._ir.options import Padding, PerAxis, as_padding, as_per_axis
from tazza._ir.primitives import emit
from tazza._ir.sizes import Shape, Size
from tazza._ops.channels import Order
from tazza._ops.define import op


class _Windows:
    """A pool's options, as the dialect takes them. It is the dialect that checks them."""

    def __init__(
        self,
        x: Value,
        window: PerAxis,
        stride: PerAxis | None,
        padding: Padding,
        dilation: PerAxis,
        ceil_mode: bool,
        order: Order,
    ) -> None:
        if not isinstance(window, Sequence) and x.rank < 3:
            raise InvalidValueError(
                f"an input of shape {x.shape} has no axis beside its batch and channels; "
                "add those, or give the window a size for each axis to pool"
            )
        self._x, self._order, self._rounds_up = x, order, bool(ceil_mode)
        self._window = as_per_axis(window, x.rank - 2)
        count = len(self._window)
        self._strides = self._window if stride is None else as_per_axis(stride, count)
        self._dilations = as_per_axis(dilation, count)
        self._is_same = padding == "same"
        self._pairs = as_padding(padding, count)

    def emit(self, name: str, **entries: Attribute) -> Value:
        low, high = (tuple(pair[end] for pair in self._pairs) for end in (0, 1))
        return emit(
            name,
            self._x,
            shape=self._name_sizes(),
            window=self._window,
            strides=self._strides,
            dilations=self._dilations,
            low=None if self._is_same else low,
            high=None if self._is_same else high,
            same=self._is_same,
            ceil_mode=self._rounds_up,
            order=str(self._order),
            **entries,
        )

    def _name_sizes(self) -> Shape:
        """The result's shape, by which the trace knows which dynamic sizes are equal."""
        shape = list(self._x.shape)
        first = len(shape) - len(self._window) - (self._order == "NHWC")
        options = zip(self._window, self._strides, self._dilations, self._pairs, strict=False)
        for axis, (window, stride, dilation, (low, high)) in enumerate(options, first):
            if first >= 0 and stride > 0:
                span = (window - 1) * dilation + 1
                shape[axis] = self._count(shape[axis] + low, high - span, stride)
        return tuple(shape)

    def _count(self, starts: Size, slack: int, stride: int) -> Size:
        most = (starts - 1) // stride + 1
        if self._is_same:
            return most
        if self._rounds_up:
            return sizes.minimum((starts + slack + stride - 1) // stride + 1, most)
        return (starts + slack) // stride + 1


@op()
def max_pool(
    x: ArrayLike,
    window: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    order: Order = "NCHW",
) -> Value | tuple[Value, Value]:
    """The greatest element of each window, over 1 to 3 axes. NaN propagates.

    Args:
        x: Samples, channels and the axes to pool, or for NHWC with the channels last.
        window: One size for all those axes, or one for each.
        stride: By default, the window.
        padding: A number, a number or a pair for each axis, or "same". It never wins.
        dilation: The distance between a window's elements.
        ceil_mode: Keeps a last window that overhangs the padding, unless it would start there.
        return_indices: Also returns where each window's last NaN, or else its first maximum, is in
            the flattened pooled axes. The gradient goes to that element.
        order: Where the channels are.
    """
    windows = _Windows(as_value(x), window, stride, padding, dilation, ceil_mode, order)
    y = windows.emit("max_pool")
    return (y, windows.emit("argmax_pool")) if return_indices else y


@op()
def avg_pool(
    x: ArrayLike,
    window: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    order: Order = "NCHW",
) -> Value:
    """The mean of each window. The windows are those of `max_pool`.

    Padding counts as zeros, or without `count_include_pad`, not at all.
    """
    (value,) = promote_to_float(x)
    windows = _Windows(value, window, stride, padding, dilation, ceil_mode, order)
    return windows.emit("avg_pool", exclude_padding=not count_include_pad)
