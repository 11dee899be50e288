"""The workloads in plain NumPy, which needs its gradients written by hand."""

import math
from typing import Any

import numpy as np

from bench import formulas
from bench.formulas import GELU_CUBIC, GELU_SLOPE, Function, shuffle, spread
from bench.kinds import EPSILON, Workload


def _erf(x: Any) -> Any:
    # An interpreter without SciPy can still run all the rest.
    from scipy.special import erf

    return erf(x)


def standardize(x: Any, axes: Any) -> tuple[Any, Any]:
    """With the inverse of the standard deviation."""
    centred = x - x.mean(axes, keepdims=True)
    inv_std = 1 / np.sqrt((centred * centred).mean(axes, keepdims=True) + EPSILON)
    return centred * inv_std, inv_std


def _pull_back(unit: Any, inv_std: Any, dy: Any, axes: Any) -> Any:
    """The gradient of `standardize`, from its results."""
    along_unit = (dy * unit).mean(axes, keepdims=True)
    return (dy - dy.mean(axes, keepdims=True) - unit * along_unit) * inv_std


def unshuffle(w: Workload, x: Any) -> Any:
    return shuffle(x, w.shape[w.channel_axis] // w.groups, w.channel_axis)


def define(w: Workload) -> Function:
    """Any workload but a random fill."""
    forward = formulas.define_formulas(w, np, _erf, None)

    def count_up(lengths: Any) -> Any:
        starts = np.repeat(lengths.cumsum(dtype=lengths.dtype) - lengths, lengths)
        return np.arange(len(starts), dtype=lengths.dtype) - starts

    def train(x: Any, residual: Any, scale: Any, bias: Any, dy: Any) -> Any:
        axes = w.other_axes
        unit, inv_std = standardize(x, axes)
        y = np.maximum(forward["affine"](unit, scale, bias) + residual, 0)
        passed = unshuffle(w, dy) * (y > 0)
        dx = _pull_back(unit, inv_std * spread(w, scale), passed, axes)
        return forward["shuffle"](y), dx, passed, (passed * unit).sum(axes), passed.sum(axes)

    def softmax_grad(x: Any, dy: Any) -> Any:
        y = forward["softmax"](x)
        return y * (dy - (dy * y).sum(-1, keepdims=True))

    def layer_norm_grad(x: Any, scale: Any, bias: Any, dy: Any) -> Any:
        unit, inv_std = standardize(x, -1)
        return _pull_back(unit, inv_std, dy * scale, -1), (dy * unit).sum(0), dy.sum(0)

    def gelu_grad(x: Any, dy: Any) -> Any:
        square = x * x
        if w.is_approximate:
            step = np.tanh(GELU_SLOPE * x * (1 + GELU_CUBIC * square))
            slope = (1 - step * step) * GELU_SLOPE * (1 + 3 * GELU_CUBIC * square)
        else:
            step, slope = _erf(x * math.sqrt(0.5)), GELU_SLOPE * np.exp(-0.5 * square)
        return 0.5 * dy * (1 + step + x * slope)

    by_hand: dict[str, Function] = {
        "transpose": lambda x: x.transpose(w.permutation).copy(),
        "lengths": count_up,
        "bn_block": train,
        "softmax_grad": softmax_grad,
        "layer_norm_grad": layer_norm_grad,
        "gelu_grad": gelu_grad,
    }
    return (forward | by_hand)[w.kind]
