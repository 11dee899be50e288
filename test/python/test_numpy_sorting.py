"""NumPy's functions on sorts and scatters, at ties, special values and sizes of 0.

test_numpy_functions.py tries each with mixed kinds of operand.
"""

import numpy as np
import pytest
from numpy_oracle import assert_same, run_numpy, sample, whole_numbers

import tazza as tz

METHODS = """inverted_cdf closest_observation lower higher nearest linear midpoint
    averaged_inverted_cdf interpolated_inverted_cdf hazen weibull median_unbiased normal_unbiased"""
SPECIAL = np.array([3, np.nan, -0.0, 1, np.inf, 3, 0, np.nan, -np.inf, 1, 2.5, 3])


def compare(function, *calls, rtol=0.0):
    """With the sizes of the first call compiled in, and with later ones left to run time."""
    compiled = tz.jit(function, optimize=False)
    for arguments in calls:
        assert_same(compiled(*arguments), run_numpy(function, *arguments), rtol=rtol)


def test_every_method_of_quantiles():
    def quantiles(x, q):
        return [np.quantile(x, q, 0, method=method) for method in METHODS.split()]

    q = np.array([0, 0.01, 0.125, 0.25, 0.3, 0.5, 0.625, 0.75, 0.99, 1])
    compare(quantiles, *((sample((n, 2), "f8"), q) for n in (8, 5, 4, 2, 1)), rtol=1e-14)


def test_quantiles_spread_nan_or_skip_it():
    def quantiles(x):
        return (
            np.median(x, (0, 2)),
            np.nanmedian(x),
            np.nanmedian(x, 2, keepdims=True),
            np.percentile(x, [[10], [60]], 1, keepdims=True),
            np.nanquantile(x, [0.2, 1], -1, method="hazen"),
        )

    x = sample((2, 3, 6), "f8")
    x[0, 1] = x[1, 1, :2] = x[1, 2, 5] = np.nan
    compare(quantiles, (x,), (x[..., 1:],), rtol=1e-14)


def test_the_median_of_a_selection_that_may_be_empty():
    x = np.array([5.0, 1e308, 2, 1.5e308, 1.7e308])
    compare(lambda x, low: np.median(x[x > low]), (x, 0.0), (x, 6.0), (x, np.inf))


def test_weighted_quantiles():
    def quantiles(x, weights):
        options = {"q": [0, 0.25, 0.5, 1], "axis": 1, "method": "inverted_cdf"}
        return np.quantile(x, weights=weights[0], **options), np.nanquantile(
            x, weights=weights, **options
        )

    x, weights = sample((3, 8), "f8"), whole_numbers((3, 8), "f8")
    x[1, 2] = np.nan
    compare(quantiles, (x, weights))


def test_distinct_elements_and_rows():
    def distinct(x, rows):
        return (
            np.unique(x, True, True, True),
            np.unique(x, equal_nan=False),
            np.unique(x[x > 9], return_counts=True),
            np.unique(rows, True, True, True, axis=0),
            np.lexsort(rows.T),
        )

    rows = whole_numbers((40, 6), "int8") // 3
    compare(distinct, (SPECIAL, rows), (SPECIAL[:4], rows[:9, :2]), (SPECIAL[:0], rows[:0]))


def test_sets_large_enough_to_be_searched():
    def sets(x, y):
        return (
            np.isin(x, y),
            np.isin(x, y[y > 99], invert=True),
            np.intersect1d(x, y, return_indices=True),
        )

    x = np.arange(50.0) % 23
    compare(sets, (x, x[::2] * 2), (np.append(x, np.nan), np.append(x[:20] - 3, np.nan)))


def test_sets_of_integers_near_each_other_or_far_apart():
    isin = tz.jit(lambda x, y: np.isin(x, y), dynamic=True, optimize=False)
    near = 2**60 + np.arange(40), 2**60 + np.arange(4, 60, 2, np.uint64)
    far = np.append(near[0], [-1, -(2**63)]), np.append(near[1], ~np.zeros(1, np.uint64))
    narrow = np.arange(-128, 128, 3, "int8"), np.arange(-128, 128, 2, "int8")
    for x, y in near, near[::-1], far, far[::-1], narrow, (near[0], near[1][:0]):
        # NumPy itself may compare these as floats.
        assert isin(x, y).tolist() == [number in y.tolist() for number in x.tolist()]


def test_sizes_that_depend_on_data_may_be_zero_or_unequal():
    def use(x, low):
        y = x.copy()
        np.put(y, [0, 2, 1], x[x > low])
        return y, np.array_equal(x[x > low], x), np.array_equal(np.unique(x), x[x > low])

    compare(use, *((np.array([1.0, 2, 3]), low) for low in (0.0, 1.0, 9.0)))


def test_estimated_bins():
    def histograms(x):
        names = "auto", "doane", "fd", "rice", "scott", "sqrt", "sturges"
        edges = [np.histogram_bin_edges(x, name) for name in names]
        return edges, np.histogram(x, "auto", (0, 2))

    x = sample(300, "f8") ** 3
    compare(histograms, *((data,) for data in (x, x[:3], x[:0], np.ones(9))), rtol=1e-12)
    compare(histograms, ((x * 2).astype("int8"),), rtol=1e-12)


def test_long_reductions_and_segments():
    def reduce(x, starts):
        whole = [f.reduce(x, None) for f in (np.bitwise_and, np.bitwise_xor)]
        return whole, [f.reduceat(y, starts, 1) for f in (np.add, np.minimum) for y in (x, x > 0)]

    x = sample((2, 700), "int32") | 5
    compare(reduce, (x, np.array([0, 300, 20, 20])), (x[:, :513], np.array([512, 3])))
    slopes = tz.grad(lambda x: np.maximum.reduceat(x, [0, 50]).sum())(np.arange(100.0) // 2)
    assert np.flatnonzero(slopes == 0.5).tolist() == [48, 49, 98, 99]


def test_interpolation_at_knots_ends_and_infinities():
    knots, heights = np.array([0.0, 1, 2.5, 3, 4]), np.array([1, np.inf, np.inf, 2, -1])
    x = np.append(SPECIAL, [0.5, 2, 2.75, 3.5, 4])
    compare(
        lambda x, xp, fp: (np.interp(x, xp, fp), np.interp(x, xp, fp, -7, 7)),
        *((x, knots[start:], heights[start:]) for start in (0, 2, 4)),
    )


def test_histograms_put_edges_where_numpy_does():
    def histograms(x):
        return (
            np.histogram(x, 10),
            np.histogram(x, 7, (0.1, 0.8), weights=x),
            np.histogram(x, [0, 0.3, 0.3, 1], density=True),
            np.histogram2d(x, x[::-1], (3, 2), density=False),
        )

    tenths = np.arange(11) / 10
    compare(
        histograms, (tenths,), (tenths.astype("f4"),), (np.full(3, 0.5),), (tenths[:0],), rtol=1e-6
    )


def test_segments_that_are_empty_or_overlap():
    def reduce(x, starts):
        return [f.reduceat(x, starts, 1) for f in (np.add, np.maximum, np.subtract)]

    x = whole_numbers((2, 8), "int32")
    compare(reduce, *((x, np.array(starts, int)) for starts in ([0, 4, 1, 5, 5, 7], [3, 0], [])))


def test_methods_write_to_their_array():
    def update(x):
        y, z = x.copy(), x.copy()
        y.sort(0)
        z.partition([0, 1, 2])
        z.put([7, -9], [8.0], mode="wrap")
        np.put_along_axis(y, x.argsort()[:, :2], -1, 1)
        return y, z, x.cumprod(1), y[:, 0].argpartition(0)[:0]

    compare(update, (sample((3, 4)),))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: np.quantile(x, x[0]), ValueError, "between 0 and 1"),
        (lambda x: np.percentile(x, 101), ValueError, "between 0 and 100"),
        (lambda x: np.quantile(x[x > 9], 0.5, weights=x), ValueError, "inverted_cdf"),
        (lambda x: np.quantile(x[x > 9], 0.5), ValueError, "at least 1 element, not 0"),
        (lambda x: np.digitize(1, x), ValueError, "only rise or only fall"),
        (lambda x: np.histogram(x / 0), ValueError, "must be finite"),
        (lambda x: np.histogram(x, "best"), ValueError, "auto, doane"),
        (lambda x: np.histogram(x[None], weights=x[:, None]), ValueError, "3 weights"),
        (lambda x: np.subtract.reduce(x[x > 9]), ValueError, "1 element or more, not 0"),
        (lambda x: np.interp(1, x, x[1:]), ValueError, "2 values for the 3"),
        (lambda x: np.add.reduceat(x, x.astype(int)), IndexError, "index 3 is outside 0 to 2"),
        (lambda x: np.searchsorted(x, 1, sorter=[0, 1, 3]), ValueError, "sorter holds 3"),
        (lambda x: np.put(x.copy(), 3, 0), IndexError, "index 3"),
        (lambda x: np.partition(x, 0.5), TypeError, "integers"),
        (lambda x: np.cumulative_sum(x[None]), ValueError, "needs an axis"),
    ],
)
def test_bad_arguments_are_named(function, error, message):
    with pytest.raises(error, match=message):
        tz.jit(function, optimize=False)(np.array([2.0, 3, 1]))
