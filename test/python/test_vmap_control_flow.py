"""Branches, loops, custom rules and debugging under `tz.vmap`."""

import gpu_harness
import numpy as np
import pytest
from batching_oracle import assert_same, check_like_loop, count_loops

import tazza as tz

_random = np.random.default_rng(2)
X = _random.normal(size=(4, 3))
W = _random.normal(size=(3, 3))
TABLE = np.array([10.0, 20.0, 30.0])


def root(x):
    return tz.cond(x > 0, np.sqrt, np.zeros_like, x)


# Branches


def test_a_branch_that_a_row_does_not_take_leaves_no_nan(jit):
    gradient = jit(tz.grad(lambda x: tz.vmap(root)(x).sum()))
    assert gradient(np.array([0.0, 4.0, -1.0])).tolist() == [0, 0.25, 0]
    assert jit(tz.vmap(tz.grad(root)))(np.array([0.0, 4.0, -1.0])).tolist() == [0, 0.25, 0]


def test_light_branches_are_one_kernel():
    assert tz.vmap(root).lower(X[0]).kernel_count == 1


LIGHT = lambda x, w: np.log(x.sum() * w[0, 0] ** 2) * x  # noqa: E731
HEAVY = lambda x, w: np.log(x.sum() * w * w) @ x  # noqa: E731
OTHER = lambda x, w: np.sqrt(-x.sum() * w * w) @ x  # noqa: E731


@pytest.mark.parametrize("rows", [X, abs(X), -abs(X)], ids=["some", "all", "none"])
@pytest.mark.parametrize(
    "branches",
    [
        (lambda x, w: np.log(x.sum()) * w[0], lambda x, w: x),
        (HEAVY, lambda x, w: x),
        (LIGHT, OTHER),
        (HEAVY, OTHER),
    ],
)
def test_shared_values_get_no_nan_either(rows, branches):
    f = lambda x, w: tz.cond(x.sum() > 0, *branches, x, w)  # noqa: E731
    check_like_loop(lambda g: tz.jit(g, optimize=False), f, rows, W, in_axes=(0, None))


def test_only_rows_that_take_a_branch_make_its_checks(either_jit):
    def look_up(i, table, shared):
        return tz.cond(i < 3, lambda: table[i] + table[shared], lambda: table[0] * 0)

    f = either_jit(tz.vmap(look_up, (0, None, None)))
    assert f(np.array([7, 1, 99]), TABLE, np.int64(0)).tolist() == [0, 30, 0]
    assert f(np.array([7, 8, 99]), TABLE, np.int64(5)).tolist() == [0, 0, 0]
    assert f(np.array([], np.int64), TABLE, np.int64(0)).tolist() == []
    with pytest.raises(IndexError, match="index -4 "):
        f(np.array([7, -4, 1]), TABLE, np.int64(0))


def test_nested_branches(either_jit):
    def f(x, w):
        inner = lambda: tz.cond(x[1] > 0, lambda: w @ x, lambda: np.sqrt(x[0]) * x)  # noqa: E731
        return tz.cond(x[0] > 0, inner, lambda: tz.cond(w[0, 0] > 0, lambda: w[1], lambda: x))

    signs = np.array([[1, 1, 1], [1, -1, 1], [-1, 1, 1], [-1, -1, 1]])
    check_like_loop(either_jit, f, abs(X) * signs, W, in_axes=(0, None))


# Loops


def climb(x, step):
    return tz.while_loop(lambda x: x < 5, lambda x: x + step, x)


def test_nested_batches_of_a_while_loop(jit):
    table = tz.vmap(tz.vmap(climb, (None, 0)), (0, None))
    assert jit(table)(np.array([0, 7]), np.array([1, 3])).tolist() == [[5, 6], [7, 7]]


def test_rows_that_are_done_make_no_checks(either_jit):
    def add_rest(start, table):
        step = lambda s: (s[0] + 1, s[1] + table[s[0]])  # noqa: E731
        return tz.while_loop(lambda s: s[0] < 3, step, (start, table[0] * 0))[1]

    f = either_jit(tz.vmap(add_rest, (0, None)))
    assert f(np.array([2, 0, 9]), TABLE).tolist() == [30, 60, 0]
    assert f(np.array([], np.int64), TABLE).tolist() == []


def test_an_idle_row_does_not_loop_for_ever():
    f = tz.vmap(lambda step: tz.cond(step > 0, lambda: climb(step * 0, step), lambda: step))
    assert f(np.array([0, 2, -1])).tolist() == [0, 6, -1]


def test_forward_mode_through_rows_that_end_apart():
    halve = tz.vmap(lambda x: tz.while_loop(lambda x: x > 1, lambda x: np.sqrt(x - 1), x))
    x = np.array([0.0, 1.25, 5.0])
    assert_same(
        tz.jvp(halve, (x,), (np.ones(3),)), (np.array([0, 0.5, 1]), np.array([1, 1, 1 / 8]))
    )


def test_a_shared_condition_keeps_its_counter_shared():
    def f(x):
        return tz.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] * x), (0, np.ones(3)))

    count, power = tz.vmap(f, out_axes=(None, 0))(X)
    assert count == 3
    assert_same(power, X**3)


@pytest.mark.parametrize(
    "in_axes", [(0, 0, None), (None, 0, None), (0, None, None), (None, None, 0)]
)
def test_scan(in_axes):
    def f(start, xs, w):
        def step(carry, x):
            # The second carry comes to vary only by way of the first.
            return (np.tanh(w @ carry[0] + x), carry[0]), (carry[1].sum(), x * 2)

        return tz.scan(step, (start, np.ones(3)), xs, reverse=True)

    batches = X, _random.normal(size=(4, 5, 3)), _random.normal(size=(4, 3, 3))
    args = [x[0] if axis is None else x for x, axis in zip(batches, in_axes, strict=True)]
    check_like_loop(tz.jit, f, *args, in_axes=in_axes)


@pytest.mark.parametrize(
    "step", [lambda i, c, x, w: np.sqrt(c * c + w[0]) * x, lambda i, c, x, w: w @ c * x[i]]
)
def test_each_row_has_its_own_number_of_steps(either_jit, step):
    def f(x, low, high, w):
        return tz.fori_loop(low, high, lambda i, c: step(i, c, x, w), x)

    args = X, np.array([0, 2, 3, 7]), np.array([3, 3, 3, 1]), abs(W)
    check_like_loop(either_jit, f, *args, in_axes=(0, 0, 0, None))
    assert count_loops(tz.vmap(f, (0, 0, 0, None)), *args) == 1


def test_gradients_of_rows_with_their_own_number_of_steps():
    power = lambda x, n: tz.fori_loop(0, n, lambda _, y: y * x, x / x)  # noqa: E731
    x, n = np.array([2.0, 3.0, 4.0]), np.array([3, 0, 2])
    assert_same(tz.vmap(tz.grad(power))(x, n), n * x ** (n - 1.0))


# Rules of one's own


@tz.custom_vjp
def doubled(x, w):
    return 2 * x * w


doubled.defvjp(
    lambda x, w: (doubled(x, w), (x, w)), lambda kept, g: (3 * g * kept[1], 5 * g * kept[0])
)


@tz.custom_jvp
def tripled(x, w):
    return 2 * x * w


tripled.defjvp(lambda p, t: (tripled(*p), 3 * t[0] * p[1] + 5 * t[1] * p[0]))


@pytest.mark.parametrize("f", [doubled, tripled])
def test_a_custom_rule_holds_on_both_sides(f):
    x, w = X[:, 0], np.float64(1)
    outside = tz.grad(lambda x, w: tz.vmap(f, (0, None))(x, w).sum(), (0, 1))(x, w)
    assert_same(outside, (np.full(4, 3.0), 5 * x.sum()))
    assert_same(tz.vmap(tz.grad(f, (0, 1)), (0, None))(x, w), (np.full(4, 3.0), 5 * x))


def test_a_rule_does_not_run_for_an_idle_row():
    decayed = tz.custom_vjp(lambda w, x: w * x)
    decayed.defvjp(lambda w, x: (w * x, (w, x)), lambda kept, g: (g * kept[1] + kept[0], None))

    def loss(w, xs):
        return tz.vmap(lambda x: tz.cond(x > 0, lambda: decayed(w, x), lambda: x))(xs).sum()

    assert tz.grad(loss)(np.float64(10), np.array([1.0, -1, 2])) == 11 + 12


def test_a_checkpoint_on_both_sides(either_jit):
    f = tz.checkpoint(lambda x, w: np.tanh(w @ x).sum())
    check_like_loop(either_jit, f, X, W, in_axes=(0, None))
    check_like_loop(either_jit, tz.grad(f, 1), X, W, in_axes=(0, None), has_gradient=False)


# Debugging


def test_only_rows_that_take_a_branch_print(capfd):
    def f(i):
        tz.debug.print("start")
        tz.cond(i % 2 == 1, lambda: tz.debug.print("odd {}", i), lambda: None)
        return tz.while_loop(lambda n: n < 2, lambda n: (tz.debug.print("at {}", n), n + 1)[1], i)

    tz.vmap(f)(np.array([0, 1, 2, 3]))
    assert capfd.readouterr().out.split("\n")[:-1] == [
        "start",
        "odd 1",
        "odd 3",
        "at 0",
        "at 1",
        "at 1",
    ]


def test_a_check_fails_if_any_row_does():
    def f(x):
        tz.check(x > 0, "needs a positive number")
        return np.log(x)

    assert_same(tz.vmap(f)(TABLE), np.log(TABLE))
    with pytest.raises(ValueError, match="needs a positive number"):
        tz.vmap(f)(TABLE - 20)


def test_on_a_gpu(cuda):
    f = tz.vmap(lambda x, w: (tz.cond(x.sum() > 0, HEAVY, OTHER, x, w), climb(x[0], 1)), (0, None))
    assert_same(gpu_harness.run(tz.jit(f, device=cuda), X, W), f(X, W))
