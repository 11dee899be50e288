import math

import numpy as np
import pytest
from numpy_oracle import assert_same, check, edge_values, sample

import tazza as tz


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
