"""Programs as plain data, which can be sent to a worker, edited and printed."""

import math
import re
import types
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from random_programs.arrays import make_array
from random_programs.interval import Interval, UnpredictableError, is_float, with_either_zero

NAME = re.compile(r"\b[xv]\d+\b")
_MAX_LITERAL_SIZE = 24


def store(x, key, update):
    """Item assignment, as an expression."""
    x[key] = update
    return x


def assign(x, key, update):
    return store(x.copy(), key, update)


def overwrite(x, *writes):
    """Makes each `write(x)`, a key and an update, in an argument. Gives a copy of the outcome."""
    for write in writes:
        store(x, *write(x))
    return x.copy()


def combine_at(name, x, key, update):
    """The `at` of a ufunc, on a copy."""

    def combine(array, key, terms):
        array = array.copy()
        # NumPy may read past the end of terms that it has to broadcast.
        getattr(np, name).at(array, key, np.broadcast_to(terms, array[key].shape).copy())
        return array

    if not isinstance(x, Interval):
        return combine(x, key, update)
    if name in ("add", "multiply") and (is_float(x.dtype) or x.dtype == bool):
        raise UnpredictableError("only integers combine exactly in any order")
    key = tuple(part.get_number() if isinstance(part, Interval) else part for part in key)
    return with_either_zero(Interval(combine(x.get_number(), key, update.get_number())))


def accumulate(name, x, axis):
    """The `accumulate` of the ufunc for an extreme."""
    if isinstance(x, Interval):
        return with_either_zero(x.map(lambda array: accumulate(name, array, axis)))
    return getattr(np, name).accumulate(x, axis)


def windows(x, length, axis):
    """`sliding_window_view`, for intervals too."""
    if isinstance(x, Interval):
        return x.map(lambda array: sliding_window_view(array, length, axis))
    return sliding_window_view(x, length, axis)


# What a program calls beside `tz` and `np`. `at[1:, 2]` is that subscript.
at = np.s_
_HELPERS = ("accumulate", "assign", "at", "combine_at", "overwrite", "store", "windows")


def make_scope(library):
    """Tazza has some functions only under NumPy's names. A reference stands in for both."""
    numpy = np if isinstance(library, types.ModuleType) else library
    return {"tz": library, "np": numpy} | {name: globals()[name] for name in _HELPERS}


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int, ...]
    dtype: str
    values: str | tuple[int, int] = "whole"
    layout: str = "row-major"
    seed: int = 0

    def make(self):
        return make_array(self.shape, self.dtype, self.values, self.layout, self.seed)

    def write(self):
        """An expression for the array."""
        if self.layout == "row-major" and 0 < math.prod(self.shape) <= _MAX_LITERAL_SIZE:
            elements = re.sub("nan|inf", r"np.\g<0>", repr(self.make().tolist()))
            return f"np.array({elements}, {self.dtype!r})"
        return f"make_array{(self.shape, self.dtype, self.values, self.layout, self.seed)}"


@dataclass(frozen=True)
class Step:
    """`targets = expression`. Each target is described as the input that could replace it."""

    targets: tuple[Input, ...]
    expression: str

    @property
    def names(self):
        return [target.name for target in self.targets]

    @property
    def operands(self):
        return list(dict.fromkeys(NAME.findall(self.expression)))


@dataclass(frozen=True)
class Program:
    inputs: tuple[Input, ...]
    steps: tuple[Step, ...]
    results: tuple[str, ...]
    tuned_is_dynamic: bool = False
    plain_is_dynamic: bool = False

    def without_dead_code(self):
        live, steps = set(self.results), []
        for step in reversed(self.steps):
            if live.intersection(step.names):
                live.update(step.operands)
                steps.insert(0, step)
        inputs = tuple(x for x in self.inputs if x.name in live)
        return replace(self, inputs=inputs, steps=tuple(steps))

    def get_jit_options(self, pipeline):
        if pipeline == "plain":
            return {"dynamic": self.plain_is_dynamic, "optimize": False}
        device = {"device": "cuda"} if pipeline == "cuda" else {}
        return {"dynamic": self.tuned_is_dynamic, **device}

    def write_jit_options(self, pipeline):
        return ", ".join(f"{key}={on!r}" for key, on in self.get_jit_options(pipeline).items())

    @staticmethod
    def write_preamble(pipeline):
        lines = ["import numpy as np, tazza as tz", "from random_programs.arrays import make_array"]
        lines += [f"from random_programs.program import {', '.join(_HELPERS)}"]
        if pipeline == "cuda":
            lines += ["from gpu_harness import load_driver, run", "load_driver()"]
        return "\n".join(lines)

    @staticmethod
    def write_call(pipeline, function, arguments):
        call = f"run({function}, {arguments})" if pipeline == "cuda" else f"{function}({arguments})"
        return f"print({call})"

    def write_function(self):
        lines = [f"def f({', '.join(x.name for x in self.inputs)}):"]
        lines += [f"    {', '.join(step.names)} = {step.expression}" for step in self.steps]
        lines += [f"    return [{', '.join(self.results)}]"]
        return "\n".join(lines)

    def define(self, library):
        """The program as a function, whose `tz` is `library`."""
        scope = make_scope(library)
        exec(self.write_function(), scope)
        return scope["f"]

    def write_snippet(self, pipeline):
        """A script that runs the program from test/python."""
        lines = [
            self.write_preamble(pipeline),
            f"@tz.jit({self.write_jit_options(pipeline)})",
            self.write_function(),
            *(f"{x.name} = {x.write()}" for x in self.inputs),
            self.write_call(pipeline, "f", ", ".join(x.name for x in self.inputs)),
        ]
        return "\n".join(lines)
