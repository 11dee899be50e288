"""Every differentiable op against finite differences, in both modes and to the second order.

Ops are checked in groups, since each check compiles seven programs.
"""

import numpy as np
import pytest
from numpy_oracle import BFLOAT16, sample

import tazza as tz
from tazza.testing import check_grads


def normal(*shapes):
    return [sample(shape, "float64", seed) for seed, shape in enumerate(shapes)]


def positive(*shapes):
    return [np.asarray(np.abs(x) + 0.5) for x in normal(*shapes)]


def arithmetic(x, y):
    return x + y, x - y, x * y, x / y, -x, +x, np.square(x), np.reciprocal(y), x * x + x


def rounding(x, y):
    steps = np.floor(x), np.ceil(x), np.trunc(x), np.rint(x), np.round(x, 1), np.sign(x), x // y
    return [step * x for step in steps], x % y, np.divmod(x, -y), x.astype("int32") * y


def choices(x, y):
    extremes = np.maximum(x, y), np.minimum(x, y), np.fmax(x, y), np.fmin(x, y)
    clipped = np.clip(x, y - 1, y / 2), np.clip(x, None, y), np.clip(x, y, None), np.clip(x, y, -y)
    signed = abs(x), np.fabs(x), np.copysign(x, y), tz.relu(x), np.where(x > y, x, 2 * y)
    return [z * x for z in (*extremes, *clipped, *signed)]


def exponentials(x):
    return np.exp(x), np.expm1(x), np.log(x), np.log1p(x), np.sqrt(x), tz.rsqrt(x)


def curves(x):
    return np.sin(x), np.cos(x), np.tanh(x), tz.sigmoid(x), tz.erf(x)


def powers(x, y):
    return x**y, 2.0**y, x**0.5, x**2.5, [(-x) ** n for n in (0, 1, 2, 3, -1, -2)]


def totals(x):
    return x.sum(), x.sum((0, 2), keepdims=True), x.mean(1), x.prod(-1), x.prod((0, 1))


def extremes(x):
    return x.max() ** 2, x.max(1) ** 2, x.min((0, 2), keepdims=True) ** 2


def spreads(x):
    return x.var(), x.var(1, ddof=1), x.std((0, 2))


def norms(x):
    return np.linalg.norm(x), [np.linalg.norm(x, order, 1) for order in (2, 1, np.inf, -np.inf)]


def softmaxes(x):
    return tz.softmax(x), tz.log_softmax(x, axis=(0, 1))


def scans(x):
    y = x * x
    return y.cumsum(), y.cumsum(1), tz.integral_image(y), tz.integral_image(y, axes=(2, 0))


def rearrangements(x):
    y = x * x
    moved = y.T, np.moveaxis(y, 0, -1), y.swapaxes(0, 1), np.flip(y, (0, 2)), y.copy()
    shaped = y.reshape(-1, 2), y.ravel(), np.squeeze(np.expand_dims(y, 1), 1)
    return moved, shaped, np.broadcast_to(y[:, :1], (2, *y.shape))


def slices(x):
    y = x * x
    return y[1], y[:, 1:], y[..., ::2], y[::-1, -1, 3:0:-2], y[:, 2:2], np.split(y, 2, axis=2)


def joins(x, y):
    return np.concatenate([x * x, y, x], 1), np.stack([x, x * y[:, :1]], -1), tz.asarray([y, y])


def paddings(x, value):
    y, widths = x * x, ((1, 2), (6, 0))
    borders = [np.pad(y, widths, mode) for mode in ("edge", "reflect", "symmetric")]
    return borders, [np.pad(y, widths, constant_values=v) for v in (value, (value, -value))]


def lookups(x):
    y, rows = x * x, np.array([[2, 0, 2], [-1, 2, 1]])
    return np.take(y, rows, 0), np.take(y, rows), y[:, [3, 3]], y[rows, rows[0]], y[x.argmax(0)]


def assignments(x, y):
    z = x * x
    z[1] = y
    z[::2, ::-1] *= y
    z[x > 0] = y[0]
    z += x
    return z


def fills(value, other):
    plain = tz.constant_fill((2, 3), value), tz.diagonal_fill((3, 4), value * other)
    return plain, tz.full((2,), value), tz.arange(value, value + 2.5 * other, other)


def random_fills(low, width):
    options = {"dtype": "float64", "seed": 3}
    uniform = tz.uniform_fill((3, 5), low, low + width, **options)
    gaussian = tz.gaussian_fill((3, 5), low, width, **options)
    weights = tz.xavier_fill((3, 5), **options) + tz.msra_fill((3, 5), **options)
    return uniform**2, gaussian**2, weights * low


def dequantization(scale, scales):
    q = np.arange(12, dtype=np.uint8).reshape(4, 3)
    return tz.dequantize(q, scale, 3) ** 2, tz.dequantize(q, scales, [1, 2, 9], axis=1) ** 2


def channels(order):
    def ops(x, scale, bias):
        y = tz.affine_channel(x, scale, bias, order=order)
        statistics = tz.channel_stats(x, order=order), tz.channel_moments(x, order=order)
        return y, tz.channel_shuffle(y, 2, order=order), statistics

    return ops


def backprop_stats(x, mean, inv_std, dy):
    return tz.channel_backprop_stats(x, mean, inv_std, dy)


def batch_norm(order):
    return lambda *args: tz.batch_norm(*args, order=order, return_stats=True)


GROUPS = {
    "arithmetic": (arithmetic, [*normal((3, 5)), *positive((5,))]),
    "broadcasts": (lambda x, y, z: x * y * z + y, normal((3, 1, 4), (2, 1), ())),
    "rounding": (rounding, [3 * normal((7,))[0], *positive((7,))]),
    "choices": (choices, normal((19,), (19,))),
    "exponentials": (exponentials, positive((5,))),
    "curves": (curves, normal((5,))),
    "powers": (powers, positive((5,), (5,))),
    "totals": (totals, normal((2, 3, 4))),
    "extremes": (extremes, normal((2, 3, 4))),
    "spreads": (spreads, normal((2, 3, 4))),
    "norms": (norms, normal((3, 4))),
    "softmaxes": (softmaxes, normal((2, 3, 4))),
    "scans": (scans, normal((2, 3, 4))),
    "rearrangements": (rearrangements, normal((2, 3, 4))),
    "slices": (slices, normal((2, 3, 4))),
    "joins": (joins, normal((2, 3), (2, 4))),
    "paddings": (paddings, normal((3, 4), ())),
    "lookups": (lookups, normal((3, 4))),
    "assignments": (assignments, normal((3, 4), (4,))),
    "fills": (fills, positive((), ())),
    "random fills": (random_fills, positive((), ())),
    "dequantize": (dequantization, positive((), (3,))),
    "channels NCHW": (channels("NCHW"), normal((2, 6, 3), (6,), (6,))),
    "channels NHWC": (channels("NHWC"), normal((2, 3, 6), (6,), (6,))),
    "backprop stats": (backprop_stats, normal((2, 3, 4), (3,), (3,), (2, 3, 4))),
    "batch_norm NCHW": (batch_norm("NCHW"), normal((2, 3, 4), (3,), (3,))),
    "batch_norm NHWC": (batch_norm("NHWC"), normal((2, 4, 3), (3,), (3,))),
    "batch_norm given": (batch_norm("NCHW"), positive((2, 3, 4), *[(3,)] * 4)),
}


@pytest.mark.parametrize("group", GROUPS)
def test_second_order_with_dynamic_sizes(group):
    function, args = GROUPS[group]
    check_grads(tz.jit(function, dynamic=True, optimize=False), args, order=2)


@pytest.mark.parametrize("group", GROUPS)
def test_first_order_in_tuned_kernels(group):
    check_grads(*GROUPS[group], order=1)


@pytest.mark.parametrize("group", GROUPS)
def test_sizes_stay_dynamic(group):
    function, args = GROUPS[group]

    def both_modes(*args):
        results, pullback = tz.vjp(function, *args)
        return pullback(results), tz.jvp(function, args, args)

    text = tz.jit(both_modes, dynamic=True).lower(*args).text()
    assert "?" in text or all(x.ndim == 0 for x in args)


def block(x, residual, scale, bias):
    return tz.channel_shuffle(tz.relu(tz.batch_norm(x, scale, bias) + residual), 2)


def test_a_block_to_second_order_in_tuned_kernels():
    check_grads(tz.jit(block, dynamic=True), normal((2, 4, 19), (2, 4, 19), (4,), (4,)))


def test_third_order():
    check_grads(tz.jit(lambda x: np.tanh(x).prod(), optimize=False), normal((3,)), 3, ["rev"])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BFLOAT16])
def test_narrow_floats(dtype):
    def function(x, scale):
        return tz.softmax(x) * scale, tz.batch_norm(x, scale, scale), np.tanh(x).cumsum(0)

    check_grads(function, [x.astype(dtype) for x in normal((9, 4), (4,))], order=1)


def test_casts_between_floats():
    def function(wide, narrow):
        return np.sin(wide).astype("float32"), wide * narrow

    check_grads(function, [sample(5, "float64"), sample(5, "float32")], order=1)


def test_zero_sized_axes(either_jit):
    def function(x, scale):
        return tz.affine_channel(x, scale, scale).cumsum(0), x.prod(0) * scale, np.pad(x, 1)

    check_grads(either_jit(function), normal((0, 3), (3,)), order=1)


def test_a_run_time_exponent_at_each_value_that_numpy_treats_apart():
    def function(x, *exponents):
        return [x**exponent for exponent in exponents]

    check_grads(tz.jit(function, optimize=False), [*positive((3,)), 2.0, 1.0, 0.5, -1.0, 1.7])


def test_products_with_zeros():
    x = np.array([[2.0, 3, 4], [2, 0, 4], [0, 3, 0], [0, 0, 0]])
    check_grads(tz.jit(lambda x: x.prod(1), optimize=False), [x])
