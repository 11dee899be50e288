"""Derivatives that finite differences cannot settle: conventions, kinks and special values."""

import numpy as np
import pytest
from numpy_oracle import BFLOAT16, assert_same, sample

import tazza as tz


def floats(*values):
    return np.array(values, np.float32)


def slopes(function, *args):
    """The derivative of the sum with respect to each argument, on which both modes must agree."""
    gradients = tz.grad(lambda *xs: function(*xs).sum(), range(len(args)))(*args)
    tangents = [sample(np.shape(x), x.dtype, seed) for seed, x in enumerate(args)]
    _, tangent = tz.jvp(lambda *xs: function(*xs).sum(), args, tangents)
    expected = sum((g * t).sum() for g, t in zip(gradients, tangents, strict=True))
    np.testing.assert_allclose(tangent, expected, rtol=1e-4, atol=1e-4)
    return [gradient.tolist() for gradient in gradients]


def test_integral_image_has_its_true_gradient():
    _, pullback = tz.vjp(tz.integral_image, sample((2, 2)))
    assert pullback(np.ones((3, 3), np.float32))[0].tolist() == [[4, 2], [2, 1]]


def test_a_broadcast_is_summed_back():
    assert slopes(np.add, sample((2, 3)), sample((1, 3)))[1] == [[2, 2, 2]]


def test_a_reused_value_accumulates():
    assert_same(tz.grad(lambda x: x * x + x)(np.float32(3)), np.float32(7))


def test_batch_norm_with_given_statistics(either_jit):
    x, dy, (scale, bias, mean, root) = sample((2, 3, 5)), sample((2, 3, 5), seed=1), sample((4, 3))
    var = root**2

    def backward(x, dy, *parameters):
        return tz.vjp(lambda x: tz.batch_norm(x, *parameters), x)[1](dy)[0]

    expected = dy * (scale / np.sqrt(var + 1e-5))[:, None]
    assert_same(either_jit(backward)(x, dy, scale, bias, mean, var), expected, rtol=1e-6)


def test_tied_extremes_share_equally():
    assert slopes(np.max, floats(3, 1, 3)) == [[0.5, 0, 0.5]]
    x = floats([1, 1, 1, 1], [2, 1, 3, 4])
    assert slopes(lambda x: x.min(1), x) == [[[0.25] * 4, [0, 1, 0, 0]]]


@pytest.mark.parametrize(
    ("function", "expected"),
    [(np.maximum, [0, 0.5, 1]), (np.minimum, [1, 0.5, 0]), (np.fmax, [0, 0.5, 1])],
)
def test_tied_operands_share_equally(function, expected):
    assert slopes(function, floats(1, 2, 3), floats(2, 2, 2)) == [expected, expected[::-1]]


def test_clip_shares_at_its_bounds():
    dx, dlow, dhigh = slopes(np.clip, floats(0, 1, 2, 3, 4), floats(*[1] * 5), floats(*[3] * 5))
    assert (dx, dlow, dhigh) == ([0, 0.5, 1, 0.5, 0], [1, 0.5, 0, 0, 0], [0, 0, 0, 0.5, 1])


def test_relu_and_abs_have_zero_at_zero():
    x = floats(-2, -0.0, 0, 2)
    assert slopes(tz.relu, x) == [[0, 0, 0, 1]]
    assert slopes(np.abs, x) == [[-1, 0, 0, 1]]


def test_products_with_zeros():
    x = floats([2, 3, 4], [2, 0, 4], [0, 3, 0])
    assert slopes(lambda x: x.prod(1), x) == [[[12, 8, 6], [0, 8, 0], [0, 0, 0]]]


@pytest.mark.parametrize("dynamic", [False, True])
def test_products_never_divide(dynamic):
    x = np.array([[np.inf, 2, 3], [1e-200, 1e-200, 1], [0, np.inf, 2], [np.nan, 2, 3]])
    expected = [[6, np.inf, np.inf], [1e-200, 1e-200, 0], [np.inf, 0, np.nan], [6, np.nan, np.nan]]
    gradient = tz.jit(tz.grad(lambda x: x.prod(1).sum()), dynamic=dynamic)
    assert_same(gradient(x), np.array(expected))
    long = np.resize([2.0, 0.5, -1], (1, 20_001))
    assert_same(gradient(long), long.prod() / long)


@pytest.mark.parametrize(("size", "order", "expected"), [(3, 3, 6), (4, 3, 0), (4, 4, 24)])
def test_higher_derivatives_of_a_product_of_zeros(size, order, expected):
    def f(t):
        return (t + tz.zeros(size, "float64")).prod()

    for _ in range(order):
        f = tz.grad(f)
    assert f(0.0) == expected


def test_the_hessian_of_a_product_has_no_diagonal():
    x, first = np.array([1e-100, 3, np.inf]), np.array([1.0, 0, 0])
    assert tz.jvp(tz.grad(np.prod), [x[:2]], [first[:2]])[1].tolist() == [0, 1]
    for dynamic in False, True:
        row_sums = tz.jit(tz.grad(lambda x: tz.grad(np.prod)(x).sum()), dynamic=dynamic)
        assert row_sums(x).tolist() == [np.inf, np.inf, 3]


@pytest.mark.parametrize(("extreme", "sign"), [(np.max, 1), (np.min, -1), (np.nanmax, 1)])
def test_an_initial_value_is_one_more_element(extreme, sign):
    def shares(x, **options):
        return slopes(lambda x, a: extreme(x, initial=a, **options), sign * x, np.float32(0))

    assert shares(floats(0, -1)) == [[0.5, 0], 0.5]
    assert shares(floats([0, 0], [0, -1])) == [[[0.25, 0.25], [0.25, 0]], 0.25]
    assert shares(floats([0, -1], [-1, -1]), axis=1) == [[[0.5, 0], [0, 0]], 1.5]
    assert shares(floats(0, 5, 0), where=np.array([True, False, False])) == [[0.5, 0, 0], 0.5]


@pytest.mark.parametrize(("extreme", "loser"), [(np.nanmax, -np.inf), (np.nanmin, np.inf)])
def test_only_true_elements_share_a_tie_at_infinity(extreme, loser):
    def shares(x, **options):
        return slopes(lambda x, a: extreme(x, initial=a, **options), x, np.float32(loser))

    assert shares(np.full((1, 3), loser, np.float32)) == [[[0.25] * 3], 0.25]
    assert shares(floats(loser, 5), where=np.array([True, False])) == [[0.5, 0], 0.5]
    assert shares(floats(1, 5), where=np.array([False, False])) == [[0, 0], 1]
    assert slopes(extreme, floats(loser, np.nan, loser)) == [[0.5, 0, 0.5]]


def test_fmax_passes_over_nan():
    assert slopes(np.fmax, floats(np.nan, 1), floats(2, np.nan)) == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("exponent", "first", "second"),
    [
        (0.0, [0, 0, 0], [0, 0, 0]),
        (1.0, [1, 1, 1], [0, 0, 0]),
        (2.0, [-4, 0, 6], [2, 2, 2]),
        (3.0, [12, 0, 27], [-12, 0, 18]),
    ],
)
@pytest.mark.parametrize("static", [(), "n"])
def test_whole_powers_of_zero_and_of_negative_numbers(exponent, first, second, static):
    def derivatives(x, n):
        slope = tz.grad(lambda x: (x**n).sum())
        return slope(x), tz.grad(lambda x: slope(x).sum())(x)

    actual = tz.jit(derivatives, static_argnames=static)(floats(-2, 0, 3), exponent)
    assert_same(actual, (floats(*first), floats(*second)), rtol=1e-6)


def normalize_rows(x):
    length = np.sqrt((x * x).sum(1, keepdims=True))
    return np.where(length > 0, x / length, 0)


@pytest.mark.parametrize(
    ("function", "x", "first", "second"),
    [
        (lambda x: np.where(x > 0, np.sqrt(x), 0), [-1, 0, 4], [0, 0, 0.25], [0, 0, -1 / 32]),
        (lambda x: np.where(x == 0, 0, x * np.log(x)), [0, 1], [0, 1], [0, 1]),
        (lambda x: np.where(x > 9, x, np.log1p(np.exp(x))), [0, 200], [0.5, 1], [0.25, 0]),
        (lambda x: np.sqrt(np.maximum(x, 0)), [-1, 4], [0, 0.25], [0, -1 / 32]),
        (lambda x: np.maximum(np.log(x), -9), [0, 2], [0, 0.5], [0, -0.25]),
        (lambda x: tz.relu(np.log(x)), [0, 2], [0, 0.5], [0, -0.25]),
        (lambda x: np.where(x.T > 0, np.sqrt(x).T, 0), [[0, 4]], [[0, 0.25]], [[0, -1 / 32]]),
        (lambda x: np.where(x[:, 0] > 0, np.log(x).sum(1), 0), [[0], [2]], [[0], [0.5]], None),
        (lambda x: np.where(x[::2] > 0, np.sqrt(x)[::2], 0), [0, 0, 4], [0, 0, 0.25], None),
        (lambda x: np.nansum(np.sqrt(x)), [-1, 4], [0, 0.25], [0, -1 / 32]),
        (normalize_rows, [[0, 0], [0, 2]], [[0, 0], [0.5, 0]], None),
    ],
)
def test_what_is_not_chosen_has_no_slope(function, x, first, second):
    x = np.float32(x)
    assert slopes(function, x) == [first]
    if second:
        assert slopes(tz.grad(lambda x: function(x).sum()), x) == [second]


def test_a_zero_that_no_choice_made_does_not_hide_an_infinite_slope():
    assert np.isnan(tz.grad(lambda x: np.sqrt(x) * np.sqrt(x))(0.0))


def test_repeated_indices_accumulate(jit):
    indices = np.random.default_rng(0).integers(-5, 5, 100_000)
    gradient = jit(tz.grad(lambda x, i: np.take(x, i).sum()))(sample(5), indices)
    assert_same(gradient, np.bincount(indices % 5).astype(np.float32))


@pytest.mark.parametrize(("dtype", "low", "high"), [("uint8", 0, 255), ("int8", -128, 127)])
@pytest.mark.parametrize("mode", ["onnx", "dnnlowp"])
def test_fake_quantize_is_straight_through_with_a_learned_step(dtype, low, high, mode):
    zero, scale = 10, 0.5
    levels = floats(low - 3, low - 0.75, low - 0.25, low, 20.25, high, high + 0.25, high + 0.75)
    x = (levels - zero) * scale

    def function(x, scales):
        return tz.fake_quantize(x, scales, [zero] * len(levels), dtype=dtype, mode=mode, axis=0)

    dx, dscale = slopes(function, x, np.full_like(x, scale))
    assert dx == [0, 0, 1, 1, 1, 1, 1, 0]
    assert dscale == [low - zero, low - zero, 0.25, 0, -0.25, 0, -0.25, high - zero]


def test_one_scale_of_fake_quantize_sums_over_the_elements():
    dx, dscale = slopes(lambda x, s: tz.fake_quantize(x, s, 0), floats(0.25, 300), np.float32(1))
    assert (dx, dscale) == ([1, 0], 255 - 0.25)


def test_chosen_quantization_parameters_are_constants():
    x = sample(9)
    assert slopes(lambda x: tz.fake_quantize(x, *tz.choose_qparams(x)), x) == [[1] * 9]
    assert slopes(lambda x: tz.dequantize(tz.quantize(x, 0.1, 9), 0.1, 9), x) == [[0] * 9]


def test_an_unseeded_fill_has_the_derivative_of_its_own_draws():
    function = tz.value_and_grad(lambda std: tz.gaussian_fill((50,), 0, std).sum())
    (first, dfirst), (second, dsecond) = function(2.0), function(2.0)
    assert first != second
    np.testing.assert_allclose([dfirst, dsecond], [first / 2, second / 2], atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16])
def test_half_gradients_accumulate_in_float32(dtype):
    x, one = np.ones((4096, 2), dtype), np.ones(2, dtype)
    broadcast = tz.grad(lambda b: (x + b).sum())(one)
    gathered = tz.grad(lambda b: b[np.arange(8192) % 2].sum())(one)
    assert_same((broadcast, gathered), (np.full(2, 4096, dtype),) * 2)


def test_saturated_activations_have_finite_gradients():
    x = floats(-200, 200)
    for function in tz.sigmoid, np.tanh, tz.erf, tz.softmax:
        assert slopes(function, x) == [[0, 0]]
    assert slopes(tz.log_softmax, x) == [[1, -1]]


@pytest.mark.parametrize("f", [np.max, np.min, lambda x: np.maximum(x[0], x[1])])
def test_a_nan_that_is_chosen_gets_the_gradient(f):
    assert tz.grad(f)(np.array([1, np.nan])).tolist() == [0, 1]


def test_a_step_far_past_the_axis(either_jit):
    gradient = either_jit(tz.grad(lambda x: x[:: 2**58].sum()))(np.ones((3, 8)))
    assert gradient.sum(axis=1).tolist() == [8, 0, 0]
