"""The sums of products that a problem is built around.

Each has the `shapes` of its operands and a `result_shape`, a `trace` that computes it with Tazza,
and a `reference` that does so with NumPy, from the first two operands.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

import tazza as tz


@dataclass(frozen=True)
class Product:
    """`np.einsum` of two operands. `sizes` go with the letters in alphabetical order."""

    subscripts: str
    sizes: tuple[int, ...]

    channel_axis = -1

    @property
    def shapes(self):
        return self._list_shapes()[:2]

    @property
    def result_shape(self):
        return self._list_shapes()[2]

    @property
    def work(self):
        return math.prod(self.sizes)

    def trace(self, a, b):
        return np.einsum(self.subscripts, a, b)

    def reference(self, a, b):
        return np.einsum(self.subscripts, a, b, optimize=a.dtype.kind == "f")

    def _list_shapes(self):
        letters = sorted(set(filter(str.isalpha, self.subscripts)))
        sizes = dict(zip(letters, self.sizes, strict=True))
        terms = self.subscripts.replace("->", ",").split(",")
        return [tuple(sizes[letter] for letter in term) for term in terms]


@dataclass(frozen=True)
class Correlation:
    """`np.convolve` or `np.correlate`."""

    function: str
    mode: str
    lengths: tuple[int, int]

    channel_axis = -1

    @property
    def shapes(self):
        return [(length,) for length in self.lengths]

    @property
    def result_shape(self):
        shorter, longer = sorted(self.lengths)
        return (longer + {"valid": -1, "same": 0, "full": 1}[self.mode] * (shorter - 1),)

    @property
    def work(self):
        return math.prod(self.lengths)

    def trace(self, a, v):
        return getattr(np, self.function)(a, v, self.mode)

    reference = trace


@dataclass(frozen=True)
class Convolution:
    """`y = conv(x, w)`, or by `role` its "transpose", "input_gradient" or "filter_gradient".

    `channels` are those of one group in `x` and in `y`, and `size` is that of `x`.
    """

    batch: int
    size: tuple[int, ...]
    window: tuple[int, ...]
    channels: tuple[int, int]
    stride: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    dilation: tuple[int, ...]
    groups: int = 1
    order: str = "NHWC"
    role: str = "forward"

    @property
    def channel_axis(self):
        return -1 if self.order == "NHWC" else 1

    @property
    def shapes(self):
        """A gradient also takes what it is the gradient for, which tells it the sizes."""
        names = {"forward": "xw", "transpose": "yw", "input_gradient": "ywx"}.get(self.role, "xyw")
        return [*map(self._get_shape, names)]

    @property
    def result_shape(self):
        return self._get_shape({"forward": "y", "filter_gradient": "w"}.get(self.role, "x"))

    @property
    def work(self):
        return math.prod((*self._get_shape("y"), *self.window, self.channels[0]))

    def trace(self, a, b, primal=None):
        options = {name: getattr(self, name) for name in ("stride", "padding", "dilation")}
        options |= {"groups": self.groups, "order": self.order}
        if self.role == "forward":
            return tz.conv(a, b, **options)
        if self.role == "transpose":
            extra = [room % step for room, step in zip(self._rooms, self.stride, strict=True)]
            return tz.conv_transpose(a, b, output_padding=extra, **options)
        if self.role == "input_gradient":
            return tz.vjp(lambda x: tz.conv(x, b, **options), primal)[1](a)[0]
        return tz.vjp(lambda w: tz.conv(a, w, **options), primal)[1](b)[0]

    def reference(self, a, b):
        """One tap at a time, with the channels last. The zeros of the padding are terms."""
        a, b = (np.moveaxis(operand, self.channel_axis, -1) for operand in (a, b))
        if self.role == "forward":
            result = self._convolve(self._pad(a), b)
        elif self.role == "filter_gradient":
            result = self._correlate(self._pad(a), b)
        else:
            result = self._spread(a, b)
        return np.moveaxis(result, -1, self.channel_axis)

    def _convolve(self, x, w):
        y = np.zeros((self.batch, *self._counts, self.groups, self.channels[1]), x.dtype)
        for tap, places in self._list_taps():
            y += _multiply("...gi,goi->...go", x[places], self._split_filters(w[tap]))
        return self._join_groups(y)

    def _spread(self, y, w):
        y = self._split_groups(y, 1)
        x = self._pad(np.zeros((self.batch, *self.size, self.groups * self.channels[0]), y.dtype))
        for tap, places in self._list_taps():
            x[places] += _multiply("...go,goi->...gi", y, self._split_filters(w[tap]))
        kept = (slice(low, low + n) for (low, _), n in zip(self.padding, self.size, strict=True))
        return self._join_groups(x[:, *kept])

    def _correlate(self, x, y):
        y, places = self._split_groups(y, 1), "nuvw"[: len(self.size) + 1]
        w = np.zeros((self.groups * self.channels[1], *self.window, self.channels[0]), x.dtype)
        for tap, taken in self._list_taps():
            total = _multiply(f"{places}gi,{places}go->goi", x[taken], y)
            w[tap] = total.reshape(w[tap].shape)
        return w

    def _list_taps(self):
        """The index of each tap in the filters, and of what it meets in the padded input."""
        for tap in itertools.product(*map(range, self.window)):
            axes = zip(tap, self.dilation, self.stride, self._counts, strict=True)
            places = (slice(k * gap, k * gap + count * step, step) for k, gap, step, count in axes)
            yield (slice(None), *tap), (slice(None), *places)

    def _pad(self, x):
        return self._split_groups(np.pad(x, [(0, 0), *self.padding, (0, 0)]), 0)

    def _split_groups(self, array, side):
        return array.reshape(*array.shape[:-1], self.groups, self.channels[side])

    def _split_filters(self, w):
        return w.reshape(self.groups, *self.channels[::-1])

    def _join_groups(self, array):
        return array.reshape(*array.shape[:-2], self.groups * array.shape[-1])

    @property
    def _rooms(self):
        """How far a window can move along each axis."""
        axes = zip(self.size, self.padding, self.window, self.dilation, strict=True)
        return [n + sum(ends) - (length - 1) * gap - 1 for n, ends, length, gap in axes]

    @property
    def _counts(self):
        return [room // step + 1 for room, step in zip(self._rooms, self.stride, strict=True)]

    def _get_shape(self, name):
        inputs, outputs = (self.groups * count for count in self.channels)
        first, places, channels = {
            "x": (self.batch, self.size, inputs),
            "w": (outputs, self.window, self.channels[0]),
            "y": (self.batch, self._counts, outputs),
        }[name]
        return (first, *places, channels) if self.order == "NHWC" else (first, channels, *places)


def _multiply(subscripts, a, b):
    return np.einsum(subscripts, a, b, optimize=a.dtype.kind == "f")
