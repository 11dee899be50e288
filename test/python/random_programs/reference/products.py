"""Sums of products, and weighted means."""

import math
from functools import partial

import numpy as np
from drawn_products.cores import Convolution
from numpy.lib.stride_tricks import sliding_window_view

from random_programs.interval import Interval, UnpredictableError, is_float, with_either_zero
from random_programs.reference.channels import spread
from random_programs.reference.elementwise import add
from random_programs.reference.reductions import get_finite_magnitudes, get_sum_error, mean
from random_programs.reference.rounding import astype, convert, loosen, promote, to_precise, widen

FLOAT32_PRODUCT_ERROR = 1e-4


def _find_middle(x):
    """The middle of each element, and how far the ends are from it."""
    low, high = to_precise(x.low), to_precise(x.high)
    if np.any(np.isinf(high - low)):
        raise UnpredictableError("a factor may or may not be infinite")
    radius = get_finite_magnitudes(high - low) / 2
    return low + radius, radius


def multiply_out(product, a, b):
    """Bounds `product`, a NumPy function that sums products of its two operands' elements."""
    a, b = promote(a, b)
    if not is_float(a.dtype):
        total = product(*(x.get_number().astype(np.int64) for x in (a, b)))
        return Interval(np.asarray(total).astype(a.dtype))
    dtype, count = widen(a).dtype, max(a.size, b.size)
    (left, left_radius), (right, right_radius) = _find_middle(widen(a)), _find_middle(widen(b))
    is_exact = not (left_radius.any() or right_radius.any())
    if not (is_exact or (np.isfinite(left).all() and np.isfinite(right).all())):
        raise UnpredictableError("an infinity may or may not meet a zero")
    sizes, limits = [*map(get_finite_magnitudes, (left, right))], np.finfo(dtype)
    magnitude = product(sizes[0] + left_radius, sizes[1] + right_radius)
    if not np.all(magnitude <= limits.max / 2):
        raise UnpredictableError("whether a sum overflows depends on its order")

    share = FLOAT32_PRODUCT_ERROR if dtype == np.float32 else get_sum_error(dtype, count + 1)
    error = share * magnitude + (magnitude > 0) * count * float(limits.smallest_subnormal)
    if not is_exact:
        error += product(left_radius, sizes[1] + right_radius) + product(sizes[0], right_radius)
    elif all(np.all(np.rint(4 * size) == 4 * size) for size in sizes):
        # Multiples of 1/16 add exactly in any order, while every partial sum fits the significand.
        error = np.where(16 * magnitude <= 2.0**limits.nmant, 0, error)
    total = product(left, right)
    result = Interval(convert(total - error, dtype), convert(total + error, dtype))
    return astype(with_either_zero(result), a.dtype)


def _einsum(subscripts, a, b):
    return multiply_out(partial(np.einsum, subscripts), a, b)


def _convolve(a, v, mode):
    return multiply_out(partial(np.convolve, mode=mode), a, v)


def _conv(role, x, filters, bias=None, *, stride, padding, dilation, groups, order):
    operands = promote(x, filters, *([] if bias is None else [bias]))
    axis = 1 if order == "NCHW" else x.ndim - 1
    size, window = (np.delete(each.shape, [0, axis]) for each in (x, filters))
    reach = (window - 1) * dilation + 1 - np.sum(padding, 1)
    if role == "transpose":
        size = (size - 1) * stride + reach
    channels = filters.shape[axis], filters.shape[0] // groups
    options = tuple(size), tuple(window), channels, stride, padding, dilation, groups, order, role
    core = Convolution(x.shape[0], *options)
    is_valid = min(size - reach) >= 0 and min(window) > 0 and (role == "forward" or min(size) > 0)
    if not is_valid or core.shapes != [x.shape, filters.shape] or operands[0].dtype.kind == "b":
        raise ValueError("the operands make no convolution")
    y = multiply_out(core.reference, *map(widen, operands[:2]))
    if bias is not None:
        y = add(y, spread(widen(operands[2]), y, axis))
    return astype(y, operands[0].dtype)


def _avg_pool(x, window, stride, padding, order):
    if not is_float(x.dtype) or 0 in x.shape or len(window) > 3:
        raise TypeError("the reference pools floats, along up to three axes")
    first = 2 if order == "NCHW" else 1
    axes = range(first, first + len(window))

    def cut(array):
        widths = [(padding[i - first] if i in axes else 0,) * 2 for i in range(x.ndim)]
        steps = tuple(slice(None, None, stride if i in axes else 1) for i in range(x.ndim))
        return sliding_window_view(np.pad(array, widths), window, axes)[steps]

    if x.size * math.prod(window) > 1 << 22:
        raise UnpredictableError("the windows would take too long")
    average = mean(widen(x).map(cut), tuple(range(-len(window), 0)))
    return astype(loosen(average, 1), x.dtype)


def _get_error_share(dtype, count):
    """For a weighted mean, whose weights are rounded too."""
    return FLOAT32_PRODUCT_ERROR if dtype == np.float32 else get_sum_error(dtype, 4 * count + 64)


def _find_finite_middle(x):
    middle, radius = _find_middle(widen(x))
    if not is_float(x.dtype) or not np.all(np.abs(middle) < 1e6):
        raise UnpredictableError("the reference weighs only floats of moderate size")
    return middle, radius


def _enclose(value, error, dtype):
    wide = np.promote_types(dtype, np.float32)
    error = error + float(np.finfo(wide).tiny) * 1e9
    result = Interval(convert(value - error, wide), convert(value + error, wide))
    return astype(with_either_zero(result), dtype)


def _attention(q, k, v, *, causal, scale):
    q, k, v = operands = promote(q, k, v)
    if q.shape[:-2] != k.shape[:-2] or k.shape[:-1] != v.shape[:-1] or 0 in k.shape[-2:]:
        raise ValueError("the reference needs a key and a value for each head")
    dtype, share = q.dtype, _get_error_share(widen(q).dtype, max(k.shape[-2:]))
    (q, q_radius), (k, k_radius), (v, v_radius) = map(_find_finite_middle, operands)
    scores = scale * q @ k.mT
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)

    widest = (np.abs(q) + q_radius) @ (np.abs(k) + k_radius).mT
    drift = abs(scale) * ((1 + share) * widest - np.abs(q) @ np.abs(k).mT).max(-1, keepdims=True)
    if np.any(drift > 1):
        raise UnpredictableError("the scores are too uncertain")
    # Scores that move by `drift` change a weight by a factor of at most exp(2 * drift).
    error = np.expm1(2 * drift + share) * (weights @ (np.abs(v) + v_radius)) + weights @ v_radius
    return _enclose(weights @ v, error, dtype)


def _resize(x, size, *, mode):
    """Along the last axis."""
    length, places = x.shape[-1], np.arange(size)
    if min(length, size) < 1:
        raise ValueError("an axis is empty")
    if mode == "nearest":
        return x.map(lambda array: array[..., places * length // size])
    middle, radius = _find_finite_middle(x)
    positions = np.clip((places + np.longdouble(0.5)) * length / size - 0.5, 0, length - 1)
    before = positions.astype(np.int64)
    after, weight = np.minimum(before + 1, length - 1), positions - before
    value = middle[..., before] * (1 - weight) + middle[..., after] * weight
    # A position's rounding can bring in a neighbour.
    slack = _get_error_share(widen(x).dtype, length) * np.abs(middle) + radius
    error = sum(slack[..., near] for near in (np.maximum(before - 1, 0), before, after))
    return _enclose(value, error + slack[..., np.minimum(after + 1, length - 1)], x.dtype)


FUNCTIONS = {
    "attention": _attention,
    "resize": lambda x, sizes, *, mode: _resize(x, *sizes, mode=mode),
    "matmul": partial(multiply_out, np.matmul),
    "einsum": _einsum,
    "convolve": _convolve,
    "conv": partial(_conv, "forward"),
    "conv_transpose": partial(_conv, "transpose"),
    "avg_pool": _avg_pool,
}
