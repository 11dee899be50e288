import itertools
import re

import ml_dtypes
import numpy as np
import pytest
from numpy_oracle import (
    DTYPES,
    FLOATS,
    INTEGERS,
    assert_same,
    check,
    edge_values,
    run_numpy,
    sample,
)

import tazza as tz


def get_ufuncs(names):
    return [getattr(np, name) for name in names.split()]


COMPARISONS = get_ufuncs("equal not_equal less less_equal greater greater_equal")
BINARY = COMPARISONS + get_ufuncs(
    "add subtract multiply divide floor_divide remainder maximum minimum fmax fmin copysign "
    "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor left_shift right_shift"
)
UNARY = get_ufuncs(
    "positive negative absolute fabs sign signbit square floor ceil trunc rint sqrt isnan isinf "
    "isfinite logical_not invert"
)
MATH = get_ufuncs("exp expm1 log log1p sin cos tanh")


def accepts(function, *operands):
    try:
        run_numpy(function, *operands)
    except (TypeError, OverflowError):
        return False
    return True


def apply_all(ufuncs, *examples):
    """A function that applies each of the ufuncs that NumPy defines for such operands."""
    defined = [ufunc for ufunc in ufuncs if accepts(ufunc, *examples)]
    return lambda *operands: {ufunc.__name__: ufunc(*operands) for ufunc in defined}


def make_pairs(left, right):
    grids = np.meshgrid(edge_values(left), edge_values(right))
    return [grid.ravel() for grid in grids]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_exact_ufuncs_on_edge_values(either_jit, dtype):
    a, b = make_pairs(dtype, dtype)
    binary, unary = apply_all(BINARY, a, b), apply_all(UNARY, a)
    check(either_jit, lambda a, b: binary(a, b) | unary(a), a, b)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_math_functions(either_jit, dtype):
    x = np.concatenate([edge_values(dtype), sample(50, dtype)])
    limits = ml_dtypes.finfo(dtype)

    def functions(x):
        return [ufunc(x) for ufunc in MATH] + [np.power(x, x[::-1])]

    def reference(x):
        return [result.astype(dtype) for result in functions(x.astype(np.float64))]

    tolerance = {"rtol": 4 * float(limits.eps), "atol": 4 * float(limits.smallest_subnormal)}
    check(either_jit, functions, x, reference=reference, **tolerance)


def test_result_dtypes_are_numpys():
    """Only traces, since compiling every combination would take minutes."""
    ufuncs = [*BINARY, np.power, np.clip, np.where]
    arrays = [np.ones(2, dtype) for dtype in DTYPES]

    def call(function, a, b):
        if function is np.clip:
            return np.clip(a, b, b)
        return np.where(a, a, b) if function is np.where else function(a, b)

    def compare(a, b, examples):
        for function in ufuncs:
            if function is np.clip and ml_dtypes.bfloat16 in map(np.result_type, examples):
                continue
            if accepts(call, function, *examples):
                expected = run_numpy(call, function, *examples).dtype
                assert call(function, a, b).dtype == expected, (function, examples)
            else:
                with pytest.raises(tz.DTypeError):
                    call(function, a, b)

    for pair in itertools.product(arrays, [*arrays, True, 3, 2.5, np.int8(3), np.float32(1)]):
        tz.jit(lambda a, b, pair=pair: compare(a, b, pair)).lower(*pair)


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_signed_and_uint64_compare_exactly(either_jit, dtype):
    a, b = make_pairs(dtype, "uint64")
    check(either_jit, lambda a, b: [(f(a, b), f(b, a)) for f in COMPARISONS], a, b)


@pytest.mark.parametrize("number", [-1, 256, 2**70])
def test_comparing_with_an_int_outside_the_dtype(either_jit, number):
    x = edge_values("uint8")
    check(either_jit, lambda x, n: [(f(x, n), f(n, x)) for f in COMPARISONS], x, number)


@pytest.mark.parametrize("number", [-1, 256])
def test_arithmetic_with_an_int_outside_the_dtype(either_jit, number):
    add = either_jit(lambda x, n: x + n)
    x = edge_values("uint8")
    assert_same(add(x, 255), x + 255)
    with pytest.raises(OverflowError, match=f"{number} is out of bounds for uint8"):
        add(x, number)


def test_ints_beyond_int64(either_jit):
    x = edge_values("uint64")
    check(either_jit, lambda x, n: (x + n, x < n, x.astype(np.float32) * n), x, 2**64 - 3)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_float_argument_is_weak_and_loses_no_precision(dtype):
    scale = tz.jit(lambda x, a: (x * a, x * (1 - a / 3), np.where(a > 0.2, x, a)))
    x = sample(19, dtype)
    for a in (0.1, 1 / 3):
        assert_same(scale(x, a), (x * a, x * (1 - a / 3), np.where(a > 0.2, x, a)))
    assert scale.compile_count == 1


def test_numpy_scalars_are_strong():
    x = sample(5, "float32")
    assert_same(tz.multiply(x, np.float64(0.1)), x * np.float64(0.1))


def test_operators(either_jit):
    def operators(a, b):
        arithmetic = a + b, 3 - a, a * b, a / b, 7 // b, a % 5, divmod(a, b), -a, +a, abs(a), a**3
        return arithmetic, a & b, 1 | a, a ^ b, ~a, a << 2, a >> 1, a < b, a >= 0, a == b, a != 2

    check(either_jit, operators, *make_pairs("int16", "int16"))


def test_broadcasting(jit):
    def combine(a, b, c):
        return a + b, b * c, a - c, np.where(a > 0, b, c)

    check(jit, combine, sample((3, 1, 5)), sample((4, 1)), sample(()))
    check(jit, combine, sample((0, 1)), sample((1, 3)), sample(3))


def test_shapes_that_do_not_broadcast(either_jit):
    add = either_jit(lambda a, b: a + b)
    add(sample(3), sample(3))
    with pytest.raises(ValueError, match=re.escape("(3,) and (4,) cannot be broadcast")):
        add(sample(3), sample(4))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_common_powers_are_exact(either_jit, dtype):
    def powers(x, half, two):
        return x**2, x**0.5, x**-1, x**1, x**0, x**half, x**two, x ** np.float32(2)

    def reference(x, half, two):
        return x * x, np.sqrt(x), 1 / x, x, np.ones_like(x), np.sqrt(x), x * x, x * x

    x = np.concatenate([edge_values(dtype), sample(40, dtype)])
    check(either_jit, powers, x, 0.5, 2, reference=reference)


def test_integer_powers(either_jit):
    x = edge_values("int32")
    check(either_jit, lambda x: (x**2, x**5, 3 ** (x & 31), (x > 0) ** 2, np.power(x > 0, 2)), x)
    with pytest.raises(ValueError, match="negative power -1"):
        either_jit(lambda x, n: x**n)(x, -1)


@pytest.mark.parametrize(
    "function",
    [
        lambda n: 10**n,
        lambda n: n**n,
        lambda n: np.power(np.uint8(2), n[-1]),
        lambda n: n ** np.array([2, -1]),
        lambda n: n ** [2, -1],
        lambda n: np.power.outer(n, n),
        lambda n: np.power(n, n.astype("uint8"), dtype="int8"),
        lambda n: np.power(n, np.array([255]), dtype="int8"),
    ],
)
def test_data_cannot_raise_integers_to_a_negative_power(either_jit, function):
    with pytest.raises(tz.InvalidValueError, match="negative power -1"):
        either_jit(function)(np.array([3, -1], np.int8))


def test_a_negative_power_that_is_not_taken_is_no_error(either_jit):
    def powers(n):
        masked = np.power(10, n, out=np.zeros_like(n), where=n >= 0)
        return masked, 10 ** n[:0], 10.0**n, np.power(2, n, dtype=float)

    check(either_jit, powers, np.array([3, -1]), rtol=1e-15)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_casts(either_jit, dtype):
    x = edge_values(dtype)

    def cast(x, target):
        if x.dtype not in FLOATS or target not in INTEGERS:
            return x.astype(target)
        limits = np.iinfo(target)
        finite = np.nan_to_num(x.astype(np.float64)).tolist()
        return np.array([min(max(int(value), limits.min), limits.max) for value in finite], target)

    check(
        either_jit,
        lambda x: {str(target): x.astype(target) for target in DTYPES},
        x,
        reference=lambda x: {str(target): cast(x, target) for target in DTYPES},
    )


def test_round(either_jit):
    def rounded(x, n):
        return [np.round(x, decimals) for decimals in (0, 2, -1)], n.round(), n.round(-2)

    check(either_jit, rounded, sample(33) * 100, sample(33, "int16") // 2)


def test_clip(either_jit):
    def clipped(x, n):
        floats = x.clip(-1, 1), np.clip(x, None, 0), x.clip(min=0), x.clip(1, -1), x.clip(x[0], 2)
        return floats, n.clip(-5, 300), n.clip(3, 9), n.clip(0.5, 7)

    check(either_jit, clipped, edge_values("float32"), edge_values("uint8"))


def test_the_dtype_keyword(either_jit):
    x = edge_values("uint8")
    check(either_jit, lambda x: np.add(x, x, dtype=np.int32), x)


def test_products_are_rounded_before_they_are_subtracted(jit):
    a = np.full(37, 4097, np.float32)
    assert not jit(lambda a, b, c, d: a * b - c * d)(a, a, a, a).any()


def test_a_nan_propagates_from_every_position(jit):
    extremes = jit(
        lambda x: (np.maximum(x, 0), np.minimum(0, x), x.clip(0, 1), tz.relu(x), x.max())
    )
    for position in range(67):
        x = sample(67)
        x[position] = np.nan
        *maps, greatest = extremes(x)
        assert all(np.array_equal(np.isnan(result), np.isnan(x)) for result in maps)
        assert np.isnan(greatest)


def test_integer_division_never_traps(jit):
    a, b = np.array([7, -(2**31), -7], np.int32), np.array([0, -1, 2], np.int32)
    expected = np.array([0, -(2**31), -4], np.int32)
    assert_same(jit(lambda a, b: a // b)(a, b), expected)
    assert_same(jit(lambda: tz.floor_divide(a, b))(), expected)


def test_denormal_and_large_arguments():
    assert tz.log(np.float32(1e-40)) == pytest.approx(-92.103, abs=1e-3)
    assert tz.sin(np.float32(1e7)) == pytest.approx(0.42055, abs=1e-5)


def test_nan_through_two_selects(jit):
    def clamp_twice(x):
        return tz.relu(x).astype(np.uint8), np.where(tz.relu(x) > 0, tz.relu(x), 0)

    as_bytes, chosen = jit(clamp_twice)(np.array([np.nan, 1, -1, 300] * 5, np.float32))
    assert as_bytes.tolist() == [0, 1, 0, 255] * 5
    assert chosen.tolist() == [0, 1, 0, 300] * 5


@pytest.mark.parametrize("shape", [(), (1,), (37,)])
def test_a_half_takes_its_sign_from_what_was_wider(jit, shape):
    def f(x, wide):
        return np.copysign(x, np.cumsum(-x)), np.copysign(x, wide.astype("f4").astype("f2"))

    for result in jit(f)(np.full(shape, 4, np.float16), np.full(shape, -1e-3)):
        assert np.all(result == -4)
