"""Fills. A random one must have the bits that it has when it runs alone, as one flat array."""

import math
from functools import partial

import numpy as np

import tazza as tz
from random_programs.interval import Interval
from random_programs.reference.rounding import astype, convert


class LoneFillError(Exception):
    """A random fill failed on its own. Unlike tazza's errors, it cannot pass for NumPy's."""


def _constant_fill(shape, value, *, dtype):
    return astype(value, dtype).map(lambda element: np.broadcast_to(element, shape))


def _diagonal_fill(shape, value, *, dtype):
    if len(shape) < 2 or (len(shape) > 2 and len(set(shape)) > 1):
        raise ValueError("the shape has no diagonal")

    def fill(element):
        array = np.zeros(shape, dtype)
        array[(np.arange(min(shape)),) * len(shape)] = element
        return array

    return astype(value, dtype).map(fill)


def _range_fill(shape, *, dtype):
    return Interval(convert(np.arange(math.prod(shape)).reshape(shape), dtype))


def _lengths_range_fill(lengths, *, dtype):
    counts = lengths.get_number().astype(np.int64)
    starts = np.repeat(np.cumsum(counts) - counts, counts)
    return Interval(convert(np.arange(starts.size) - starts, dtype))


def _run_alone(name, shape, *parameters, **options):
    if isinstance(options["seed"], Interval):
        options["seed"] = options["seed"].get_number().item()
    try:
        flat = getattr(tz, name)((math.prod(shape),), *parameters, **options)
    except tz.Error as error:
        raise LoneFillError(f"{name}{(shape, *parameters, options)}: {error}") from error
    return Interval(flat.reshape(shape))


def _initialize(name, axis, shape, **options):
    return _run_alone(name, shape, fan=max(math.prod(shape) // shape[axis], 1), **options)


FUNCTIONS = {
    "constant_fill": _constant_fill,
    "diagonal_fill": _diagonal_fill,
    "range_fill": _range_fill,
    "lengths_range_fill": _lengths_range_fill,
    "arange": lambda *bounds: Interval(np.arange(*bounds)),
    "uniform_fill": partial(_run_alone, "uniform_fill"),
    "uniform_int_fill": partial(_run_alone, "uniform_int_fill"),
    "gaussian_fill": partial(_run_alone, "gaussian_fill"),
    "xavier_fill": partial(_initialize, "xavier_fill", 0),
    "msra_fill": partial(_initialize, "msra_fill", 1),
}
