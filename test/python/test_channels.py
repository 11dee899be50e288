import numpy as np
import pytest
from numpy_oracle import FLOATS, assert_same, assert_sum, check, run_numpy, sample

import tazza as tz

ORDERS = ["NCHW", "NHWC"]
SHAPES = [(5, 3), (2, 19, 37), (2, 3, 7, 7), (2, 3, 1, 5, 4), (0, 3, 4), (2, 0, 3), (2, 3, 0)]


def get_channel_axis(x, order):
    return 1 if order == "NCHW" else x.ndim - 1


def get_other_axes(x, order):
    return tuple(axis for axis in range(x.ndim) if axis != get_channel_axis(x, order))


def spread(parameter, x, order):
    return np.expand_dims(parameter, get_other_axes(x, order))


def make_inputs(shape, order, count, dtype="float32"):
    """An input and `count` parameters."""
    x = sample(shape, dtype)
    channels = shape[get_channel_axis(x, order)]
    return x, *(sample(channels, dtype, seed) for seed in range(1, count + 1))


@pytest.mark.parametrize("order", ORDERS)
def test_affine_channel(jit, order):
    affine = jit(lambda x, scale, bias: tz.affine_channel(x, scale, bias, order=order))
    for shape in SHAPES:
        x, scale, bias = make_inputs(shape, order, 2)
        expected = x * spread(scale, x, order) + spread(bias, x, order)
        assert_same(affine(x, scale, bias), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_affine_channel_rounds_each_step_to_its_dtype(either_jit, dtype):
    inputs = make_inputs((3, 5, 23), "NCHW", 2, dtype)
    check(
        either_jit,
        tz.affine_channel,
        *inputs,
        reference=lambda x, scale, bias: x * scale[:, None] + bias[:, None],
    )


def test_affine_channel_promotes():
    pixels, (_, scale, bias) = sample((9, 3), "uint8"), make_inputs((9, 3), "NHWC", 2)
    assert_same(tz.affine_channel(pixels, scale, bias, order="NHWC"), pixels * scale + bias)


@pytest.mark.parametrize("order", ORDERS)
def test_channel_backprop_stats(jit, order):
    stats = jit(lambda *inputs: tz.channel_backprop_stats(*inputs, order=order))
    for shape in SHAPES:
        x, mean, inv_std = make_inputs(shape, order, 2)
        dy, axes = sample(shape, seed=9), get_other_axes(x, order)
        terms = (x.astype(float) - spread(mean, x, order)) * spread(inv_std, x, order) * dy
        dscale, dbias = stats(x, mean, inv_std, dy)
        assert_sum(dscale, terms.sum(axes), np.abs(terms).sum(axes))
        assert_sum(dbias, dy.sum(axes, float), np.abs(dy).sum(axes))


def test_channel_counts_must_agree(either_jit):
    x, scale, bias = make_inputs((2, 3, 4), "NCHW", 2)
    affine = either_jit(lambda *inputs: tz.affine_channel(*inputs))
    affine(x, scale, bias)
    with pytest.raises(
        ValueError, match=r"channels.py:\d+.*affine_channel.* 3 channels.* 5 in bias"
    ):
        affine(x, scale, sample(5))


def test_gradient_shape_must_agree(either_jit):
    x, mean, inv_std = make_inputs((2, 3, 4), "NCHW", 2)
    with pytest.raises(tz.InvalidValueError, match=r"\[2, 3, 4\].*dy of shape \[2, 3, 5\]"):
        either_jit(tz.channel_backprop_stats)(x, mean, inv_std, sample((2, 3, 5)))


@pytest.mark.parametrize(
    ("shapes", "order", "message"),
    [
        ([(3,), (3,), (3,)], "NCHW", "rank 2 or more"),
        ([(2, 3), (1, 3), (3,)], "NCHW", "scale of rank 1"),
        ([(2, 3), (3,), (3,)], 'N"C', "NCHW, NHWC"),
    ],
)
def test_malformed_calls(shapes, order, message):
    with pytest.raises(tz.InvalidValueError, match=message):
        tz.affine_channel(*map(sample, shapes), order=order)


@pytest.mark.parametrize("order", ORDERS)
def test_maps_around_affine_channel_are_one_kernel(order):
    block = tz.jit(lambda x, s, b: np.maximum(tz.affine_channel(x / 255, s, b, order=order), 0))
    vector = tz.Spec(["c"], "float32")
    x = tz.Spec(list(order.lower()), "float32")
    assert block.lower(x, vector, vector).kernel_count == 1


def test_a_map_and_two_sums_of_its_input_are_one_kernel():
    @tz.jit
    def backward(x, mean, inv_std, dy):
        return dy * inv_std[:, None, None], tz.channel_backprop_stats(x, mean, inv_std, dy)

    x, mean, inv_std = make_inputs((4, 8, 9, 9), "NCHW", 2)
    assert backward.lower(x, mean, inv_std, x).kernel_count == 1


@pytest.mark.parametrize("order", ORDERS)
def test_channel_stats_and_moments(jit, order):
    both = jit(lambda x: (tz.channel_stats(x, order=order), tz.channel_moments(x, order=order)))
    for shape in [(5, 3), (2, 19, 37), (2, 3, 7, 7), (0, 3, 4)]:
        x = sample(shape)
        wide, axes = x.astype(np.float64), get_other_axes(x, order)
        (total, squares), moments = both(x)
        assert_sum(total, wide.sum(axes), np.abs(wide).sum(axes))
        assert_sum(squares, (wide**2).sum(axes), (wide**2).sum(axes))
        expected = (run_numpy(f, wide, axes).astype(np.float32) for f in (np.mean, np.var))
        assert_same(moments, tuple(expected), rtol=3e-6, atol=2e-6)


def test_channel_moments_do_not_cancel(jit):
    x = np.float32([[10000], [10001], [10002], [10003]])
    assert_same(jit(tz.channel_moments)(x), (np.float32([10001.5]), np.float32([1.25])))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("shape", [(9, 3), (2, 5, 7, 3)], ids=str)
def test_batch_norm(either_jit, order, shape):
    def normalize(x, scale, bias, mean, var):
        return (
            tz.batch_norm(x, scale, bias, order=order, return_stats=True),
            tz.batch_norm(x, scale, bias, mean, var, order=order, epsilon=0.1),
        )

    def formula(x, *parameters, epsilon):
        scale, bias, mean, var = (spread(parameter, x, order) for parameter in parameters)
        return (x - mean) / np.sqrt(var + epsilon) * scale + bias

    def reference(x, scale, bias, mean, var):
        own = x.mean(get_other_axes(x, order)), x.var(get_other_axes(x, order))
        given = formula(x, scale, bias, mean, var, epsilon=0.1)
        return (formula(x, scale, bias, *own, epsilon=1e-5), *own), given

    *inputs, var = make_inputs(shape, order, 4, "float64")
    check(either_jit, normalize, *inputs, var**2, reference=reference, rtol=1e-12, atol=1e-12)


def test_batch_norm_takes_both_statistics_or_neither():
    with pytest.raises(tz.InvalidValueError, match="both"):
        tz.batch_norm(*make_inputs((4, 3), "NCHW", 3))


@pytest.mark.parametrize("order", ORDERS)
def test_channel_shuffle(jit, order):
    shuffle = jit(lambda x: tz.channel_shuffle(x, 3, order=order))
    for shape, dtype in [((5, 6), "bool"), ((2, 51, 3, 51), "uint8"), ((0, 3, 3), "float32")]:
        x = sample(shape, dtype)
        axis = get_channel_axis(x, order)
        sources = np.arange(shape[axis]).reshape(3, -1).T.ravel()
        assert_same(shuffle(x), x.take(sources, axis))


@pytest.mark.parametrize("groups", [0, 4, 7])
def test_groups_must_divide_the_channels(either_jit, groups):
    with pytest.raises(tz.InvalidValueError, match=rf"\b6\b.* {groups}\b| {groups}\b.*\b6\b"):
        either_jit(tz.channel_shuffle)(sample((2, 6, 3)), groups)


@pytest.mark.parametrize("value", [101.7, 1234567.1, 3.3e27])
def test_a_constant_channel_has_no_variance(either_jit, value):
    x, ones = np.full((999, 2), value, np.float32), np.ones(2, np.float32)
    y, mean, var = either_jit(lambda x: tz.batch_norm(x, ones, 0 * ones, return_stats=True))(x)
    assert (mean == x[0]).all()
    assert not var.any()
    assert not y.any()


def test_batch_norm_keeps_its_digits_under_a_large_mean(either_jit):
    x = (1e4 + 0.01 * np.random.default_rng(0).standard_normal((1000, 2))).astype(np.float32)
    ones, exact = np.ones(2, np.float32), x.astype(np.float64)
    expected = (exact - exact.mean(0)) / np.sqrt(exact.var(0) + 1e-5)
    np.testing.assert_allclose(either_jit(tz.batch_norm)(x, ones, 0 * ones), expected, atol=1e-5)


def test_an_infinite_scale_gives_infinities(either_jit):
    x, scale = np.array([[1], [-2]], np.float32), np.array([np.inf], np.float32)
    assert either_jit(tz.batch_norm)(x, scale, x[0]).tolist() == [[np.inf], [-np.inf]]
