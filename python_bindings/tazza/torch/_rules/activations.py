"""Activation functions, and the ops that PyTorch's backward pass has for them."""

from collections.abc import Callable

import numpy as np
import torch

import tazza as tz
from tazza.torch._rules.dtypes import Array
from tazza.torch._rules.objections import has_bools, lacks_axes
from tazza.torch._rules.pointwise import clamp
from tazza.torch._rules.registry import arithmetic, aten, float_arithmetic

# PyTorch has it in float32, for float64 too.
_HARDSIGMOID_SLOPE = float(np.float32(1 / 6))

arithmetic(aten.relu.default, unless=has_bools)(tz.relu)
arithmetic(aten.sigmoid.default)(tz.sigmoid)
arithmetic(aten.tanh.default)(np.tanh)


@float_arithmetic(aten.threshold.default)
def threshold(x: Array, limit: float, value: float) -> Array:
    return np.where(x <= limit, value, x)


@float_arithmetic(aten.threshold_backward.default)
def threshold_backward(dy: Array, x: Array, limit: float) -> Array:
    return np.where(x <= limit, 0, dy)


@float_arithmetic(aten.sigmoid_backward.default)
def sigmoid_backward(dy: Array, y: Array) -> Array:
    return dy * (1 - y) * y


@float_arithmetic(aten.tanh_backward.default)
def tanh_backward(dy: Array, y: Array) -> Array:
    return dy * (1 - y * y)


float_arithmetic(aten.hardtanh.default)(clamp)


@float_arithmetic(aten.hardtanh_backward.default)
def hardtanh_backward(dy: Array, x: Array, low: float, high: float) -> Array:
    return np.where((x > low) & (x < high), dy, 0)


@float_arithmetic(aten.hardsigmoid.default)
def hardsigmoid(x: Array) -> Array:
    return clamp(x + 3, 0, 6) / 6


@float_arithmetic(aten.hardsigmoid_backward.default)
def hardsigmoid_backward(dy: Array, x: Array) -> Array:
    return hardtanh_backward(dy * _HARDSIGMOID_SLOPE, x, -3, 3)


@float_arithmetic(aten.hardswish.default)
def hardswish(x: Array) -> Array:
    return x * clamp(x + 3, 0, 6) / 6


@float_arithmetic(aten.hardswish_backward.default)
def hardswish_backward(dy: Array, x: Array) -> Array:
    return np.where(x <= -3, 0, np.where(x >= 3, dy, dy * (x / 3 + 0.5)))


@float_arithmetic(aten.leaky_relu.default, aten._prelu_kernel.default)
def leaky_relu(x: Array, slope: Array | float) -> Array:
    return np.where(x > 0, x, x * slope)


def _cannot_invert(_dy: object, _x: object, slope: float, is_result: bool) -> str | None:
    return "PyTorch refuses this slope in place" if is_result and slope < 0 else None


@float_arithmetic(aten.leaky_relu_backward.default, unless=_cannot_invert)
def leaky_relu_backward(dy: Array, x: Array, slope: float, _is_result: bool) -> Array:
    return np.where(x > 0, dy, dy * slope)


@float_arithmetic(aten._prelu_kernel_backward.default)
def prelu_backward(dy: Array, x: Array, slope: Array) -> tuple[Array, Array]:
    return np.where(x > 0, dy, dy * slope), np.where(x > 0, 0, x * dy)


@float_arithmetic(aten.elu.default)
def elu(x: Array, alpha: float, scale: float, input_scale: float) -> Array:
    return np.where(x > 0, x * scale, np.expm1(x * input_scale) * (alpha * scale))


@float_arithmetic(aten.elu_backward.default)
def elu_backward(
    dy: Array, alpha: float, scale: float, input_scale: float, is_result: bool, x: Array
) -> Array:
    shifted = x + alpha * scale if is_result else alpha * scale * np.exp(x * input_scale)
    return np.where(x > 0, dy * scale, dy * input_scale * shifted)


def _pull_back(function: Callable[[Array], Array], dy: Array, x: Array) -> Array:
    dy, x = np.broadcast_arrays(dy, x)
    dx: Array = tz.vjp(function, x)[1](dy)[0]
    return dx


float_arithmetic(aten.silu.default)(tz.silu)


@float_arithmetic(aten.silu_backward.default)
def silu_backward(dy: Array, x: Array) -> Array:
    return _pull_back(tz.silu, dy, x)


@float_arithmetic(aten.softplus.default)
def softplus(x: Array, beta: float, limit: float) -> Array:
    return np.where(x * beta > limit, x, tz.softplus(x * beta) / beta)


@float_arithmetic(aten.softplus_backward.default)
def softplus_backward(dy: Array, x: Array, beta: float, limit: float) -> Array:
    return np.where(x * beta > limit, dy, _pull_back(tz.softplus, dy, x * beta))


@float_arithmetic(aten.mish.default)
def mish(x: Array) -> Array:
    return x * np.tanh(tz.softplus(x))


@float_arithmetic(aten.mish_backward.default)
def mish_backward(dy: Array, x: Array) -> Array:
    return _pull_back(mish, dy, x)


def _has_odd_form(*args: object) -> str | None:
    return None if args[-1] in ("none", "tanh") else "PyTorch refuses this approximation"


@float_arithmetic(aten.gelu.default, unless=_has_odd_form)
def gelu(x: Array, approximate: str) -> Array:
    return tz.gelu(x, approximate=approximate == "tanh")


@float_arithmetic(aten.gelu_backward.default, unless=_has_odd_form)
def gelu_backward(dy: Array, x: Array, approximate: str) -> Array:
    return _pull_back(lambda x: gelu(x, approximate), dy, x)


@float_arithmetic(aten.glu.default)
def glu(x: Array, axis: int) -> Array:
    value, gate = np.split(x, 2, axis)
    return value * tz.sigmoid(gate)


@float_arithmetic(aten.glu_backward.default)
def glu_backward(dy: Array, x: Array, axis: int) -> Array:
    value, gate = np.split(x, 2, axis)
    share = tz.sigmoid(gate)
    return np.concatenate([dy * share, sigmoid_backward(dy * value, share)], axis)


@float_arithmetic(aten._softmax.default, unless=lacks_axes)
def softmax(x: Array, axis: int, _half_to_float: bool) -> Array:
    return tz.softmax(x, axis)


@float_arithmetic(aten._safe_softmax.default, unless=lacks_axes)
def safe_softmax(x: Array, axis: int, _dtype: torch.dtype | None) -> Array:
    """Attention's softmax, in which a row that is masked out whole gives zeros."""
    return np.where(x.max(axis, keepdims=True) == -np.inf, 0, tz.softmax(x, axis))


@float_arithmetic(aten._softmax_backward_data.default, unless=lacks_axes)
def softmax_backward(dy: Array, y: Array, axis: int, _dtype: torch.dtype) -> Array:
    return y * (dy - (dy * y).sum(axis, keepdims=True))


@float_arithmetic(aten._log_softmax.default, unless=lacks_axes)
def log_softmax(x: Array, axis: int, _half_to_float: bool) -> Array:
    return tz.log_softmax(x, axis)


@float_arithmetic(aten._log_softmax_backward_data.default, unless=lacks_axes)
def log_softmax_backward(dy: Array, y: Array, axis: int, _dtype: torch.dtype) -> Array:
    return dy - np.exp(y) * dy.sum(axis, keepdims=True)
