"""How `grad`, `value_and_grad`, `vjp`, `jvp` and `stop_gradient` are called, and how they nest."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy_oracle import assert_same, sample, whole_numbers

import tazza as tz
from tazza._jit.retracings import Retracings

X, Y = whole_numbers((3, 4)), whole_numbers((3, 4), seed=1)


class Pair(NamedTuple):
    first: object
    second: object


@pytest.fixture(params=["outside", "static", "dynamic"])
def run(request):
    """Calls a function as it is, or under `jit`."""
    if request.param == "outside":
        return lambda function, *args: function(*args)
    return lambda function, *args: tz.jit(function, dynamic=request.param == "dynamic")(*args)


def dot(x, y):
    return (x * y).sum()


def test_argnums(run):
    def gradients(x, y):
        return [tz.grad(dot, argnums)(x, y) for argnums in (0, -1, (1, 0), [0], ())]

    assert_same(run(gradients, X, Y), [Y, X, (X, Y), (Y,), ()])


def test_values_and_aux(run):
    def with_aux(x):
        return dot(x, x), {"twice": 2 * x, "name": "x"}

    def results(x):
        return (
            tz.value_and_grad(dot)(x, y=x),
            tz.grad(with_aux, has_aux=True)(x),
            tz.value_and_grad(with_aux, has_aux=True)(x),
            tz.vjp(with_aux, x, has_aux=True)[::2],
            tz.jvp(with_aux, (x,), (x,), has_aux=True),
        )

    value, aux = with_aux(X)
    expected = (
        (value, X),
        (2 * X, aux),
        ((value, aux), 2 * X),
        (value, aux),
        (value, 2 * value, aux),
    )
    assert_same(run(results, X), expected)


def test_a_gradient_has_the_form_of_its_argument(run):
    def function(tree):
        array, (scalar, number) = tree["array"], tree["pair"]
        return array * scalar * number

    def make(array, scalar, number, unused):
        pair = Pair(np.float16(scalar), number)
        return {"array": np.array(array, "float32"), "pair": pair, "rest": [unused, None]}

    assert_same(run(tz.grad(function), make(2, 3, 5.0, X)), make(15, 10, 6.0, 0 * X))


def test_a_python_float_stays_weak(run):
    value, gradient = run(tz.value_and_grad(lambda a, x: (a * x).sum()), 2.0, X)
    assert_same((value, gradient), (2 * X.sum(), float(X.sum())))


def test_constants_can_be_arguments_and_results(run):
    def results(x):
        return tz.grad(dot)(X, x), tz.grad(lambda _: 1.0)(x), tz.jvp(lambda _: Y, (x,), (x,))

    assert_same(run(results, Y), (Y, 0 * X, (Y, 0 * Y)))


def test_one_value_in_two_places_is_two_variables(run):
    def gradients(x):
        return tz.grad(lambda a, b: dot(a, 2 * b), (0, 1))(x, x), tz.grad(lambda a: dot(a, x))(x)

    assert_same(run(gradients, X), ((2 * X, 2 * X), X))


def test_results_that_are_not_floats(run):
    def function(x):
        return {"index": x.argmax(0), "same": [x, x], "name": "x"}

    def results(x, y):
        _, pullback = tz.vjp(function, x)
        _, none = tz.vjp(np.argmax, x)
        cotangent = {"name": None, "same": (y, x), "index": None}
        return pullback(cotangent), none(None), tz.jvp(function, (x,), (y,))[1]

    tangent = {"index": np.zeros(4, np.int64), "same": [Y, Y], "name": None}
    assert_same(run(results, X, Y), ((X + Y,), (0 * X,), tangent))


def test_stop_gradient(run):
    def function(x):
        frozen = tz.stop_gradient({"x": x, "index": x.argmax(), "name": "x"})
        return dot(x, frozen["x"]) + frozen["index"].astype("float32")

    assert_same(run(tz.grad(function), X), X)
    assert_same(run(tz.stop_gradient, (X, 2.0, 3, None)), (X, 2.0, 3, None))


def test_out(run):
    def results(x, y):
        first, second, third, fourth = (np.zeros_like(x) for _ in range(4))
        tz.grad(dot)(x, y, out=first)
        tz.vjp(np.square, x)[1](y, out=second)
        tz.jvp(np.negative, (x,), (y,), out=(third, fourth))
        return first, second, third, fourth

    assert_same(run(results, X, Y), (Y, 2 * X * Y, -X, -Y))


def forward(function):
    return lambda x: tz.jvp(function, (x,), (1.0,))[1]


def reverse(function):
    return lambda x: tz.vjp(function, x)[1](1.0)[0]


@pytest.mark.parametrize("outer", [tz.grad, forward, reverse])
@pytest.mark.parametrize("inner", [tz.grad, forward, reverse])
class TestNesting:
    def test_with_jit_anywhere(self, outer, inner):
        def cube(x):
            return x * x * x

        assert outer(inner(cube))(2.0) == 12
        assert outer(tz.jit(inner(cube)))(2.0) == 12
        assert tz.jit(outer(inner(tz.jit(cube))))(2.0) == 12

    def test_keeps_the_variables_apart(self, outer, inner):
        assert outer(lambda x: x * inner(lambda y: x + y)(x))(3.0) == 1
        assert outer(lambda x: x * inner(lambda y: x * y)(2.0))(3.0) == 6


def test_a_pullback_can_be_differentiated(run):
    def push_forward(x, tangent):
        y, pullback = tz.vjp(np.square, x)
        return tz.vjp(pullback, y)[1]((tangent,))

    assert_same(run(push_forward, X, Y), (2 * X * Y,))


def test_a_pullback_ignores_later_assignments(run):
    def results(x, dy):
        x = x.copy()
        y, pullback = tz.vjp(np.square, x)
        x += 1
        y += 1
        return pullback(dy), pullback(2 * dy)

    assert_same(run(results, X, Y), ((2 * X * Y,), (4 * X * Y,)))


def test_a_plain_function_reads_its_closure_on_every_call():
    weights = X.copy()

    def function(x):
        return dot(x, weights)

    gradient = tz.grad(function)
    for _ in range(2):
        weights += 1
        assert_same(gradient(Y), weights)
        assert_same(tz.vjp(function, Y)[1](1.0), (weights,))
        assert_same(tz.jvp(function, (Y,), (Y,))[1], dot(Y, weights))


def test_a_plain_function_compiles_once_for_a_program():
    counts = []
    for size in [3, 3, *range(4, 20), 3]:
        gradient, x = tz.grad(lambda x, a: a * dot(x, x)), whole_numbers(size)
        assert_same(gradient(x, float(size)), 2 * size * x)
        counts.append(gradient.compile_count)
    assert counts == [1, 0, 1, *[0] * 16]


def test_other_gradients_do_not_crowd_out_a_live_one(monkeypatch):
    for shared in (Retracings._shared_histories, Retracings._shared_executables):
        monkeypatch.setattr(shared, "_capacity", 2)
        monkeypatch.setattr(shared, "_items", type(shared._items)())
    gradient = tz.grad(lambda x: dot(x, x))
    inputs = [whole_numbers(size) for size in (3, 4, 5)]
    for x in inputs:
        gradient(x)
    for other in (lambda x: x, lambda x: -x, lambda x: x * x):
        tz.grad(other)(1.0)
    for x in inputs[::-1]:
        assert_same(gradient(x), 2 * x)
    assert gradient.compile_count == 2


def test_a_function_from_jit_is_traced_once_and_lends_its_options():
    traces = []

    @tz.jit(static_argnames="limit", dynamic=True)
    def function(x, limit=0.0):
        traces.append(x)
        return dot(x, x) if limit > 1 else x.sum()

    gradient = tz.grad(function)
    for x in whole_numbers(3), whole_numbers(4):
        assert_same(gradient(x, 2.0), 2 * x)
        assert_same(tz.vjp(function, x)[1](1.0), (np.ones_like(x),))
        assert_same(tz.jvp(function, (x,), (x,))[1], x.sum())
    assert (len(traces), gradient.compile_count) == (3, 1)


class TestSeparateCalls:
    def test_agree_with_one_call(self, jit):
        def block(x, scale, bias):
            return tz.channel_shuffle(tz.relu(tz.batch_norm(x, scale, bias)), 2)[1:]

        def train(dy, *primals):
            y, pullback = tz.vjp(block, *primals)
            return y, pullback(dy)

        primals = sample((5, 4, 3)).T, sample(4, seed=1), sample(4, seed=2)
        y, pullback = tz.vjp(jit(block), *primals)
        dy = sample(y.shape[::-1], seed=3).T
        assert_same((y, pullback(dy)), tz.jit(train)(dy, *primals), rtol=1e-5, atol=1e-5)

    def test_see_the_primals_as_they_were(self):
        x = X + 1
        expected = np.exp(x) * Y
        y, pullback = tz.vjp(np.exp, x)
        x[...] = 0
        assert_same(pullback(Y, out=y), (expected,), rtol=1e-6)
        assert_same(pullback(Y), (expected,), rtol=1e-6)

    def test_see_their_own_draws(self):
        noisy = tz.jit(lambda x: x * tz.uniform_fill(x.shape) * tz.gaussian_fill(x.shape))
        ones = np.ones_like(X)
        tz.manual_seed(5)
        calls = [tz.vjp(noisy, ones) for _ in range(2)]
        tz.manual_seed(5)
        for y, pullback in calls:
            assert_same(y, noisy(ones))
            assert_same(pullback(ones), (y,))
        assert (calls[0][0] != calls[1][0]).all()

    def test_serve_sizes_that_depend_on_data(self):
        y, pullback = tz.vjp(lambda x: x[tz.lengths_range_fill(x.astype("int32"))], X[0] + 1)
        indices = np.concatenate([np.arange(int(n)) for n in X[0] + 1])
        assert_same(pullback(np.ones_like(y)), (np.bincount(indices, minlength=4).astype("f"),))

    def test_can_be_traced_with_their_draws(self, either_jit):
        noisy = either_jit(lambda x: x * x * tz.uniform_fill(x.shape) + tz.gaussian_fill(x.shape))
        tz.vjp(noisy, whole_numbers((5, 2)))
        _, pullback = tz.vjp(noisy, X)
        assert_same(either_jit(pullback)(Y), pullback(Y))
        assert_same(tz.jvp(pullback, (X,), (Y,)), (pullback(X), pullback(Y)), rtol=1e-6)

    def test_are_not_traced_with_a_closure_that_has_changed(self):
        weights = X.copy()
        _, pullback = tz.vjp(lambda x: x * weights, X)
        weights += 1
        assert_same(pullback(Y), (X * Y,))
        with pytest.raises(tz.TraceError, match="closure that its function reads has changed"):
            tz.jit(pullback)(Y)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: tz.grad(x), TypeError, "only a function"),
        (lambda x: tz.grad(np.sin)(3), TypeError, "argument 0, which holds int"),
        (lambda x: tz.grad(dot, 1)(x, x > 0), TypeError, "argument 1, which holds bool"),
        (lambda x: tz.vjp(np.sum, x.astype("int8")), TypeError, "holds int8"),
        (lambda x: tz.grad(np.sin)(x), TypeError, r"one float scalar, not float32 of shape \(3, 4"),
        (lambda x: tz.grad(np.argmax)(x), TypeError, "one float scalar, not int64"),
        (lambda x: tz.grad(lambda x: (x.sum(), x))(x), TypeError, "not tuple.*has_aux"),
        (lambda x: tz.grad(lambda x: None)(x), TypeError, "one float scalar, not NoneType"),
        (lambda x: tz.grad(np.sum, has_aux=True)(x), TypeError, "must return a pair"),
        (lambda x: tz.grad(dot, 1)(x, y=x), TypeError, "argnums has 1, but 1 arguments"),
        (lambda x: tz.grad(dot, (0, -2))(x, x), ValueError, "repeated"),
        (lambda x: tz.vjp(lambda x: iter([x]), x), TypeError, "returns a list_iterator"),
        (lambda x: tz.vjp(np.sin, x)[1](x[:2]), ValueError, r"shape \(3, 4\), not \(2, 4\)"),
        (lambda x: tz.vjp(np.sin, x)[1](1.0), ValueError, r"shape \(3, 4\), not \(\)"),
        (lambda x: tz.vjp(np.sin, x)[1](x.astype("float64")), TypeError, "must be float32"),
        (lambda x: tz.vjp(np.sin, x)[1]((x,)), ValueError, "one array or number, not a tuple"),
        (lambda x: tz.jvp(np.sin, x, x), TypeError, "a tuple of primals"),
        (lambda x: tz.jvp(dot, (x, x), (x,)), ValueError, "length 2, not a tuple of length 1"),
        (lambda x: tz.jvp(np.sin, (x,), (x.T,)), ValueError, r"shape \(3, 4\), not \(4, 3\)"),
        (lambda x: tz.jvp(len, ({"a": x},), ({"b": x},)), ValueError, r"tangents\[0\].*'a'"),
    ],
)
def test_malformed_calls(run, call, error, message):
    with pytest.raises(error, match=message) as raised:
        run(call, X)
    assert isinstance(raised.value, tz.Error)
    assert str(raised.value).startswith(__file__)
