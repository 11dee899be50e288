"""Drawn sequences of views and writes, on arguments that overlap in drawn ways, against NumPy.

`python test_writes_drawn.py FIRST COUNT` runs more of them.
"""

import functools
import math
import random
import sys

import gpu_harness
import numpy as np
import pytest

import tazza as tz

SHAPES = [(6,), (3, 4), (4, 3), (2, 3, 4), (4, 1, 2), (4, 4), ()]


def draw_slice(draws, size):
    ends = [None, None, *range(-size - 1, size + 2)]
    step = draws.choice([None, None, 1, 2, 3, -1, -2])
    return slice(draws.choice(ends) if draws.random() < 0.5 else None, draws.choice(ends), step)


def draw_key(draws, shape):
    items = []
    for size in shape[: draws.randint(0, len(shape))]:
        items += [None] * (draws.random() < 0.1)
        is_int = size and draws.random() < 0.3
        items.append(draws.randrange(-size, size) if is_int else draw_slice(draws, size))
    return (*items, ...)


def draw_view(draws, shape):
    """A function of an array. Those that reshape may copy."""
    axes = draws.sample(range(len(shape)), len(shape))
    key, count = draw_key(draws, shape), math.prod(shape)
    rows = draws.choice([n for n in range(1, count + 1) if count % n == 0] or [1])
    order = draws.choice("CCF")
    return draws.choice(
        [
            *[lambda x: x[key]] * 4,
            lambda x: x.transpose(axes),
            lambda x: np.flip(x[None], axes[:1])[0, ...],
            lambda x: x.reshape(rows, count // rows, order=order),
            lambda x: x.ravel(order),
            lambda x: np.split(x[None], [1], -1)[1],
            lambda x: x.view("uint32").view("int32"),
            lambda x: x.copy(),
            lambda x: x[None] + 1,
        ]
    )


def draw_write(draws, shape):
    """A function of the target and of another array."""
    key, number = draw_key(draws, shape), draws.randint(2, 99)
    picks = draws.choices(range(shape[0]), k=2) if shape and shape[0] else ...
    part = np.empty(shape)[key].shape

    def count_up(sizes):
        return np.arange(math.prod(sizes), dtype="int32").reshape(sizes) + number

    def assign(x, y):
        x[key] = count_up(part) + y.sum(dtype="int32")

    def add(x, y):
        x[key] += y.sum(dtype="int32")

    def pick(x, y):
        x[picks] = number

    def mask(x, y):
        x[x % 3 == 0] = number

    def mirror(x, y):
        x[...] = np.flip(x)

    def store(x, y):
        np.subtract(count_up(shape), x, out=x)

    return draws.choice([assign, assign, add, pick, mask, mirror, store, lambda x, y: x.fill(3)])


def draw_arguments(draws):
    """For each, its shape, offset and strides in one vector of 64 elements."""
    memory, layouts = np.empty(64, "int32"), []
    for _ in range(draws.randint(1, 3)):
        shape = draws.choice(SHAPES)
        start = draws.choice([0, 0, 1, 4, 16, 40])
        x = memory[start : start + math.prod(shape)].reshape(shape)
        if draws.random() < 0.4:
            x = x.transpose(draws.sample(range(x.ndim), x.ndim))
        if draws.random() < 0.4:
            x = x[draw_key(draws, x.shape)]
        layouts.append((x.shape, x.ctypes.data - memory.ctypes.data if x.size else 0, x.strides))
        layouts += layouts[-1:] * (draws.random() < 0.1)
    return layouts


def view_on_host(memory, layouts):
    return [np.ndarray(shape, "int32", memory, start, steps) for shape, start, steps in layouts]


def run_step(pool, step):
    function, target, source = step
    if source is None:
        pool.append(function(pool[target]))
    else:
        function(pool[target], pool[source])


def check(seed, *, device=None):
    """Returns whether the function could be traced."""
    draws = random.Random(seed)
    layouts, expected = draw_arguments(draws), np.arange(64, dtype="int32")
    pool, steps = view_on_host(expected, layouts), []
    for _ in range(draws.randint(2, 7)):
        target = max(draws.randrange(len(pool)), draws.randrange(len(pool)))
        if draws.random() < 0.55:
            steps.append((draw_view(draws, pool[target].shape), target, None))
        else:
            steps.append(
                (draw_write(draws, pool[target].shape), target, draws.randrange(len(pool)))
            )
        run_step(pool, steps[-1])
    returned = draws.sample(range(len(pool)), min(len(pool), 2))

    def function(*arrays):
        own = [*arrays]
        for step in steps:
            run_step(own, step)
        return [own[i] for i in returned]

    options = {"dynamic": seed % 2 == 1, "optimize": bool(device) or seed % 4 > 1}
    memory = np.arange(64, dtype="int32")
    if device:
        memory = tz.to_device(memory, device)
        code = tz._base.dtypes.to_code(memory.dtype)
        arguments = [memory._view(shape, strides, start, code) for shape, start, strides in layouts]
    else:
        arguments = view_on_host(memory, layouts)
    refusal = None
    try:
        results = tz.jit(function, **options)(*arguments)
    except tz.TraceError as error:
        refusal = str(error)
    if refusal:
        assert "by the layout in memory" in refusal
        assert gpu_harness.fetch(memory).tolist() == [*range(64)]
        return False
    assert gpu_harness.fetch(memory).tolist() == expected.tolist(), seed
    assert [x.tolist() for x in gpu_harness.fetch(results)] == [pool[i].tolist() for i in returned]
    return True


@pytest.mark.parametrize("first", range(0, 100, 25))
def test_drawn_writes(first):
    assert sum(map(check, range(first, first + 25))) > 20


def test_drawn_writes_on_a_gpu(cuda):
    assert sum(map(functools.partial(check, device=cuda), range(1000, 1016))) > 12


if __name__ == "__main__":
    start, count = map(int, sys.argv[1:])
    print(sum(map(check, range(start, start + count))), "of", count, "were traced, and agree")
