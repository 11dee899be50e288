"""The arguments of `tz.vmap`, indices and sizes from a row's data, and what must stay fused."""

import dataclasses
import functools
import pickle
import re

import gpu_harness
import numpy as np
import pytest
from batching_oracle import assert_same, check_like_loop, count_loops, loop_map

import tazza as tz

_random = np.random.default_rng(1)
X = _random.normal(size=(3, 4, 5))
INDICES = np.array([2, -1, 0])


# Arguments and results


def test_axes_may_be_any():
    y = _random.normal(size=(4, 3))
    combine = tz.vmap(lambda a, b: a * b[:, None], in_axes=(0, -1), out_axes=1)
    assert_same(combine(X, y), (X * y.T[:, :, None]).transpose(1, 0, 2))


@dataclasses.dataclass
class Pair:
    left: object
    right: object


def test_axes_nest_as_far_as_they_like():
    def f(tree, scale):
        pair = tree["pair"]
        return {"sum": pair.left + pair.right, "rest": (tree["all"][0] * scale, None)}

    tree = {"pair": Pair(X, X[0]), "all": [X.transpose(1, 0, 2), None]}
    in_axes = {"pair": Pair(0, None), "all": 1}, None
    result = tz.vmap(f, in_axes, {"sum": 0, "rest": -1})(tree, 2.0)
    assert_same(result["sum"], X + X[0])
    assert_same(result["rest"][0], 2 * X.transpose(1, 2, 0))
    assert result["rest"][1] is None


def test_keywords_map_arrays_and_share_the_rest():
    def f(x, *, bias, axis, mode):
        return getattr(x + bias, mode)(axis)

    assert_same(tz.vmap(f)(X, bias=X[:, 0], axis=1, mode="sum"), (X + X[:, :1]).sum(2))


def test_results_that_ignore_the_row_are_repeated():
    ones, table = tz.vmap(lambda t: (1.0, t), in_axes=None, axis_size=2)(X)
    assert_same((ones, table), (np.ones(2), np.stack([X, X])))


def test_out_axes_of_none_gives_a_shared_result_once():
    f = tz.vmap(lambda x, w: (x * w, np.exp(w)), in_axes=(0, None), out_axes=(0, None))
    assert_same(f(X, X[0]), (X * X[0], np.exp(X[0])))
    assert_same(f(X[:0], X[0]), (X[:0], np.exp(X[0])))
    with pytest.raises(ValueError, match="result 0, which depends on the row"):
        tz.vmap(np.exp, out_axes=None)(X)


@pytest.mark.parametrize(
    ("options", "args", "error", "message"),
    [
        ({}, (X, X[0]), ValueError, "3 in argument 0 and 4 in argument 1"),
        ({"axis_size": 2}, (X, X), ValueError, "3 in argument 0 and 2 in axis_size"),
        ({"axis_size": -1, "in_axes": None}, (X, X), ValueError, "cannot be negative"),
        ({"in_axes": None}, (X, X), ValueError, "or else axis_size"),
        ({"in_axes": (0,)}, (X, X), ValueError, "1 entries, but 2 arguments"),
        (
            {"in_axes": (0, 3)},
            (X, X),
            tz.AxisError,
            "axis 3 for argument 1, whose batch has rank 3",
        ),
        ({"in_axes": (0, (0, 0))}, (X, X), ValueError, r"in_axes\[1\] must be one array"),
        ({"in_axes": "0"}, (X, X), TypeError, "ints and None, not str"),
        ({"in_axes": {"a": 0}}, (X, X), TypeError, r"in_axes=\(entry,\)"),
        ({"out_axes": 3}, (X, X), tz.AxisError, "axis 3 for the result"),
        ({}, (X, 2.0), tz.AxisError, "argument 1 is a scalar"),
    ],
)
def test_mistakes_are_named(options, args, error, message):
    with pytest.raises(error, match=message):
        tz.vmap(lambda a, b: a + b, **options)(*args)


def test_a_row_cannot_be_written():
    def clear(row):
        row[0] = 0

    with pytest.raises(tz.TraceError, match="an argument under vmap"):
        tz.vmap(clear)(X.copy())


def test_it_has_the_habits_of_its_function():
    f = tz.jit(lambda x, n: x * n, static_argnames="n")
    for _ in range(2):
        assert_same(tz.vmap(f, (0, None))(X, 2), X * 2)
    assert tz.vmap(f, (0, None)).compile_count == 1
    restored = pickle.loads(pickle.dumps(tz.vmap(tz.sum, 1, axis_size=4)))
    assert_same(restored(X), X.sum((0, 2)))


def test_one_program_serves_every_batch_size(tmp_path):
    f = tz.jit(tz.vmap(lambda x, i: x[i] - x.mean(0)))
    specs = tz.Spec(("n", "m", 5), "float64"), tz.Spec(("n",), "int64")
    _, library = f.export(tmp_path / "rows", *specs, shared=True, target="x86-64")
    exported = getattr(tz.load(library), "lambda")
    for n in (0, 1, 3):
        expected = X[np.arange(n), INDICES[:n]] - X[:n].mean(1)
        assert_same((f(X[:n], INDICES[:n]), exported(X[:n], INDICES[:n])), (expected, expected))


def test_nested_batches(either_jit):
    pairs = tz.vmap(tz.vmap(lambda a, b, i: (a @ b) * a[i], (None, 0, 0)), (0, None, None))
    expected = (X[0] @ X[1, :3].T) * X[0][:, INDICES]
    assert_same(either_jit(pairs)(X[0], X[1, :3], INDICES), expected)


def test_a_rank_at_the_limit_goes_row_by_row():
    f = tz.vmap(lambda x: np.exp(x.reshape((1,) * 14 + x.shape)).sum())
    assert_same(f(X), np.exp(X).sum((1, 2)))


# Indices and sizes from a row's data


def assign(x, key, update):
    x = x.copy()
    x[key] = update
    return x


def combine_at(ufunc, x, key, update):
    x = x.copy()
    ufunc.at(x, key, update)
    return x


INDEXING = {
    "a row": lambda x, i: x[i],
    "an element": lambda x, i: x[i, i // 2],
    "part of a column": lambda x, i: x[1::2, i],
    "an array": lambda x, i: x[:, i * tz.arange(3) % 5],
    "assigning a row": lambda x, i: assign(x, i, x[0] * 2),
    "assigning to part of a column": lambda x, i: assign(x, (slice(1, None, 2), i), x[0, :2]),
    "assigning to zeros": lambda x, i: assign(np.zeros_like(x), (..., i), x[:, 0]),
    "assigning with repeats": lambda x, i: assign(x, (..., i * tz.arange(3) % 2), x[:, :3] ** 2),
    "adding": lambda x, i: combine_at(np.add, x, i * tz.arange(3) % 2, x[:3] ** 2),
    "the greatest": lambda x, i: combine_at(np.maximum, x, i * tz.arange(3) % 2, x[:3] ** 2),
    "the gradient of an element": lambda x, i: tz.grad(lambda x: x[1, i] ** 3)(x),
    "rolling": lambda x, i: np.roll(x, i, 1),
    "searching": lambda x, i: np.searchsorted(np.sort(x[0]), x[i]),
}


@pytest.mark.parametrize("f", INDEXING.values(), ids=INDEXING)
def test_indices_of_a_row_take_no_loop(f):
    check_like_loop(tz.jit, f, X, INDICES)
    check_like_loop(lambda g: tz.jit(g, dynamic=True), f, X[0], INDICES, in_axes=(None, 0))
    assert count_loops(tz.vmap(f), X, INDICES) == 0


@pytest.mark.parametrize("f", [lambda x, i: x[i], lambda x, i: assign(x, i, 0), tz.take])
def test_the_first_index_out_of_range_is_reported(f):
    with pytest.raises(IndexError, match=r"index 77\b"):
        tz.vmap(f)(X, np.array([1, 77, 99]))


def join_parts(x, count):
    (count,) = tz.zeros(count).shape
    return np.concatenate([tz.full(count, x[0, 0]), tz.full(3 - count, x[1, 1])])


UNEVEN = {
    "a mask": lambda x, i: np.exp(x[x > 0]).sum() * x,
    "a mask of rows": lambda x, i: x[x[:, 0] > -1].mean(0),
    "a slice": lambda x, i: (x[i:] ** 2).sum(0) @ x.T,
    "parts that add up": lambda x, i: join_parts(x, i % 2),
    "a fill": lambda x, i: tz.lengths_range_fill(abs(i) + tz.arange(2)).sum() * x,
}


@pytest.mark.parametrize("f", UNEVEN.values(), ids=UNEVEN)
def test_sizes_that_differ_between_rows(either_jit, f):
    check_like_loop(either_jit, f, X, INDICES)


def test_only_what_is_uneven_goes_row_by_row():
    f = tz.jit(tz.vmap(lambda x: np.tanh(x * x[x > 0].sum())))
    text = f.lower(X).text("linalg")
    assert "tensor<3x4x5xf64>" in text[text.index("math.tanh") :]
    assert count_loops(f, X) == 1


def test_a_result_whose_shape_differs_is_refused():
    with pytest.raises(tz.TraceError, match="under vmap returns an array whose shape depends"):
        tz.vmap(lambda x, i: (x, x[:, i:]))(X, INDICES)


# Random draws


@pytest.mark.parametrize("shape", [(), (3,), (64,), (5, 203)])
def test_each_row_has_its_own_stream(jit, shape):
    seeds = np.arange(37, dtype=np.uint64) // 2
    draw = lambda s, stream: tz.uniform_fill(shape, seed=s, stream=stream)  # noqa: E731
    expected = [draw(s, s % 3) for s in seeds]
    np.testing.assert_array_equal(jit(tz.vmap(draw))(seeds, seeds % 3), expected)


def test_an_unseeded_fill_is_fresh_for_each_row():
    f = tz.jit(
        tz.vmap(tz.vmap(lambda: tz.gaussian_fill((4,), dtype="f8"), axis_size=3), axis_size=5)
    )
    assert len(np.unique([f(), f()])) == 2 * 5 * 3 * 4


# What stays whole


def count_kernels(f, *args):
    return tz.jit(f).lower(*args).kernel_count


def test_a_batch_of_products_or_convolutions_is_one_kernel():
    images, filters = np.ones((3, 2, 8, 9, 9), "f4"), np.ones((3, 8, 8, 3, 3), "f4")
    assert count_kernels(tz.vmap(tz.matmul), X, X.transpose(0, 2, 1)) == 1
    assert count_kernels(tz.vmap(tz.conv), images, filters) == 1
    assert count_kernels(tz.vmap(tz.conv, (0, None)), images, filters[0]) == 1


def test_a_batch_of_vectors_is_a_matrix():
    def layer(x, w):
        return np.maximum(x @ w, 0).sum()

    x, w = _random.normal(size=(32, 48)), _random.normal(size=(48, 64))
    gradients = tz.vmap(tz.grad(layer), (0, None))
    assert gradients.lower(x, w).text("linalg").count("tazza.contract_kernel") == 2
    assert_same(gradients(x, w), (x @ w > 0) @ w.T)


def test_attention_and_its_gradient_keep_their_kernels():
    q = np.ones((3, 2, 40, 16), "f4")
    gradient = tz.grad(lambda q: tz.attention(q, q, q, causal=True).sum())
    assert count_kernels(tz.vmap(tz.attention), q, q, q) == 1
    assert tz.vmap(gradient).lower(q).text("linalg").count("tazza.attention_kernel") == 2


@pytest.mark.parametrize(
    ("queries", "keys"), [((5, 4), (6, 4)), ((2, 4, 5, 4), (2, 2, 6, 4))], ids=["plain", "heads"]
)
def test_keys_that_rows_share_are_not_repeated(queries, keys):
    def attend(q, k, bias):
        return [tz.attention(q, k, k, **how) for how in ({}, {"causal": True}, {"mask": bias})]

    random = np.random.default_rng(0)
    args = [random.normal(size=shape) for shape in ((7, *queries), keys, (7, 5, 6))]
    jit = functools.partial(tz.jit, optimize=False, dynamic=True)
    check_like_loop(jit, attend, *args, in_axes=(0, None, 0))
    text = tz.vmap(attend, (0, None, 0)).lower(*args).text("linalg")
    assert text.count("tazza.attention_kernel") == 3
    assert not re.search(r"tensor<7x(\d+x)*6x4xf64>", text)


def test_per_example_gradients_of_prefixes(either_jit):
    def loss(x, n):
        return (x[:n] ** 2).sum() + (np.concatenate([x[n:], x[:n]]) * x).sum()

    x, counts = np.arange(12.0).reshape(3, 4), np.array([1, 0, 3])
    expected = [
        2 * row * (np.arange(4) < n) + np.roll(row, n) + np.roll(row, -n)
        for row, n in zip(x, counts, strict=True)
    ]
    assert_same(either_jit(tz.vmap(tz.grad(loss)))(x, counts), np.array(expected))


def test_what_rows_share_is_computed_once():
    f = tz.jit(tz.vmap(lambda x, w: x @ np.exp(w @ w), (0, None)))
    x, w = np.ones((1000, 8)), np.ones((8, 8))
    assert sum(kernel.operations for kernel in tz.profile(f, x, w).kernels) < 3 * x.size * 8


# With other transforms


def loss(w, x, label):
    return -tz.log_softmax(np.tanh(x @ w["hidden"]) @ w["out"], 0)[label]


def test_per_example_gradients(jit):
    w, labels = {"hidden": X[0].T, "out": X[1]}, np.array([4, 0, 2, 2])
    expected = tz.jit(loop_map(tz.grad(loss), (None, 0, 0)))(w, X[2], labels)
    assert_same(jit(tz.vmap(tz.grad(loss), (None, 0, 0)))(w, X[2], labels), expected)


def test_forward_mode_in_either_order():
    f = lambda x: tz.softmax(x, 0) * tz.stop_gradient(x)  # noqa: E731
    inside = tz.vmap(lambda x, dx: tz.jvp(f, (x,), (dx,)))(X, X[::-1])
    assert_same(tz.jvp(tz.vmap(f), (X,), (X[::-1],)), inside)
    assert_same(inside[1][0], tz.jvp(f, (X[0],), (X[2],))[1])


def test_a_pullback_takes_a_batch():
    _, pullback = tz.vjp(np.sin, X[0])
    assert_same(tz.vmap(pullback)(X), (X * np.cos(X[0]),))


def test_pytorch_differentiates_a_batch():
    torch = pytest.importorskip("torch")
    x, w = torch.tensor(X, requires_grad=True), torch.tensor(X[0].T, requires_grad=True)
    f = lambda x, w: (x @ w)[1] ** 2  # noqa: E731
    ours = torch.autograd.grad(tz.vmap(f, (0, None))(x, w).sum(), (x, w))
    torch.testing.assert_close(
        ours, torch.autograd.grad(torch.vmap(f, (0, None))(x, w).sum(), (x, w))
    )


NESTS = """
func.func @differences(%x: tensor<4xf64>, %w: tensor<4xf64>) -> (tensor<4xf64>, tensor<4xf64>) {
  %weighed = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x, %w : tensor<4xf64>, tensor<4xf64>)
      outs(%w : tensor<4xf64>) {
  ^bb0(%a: f64, %b: f64, %out: f64):
    %i = linalg.index 0 : index
    %whole = arith.index_cast %i : index to i64
    %position = arith.sitofp %whole : i64 to f64
    %product = arith.mulf %a, %b : f64
    %sum = arith.addf %product, %position : f64
    linalg.yield %sum : f64
  } -> tensor<4xf64>
  %first = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%w : tensor<4xf64>) {
  ^bb0(%out: f64):
    %zero = arith.constant 0 : index
    %element = tensor.extract %x[%zero] : tensor<4xf64>
    linalg.yield %element : f64
  } -> tensor<4xf64>
  return %weighed, %first : tensor<4xf64>, tensor<4xf64>
}
"""


def test_a_users_nests():
    x, w = X[:, :, 0], X[0, :, 1]
    results = tz.vmap(tz.parse(NESTS).differences, (0, None))(x, w)
    assert_same(results, (x * w + np.arange(4), x[:, :1].repeat(4, 1)))


def test_on_a_gpu(cuda):
    def f(x, i, seed):
        noise = tz.uniform_fill((8,), seed=seed), tz.uniform_fill((), seed=seed)
        return assign(x, i, x[i // 2]) @ x.T, x[x > 0].sum(), noise

    args = X, INDICES, np.arange(3, dtype=np.uint64)
    assert_same(gpu_harness.run(tz.jit(tz.vmap(f), device=cuda), *args), tz.vmap(f)(*args))
