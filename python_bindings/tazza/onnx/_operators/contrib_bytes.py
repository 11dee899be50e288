"""ONNX Runtime's operators on 8-bit activations. Most are an ordinary one, between conversions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Literal, Unpack

import numpy as np

import tazza as tz
from tazza.onnx._contrib import contrib_rule
from tazza.onnx._operators.activations import leaky_relu, over_last_axes
from tazza.onnx._operators.common import widen
from tazza.onnx._operators.quantized import (
    dequantize,
    for_columns,
    for_rows,
    integer_matmul,
    quantize,
    quantize_dynamically,
)
from tazza.onnx._operators.scaling import Zero, for_all, read_zero, requantize, restore
from tazza.onnx._operators.windows import Window, WindowOptions, average_pool, global_average_pool
from tazza.onnx._registry import Tensor, Value
from tazza.onnx._values import as_tensor

_UNARY = "X:T X_scale X_zero_point:T? Y_scale Y_zero_point:T?"
_BINARY = "A:T A_scale A_zero_point:T? B:T B_scale B_zero_point:T? C_scale C_zero_point:T?"

contrib_rule("QuantizeLinear", "x y_scale y_zero_point?", axis=1)(quantize)
contrib_rule("DequantizeLinear", "x:T x_scale x_zero_point:T?", axis=1)(dequantize)


def _between_conversions(function: Callable[..., Tensor], *operands: Value) -> Tensor:
    """The operands are bytes, a scale and a zero point for each input, and then the result's."""
    given: list[Value] = [*operands, *[None] * (len(operands) % 3 == 1)]
    *inputs, scale, zero = given
    if len(given) % 3 != 2 or not inputs:
        raise tz.InvalidValueError("each of its tensors needs a scale and a zero point")
    floats = [
        restore(as_tensor(q), for_all(as_tensor(q_scale)), for_all(read_zero(q_zero)))
        for q, q_scale, q_zero in zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True)
    ]
    dtype = inputs[0].dtype if zero is None else zero.dtype
    return requantize(function(*floats) / for_all(as_tensor(scale)), zero, dtype)


def _in_layout(function: Callable[[Tensor], Tensor], channels_last: int, x: Tensor) -> Tensor:
    return np.moveaxis(function(np.moveaxis(x, -1, 1)), 1, -1) if channels_last else function(x)


@contrib_rule("QLinearAdd", _BINARY)
def add(*operands: Value) -> Tensor:
    return _between_conversions(np.add, *operands)


@contrib_rule("QLinearMul", _BINARY)
def multiply(*operands: Value) -> Tensor:
    return _between_conversions(np.multiply, *operands)


@contrib_rule("QLinearSigmoid", _UNARY)
def sigmoid(*operands: Value) -> Tensor:
    return _between_conversions(tz.sigmoid, *operands)


@contrib_rule("QLinearLeakyRelu", _UNARY, alpha=0.01)
def leak(*operands: Value, alpha: float) -> Tensor:
    return _between_conversions(lambda x: leaky_relu(x, alpha=alpha), *operands)


@contrib_rule("QLinearSoftmax", _UNARY, axis=-1, opset=int)
def softmax(*operands: Value, axis: int, opset: int) -> Tensor:
    function: Any = tz.softmax if opset >= 13 else functools.partial(over_last_axes, tz.softmax)
    return _between_conversions(lambda x: function(x, axis), *operands)


@contrib_rule(
    "QLinearWhere",
    "condition X:T x_scale x_zero_point:T Y:T y_scale y_zero_point:T z_scale z_zero_point:T",
)
def choose(condition: Tensor, *operands: Value) -> Tensor:
    return _between_conversions(functools.partial(np.where, condition), *operands)


@contrib_rule("QLinearConcat", "Y_scale Y_zero_point inputs*", axis=int)
def concatenate(scale: Value, zero: Value, *operands: Value, axis: int) -> Tensor:
    if len(operands) % 3:
        raise tz.InvalidValueError(f"its parts come in threes, but are {len(operands)} inputs")
    # A part that is converted by itself stays bytes on its way into the result.
    parts = [
        _between_conversions(lambda x: x, *operands[i : i + 3], scale, zero)
        for i in range(0, len(operands), 3)
    ]
    return np.concatenate(parts, axis)


@contrib_rule("QLinearGlobalAveragePool", _UNARY, channels_last=0)
def pool_globally(*operands: Value, channels_last: Literal[0, 1]) -> Tensor:
    pool = functools.partial(_in_layout, global_average_pool, channels_last)
    return _between_conversions(pool, *operands)


@contrib_rule(
    "QLinearAveragePool",
    _UNARY,
    auto_pad="NOTSET",
    ceil_mode=0,
    channels_last=0,
    count_include_pad=0,
    kernel_shape=list,
    pads=[],
    strides=[],
)
def pool(
    *operands: Value,
    ceil_mode: int,
    channels_last: Literal[0, 1],
    count_include_pad: int,
    **options: Unpack[WindowOptions],
) -> Tensor:
    def average(x: Tensor) -> Tensor:
        # Unlike `AveragePool`, it counts what overhangs the padding too.
        if count_include_pad:
            return Window(options).average_whole(x, ceil_mode)
        return average_pool(x, ceil_mode=ceil_mode, count_include_pad=0, **options)

    return _between_conversions(functools.partial(_in_layout, average, channels_last), *operands)


@contrib_rule(
    "QGemm",
    "A:TA a_scale a_zero_point:TA B:TB b_scale b_zero_point:TB C? y_scale? y_zero_point?",
    alpha=1.0,
    transA=0,
    transB=0,
)
def gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Zero,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Zero,
    c: Tensor | None = None,
    scale: Tensor | None = None,
    zero: Value = None,
    *,
    alpha: float,
    trans_a: int,
    trans_b: int,
) -> Tensor:
    if (a.ndim, b.ndim) != (2, 2):
        raise tz.InvalidValueError(f"it needs matrices, not ranks {a.ndim} and {b.ndim}")
    if (scale is None) != (zero is None):
        raise tz.InvalidValueError("its result needs both a scale and a zero point, or neither")
    sums = integer_matmul(a.T if trans_a else a, b.T if trans_b else b, for_all(a_zero), b_zero)
    if c is not None:
        sums = sums + tz.broadcast_to(c, sums.shape)
    factors = alpha * for_all(a_scale) * for_columns(b_scale)
    if scale is None:
        return sums.astype(factors.dtype) * factors
    return requantize(sums.astype(factors.dtype) * (factors / for_all(scale)), zero, zero.dtype)


@contrib_rule(
    "MatMulIntegerToFloat",
    "A:TA B:TB a_scale:T b_scale:T a_zero_point:TA? b_zero_point:TB? bias:T?",
)
def matmul_to_floats(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Zero | None = None,
    b_zero: Zero | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    factors = for_rows(widen(a_scale)) * for_columns(widen(b_scale))
    y = integer_matmul(a, b, a_zero, b_zero).astype(factors.dtype) * factors
    return (y if bias is None else y + widen(bias)).astype(a_scale.dtype)


@contrib_rule("DynamicQuantizeMatMul", "A:T B:TB b_scale:T b_zero_point:TB? bias:T?")
def matmul_dynamically(
    x: Tensor, b: Tensor, b_scale: Tensor, b_zero: Zero | None = None, bias: Tensor | None = None
) -> Tensor:
    a, a_scale, a_zero = quantize_dynamically(x)
    return matmul_to_floats(a, b, a_scale, b_scale, a_zero, b_zero, bias)
