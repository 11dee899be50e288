"""Arithmetic, comparisons and conversions."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

import tazza as tz
from tazza.torch._rules.registry import (
    RULES,
    Array,
    Rule,
    arithmetic,
    aten,
    convert,
    find_lossy_conversion,
    lacks_floats,
    rule,
    to_numpy,
)

_SAME_AS_NUMPYS: dict[str, Callable[..., Array]] = {
    "abs": np.abs,
    "atan": np.arctan,
    "bitwise_not": np.invert,
    "ceil": np.ceil,
    "cos": np.cos,
    "erf": tz.erf,
    "exp": np.exp,
    "expm1": np.expm1,
    "floor": np.floor,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "neg": np.negative,
    "reciprocal": np.reciprocal,
    "round": np.round,
    "rsqrt": tz.rsqrt,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "trunc": np.trunc,
}
for _name, _function in _SAME_AS_NUMPYS.items():
    arithmetic(getattr(aten, _name).default)(_function)

arithmetic(aten.mul.Tensor, aten.mul.Scalar)(np.multiply)
arithmetic(aten.div.Tensor, aten.div.Scalar)(np.divide)
arithmetic(aten.bitwise_and.Tensor, aten.bitwise_and.Scalar)(np.bitwise_and)
arithmetic(aten.bitwise_or.Tensor, aten.bitwise_or.Scalar)(np.bitwise_or)
arithmetic(aten.bitwise_xor.Tensor, aten.bitwise_xor.Scalar)(np.bitwise_xor)
arithmetic(aten.pow.Scalar, aten.pow.Tensor_Tensor, unless=lacks_floats)(np.power)
arithmetic(aten.where.self, masks=[0])(np.where)


def _scale(x: Array, factor: Any) -> Array:
    return x if factor == 1 else x * factor


def _scales_bools(x: torch.Tensor, _: object, alpha: object) -> str | None:
    return "it scales bools" if x.dtype == torch.bool and alpha != 1 else None


@arithmetic(aten.add.Tensor, aten.add.Scalar, unless=_scales_bools)
def add(x: Array, y: Array, alpha: float) -> Array:
    return x + _scale(y, alpha)


@arithmetic(aten.sub.Tensor, aten.sub.Scalar)
def sub(x: Array, y: Array, alpha: float) -> Array:
    return x - _scale(y, alpha)


@arithmetic(aten.rsub.Tensor, aten.rsub.Scalar)
def rsub(x: Array, y: Array, alpha: float) -> Array:
    return y - _scale(x, alpha)


@arithmetic(aten.addcmul.default, unless=lacks_floats)
def addcmul(x: Array, y: Array, z: Array, value: float) -> Array:
    return x + _scale(y, value) * z


@arithmetic(aten.addcdiv.default)
def addcdiv(x: Array, y: Array, z: Array, value: float) -> Array:
    return x + _scale(y, value) / z


@arithmetic(aten.pow.Tensor_Scalar, unless=lacks_floats)
def power(x: Array, exponent: float) -> Array:
    # PyTorch takes these short cuts too, and they differ from pow at -inf and -0.
    if exponent == 3:
        return x * x * x
    if exponent == -2:
        return 1 / (x * x)
    return tz.rsqrt(x) if exponent == -0.5 else x**exponent


@arithmetic(aten.sign.default, aten.sgn.default, unless=lacks_floats)
def sign(x: Array) -> Array:
    """NaN gives 0."""
    return (x > 0).astype(x.dtype) - (x < 0)


@arithmetic(aten.clamp.default, aten.clamp.Tensor)
def clamp(x: Array, low: Array | None, high: Array | None) -> Array:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


arithmetic(aten.clamp_min.default, aten.clamp_min.Tensor)(np.maximum)
arithmetic(aten.clamp_max.default, aten.clamp_max.Tensor)(np.minimum)


@arithmetic(aten.masked_fill.Scalar, aten.masked_fill.Tensor, masks=[1])
def masked_fill(x: Array, mask: Array, value: Array) -> Array:
    return np.where(mask, value, x)


@arithmetic(aten.native_dropout_backward.default, masks=[1])
def dropout_backward(dy: Array, mask: Array, scale: float) -> Array:
    return dy * mask * scale


# Conversions


@rule(aten.clone.default, aten.lift_fresh_copy.default)
def clone(_: torch.dtype, x: Array, *_options: object) -> Array:
    return x


def _moves_or_truncates(
    x: torch.Tensor, dtype: torch.dtype | None, _: object, device: object, pin: bool, *_rest: object
) -> str | None:
    if device not in (None, x.device) or pin:
        return "it copies to another kind of memory"
    return find_lossy_conversion(x, dtype or x.dtype)


@rule(aten._to_copy.default, unless=_moves_or_truncates)
def to_copy(dtype: torch.dtype, x: Array, *_options: object) -> Array:
    return convert(x, dtype)


def _truncates(x: torch.Tensor, source: torch.Tensor, *_: object) -> str | None:
    return find_lossy_conversion(source, x.dtype)


@rule(aten.copy.default, unless=_truncates)
def copy(dtype: torch.dtype, x: Array, source: Array, *_options: object) -> Array:
    return np.broadcast_to(convert(source, dtype), x.shape)


# Comparisons and logic


def _find_common_dtype(operands: Sequence[Any]) -> torch.dtype:
    """PyTorch's promotion, which ranks tensors over scalar tensors, and those over numbers."""

    def stand_in(x: Any) -> Any:
        if isinstance(x, torch.SymInt):
            return 0
        if isinstance(x, torch.Tensor):
            return torch.empty((0,) * min(x.ndim, 1), dtype=x.dtype, device="meta")
        if isinstance(x, np.ndarray | np.generic):
            dtype = getattr(torch, x.dtype.name)
            return torch.empty((0,) * min(x.ndim, 1), dtype=dtype, device="meta")
        return x if isinstance(x, bool | float) else 0

    return torch.result_type(*map(stand_in, operands))


def _define_comparison(name: str) -> None:
    def translate(_: torch.dtype, operands: Sequence[Any]) -> Array:
        dtype = to_numpy(_find_common_dtype(operands))
        return getattr(operator, name)(*(tz.asarray(x, dtype) for x in operands))

    def find_objection(_: torch.dtype, operands: Sequence[Any]) -> str | None:
        return find_lossy_conversion(operands[1], _find_common_dtype(operands))

    packet = getattr(aten, name)
    RULES[packet.Tensor] = RULES[packet.Scalar] = Rule(translate, find_objection)


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _define_comparison(_name)


def _define_predicate(name: str) -> None:
    rule(getattr(aten, name).default)(lambda _, *operands: getattr(np, name)(*operands))


for _name in ("isinf", "isnan", "logical_and", "logical_not", "logical_or", "logical_xor"):
    _define_predicate(_name)
