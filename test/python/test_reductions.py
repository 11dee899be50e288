import numpy as np
import pytest
from numpy_oracle import BFLOAT16, DTYPES, assert_same, assert_sum, check, sample, whole_numbers

import tazza as tz

AXES = [None, 0, -1, (0, 2), (2, 1), ()]


@pytest.mark.parametrize("axis", AXES, ids=str)
def test_axes(jit, axis):
    def reductions(x):
        exact = x.sum(axis), x.max(axis), np.min(x, axis=axis, keepdims=True), x.mean(axis)
        return exact, x.any(axis), np.all(x, axis, keepdims=True)

    check(jit, reductions, whole_numbers((3, 5, 19)), rtol=2e-7)


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != BFLOAT16], ids=str)
def test_dtypes(either_jit, dtype):
    def reductions(x):
        return x.sum(1), x[:, :4].prod(1), x.max(1), x.min(0), x.cumsum(1), x.argmax(1), x.mean()

    is_float = dtype.kind == "f"
    x = whole_numbers((3, 37), dtype) if is_float else sample((3, 37), dtype)
    check(either_jit, reductions, x, rtol=float(np.finfo(dtype).eps) if is_float else 1e-12)


def test_the_dtype_keyword(either_jit):
    def reductions(x):
        return x.sum(dtype="int8"), x.sum(0, bool), x.cumsum(0, "float64"), x.mean(dtype="float32")

    check(either_jit, reductions, sample((5, 7), "uint8"), rtol=1e-6)


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_cumsum(jit, axis):
    check(jit, lambda x: np.cumsum(x, axis), whole_numbers((3, 18, 35)))


@pytest.mark.parametrize("axis", [None, 0, (0, 2)], ids=str)
def test_variance(either_jit, axis):
    def statistics(x):
        return x.var(axis), x.std(axis, ddof=1, keepdims=True)

    check(either_jit, statistics, sample((4, 5, 19), "float64"), rtol=1e-12)


def test_variance_does_not_cancel(jit):
    assert jit(np.var)(np.array([10000, 10001, 10002, 10003], np.float32)) == 1.25


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_the_first_extreme_or_nan_is_found(jit, axis):
    x = whole_numbers((5, 37))
    x[3, 20] = x[3, 30] = np.nan
    check(jit, lambda x: (x.argmax(axis), np.argmin(x, axis, keepdims=True)), x)


def test_norms(either_jit):
    def norms(x):
        vectors = [np.linalg.norm(x, order, axis=1) for order in (None, 1, 2, np.inf, -np.inf)]
        return vectors, np.linalg.norm(x), np.linalg.norm(x, "fro", keepdims=True)

    check(either_jit, norms, sample((3, 19)), rtol=1e-6)
    with pytest.raises(tz.TraceError, match="order 2 over 2 axes"):
        tz.jit(np.linalg.norm)(sample((3, 3)), 2)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_no_elements(jit, shape):
    def reductions(x):
        totals = [(x.sum(a), x.prod(a), x.any(a), x.all(a), x.mean(a), x.var(a)) for a in (0, None)]
        long_axis = shape.index(3)
        return totals, x.cumsum(0), x.max(long_axis), x.argmin(long_axis)

    check(jit, reductions, sample(shape))


@pytest.mark.parametrize("reduction", [np.max, np.min, np.argmax])
def test_no_elements_have_no_extreme(either_jit, reduction):
    with pytest.raises(tz.InvalidValueError, match="empty"):
        either_jit(lambda x: reduction(x, 1))(sample((3, 0)))


def test_rank_zero(either_jit):
    def reductions(x):
        return x.sum(), x.sum(0), x.max(), x.mean(), x.var(), x.argmax(), x.cumsum(), x.any()

    check(either_jit, reductions, sample(()))


@pytest.mark.parametrize(("axis", "message"), [(2, "out of bounds"), ((0, -2), "repeated")])
def test_bad_axes(axis, message):
    with pytest.raises(ValueError, match=message):
        tz.sum(sample((2, 3)), axis)


@pytest.mark.parametrize("dtype", [np.dtype("float16"), BFLOAT16], ids=str)
def test_half_types_accumulate_in_float32(jit, dtype):
    running, total, mean = jit(lambda x: (x.cumsum(), x.sum(), x.mean()))(np.ones(4096, dtype))
    assert_same(running, np.arange(1, 4097).astype(dtype))
    assert (total, mean) == (4096, 1)


@pytest.mark.parametrize(("shape", "axis"), [((10**6,), 0), ((10**6, 2), 0)])
def test_a_long_axis_is_within_the_bound(jit, shape, axis):
    x = np.full(shape, 0.1, np.float32)
    total, running = jit(lambda x: (x.sum(axis), x.cumsum(axis)))(x)
    exact = x.cumsum(axis, np.float64)
    assert_sum(total, exact[-1], exact[-1])
    assert_sum(running, exact, exact)


@pytest.mark.parametrize("optimize", [True, False])
def test_integers_accumulate_in_64_bits(optimize):
    total = tz.jit(np.sum, optimize=optimize)
    for n in range(1, 71):
        assert total(np.full(n, 2**30, np.int32)) == n * 2**30


def test_sums_of_one_input_share_a_kernel():
    moments = tz.jit(lambda x: (x.sum(1), (x * x).sum(1)))
    assert moments.lower(tz.Spec(("n", "m"), "float32")).kernel_count == 1
