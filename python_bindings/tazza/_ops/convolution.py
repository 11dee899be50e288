"""Convolutions and their transposes."""

from __future__ import annotations

from tazza._ir import primitives, sizes
from tazza._ir.attributes import Attribute
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, promote
from tazza._ir.options import Padding, PerAxis, as_int, as_padding, as_per_axis
from tazza._ir.primitives import emit
from tazza._ir.sizes import Shape, Size
from tazza._ops.channels import Order
from tazza._ops.define import op


def _fix_structure(filters: Value, groups: int, order: Order) -> Value:
    """Compiles in the window and the groups' sizes, as the call has them. They decide the loops."""
    channels = (0, filters.rank - 1 if order == "NHWC" else 1)
    shape = list(filters.shape)
    for axis, size in enumerate(shape):
        if (groups > 1 or axis not in channels) and sizes.estimate(size, 0) > 0:
            shape[axis] = sizes.specialize(size)
    return primitives.reshape(filters, tuple(shape))


class _Convolution:
    """A convolution's operands and options, as the dialect takes them. It checks them."""

    def __init__(
        self,
        operands: tuple[ArrayLike, ArrayLike, ArrayLike | None],
        stride: PerAxis,
        padding: Padding,
        dilation: PerAxis,
        groups: int,
        order: Order,
    ) -> None:
        x, filters, *bias = promote(*(operands[:2] if operands[2] is None else operands))
        self._groups, self._order = as_int(groups), order
        self._operands = (x, _fix_structure(filters, self._groups, order), *bias)
        self.axis_count = self._operands[0].rank - 2
        self._strides = as_per_axis(stride, self.axis_count)
        self._dilations = as_per_axis(dilation, self.axis_count)
        self._is_same = padding == "same"
        self._pairs = as_padding(padding, self.axis_count)

    def emit(self) -> Value:
        return self._emit("conv", self._name_sizes(None))

    def emit_transpose(self, extra: tuple[int, ...]) -> Value:
        is_idle = self._is_same and not any(extra)
        entry = None if is_idle else extra
        return self._emit("conv_transpose", self._name_sizes(extra), output_padding=entry)

    def _emit(self, name: str, shape: Shape, **entries: Attribute) -> Value:
        low, high = (tuple(pair[end] for pair in self._pairs) for end in (0, 1))
        return emit(
            name,
            *self._operands,
            shape=shape,
            strides=self._strides,
            dilations=self._dilations,
            low=None if self._is_same else low,
            high=None if self._is_same else high,
            same=self._is_same,
            groups=self._groups,
            order=str(self._order),
            **entries,
        )

    def _name_sizes(self, extra: tuple[int, ...] | None) -> Shape:
        """The result's shape, by which the trace knows which dynamic sizes are equal.

        Only a transpose has `extra`, its output padding.
        """
        x, filters = (operand.shape for operand in self._operands[:2])
        lists = (
            self._strides,
            self._dilations,
            self._pairs,
            self._strides if extra is None else extra,
        )
        counts = {len(filters) - 2, *map(len, lists)}
        if counts != {self.axis_count} or min(self._strides, default=0) < 1:
            # The dialect refuses these.
            return x
        first, channel_axis = (1, -1) if self._order == "NHWC" else (2, 1)
        shape = list(x)
        shape[channel_axis] = filters[0] if extra is None else filters[channel_axis] * self._groups
        for i, stride in enumerate(self._strides):
            size = x[first + i]
            span = (filters[first + i] - 1) * self._dilations[i] + 1
            excess: Size = span - sum(self._pairs[i])
            if extra is None:
                size = (size - (1 if self._is_same else excess)) // stride + 1
            else:
                size = (size - 1) * stride + (stride if self._is_same else excess + extra[i])
            shape[first + i] = size
        return tuple(shape)


@op()
def conv(
    x: ArrayLike,
    filters: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    order: Order = "NCHW",
) -> Value:
    """A convolution over 1 to 3 axes, as in neural networks: the filters are not flipped.

    Args:
        x: Samples, channels and the axes to convolve, or for NHWC with the channels last.
        filters: Of shape (out, in / groups, *window), or for NHWC (out, *window, in / groups).
        bias: A number to add for each output channel.
        stride: One step for all those axes, or one for each.
        padding: How many zeros to add: a number, or a number or a pair for each axis. "same" adds
            enough for `ceil(size / stride)` windows, with any odd one at the end.
        dilation: The distance between a window's elements.
        groups: Splits the channels into so many parts, each of which is convolved by itself.
        order: Where the channels are.
    """
    return _Convolution((x, filters, bias), stride, padding, dilation, groups, order).emit()


@op()
def conv_transpose(
    x: ArrayLike,
    filters: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    order: Order = "NCHW",
) -> Value:
    """The transpose of `conv` with the same filters and options, and then the bias.

    Args:
        x: Samples, channels and the axes to spread, or for NHWC with the channels last.
        filters: Of shape (in, out / groups, *window), or for NHWC (in, *window, out / groups).
        bias: A number to add for each output channel.
        stride: How far apart neighbours in `x` land.
        padding: How much to cut from the result's ends. "same" cuts it to `size * stride`.
        output_padding: Lengthens the result's end, by less than the stride or the dilation.
        dilation: The distance between a window's elements.
        groups: As for `conv`.
        order: Where the channels are.
    """
    convolution = _Convolution((x, filters, bias), stride, padding, dilation, groups, order)
    return convolution.emit_transpose(as_per_axis(output_padding, convolution.axis_count))
