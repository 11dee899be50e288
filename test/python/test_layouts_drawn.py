"""Drawn chains of ops between convolutions, against NumPy."""

import math
import random

import numpy as np
import pytest

import tazza as tz

NUM_STEPS = 9


def convolve(x, filters, stride, groups):
    """Along the last two axes, padded to fit any window."""
    padding = filters.shape[-1] // 2
    if not isinstance(x, np.ndarray):
        return tz.conv(x, filters, stride=stride, padding=padding, groups=groups)
    x = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = np.lib.stride_tricks.sliding_window_view(x, filters.shape[2:], (2, 3))
    windows = windows[:, :, ::stride, ::stride]
    windows = windows.reshape(len(x), groups, -1, *windows.shape[2:])
    grouped = filters.reshape(groups, -1, *filters.shape[1:])
    y = np.einsum("ngchwij,gocij->ngohw", windows, grouped)
    return y.reshape(len(x), -1, *y.shape[3:])


def draw_convolution(draw, shape):
    groups = draw.choice([n for n in range(1, shape[1] + 1) if shape[1] % n == 0])
    window, stride = draw.choice([1, 3]), draw.choice([1, 1, 2])
    size = (groups * draw.randint(1, 3), shape[1] // groups, window, window)
    filters = np.random.default_rng(draw.getrandbits(32)).uniform(-0.5, 0.5, size)
    return lambda x: convolve(x, filters, stride, groups)


def draw_regrouping(draw, shape):
    """Splits an axis, permutes and normalizes, and merges two neighbours."""
    axis, merged, summed = draw.randrange(4), draw.randrange(4), draw.randrange(5)
    factor = draw.choice([n for n in range(1, shape[axis] + 1) if shape[axis] % n == 0])
    order = draw.sample(range(5), 5) if draw.random() < 0.5 else range(5)

    def regroup(x):
        x = x.reshape(*x.shape[:axis], factor, -1, *x.shape[axis + 1 :]).transpose(*order)
        x = np.sin(x) - x.mean(summed, keepdims=True)
        return x.reshape(*x.shape[:merged], -1, *x.shape[merged + 2 :])

    return regroup


def draw_other(draw, shape):
    axis, order = draw.randrange(4), draw.sample(range(4), 4)
    axes = tuple(draw.sample(range(4), draw.randint(1, 3)))
    widths = [(draw.randrange(2), draw.randrange(2)) for _ in shape]
    indices = np.array([draw.randrange(shape[axis]) for _ in range(6)])
    grid = indices.reshape(3, 2)
    mixing = np.cos(np.arange(shape[-1] * 3)).reshape(-1, 3)
    return draw.choice(
        [
            lambda x: x * np.tanh(x.sum(axes, keepdims=True)),
            lambda x: np.tanh(x).mean(axes, keepdims=True),
            lambda x: np.pad(x, widths),
            lambda x: x[(slice(None),) * axis + (slice(None, None, -2),)],
            lambda x: np.concatenate([x, np.sin(x)], axis),
            lambda x: np.cumsum(x, axis),
            lambda x: np.repeat(x, 2, axis),
            lambda x: np.take(x, indices, axis),
            lambda x: np.sin(np.take(x, grid, axis)).sum(axis + 1),
            lambda x: x + np.expand_dims(np.take(x, indices[0], axis), axis),
            lambda x: x.transpose(order),
            lambda x: np.sin(x.reshape(math.prod(x.shape[:axis]), -1)).reshape(x.shape),
            lambda x: np.sin(x.reshape(x.shape[::-1])),
            lambda x: x @ mixing,
        ]
    )


def draw_program(seed):
    draw = random.Random(seed)
    shape = [draw.choice([1, 2, 3, 4, 6]) for _ in range(4)]
    x = y = np.random.default_rng(seed).uniform(-1, 1, shape)
    steps = []
    for _ in range(NUM_STEPS):
        kind = draw.choice([draw_convolution, draw_regrouping, draw_other, draw_other])
        steps.append(kind(draw, y.shape))
        y = steps[-1](y)
    also_returned = draw.randrange(NUM_STEPS)

    def program(x):
        values = [x := step(x) for step in steps]
        return values[-1], values[also_returned]

    return program, x


@pytest.mark.parametrize("seed", range(24))
def test_values_and_gradient(seed):
    program, x = draw_program(seed)

    def loss(x):
        return sum(np.sin(y).sum() for y in program(x))

    def both(x):
        return program(x), tz.grad(loss)(x)

    results, gradient = tz.jit(both, dynamic=seed % 3 == 0)(x)
    for actual, expected in zip(results, program(x), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9, strict=True)
    # An imaginary step gives the slope without cancellation.
    direction = np.random.default_rng(0).uniform(-1, 1, x.shape)
    slope = loss(x + 1e-30j * direction).imag * 1e30
    np.testing.assert_allclose((gradient * direction).sum(), slope, rtol=1e-7, atol=1e-7)
