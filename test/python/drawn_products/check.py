"""Runs a problem by one of the routes to compiled code, and compares it with its reference."""

import tempfile
from pathlib import Path

import numpy as np
from c_programs import call_on_arm, load_with_avx512_loops
from numpy_oracle import FLOATS, run_numpy
from random_programs.runs import run_twice

import tazza as tz
from drawn_products.problem import Instance

ROUTES = ("tuned", "plain", "library", "avx512", "aarch64", "cuda")
# In multiplications. The emulators are slow.
MOST_WORK = {"tuned": 3e8, "plain": 3e7, "library": 3e8, "avx512": 3e8, "aarch64": 1e7, "cuda": 2e5}


def check(problem, route="tuned"):
    """Raises unless the results are right, and have the same bits on any number of threads."""
    instance = Instance(problem)
    expected = instance.predict()
    with tempfile.TemporaryDirectory() as folder:
        if route == "aarch64":
            dtypes, arrays = [y.dtype for y, _ in expected], instance.arguments
            is_dynamic = any(problem.dynamic)
            results = call_on_arm(
                Path(folder), instance.define(), arrays, dtypes, dynamic=is_dynamic
            )
        else:
            results = run_twice(
                _compile(problem, instance, route, folder), instance.arguments, route
            )
    results = results if isinstance(results, list | tuple) else [results]
    for i, (actual, (value, error)) in enumerate(zip(results, expected, strict=True)):
        if mismatch := _describe_mismatch(actual, value, error):
            raise AssertionError(f"result {i}: {mismatch}")


def _compile(problem, instance, route, folder):
    function = tz.jit(instance.define(), optimize=route != "plain")
    if route == "library":
        _, library = function.export(f"{folder}/drawn", *instance.specs, shared=True)
        return tz.load(library).product
    if route == "avx512":
        return load_with_avx512_loops(Path(folder), function, *instance.specs).product
    if not any(problem.dynamic):
        return function
    # Only Specs can leave just some axes to run time.
    return tz.parse(function.lower(*instance.specs).text(), optimize=route != "plain").product


def _describe_mismatch(actual, expected, error):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"expected {expected.dtype}{expected.shape}, got {actual.dtype}{actual.shape}"
    if expected.dtype in FLOATS:
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        is_near = np.isfinite(expected) & (
            np.abs(run_numpy(np.subtract, actual, expected)) <= error
        )
        is_right = is_near | (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    else:
        is_right = actual == expected
    if is_right.all():
        return None
    wrong = np.argwhere(~is_right)
    first = tuple(wrong[0].tolist())
    return (
        f"{len(wrong)} of {actual.size} elements of shape {actual.shape} are wrong, within "
        f"{wrong.min(0).tolist()} to {wrong.max(0).tolist()}; at {list(first)}, expected "
        f"{expected[first]}, got {actual[first]}"
    )
