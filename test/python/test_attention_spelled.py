"""Attention that is spelled out gives what was written, whether or not it is recognized."""

import numpy as np
import pytest
from attention_oracle import assert_close
from numpy_oracle import run_numpy, sample

import tazza as tz
from tazza.testing import check_grads

SHAPE = (2, 3, 20, 20)
LOWER = np.tri(20, dtype=bool)
BIAS = sample((20, 20), seed=3)


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def named_softmax(x, axis=-1):
    return softmax(x, axis) if isinstance(x, np.ndarray) else tz.softmax(x, axis)


RECOGNIZED = {
    "unscaled": lambda f, q, k, v: f(q @ k.mT) @ v,
    "scaled_queries": lambda f, q, k, v: f(0.2 * q @ k.mT) @ v,
    "float64_divisor": lambda f, q, k, v: f(q @ k.mT / np.sqrt(20)) @ v,
    "bias": lambda f, q, k, v: f(BIAS + q @ k.mT * 0.2) @ v,
    "penalty": lambda f, q, k, v: f(q @ k.mT / 4 - BIAS) @ v,
    "where": lambda f, q, k, v: f(np.where(LOWER, q @ k.mT * 0.2, -np.inf)) @ v,
    "finite_fill": lambda f, q, k, v: f(np.where(LOWER, -2, q @ k.mT * 0.2 + BIAS)) @ v,
    "keys_first": lambda f, q, k, v: v.mT @ f(k @ q.mT * 0.2 + BIAS, -2),
    "einsum": lambda f, q, k, v: np.einsum(
        "bhqk,bkhd->bqhd", f(np.einsum("bqhd,bkhd->bhqk", q, k) * 0.2), v
    ),
}
OTHERS = {
    "over_queries": lambda f, q, k, v: f(q @ k.mT * 0.2, -2) @ v,
    "capped": lambda f, q, k, v: f(np.tanh(q @ k.mT)) @ v,
    "scaled_bias": lambda f, q, k, v: f((q @ k.mT + BIAS) * 0.2) @ v,
    "weights_too": lambda f, q, k, v: (lambda p: p @ v + p)(f(q @ k.mT * 0.2)),
}
OPERANDS = [sample(SHAPE, seed=seed) for seed in range(3)]


@pytest.mark.parametrize("normalize", [softmax, named_softmax])
@pytest.mark.parametrize("name", RECOGNIZED | OTHERS)
def test_spellings(name, normalize):
    formula = (RECOGNIZED | OTHERS)[name]
    compiled = tz.jit(lambda *x: formula(normalize, *x), dynamic=normalize is softmax)
    actual, expected = compiled(*OPERANDS), formula(normalize, *OPERANDS)
    assert actual.dtype == expected.dtype
    assert_close(actual.astype(np.float32), expected)
    text = compiled.lower(*OPERANDS).text("linalg")
    assert ("tazza.attention_kernel" in text) == (name in RECOGNIZED)


@pytest.mark.parametrize("name", ["where", "finite_fill", "keys_first"])
def test_the_gradient_is_fused_too(name):
    def loss(*x):
        return np.sin(RECOGNIZED[name](softmax, *x)).sum()

    operands = [x[:1, :1].astype(np.float64) for x in OPERANDS]
    text = tz.jit(tz.grad(loss, (0, 1, 2))).lower(*operands).text("linalg")
    assert text.count("tazza.attention_kernel") == 2
    assert "tazza.contract_kernel" not in text
    check_grads(loss, operands, order=1)


def test_a_scale_may_be_an_argument(either_jit):
    def attend(q, k, v, temperature):
        return softmax(q @ k.mT / temperature) @ v

    operands = *(x[0, 0, :5].astype(np.float64) for x in OPERANDS), np.float64(3)
    assert_close(either_jit(attend)(*operands), attend(*operands))
    check_grads(attend, operands, order=1)


def test_second_derivatives_whose_equal_products_are_reordered(monkeypatch):
    monkeypatch.setenv("TAZZA_VERIFY", "1")

    def loss(q, k, v):
        scores = np.where(LOWER[:6, :6], q @ k * v[0, 0, 0], 1.5)
        return np.sin(tz.softmax(scores) @ v).sum()

    def slope(*x):
        gradients = tz.grad(loss, (0, 1, 2))(*x)
        return sum((g * tz.stop_gradient(y)).sum() for g, y in zip(gradients, x, strict=True))

    x = tuple(sample((2, 6, 6), "float64", seed) for seed in range(3))
    _, expected = tz.jit(lambda *x: tz.jvp(tz.grad(loss, (0, 1, 2)), x, x))(*x)
    np.testing.assert_allclose(tz.jit(tz.grad(slope, (0, 1, 2)))(*x), expected, 1e-9, 1e-9)


@pytest.mark.parametrize("queries", [2, 30])
@pytest.mark.parametrize("spoiled", ["nothing", "key", "value"])
@pytest.mark.parametrize("adds", [False, True])
def test_special_values_stay_as_written(either_jit, adds, spoiled, queries):
    def attend(q, k, v, mask):
        scores = q @ k.mT
        return softmax(scores + mask if adds else np.where(mask, scores, -np.inf)) @ v

    q, k, v = (sample((n, 4), seed=seed) for seed, n in enumerate([queries, 400, 400]))
    mask = np.arange(400) < np.arange(queries)[:, None]
    if adds:
        mask = np.where(mask, 0, -np.inf).astype(np.float32)
    if spoiled != "nothing":
        (k if spoiled == "key" else v)[-1, 1] = np.nan
    expected = run_numpy(attend, q, k, v, mask)
    assert np.isnan(expected[0]).all()
    assert_close(either_jit(attend)(q, k, v, mask), expected)


def test_the_maximum_of_no_keys_is_still_an_error():
    specs = tz.Spec((3, 4), "float32"), tz.Spec(("n", 4), "float32")

    def attend(q, k):
        return softmax(q @ k.mT) @ k

    compiled = tz.parse(tz.jit(attend).lower(*specs).text()).attend
    with pytest.raises(ValueError, match="empty"):
        compiled(sample((3, 4)), sample((0, 4)))


@pytest.mark.parametrize("count", [2, 20])
@pytest.mark.parametrize("heads", [3, 1])
def test_weights_whose_nans_become_zeros(everywhere, count, heads):
    def attend(q, k, v, bias):
        weights = named_softmax(q @ k.mT + bias)
        return np.where(np.isnan(weights), 0, weights) @ v

    q, k, v = OPERANDS[0][:, :, :count].copy(), *(x[:, :heads].copy() for x in OPERANDS[1:])
    bias = BIAS[:count].copy()
    bias[0], q[0, 0, 1, 0], q[0, 1, 1, 0], v[1, 0, 3, 4] = -np.inf, np.nan, np.inf, np.inf
    actual = everywhere(attend)(q, k, v, bias)
    np.testing.assert_allclose(actual, run_numpy(attend, q, k, v, bias), atol=1e-4)
    assert not actual[0, :2, :2].any()
    assert "tazza.attention_kernel" in tz.jit(attend).lower(q, k, v, bias).text("linalg")

    slopes = tz.grad(lambda *x: attend(*x).sum(), 2)(q, k, v, bias)
    assert np.isfinite(slopes).all()
