"""`tz.vmap` as a Python loop, which unrolls when it is traced."""

import re

import numpy as np

import tazza as tz
from tazza._base.tree import get_leaves, replace_leaves


def loop_map(f, in_axes=0):
    """`in_axes` has 0 or None for each argument."""

    def mapped(*args):
        axes = in_axes if isinstance(in_axes, tuple) else (in_axes,) * len(args)
        pairs = list(zip(args, axes, strict=True))
        size = next(len(x) for x, axis in pairs if axis is not None)
        rows = [f(*(x if axis is None else x[i] for x, axis in pairs)) for i in range(size)]
        columns = zip(*map(get_leaves, rows), strict=True)
        return replace_leaves(rows[0], map(np.stack, columns))

    return mapped


def differentiate(f):
    """Gives the results of `f`, and the gradient of a sum of them for each float argument."""

    def both(*args):
        varied = [i for i, x in enumerate(args) if x.dtype.kind == "f"]

        def weigh(*floats):
            results = f(*(dict(enumerate(args)) | dict(zip(varied, floats, strict=True))).values())
            terms = (y for y in get_leaves(results) if y.dtype.kind == "f")
            total = sum(
                ((y * (tz.range_fill(y.shape, dtype=y.dtype) % 5 + 1)).sum() for y in terms), 0.0
            )
            return total, results

        if not varied:
            return f(*args), ()
        argnums = tuple(range(len(varied)))
        gradients, results = tz.grad(weigh, argnums, has_aux=True)(*(args[i] for i in varied))
        return results, gradients

    return both


def assert_same(actual, expected, tolerance=1e-11):
    for got, wanted in zip(get_leaves(actual), get_leaves(expected), strict=True):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if got.dtype.kind != "f":
            np.testing.assert_array_equal(got, wanted)
            continue
        limit = max(tolerance, 100 * np.finfo(got.dtype).eps)
        np.testing.assert_allclose(got, wanted, rtol=limit, atol=limit, equal_nan=False)


def check_like_loop(jit, f, *args, in_axes=0, has_gradient=True):
    """Compares the values, and the gradients that are taken outside the batch."""
    wrap = differentiate if has_gradient else lambda function: function
    expected = tz.jit(wrap(loop_map(f, in_axes)), optimize=False)(*args)
    assert_same(jit(wrap(tz.vmap(f, in_axes)))(*args), expected)


def count_loops(f, *args):
    """How many loops are left of the function once its batches are written out."""
    text = tz.jit(f).lower(*args).text("linalg")
    return len(re.findall(r"\bscf\.(for|while) ", text))
