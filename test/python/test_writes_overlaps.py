"""Calls that write to memory which they reach in several ways, as arguments or as out=."""

import numpy as np
import pytest
from numpy_oracle import assert_same, whole_numbers
from writes_harness import add_then_read, compare, increment

import tazza as tz

# ---- Overlaps ----

OVERLAPS = {
    "same": lambda m: (m, m),
    "shifted": lambda m: (m[1:], m[:-1]),
    "transposed": lambda m: (m.reshape(4, 6), m.reshape(4, 6).T),
    "reversed": lambda m: (m[3:], m[::-2]),
    "interleaved": lambda m: (m[::2], m[1::2]),
    "corners": lambda m: (m.reshape(4, 6)[1:, :-1], m.reshape(4, 6)[:-1, 1:]),
}


@pytest.mark.parametrize("name", OVERLAPS)
def test_arguments_that_overlap(either_jit, name):
    compare(either_jit, add_then_read, OVERLAPS[name])


def test_each_call_is_served_by_how_its_own_arguments_overlap():
    compiled = tz.jit(add_then_read)
    for start in [8, 0, 1, 2, 3, 8, 0, 5]:
        compare(lambda _: compiled, add_then_read, lambda m, i=start: (m[:8], m[i : i + 8]))
    assert compiled.compile_count == 4


def test_a_write_reaches_an_argument_that_is_read_only_or_of_another_dtype():
    def negate(x, stretched, bits):
        x *= -1
        return stretched + 0, bits + 0

    compare(tz.jit, negate, lambda m: (m[:4], np.broadcast_to(m[2:5], (2, 3)), m.view("uint32")))


def test_an_overlap_that_cannot_be_followed_is_refused():
    x = np.zeros(4, np.float32)
    with pytest.raises(tz.TraceError, match="arguments 0 and 1 share as elements of another size"):
        tz.jit(add_then_read)(x, x.view(np.int8))
    assert not x.any()


def test_an_argument_that_is_also_captured_is_refused():
    table = np.zeros((2, 2))

    @tz.jit
    def step(x):
        x += 1
        return x + table[0]

    assert step(np.zeros(2)).tolist() == [1, 1]
    with pytest.raises(tz.TraceError, match=r"writes to argument 0, .* as .*table"):
        step(table[0])
    assert not table.any()


def test_that_holds_for_the_derivative_of_a_plain_function():
    weights = np.ones(2)

    def loss(x):
        x *= 2
        return (x * (weights + 1)).sum()

    x = np.ones(2)
    assert tz.grad(loss)(x).tolist() == [4, 4]
    assert x.tolist() == [2, 2]
    for call in tz.grad(loss), lambda x: tz.jvp(loss, (x,), (np.ones(2),)):
        with pytest.raises(tz.TraceError, match=r"writes to argument 0, .* as .*weights"):
            call(weights)
    assert weights.tolist() == [1, 1]


# ---- out= ----


@pytest.mark.parametrize(
    "function", [lambda x: x * 2, lambda x: x[::-1] - x, lambda x: x.T @ x, lambda x: x, increment]
)
@pytest.mark.parametrize("order", "CF")
def test_a_result_replaces_its_argument(either_jit, function, order):
    x = whole_numbers((5, 5)).copy(order)
    expected = function(x.copy())
    assert either_jit(function)(x, out=x) is x
    assert_same(x, expected)


def test_an_elementwise_result_replaces_its_argument_in_one_pass():
    x = np.ones(2**16, np.float32)
    (kernel,) = tz.profile(lambda a, b: (a + b) * a, x, x, out=x[:]).kernels
    assert (kernel.dispatches, kernel.bytes) == (1, x.nbytes)
    assert tz.add(x, x, out=x) is x
    assert (x == 2).all()


def test_out_is_written_after_the_arguments():
    def double(x):
        x += 1
        return x.sum(), x * 2

    x, total = np.arange(8.0), np.zeros(())
    tz.jit(double)(x[:6:2], out=(total, x[1:4]))
    assert (total, x.tolist()) == (9, [1, 2, 6, 10, 5, 5, 6, 7])


def test_an_argument_that_does_not_fit_as_out_is_refused():
    x = np.zeros(3)
    with pytest.raises(tz.DTypeError, match="result 1 has dtype bool"):
        tz.jit(lambda a, b: (a, b > 0))(x[:1], x[1:], out=(x[:1], x[1:]))
    x.flags.writeable = False
    with pytest.raises(tz.InvalidValueError, match="out= is read-only"):
        tz.negative(x, out=x)
