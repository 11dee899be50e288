"""`tz.jacfwd`, `tz.jacrev` and `tz.hessian`."""

import pickle

import numpy as np
import pytest
from batching_oracle import assert_same

import tazza as tz

_random = np.random.default_rng(3)
X, W = _random.normal(size=3), _random.normal(size=(2, 3))
in_both_modes = pytest.mark.parametrize("jacobian", [tz.jacfwd, tz.jacrev])


@in_both_modes
def test_the_results_axes_come_first(either_jit, jacobian):
    slopes = 1 / np.cosh(W @ X) ** 2
    expected = np.einsum("i,ij,k->ijk", slopes, np.eye(2), X), slopes[:, None] * W
    assert_same(either_jit(jacobian(lambda w, x: np.tanh(w @ x), (0, 1)))(W, X), expected)


@in_both_modes
def test_trees_nest_results_outermost(jacobian):
    def f(scale, p, *, shift):
        return {"y": p["x"] * p["t"] * scale + shift, "none": None, "fixed": 1.0}, "aux"

    blocks, aux = jacobian(f, 1, has_aux=True)(2, {"x": X, "t": 3.0, "no": None}, shift=1.0)
    assert (aux, blocks["none"], blocks["y"]["no"], blocks["fixed"]["t"]) == ("aux", None, None, 0)
    assert_same((blocks["y"]["x"], blocks["y"]["t"]), (6 * np.eye(3), 2 * X))
    assert_same(blocks["fixed"]["x"], np.zeros(3))


@in_both_modes
def test_a_scalar_has_a_scalar(jacobian):
    slope = jacobian(lambda x: x * x)(3.0)
    assert (type(slope), slope) == (float, 6)


@in_both_modes
def test_an_infinite_slope_stays_in_its_place(jacobian):
    assert jacobian(np.sqrt)(np.array([0.0, 4.0])).tolist() == [[np.inf, 0], [0, 0.25]]


@in_both_modes
def test_empty_arrays(jacobian):
    assert jacobian(lambda x: x.sum() * X)(X[:0]).shape == (3, 0)
    assert jacobian(lambda x: x[:0])(X).shape == (0, 3)


def test_forward_mode_has_the_results_dtype_and_reverse_mode_the_arguments():
    narrow = lambda x: x.astype("float32")  # noqa: E731
    assert (tz.jacfwd(narrow)(X).dtype, tz.jacrev(narrow)(X).dtype) == (np.float32, np.float64)


@in_both_modes
def test_all_directions_see_one_draw(jacobian):
    def f(x):
        noise = tz.gaussian_fill((), dtype="float64")
        return x * noise, noise

    matrix, noise = jacobian(f, has_aux=True)(X)
    assert_same(matrix, noise * np.eye(3))


@in_both_modes
def test_through_a_loop(jacobian):
    a = W.T @ W
    f = lambda x: tz.fori_loop(0, 3, lambda _, y: a @ y, x)  # noqa: E731
    assert_same(jacobian(f)(X), a @ a @ a)


@in_both_modes
def test_integers_are_refused(jacobian):
    with pytest.raises(TypeError, match="returns floats, not int64"):
        jacobian(np.argmax)(X)
    with pytest.raises(TypeError, match="argument 0, which holds int64"):
        jacobian(np.sin)(np.arange(3))


def softmax_curvature(x):
    p = np.exp(x) / np.exp(x).sum()
    return np.diag(p) - np.outer(p, p)


def test_hessian(jit):
    assert_same(jit(tz.hessian(lambda x: tz.logsumexp(x, 0)))(X), softmax_curvature(X))


def test_hessian_of_two_arguments_with_aux():
    blocks, aux = tz.hessian(lambda x, t: ((x * x).sum() * t, x + 1), (0, 1), has_aux=True)(X, 2.0)
    assert_same((blocks, aux), (((4 * np.eye(3), 2 * X), (2 * X, 0.0)), X + 1))


@pytest.mark.parametrize("outer", [tz.jacfwd, tz.jacrev])
@pytest.mark.parametrize("inner", [tz.jacfwd, tz.jacrev, tz.grad])
def test_they_compose_in_any_order(outer, inner):
    second = outer(inner(lambda x: tz.logsumexp(x, 0)))
    assert_same(tz.vmap(second)(W), np.stack([*map(softmax_curvature, W)]))


def test_the_jacobian_of_a_batch():
    assert_same(tz.jacrev(tz.vmap(np.sin))(X), np.diag(np.cos(X)))


def test_pytorch_differentiates_a_hessian():
    torch = pytest.importorskip("torch")
    x = torch.tensor(X, requires_grad=True)
    tz.hessian(lambda x: (x**4).sum())(x).sum().backward()
    assert_same(x.grad.numpy(), 24 * X)


def test_they_have_the_habits_of_their_function():
    f = tz.jit(lambda x: (x**3).sum())
    for _ in range(2):
        assert_same(tz.hessian(f)(X), np.diag(6 * X))
    assert tz.hessian(f).compile_count == 1
    assert_same(pickle.loads(pickle.dumps(tz.jacfwd(tz.exp)))(X), np.diag(np.exp(X)))
