"""Quantization, and products of its integers."""

from __future__ import annotations

from typing import Unpack

import numpy as np

import tazza as tz
from tazza.onnx._codes import BITS, INTEGERS, decode
from tazza.onnx._narrow import Narrow
from tazza.onnx._operators.common import convert, is_float, widen
from tazza.onnx._operators.scaling import (
    Zero,
    center,
    for_all,
    for_axis,
    map_scaled,
    read_zero,
    requantize,
    restore,
    round_to,
)
from tazza.onnx._operators.windows import WindowOptions, conv
from tazza.onnx._registry import Decoded, ElementType, Tensor, Value, rule
from tazza.onnx._values import as_decoded, holds


@rule("QuantizeLinear")
def quantize(
    x: Tensor,
    scale: Decoded,
    zero: Value = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: ElementType = None,
    precision: ElementType = None,
    saturate: int = 1,
) -> Value:
    dtypes = [x for x in (output_dtype, None if zero is None else zero.dtype) if x is not None]
    dtype = dtypes[0] if dtypes else np.dtype(np.uint8)
    if dtypes[1:] and dtypes[1] != dtype:
        raise tz.DTypeError(f"its output_dtype is {dtype}, but its zero point is {zero.dtype}")
    work = scale.dtype if precision is None else precision

    def divide(x: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
        return round_to(x.astype(work) / scale.astype(work), zero, dtype)

    y = map_scaled(divide, x, scale, read_zero(zero), axis, block_size)
    return convert(y, dtype, saturate=bool(saturate))


def _decode_weights(q: Value, zero: Tensor | None, terms: int) -> tuple[Tensor, Tensor | None]:
    """A product keeps a matrix packed only if each byte belongs to one column."""
    is_packed = type(q) is Narrow and type(q.array) is np.ndarray and BITS[q.dtype] < 8
    if not is_packed or len(q.shape) != 2 or q.shape[terms] * BITS[q.dtype] % 8:
        return as_decoded(q), zero
    # Unsigned fields are quicker to widen.
    if q.dtype in INTEGERS and (offset := -INTEGERS[q.dtype][0]):
        return q.repack(terms, offset), tz.asarray(np.int8(offset)) + (0 if zero is None else zero)
    return decode(q.repack(terms), q.dtype), zero


@rule("DequantizeLinear")
def dequantize(
    q: Value,
    scale: Decoded,
    zero: Zero | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: ElementType = None,
) -> Tensor:
    # Blocks lie along a product's terms, and the scales for an axis along its columns.
    q, zero = _decode_weights(q, zero, (axis if block_size else axis + 1) % 2)
    y = map_scaled(restore, q, scale, zero, axis, block_size)
    return y.astype(scale.dtype if output_dtype is None else output_dtype)


@rule("DynamicQuantizeLinear")
def quantize_dynamically(x: Tensor) -> list[Tensor]:
    low, high = x.min(initial=0), x.max(initial=0)
    scale = np.where(low == high, np.float32(1), (high - low) / 255)
    zero = round_to(-low / scale, None, np.dtype(np.uint8))
    return [quantize(x, scale, zero), scale, zero]


def for_columns(parameter: Tensor | None) -> Tensor:
    return for_all(parameter) if parameter is None or holds(parameter.size == 1) else parameter


def for_rows(parameter: Tensor | None) -> Tensor:
    parameter = for_columns(parameter)
    return parameter[:, None] if parameter is not None and parameter.ndim == 1 else parameter


@rule("MatMulInteger")
def integer_matmul(
    a: Decoded, b: Decoded, a_zero: Zero | None = None, b_zero: Zero | None = None
) -> Tensor:
    a, b = center(a, for_rows(a_zero)), center(b, for_columns(b_zero))
    return a.astype(np.float32) @ b.astype(np.float32) if is_float(a) or is_float(b) else a @ b


@rule("QLinearMatMul")
def quantized_matmul(
    a: Decoded,
    a_scale: Tensor,
    a_zero: Zero,
    b: Decoded,
    b_scale: Tensor,
    b_zero: Zero,
    scale: Tensor,
    zero: Value,
) -> Value:
    factors = for_rows(widen(a_scale)) * for_columns(widen(b_scale)) / for_columns(widen(scale))
    sums = integer_matmul(a, b, a_zero, b_zero)
    return requantize((sums.astype(factors.dtype) * factors).reshape(sums.shape), zero, zero.dtype)


@rule("ConvInteger")
def integer_conv(
    x: Tensor,
    filters: Tensor,
    x_zero: Zero | None = None,
    filters_zero: Zero | None = None,
    bias: Tensor | None = None,
    *,
    group: int,
    **options: Unpack[WindowOptions],
) -> Tensor:
    """Only `QLinearConv` has a bias."""
    return conv(
        center(x, for_axis(x_zero, x, 1)),
        center(filters, for_axis(filters_zero, filters, 0)),
        bias,
        group=group,
        **options,
    )


@rule("QLinearConv")
def quantized_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Zero,
    filters: Tensor,
    filters_scale: Tensor,
    filters_zero: Zero,
    scale: Tensor,
    zero: Value,
    bias: Tensor | None = None,
    *,
    group: int,
    **options: Unpack[WindowOptions],
) -> Tensor:
    sums = integer_conv(x, filters, x_zero, filters_zero, bias, group=group, **options)
    factors = for_axis(for_all(x_scale) * filters_scale / for_all(scale), sums, 1)
    ratios = sums.astype(factors.dtype) * factors
    return round_to(ratios, for_all(read_zero(zero)), zero.dtype)
