"""A problem: a sum of products, its data, and how it is compiled."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import ml_dtypes
import numpy as np
from numpy_oracle import FLOATS, run_numpy, sample
from random_programs.arrays import allocate_guarded

import tazza as tz
from drawn_products.cores import Convolution, Correlation, Product
from drawn_products.surroundings import EPILOGUES, PROLOGUES, Extras

# Relative to the sum of the terms' magnitudes. The contract names no bound for float64.
_FLOAT32_ERROR, _FLOAT64_ERROR = 1e-4, 1e-12
_GELU_ULPS = 8


@dataclass(frozen=True, repr=False)
class Problem:
    core: Product | Convolution | Correlation
    dtype: str = "float32"
    # Sums of "whole" numbers are exact, and so show a single term that is missing. "special" adds a
    # few NaNs and infinities to those. "normal" values take no epilogue.
    values: str = "whole"
    # The operand that is captured as a constant, as the bias then is.
    constant: int | None = None
    # The axes of each operand that are left to run time.
    dynamic: tuple[tuple[int, ...], ...] = ()
    prologues: tuple[str | None, str | None] = (None, None)
    epilogue: str | None = None
    # Which end of each argument touches an unreadable page.
    guard: str = "end"
    seed: int = 0

    def __repr__(self):
        options = [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in dataclasses.fields(self)[1:]
            if getattr(self, field.name) != field.default
        ]
        return f"Problem({', '.join([repr(self.core), *options])})"


class Instance:
    """A problem's arrays, the function of them, and what that must give."""

    def __init__(self, problem):
        self._problem, self._core = problem, problem.core
        self._dtype, self._generator = np.dtype(problem.dtype), np.random.default_rng(problem.seed)
        self._models = [self._draw(shape, problem.values) for shape in self._core.shapes]
        self._prologues = [PROLOGUES[name] for name in (*problem.prologues, None)]
        self._arrays = {i: self._prologues[i].store(x) for i, x in enumerate(self._models)}
        self._dynamic = dict(enumerate(problem.dynamic))
        self._captured = {problem.constant} - {None}
        if problem.epilogue:
            self._add_extras()

    @cached_property
    def arguments(self):
        arrays = [self._arrays[key] for key in self._passed]
        guarded = [allocate_guarded(x.shape, x.dtype, self._problem.guard) for x in arrays]
        for target, array in zip(guarded, arrays, strict=True):
            target[...] = array
        return guarded

    @property
    def specs(self):
        def describe(array, axes):
            return tz.Spec(
                [None if i in axes else n for i, n in enumerate(array.shape)], array.dtype
            )

        return [describe(self._arrays[key], self._dynamic.get(key, ())) for key in self._passed]

    def define(self):
        constants = {key: tz.constant(self._arrays[key]) for key in self._captured}
        keys, core, load, finish = self._passed, self._core, self._load, self._finish

        def product(*arguments):
            arrays = {key: tz.asarray(array) for key, array in constants.items()}
            arrays |= dict(zip(keys, arguments, strict=True))
            return finish(core.trace(*load(arrays)), arrays)

        return product

    def predict(self):
        """Each result, and how far off its elements may be."""
        return run_numpy(self._predict)

    def _predict(self):
        a, b = self._load(self._arrays)[:2]
        if self._dtype not in FLOATS:
            total = self._core.reference(a.astype(np.int64), b.astype(np.int64))
            return [(total.astype(self._dtype), 0)]
        a, b = a.astype(np.float64), b.astype(np.float64)
        total, epsilon = self._core.reference(a, b), float(ml_dtypes.finfo(self._dtype).eps)
        if self._problem.values == "normal":
            share = _FLOAT64_ERROR if self._dtype == np.float64 else _FLOAT32_ERROR
            error = share * self._core.reference(np.abs(a), np.abs(b))
            # A half may be subnormal.
            error += epsilon * (np.abs(total) + (self._dtype == np.float16) * 2.0**-14)
            return [(total.astype(self._dtype), error)]
        results = self._finish(total.astype(self._dtype), self._arrays)
        ulps = _GELU_ULPS * (self._problem.epilogue == "gelu")
        return [(y, ulps * epsilon * np.fmax(np.abs(y.astype(np.float64)), 1)) for y in results]

    @property
    def _passed(self):
        return [key for key in self._arrays if key not in self._captured]

    def _load(self, arrays):
        return [self._prologues[i].load(arrays[i], model) for i, model in enumerate(self._models)]

    def _finish(self, y, arrays):
        axis = self._core.channel_axis
        channels = self._core.result_shape[axis]
        groups = next((n for n in (4, 3, 2, 5, 7) if channels % n == 0), 1)
        extras = Extras(arrays.get("bias"), arrays.get("residual"), axis, groups)
        return EPILOGUES[self._problem.epilogue](y, extras)

    def _add_extras(self):
        shape = self._core.result_shape
        axis = self._core.channel_axis % len(shape)
        self._arrays["bias"] = self._draw([shape[axis]] + [1] * (len(shape) - axis - 1), "whole")
        self._arrays["residual"] = self._draw(shape, "whole")
        if any(self._problem.dynamic):
            self._dynamic["residual"] = range(len(shape))
        if self._captured:
            self._captured.add("bias")

    def _draw(self, shape, values):
        generator = self._generator
        if self._dtype.kind == "b":
            return generator.random(shape) < generator.choice([0.01, 0.05, 0.3])
        if values == "normal" or self._dtype not in FLOATS:
            return sample(shape, self._dtype, generator.integers(2**32))
        array = generator.integers(-3, 4, shape).astype(self._dtype)
        for _ in range(generator.integers(3) if values == "special" and array.size else 0):
            # Tails and padding lie at the ends.
            place = tuple(generator.choice([0, n - 1, generator.integers(n)]) for n in shape)
            array[place] = generator.choice([np.nan, np.inf, -np.inf])
        return array
