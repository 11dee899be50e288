"""Quantization, and products of its integers."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

import tazza as tz
from tazza.onnx._operators.common import along, at, resolve_axis, widen
from tazza.onnx._operators.windows import WindowOptions, conv
from tazza.onnx._registry import ElementType, Tensor, rule
from tazza.onnx._values import holds


def _spread(parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point for the whole tensor, for an axis or for blocks, as it broadcasts."""
    if holds(parameter.size == 1):
        return parameter.reshape(())
    axis = resolve_axis(axis, x.ndim)
    if not block_size:
        return along(parameter, axis, x.ndim)
    return np.repeat(parameter, block_size, axis)[at(axis, slice(x.shape[axis]))]


def _center(q: Tensor, zero: Tensor | None, axis: int, block_size: int = 0) -> Tensor:
    wide = q.astype(np.int32)
    return wide if zero is None else wide - _spread(zero, q, axis, block_size)


def _round(x: Tensor, zero: Any, dtype: Any) -> Tensor:
    # The cast saturates.
    return (np.where(np.isnan(x), 0, np.rint(widen(x))) + zero).astype(dtype)


@rule("QuantizeLinear", idle=["saturate"])
def quantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: ElementType = None,
    precision: ElementType = None,
) -> Tensor:
    if zero is None:
        zero = tz.zeros((), np.uint8 if output_dtype is None else output_dtype)
    work = scale.dtype if precision is None else precision
    ratios = x.astype(work) / _spread(scale, x, axis, block_size).astype(work)
    return _round(ratios, _spread(zero, x, axis, block_size), zero.dtype)


@rule("DequantizeLinear")
def dequantize(
    q: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: ElementType = None,
) -> Tensor:
    factors = widen(_spread(scale, q, axis, block_size))
    y = _center(q, zero, axis, block_size).astype(factors.dtype) * factors
    return y.astype(scale.dtype if output_dtype is None else output_dtype)


@rule("DynamicQuantizeLinear")
def quantize_dynamically(x: Tensor) -> list[Tensor]:
    low, high = x.min(initial=0), x.max(initial=0)
    scale = np.where(low == high, np.float32(1), (high - low) / 255)
    zero = _round(-low / scale, 0, np.uint8)
    return [quantize(x, scale, zero), scale, zero]


def _for_rows(parameter: Tensor) -> Tensor:
    return (
        parameter[:, None] if parameter.ndim == 1 and not holds(parameter.size == 1) else parameter
    )


@rule("MatMulInteger")
def integer_matmul(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    a, b = a.astype(np.int32), b.astype(np.int32)
    return (a if a_zero is None else a - _for_rows(a_zero)) @ (b if b_zero is None else b - b_zero)


@rule("QLinearMatMul")
def quantized_matmul(*operands: Tensor) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = operands
    factors = _for_rows(widen(a_scale)) * widen(b_scale) / widen(scale)
    sums = integer_matmul(a, b, a_zero, b_zero)
    return _round(sums.astype(factors.dtype) * factors, zero, zero.dtype).reshape(sums.shape)


@rule("ConvInteger")
def integer_conv(
    x: Tensor,
    filters: Tensor,
    x_zero: Tensor | None = None,
    filters_zero: Tensor | None = None,
    *,
    group: int,
    **options: Unpack[WindowOptions],
) -> Tensor:
    return conv(
        _center(x, x_zero, 1),
        _center(filters, filters_zero, 0),
        group=group,
        **options,
    )


@rule("QLinearConv")
def quantized_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    filters: Tensor,
    filters_scale: Tensor,
    filters_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    **options: Unpack[WindowOptions],
) -> Tensor:
    sums = conv(
        _center(x, x_zero, 1),
        _center(filters, filters_zero, 0),
        bias,
        group=group,
        **options,
    )
    factors = _spread(x_scale * filters_scale / scale, sums, 1)
    return _round(sums.astype(factors.dtype) * factors, zero.reshape(()), zero.dtype)
