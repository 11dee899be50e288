"""Carries and updates keep their values, and cost no more memory or kernels than they must."""

import drawn_steps
import numpy as np
import pytest

import tazza as tz


@pytest.mark.parametrize("seed", range(12))
def test_drawn_steps(either_jit, seed):
    drawn_steps.check(seed, either_jit)


@pytest.mark.parametrize("length", [1, 7, 33, 100, 20_011])
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_a_map_in_place_takes_each_element_once(either_jit, dtype, length):
    x = (np.arange(length) % 50).astype(dtype)
    found = either_jit(lambda x: tz.fori_loop(0, 3, lambda _, now: now + 1, x))(x)
    np.testing.assert_array_equal(found, x + 3)


def test_sizes_that_grow_from_step_to_step(either_jit):
    def total(x):
        return tz.fori_loop(0, len(x), lambda i, now: now + np.cumsum(x[:i])[::-1].sum(), x[0])

    x = np.arange(300)
    assert either_jit(total)(x) == sum(np.cumsum(x[:i]).sum() for i in range(300))


def test_a_loop_of_no_steps_runs_nothing_of_its_body():
    def add(x, y, count):
        return tz.fori_loop(0, count, lambda _, now: now + np.exp(x + y), x)

    specs = tz.Spec(("n",), "float64"), tz.Spec(("m",), "float64"), tz.Spec((), "int64")
    add = tz.parse(tz.jit(add).lower(*specs).text("tazza")).add
    x = np.ones(1_000_000)
    np.testing.assert_array_equal(add(x, np.ones(0), np.int64(0)), x)
    with pytest.raises(tz.InvalidValueError, match="1000000"):
        add(x, np.ones(0), np.int64(1))


def test_a_step_on_scalars_has_no_kernel():
    def smooth(x):
        return tz.scan(lambda last, now: (last * 0.5 + now,) * 2, np.float64(0), x)[1]

    text = tz.jit(smooth).lower(np.ones(100)).text("dispatches")
    assert "tazza.dispatch" not in text[text.index("scf.for") :]


def test_the_steps_of_an_unrolled_loop_share_their_kernels(either_jit):
    def fill(x):
        y = np.zeros_like(x)
        for i in range(1, 60):
            y[i] = x[i] * i + y[i - 1]
        return y

    x = np.arange(60 * 20.0).reshape(60, 20)
    np.testing.assert_array_equal(either_jit(fill)(x), fill(x))
    assert tz.jit(fill).lower(x).text("dispatches").count("tazza.kernel ") < 8


def test_an_empty_window_at_the_end_of_an_axis(either_jit):
    def assign(whole, part):
        whole[1:, 1:] = part

    whole = np.ones((1, 1))
    either_jit(assign)(whole, np.zeros((0, 1)))
    assert whole.tolist() == [[1]]
