"""A workload's inputs, its results in float64, and the errors that the numerical contract allows.

An error is bounded by a tolerance times the sum of the magnitudes of the result's terms.
"""

from typing import Any

import numpy as np

from bench.cpu import by_hand
from bench.cpu.check import Expected, as_list
from bench.formulas import shuffle, spread
from bench.kinds import FILLS, MAX_LENGTH, Input, Workload

_ULP, _SUM = 2.0**-23, 2e-6
# A math function's 4 ulp, and as many for the arithmetic around it.
_FUNCTION = 8 * _ULP
# What the contract's bounds add up to, where a formula chains several steps.
_TOLERANCES = {
    "affine": _ULP,
    "requantize": 2 * _ULP,
    "softmax": _SUM + 2 * _FUNCTION,
    "softmax_grad": 3 * _SUM + 4 * _FUNCTION,
    "layer_norm": 2 * _SUM,
    "layer_norm_grad": 4 * _SUM,
    "bn_block": 4 * _SUM,
    "gelu": _FUNCTION,
    "gelu_grad": 2 * _FUNCTION,
}
_EXACT_KINDS = ("shuffle", "transpose", "lengths")


def make_inputs(w: Workload) -> list[Any]:
    generator = np.random.default_rng(0)
    inputs = [_draw(wanted, generator) for wanted in w.inputs]
    if w.kind == "bn_block":
        # At relu's kink, rounding would decide the gradient.
        x, residual, scale, bias, _ = inputs
        normalized = by_hand.standardize(x, w.other_axes)[0] * spread(w, scale) + spread(w, bias)
        residual[abs(normalized + residual) < 1e-3] += 0.01
    return inputs


def _draw(wanted: Input, generator: np.random.Generator) -> Any:
    if wanted.values in ("bytes", "lengths"):
        most = 255 if wanted.values == "bytes" else MAX_LENGTH
        return generator.integers(most + 1, size=wanted.shape, dtype=np.dtype(wanted.dtype))
    values = generator.standard_normal(wanted.shape, np.promote_types(wanted.dtype, np.float32))
    return abs(values) + 1 if wanted.values == "positive" else values


def compute_expected(w: Workload, inputs: list[Any]) -> list[Expected]:
    """Empty for a random fill, which is judged by its statistics."""
    if w.kind in FILLS:
        return []
    formula = by_hand.define(w)
    if w.kind in _EXACT_KINDS:
        return [Expected(formula(*inputs), np.zeros((), np.float32))]
    wide = [x.astype(np.float64) for x in inputs]
    values = as_list(formula(*wide))
    magnitudes = as_list(_sum_magnitudes(w, wide, values[0]))
    tolerance = _TOLERANCES.get(w.kind, _SUM)
    return [
        Expected(value, np.multiply(magnitude, tolerance, dtype=np.float32))
        for value, magnitude in zip(values, magnitudes, strict=True)
    ]


def _sum_magnitudes(w: Workload, inputs: list[Any], first_result: Any) -> Any:
    x, last = inputs[0], inputs[-1]
    if w.kind == "softmax":
        return first_result
    if w.kind == "softmax_grad":
        y = np.exp(x) / np.exp(x).sum(-1, keepdims=True)
        return y * (abs(last) + (abs(last) * y).sum(-1, keepdims=True))
    if w.kind == "gelu":
        return abs(x)
    if w.kind == "gelu_grad":
        return abs(last) * (1 + x * x)
    if w.kind == "requantize":
        # A value that lies halfway between two levels may round to either.
        step = (max(x.max(), 0) - min(x.min(), 0)) / 255
        is_tie = shuffle(abs(x / step - np.floor(x / step) - 0.5) < 1e-4, w.groups, w.channel_axis)
        return abs(first_result) + is_tie * (1.01 * step / _TOLERANCES[w.kind])
    if w.kind in ("layer_norm", "layer_norm_grad", "bn_block"):
        return _sum_magnitudes_of_normalization(w, inputs)

    # The rest only add products of their inputs, but for one subtraction.
    sizes = [abs(each) for each in inputs]
    if w.kind == "backprop_stats":
        sizes[1] = -sizes[1]
    return by_hand.define(w)(*sizes)


def _sum_magnitudes_of_normalization(w: Workload, inputs: list[Any]) -> Any:
    axes = w.other_axes if w.kind == "bn_block" else -1
    inv_std = 1 / inputs[0].std(axes, keepdims=True).clip(1e-3)
    x, *others = (abs(each) for each in inputs)
    unit = (x + x.mean(axes, keepdims=True)) * inv_std

    def pull_back(dy: Any) -> Any:
        along_unit = (dy * unit).mean(axes, keepdims=True)
        return (dy + dy.mean(axes, keepdims=True) + unit * along_unit) * inv_std

    if w.kind == "layer_norm":
        scale, bias = others
        return unit * scale + bias
    if w.kind == "layer_norm_grad":
        scale, _, dy = others
        return pull_back(dy * scale), (dy * unit).sum(0), dy.sum(0)
    residual, scale, bias, dy = others
    dy, scale = by_hand.unshuffle(w, dy), spread(w, scale)
    y = shuffle(unit * scale + spread(w, bias) + residual, w.groups, w.channel_axis)
    return y, pull_back(dy * scale), np.zeros(()), (dy * unit).sum(axes), dy.sum(axes)
