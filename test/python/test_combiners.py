"""Scatters and scans that add, multiply, or take extremes, and their derivatives."""

import numpy as np
import pytest
from numpy_oracle import assert_same, compile_for_any_sizes, run_numpy, sample, whole_numbers

import tazza as tz

UFUNCS = [np.add, np.multiply, np.maximum, np.minimum]


def scatter(ufunc, x, indices, terms):
    x = x.copy()
    ufunc.at(x, indices, terms)
    return x


def scatter_each_way(x, indices, terms):
    return [scatter(ufunc, x, indices, terms) for ufunc in UFUNCS]


def scan_each_way(x):
    return [f.accumulate(x, axis, x.dtype) for f in UFUNCS[1:] for axis in range(x.ndim)]


def test_repeated_positions_combine(everywhere):
    results = everywhere(scatter_each_way)(
        np.full(3, 2.0), np.array([0, 0, 2]), np.array([3.0, 5, 1])
    )
    assert [y.tolist() for y in results] == [[10, 2, 3], [30, 2, 2], [5, 2, 2], [2, 2, 1]]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32"])
def test_scatters_of_rows(everywhere, dtype):
    draw = whole_numbers if dtype.startswith("float") else sample
    x, terms = draw((5, 11), dtype), draw((9, 11), dtype, seed=1)
    if dtype.startswith("float"):
        x[0, 0] = terms[1, 1] = np.nan
    arguments = x, whole_numbers(9, int) - 2, terms
    assert_same(everywhere(scatter_each_way)(*arguments), run_numpy(scatter_each_way, *arguments))


def test_scattered_extremes_of_zeros_and_nan(everywhere):
    x, terms = np.array([0, -0.0, np.nan, 1, -np.inf]), np.array([-0.0, 0, 1, np.nan, -3])
    greatest, least = everywhere(scatter_each_way)(x, np.arange(5), terms)[2:]
    assert_same(greatest, np.array([0, 0, np.nan, np.nan, -3]))
    assert_same(least, np.array([0, 0, np.nan, np.nan, -np.inf]))
    assert np.signbit([greatest[:2], least[:2]]).tolist() == [[False] * 2, [True] * 2]


@pytest.mark.parametrize("width", [(), (20,)])
def test_threads_share_a_scatter_by_its_terms_or_its_rows(width, set_threads):
    def scatters(x, indices, terms):
        assigned = x.copy()
        assigned[indices] = terms
        return assigned, scatter(np.add, x, indices, terms), scatter(np.maximum, x, indices, terms)

    compiled, generator = tz.jit(scatters, dynamic=True), np.random.default_rng(0)
    for size in (7, 3000) if width else (7, 600_000):
        indices = generator.integers(0, size, 100_003 // np.prod(width, dtype=int))
        arguments = sample((size, *width), "f8"), indices, sample((indices.size, *width), "f8")
        for count in 1, 5:
            set_threads(count)
            assert_same(compiled(*arguments), scatters(*arguments))


@pytest.mark.parametrize("size", [4, 100_000])
def test_float32_terms_are_summed_in_float64(size):
    x, indices = np.full(size, -0.0, np.float32), np.array([2, 0, 2, 2])
    terms = np.array([2**25, -0.0, 1, -(2**25)], np.float32)
    y = tz.jit(lambda *arguments: scatter(np.add, *arguments))(x, indices, terms)
    assert (y[2], np.count_nonzero(y), np.signbit(y).sum()) == (1, 1, size - 1)


@pytest.mark.parametrize("dtype", ["int8", "uint32", "float32"])
def test_scans_along_either_axis(everywhere, dtype):
    x = sample((37, 70), dtype)
    if dtype == "float32":
        x[20, 30] = np.nan
    assert_same(everywhere(scan_each_way)(x), run_numpy(scan_each_way, x))


def test_long_scans_have_numpys_bits(set_threads):
    compiled = compile_for_any_sizes(scan_each_way, np.zeros(1))
    set_threads(4)
    for length in 0, 1, 200_003:
        x = 1 + sample(length, "f8") / 1000
        assert_same([*compiled(x)], scan_each_way(x))


def test_a_product_overflows_only_where_a_result_does(everywhere):
    x = np.arange(3000, dtype=np.float32)
    assert not everywhere(np.cumprod)(x).any()


def test_derivatives_of_scans_at_zeros_and_ties(everywhere):
    def derivatives(x, ties):
        products = tz.grad(lambda x: np.cumprod(x).sum())
        return (
            products(x),
            tz.jvp(np.cumprod, (x,), (np.ones(4),))[1],
            tz.grad(lambda x: products(x)[1])(x),
            tz.grad(lambda x: np.maximum.accumulate(x) @ np.array([1.0, 2, 4, 8]))(ties),
            tz.jvp(np.minimum.accumulate, (-ties,), (np.array([1.0, 2, 4, 8]),))[1],
        )

    results = everywhere(derivatives)(np.array([2.0, 0, 3, 0]), np.array([3.0, 1, 3, 5]))
    expected = [[1, 8, 0, 0], [1, 2, 6, 0], [4, 0, 2, 6], [5, 0, 2, 8], [1, 1, 2.5, 8]]
    assert [result.tolist() for result in results] == expected


def test_derivatives_of_scatters_at_zeros_and_ties(everywhere):
    indices, weights = np.array([0, 2, 0, 0, 2]), np.array([1.0, 10, 100])

    def derivatives(x, terms):
        results = []
        for ufunc in UFUNCS[:3]:

            def weigh(x, terms, ufunc=ufunc):
                return scatter(ufunc, x, indices, terms) @ weights

            total = tz.jvp(weigh, (x, terms), (np.ones(3), np.ones(5)))[1]
            results.append([*tz.grad(weigh, (0, 1))(x, terms), total])
        return results

    results = everywhere(derivatives)(np.array([2.0, 7, 4]), np.array([3.0, 4, 0, 3, 1]))
    assert [[part.tolist() for part in result] for result in results] == [
        [[1, 10, 100], [1, 100, 1, 1, 100], 314],
        [[0, 10, 400], [0, 400, 18, 0, 1600], 2428],
        [[0, 10, 50], [0.5, 50, 0, 0.5, 0], 111],
    ]
