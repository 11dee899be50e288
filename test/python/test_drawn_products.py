"""A few problems of each kind in drawn_products, by every route, and those that once failed."""

import numpy as np
import pytest
from drawn_products.check import MOST_WORK, check
from drawn_products.cores import Convolution, Product
from drawn_products.kinds import KINDS, draw
from drawn_products.problem import Problem
from numpy_oracle import DTYPES, sample

import tazza as tz

each_kind = pytest.mark.parametrize("kind", KINDS)
# Keeps the references quick.
MOST_NATIVE_WORK = 5e7

NAMED = {
    "a transposed store with an axis of size 1": Problem(
        Convolution(2, (17, 6), (4, 4), (1, 1), (1, 3), ((1, 1), (1, 0)), (1, 2), 96, "NCHW"),
        constant=1,
        epilogue="heads",
    ),
    "a deep sum over padded windows": Problem(
        Convolution(
            3, (43, 32), (3, 3), (4, 4), (1, 1), ((2, 2),) * 2, (1, 1), role="filter_gradient"
        )
    ),
    "a deep sum with dynamic output channels": Problem(
        Convolution(8, (1, 7, 1), (3, 3, 3), (128, 25), (1, 1, 1), ((1, 1),) * 3, (1, 1, 1)),
        dynamic=((), (0,)),
    ),
}


@pytest.mark.parametrize("route", ["tuned", "plain"])
@pytest.mark.parametrize("name", NAMED)
def test_a_named_problem(name, route):
    check(NAMED[name], route)


def check_drawn(kind, seed, route):
    problem = draw(kind, seed, min(MOST_WORK[route], MOST_NATIVE_WORK))
    print(problem)
    check(problem, route)


@each_kind
@pytest.mark.parametrize("seed", range(4))
def test_on_this_cpu(kind, seed):
    check_drawn(kind, seed, "tuned")


@each_kind
@pytest.mark.parametrize(("target", "seed"), [("x86-64", 10), ("x86-64-v2", 11), ("x86-64-v3", 12)])
def test_on_an_older_cpu(monkeypatch, kind, target, seed):
    monkeypatch.setenv("TAZZA_TARGET", target)
    check_drawn(kind, seed, "tuned")


@each_kind
def test_with_the_tiles_of_avx512(kind):
    check_drawn(kind, 15, "avx512")


@each_kind
def test_in_plain_loops(kind):
    check_drawn(kind, 20, "plain")


@each_kind
def test_on_arm(kind):
    check_drawn(kind, 30, "aarch64")


@pytest.mark.parametrize("kind", ["constants", "dynamic", "depthwise", "filter_gradient"])
def test_in_a_library(kind):
    check_drawn(kind, 40, "library")


@each_kind
def test_on_a_gpu(cuda, kind):
    check_drawn(kind, 50, "cuda")


@pytest.mark.parametrize("dtype", [dtype.name for dtype in DTYPES])
def test_each_dtype(dtype):
    check(Problem(Product("mk,kn->mn", (70, 19, 67)), dtype, "normal"))
    if dtype != "bool":
        core = Convolution(2, (9,), (3,), (5, 18), (2,), ((1, 1),), (1,), groups=2)
        check(Problem(core, dtype, "normal"))


def test_the_check_sees_a_missing_term(monkeypatch):
    monkeypatch.setattr(Product, "trace", lambda _, a, b: a[:, 1:] @ b[1:])
    with pytest.raises(AssertionError, match="elements of shape"):
        check(Problem(Product("mk,kn->mn", (50_000, 4, 4))))


@pytest.mark.parametrize("draw_terms", ["standard_normal", "random"])
@pytest.mark.parametrize(
    ("rows", "terms", "columns"),
    [(96, 64, 96), (64, 330, 80), (64, 768, 80), (48, 6000, 48), (24, 60_000, 24), (1, 320, 512)],
)
def test_the_error_is_at_most_twice_that_of_numpys_blas(rows, terms, columns, draw_terms):
    fill = getattr(np.random.default_rng(0), draw_terms)
    a, b = fill((rows, terms), np.float32), fill((terms, columns), np.float32)
    exact, weights = a.astype(np.float64) @ b.astype(np.float64), tz.constant(b)
    for product in tz.matmul(a, b), tz.jit(lambda x: x @ weights)(a):
        assert np.linalg.norm(product - exact) <= 2 * np.linalg.norm(a @ b - exact)


def test_a_sum_of_more_ones_than_float32_can_count():
    ones = np.ones((2, 2**25), np.float32)
    assert tz.matmul(ones, ones.reshape(-1, 2)).tolist() == [[2**25] * 2] * 2


@pytest.mark.parametrize("terms", [4096, 8000])
def test_few_rows_of_positive_terms_are_as_accurate(terms):
    a, b = np.abs(sample((4, terms))), np.abs(sample((terms, 512), seed=1))
    exact = a.astype(np.float64) @ b.astype(np.float64)
    assert np.linalg.norm(tz.matmul(a, b) - exact) <= 2 * np.linalg.norm(a @ b - exact)


@pytest.mark.parametrize("threads", [1, 2, 3, 7, 64])
def test_a_nan_leaves_the_bits_of_other_windows_alone(threads):
    x, filters = sample((1, 41, 41, 32)), sample((32, 3, 3, 32), seed=1)
    expected = tz.conv(x, filters, padding=1, order="NHWC")
    x[0, 3, 3, 3] = expected[0, 2:5, 2:5] = np.nan
    x[0, 40, 40, 0] = expected[0, 39:, 39:] = np.nan
    tz.set_num_threads(threads)
    try:
        np.testing.assert_array_equal(tz.conv(x, filters, padding=1, order="NHWC"), expected)
    finally:
        tz.set_num_threads(0)


def test_an_infinite_weight_rounds_other_channels_alike_whatever_it_meets():
    x, filters = sample((1, 50, 16)), sample((16, 3, 16), seed=1)
    filters[0] = 0
    filters[0, 1, 0] = np.inf
    mixed = tz.conv_transpose(x, filters, padding=1, order="NHWC")
    x[..., 0] = 1
    positive = tz.conv_transpose(x, filters, padding=1, order="NHWC")
    assert np.isposinf(positive[..., 0]).all()
    np.testing.assert_array_equal(positive[..., 1:], mixed[..., 1:])
