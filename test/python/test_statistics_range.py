"""Statistics and normalizations of data whose squares, or whose sums, are out of range."""

import numpy as np
import pytest

import tazza as tz

PATTERN = np.array([1, -1, 1.5, 0, 1.25, 1.5])
# Powers of two, so that the results are those for the pattern itself, scaled.
SCALES = {
    "float32": [-140, -100, -70, 0, 63, 100, 127],
    "float64": [-1060, -600, 0, 511, 600, 1023],
}
DTYPES = pytest.mark.parametrize("dtype", SCALES)


def scale_rows(values, dtype, degree=1):
    """A row for each scale."""
    with np.errstate(over="ignore"):
        return np.ldexp(values, degree * np.array(SCALES[dtype])[:, None]).astype(dtype)


def assert_close(actual, expected, dtype):
    limits = np.finfo(dtype)
    np.testing.assert_allclose(actual, expected, 16 * limits.eps, 2 * limits.smallest_subnormal)


STATISTICS = [
    (np.var, 2),
    (np.nanvar, 2),
    (np.std, 1),
    (np.nanstd, 1),
    (np.linalg.norm, 1),
    (lambda x, **options: np.linalg.norm(x, 3, **options), 1),
]


@DTYPES
def test_statistics(either_jit, dtype):
    results = either_jit(lambda x: [f(x, axis=1, keepdims=True) for f, _ in STATISTICS])
    for actual, (f, degree) in zip(results(scale_rows(PATTERN, dtype)), STATISTICS, strict=True):
        assert_close(actual, scale_rows(f(PATTERN), dtype, degree), dtype)


def test_float16_has_room_for_its_squares():
    x = np.float16([3000, 4000])
    assert tz.jit(lambda x: (np.linalg.norm(x), x.std()))(x) == (5000, 500)


@DTYPES
def test_gradients_of_statistics(dtype):
    centered = PATTERN - PATTERN.mean()
    # Here the norm is a normal number.
    x = scale_rows(PATTERN, dtype)[1:-1]
    for f, slopes, degree in (
        (np.var, centered / 3, 1),
        (np.nanvar, centered / 3, 1),
        (lambda x, axis: tz.channel_moments(x.T)[1], centered / 3, 1),
        (np.std, centered / 6 / PATTERN.std(), 0),
        (np.nanstd, centered / 6 / PATTERN.std(), 0),
        (np.linalg.norm, PATTERN / np.linalg.norm(PATTERN), 0),
    ):
        gradient = tz.grad(lambda x, f=f: f(x, axis=1).sum())(x)
        assert_close(gradient, scale_rows(slopes, dtype, degree)[1:-1], dtype)


def test_lengths_are_flat_at_zero():
    def lengths(x):
        return np.linalg.norm(x) + np.linalg.norm(x, 3) + (x + 1e30).std() + (x + 1e30).var()

    assert tz.grad(lengths)(np.zeros(3, np.float32)).tolist() == [0, 0, 0]


@DTYPES
def test_batch_norm(either_jit, dtype):
    def normalize(x, dy):
        ones = np.ones_like(x[0])
        y, pullback = tz.vjp(lambda x: tz.batch_norm(x, ones, 0 * ones, epsilon=0), x)
        return y, *pullback(dy)

    x, dy = scale_rows(PATTERN, dtype).T, np.array([3.0, 1, -2, 0.5, 0, 1])
    y, dx = either_jit(normalize)(x, np.broadcast_to(dy[:, None], x.shape).astype(dtype))
    expected = (PATTERN - PATTERN.mean()) / PATTERN.std()
    assert_close(y.T, scale_rows(expected, dtype, 0), dtype)
    slopes = (dy - dy.mean() - expected * (dy * expected).mean()) / PATTERN.std()
    np.testing.assert_allclose(dx.T[1:-1], scale_rows(slopes, dtype, -1)[1:-1], rtol=1e-5)


@DTYPES
def test_epsilon_counts_at_every_scale(dtype):
    limits = np.finfo(dtype)
    x = np.stack([PATTERN * 2.0**-100, np.full(6, limits.max), np.zeros(6)], 1).astype(dtype)
    y = tz.batch_norm(x, np.ones(3, dtype), np.zeros(3, dtype), epsilon=0.25)
    assert_close(y.T, [(PATTERN - PATTERN.mean()) * 2.0**-99, [0] * 6, [0] * 6], dtype)


def test_a_mean_of_whole_numbers_is_rounded_once(either_jit):
    x = np.array([[4.0], [2], [1], [-2], [-1]])
    mean, _ = either_jit(lambda x: tz.channel_moments(x, order="NHWC"))(x)
    assert mean.tolist() == [0.8]
