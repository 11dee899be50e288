"""Test data, and comparisons of compiled code with NumPy."""

import warnings

import ml_dtypes
import numpy as np

import tazza as tz

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype("float16"), BFLOAT16, np.dtype("float32"), np.dtype("float64")]
DTYPES = [np.dtype("bool"), *INTEGERS, *FLOATS]
# A device has no scalars, so tests that run on one turn this off.
TELLS_SCALARS_FROM_ARRAYS = True


def sample(shape, dtype="float32", seed=0):
    """Normal floats, or integers from the whole range."""
    dtype, generator = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind == "b":
        return np.asarray(generator.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return generator.standard_normal(shape).astype(dtype)


def whole_numbers(shape, dtype="float32", seed=0):
    """Small integers, whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(0, 4, shape).astype(dtype)


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 63, 64, limits.max - 1, limits.max]
        return np.array(values + ([-1, -2, -7, limits.min] if limits.min else []), dtype)
    limits = ml_dtypes.finfo(dtype)
    values = [0, 0.5, 1, 1.5, 2.5, 7, 0.1, limits.smallest_subnormal, limits.max, np.inf]
    return np.array([*values, *(-float(value) for value in values), np.nan], dtype)


def run_numpy(function, *args, **kwargs):
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return function(*args, **kwargs)


def assert_same(actual, expected, *, rtol=0.0, atol=0.0, path="result"):
    """Compares containers, types, dtypes, shapes and values. NaNs are equal."""
    if not TELLS_SCALARS_FROM_ARRAYS and type(expected) is np.ndarray:
        expected = expected[()]
    assert type(actual) is type(expected), path
    if isinstance(expected, dict | list | tuple):
        assert len(actual) == len(expected), path
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_same(actual[key], expected[key], rtol=rtol, atol=atol, path=f"{path}[{key!r}]")
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), path
    if expected.dtype in FLOATS:
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        run_numpy(np.testing.assert_allclose, actual, expected, rtol, atol, err_msg=path)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=path)


def check(jit, function, *args, reference=None, rtol=0.0, atol=0.0):
    """Compares `jit(function)` with `reference`, by default the function itself on NumPy."""
    compiled = jit(function)
    assert_same(compiled(*args), run_numpy(reference or function, *args), rtol=rtol, atol=atol)
    has_long_axis = any(size != 1 for arg in args for size in getattr(arg, "shape", ()))
    if jit.keywords["dynamic"] and has_long_axis:
        assert "?" in compiled.lower(*args).text(), "the trace fell back to static sizes"


def assert_sum(actual, total, magnitude):
    """The bound on the error of float32 sums."""
    assert (actual.dtype, actual.shape) == (np.float32, np.shape(total))
    assert np.all(np.abs(actual - total) <= 2e-6 * magnitude)


def compile_for_any_sizes(function, *arrays):
    """Unlike under `dynamic=True`, the trace sees no example, and a size of 1 is dynamic too."""

    def main(*arguments):
        return function(*arguments)

    specs = [tz.Spec([None] * array.ndim, array.dtype) for array in arrays]
    return tz.parse(tz.jit(main).lower(*specs).text()).main
