"""How many passes over the data a program takes."""

import numpy as np
import pytest

import tazza as tz

MAPS = np.zeros((4, 12, 6, 6), np.float32)
CHANNELS = np.zeros(12, np.float32)


def affine_relu_shuffle(x, scale, bias):
    return tz.channel_shuffle(tz.relu(tz.affine_channel(x, scale, bias)), 3)


def affine_gradients(x, scale, bias, dy):
    return tz.vjp(tz.affine_channel, x, scale, bias)[1](dy)


def requantize(x):
    scale, zero = tz.choose_qparams(x)
    levels = tz.channel_shuffle(tz.quantize(x, scale, zero), 3, order="NHWC")
    return tz.dequantize(levels, scale, zero)


def add_noise(x):
    return x + tz.gaussian_fill(x.shape)


def integral_in_numpy_notation(x):
    return np.pad(x.cumsum(3).cumsum(2), ((0, 0), (0, 0), (1, 0), (1, 0)))


def product_and_relu(a, b):
    return tz.relu((a[:, :, None] * b).sum(1))


def group_statistics(x):
    return np.sqrt((x[1:] + 1).reshape(x.shape[0] - 1, 3, -1).sum(2))


def train_block(x, residual, scale, bias, dy):
    def block(x, residual, scale, bias):
        return tz.channel_shuffle(tz.relu(tz.batch_norm(x, scale, bias) + residual), 3)

    y, pullback = tz.vjp(block, x, residual, scale, bias)
    return y, pullback(dy)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("function", "arguments", "count"),
    [
        (affine_relu_shuffle, [MAPS, CHANNELS, CHANNELS], 1),
        (affine_gradients, [MAPS, CHANNELS, CHANNELS, MAPS], 1),
        (requantize, [MAPS], 2),
        (add_noise, [MAPS], 1),
        (product_and_relu, [np.zeros((5, 7)), np.zeros((7, 9))], 2),
        (product_and_relu, [np.zeros((8, 8)), np.zeros((8, 8))], 2),
        (group_statistics, [MAPS], 1),
        (tz.integral_image, [MAPS], 1),
        (integral_in_numpy_notation, [MAPS], 1),
        (train_block, [MAPS, MAPS, CHANNELS, CHANNELS, MAPS], 4),
    ],
)
def test_kernel_count(function, arguments, count, dynamic):
    assert tz.jit(function, dynamic=dynamic).lower(*arguments).kernel_count == count


def test_quantized_levels_stay_out_of_memory():
    assert "xi8>" not in tz.jit(requantize).lower(MAPS).text("linalg")


def shuffle_block(kept, x, scale, bias):
    y = tz.relu(tz.batch_norm(x, scale, bias))
    halves = np.split(tz.channel_shuffle(np.concatenate([kept, y], 1), 2), 2, 1)
    return [tz.with_layout(result, (0, 2, 3, 1)) for result in (y, *halves)]


def test_a_channels_last_block_neither_transposes_nor_divides_indices():
    maps = np.zeros((4, 5, 7, 12), np.float32).transpose(0, 3, 1, 2)
    text = tz.jit(shuffle_block).lower(maps, maps, CHANNELS, CHANNELS).text("linalg")
    assert "4x12x5x7" not in text
    assert "divui" not in text
