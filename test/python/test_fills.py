import math
import subprocess
import sys

import numpy as np
import pytest
from numpy_oracle import BFLOAT16, assert_same, check

import tazza as tz

RANDOM_FILLS = {
    "uniform": tz.uniform_fill,
    "uniform_int": lambda shape, **options: tz.uniform_int_fill(shape, -100, 100, **options),
    "gaussian": tz.gaussian_fill,
    "xavier": lambda shape, **options: tz.xavier_fill(shape, fan=12, **options),
    "msra": lambda shape, **options: tz.msra_fill(shape, fan=12, **options),
}


@pytest.mark.parametrize("shape", [(5, 2), (3, 4, 19), (0, 3)], ids=str)
def test_deterministic_fills(jit, shape):
    def fill(shape, value):
        constants = tz.constant_fill(shape, value), tz.constant_fill(shape, 3)
        return *constants, tz.diagonal_fill(shape, value, dtype="float64"), tz.range_fill(shape)

    def reference(shape, value):
        diagonal = np.zeros(shape)
        diagonal[(np.arange(min(shape)),) * len(shape)] = value
        indices = np.arange(math.prod(shape), dtype=np.float32).reshape(shape)
        return np.full(shape, value, np.float32), np.full(shape, 3, np.int32), diagonal, indices

    check(jit, fill, shape, 0.1, reference=reference)


def test_an_empty_fill_may_have_a_long_axis(jit):
    assert jit(tz.constant_fill)((0, 2**31 + 1), 1.0).shape == (0, 2**31 + 1)


@pytest.mark.parametrize("shape", [(2**40, 2**40), (2**45,), (-1,)], ids=str)
@pytest.mark.parametrize("fill", [tz.range_fill, tz.uniform_fill])
def test_impossible_shapes(either_jit, fill, shape):
    with pytest.raises(tz.Error) as failure:
        either_jit(fill)(shape)
    assert isinstance(failure.value, ValueError | MemoryError)


def test_lengths_range_fill(jit):
    def fill(lengths):
        ranges = tz.lengths_range_fill(lengths)
        return ranges, ranges[1:] * 2, ranges.shape

    compiled = jit(fill)
    for lengths in ([3, 0, 1, 40], [0, 0, 0, 0], [1, 0, 0, 0], []):
        ranges = np.int32([i for length in lengths for i in range(length)])
        assert_same(compiled(np.int32(lengths)), (ranges, ranges[1:] * 2, ranges.shape))
    with pytest.raises(tz.InvalidValueError, match="-2"):
        compiled(np.int32([3, -2, 1, 4]))


@pytest.mark.parametrize("name", RANDOM_FILLS)
def test_a_seeded_element_depends_only_on_its_position(name):
    def fill(shape, seed, stream, offset):
        return RANDOM_FILLS[name](shape, seed=seed, stream=stream, offset=offset)

    tuned, plain = tz.jit(fill, dynamic=True), tz.jit(fill, optimize=False)
    seed = 2**64 - 5
    whole = tuned((300,), seed, 1, 0)
    assert_same(tuned((101,), seed, 1, 37), whole[37:138])
    assert_same(plain((20, 15), seed, 1, 0), whole.reshape(20, 15), atol=1e-5)
    assert not np.array_equal(tuned((300,), 7, 1, 0), whole)
    assert not np.array_equal(tuned((300,), seed, 2, 0), whole)
    assert tuned.compile_count == 1


def test_the_first_words_are_philoxs_known_answer():
    words = tz.uniform_int_fill(4, 0, 2**32 - 1, dtype="uint32", seed=0)
    assert words.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize(
    ("fill", "mean", "variance"),
    [
        (lambda shape: tz.uniform_fill(shape, -2, 4, seed=1), 1, 3),
        (lambda shape: tz.uniform_int_fill(shape, 1, 6, seed=1), 3.5, 35 / 12),
        (lambda shape: tz.gaussian_fill(shape, 3, 2, seed=1), 3, 4),
        (lambda shape: tz.xavier_fill(shape, seed=1), 0, 1 / 2048),
        (lambda shape: tz.msra_fill(shape, seed=1), 0, 2 / 4096),
    ],
)
def test_moments(fill, mean, variance):
    draws = fill((128, 64, 32)).astype(np.float64)
    assert abs(draws.mean() - mean) < 5 * math.sqrt(variance / draws.size)
    assert draws.var() == pytest.approx(variance, rel=0.015)


@pytest.mark.parametrize("dtype", [np.dtype("float16"), BFLOAT16], ids=str)
@pytest.mark.parametrize("low", [0.0, 5.0])
def test_half_floats_stay_below_the_upper_bound(dtype, low):
    draws = tz.uniform_fill(2**20, low, low + 1, dtype=dtype, seed=3)
    assert draws.dtype == dtype
    assert low <= draws.astype(np.float32).min() < draws.astype(np.float32).max() < low + 1


def test_wide_integer_ranges_are_unbiased():
    draws = tz.uniform_int_fill(2**18, 0, 3 * 2**29 - 1, seed=3)
    assert (draws < 2**29).mean() == pytest.approx(1 / 3, abs=0.005)


def test_a_draw_that_is_used_twice_is_the_same(jit):
    def reuse():
        r = tz.uniform_fill((4,))
        return r + tz.zeros((3, 4)), r - r

    rows, difference = jit(reuse)()
    assert (rows == rows[0]).all()
    assert not difference.any()


def test_unseeded_fills_draw_afresh_and_replay():
    draw = tz.jit(lambda: (tz.uniform_fill(16), tz.uniform_fill(16)))
    tz.manual_seed(5)
    first, second = draw(), draw()
    assert len({array.tobytes() for array in (*first, *second)}) == 4
    tz.manual_seed(5)
    assert_same((draw(), (tz.uniform_fill(16), tz.uniform_fill(16))), (first, second))
    assert draw.compile_count == 1


def test_forked_processes_draw_different_values():
    script = """
import os, tazza as tz
tz.uniform_fill(4)
child = os.fork()
os.write(1, f"{tz.uniform_fill(4)}\\n".encode())
os.waitpid(child, 0) if child else os._exit(0)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert len(set(output.splitlines())) == 2


def test_forked_processes_have_their_own_sequences_under_a_seed():
    script = """
import os, tazza as tz
for forks in (4, 4, 0):
    tz.manual_seed(1)
    for _ in range(forks):
        if (child := os.fork()) == 0:
            os.write(1, f"{tz.uniform_fill(4)}\\n".encode())
            os._exit(0)
        os.waitpid(child, 0)
    print(tz.uniform_fill(4), flush=True)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    lines = output.splitlines()
    assert len(set(lines[:5])) == 5
    assert lines[5:] == [*lines[:5], lines[4]]


def test_a_draw_fuses_with_its_consumer():
    dropout = tz.jit(lambda x: np.where(tz.uniform_fill(x.shape) < 0.5, x * 2, 0))
    assert dropout.lower(tz.Spec(("n", "m"), "float32")).kernel_count == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tz.uniform_fill(4, offset=2), ValueError, "needs a seed"),
        (lambda: tz.uniform_fill(4, seed=-1), OverflowError, "uint64"),
        (lambda: tz.uniform_fill(4, seed=0.5), TypeError, "seed must hold integers"),
        (lambda: tz.uniform_fill(4, 2.0, 1.0), ValueError, "uniform_fill"),
        (lambda: tz.uniform_fill(4, dtype="int32"), TypeError, "uniform_fill"),
        (lambda: tz.uniform_int_fill(4, 2, 1), ValueError, "uniform_int_fill"),
        (lambda: tz.gaussian_fill(4, std=-1.0), ValueError, "gaussian_fill"),
        (lambda: tz.msra_fill(4), ValueError, "msra_fill"),
        (lambda: tz.range_fill(4, device="tpu"), RuntimeError, "no device 'tpu'"),
    ],
)
def test_malformed_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()
