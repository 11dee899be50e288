"""`custom_vjp` and `custom_jvp`."""

import dataclasses
import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tazza as tz
from tazza.testing import check_grads

X = np.array([0.5, -1.0, 2.0])


def with_reverse_rule(f, slope):
    """`f`, with `slope(x, y, *others)` for its derivative by its first argument."""
    ruled = tz.custom_vjp(lambda x: f(x))
    ruled.defvjp(lambda x: (y := ruled(x), (x, y)), lambda saved, dy: (dy * slope(*saved),))
    return ruled


def with_forward_rule(f, slope):
    ruled = tz.custom_jvp(lambda x: f(x))
    ruled.defjvp(lambda xs, dxs: (y := ruled(*xs), dxs[0] * slope(*xs, y)))
    return ruled


@pytest.fixture(params=[with_reverse_rule, with_forward_rule], ids=["vjp", "jvp"])
def with_rule(request):
    return request.param


def forward(f):
    return lambda x: tz.jvp(f, (x,), (np.ones_like(x),))[1]


def test_a_rule_holds_under_every_transform(with_rule):
    double = with_rule(lambda x: 2 * x, lambda x, y: 3)
    assert double(X).tolist() == tz.jit(double)(X).tolist() == (2 * X).tolist()

    def total(f):
        return lambda x: f(x).sum()

    def in_regions(x):
        def step(_, row):
            return None, tz.cond(row < 9, tz.checkpoint(double), np.sin, row)

        return tz.scan(step, None, x)[1]

    slopes = [
        tz.grad(total(tz.vmap(double))),
        tz.vmap(tz.grad(double)),
        tz.grad(total(tz.jit(double))),
        tz.grad(total(in_regions)),
        forward(in_regions),
        forward(tz.vmap(double)),
        lambda x: tz.jacrev(double)(x).sum(0),
        lambda x: tz.jacfwd(double)(x).sum(0),
    ]
    found = tz.jit(lambda x: [slope(x) for slope in slopes], dynamic=True)(X)
    assert np.array(found).tolist() == [[3] * 3] * len(slopes)
    assert tz.vjp(double, X)[1](X)[0].tolist() == (3 * X).tolist()


def test_a_rule_that_calls_its_function_holds_at_every_order(with_rule):
    # By its rule, each derivative is twice the one before.
    grow = with_rule(np.exp, lambda x, y: 2 * y)

    @tz.jit
    def derive(x):
        modes = (tz.grad,) * 3, (forward, tz.grad, forward), (tz.grad, forward, tz.grad)
        return [a(b(c(grow)))(x) for a, b, c in modes]

    assert derive(np.float64(0)) == [8, 8, 8]


def test_rules_that_call_each_other(with_rule):
    sine = with_rule(np.sin, lambda x, y: 2 * cosine(x))
    cosine = with_rule(np.cos, lambda x, y: -3 * sine(x))
    assert tz.grad(tz.grad(tz.grad(sine)))(0.0) == -12


def test_second_order_through_a_loop_counts_a_rule_once(with_rule, either_jit):
    weights = np.arange(9.0).reshape(3, 3) / 9

    def repeat(activate):
        def loss(t, x):
            step = lambda _, y: np.sin(activate(y @ weights) + activate(y[:2]).sum())  # noqa: E731
            return tz.fori_loop(0, 2, step, t * x).sum()

        return tz.grad(tz.grad(loss))

    ruled = with_rule(np.tanh, lambda x, y: 1 - y * y)
    both = either_jit(lambda x: [repeat(f)(1.0, x) for f in (ruled, np.tanh)])
    assert_allclose(*both(X))


def test_a_closure_is_differentiated_as_ever(with_rule):
    def f(a, x):
        return with_rule(lambda x: a * a * x, lambda x, y: 5 * a)(a * x)

    # The closure gives 2 a (a x), and the rule 5 a x.
    assert tz.grad(f, (0, 1))(2.0, 3.0) == (24 + 30, 20)
    assert tz.jvp(f, (2.0, 3.0), (1.0, 0.0))[1] == 24 + 30
    assert tz.grad(tz.grad(f), 1)(2.0, 3.0) == 8 + 10


def test_a_linear_function_may_be_its_own_rule():
    flip = tz.custom_jvp(lambda x: 2 * x[::-1])
    flip.defjvp(lambda xs, dxs: (flip(*xs), flip(*dxs)))
    check_grads(lambda x: np.sin(flip(x)), (X,))


def test_a_rule_gives_a_while_loop_a_gradient():
    @functools.partial(tz.custom_vjp, nondiff_argnums=(0,))
    def settle(update, a, start):
        def is_moving(x):
            return abs(update(a, x) - x) > 1e-14

        return tz.while_loop(is_moving, lambda x: update(a, x), start)

    def forward_pass(update, a, start):
        x = settle(update, a, start)
        return x, tz.vjp(update, a, x)[1]

    def backward_pass(update, pullback, dx):
        return pullback(dx / (1 - pullback(1.0)[1]))[0], None

    settle.defvjp(forward_pass, backward_pass)

    def root(a):
        return settle(lambda a, x: (x + a / x) / 2, a, start=a)

    assert_allclose([tz.grad(root)(4.0), tz.grad(tz.grad(root))(4.0)], [1 / 4, -1 / 32])


def test_trees_integers_defaults_and_unbatched_arguments():
    @tz.custom_vjp
    def pick(tree, index, scale=2.0):
        return {"value": scale * tree["w"] * tree["x"][index], "index": index}

    def backward_pass(index, cotangent):
        dy = cotangent["value"]
        return {"w": 10 * dy, "x": dy * (np.arange(3) == index)}, None, None

    pick.defvjp(lambda tree, index, scale: (pick(tree, index, scale), index), backward_pass)

    def loss(tree):
        return tz.vmap(lambda i: pick(tree, i)["value"])(np.array([2, 0, 2])).sum()

    gradient = tz.grad(loss)({"w": np.float32(1), "x": X.astype("f4")})
    assert (gradient["w"], gradient["x"].tolist()) == (30, [1, 0, 2])
    assert gradient["x"].dtype == np.float32


@dataclasses.dataclass
class Pair:
    first: float
    second: float


def test_rules_take_and_give_dataclasses():
    mix = tz.custom_jvp(lambda pair: Pair(pair.first * pair.second, pair.first))
    mix.defjvp(lambda xs, dxs: (mix(*xs), Pair(10 * dxs[0].first * xs[0].second, None)))
    assert tz.grad(lambda pair: tz.checkpoint(mix)(pair).first)(Pair(2.0, 3.0)) == Pair(30, 0)


def test_a_compiled_call_follows_a_change_of_rule():
    slope = 3.0
    f = tz.custom_vjp(lambda x: x)
    f.defvjp(lambda x: (x, None), lambda _, dy: (slope * dy,))
    gradient = tz.jit(tz.grad(tz.checkpoint(f)))
    assert gradient(1.0) == 3
    slope = 4.0
    assert gradient(1.0) == 4
    f.defvjp(lambda x: (x, None), lambda _, dy: (-dy,))
    assert gradient(1.0) == -1


@tz.custom_jvp
def decorated(x):
    return x


def test_a_decorated_function_pickles_by_name():
    assert pickle.loads(pickle.dumps(decorated)) is decorated


def test_a_rule_for_each_argument():
    f = tz.custom_jvp(lambda x, y, z: x * y * z)
    f.defjvps(lambda dx, result, x, y, z: dx * result, None, lambda dz, *_: 7 * dz)
    assert tz.grad(f, (0, 1, 2))(2.0, 3.0, 4.0) == (24, 0, 7)


def test_a_pullback_can_be_differentiated_later():
    scale = tz.custom_vjp(lambda x: x)
    scale.defvjp(lambda x: (x, None), lambda _, dy: (3 * scale(dy),))

    @tz.jit
    def differentiate_pullback(x):
        _, pullback = tz.vjp(scale, x)
        return tz.grad(lambda dy: pullback(dy)[0])(x)

    assert differentiate_pullback(1.0) == 9


def test_a_rule_runs_only_for_a_derivative(capsys):
    def forward_pass(x):
        tz.debug.print("forward {}", x)
        return spy(x), None

    def backward_pass(_, dy):
        tz.debug.print("backward {}", dy)
        return (dy,)

    spy = tz.custom_vjp(lambda x: x)
    spy.defvjp(forward_pass, backward_pass)
    tz.jit(spy)(1.0)
    tz.grad(lambda x: 3 * spy(x))(2.0)
    assert capsys.readouterr().out == "forward 2.0\nbackward 3.0\n"


@pytest.mark.parametrize(
    ("fwd", "bwd", "error", "message"),
    [
        (None, None, ValueError, r"f has no rule yet; call f.defvjp"),
        (lambda x: x, lambda _, dy: (dy,), TypeError, r"fwd of f must return a pair"),
        (lambda x: (x, x), lambda _, dy: dy, ValueError, r"tuple of 1, .* not float64 of shape"),
        (lambda x: (x, x), lambda _, dy: (dy, dy), ValueError, r"tuple of 1, .* not 2"),
        (lambda x: (x, x), lambda _, dy: (dy[1:],), ValueError, r"shape \(3,\), not \(2,\)"),
        (lambda x: (x, x), lambda _, dy: (dy > 0,), TypeError, r"must be float64 .* not bool"),
    ],
)
def test_a_wrong_rule_is_named(fwd, bwd, error, message):
    @tz.custom_vjp
    def f(x):
        return x

    if fwd:
        f.defvjp(fwd, bwd)
    with pytest.raises(error, match=message):
        tz.grad(lambda x: f(x).sum())(X)


def test_a_rules_dynamic_shape_is_checked():
    f = tz.custom_vjp(lambda x, y: x.sum() + y.sum())
    f.defvjp(lambda x, y: (f(x, y), y), lambda y, dz: (dz * y, None))
    gradient = tz.parse(
        tz.jit(tz.grad(f)).lower(tz.Spec((None,), "f8"), tz.Spec((None,), "f8")).text()
    ).main
    assert gradient(X, X).tolist() == X.tolist()
    with pytest.raises(ValueError, match=r"derivative 0 of its rule to have \[3\], not \[2\]"):
        gradient(X, X[:2])
