"""erfc, gammaln and their derivatives against mpmath, and the parts of floats against NumPy."""

import subprocess
import sys

import mpmath
import numpy as np
import pytest
from numpy_oracle import FLOATS, INTEGERS, assert_same, check, edge_values, run_numpy, sample
from scipy import special

import tazza as tz


def draw(dtype, *ranges, count=60):
    """Points whose magnitudes are spread evenly in the logarithm."""
    generator = np.random.default_rng(0)
    logarithms = (generator.uniform(*sorted(np.log(np.abs(ends))), count) for ends in ranges)
    points = [np.sign(ends[0]) * np.exp(x) for ends, x in zip(ranges, logarithms, strict=True)]
    return np.concatenate(points).astype(dtype)


def measure_ulps(actual, function, x, floor=0):
    """The largest error, in units of the last place of the exact result or of `floor`."""
    with mpmath.workprec(120):
        exact = [function(mpmath.mpf(float(point))) for point in x]
        errors = [abs(float(y) - truth) for y, truth in zip(actual, exact, strict=True)]
        scale = np.maximum(np.abs(np.array(exact, float)), floor).astype(x.dtype)
        return float(max(e / float(u) for e, u in zip(errors, np.spacing(scale), strict=True)))


def log_gamma(x):
    return mpmath.loggamma(x).real


def differentiate(function, order):
    for _ in range(order):
        function = tz.grad(lambda x, inner=function: inner(x).sum())
    return function


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_erfc(either_jit, dtype):
    x = draw(dtype, (1e-30, 0.1), (0.1, 4), (4, 28), (9, 10.2), (26, 27.3), (-1e-3, -7))
    assert measure_ulps(either_jit(tz.erfc)(x), mpmath.erfc, x) <= 4


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gammaln(either_jit, dtype):
    limits, function = np.finfo(dtype), either_jit(tz.gammaln)
    ends = float(limits.smallest_subnormal) * 2, float(limits.max) / 1000
    x = draw(dtype, ends, (0.01, 9), (0.999, 1.001), (1.999, 2.001), (6, 20), (-1e-30, -0.5))
    assert measure_ulps(function(x), log_gamma, x) <= 4
    x = draw(dtype, (-0.5, -20), (-20, -1e4))
    assert measure_ulps(function(x), log_gamma, x, floor=abs(special.gammaln(-x)) + 1) <= 4


@pytest.mark.parametrize("order", [1, 2, 3, 6, 32])
def test_the_derivatives_of_gammaln(order):
    x = draw(np.float64, (1e-6, 1e8), (0.1, 50), (1.4616, 1.4617), count=12)
    function = tz.jit(differentiate(tz.gammaln, order))
    assert measure_ulps(function(x), lambda x: mpmath.psi(order - 1, x), x) <= 4 + 2 * order
    x = np.array([-0.01, -0.3, -1.25, -2.9, -17.7])
    expected = [float(mpmath.psi(order - 1, point)) for point in x]
    np.testing.assert_allclose(function(x), expected, rtol=1e-13)


@pytest.mark.parametrize("order", [1, 2, 5])
def test_the_derivatives_of_erfc(order):
    x = np.array([-3, -0.4, 0, 1e-3, 1.1, 9, 50, np.inf])
    slopes = tz.jit(lambda x: [differentiate(f, order)(x) for f in (special.erfc, special.erf)])(x)
    np.testing.assert_array_equal(slopes[0], -slopes[1])
    expected = [float(mpmath.diff(mpmath.erfc, point, order)) for point in x[:5]]
    np.testing.assert_allclose(slopes[0][:5], expected, rtol=1e-13, atol=1e-20)


UNARY = "erf erfc expit gammaln digamma ndtr logit log_expit entr"


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8"])
def test_scipys_ufuncs_at_the_edges(either_jit, dtype):
    def apply_all(x, y):
        results = {name: getattr(special, name)(x) for name in UNARY.split()}
        return results | {"xlogy": special.xlogy(x, y), "xlog1py": special.xlog1py(x, y)}

    # SciPy's own gammaln overflows for a subnormal.
    x = np.array([v for v in edge_values(dtype) if v == 0 or not abs(float(v)) < 1e-300], dtype)
    check(either_jit, apply_all, x, x[:, None], rtol=1e-13 if "64" in dtype else 1e-6, atol=1e-37)


def test_scipy_is_not_imported():
    code = """if True:
        import sys, numpy as np, tazza as tz
        tz.jit(lambda x: np.cov(tz.gammaln(x))).lower(np.ones(3))
        assert "scipy" not in sys.modules
        from scipy.special import erfc
        assert tz.jit(erfc)(np.zeros(1)) == 1
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def assert_same_bits(actual, expected):
    assert_same(actual, expected)
    for a, b in zip(tz.tree.leaves(actual), tz.tree.leaves(expected), strict=True):
        assert (np.signbit(a) == np.signbit(b))[b == 0].all()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_parts_of_floats(either_jit, dtype):
    def take_apart(x, exponents):
        steps = np.nextafter(x, x[:, None]), np.ldexp(x, exponents[:, None])
        if dtype.name == "bfloat16":
            return steps[0]
        if dtype == np.float16:
            # Only there does NumPy give the first of two zeros.
            steps = steps[0] + 0, steps[1]
        return *steps, np.frexp(x), np.modf(x), np.spacing(x)

    x = edge_values(dtype)
    powers = [0, 1, 24, 149, 277, 1022, 1023, 1024, 1074, 1075, 2097, 2098, 2**31 - 1]
    exponents = np.array([*powers, *(-n for n in powers)], np.int32)
    assert_same_bits(either_jit(take_apart)(x, exponents), run_numpy(take_apart, x, exponents))


def test_the_parts_of_floats_have_derivatives():
    x = np.array([-2.5, 0.3, 6.0])
    slopes = tz.jvp(lambda x: [np.frexp(x)[0], *np.modf(x), np.nextafter(x, 0)], (x,), (x / x,))[1]
    np.testing.assert_array_equal(slopes, [[0.25, 2, 0.125], [1, 1, 1], [0, 0, 0], [1, 1, 1]])


def test_functions_of_integers(either_jit):
    def combine(x, y):
        return np.bitwise_count(x), np.gcd(x, y), np.lcm(x, y), np.bitwise_xor.reduce(x)

    values = [np.concatenate([edge_values(dtype), sample(9, dtype)]) for dtype in INTEGERS[::3]]
    check(either_jit, lambda *all: [combine(x, x[:, None]) for x in all], *values)
