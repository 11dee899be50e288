"""Quantization, after ONNX and Caffe2's DNNLOWP."""

import numpy as np

from random_programs.interval import Interval, UnpredictableError, probe
from random_programs.reference.channels import spread
from random_programs.reference.elementwise import multiply
from random_programs.reference.rounding import astype, convert, promote, widen

_LEAST_SCALE = np.float32(6.1e-5)


def _choose_scale(low, high, power_of_two):
    scale = ((high.astype(np.float64) - low) / 255).astype(np.float32)
    scale = np.where(np.isinf(1 / scale), np.float32(0.1), scale)
    if power_of_two:
        scale = np.exp2(np.ceil(np.log2(scale.astype(np.float64)))).astype(np.float32)
    return scale


def _choose_qparams(x, *, dtype, symmetric, power_of_two, axis):
    data = astype(x, np.float32).get_number()
    data = np.where(np.isfinite(x.get_number()), data, np.float32(0))
    if np.any(np.abs(data) > 1e38):
        raise UnpredictableError("DNNLOWP's formula may overflow")
    others = tuple(i for i in range(x.ndim) if i != axis)
    low, high = data.min(others, initial=0), data.max(others, initial=0)
    is_centered = symmetric & (low < 0) & (high > 0)
    step = np.maximum(-low / 128, high / 127)
    low, high = np.where(is_centered, -128 * step, low), np.where(is_centered, 127 * step, high)

    scale = _choose_scale(low, high, power_of_two)
    cases, factor = [scale >= _LEAST_SCALE, low == 0, high == 0], _LEAST_SCALE / scale
    low = np.select(cases, [low, low, -255 * _LEAST_SCALE], low * factor)
    high = np.select(cases, [high, 255 * _LEAST_SCALE, high], high * factor)
    scale = np.maximum(scale, _LEAST_SCALE)

    below, above = -low.astype(np.float64) / scale, high.astype(np.float64) / scale
    zero_point = np.clip(np.rint(np.where(below < 255 + above, below, 255 - above)), 0, 255)
    zero_point = np.where(is_centered, 128, zero_point) - (128 if dtype == "int8" else 0)
    return Interval(scale), Interval(zero_point.astype(np.int32))


def _quantize(x, scale, zero_point, *, dtype, mode, axis):
    x, scale = map(widen, promote(x, scale))
    scale = spread(scale, x, axis).get_number()
    zero_point = spread(astype(zero_point, np.int32), x, axis).get_number()

    def round_as_onnx(array):
        steps = np.rint(array / scale)
        return convert(np.where(np.isnan(steps), 0, steps) + zero_point, dtype)

    def round_as_dnnlowp(array):
        inverse = 1 / scale.astype(np.float32)
        fused = array.astype(np.float32).astype(np.longdouble) * inverse + zero_point
        return convert(np.where(np.isnan(fused), 255, np.rint(fused.astype(np.float32))), dtype)

    return probe(round_as_onnx if mode == "onnx" else round_as_dnnlowp, x)


def _dequantize(q, scale, zero_point, *, axis):
    scale = scale if isinstance(scale, Interval) else astype(scale, np.float32)
    zero_point = spread(astype(zero_point, np.int32), q, axis).get_number()
    wide = spread(widen(scale), q, axis)
    steps = q.map(lambda array: (array.astype(np.int32) - zero_point).astype(wide.dtype))
    return astype(multiply(wide, steps), scale.dtype)


def _fake_quantize(x, scale, zero_point, *, dtype, mode, axis):
    x, scale = promote(x, scale)
    q = _quantize(x, scale, zero_point, dtype=dtype, mode=mode, axis=axis)
    return _dequantize(q, scale, zero_point, axis=axis)


FUNCTIONS = {
    "choose_qparams": _choose_qparams,
    "quantize": _quantize,
    "dequantize": _dequantize,
    "fake_quantize": _fake_quantize,
}
