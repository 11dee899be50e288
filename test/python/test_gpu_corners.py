"""Index arithmetic, guarded loads, host scalars and scans on a GPU, at their extremes."""

import numpy as np
import pytest
from numpy_oracle import assert_same, sample, whole_numbers
from random_programs.runs import run_twice

import tazza as tz

pytestmark = pytest.mark.usefixtures("cuda")
either_sizes = pytest.mark.parametrize("dynamic", [False, True])


def compare(function, *cases, dynamic=False, reference=None):
    compiled = tz.jit(function, dynamic=dynamic, device="cuda")
    for args in cases:
        assert_same(run_twice(compiled, args, "cuda"), (reference or function)(*args))


def test_riffles_whose_coefficients_pass_64_bits():
    def riffle_reversed(v, w):
        x = (v[:, None] + w).reshape(-1)[::-1].reshape(-1, 4)
        for _ in range(7):
            x = x.reshape(2, -1, 4).transpose(1, 0, 2).reshape(-1, 4)
        return x

    def riffle_sampled(v, w):
        x = (v[:, None] + w).reshape(-1)[::8]
        for _ in range(12):
            x = x.reshape(10, -1).T.reshape(-1)
        return x

    compare(riffle_reversed, (sample(200), sample(40, seed=1)))
    compare(riffle_sampled, (sample(1000), sample(8, seed=1)))


@either_sizes
def test_huge_steps(dynamic):
    def skip(x):
        return x[:: 2**62], x[:: -(2**62), :: 2**61] + 1, x[:, :: 2**63 - 1]

    compare(skip, (sample((3, 4)),), dynamic=dynamic)


@either_sizes
def test_indices_beyond_32_bits_that_are_never_stored(dynamic):
    def through_huge_views(x):
        repeated = np.broadcast_to(x[:, None], (x.shape[0], 2**33 + 1)).reshape(-1)
        return np.pad(x, 2**40)[2**40 - 3 : 2**40 + 9], repeated[5 :: 2**32 + 3]

    def directly(x):
        positions = np.arange(5, x.size * (2**33 + 1), 2**32 + 3)
        return np.pad(x, (3, 2)), x[positions // (2**33 + 1)]

    compare(through_huge_views, (sample(7),), dynamic=dynamic, reference=directly)


@either_sizes
def test_nested_guards_around_empty_parts(dynamic):
    def frame(a, b, c):
        joined = np.concatenate([np.pad(a, ((1, 0), (2, 1)))[1:, ::-1], b, c[:, ::-2]], 1)
        return np.pad(joined, ((0, 3), (5, 0)), constant_values=2).reshape(-1)[::-3]

    cases = [(3, (4, 0, 9)), (8, (0, 4, 0)), (0, (4, 4, 4))]
    arguments = ([sample((rows, width)) for width in widths] for rows, widths in cases)
    compare(frame, *arguments, dynamic=dynamic)


def test_integer_division_on_the_host_does_not_trap():
    def divide(x, a, b):
        return x + a // b + a % b

    x = sample(5, "int64")
    with np.errstate(all="ignore"):
        compare(divide, (x, np.int64(-(2**63)), np.int64(-1)), (x, np.int64(7), np.int64(0)))


def test_a_host_scalar_as_an_index_a_length_and_a_result():
    def use(x, i):
        return x[i], tz.lengths_range_fill((i + 1).reshape(1)), i + 1, i

    def expect(x, i):
        return x[i], np.arange(i + 1, dtype="int32"), i + 1, i

    compare(use, (sample((5, 4)), np.int32(3)), reference=expect)


@pytest.mark.parametrize("offset", [2**63 - 1, 2**64 - 2])
def test_random_positions_wrap_within_a_thread(offset):
    def draw(x):
        return x + tz.uniform_fill(x.shape, seed=1, offset=offset)

    compare(draw, (sample(24),), reference=tz.jit(draw, optimize=False))


@pytest.mark.parametrize("shape", [(3, 35, 2, 17), (40, 1, 5, 3)], ids=str)
@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 1, 2)], ids=str)
def test_reversed_scans_along_many_axes(shape, axes):
    tensor = f"tensor<{'x'.join(map(str, shape))}xf32>"
    module = tz.parse(f"""
        func.func @scan(%x: {tensor}) -> {tensor} {{
          %y = tazza.scan %x along {list(axes)} reverse : {tensor} -> {tensor}
          return %y : {tensor}
        }}""")
    x = whole_numbers(shape)
    expected = np.flip(x, axes)
    for axis in axes:
        expected = expected.cumsum(axis)
    assert_same(run_twice(module.scan, [x], "cuda"), np.flip(expected, axes))


def test_a_last_element_that_spare_lanes_repeat_spoils_no_other_sum():
    def accumulate(x):
        return x.cumsum(1), x[:, ::-1].cumsum(1), x.sum(0), x.sum(1)

    x = whole_numbers((3, 37))
    x[:, -1] = [np.nan, np.inf, -np.inf]
    with np.errstate(invalid="ignore"):
        compare(accumulate, (x,))


def test_huge_empty_arrays_take_no_time():
    def touch(x):
        return x + 1, x.cumsum(0), x.cumsum(1), x.T * 2, x.sum()

    def expect(x):
        return x, x, x, x.T, np.float32(0)

    compare(touch, (np.empty((2**40, 0), "float32"),), dynamic=True, reference=expect)
