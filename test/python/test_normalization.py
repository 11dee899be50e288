"""Layer, RMS and group norm, against NumPy in float64."""

import numpy as np
import pytest
from numpy_oracle import BFLOAT16, assert_same, check, sample

import tazza as tz
from tazza.extend import emit
from tazza.testing import check_grads


def standardize(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    mean, inv_std = x.mean(axes, keepdims=True), (x.var(axes, keepdims=True) + epsilon) ** -0.5
    return (x - mean) * inv_std, mean.squeeze(axes), inv_std.squeeze(axes)


def divide_by_rms(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return x / np.sqrt(np.square(x).mean(axes, keepdims=True) + epsilon)


def narrow(arrays, dtype="float32"):
    return tuple(array.astype(dtype) for array in arrays)


@pytest.mark.parametrize("axes", [(2,), (1,), (0, 2)], ids=str)
def test_along_axes(either_jit, axes):
    x = sample((3, 5, 19)) + 2
    kept = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    scale, bias = (sample([x.shape[axis] for axis in axes], seed=seed) for seed in (1, 2))

    def norms(x, scale, bias):
        return (
            *tz.layer_norm(x, scale, bias, axis=axes, return_stats=True),
            tz.layer_norm(x, bias=bias, axis=axes),
            tz.rms_norm(x, scale, axis=axes, epsilon=0.5),
        )

    def reference(x, scale, bias):
        (y, *statistics), scale, bias = (
            standardize(x, axes),
            scale.reshape(kept),
            bias.reshape(kept),
        )
        return narrow(
            [y * scale + bias, *statistics, y + bias, divide_by_rms(x, axes, 0.5) * scale]
        )

    check(either_jit, norms, x, scale, bias, reference=reference, rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize("order", ["NCHW", "NHWC"])
def test_groups(jit, order):
    x, scale, bias = sample((2, 6, 3, 7)), sample(6, seed=1), sample(6, seed=2)
    y, *statistics = standardize(x.reshape(2, 3, -1), 2)
    y = y.reshape(x.shape) * scale[:, None, None] + bias[:, None, None]
    if order == "NHWC":
        x, y = (np.moveaxis(array, 1, -1).copy() for array in (x, y))
    norm = jit(lambda x, w, b: tz.group_norm(x, 3, w, b, return_stats=True, order=order))
    assert_same(norm(x, scale, bias), narrow([y, *statistics]), rtol=2e-6, atol=2e-6)


def test_parameters_may_be_numbers_or_have_unit_axes():
    x, scale = sample((2, 3, 4)), sample((3, 1), seed=1)
    expected = (standardize(x, 1)[0] * scale + 2).astype(np.float32)
    assert_same(tz.layer_norm(x, scale, 2.0, axis=1), expected, atol=2e-6)


def every_norm(x):
    return tz.layer_norm(x), tz.group_norm(x, 1), tz.rms_norm(x)


def every_norm_with_numpy(x):
    y = standardize(x, 1)[0]
    return narrow([y, y, divide_by_rms(x, 1)], x.dtype)


@pytest.mark.parametrize("dtype", ["float16", BFLOAT16], ids=str)
def test_half_types_round_once(either_jit, dtype):
    x = (sample((3, 40)) * 300).astype(dtype)
    rtol = 1e-3 if dtype == "float16" else 8e-3
    check(either_jit, every_norm, x, reference=every_norm_with_numpy, rtol=rtol)


def test_squares_may_be_out_of_range(either_jit):
    x = np.float32([[1e30], [1e-30], [1e38], [0]]) * np.float32([1, -1, 3, -3, 2])
    check(either_jit, every_norm, x, reference=every_norm_with_numpy, rtol=2e-6)


def test_a_constant_row_gives_zeros(either_jit):
    x = np.float32([[-1e9], [3.3], [1000.1], [3e38]]).repeat(77, 1)
    assert not either_jit(lambda x: tz.layer_norm(x, epsilon=1e-12))(x).any()


@pytest.mark.parametrize("size", [1, 1e30, 1e-30])
def test_gradients_survive_squares_out_of_range(either_jit, size):
    def gradients(x, dy):
        norms = lambda x: tz.layer_norm(x, epsilon=0), lambda x: tz.rms_norm(x, epsilon=0)
        return [tz.vjp(norm, x)[1](dy)[0] for norm in norms]

    x, dy = sample((2, 9)) * np.float32(size), sample((2, 9), seed=1)
    y, _, inv_std = standardize(x, 1, 0)
    unit = divide_by_rms(x, 1, 0)
    centered = dy - dy.mean(1, keepdims=True)
    expected = [
        (centered - y * (dy * y).mean(1, keepdims=True)) * inv_std[:, None],
        (dy - unit * (dy * unit).mean(1, keepdims=True)) * unit / x,
    ]
    assert_same(either_jit(gradients)(x, dy), list(narrow(expected)), atol=5e-6 / size)


def test_derivatives():
    def norms(x, scale, bias):
        return (
            tz.layer_norm(x, scale, bias, axis=1, return_stats=True),
            tz.group_norm(x, 2, scale, bias),
            tz.rms_norm(x, scale, axis=1),
        )

    check_grads(norms, [sample(shape, "float64", i) for i, shape in enumerate([(2, 4, 3), 4, 4])])


@pytest.mark.parametrize(
    ("name", "attributes", "options"),
    [
        ("layer_norm", {"axes": (1,)}, {"axis": 1}),
        ("group_norm", {"groups": 2}, {"groups": 2}),
        ("group_norm", {"groups": 3, "order": "NHWC"}, {"groups": 3, "order": "NHWC"}),
    ],
)
def test_gradients_from_saved_statistics(either_jit, name, attributes, options):
    def norm(x, scale, bias):
        y, *statistics = getattr(tz, name)(x, scale=scale, bias=bias, return_stats=True, **options)
        return y, statistics

    def both(x, scale, dy):
        _, pullback, statistics = tz.vjp(norm, x, scale, scale, has_aux=True)
        shapes = [x.shape, scale.shape, scale.shape]
        saved = emit(f"{name}_gradient", dy, x, *statistics, scale, shapes=shapes, **attributes)
        return saved, pullback(dy)

    arrays = (sample(shape, "float64", i) for i, shape in enumerate([(2, 6, 6), 6, (2, 6, 6)]))
    assert_same(*either_jit(both)(*arrays), atol=1e-12)


@pytest.mark.parametrize("shape", [(0, 4), (3, 0)])
def test_nothing(either_jit, shape):
    assert [y.shape for y in either_jit(every_norm)(sample(shape))] == [shape] * 3


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, w: tz.layer_norm(x, w), r"scale of shape \[6\] .* \[2, 6\], not \[5\]"),
        (lambda x, w: tz.rms_norm(x, w), r"scale of shape \[6\] .* \[2, 6\], not \[5\]"),
        (lambda x, w: tz.group_norm(x, 2, bias=w), r"bias of shape \[6\] .*, not \[5\]"),
        (lambda x, w: tz.group_norm(x, 4), "cannot split 6 channels into 4 groups"),
        (lambda x, w: tz.group_norm(x, 0), "cannot split 6 channels into 0 groups"),
        (lambda x, w: tz.layer_norm(x, epsilon=-1), "needs an epsilon of 0 or more"),
    ],
)
def test_errors_name_the_numbers(either_jit, function, message):
    with pytest.raises(ValueError, match=message):
        either_jit(function)(sample((2, 6)), sample(5))
