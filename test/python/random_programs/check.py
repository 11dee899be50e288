"""Runs a program on a pipeline, and compares its results with the reference's."""

from dataclasses import dataclass

import numpy as np

import tazza as tz
from random_programs import reference
from random_programs.builder import REFUSALS, quiet_numpy
from random_programs.interval import Interval
from random_programs.runs import run_once, run_twice


@dataclass(frozen=True)
class Failure:
    pipeline: str
    # Shrinking keeps to one kind, so that it does not wander off to another fault.
    kind: str
    detail: str


def predict(program):
    """The intervals of the results, or None if the reference refuses the program."""
    try:
        with quiet_numpy():
            return program.define(reference.LIBRARY)(*(Interval(x.make()) for x in program.inputs))
    except REFUSALS:
        return None


def describe_mismatch(actual, expected):
    """None if `actual` is an array that `expected` allows."""
    actual = np.asarray(actual)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"expected {expected.dtype}{expected.shape}, got {actual.dtype}{actual.shape}"
    with quiet_numpy():
        wrong = ~expected.contains(actual)
    if actual.dtype == bool:
        wrong |= actual.view(np.uint8) > 1
    if not wrong.any():
        return None
    index = tuple(np.argwhere(wrong)[0].tolist())
    low, high, got = (repr(array[index].item()) for array in (expected.low, expected.high, actual))
    return (
        f"{wrong.sum()} of {wrong.size} {actual.dtype} elements are wrong; at {list(index)}, "
        f"expected {low if low == high else f'{low} to {high}'}, got {got}"
    )


def check_pipeline(program, expected, pipeline):
    """The first failure, or None."""
    arrays = [x.make() for x in program.inputs]
    function = tz.jit(program.define(tz), **program.get_jit_options(pipeline))
    names = program.results
    # A second call would start from other values, so what was written is checked instead.
    writes = "overwrite" in program.write_function()
    try:
        results = (run_once if writes else run_twice)(function, arrays, pipeline)
    except Exception as error:
        return Failure(pipeline, type(error).__name__, str(error))
    if writes:
        names += tuple(x.name for x in program.inputs)
        expected = [*expected, *_predict_arguments(program)]

    for name, result, allowed in zip(names, results, expected, strict=True):
        if mismatch := describe_mismatch(result, allowed):
            return Failure(pipeline, "wrong result", f"{name}: {mismatch}")
    return None


def _predict_arguments(program):
    """What they hold after a call."""
    arguments = [Interval(x.make()) for x in program.inputs]
    with quiet_numpy():
        program.define(reference.LIBRARY)(*arguments)
    return arguments
