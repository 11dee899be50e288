"""An assignment costs the elements that it writes."""

import numpy as np
import pytest
from numpy_oracle import assert_same, whole_numbers
from writes_harness import set_column

import tazza as tz


def count_bytes(function, *arguments):
    return sum(kernel.bytes for kernel in tz.profile(function, *arguments).kernels)


@pytest.mark.parametrize("order", "CF")
def test_a_row_costs_a_row(order):
    def through_views(cache, i, row):
        cache.T[::-1][1:][i] = row

    cache, row = np.zeros((4, 6), np.float32, order), np.ones(4, np.float32)
    for function in set_column, through_views:
        compiled = tz.jit(function, dynamic=True)
        assert compiled.lower(cache, 2, row).text().count("update_slice") == 1
        assert count_bytes(compiled, cache, 2, row) == 2 * row.nbytes


def look_up_afterwards(cache, i, row):
    cache[0, i] = row
    cache[1, i] += row * 2
    scores = cache[0, : i + 1] @ row + cache[1].T[:, : i + 1].sum(0)
    cache[1, i + 1] = cache[0, scores.argmax()]
    return cache[0, tz.asarray([i, 0])]


def check_afterwards(cache, i, row):
    cache.reshape(-1, 4)[i] = row
    tz.check(cache[:, i] < 100, "too large")
    return cache[:, i - 1 : i + 1].copy()


def loop_afterwards(cache, i, row):
    cache[:, i] = row
    return [tz.while_loop(lambda x: x.sum() < 50, lambda x: x * 2, y) for y in (row, cache[0, i])]


@pytest.mark.parametrize("function", [look_up_afterwards, check_afterwards, loop_afterwards])
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_row_costs_a_row_ahead_of_what_can_fail(function, dynamic):
    row, compiled = np.float32([1, 2, 3, 4]), tz.jit(function, dynamic=dynamic)
    cache = whole_numbers((2, 5000, 4))
    expected = cache.copy()
    assert_same(compiled(cache, 7, row), function(expected, 7, row))
    assert_same(cache, expected)
    assert count_bytes(compiled, cache, 7, row) < cache.nbytes // 20


def test_a_check_of_new_values_leaves_the_old_ones():
    cache = np.zeros((2, 9, 4))
    with pytest.raises(tz.InvalidValueError, match="too large"):
        tz.jit(check_afterwards)(cache, 7, np.full(4, 100.0))
    assert not cache.any()


@pytest.mark.parametrize("order", "CF")
def test_a_few_picks_in_a_view_cost_only_themselves(either_jit, order):
    def store(cache, steps, rows):
        cache[1, :, steps] = rows
        cache[0][::-1].T[steps] = 2 * rows
        np.maximum.at(cache[2].T, steps, rows)

    arguments = np.array([7, -1, 7]), whole_numbers((3, 4))
    cache, expected = (np.ones((3, 4, 500), np.float32, order) for _ in range(2))
    store(expected, *arguments)
    either_jit(store)(cache, *arguments)
    assert_same(cache, expected)
    assert count_bytes(either_jit(store), cache, *arguments) < cache[0].nbytes // 4


def test_filling_rows_is_linear():
    def fill(x):
        rows = tz.zeros((40, 64), "float32")
        for i in range(40):
            rows[i] += x * i
        return rows

    x = whole_numbers(64)
    assert_same(tz.jit(fill)(x), x * np.arange(40, dtype=np.float32)[:, None])
    assert count_bytes(fill, x) <= 5 * 40 * x.nbytes
