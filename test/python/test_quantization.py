import numpy as np
import pytest
from numpy_oracle import assert_same, check, sample

import tazza as tz


@pytest.mark.parametrize(
    ("values", "zero_point", "mode", "expected"),
    [
        ([0.5, 1.5, 2.5, -0.5], 3, "onnx", [3, 5, 5, 3]),
        ([0.5, 1.5, 2.5, -0.5], 3, "dnnlowp", [4, 4, 6, 2]),
        ([np.inf, -np.inf, 3e9, np.nan], 10, "onnx", [255, 0, 255, 10]),
        ([np.inf, -np.inf, 3e9, np.nan], 10, "dnnlowp", [255, 0, 255, 255]),
    ],
)
def test_ties_and_extremes(either_jit, values, zero_point, mode, expected):
    x = np.tile(np.float32(values), 9)
    quantized = either_jit(tz.quantize)(x, 1, zero_point, mode=mode)
    assert_same(quantized, np.tile(np.uint8(expected), 9))


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_round_trip(either_jit, dtype, axis):
    def round_trip(x, scale, zero):
        q = tz.quantize(x, scale, zero, dtype=dtype, axis=axis)
        fake = tz.fake_quantize(x, scale, zero, dtype=dtype, axis=axis)
        return q, tz.dequantize(q, scale, zero, axis=axis), fake

    def reference(x, scale, zero):
        if axis == 0:
            scale, zero = scale[:, None], zero[:, None]
        q = np.clip(np.rint(x / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max)
        restored = scale * (q - zero).astype(np.float32)
        return q.astype(dtype), restored, restored

    x = sample((5, 37))
    shape = () if axis is None else x.shape[axis]
    scale, zero = np.abs(sample(shape, seed=1)) / 50, sample(shape, dtype, seed=2).astype(np.int64)
    check(either_jit, round_trip, x, scale, zero, reference=reference)


def test_python_scales_dequantize_to_float32():
    assert_same(tz.dequantize(np.uint8([0, 5]), 0.5, 1), np.float32([-0.5, 2]))


@pytest.mark.parametrize("optimize", [True, False])
def test_choose_qparams_follows_dnnlowp(optimize):
    choose = tz.jit(tz.choose_qparams, dynamic=True, optimize=optimize)
    for values, scale, zero_point in [
        ([], 0.1, 0),
        ([0, 0], 0.1, 0),
        ([0, 1e-44], 0.1, 0),
        ([3, 3], 3 / 255, 0),
        ([-3, -3], 3 / 255, 255),
        ([-1, 1], 2 / 255, 127),
        ([np.nan, -1, np.inf, 1], 2 / 255, 127),
        ([-1e-6, 3e-6], 6.1e-5, 64),
    ]:
        assert_same(choose(np.float32(values)), (np.float32(scale), np.int32(zero_point)))


def test_choose_qparams_options(either_jit):
    def choose(x):
        return (
            tz.choose_qparams(x, axis=0),
            tz.choose_qparams(x, symmetric=True, dtype="int8"),
            tz.choose_qparams(x, power_of_two=True)[0],
            tz.choose_qparams(x[0], precision=4),
        )

    expected = (
        (np.float32([3 / 255, 1 / 255]), np.int32([0, 255])),
        (np.float32(3 / 127), np.int32(0)),
        np.float32(1 / 32),
        (np.float32(3 / 15), np.int32(0)),
    )
    assert_same(either_jit(choose)(np.float32([[0, 3], [-1, 0]])), expected, rtol=2e-7)


def test_zeros_survive_the_round_trip(either_jit):
    fake = either_jit(lambda x: tz.fake_quantize(x, *tz.choose_qparams(x)))
    for values in ([0, 0], [0, 1e-44], [-0.3, 0, 7]):
        x = np.float32(values)
        assert not fake(x)[x == 0].any()


@pytest.mark.parametrize(
    ("scale", "zero_point", "options", "error"),
    [
        (1.0, 0.5, {}, TypeError),
        (1.0, 0, {"dtype": "int16"}, TypeError),
        (1.0, 0, {"mode": "nearest"}, ValueError),
        (1.0, 0, {"axis": 1}, ValueError),
        (np.ones(3), np.zeros(3, int), {}, ValueError),
        (np.ones(3), np.zeros(3, int), {"axis": 0}, ValueError),
        (np.ones(3), np.zeros(3, int), {"axis": 2}, IndexError),
    ],
)
def test_malformed_calls(scale, zero_point, options, error):
    with pytest.raises(error) as failure:
        tz.quantize(sample((2, 3)), scale, zero_point, **options)
    assert isinstance(failure.value, tz.Error)


def test_parameters_that_disagree_with_each_other(jit):
    x, zero_point = np.ones(3, np.float32), np.ones(4, np.int32)
    with pytest.raises(ValueError, match=r"zero_point of shape \[3\].* not \[4\]"):
        jit(lambda data: tz.quantize(data, x, zero_point, axis=0))(x)


def test_choose_qparams_saturates_float64():
    scale, zero_point = tz.choose_qparams(np.array([1e39, 1.0]))
    assert (scale, zero_point) == (np.float32(float(np.finfo(np.float32).max) / 255), 0)
