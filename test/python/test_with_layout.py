"""Results whose axes are stored in another order than row-major."""

import itertools

import numpy as np
import pytest

import tazza as tz

CHANNELS_LAST = (0, 2, 3, 1)


def get_strides(shape, axes, itemsize):
    stored = np.empty([shape[axis] for axis in axes], f"u{itemsize}")
    return stored.transpose(np.argsort(axes)).strides


def twice(x):
    return tz.with_layout(x * 2, CHANNELS_LAST)


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_a_result_owns_memory_in_the_order_asked_for(axes):
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    result = tz.with_layout(x, axes)
    np.testing.assert_array_equal(result, x)
    assert result.strides == get_strides(x.shape, axes, 4)
    assert result.flags.owndata


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 3, 1, 1), (4, 16, 32, 32), (0, 3, 4, 5)])
def test_sizes_may_be_dynamic(shape):
    x = np.random.default_rng(0).random(shape)
    result = tz.jit(twice, dynamic=True)(x)
    np.testing.assert_array_equal(result, x * 2, strict=True)
    assert x.size == 0 or result.strides == get_strides(shape, CHANNELS_LAST, 8)


def test_it_costs_no_kernel():
    assert tz.jit(twice).lower(tz.Spec((2, 3, 4, 5), "float32")).kernel_count == 1


def test_one_value_can_be_returned_in_two_layouts():
    x = np.arange(6.0).reshape(2, 3)
    columns, rows = tz.jit(lambda x: (tz.with_layout(x, (1, 0)), x))(x)
    assert columns.flags.f_contiguous
    assert rows.flags.c_contiguous
    np.testing.assert_array_equal([columns, rows], [x, x])


@pytest.mark.parametrize("axes", [CHANNELS_LAST, (0, 1, 2, 3), (3, 2, 1, 0)])
def test_out_may_have_any_layout(axes):
    x = np.arange(120.0).reshape(2, 3, 4, 5)
    out = tz.with_layout(np.zeros_like(x), axes)
    assert tz.jit(twice)(x, out=out) is out
    np.testing.assert_array_equal(out, x * 2)


def test_out_has_the_shape_of_the_result_and_not_of_its_memory():
    with pytest.raises(ValueError, match=r"has shape \(2, 3, 4, 5\), but out="):
        tz.jit(twice)(np.zeros((2, 3, 4, 5)), out=np.zeros((2, 4, 5, 3)))


def test_both_calls_of_vjp():
    x = np.arange(120.0).reshape(2, 3, 4, 5)
    result, pull_back = tz.vjp(twice, x)
    assert result.strides == get_strides(x.shape, CHANNELS_LAST, 8)
    np.testing.assert_array_equal(pull_back(result)[0], x * 4)


def test_an_exported_result_is_row_major(tmp_path):
    x = np.arange(120.0).reshape(2, 3, 4, 5)
    spec = tz.Spec(x.shape, x.dtype)
    _, library = tz.jit(twice).export(tmp_path / "twice", spec, shared=True, target="native")
    np.testing.assert_array_equal(tz.load(library).twice(x), x * 2)


@pytest.mark.parametrize("axes", [(0,), (0, 0), (0, 2)])
def test_axes_must_be_a_permutation(axes):
    with pytest.raises(tz.Error, match=r"ax[ei]s"):
        tz.with_layout(np.zeros((2, 3)), axes)


@pytest.mark.parametrize("axes", [None, CHANNELS_LAST, (0, 1, 2, 3)])
def test_on_a_device(cuda, axes):
    x = np.arange(120.0).reshape(2, 3, 4, 5)
    out = axes and tz.to_device(tz.with_layout(np.zeros_like(x), axes), cuda)
    result = tz.jit(twice)(tz.to_device(x, cuda), out=out).to_numpy()
    np.testing.assert_array_equal(result, x * 2)
    assert result.strides == get_strides(x.shape, axes or CHANNELS_LAST, 8)
