import math

import numpy as np
import pytest
from numpy_oracle import assert_same, check, edge_values, run_numpy, sample

import tazza as tz
from tazza.testing import check_grads


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_activations(either_jit, dtype):
    def reference(x):
        x = x.astype(np.float64)
        results = np.maximum(x, 0), 1 / (1 + np.exp(-x)), np.vectorize(math.erf)(x), 1 / np.sqrt(x)
        return [result.astype(dtype) for result in results]

    x = np.concatenate([edge_values(dtype), sample(60, dtype) * 30])
    limits = np.finfo(dtype)
    check(
        either_jit,
        lambda x: [tz.relu(x), tz.sigmoid(x), tz.erf(x), tz.rsqrt(x)],
        x,
        reference=reference,
        rtol=4 * float(limits.eps),
        atol=4 * float(limits.smallest_subnormal),
    )


def test_integer_inputs():
    x = np.array([-3, 4], np.int32)
    assert_same(tz.relu(x), np.array([0, 4], np.int32))
    assert_same(tz.sigmoid(x), 1 / (1 + np.exp(-x)), rtol=1e-15)


@pytest.mark.parametrize("axis", [-1, 0, (2, 0), None], ids=str)
def test_softmax_does_not_overflow(either_jit, axis):
    def reference(x):
        shifted = x.astype(np.float64) - x.max(axis, keepdims=True)
        logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
        return np.exp(logs).astype(np.float32), logs.astype(np.float32)

    def both(x):
        return tz.softmax(x, axis), tz.log_softmax(x, axis)

    check(either_jit, both, sample((3, 4, 19)) + 1000, reference=reference, rtol=3e-6, atol=1e-6)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_softmax_of_nothing(either_jit, shape):
    assert either_jit(tz.softmax)(sample(shape)).shape == shape


def smooth(x):
    return [tz.gelu(x), tz.gelu(x, approximate=True), tz.silu(x), tz.softplus(x)]


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_smooth_activations(either_jit, dtype):
    def reference(x):
        x = x.astype(np.float64)
        gates = (
            np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
            (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
            1 / (1 + np.exp(-x)),
        )
        return [y.astype(dtype) for y in (*(x * gate for gate in gates), np.logaddexp(0, x))]

    x = np.concatenate([edge_values(dtype), np.linspace(-80, 80, 999, dtype=dtype)])
    found, expected, limits = either_jit(smooth)(x), run_numpy(reference, x), np.finfo(dtype)
    rtol = 4 * float(limits.eps)
    assert_same(found[:2], expected[:2], rtol=rtol, atol=rtol)
    assert_same(found[2:], expected[2:], rtol=rtol, atol=4 * float(limits.smallest_subnormal))


def test_slopes_at_zero_and_far_out(either_jit):
    x = np.float32([-3e38, -1e20, -200, 0, 200, 1e20, 3e38])
    slopes = either_jit(lambda x: tz.jvp(smooth, (x,), (np.ones_like(x),))[1])(x)
    assert_same(slopes, [np.float32([0, 0, 0, 0.5, 1, 1, 1])] * 4)


def test_derivatives():
    x = np.append(sample(7, "float64") * 2, 0)
    check_grads(lambda x: (smooth(x), tz.logsumexp(x)), [x])


def test_gelu_refuses_pytorchs_strings():
    with pytest.raises(TypeError, match="approximate must be a bool, not 'none'"):
        tz.gelu(sample(3), approximate="none")


@pytest.mark.parametrize("axis", [1, (0, 1), None], ids=str)
def test_logsumexp(either_jit, axis):
    x = np.float32([[1000, 1001, 999], [-np.inf] * 3, [-1000, -np.inf, -1002], [0, 1, 2]])
    check(
        either_jit,
        lambda x: tz.logsumexp(x, axis, keepdims=True),
        x,
        reference=lambda x: np.logaddexp.reduce(x, axis, keepdims=True),
        rtol=1e-6,
    )


def test_logsumexp_of_infinity_nan_and_nothing():
    x = np.float32([[np.inf, 1], [np.nan, 1]])
    assert_same(tz.logsumexp(x, 1), np.float32([np.inf, np.nan]))
    assert_same(tz.logsumexp(sample((2, 0)), 1), np.float32([-np.inf] * 2))


@pytest.mark.parametrize("dtype", ["int8", "uint64"])
def test_one_hot(jit, dtype):
    indices = np.array([[0, 3, -1], [2, 4, 1]]).astype(dtype)

    def encode(indices):
        return tz.one_hot(indices, 4), tz.one_hot(indices, indices.shape[1], dtype=bool, axis=0)

    def reference(indices):
        wide = indices.astype(np.int64)
        return np.float32(wide[..., None] == np.arange(4)), wide == np.arange(3)[:, None, None]

    check(jit, encode, indices, reference=reference)


def test_one_hot_refuses_floats_and_a_negative_count():
    with pytest.raises(TypeError, match="must hold integers, not float32"):
        tz.one_hot(sample(3), 4)
    with pytest.raises(ValueError, match=r"negative size: \[3, -1\]"):
        tz.one_hot(np.arange(3), -1)


def test_the_approximate_gelu_is_straight_far_out(either_jit):
    slope = tz.grad(lambda x: tz.gelu(x, approximate=True).sum())
    x = np.float32([-1e30, -40, 40, 1e30])
    assert either_jit(slope)(x).tolist() == [0, 0, 1, 1]
    assert either_jit(tz.grad(lambda x: slope(x).sum()))(x).tolist() == [0, 0, 0, 0]
