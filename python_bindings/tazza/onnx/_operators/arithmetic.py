"""Elementwise arithmetic, logic and conversions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

import tazza as tz
from tazza.onnx._codes import BITS, RoundMode
from tazza.onnx._narrow import Narrow
from tazza.onnx._operators.common import convert, is_float, widen
from tazza.onnx._registry import Decoded, ElementType, Tensor, Tree, Value, rule
from tazza.onnx._values import as_tensor

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Add": np.add,
    "And": np.logical_and,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseNot": np.invert,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Equal": np.equal,
    "Erf": lambda x: tz.erf(x).astype(x.dtype),
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Log": np.log,
    "Log1p": np.log1p,
    "Max": lambda *xs: functools.reduce(np.maximum, xs),
    "Mean": lambda *xs: (functools.reduce(np.add, map(widen, xs)) / len(xs)).astype(xs[0].dtype),
    "Min": lambda *xs: functools.reduce(np.minimum, xs),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: tz.relu(x).astype(x.dtype),
    "Round": np.rint,
    "Sigmoid": tz.sigmoid,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": tz.softplus,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Sum": lambda *xs: functools.reduce(np.add, xs),
    "Tan": np.tan,
    "Tanh": np.tanh,
    "Where": np.where,
    "Xor": np.logical_xor,
}


def _register(name: str, function: Callable[..., Any]) -> None:
    @rule(name)
    def apply(*operands: Tensor) -> Tensor:
        return function(*operands)


for _name, _function in _FUNCTIONS.items():
    _register(_name, _function)


@rule("Div")
def divide(a: Tensor, b: Tensor) -> Tensor:
    """Integers round toward zero."""
    return a / b if is_float(a) else (a - np.fmod(a, b)) // b


@rule("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: Literal[0, 1]) -> Tensor:
    return np.fmod(a, b) if fmod else a % b


@rule("Pow")
def power(x: Tensor, y: Tensor) -> Tensor:
    if is_float(x) or is_float(y):
        is_plain = is_float(x) and (x.dtype == y.dtype or not is_float(y))
        return (x**y if is_plain else widen(x) ** widen(y)).astype(x.dtype)
    # A negative power of an integer rounds to zero, unless that integer is a unit.
    x, y, dtype = x.astype(np.int64), y.astype(np.int64), x.dtype
    return np.where(y < 0, (abs(x) == 1) * x ** (y & 1), x ** np.maximum(y, 0)).astype(dtype)


@rule("BitShift")
def shift_bits(x: Tensor, y: Tensor, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    return x << y if direction == "LEFT" else x >> y


@rule("Clip")
def clip(x: Tensor, min: Tensor | None = None, max: Tensor | None = None) -> Tensor:
    dtype = x.dtype
    for bound, choose in (min, np.maximum), (max, np.minimum):
        if type(bound) is float:
            # The attributes of old versions may be out of a half type's range.
            x = choose(widen(x), bound)
        elif bound is not None:
            x = choose(x, bound.reshape(()))
    return x.astype(dtype)


@rule("IsNaN")
def is_nan(x: Decoded) -> Tensor:
    return np.isnan(x)


@rule("IsInf")
def is_inf(x: Decoded, *, detect_negative: int, detect_positive: int) -> Tensor:
    return ((x == -np.inf) & bool(detect_negative)) | ((x == np.inf) & bool(detect_positive))


@rule("Cast")
def cast(x: Decoded, *, to: ElementType, saturate: int = 1, round_mode: RoundMode = "up") -> Value:
    return convert(x, to, saturate=bool(saturate), round_mode=round_mode)


@rule("CastLike")
def cast_like(x: Decoded, like: Value, *, saturate: int = 1, round_mode: RoundMode = "up") -> Value:
    dtype = (like if type(like) is Narrow else as_tensor(like)).dtype
    return cast(x, to=dtype, saturate=saturate, round_mode=round_mode)


@rule("BitCast")
def cast_bits(x: Tree, *, to: ElementType) -> Value:
    if len({BITS.get(dtype, 8 * dtype.itemsize) for dtype in (x.dtype, to)}) > 1:
        raise tz.DTypeError(f"{x.dtype} and {to} have different widths")
    bits, stored = x.codes if type(x) is Narrow else x, np.uint8 if to in BITS else to
    y = bits.astype(stored) if np.bool in (x.dtype, to) else bits.view(stored)
    return Narrow(y, to) if to in BITS else y
