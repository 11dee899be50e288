"""A program under construction, whose values the reference computes as it grows."""

import contextlib
import math
import warnings
from dataclasses import dataclass, field

import numpy as np
from numpy_oracle import DTYPES, FLOATS

from random_programs import reference
from random_programs.arrays import LAYOUTS
from random_programs.interval import Interval, UnpredictableError, is_float
from random_programs.program import Input, Step, make_scope

# How the reference refuses an expression that is invalid, or that it cannot check.
REFUSALS = (UnpredictableError, ArithmeticError, IndexError, TypeError, ValueError)
_MAX_RANK = 6


@contextlib.contextmanager
def quiet_numpy():
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


@dataclass
class Batch:
    """A `tz.vmap` whose function is being built."""

    size: int
    # For each further parameter of the function, the name of what has its rows.
    arguments: dict[str, str] = field(default_factory=dict)


class Builder:
    library = reference.LIBRARY

    def __init__(self, random, max_size, weights):
        self.random = random
        self.weights = weights
        # How many functions are open, how often the innermost runs, and which are those of batches.
        self.depth, self.repeats, self.batches = 0, 1, []
        self.max_size = max_size
        self.inputs, self.steps = [], []
        self.values = {}
        # The names that later steps may read.
        self.readable = []
        self._favourite_dtype = "float32" if self.chance(0.4) else random.choice(DTYPES).name
        self._favourite_values = random.choice(["whole", "whole", "spread", "spread", "edges"])
        self.is_channels_last = self.chance(0.15)

    def chance(self, probability):
        return self.random.random() < probability

    def choose(self, *options):
        return self.random.choice(options)

    def choose_move(self):
        return self.random.choices(list(self.weights), list(self.weights.values()))[0]

    def choose_dtype(self):
        return self._favourite_dtype if self.chance(0.6) else self.random.choice(DTYPES).name

    def choose_float_dtype(self):
        return "float32" if self.chance(0.5) else self.random.choice(FLOATS).name

    def require_room(self, shape):
        if math.prod(max(size, 1) for size in shape) > self.max_size or len(shape) > _MAX_RANK:
            raise ValueError("a value is too large")

    def add_input(self, shape, dtype=None, values=None):
        """Within the function of a batch, it may have a value for each row."""
        self.require_room(shape)
        batches = [batch for batch in self.batches if self.chance(0.6)]
        name = self._add_array((*(batch.size for batch in batches), *shape), dtype, values)
        for depth, batch in enumerate(batches):
            row = f"r{len(self.inputs) - 1}_{depth}"
            batch.arguments[row], self.values[row] = name, self.values[name][0]
            name = row
        return name

    def _add_array(self, shape, dtype, values):
        if values is None:
            other = self.choose("whole", "spread", "positive", "edges")
            values = self._favourite_values if self.chance(0.7) else other
        layout = "row-major" if self.chance(0.65) else self.random.choice(LAYOUTS)
        layout = "channels-last" if self.is_channels_last else layout
        name, seed = f"x{len(self.inputs)}", self.random.randrange(1000)
        self.inputs.append(
            Input(name, tuple(shape), dtype or self.choose_dtype(), values, layout, seed)
        )
        self.values[name] = Interval(self.inputs[-1].make())
        return name

    def evaluate(self, expression):
        return eval(expression, make_scope(self.library) | self.values)

    def add_step(self, expression, *, is_final=False):
        """Returns the names of the results. No later step reads those of a final one."""
        results = self.evaluate(expression)
        results = [results] if isinstance(results, Interval) else results
        for result in results:
            self.require_room(result.shape)
        first = sum(len(step.targets) for step in self.steps)
        names = [f"v{first + i}" for i in range(len(results))]
        targets = (Input(n, r.shape, r.dtype.name) for n, r in zip(names, results, strict=True))
        self.steps.append(Step(tuple(targets), expression))
        self.values.update(zip(names, results, strict=True))
        self.readable += [] if is_final else names
        return names

    def pick(self, accepts=lambda value: True):
        """A name and its value. The latest makes a chain, and an earlier one a diamond."""
        names = [name for name in self.readable if accepts(self.values[name])]
        name = names[-1] if self.chance(0.6) else self.random.choice(names)
        return name, self.values[name]

    def pick_float(self, min_rank=0):
        name, x = self.pick(lambda value: value.ndim >= min_rank)
        if not is_float(x.dtype):
            (name,) = self.add_step(f"tz.astype({name}, {self.choose_float_dtype()!r})")
        return name, self.values[name]

    def find_or_add(self, shape, dtype, values=None):
        """The name of a value of just this type."""
        matches = [
            name
            for name in self.readable
            if (self.values[name].shape, self.values[name].dtype) == (tuple(shape), dtype)
        ]
        if matches and self.chance(0.7):
            return self.random.choice(matches)
        return self.add_input(shape, dtype.name, values)

    def find_partner(self, name):
        """An operand that broadcasts against the named value."""
        x = self.values[name]
        if self.chance(0.15):
            return self.choose_scalar(x.dtype)
        others = [n for n in self.readable if n != name and self._broadcasts(x, self.values[n])]
        if others and self.chance(0.75):
            return self.random.choice(others)
        shape = x.shape
        if self.chance(0.5):
            shape = [1 if self.chance(0.4) else size for size in shape[self.choose(0, 0, 1, 2) :]]
        return self.add_input(shape, x.dtype.name if self.chance(0.8) else None)

    def choose_scalar(self, dtype):
        if is_float(dtype):
            return repr(self.choose(0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 0.1, 3.0, -2.5))
        return repr(self.choose(0, 1, 1, 2, 3, 7, 8, 100, -1, -3))

    def _broadcasts(self, a, b):
        try:
            self.require_room(np.broadcast_shapes(a.shape, b.shape))
        except ValueError:
            return False
        return True
