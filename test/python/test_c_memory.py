"""The memory that exported functions use: padded rows, and scratch."""

import ctypes
from functools import partial

import numpy as np
import pytest
from c_programs import Context, Tensor

import tazza as tz

MATRIX = tz.Spec(("n", "c"), "float32")
ALLOCATE = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint64)
VALUE, TYPE, INDEX, MEMORY = 1, 2, 3, 4


def accumulate(total, x):
    total += x @ x.T @ x
    return total.sum()


def sum_prefixes(x):
    return tz.fori_loop(0, x.shape[0], lambda i, total: total + np.sort(x[x > i]).sum(), x[0])


FUNCTIONS = {
    "double": (lambda x: x * 2, tz.Spec((None, None, None), "float32")),
    "both": (lambda x: (x + 1, x - 1), MATRIX),
    "pick": (lambda x, i: x + x[i], MATRIX, tz.Spec((), "int64")),
    "chain": (lambda x: np.tanh(x @ x.T) @ x, MATRIX),
    "select": (lambda x: np.sort(x[x > 0]), MATRIX),
    "summarize": (lambda x: np.sort(x[x > 0]).sum() * x, MATRIX),
    "loop": (sum_prefixes, MATRIX),
    "accumulate": (accumulate, MATRIX, MATRIX),
    "many": (lambda *xs: sum(xs), *[MATRIX] * 13),
}


def describe(array):
    tensor = Tensor.describe(array, array.ctypes.data)
    tensor.strides[: array.ndim] = [stride // array.itemsize for stride in array.strides]
    return tensor


class Library:
    def __init__(self, path):
        self.loaded = ctypes.CDLL(path)
        self.loaded.k_last_error.restype = ctypes.c_char_p

    def call(self, name, *values, context=None):
        values = [describe(x) if isinstance(x, np.ndarray) else x for x in (context, *values)]
        return self.loaded[f"k_{name}"](*(x if x is None else ctypes.byref(x) for x in values))

    @property
    def error(self):
        return self.loaded.k_last_error().decode()


class Arena:
    def __init__(self, size=0, num_threads=0):
        self.used, self.memory = 0, np.empty(size + 64, np.uint8)
        start = -self.memory.ctypes.data % 64 + self.memory.ctypes.data

        def allocate(_, count):
            self.used += count
            return start + self.used - count if self.used <= size else None

        self.callback = ALLOCATE(allocate)
        address = ctypes.cast(self.callback, ctypes.c_void_p)
        self.context = Context(allocate=address, num_threads=num_threads)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "k"
    return Library(tz.export(path, FUNCTIONS, shared=True, target="x86-64")[1])


def numbers(*shape):
    return np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32)


def pad(array):
    return np.pad(array, 1)[(slice(1, -1),) * array.ndim]


@pytest.mark.parametrize(
    "window",
    [np.s_[:, :, 1:4], np.s_[:, 2:5], np.s_[1::2, 1::3, :2], np.s_[:, :, 3:4], np.s_[1:2, :, :4]],
    ids=["rows", "planes", "both", "column", "one plane"],
)
def test_a_result_goes_into_part_of_a_frame(library, window):
    frame = np.full((4, 6, 5), 99, np.float32)
    x, expected = numbers(*frame[window].shape), frame.copy()
    expected[window] = x * 2
    assert library.call("double", x, frame[window]) == 0
    assert (frame == expected).all()


def test_tensors_may_lie_in_the_gaps_of_others(library):
    frame = numbers(5, 9)
    x, above, below = np.hsplit(frame, 3)
    expected = np.hstack([x, x + 1, x - 1])
    assert library.call("both", x, above, below) == 0
    assert (frame == expected).all()


def test_a_padded_result_may_overlap_nothing(library):
    frame, x = np.zeros((5, 9), np.float32), numbers(4, 3)
    for tensors, message in [
        ((x, frame[:4, :3], frame[1:, 2:5]), "result 0 overlaps result 1"),
        ((x, frame.ravel()[27:39].reshape(4, 3), frame[:4, :3]), "result 1 overlaps result 0"),
        ((frame[1:, 2:5], frame[:4, :3], frame[:4, 6:]), "result 0 overlaps argument 0"),
    ]:
        assert library.call("both", *tensors) == VALUE
        assert message in library.error
    assert not frame.any()


def test_a_failure_leaves_a_padded_result_unwritten(library):
    frame, x = np.zeros((4, 5), np.float32), numbers(4, 3)
    pick, row = partial(library.call, "pick", x), np.array(0)
    assert pick(np.array(4), frame[:, :3]) == INDEX
    assert pick(row, frame[:, :3], context=Arena().context) == MEMORY
    assert pick(row, frame.view(np.int32)[:, :3]) == TYPE
    assert pick(row, frame[:, :4]) == VALUE
    assert "shape [4, 4], expected [4, 3]" in library.error
    assert pick(row, frame[:, ::2]) == VALUE
    assert "strides" in library.error
    for data, message in [(None, "data is null"), (frame.ctypes.data + 1, "must be aligned")]:
        result = describe(frame[:, :3])
        result.data = data
        assert pick(row, result) == VALUE
        assert message in library.error
    assert not frame.any()


def test_a_written_argument_may_be_padded(library):
    frame, x, total = numbers(4, 5), numbers(4, 3), np.zeros((), np.float32)
    expected = frame.copy()
    expected[:, 1:4] += x @ x.T @ x
    assert library.call("accumulate", frame[:, 1:4], x, total) == 0
    assert library.call("accumulate", frame[:, 1:4], frame[:, 2:], total) == VALUE
    assert "argument 0 overlaps argument 1" in library.error
    assert (frame == expected).all()
    assert total == expected[:, 1:4].sum()


@pytest.mark.parametrize("layout", [np.copy, pad])
@pytest.mark.parametrize("num_threads", [1, 2])
@pytest.mark.parametrize("name", ["chain", "select", "summarize", "loop", "accumulate", "many"])
def test_scratch_is_what_the_call_asks_for(library, name, num_threads, layout):
    x = numbers(70, 90)
    arguments = [layout(x) for _ in FUNCTIONS[name][1:]]
    shape = Tensor()
    assert library.call(f"{name}_shapes", *arguments, shape) == 0
    result = np.zeros(shape.sizes[: shape.rank], np.float32)
    result = layout(result) if result.ndim == 2 else result

    without_data, size, empty = describe(result), ctypes.c_uint64(), Arena(0, num_threads)
    without_data.data = None
    assert (
        library.call(f"{name}_scratch", *arguments, without_data, size, context=empty.context) == 0
    )
    assert empty.used == 0
    assert (arguments[0] == x).all()

    arena = Arena(size.value, num_threads)
    assert library.call(name, *arguments, result, context=arena.context) == 0
    assert arena.used == size.value > 0
    assert result.any()


def test_a_call_may_need_no_scratch(library):
    size = ctypes.c_uint64(1)
    assert library.call("double_scratch", numbers(2, 3, 4), Tensor(), size) == 0
    assert size.value == 0


def test_scratch_is_known_without_the_work(library):
    unreadable, size = Tensor.describe(np.empty((300, 200), np.float32), data=64), ctypes.c_uint64()
    assert library.call("chain_scratch", unreadable, Tensor(), size) == 0
    assert size.value >= 300 * 300 * 4


def test_scratch_checks_its_arguments(library):
    x, size = numbers(4, 3), ctypes.c_uint64(7)
    assert library.call("pick_scratch", x, np.array(4), Tensor(), size) == INDEX
    assert library.call("chain_scratch", x.astype(np.int32), Tensor(), size) == TYPE
    assert size.value == 7
    assert library.call("chain_scratch", x, Tensor(), None) == VALUE
    assert "bytes of scratch is null" in library.error
