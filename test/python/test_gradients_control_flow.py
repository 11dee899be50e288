"""Derivatives of branches, loops, updates and checkpoints."""

import math
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tazza as tz
from tazza.testing import check_grads

RNG = np.random.default_rng(0)


def draw(*shapes):
    return [RNG.standard_normal(shape) / 2 for shape in shapes]


def recurrent(xs, w, u, bias):
    def step(hidden, x):
        hidden = np.tanh(x @ w + hidden @ u.T + bias)
        return hidden, hidden * x[:, :1]

    return tz.scan(step, np.zeros_like(xs[0] @ w), xs)


def rotating(x, ys):
    """Each carry becomes active a step after the one before, and an integer steers them."""

    def step(carry, y):
        a, b, c, count = carry
        return (np.sin(x) * y, a * a, b * c + count, (3 * count + 1) % 5), c

    zeros = np.zeros_like(x)
    return tz.scan(step, (zeros, zeros, zeros + 1, 1), ys, reverse=True)


def passing_weights(x, w):
    return tz.fori_loop(0, 3, lambda _, carry: (np.sin(carry[0] @ carry[1]), carry[1]), (x, w))


def reading_rows(x, start):
    return tz.fori_loop(1, len(x), lambda i, total: np.sin(total) * x[i] + x[i - 1] * x[0], start)


def filling_rows(x, scale):
    def step(i, rows):
        rows[i] = np.sin(rows[i - 1] * scale) + rows[i]
        return rows

    return tz.fori_loop(1, len(x), step, x * x)


def filling_some_rows(x, scale):
    def fill(rows, i):
        rows[i] = np.sin(rows.T[:, i - 1] * scale)
        return rows

    def step(i, rows):
        return tz.cond(i % 3 > 0, fill, lambda rows, _: rows, rows, i)

    return tz.fori_loop(1, len(x), step, x * x)


def filling_a_table(costs):
    def fill_row(i, table):
        def fill(j, table):
            table[i, j] = costs[i, j] * np.logaddexp(table[i - 1, j], table[i, j - 1])
            return table

        return tz.fori_loop(1, costs.shape[1], fill, table)

    return tz.fori_loop(1, len(costs), fill_row, np.ones_like(costs))


def triangular(x):
    def outer(i, total):
        return np.cos(tz.fori_loop(0, i, lambda j, term: term * x[j] + 1, total) + x[:i].sum())

    return tz.fori_loop(0, len(x), outer, x[0])


def looking_up(table, start):
    tokens = np.array([[0, 3], [3, 3], [39, 1]])
    return tz.scan(lambda total, picks: (np.sin(total) * table[picks], None), start, tokens)[0]


def assigning_picks(x, scale):
    def step(rows, picks):
        rows[picks] = np.sin(rows[picks - 1] * scale)
        return rows, None

    return tz.scan(step, x * x, np.array([[1, 1, 5], [2, 6, 2], [7, 3, 30]]))[0]


def branching(x, w):
    def step(i, state):
        return tz.cond(i % 2 == 0, lambda: np.tanh(state @ w) * x[i], lambda: state * state + 1)

    return tz.fori_loop(0, len(x), step, x[0])


def looping_in_a_branch(x, y):
    def repeat():
        return tz.fori_loop(0, 3, lambda _, z: np.sin(z * y), x), y

    return [tz.cond(flag, repeat, lambda: (x * x, x * y)) for flag in (x[0] < 9, x[0] > 9)]


def drawing(x):
    return tz.fori_loop(0, 3, lambda i, y: np.sin(y * tz.uniform_fill(3, seed=i, dtype="f8")), x)


def recomputing(xs, w):
    layer = tz.checkpoint(lambda hidden, x: np.tanh(np.sin(hidden @ w) + x))
    state = tz.scan(lambda hidden, x: (layer(hidden, x), None), xs[0], xs)[0]
    return tz.checkpoint(lambda: layer(layer(state, xs[1]), state) * state)()


def descending(w, x):
    """`x` meets two products in each step."""
    gradient = tz.grad(lambda w: np.sin(x @ w).sum())
    return tz.fori_loop(0, 2, lambda _, w: w - gradient(w) / 8, w)


def assigning(x, row):
    y = np.exp(x)
    y[1, ::2] = row * y[0, 1::2]
    y[2] = y[1] * y[2]
    return y


CASES = {
    recurrent: draw((3, 2, 4), (4, 5), (5, 5), 5),
    rotating: draw(2, (5, 2)),
    passing_weights: draw(3, (3, 3)),
    reading_rows: draw((20, 16), 16),
    filling_rows: draw((9, 2), 2),
    filling_some_rows: draw((9, 2), 2),
    filling_a_table: draw((3, 4)),
    triangular: draw(4),
    looking_up: draw((40, 3), (2, 3)),
    branching: draw((4, 3), (3, 3)),
    looping_in_a_branch: draw(2, 2),
    drawing: draw(3),
    recomputing: draw((3, 2), (2, 2)),
    descending: draw((3, 3), (2, 3)),
    assigning: draw((3, 4), 2),
    assigning_picks: draw((31, 2), 2),
}


def join(f):
    """A function of one number that depends on every argument and result of `f`."""

    def along_a_line(t, *args):
        moved = [x + t * np.cos(3 * x) for x in args]
        return sum(np.sin(y).sum() for y in tz.tree.leaves(f(*moved)) if not isinstance(y, int))

    return along_a_line


def forward(f):
    return lambda t, *args: tz.jvp(lambda t: f(t, *args), (t,), (1.0,))[1]


def find_slope(f, t=0.0, step=1e-5):
    return (np.asarray(f(t + step)) - f(t - step)) / (2 * step)


# Products of dynamic sizes are slow to compile, so one case with several is enough.
@pytest.mark.parametrize(
    "f", [f for f in CASES if f not in (descending, recomputing)], ids=lambda f: f.__name__
)
def test_both_modes_on_dynamic_sizes(f):
    g = join(f)
    derive = tz.jit(lambda *args: [h(*args) for h in (g, tz.grad(g), forward(g))], dynamic=True)
    slope = find_slope(lambda t: derive(t, *CASES[f])[0])
    assert_allclose(derive(0.0, *CASES[f])[1:], slope, rtol=1e-6)


@pytest.mark.parametrize("f", CASES, ids=lambda f: f.__name__)
def test_the_second_order_in_mixtures_of_modes(f):
    firsts = tz.grad(join(f)), forward(join(f))
    seconds = tz.grad(firsts[0]), forward(firsts[0]), tz.grad(firsts[1])
    derive = tz.jit(lambda *args: [h(*args) for h in (firsts[0], *seconds)], optimize=False)
    slope = find_slope(lambda t: derive(t, *CASES[f])[0])
    assert_allclose(derive(0.0, *CASES[f])[1:], slope, rtol=1e-6)


@pytest.mark.parametrize("f", [looking_up, recomputing], ids=lambda f: f.__name__)
def test_a_gradient_on_each_pipeline(f, everywhere):
    g = tz.jit(join(f))
    found = everywhere(tz.grad(join(f)))(np.zeros(()), *CASES[f])
    assert_allclose(found, find_slope(lambda t: g(t, *CASES[f])), rtol=1e-6)


def test_each_argument_gets_its_own_gradient():
    check_grads(tz.jit(recurrent), CASES[recurrent], order=1)


def test_a_closed_over_factor():
    def outputs(a):
        return tz.scan(lambda c, x: (a * c + x,) * 2, 0.0, np.array([1.0, 2, 3]))[1]

    assert outputs(0.5).tolist() == [1, 2.5, 4.25]
    assert tz.grad(lambda a: outputs(a).sum())(0.5) == 4


def test_the_third_derivative_of_a_power_whose_exponent_is_data(either_jit):
    def power(x, count):
        return tz.fori_loop(0, count, lambda _, y: y * x, np.float64(1))

    modes = (tz.grad, tz.grad, tz.grad), (tz.grad, forward, tz.grad)
    thirds = [a(b(c(power))) for a, b, c in modes]
    derive = either_jit(lambda *args: [third(*args) for third in thirds])
    for count in 0, 1, 3, 6:
        assert derive(2.0, np.array(count)) == [math.perm(count, 3) * 2.0 ** (count - 3)] * 2


def test_a_loop_of_no_steps(either_jit):
    def loss(start, xs, w):
        carry, outputs = tz.scan(lambda c, x: (np.tanh(c @ w) + x, c), start, xs)
        return 2 * carry.sum() + outputs.sum()

    dstart, dxs, dw = either_jit(tz.grad(loss, (0, 1, 2)))(*draw(3, (0, 3), (3, 3)))
    assert (dstart.tolist(), dxs.shape, dw.tolist()) == ([2] * 3, (0, 3), [[0] * 3] * 3)


def newton_root(a):
    return tz.while_loop(lambda x: abs(x * x - a) > 1e-14, lambda x: (x + a / x) / 2, a)


def test_a_while_loop_has_forward_derivatives(either_jit):
    slope = forward(newton_root)
    assert_allclose(either_jit(lambda a: (slope(a), forward(slope)(a)))(4.0), [1 / 4, -1 / 32])


def test_a_while_loop_refuses_reverse_mode_only_where_it_is_needed():
    with pytest.raises(ValueError, match=r"while_loop.* no derivative in reverse mode.* fori_loop"):
        tz.grad(newton_root)(4.0)

    def loss(a):
        carry, roots = tz.scan(lambda c, _: (c * a, newton_root(c)), a, length=2)
        return carry, roots

    gradient, roots = tz.grad(loss, has_aux=True)(4.0)
    assert_allclose([gradient, *roots], [48, 2, 4])


def test_a_pullback_may_take_the_result_and_be_called_twice():
    def repeat(x):
        y, pullback = tz.vjp(lambda x: tz.fori_loop(0, 2, lambda _, y: y * y, x), x)
        return pullback(y)[0], pullback(2 * y)[0]

    assert tz.jit(repeat)(2.0) == (16 * 32, 2 * 16 * 32)


def test_what_is_not_taken_makes_no_nan():
    def inside(x):
        return tz.cond(x > 0, np.sqrt, np.zeros_like, x)

    def ahead(x):
        root = np.sqrt(x)
        return tz.cond(x > 0, lambda: root, lambda: 0 * x)

    def overwritten(x):
        roots = np.sqrt(x)
        roots[0] = roots[1] = 0
        return roots.sum()

    def recomputed(x):
        return np.where(x > 0, tz.checkpoint(np.sqrt)(x), 0).sum()

    x = np.array([-1.0, 0, 4])
    for f in inside, ahead:
        assert [tz.grad(f)(each) for each in x] == [0, 0, 0.25]
    for f in overwritten, recomputed, lambda x: tz.vmap(inside)(x).sum():
        assert tz.grad(f)(x).tolist() == [0, 0, 0.25]


def test_both_passes_see_the_same_unseeded_draws():
    def product(x):
        return tz.fori_loop(0, 4, lambda _, y: y * tz.uniform_fill(y.shape, dtype="f8"), x)

    def loss(x):
        y = tz.checkpoint(product)(product(x))
        return y.sum(), y

    assert_allclose(*tz.grad(loss, has_aux=True)(np.ones(5)))
    y, pullback = tz.vjp(product, np.ones(5))
    assert_allclose(pullback(np.ones(5))[0], y)


def test_a_check_in_a_loop_still_raises():
    def total(x, count):
        return tz.fori_loop(0, count, lambda i, y: y * x[i], x[0])

    gradient = tz.jit(tz.grad(total))
    assert gradient(np.array([2.0, 3]), np.array(2)).tolist() == [12, 4]
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        gradient(np.array([2.0, 3]), np.array(3))


def test_attention_may_be_a_step():
    def attend(x):
        return tz.attention(x, x, x)

    (x,) = draw((3, 2))
    looped = tz.grad(lambda x: tz.fori_loop(0, 2, lambda _, y: attend(y), x).sum())
    assert_allclose(looped(x), tz.grad(lambda x: attend(attend(x)).sum())(x))


def test_a_print_is_not_repeated(capsys):
    def step(i, x):
        tz.debug.print("step {}", i)
        return np.sin(x)

    def loop(x):
        return tz.checkpoint(lambda: tz.fori_loop(0, 2, step, x))()

    tz.grad(loop)(1.0)
    tz.jvp(loop, (1.0,), (1.0,))
    tz.vjp(loop, 1.0)[1](1.0)
    assert capsys.readouterr().out == "step 0\nstep 1\n" * 3


@pytest.mark.parametrize("f", [recurrent, branching, filling_a_table], ids=lambda f: f.__name__)
def test_a_pullback_outside_jit(f):
    g = join(f)
    _, pullback = tz.vjp(lambda *args: g(0.1, *args), *CASES[f])
    together = tz.grad(g, tuple(range(1, len(CASES[f]) + 1)))(0.1, *CASES[f])
    for found, expected in zip(pullback(1.0), together, strict=True):
        assert_allclose(found, expected, atol=1e-14)


def test_gradients_of_batches_and_batches_of_gradients():
    g, (first, second) = tz.checkpoint(join(filling_some_rows)), CASES[filling_some_rows]
    batch = np.stack([first, -first])
    gradient = tz.jit(tz.grad(lambda x: g(0.0, x, second)))
    expected = [gradient(x) for x in batch]
    assert_allclose(tz.vmap(gradient)(batch), expected, atol=1e-14)
    total = tz.grad(lambda xs: tz.vmap(lambda x: g(0.0, x, second))(xs).sum())
    assert_allclose(total(batch), expected, atol=1e-14)


def measure_workspace(f, *args):
    """The bytes that a call allocates, less those of its kernels' scratch."""
    text = tz.jit(f).lower(*args).text("dispatches")
    views = re.findall(r"memref.view %\w+\[%c(\d+)\w*\]\[\] : .* to memref<([\dx]*)f(\d+)>", text)
    return max(
        int(offset) + math.prod(map(int, filter(None, shape.split("x")))) * int(bits) // 8
        for offset, shape, bits in views
    )


@pytest.mark.parametrize(
    ("f", "shapes"),
    [
        (filling_rows, [(300, 8), 8]),
        (filling_some_rows, [(300, 8), 8]),
        (filling_a_table, [(50, 48)]),
    ],
)
def test_a_large_carry_is_not_saved_for_each_step(f, shapes):
    args = draw(*shapes)
    assert measure_workspace(tz.grad(lambda *xs: f(*xs).sum()), *args) < 12 * args[0].nbytes


def test_rows_with_their_own_indices_take_no_pass_over_the_array_in_a_step():
    def walk(x, places):
        def step(rows, i):
            rows[i] = np.tanh(rows[i - 1] + x[i])
            return rows, None

        return tz.scan(step, 2 * x, places)[0].sum()

    gradient = tz.jit(tz.grad(lambda *args: tz.vmap(walk)(*args).sum()))
    (x,), places = draw((2, 400, 3)), RNG.integers(0, 400, (2, 400))
    assert_allclose(gradient(x, places), tz.vmap(tz.grad(walk))(x, places))
    assert sum(kernel.bytes for kernel in tz.profile(gradient, x, places).kernels) < 100 * x.nbytes


def test_checkpoints_bound_the_workspace():
    def block(x, w):
        for _ in range(6):
            x = np.tanh(x @ w)
        return x

    def measure(block):
        def loss(w, x):
            for _ in range(6):
                x = block(x, w)
            return x.sum()

        return tz.grad(loss)(w, x), measure_workspace(tz.grad(loss), w, x) / x.nbytes

    w, x = draw((8, 8), (4096, 8))
    (expected, kept), (found, recomputed) = measure(block), measure(tz.checkpoint(block))
    assert_allclose(found, expected, rtol=1e-9)
    assert kept >= 35
    assert recomputed < 20


def test_a_checkpoint_is_an_ordinary_call_otherwise():
    @tz.checkpoint
    def scale(tree, *, by):
        return {"scaled": tree[0] * by, "name": tree[1]}

    for call in scale, tz.jit(scale):
        result = call((np.arange(2.0), "x"), by=3.0)
        assert_array_equal(result["scaled"], [0, 3])
        assert result["name"] == "x"
