"""A program is a sequence of dispatches: each value is computed once, and equal kernels are one."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tazza as tz

RNG = np.random.default_rng(0)


def describe(function, *arguments, **options):
    return tz.jit(function, **options).lower(*arguments, target="x86-64").text("dispatches")


@pytest.mark.parametrize("size", [7, 200, 333, 4099, 70_001])
def test_a_mask_is_counted_and_applied_with_one_mean(jit, size):
    @jit
    def above_mean(x):
        mean = x.mean()
        return x[x > mean], mean, np.exp(x).sum()

    # Each of these is within a rounding of its mean.
    for value in (0.040973525, *RNG.random(12)):
        x = np.full(size, value, np.float32)
        selected, mean, _ = above_mean(x)
        assert_array_equal(selected, x[x > mean])


def test_an_index_is_checked_and_used_as_one_value(jit):
    def pick(x, y):
        probabilities = tz.softmax(y, -1)
        return np.take(x, np.argmax(probabilities, -1)), probabilities

    x, y = RNG.random(50, np.float32), RNG.random((9, 50), np.float32)
    picked, probabilities = jit(pick)(x, y)
    assert_array_equal(picked, x[np.argmax(probabilities, -1)])


@pytest.mark.parametrize("dynamic", [False, True])
def test_what_a_check_needs_is_not_computed_again(dynamic):
    def count_powers(function):
        return describe(function, x, y, dynamic=dynamic).count("math.exp")

    x, y = RNG.random(40, np.float32), RNG.random((9, 50), np.float32)
    alone = count_powers(lambda x, y: np.argmax(tz.softmax(y, -1), -1))
    assert count_powers(lambda x, y: np.take(x, np.argmax(tz.softmax(y, -1), -1))) == alone > 0


def test_a_late_check_leaves_early_results_unwritten(jit):
    @jit
    def total_and_pick(x):
        totals = np.cumsum(x)
        return totals, x[totals]

    out = [np.full(4, -1), np.full(4, -1)]
    with pytest.raises(tz.OutOfRangeError):
        total_and_pick(np.array([1, 1, 1, 1]), out=tuple(out))
    assert_array_equal(out, -1)
    assert_array_equal(total_and_pick(np.array([1, 0, 2, 0])), [[1, 1, 3, 3], [0, 0, 0, 0]])


def layers(x, weights):
    for w in weights:
        x = x - x.mean(-1, keepdims=True)
        x = x + np.tanh((x[:, None, :] * w).sum(-1))
    return x


def rows(x, weights):
    for w in weights:
        x = x - x.max(-1, keepdims=True)
        x = np.exp(x) / np.exp(x).sum(-1, keepdims=True) * w[0]
    return x


@pytest.mark.parametrize("model", [layers, rows])
@pytest.mark.parametrize("dynamic", [False, True])
def test_equal_layers_share_their_kernels(model, dynamic):
    x, weights = RNG.random((5, 24)), [*RNG.random((16, 24, 24)) / 24]
    texts = [describe(model, x, weights[:depth], dynamic=dynamic) for depth in (8, 16)]
    assert texts[0].count("tazza.kernel") == texts[1].count("tazza.kernel")
    assert texts[0].count("tazza.dispatch") < texts[1].count("tazza.dispatch")
    assert_allclose(tz.jit(model, dynamic=dynamic)(x, weights), model(x, weights), atol=1e-10)


def test_kernels_that_differ_in_a_sign_of_zero_or_an_order_stay_apart(jit):
    def near_twins(x, y):
        pairs = np.copysign(x, 0.0), np.copysign(y, -0.0), x[::-1] - y, y[::-1] - x
        return [np.cumsum(np.cumsum(part)) for part in pairs]

    x, y = RNG.integers(1, 9, (2, 10)).astype(np.float32)
    assert_array_equal(jit(near_twins)(x, y), near_twins(x, y))


def test_the_workspace_does_not_grow_with_depth():
    def find_offsets(depth):
        text = describe(layers, np.ones((64, 64)), [np.ones((64, 64))] * depth)
        return {*map(int, re.findall(r"memref.view %\w+\[%c(\d+)\w*\]\[\]", text))}

    assert max(find_offsets(40)) == max(find_offsets(10)) < 3 * 64 * 64 * 8


@pytest.mark.parametrize("seed", range(4))
def test_temporaries_of_any_sizes_never_overlap(seed):
    """They are arranged for a guess at their sizes, which these calls prove wrong."""

    def tangle(*inputs):
        choices = np.random.default_rng(seed)
        values = [*inputs]
        for _ in range(25):
            first, second = (values[i] for i in choices.integers(len(values), size=2))
            values.append(np.cumsum(first ^ second[-1]) >> 3)
        return sum(value[0] + value[-1] for value in values)

    compiled = tz.jit(tangle, dynamic=True)
    for sizes in (2, 300, 5000), (5000, 2, 300), (17, 16, 15):
        inputs = [RNG.integers(100, size=size) for size in sizes]
        assert compiled(*inputs) == tangle(*inputs)


def test_memory_of_sizes_from_data_is_recycled_as_they_shrink_and_grow(jit):
    def sieve(x):
        for step in range(6):
            x = np.repeat(x, x % 4) + 1 if step % 3 == 2 else np.cumsum(x[x % 5 > 0])
        return x

    compiled = jit(sieve)
    for _ in range(3):
        x = RNG.integers(100, size=500)
        assert_array_equal(compiled(x), sieve(x))
