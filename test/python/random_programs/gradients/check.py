"""Compares J v and <J^T u, v> with finite differences, then far more tightly with each other."""

import math

import numpy as np

import tazza as tz
from random_programs.check import Failure
from random_programs.runs import run_twice

# In roundings. An op may be several ulps off, and a tangent far greater than its value.
_ROUNDING_MARGIN = 2.0**12


class _MismatchError(Exception):
    def __init__(self, kind, detail):
        super().__init__(detail)
        self.kind = kind


def check_pipeline(program, expected, pipeline):
    """The first failure, or None."""
    options = program.get_jit_options(pipeline)
    jvp, vjp = (tz.jit(function, **options) for function in program.define_derivatives(tz))
    arrays = [x.make() for x in program.inputs]
    v = [x.make() for x in program.tangents]
    u = [x.make() for x in program.describe_cotangents(each.value.shape for each in expected)]

    mode = "jvp"
    try:
        results, tangents = run_twice(jvp, [*arrays, *v], pipeline)
        _check_results(program, results, expected)
        for name, tangent, each in zip(program.results, tangents, expected, strict=True):
            _check_array("wrong tangent", name, tangent, each.slope, each.slope_error)

        mode = "vjp"
        results, gradients = run_twice(vjp, [*arrays, u], pipeline)
        _check_results(program, results, expected)
        for x, gradient in zip(program.varied, gradients, strict=True):
            _check_type("wrong gradient", x.name, gradient, x.shape)
        _check_gradients(u, v, tangents, gradients, expected)
    except _MismatchError as error:
        return Failure(pipeline, f"{mode}, {error.kind}", str(error))
    except Exception as error:
        return Failure(pipeline, f"{mode}, {type(error).__name__}", str(error))
    return None


def _check_results(program, results, expected):
    for name, result, each in zip(program.results, results, expected, strict=True):
        _check_array("wrong result", name, result, each.value, _ROUNDING_MARGIN * each.noise)


def _check_type(kind, name, actual, shape):
    if (actual.dtype, actual.shape) != (np.float64, shape):
        detail = f"{name}: expected float64{shape}, got {actual.dtype}{actual.shape}"
        raise _MismatchError(kind, detail)


def _check_array(kind, name, actual, expected, error):
    _check_type(kind, name, actual, expected.shape)
    wrong = ~(np.abs(actual - expected) <= error)
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        detail = (
            f"{name}: {wrong.sum()} of {wrong.size} elements are wrong; at {list(index)}, "
            f"expected {expected[index]} within {error[index]:.1e}, got {actual[index]}"
        )
        raise _MismatchError(kind, detail)


def _dot(left, right):
    return math.fsum(np.sum(a.astype(np.longdouble) * b) for a, b in zip(left, right, strict=True))


def _bound_dot(left, right):
    return _dot(map(np.abs, left), map(np.abs, right))


def _check_gradients(u, v, tangents, gradients, expected):
    if not all(np.isfinite(gradient).all() for gradient in gradients):
        raise _MismatchError("wrong gradient", "a gradient is not finite")
    backward = _dot(gradients, v)
    rounding = _ROUNDING_MARGIN * (
        np.finfo(np.float64).eps * (_bound_dot(u, tangents) + _bound_dot(gradients, v))
        + _bound_dot(u, [each.noise for each in expected])
    )
    uncertainty = _bound_dot(u, [each.slope_error for each in expected])
    for kind, source, slopes, error in (
        ("wrong gradient", "differences", [each.slope for each in expected], uncertainty),
        ("not the transpose", "jvp", tangents, 0),
    ):
        forward = _dot(u, slopes)
        if abs(backward - forward) > rounding + error:
            detail = (
                f"<u, J v> from {source} is {forward} within {rounding + error:.1e}, "
                f"but <J^T u, v> is {backward}"
            )
            raise _MismatchError(kind, detail)
