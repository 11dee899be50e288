"""How arrays get into and out of compiled code."""

import tracemalloc

import numpy as np
import pytest
from numpy_oracle import assert_same, sample

import tazza as tz


def misalign(x):
    copy = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


def make_read_only(x):
    x.flags.writeable = False
    return x


DENSE = {
    "row-major": lambda x: x,
    "read-only": make_read_only,
    "column-major": np.asfortranarray,
    "channels-last": lambda x: x.transpose(0, 3, 1, 2),
    "transposed with a unit axis": lambda x: x[:1].transpose(2, 0, 3, 1),
}
SCATTERED = {
    "reversed": lambda x: x[::-1, :, ::-1],
    "strided": lambda x: x[..., ::2],
    "padded and transposed": lambda x: x[:, 1:].T,
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "unaligned": misalign,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "byte-swapped and transposed": lambda x: x.astype(x.dtype.newbyteorder()).T,
}
LAYOUTS = DENSE | SCATTERED


def measure_peak_bytes(function):
    """Of a second call, which compiles nothing."""
    function()
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_every_layout_gives_the_same_result(jit):
    def function(x):
        return x + 1, x.sum(1), x.reshape(-1)

    compiled = jit(function)
    for arrange in LAYOUTS.values():
        x = arrange(sample((4, 4, 4, 4), "int32"))
        assert_same(compiled(x), function(np.array(x, np.int32, order="C")))


@pytest.mark.parametrize("layout", DENSE)
def test_dense_inputs_are_not_copied(layout):
    x = DENSE[layout](sample((2, 30, 40, 50)))
    total = tz.jit(np.sum)
    assert measure_peak_bytes(lambda: total(x)) < x.nbytes / 10


def test_out_is_written_in_place():
    x = sample(100_000)
    out = tz.negative(x)
    assert measure_peak_bytes(lambda: tz.negative(x, out=out)) < x.nbytes / 10


def test_any_nonzero_byte_is_true(either_jit):
    mask = np.array([0, 1, 2, 255] * 9, np.uint8).view(bool)
    assert either_jit(lambda mask: mask.sum())(mask) == 27


@pytest.mark.parametrize("size", [3, 300_000])
def test_results_own_their_memory(size):
    x = sample(size)
    first, second = tz.jit(lambda x: (x, x))(x)
    assert not np.shares_memory(first, x)
    assert not np.shares_memory(first, second)
    assert first.flags.owndata
    assert first.flags.writeable
    first.resize(2 * size, refcheck=False)
    assert_same(first, np.concatenate([x, np.zeros_like(x)]))


def test_the_pool_does_not_serve_other_arrays():
    result = tz.negative(sample(300_000))
    assert np._core.multiarray.get_handler_name(result) == "tazza"
    assert np._core.multiarray.get_handler_name(np.empty(300_000)) != "tazza"


@pytest.mark.parametrize("layout", ["row-major", "column-major", "reversed", "byte-swapped"])
def test_out_in_any_layout(layout):
    x = sample((3, 4, 5))
    out = LAYOUTS[layout](np.zeros_like(x))
    assert tz.negative(x, out=out) is out
    assert np.array_equal(out, -x)


def test_out_for_several_results():
    both = tz.jit(lambda x: {"total": x.sum(), "double": x * 2})
    x, total, double = np.ones(3), np.zeros(()), np.zeros(3)
    results = both(x, out=(total, double))
    assert results["total"] is total
    assert results["double"] is double
    assert (total, *double) == (3, 2, 2, 2)


def test_out_may_overlap_the_inputs(jit):
    x = sample((40, 40))
    expected = x.T.copy()
    jit(lambda x: x.T)(x, out=x)
    assert_same(x, expected)

    a = sample(100)
    expected = a[:-1] + 10
    jit(lambda x: x + 10)(a[:-1], out=a[1:])
    assert_same(a[1:], expected)


@pytest.mark.parametrize(
    ("second", "error", "message"),
    [
        (np.zeros(4), ValueError, r"shape \(3,\), but out= has shape \(4,\)"),
        (np.zeros(3, np.float32), TypeError, "dtype float64, but out= has dtype float32"),
        (make_read_only(np.zeros(3)), ValueError, "read-only"),
        (0.0, TypeError, "needs an array"),
        ((), ValueError, "2 results, but out= holds 1"),
    ],
)
def test_a_wrong_out_is_left_untouched(second, error, message):
    first = np.zeros(3)
    with pytest.raises(error, match=message):
        tz.divmod(np.full(3, 7.0), 2.0, out=(first, second))
    assert not first.any()
    assert not np.any(second)


def test_out_is_untouched_when_a_check_fails_at_run_time():
    out = np.zeros(2)
    with pytest.raises(tz.OutOfRangeError):
        tz.take(np.ones(3), [0, 3], out=out)
    assert not out.any()


@pytest.mark.parametrize(
    ("array", "error", "message"),
    [
        (np.ones(3, np.complex64), tz.DTypeError, "complex64 is not supported"),
        (np.array(["a"]), tz.DTypeError, "not supported"),
        (np.ma.masked_array(np.ones(3)), tz.TraceError, r"MaskedArray.*np\.asarray"),
        (np.ones((1,) * 17), tz.InvalidValueError, "rank 17"),
    ],
)
def test_unsupported_arrays(array, error, message):
    tz.negative(np.ones(3))
    with pytest.raises(error, match=message):
        tz.negative(array)


def test_the_greatest_rank():
    x = sample((2, 1, 1, 1) * 4).T
    assert_same(tz.negative(x), -x)


@pytest.mark.parametrize("width", [17, 33, 35])
@pytest.mark.parametrize(("wide", "narrow"), [("i4", "i1"), ("i4", "i2"), ("i8", "i4")])
def test_a_narrowing_tail_stays_inside_its_result(wide, narrow, width):
    x, row = np.arange(3 * width, dtype=wide).reshape(3, width), np.ones(width, wide)
    memory = np.full(x.size + 8, 99, narrow)
    tz.jit(lambda x, row: (x + row).astype(narrow))(x, row, out=memory[:-8].reshape(x.shape))
    assert memory.tolist() == [*range(1, x.size + 1), *[99] * 8]


def test_more_elements_than_32_bits_count():
    # Pages that are only read take no memory.
    x = np.zeros(2**31 + 8, np.uint8)
    x[-9:] = np.arange(1, 10)
    y = tz.add(x, 1)
    assert y[-10:].tolist() == [*range(1, 11)]
    assert tz.sum(y) == x.size + 45


def test_a_view_too_large_to_copy():
    with pytest.raises(tz.OutOfMemoryError, match="dense copy"):
        tz.sum(np.broadcast_to(np.ones(3), (2**45, 3)))
