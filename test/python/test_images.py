import numpy as np
import pytest
from numpy_oracle import assert_same, assert_sum, check, sample

import tazza as tz


def integrate(x, axes=(-2, -1), dtype=np.float64):
    for axis in axes:
        x = np.insert(np.cumsum(x, axis, dtype), 0, 0, axis)
    return x


def assert_integral(actual, x, axes=(-2, -1)):
    assert_sum(actual, integrate(x, axes), integrate(np.abs(x), axes))


def test_planes(jit):
    integral = jit(lambda x: tz.integral_image(x))
    for shape in [(5, 7), (1, 1), (67, 131), (2, 3, 33, 17), (0, 4), (4, 0), (0, 3, 4)]:
        x = sample(shape)
        assert_integral(integral(x), x)


@pytest.mark.parametrize("axes", [(0, 1), (2, 0), (-3, -2)])
def test_other_axes(jit, axes):
    x = sample((9, 21, 3))
    assert_integral(jit(lambda x: tz.integral_image(x, axes=axes))(x), x, axes)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32"])
def test_integers_give_int64(either_jit, dtype):
    x = sample((19, 23), dtype)
    check(either_jit, tz.integral_image, x, reference=lambda x: integrate(x, dtype=np.int64))


def test_dtype_widens_before_summing(either_jit):
    x = sample((19, 23))
    wide = either_jit(lambda x: tz.integral_image(x, dtype="float64"))(x)
    assert_same(wide, integrate(x), atol=1e-12)


def test_result_size_follows_a_dynamic_input():
    @tz.jit(dynamic=True)
    def window_sums(x):
        table = tz.integral_image(x)
        return table[1:, 1:] - table[:-1, 1:] - table[1:, :-1] + table[:-1, :-1] - x, table.shape

    for shape in [(4, 5), (7, 2)]:
        difference, table_shape = window_sums(sample(shape, "int32"))
        assert not difference.any()
        assert table_shape == (shape[0] + 1, shape[1] + 1)
    assert window_sums.compile_count == 1


def test_a_large_constant_image_is_within_the_bound(jit):
    x = np.full((600, 601), 255, np.float32)
    assert_integral(jit(tz.integral_image)(x), x)


@pytest.mark.parametrize("shape", [(2, 10**6), (10**6, 2)])
def test_a_long_axis_is_within_the_bound(jit, shape):
    x = np.full(shape, 0.1, np.float32)
    assert_integral(jit(tz.integral_image)(x), x)


def test_is_one_kernel_with_its_input():
    integral = tz.jit(lambda x: tz.integral_image(x.astype("float32") / 255))
    assert integral.lower(tz.Spec(("n", 3, "h", "w"), "uint8")).kernel_count == 1


@pytest.mark.parametrize(
    ("shape", "axes", "error", "message"),
    [
        ((4,), (-2, -1), ValueError, "rank 2 or more"),
        ((4, 4), (0, 2), IndexError, "axis 2"),
        ((4, 4), (0, -2), ValueError, "two different axes"),
    ],
)
def test_malformed_calls(shape, axes, error, message):
    with pytest.raises(error, match=f"integral_image.*{message}"):
        tz.integral_image(sample(shape), axes=axes)
