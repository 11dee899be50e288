"""Turns a seed into a differentiable float64 program."""

import contextlib
import math
import random

from random_programs import control_moves, moves, sorting_moves
from random_programs.builder import REFUSALS, Builder, quiet_numpy
from random_programs.generate import (
    MAX_ATTEMPTS,
    MAX_SMALL_SIZE,
    choose_large_shape,
    choose_small_shape,
    lay_out,
)
from random_programs.gradients import points
from random_programs.gradients.differences import predict
from random_programs.gradients.program import GradientProgram
from random_programs.interval import is_float

_LARGE_SHARE = 0.04
# The more elements there are, the likelier it is that one lies within a step of a kink.
_MAX_LARGE_SIZE = 50_000


class _FloatBuilder(Builder):
    library = points.LIBRARY

    def choose_dtype(self):
        return "float64"

    def choose_float_dtype(self):
        return "float64"

    def add_input(self, shape, dtype=None, values=None):
        return super().add_input(shape, dtype, values or self.choose(*["normal"] * 3, "positive"))

    def add_step(self, expression, *, is_final=False):
        """Only the move that makes a mask or indices reads them."""
        names = super().add_step(expression, is_final=is_final)
        self.readable = [name for name in self.readable if is_float(self.values[name].dtype)]
        return names


def _beside_pole(b):
    """Few values keep clear of a pole by chance."""
    name, _ = b.pick()
    lifted = b.choose(f"tz.add(tz.square({name}), 0.5)", f"tz.add(tz.sin({name}), 1.5)")
    (positive,) = b.add_step(lifted)
    if b.chance(0.5):
        function = b.choose(
            "tz.log", "np.log2", "np.log10", "tz.log1p", "tz.sqrt", "tz.rsqrt", "tz.reciprocal"
        )
        b.add_step(f"{function}({positive})")
    elif b.chance(0.4):
        b.add_step(f"tz.power({positive}, {b.find_partner(name)})")
    else:
        function = b.choose("divide", "divide", "remainder")
        b.add_step(f"tz.{function}({b.find_partner(name)}, {positive})")


def _within_domain(b):
    name, _ = b.pick()
    (inside,) = b.add_step(f"tz.multiply(tz.sin({name}), 0.9)")
    call = b.choose("arcsin({})", "arccos({})", "arctanh({})", "arccosh(tz.add({}, 2))")
    b.add_step(f"np.{call.format(inside)}")


def _whole_power(b):
    b.add_step(f"tz.power({b.pick()[0]}, {b.choose(1, 2, 3, 3.0, -1, -2.0)})")


# Differences say nothing of a straight-through gradient or of a change of precision. A while loop
# has no reverse mode, a variable cannot be written, and the other moves make only constants.
_LEFT_OUT = (
    control_moves.while_loop,
    moves.write_argument,
    sorting_moves.search,
    moves.quantize,
    moves.cast,
    moves.locate_extreme,
    moves.lengths_range_fill,
    moves.random_fill,
)
_WEIGHTS = {move: weight for move, weight in moves.WEIGHTS.items() if move not in _LEFT_OUT} | {
    moves.math_function: 9,
    moves.softmax: 3,
    moves.channel_op: 7,
    _beside_pole: 6,
    _within_domain: 2,
    _whole_power: 1,
}


def _choose_shape(source):
    if source.random() >= _LARGE_SHARE:
        return choose_small_shape(source)
    while math.prod(shape := choose_large_shape(source)) > _MAX_LARGE_SIZE:
        pass
    return shape


def build(seed):
    source = random.Random(seed)
    shape = _choose_shape(source)
    is_large = math.prod(shape) > MAX_SMALL_SIZE
    length = source.choice([1, 2, 3] if is_large else [1, 2, 3, 3, 4, 4, 5, 6, 7, 9])
    builder = _FloatBuilder(
        source, max_size=3 * max(math.prod(shape), MAX_SMALL_SIZE), weights=_WEIGHTS
    )

    with quiet_numpy():
        builder.readable.append(builder.add_input(shape))
        for _ in range(MAX_ATTEMPTS):
            with contextlib.suppress(*REFUSALS):
                builder.choose_move()(builder)
            if len(builder.readable) > length:
                break

    floats = [step for step in builder.steps if set(step.names) & set(builder.readable)]
    read = {name for step in floats for name in step.operands}
    names = [name for step in floats for name in step.names if name in builder.readable]
    results = lay_out(builder, [x for x in names if x not in read or source.random() < 0.12])
    return GradientProgram(
        tuple(builder.inputs),
        tuple(builder.steps),
        results,
        tuned_is_dynamic=source.random() < 0.5,
        plain_is_dynamic=source.random() < 0.5,
        held=tuple(x.name for x in builder.inputs[1:] if source.random() < 0.25),
    ).without_dead_code()


def generate(seed):
    """A program, and the estimates of its results or None."""
    program = build(seed)
    return program, predict(program)
