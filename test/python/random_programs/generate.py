"""Turns a seed into a program."""

import contextlib
import math
import random

from random_programs.builder import REFUSALS, Builder, quiet_numpy
from random_programs.moves import WEIGHTS
from random_programs.program import Program

# Around the widths of vectors, and a few that reshapes and shuffles can divide.
_SIZES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 64, 67, 130)
MAX_SMALL_SIZE = 3000
_LARGE_SHARE = 0.1
MAX_ATTEMPTS = 200


def choose_small_shape(source):
    rank = source.choice([0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5])
    shape = [source.choice(_SIZES) for _ in range(rank)]
    while math.prod(shape) > MAX_SMALL_SIZE:
        shape[source.randrange(rank)] = source.randint(1, 4)
    if shape and source.random() < 0.06:
        shape[source.randrange(rank)] = 0
    return shape


def choose_large_shape(source, most_bits=18):
    """Enough elements for several tasks, split reductions and tiles."""
    size = int(2 ** source.uniform(14.2, most_bits))
    few, some = source.randint(2, 8), source.choice([16, 33, 64, 100, 257, 1030])
    side = math.isqrt(size // (2 * few))
    return source.choice(
        [
            [size],
            [size // few, few],
            [few, size // few],
            [size // some, some],
            [some, size // some],
            [few, size // (few * some) + 1, some],
            [2, few, side, side + 1],
            [2, side, side + 1, few],
            [size // (49 * 24), 24, 7, 7],
        ]
    )


def lay_out(builder, names):
    """The results of a program on channels-last inputs are channels-last too."""

    def store_channels_last(name):
        axes = tuple(sorted(range(builder.values[name].ndim), key=lambda axis: axis == 1))
        return builder.add_step(f"tz.with_layout({name}, {axes})", is_final=True)[0]

    return tuple(map(store_channels_last, names) if builder.is_channels_last else names)


def generate(seed, large_share=_LARGE_SHARE, most_bits=18):
    """A program, and the intervals of its results."""
    source = random.Random(seed)
    is_large = source.random() < large_share
    shape = choose_large_shape(source, most_bits) if is_large else choose_small_shape(source)
    length = source.choice([1, 2, 3, 4, 5] if is_large else [2, 3, 3, 4, 4, 5, 6, 7, 9, 12])
    if not is_large and source.random() < 0.01:
        length = 40
    builder = Builder(source, max_size=3 * max(math.prod(shape), MAX_SMALL_SIZE), weights=WEIGHTS)

    with quiet_numpy():
        builder.readable.append(builder.add_input(shape))
        for _ in range(MAX_ATTEMPTS):
            with contextlib.suppress(*REFUSALS):
                builder.choose_move()(builder)
            if len(builder.steps) >= length:
                break

    read = {name for step in builder.steps for name in step.operands}
    names = [name for step in builder.steps for name in step.names]
    results = lay_out(builder, [x for x in names if x not in read or source.random() < 0.12])
    program = Program(
        tuple(builder.inputs),
        tuple(builder.steps),
        results,
        tuned_is_dynamic=source.random() < 0.5,
        plain_is_dynamic=source.random() < 0.5,
    )
    return program.without_dead_code(), [builder.values[name] for name in results]
