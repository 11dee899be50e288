"""Coins, categories, shuffles and array-valued parameters, against docs/numerics.md."""

import numpy as np
import pytest
from numpy_oracle import assert_same
from scipy import special, stats

import tazza as tz

STREAM = {"seed": 11, "stream": 5, "offset": 3}


def get_fractions(shape):
    return tz.uniform_fill(shape, dtype="float64", **STREAM)


@pytest.mark.parametrize(
    ("fill", "dtype", "firsts", "seconds"),
    [
        (tz.uniform_fill, "float32", [0, -3e38, 2, 0], [1, 3e38, 2, 1e-41]),
        (tz.uniform_fill, "float16", [0, -2, 2, 0], [1, 3, 2, 1e-6]),
        (tz.uniform_int_fill, "int32", [0, -5, 7, -(2**31)], [9, 3 * 2**29, 7, 2**31 - 1]),
        (tz.uniform_int_fill, "int64", [0, -5, 7, -(2**63)], [9, 2**40, 7, 2**63 - 1]),
        (tz.gaussian_fill, "float32", [0, -4, 2, 1e9], [1, 3, 0, 1e-3]),
    ],
)
def test_arrays_draw_what_their_elements_would(either_jit, fill, dtype, firsts, seconds):
    draw = either_jit(lambda a, b: fill((50, 4), a, b, dtype=dtype, **STREAM))
    firsts, seconds = np.array(firsts, dtype), np.array(seconds, dtype)
    columns = [draw(a, b)[:, i] for i, (a, b) in enumerate(zip(firsts, seconds, strict=True))]
    assert_same(draw(firsts, seconds), np.stack(columns, 1))


def test_derivatives_reach_each_parameter():
    mean, std, weights = np.float32([[1], [2]]), np.float32([1, 2, 3]), np.float32([1, 10, 100])
    loss = tz.grad(lambda *p: (tz.gaussian_fill((2, 3), *p, seed=1) * weights).sum(), (0, 1))
    noise = tz.gaussian_fill((2, 3), seed=1)
    assert_same(loss(mean, std), (np.float32([[111], [111]]), noise.sum(0) * weights), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_bernoulli_formula(either_jit, dtype):
    u = get_fractions((4, 100))
    # The leading bits cannot decide those that are near.
    p = np.stack([u[0], np.nextafter(u[1], 1), u[2, ::-1], u[3].round()]).astype(dtype)
    draw = either_jit(lambda p: tz.bernoulli_fill(u.shape, p, **STREAM))
    assert_same(draw(p), u < p)
    assert_same(draw(p[2, 0]), u < p[2, 0])


@pytest.mark.parametrize(
    ("shape", "rows"), [((), ()), ((300,), ()), ((5,), (5,)), ((40, 3, 5), (1, 5))]
)
@pytest.mark.parametrize("count", [11, 37])
def test_categorical_formula(either_jit, shape, rows, count):
    logits = np.random.default_rng(0).normal(1000, 2, (*rows, count)).astype(np.float32)
    logits[..., [0, 7, 8, -1]] = -np.inf
    edges = special.softmax(logits.astype(np.float64), -1).cumsum(-1)
    expected = np.asarray((edges <= get_fractions(shape)[..., None]).sum(-1))
    draw = either_jit(lambda x: tz.categorical_fill(shape, x, axis=0, **STREAM))
    assert_same(draw(np.moveaxis(logits, -1, 0)), expected)


@pytest.mark.parametrize("shape", [(0,), (1,), (3, 50), (2, 0)])
def test_permutation_formula(either_jit, shape):
    leading = tz.uniform_int_fill(shape, 0, 2**32 - 1, dtype="uint32", **STREAM)
    draw = either_jit(lambda x: tz.permutation_fill(x.shape, dtype="int16", **STREAM))
    assert_same(draw(np.zeros(shape)), np.argsort(leading).astype(np.int16))


def test_each_row_of_a_batch_draws_with_its_own_parameters():
    def draw(seed, p):
        return [
            tz.bernoulli_fill((9, 20), p, seed=seed),
            tz.categorical_fill(9, p, seed=seed),
            tz.uniform_fill(20, p, 2, seed=seed),
            tz.permutation_fill(9, seed=seed),
        ]

    seeds, p = np.arange(3, dtype=np.uint64), get_fractions((3, 20))
    assert_same(tz.vmap(draw)(seeds, p), [*map(np.stack, zip(*map(draw, seeds, p), strict=True))])


def test_distributions():
    p, count = np.array([0.5, 0.3, 0.199, 0.001]), 60_000
    coins = tz.bernoulli_fill((count, 4), p, dtype="int64", seed=1).sum(0)
    assert all(
        stats.binomtest(k, count, chance).pvalue > 1e-4 for k, chance in zip(coins, p, strict=True)
    )
    categories = np.bincount(tz.categorical_fill(count, np.log(p), seed=2))
    assert stats.chisquare(categories, p * count).pvalue > 1e-4
    _, orders = np.unique(tz.permutation_fill((count, 4), seed=3), axis=0, return_counts=True)
    assert len(orders) == 24
    assert stats.chisquare(orders).pvalue > 1e-4


def test_draws_without_a_seed_are_fresh():
    draw = tz.jit(
        lambda: [tz.bernoulli_fill(99), tz.categorical_fill(99, [0, 0]), tz.permutation_fill(99)]
    )
    assert not any(map(np.array_equal, draw(), draw()))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda x: tz.uniform_fill(3, x, 1), "min <= max"),
        (lambda x: tz.uniform_int_fill(3, x.astype(int), 1), "min <= max at every element"),
        (lambda x: tz.uniform_int_fill(3, 0, x.astype(int) << 32), "does not fit in int32"),
        (lambda x: tz.gaussian_fill(3, 0, 1 - x), "neither negative nor NaN"),
        (lambda x: tz.gaussian_fill(4, x), r"\(3,\) cannot be broadcast to \(4,\)"),
        (lambda x: tz.bernoulli_fill(3, x), "probability from 0 to 1"),
        (lambda x: tz.bernoulli_fill(3, x[0] / x[0]), "probability from 0 to 1"),
        (lambda x: tz.categorical_fill(3, 1 / x), "without NaN or inf"),
        (lambda x: tz.categorical_fill(3, x - np.inf), "one above -inf"),
        (lambda x: tz.categorical_fill(3, x[:0]), "at least one category"),
        (
            lambda x: tz.categorical_fill((), x[None]),
            r"rows of shape \(1,\) cannot fill shape \(\)",
        ),
        (lambda x: tz.permutation_fill(()), "needs an axis"),
        (lambda x: tz.permutation_fill(129, dtype="int8"), "int8 cannot index 129"),
    ],
)
def test_bad_parameters(draw, message):
    with pytest.raises(tz.InvalidValueError, match=message):
        tz.jit(draw)(np.arange(3.0))
