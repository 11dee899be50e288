"""`tz.attention`, against a slow reference."""

import re
import shutil

import numpy as np
import pytest
from attention_oracle import LENGTHS, assert_close, attend_slowly, draw
from c_programs import call_on_arm, load_with_avx512_loops
from numpy_oracle import BFLOAT16, sample
from random_programs.runs import run_twice
from test_interrupts import interrupt

import tazza as tz
from tazza.testing import check_grads

GRADIENTS = pytest.mark.parametrize("has_gradient", [False, True], ids=["result", "gradients"])


def make_operands(queries, keys, width=8, heads=(2, 2), dtype="float32"):
    shapes = (heads[0], queries, width), (heads[1], keys, width), (heads[1], keys, width)
    return [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def run_drawn(problem, pipeline, dynamic):
    function = tz.jit(problem.define(), optimize=pipeline != "plain", dynamic=dynamic)
    problem.check(run_twice(function, problem.arguments, pipeline))


@GRADIENTS
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", LENGTHS)
def test_drawn_problems(kind, seed, has_gradient):
    run_drawn(draw(kind, seed, has_gradient=has_gradient), "tuned", dynamic=seed % 3 == 2)


@GRADIENTS
@pytest.mark.parametrize("target", ["x86-64", "x86-64-v3"])
@pytest.mark.parametrize("kind", LENGTHS)
def test_drawn_problems_on_older_cpus(kind, target, has_gradient, monkeypatch):
    monkeypatch.setenv("TAZZA_TARGET", target)
    run_drawn(draw(kind, 100 + len(target), has_gradient=has_gradient), "tuned", dynamic=False)


@GRADIENTS
@pytest.mark.parametrize("kind", LENGTHS)
def test_drawn_problems_with_the_tiles_of_avx512(kind, has_gradient, tmp_path):
    problem = draw(kind, 200, has_gradient=has_gradient)
    function = problem.define()
    library = load_with_avx512_loops(tmp_path, tz.jit(function), *problem.arguments)
    results = getattr(library, function.__name__)(*problem.arguments)
    problem.check(results if has_gradient else [results])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["one_query", "short", "empty"])
def test_drawn_problems_in_plain_loops(kind, seed):
    run_drawn(draw(kind, seed, has_gradient=True), "plain", dynamic=seed % 2 == 1)


@pytest.mark.cuda
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["short", "empty"])
def test_drawn_problems_on_a_gpu(kind, seed, cuda):
    run_drawn(draw(kind, seed, has_gradient=True), "cuda", dynamic=seed % 2 == 1)


@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="needs qemu")
@pytest.mark.parametrize("kind", ["one_query", "many_blocks"])
def test_drawn_problems_on_arm(kind, tmp_path):
    problem = draw(kind, 1, has_gradient=kind != "one_query")
    dtypes = [problem.q.dtype] * (1 if problem.dy is None else 4)
    problem.check(call_on_arm(tmp_path, problem.define(), problem.arguments, dtypes, dynamic=False))


def test_an_exported_library_takes_any_length(tmp_path):
    def decode(q, k, v):
        return tz.attention(q, k, v, causal=True)

    queries, keys = tz.Spec(("h", "n", 8), "float32"), tz.Spec(("g", "m", 8), "float32")
    _, library = tz.jit(decode).export(tmp_path / "a", queries, keys, keys, shared=True)
    for lengths in [(1, 5), (40, 300), (3, 0)]:
        operands = make_operands(*lengths, heads=(6, 2))
        (expected,) = attend_slowly(*operands, causal=True)
        assert_close(tz.load(library).decode(*operands), expected)


def test_a_causal_mask_is_aligned_at_the_top_left(jit):
    q, k, v = np.zeros((2, 1)), np.zeros((3, 1)), np.array([[3.0], [6], [12]])
    y = jit(lambda *x: tz.attention(*x, causal=True))(q, k, v)
    assert y.ravel().tolist() == [3, 4.5]


@pytest.mark.parametrize("as_floats", [False, True])
def test_a_row_that_is_masked_whole_gives_zeros(jit, as_floats):
    q, k, v = np.array([[np.nan], [0]]), np.zeros((3, 1)), np.array([[3.0], [6], [12]])
    mask = np.array([[False, False, False], [True, False, True]])

    def attend(q, k, v, mask):
        y, pull_back = tz.vjp(lambda *x: tz.attention(*x, mask=mask), q, k, v)
        return y, *pull_back(np.ones_like(y))

    y, dq, dk, dv = jit(attend)(q, k, v, np.where(mask, 0, -np.inf) if as_floats else mask)
    assert y.ravel().tolist() == [0, 7.5]
    assert not dq.any()
    assert not dk.any()
    assert dv.ravel().tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize("queries", [1, 40])
def test_hidden_keys_change_no_bit(either_jit, queries):
    q, k, v = make_operands(queries, 300)
    mask = np.arange(300) % 7 != 3
    attend = either_jit(lambda q, k, v, mask: tz.attention(q, k, v, mask=mask))
    expected = attend(q, k, v, mask)
    k[:, ~mask], v[:, ~mask] = np.inf, np.nan
    np.testing.assert_array_equal(attend(q, k, v, mask), expected)


def test_the_least_float_is_a_bias_like_any_other(either_jit):
    q, k, v = make_operands(9, 4)
    mask = np.full(4, np.finfo(np.float32).min)

    def attend(v, mask):
        y, pull_back = tz.vjp(lambda v: tz.attention(q, k, v, mask=mask), v)
        return y, *pull_back(np.ones_like(y))

    y, dv = either_jit(attend)(v, mask)
    assert_close(y, np.broadcast_to(v.mean(1, keepdims=True), y.shape))
    assert_close(dv, np.full(v.shape, 9 / 4))


@pytest.mark.parametrize("direction", [1, -1])
def test_scores_may_be_far_apart(direction):
    q, k, v = make_operands(20, 700, width=1)
    k[:] = direction * np.arange(700)[:, None] * 1e3
    assert_close(tz.attention(q, k, v), *attend_slowly(q, k, v))


@pytest.mark.parametrize("dtype", ["float16", BFLOAT16])
def test_half_types_accumulate_in_float32(dtype):
    q, k, v = (
        np.full((5, 64), 200, dtype),
        np.full((5000, 64), 200, dtype),
        np.ones((5000, 2), dtype),
    )
    y = tz.attention(q, k, v)
    assert y.dtype == q.dtype
    assert (y == 1).all()


def test_batches_and_heads_broadcast():
    q, k, v = sample((3, 1, 1, 5, 4)), sample((2, 2, 6, 4), seed=1), sample((6, 3), seed=2)
    whole = (np.broadcast_to(x, (3, 2, 2, *x.shape[-2:])) for x in (q, k, v))
    assert_close(tz.attention(q, k, v), *attend_slowly(*whole))


def test_a_finite_mask_of_a_wider_type_leaves_nothing_out(jit):
    q, k, v = np.zeros((2, 1), "f4"), np.zeros((3, 1), "f4"), np.array([[3], [6], [12]], "f4")
    mask = np.array([[-1e300, -np.inf, -1e300], [0, 1e300, 0]])
    y = jit(lambda *x: tz.attention(*x, mask=mask))(q, k, v)
    assert y.ravel().tolist() == [7.5, 6]


def test_a_computed_mask_takes_no_kernel():
    def mask_band(q, k, v, lengths):
        distance = np.arange(200)[:, None] - tz.arange(200)
        inside = (abs(distance) < 30) & (tz.arange(200) < lengths[:, None, None])
        return np.where(inside, -0.1 * distance, -np.inf)

    def attend(*x):
        return tz.attention(*x[:3], mask=mask_band(*x))

    operands = *make_operands(200, 200), np.array([200, 77])
    assert tz.jit(attend).lower(*operands).kernel_count == 1
    mask = tz.jit(mask_band)(*operands)
    assert_close(tz.jit(attend)(*operands), *attend_slowly(*operands[:3], mask))


def test_a_mask_that_reuses_its_terms_takes_no_kernel():
    def bend(bias):
        for _ in range(6):
            bias = np.maximum(bias, bias * 0.5)
        return bias

    def attend(q, k, v, places):
        return tz.attention(q, k, v, mask=bend(places[:, None] - places))

    *operands, places = *make_operands(40, 40), sample((40,))
    assert tz.jit(attend).lower(*operands, places).kernel_count == 1
    expected = attend_slowly(*operands, bend(places[:, None] - places))
    assert_close(tz.jit(attend)(*operands, places), *expected)


def test_a_mask_may_come_from_attention(either_jit):
    def attend(q, k, v):
        return tz.attention(q, k, v, mask=tz.attention(q, k, v).sum(-1)[:, None] > 0)

    q, k, v = make_operands(30, 30, dtype="float64")
    mask = attend_slowly(q, k, v)[0].sum(-1)[:, None] > 0
    assert_close(either_jit(attend)(q, k, v), *attend_slowly(q, k, v, mask))


def test_memory_is_linear_in_the_length():
    def loss(q, k, v):
        return tz.attention(q, k, v, causal=True).sum()

    specs = [tz.Spec((1, 2**20, 8), "float32")] * 3
    text = tz.jit(tz.grad(loss, (0, 1, 2))).lower(*specs).text("loops")
    assert max(map(int, re.findall(r"\b\d{7,15}\b", text))) < 2**34


def test_derivatives_of_any_order(either_jit):
    bias = sample((3, 4), "float64")
    hidden = np.array([[1, 1, 1, 1], [0, 1, 0, 0], [0, 0, 0, 1]], bool)

    def attend(q, k, v, bias):
        return tz.attention(q, k, v, mask=np.where(hidden, -np.inf, bias), causal=True)

    check_grads(either_jit(attend), (*make_operands(3, 4, 2, (4, 2), "float64"), bias))


def test_a_profile_counts_the_products():
    operands = make_operands(16, 32)
    attend = tz.jit(lambda q, k, v: tz.attention(q, k, v))
    (kernel,) = tz.profile(attend, *operands).kernels
    assert kernel.operations == 2 * 16 * 32 * 4 * 8
    assert kernel.bytes == sum(x.nbytes for x in operands) + operands[0].nbytes


def test_a_long_call_stops():
    x = np.zeros((2**21, 1), np.float32)
    interrupt(tz.jit(lambda x: tz.attention(x, x, x)), x)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 5, 4), (2, 6, 3), (2, 6, 7)], "queries of width 4, but keys of width 3"),
        ([(2, 5, 4), (2, 6, 4), (2, 8, 7)], r"keys of shape \[2, 6, 4\] .* \[2, 8, 7\]"),
        ([(5, 6, 4), (2, 6, 4), (2, 6, 7)], "share 2 heads of keys among 5"),
        ([(4,), (6, 4), (6, 7)], "a length and a width"),
        ([(5, 4), (6, 4), (6, 7), (5, 3)], r"broadcast|\[5, 3\]"),
    ],
)
def test_bad_shapes(either_jit, shapes, message):
    def attend(q, k, v, mask=None):
        return tz.attention(q, k, v, mask=mask)

    with pytest.raises(ValueError, match=message):
        either_jit(attend)(*map(sample, shapes))


def test_a_mask_of_integers_is_refused():
    with pytest.raises(TypeError, match="bools, or floats to add, not int64"):
        tz.attention(*make_operands(3, 4), mask=np.ones(4, np.int64))
