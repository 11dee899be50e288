"""The first three derivatives of each math function against mpmath, where formulas go wrong."""

import functools
import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from numpy_oracle import assert_same

import tazza as tz

INF = math.inf
ORDERS = (1, 2, 3)
MAGNITUDES = [0, 1e-300, 1e-120, 1e-40, 1e-30, 1e-11, 1e-4, 0.25, 0.875, 1 - 2**-20, 1 + 2**-20]
MAGNITUDES += [1, 1.5, 3, 10, 25, 80, 300, 12345.5, 1e11, 1e30, 3e38, 1e120, 1e300]

# Each with its reference, and the open interval on which it is smooth.
UNARY = {
    "sqrt": (np.sqrt, mp.sqrt, 0, INF),
    "rsqrt": (tz.rsqrt, lambda x: 1 / mp.sqrt(x), 0, INF),
    "cbrt": (np.cbrt, mp.cbrt, 0, INF),
    "negative_cbrt": (np.cbrt, lambda x: -mp.cbrt(-x), -INF, 0),
    "reciprocal": (np.reciprocal, lambda x: 1 / x, 0, INF),
    "exp": (np.exp, mp.exp, -1e4, 1e4),
    "exp2": (np.exp2, lambda x: 2**x, -1e4, 1e4),
    "expm1": (np.expm1, mp.expm1, -1e3, 1e4),
    "log": (np.log, mp.log, 0, INF),
    "log2": (np.log2, lambda x: mp.log(x, 2), 0, INF),
    "log10": (np.log10, mp.log10, 0, INF),
    "log1p": (np.log1p, mp.log1p, -1, INF),
    "sin": (np.sin, mp.sin, -INF, INF),
    "cos": (np.cos, mp.cos, -INF, INF),
    "tan": (np.tan, mp.tan, -INF, INF),
    "sinc": (np.sinc, mp.sincpi, -INF, INF),
    "sinh": (np.sinh, mp.sinh, -1e4, 1e4),
    "cosh": (np.cosh, mp.cosh, -1e4, 1e4),
    "tanh": (np.tanh, mp.tanh, -INF, INF),
    "sigmoid": (tz.sigmoid, lambda x: (1 + mp.tanh(x / 2)) / 2, -INF, INF),
    "erf": (tz.erf, mp.erf, -INF, INF),
    "arcsin": (np.arcsin, mp.asin, -1, 1),
    "arccos": (np.arccos, mp.acos, -1, 1),
    "arctan": (np.arctan, mp.atan, -INF, INF),
    "arcsinh": (np.arcsinh, mp.asinh, -INF, INF),
    "arccosh": (np.arccosh, mp.acosh, 1, INF),
    "arctanh": (np.arctanh, mp.atanh, -1, 1),
    "power": (lambda x: x**2.5, lambda x: x**2.5, 0, INF),
    "cube": (lambda x: x**3, lambda x: x**3, -INF, INF),
}
BINARY = {
    "arctan2": (np.arctan2, mp.atan2),
    "hypot": (np.hypot, mp.hypot),
    "logaddexp": (np.logaddexp, lambda x, y: max(x, y) + mp.log1p(mp.exp(-min(abs(x - y), 1e4)))),
    "power": (np.power, mp.power),
}


def reverse(f, position):
    return tz.grad(lambda *xs: f(*xs).sum(), position)


def forward(f, position):
    def slope(*xs):
        def along(x):
            return f(*xs[:position], x, *xs[position + 1 :])

        return tz.jvp(along, [xs[position]], [np.ones_like(xs[position])])[1]

    return slope


def differentiate(f, paths, *args):
    """For each mode, the derivative along each sequence of arguments."""
    modes = reverse, forward
    return tz.jit(
        lambda *xs: [[functools.reduce(mode, path, f)(*xs) for path in paths] for mode in modes]
    )(*args)


def find_exactly(reference, point, path):
    """Central differences, with bits enough for all that float64 can hold."""
    is_extreme = any(x == 0 or not 1e-50 < abs(x) < 1e50 for x in point)
    with mp.workprec(3200 if max(map(abs, point)) > 1e250 else 1800 if is_extreme else 1400):
        # At 0 and 1 a derivative may vanish, and so must the error.
        shift = -900 if {0, 1} & {*point} else -100
        steps = [mp.ldexp(min(abs(x), 1) or 1, shift) for x in point]
        total = 0
        with mp.extraprec(sum(-mp.mag(steps[i]) for i in path)):
            for signs in itertools.product([1, -1], repeat=len(path)):
                moved = [*map(mp.mpf, point)]
                for sign, i in zip(signs, path, strict=True):
                    moved[i] += sign * steps[i]
                total += math.prod(signs) * reference(*moved)
        return float(total / math.prod(2 * steps[i] for i in path))


def check(f, reference, paths, points, dtype, ulps):
    args = np.array(points, dtype).T.copy()
    limits = np.finfo(dtype)
    exact = [[find_exactly(reference, p, path) for p in args.T.tolist()] for path in paths]
    with np.errstate(over="ignore"):
        expected = np.array(exact).astype(dtype)
    for actual in differentiate(f, paths, *args):
        is_close = np.isclose(actual, expected, ulps * limits.eps, limits.tiny)
        misses = [
            (points[j], paths[i], actual[i][j], exact[i][j]) for i, j in np.argwhere(~is_close)
        ]
        assert not misses


def get_numbers(magnitudes, dtype):
    limits = np.finfo(dtype)
    held = [
        x for x in magnitudes if x == 0 or float(limits.smallest_subnormal) < x < float(limits.max)
    ]
    return sorted({*held, *(-x for x in held)})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_argument(name, dtype):
    f, reference, low, high = UNARY[name]
    points = [[x] for x in get_numbers(MAGNITUDES, dtype) if low < x < high]
    check(f, reference, [[0] * order for order in ORDERS], points, dtype, ulps=16)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", BINARY)
def test_functions_of_two_arguments(name, dtype):
    numbers = get_numbers([0, 1e-200, 1e-20, 0.5, 3, 1e10, 1e30, 1e200], dtype)
    if name == "power":
        points = itertools.product([1e-8, 0.5, 1, 3, 1e8], [-1.5, 0, 0.25, 1, 2, 3])
    else:
        points = itertools.product(numbers[2::3], [*numbers[1::2], 0])
    # On the negative x axis, the angle jumps.
    points = [(a, b) for a, b in points if name != "arctan2" or a != 0 or b > 0]
    points = [(a, b) for a, b in points if name != "hypot" or a != 0 or b != 0]
    paths = [[0], [1], [0, 0], [0, 1], [1, 1], [0, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1]]
    check(*BINARY[name], paths, points, dtype, ulps=32)


# The limits of the first three derivatives, from inside the domain.
ENDS = {
    "sqrt": {0: [INF, -INF, INF], INF: [0, 0, 0]},
    "rsqrt": {0: [-INF, INF, -INF], INF: [0, 0, 0]},
    "cbrt": {0: [INF, -INF, INF], INF: [0, 0, 0], -INF: [0, 0, 0]},
    "reciprocal": {0: [-INF, INF, -INF], INF: [0, 0, 0]},
    "power": {0: [0, 0, INF], INF: [INF, INF, 0]},
    "log1p": {-1: [INF, -INF, INF], INF: [0, 0, 0]},
    "arcsin": {1: [INF, INF, INF], -1: [INF, -INF, INF]},
    "arccos": {1: [-INF, -INF, -INF], -1: [-INF, INF, -INF]},
    "arctanh": {1: [INF, INF, INF], -1: [INF, -INF, INF]},
    "arccosh": {1: [INF, -INF, INF], INF: [0, 0, 0]},
    "sinh": {INF: [INF, INF, INF], -INF: [INF, -INF, INF]},
    "cosh": {INF: [INF, INF, INF], -INF: [-INF, INF, -INF]},
    **{name: {0: [INF, -INF, INF], INF: [0, 0, 0]} for name in ("log", "log2", "log10")},
    **{name: {INF: [INF] * 3, -INF: [0] * 3} for name in ("exp", "exp2", "expm1")},
    **{
        name: {INF: [0] * 3, -INF: [0] * 3}
        for name in ("tanh", "sigmoid", "erf", "arctan", "arcsinh")
    },
}


@pytest.mark.parametrize("name", ENDS)
def test_ends_of_the_domain(name):
    x = np.array([*ENDS[name]], np.float32)
    for actual in differentiate(UNARY[name][0], [[0] * order for order in ORDERS], x):
        assert np.transpose(actual).tolist() == [*ENDS[name].values()]


@pytest.mark.parametrize("name", ["sqrt", "log", "log2", "log10"])
def test_negative_zero_is_the_same_end(name):
    paths = [[0] * order for order in ORDERS]
    for actual in differentiate(UNARY[name][0], paths, np.float32([-0.0])):
        assert np.ravel(actual).tolist() == ENDS[name][0]


@pytest.mark.parametrize(("dtype", "end"), [("float32", 53), ("float64", 374)])
def test_the_slope_of_tanh_down_to_the_denormals(jit, dtype, end):
    x = np.concatenate([np.linspace(-22, 22, 20_001), np.linspace(22, end, 2_000), [np.nan]])
    x, limits = x.astype(dtype), np.finfo(dtype)
    expected = (np.cosh(x.astype(np.longdouble)) ** -2).astype(dtype)
    actual = jit(reverse(np.tanh, 0))(x)
    np.testing.assert_allclose(actual, expected, 16 * limits.eps, limits.smallest_subnormal)


def test_a_high_order():
    x = np.array([0.0, 0.4, 3, 7.5])
    for name in "tanh", "sinc", "arctan":
        f, reference, *_ = UNARY[name]
        with mp.workprec(200):
            expected = [float(mp.diff(reference, point, 9)) for point in x]
        actual = tz.jit(functools.reduce(reverse, [0] * 9, f))(x)
        np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-30)


@pytest.mark.parametrize("n", [0.0, 0.5, 1.0, 2.0, 3.0, -1.0])
def test_an_exponent_that_is_an_argument_has_the_slopes_of_a_constant(n):
    x, paths = np.float32([0, 1e-30, 2, 1e30]), [[0] * order for order in ORDERS]
    with np.errstate(all="ignore"):
        factors = np.cumprod([n, n - 1, n - 2])
        expected = [
            (factor * x.astype(np.float64) ** (n - k) if factor else 0 * x).astype(np.float32)
            for k, factor in enumerate(factors, 1)
        ]
    for actual in differentiate(np.power, paths, x, np.float32(n)):
        np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_remainders():
    x, y = np.array([0, 3, -3, 7.5, -7.5, 1, 2]), np.array([3, 3, 3, -2, 2, 0.1, INF])
    for dx, dy, curvature in differentiate(np.fmod, [[0], [1], [0, 1]], x, y):
        assert dx.tolist() == [1] * 7
        assert dy.tolist() == [0, -1, 1, 3, 3, -9, 0]
        assert not curvature.any()


def test_points_at_the_origin_and_at_infinity():
    x, y = np.array([0, INF, -INF, 1.5e308]), np.array([0, 2, 2, 1.5e308])
    for dx, dy in differentiate(np.hypot, [[0], [1]], x, y):
        np.testing.assert_allclose([dx, dy], [[0, 1, -1, 0.5**0.5], [0, 0, 0, 0.5**0.5]])
    x, y = np.array([-INF, INF, -INF, INF]), np.array([-INF, INF, 0, 0])
    for actual in differentiate(np.logaddexp, [[0], [1]], x, y):
        assert_same(actual, [np.array([0.5, 0.5, 0, 1]), np.array([0.5, 0.5, 1, 0])])


def test_sinc_is_accurate():
    x = np.array([0, 1e-320, 1e-9, 0.3, 1, -2, 2.5, 1e9 + 0.25, 1e300])
    with mp.workprec(100):
        expected = [float(mp.sincpi(point)) for point in x]
    np.testing.assert_allclose(tz.jit(lambda x: np.sinc(x))(x), expected, rtol=1e-15)
