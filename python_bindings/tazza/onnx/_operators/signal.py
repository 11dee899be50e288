"""Fourier transforms and filter banks."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._operators.common import pad_or_cut, resolve_axis, widen
from tazza.onnx._registry import ElementType, Number, Size, Tensor, rule

# Up to this length, a transform is one product of matrices.
_MAX_DIRECT = 64


class _Complex(NamedTuple):
    real: Tensor
    imag: Tensor

    def times(self, other: _Complex) -> _Complex:
        (a, b), (c, d) = self, other
        return _Complex(a * c - b * d, a * d + b * c)

    def conjugate(self) -> _Complex:
        return _Complex(self.real, -self.imag)


def _turn(steps: Tensor, period: int, like: _Complex) -> _Complex:
    """`exp(-2 pi i steps / period)`."""
    angles = steps % period * (-2 * math.pi / period)
    return _Complex(*(f(angles).astype(like.real.dtype) for f in (np.cos, np.sin)))


def _resize(x: Tensor, length: int) -> Tensor:
    return pad_or_cut(x, [*[(0, 0)] * (x.ndim - 1), (0, length - x.shape[-1])])


def _transform_by_convolution(x: _Complex, n: int) -> _Complex:
    """Bluestein's method, for a length with no small factor."""
    size = 1 << (2 * n - 2).bit_length()
    chirp = _turn(tz.arange(n) ** 2, 2 * n, x)
    distances = np.minimum(tz.arange(size), size - tz.arange(size))
    response = _transform(_turn(-(distances**2), 2 * n, x), size)
    spectrum = _transform(_Complex(*(_resize(part, size) for part in x.times(chirp))), size)
    sums = _transform(spectrum.times(response).conjugate(), size).conjugate()
    return _Complex(*(part[..., :n] / size for part in sums)).times(chirp)


def _transform(x: _Complex, n: int) -> _Complex:
    """The forward transform along the last axis, by Cooley and Tukey's splitting."""
    if n <= _MAX_DIRECT:
        (a, b), (c, d) = x, _turn(tz.arange(n)[:, None] * tz.arange(n), n, x)
        return _Complex(a @ c - b @ d, a @ d + b @ c)
    factors = (f for f in range(2, _MAX_DIRECT + 1) if n % f == 0)
    if (radix := min(factors, key=lambda f: max(f, n // f), default=None)) is None:
        return _transform_by_convolution(x, n)
    shape, rest = x.real.shape, n // radix
    # All the batch is one axis, so that the rank stays small.
    rows = math.prod(shape[:-1])
    columns = (part.reshape(rows, rest, radix).mT for part in x)
    turned = _transform(_Complex(*columns), rest).times(
        _turn(tz.arange(radix)[:, None] * tz.arange(rest), n, x)
    )
    joined = _transform(_Complex(*(part.mT for part in turned)), radix)
    return _Complex(*(part.mT.reshape(shape) for part in joined))


def _read_complex(x: Tensor) -> _Complex:
    if int(x.shape[-1]) not in (1, 2):
        raise tz.InvalidValueError(f"a signal's last axis has size 1 or 2, not {x.shape[-1]}")
    real = widen(x[..., 0])
    return _Complex(real, widen(x[..., 1]) if x.shape[-1] == 2 else tz.zeros_like(real))


@rule("DFT")
def fourier_transform(
    x: Tensor,
    length: Number | None = None,
    axis: Number | None = None,
    *,
    inverse: Literal[0, 1],
    onesided: Literal[0, 1],
) -> Tensor:
    axis = resolve_axis(-2 if axis is None else axis, x.ndim)
    signal = _Complex(*(np.moveaxis(part, axis, -1) for part in _read_complex(x)))
    given, gives_real = signal.real.shape[-1], inverse and onesided
    n = int((2 * (given - 1) if gives_real else given) if length is None else length)
    if n < 1:
        raise tz.InvalidValueError(f"a transform cannot have the length {n}")
    if gives_real:
        # Each term that is left out is the conjugate of one that is given.
        k = tz.arange(n)
        copies = np.where((k == 0) | (2 * k == n), 1, 2).astype(signal.real.dtype)
        signal = _Complex(*(_resize(_resize(part, n // 2 + 1), n) * copies for part in signal))
    signal = _Complex(*(_resize(part, n) for part in signal))
    if inverse:
        parts = [part / n for part in _transform(signal.conjugate(), n).conjugate()]
    else:
        parts = [part[..., : n // 2 + 1 if onesided else n] for part in _transform(signal, n)]
    moved = [np.moveaxis(part, -1, axis) for part in parts[: 1 if gives_real else 2]]
    return np.stack(moved, -1).astype(x.dtype)


@rule("STFT")
def short_time_transform(
    signal: Tensor,
    step: Number,
    window: Tensor | None = None,
    length: Number | None = None,
    *,
    onesided: Literal[0, 1],
) -> Tensor:
    if step < 1:
        raise tz.InvalidValueError(f"frames cannot have the step {step}")
    if length is None:
        length = int(signal.shape[1] if window is None else window.shape[0])
    samples = widen(signal if signal.ndim == 3 else signal[..., None])
    frames = np.lib.stride_tricks.sliding_window_view(samples, length, 1)[:, ::step].mT
    if window is not None:
        extend.require_equal(window.shape[0], length, "its window has {} elements, not {}")
        frames = frames * widen(window)[:, None]
    return fourier_transform(frames, inverse=0, onesided=onesided).astype(signal.dtype)


@rule("MelWeightMatrix")
def make_mel_weights(
    bands: Size,
    length: Size,
    rate: Tensor,
    low: Tensor,
    high: Tensor,
    *,
    output_datatype: ElementType,
) -> Tensor:
    # The mel scale's factor cancels.
    first, last = (np.log1p(hertz.astype(np.float64) / 700) for hertz in (low, high))
    hertz = 700 * np.expm1(first + tz.arange(bands + 2) * (last - first) / (bands + 2))
    edges = np.floor((length + 1) * hertz / rate)
    left, centre, right = (edges[i : i + bands] for i in range(3))
    bins = tz.arange(length // 2 + 1)[:, None]
    slopes = np.where(
        bins < centre, (bins - left) / (centre - left), (right - bins) / (right - centre)
    )
    weights = np.where(bins == centre, 1, np.where((left < bins) & (bins < right), slopes, 0))
    return weights.astype(output_datatype)
