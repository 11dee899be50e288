import itertools

import numpy as np
import pytest
from numpy import s_
from numpy_oracle import assert_same, check, edge_values, sample

import tazza as tz

BASIC_KEYS = [
    s_[1],
    s_[-1, 2, -3],
    s_[1, 2, 3, ...],
    s_[()],
    s_[..., 1:],
    s_[:, None, :-1, ..., None],
    s_[::2, 1::3],
    s_[::-1, :, 5:1:-2],
    s_[2:100, -100:2],
    s_[3:1],
    s_[np.int64(1), np.uint8(1) :],
    s_[:: 2**70],
]
ROWS, COLUMNS = np.array([[0], [-1], [2]]), np.array([1, -2])
ARRAY_KEYS = [
    s_[[2, 0, 2]],
    s_[:, ROWS],
    s_[ROWS, COLUMNS],
    s_[ROWS, :, COLUMNS],
    s_[1, :, COLUMNS],
    s_[:, 1, COLUMNS],
    s_[:, ROWS, ..., COLUMNS],
    s_[None, ::-1, ROWS, None, COLUMNS],
    s_[[]],
    s_[:, np.array([True, False, True, True, False])],
    s_[sample((4, 5), bool), 1:],
]


@pytest.mark.parametrize("keys", [BASIC_KEYS, ARRAY_KEYS], ids=["basic", "arrays"])
def test_reading(jit, keys):
    check(jit, lambda x: {str(key): x[key] for key in keys}, sample((4, 5, 7)))


@pytest.mark.parametrize("step", [1, 3, -1, -2])
def test_slices_clamp_at_every_size(step):
    bounds = [None, -3, 0, 2]
    keys = [slice(start, stop, step) for start, stop in itertools.product(bounds, bounds)]
    cut = tz.jit(lambda x: [x[key] for key in keys], dynamic=True, optimize=False)
    for size in (0, 2, 3, 4, 9):
        x = sample(size)
        assert_same(cut(x), [x[key] for key in keys])
    assert cut.compile_count == 1


@pytest.mark.parametrize("number", [int, np.int64])
def test_bounds_that_vary(number):
    def cut(x, start, stop):
        return x[start:stop], x[start:stop:-2]

    compiled, x = tz.jit(cut, dynamic=True), sample(7)
    for bounds in itertools.product([-(2**63), -9, -2, 0, 3, 7, 2**63 - 1], repeat=2):
        assert_same(compiled(x, *map(number, bounds)), cut(x, *bounds))
    assert compiled.compile_count <= (1 if number is np.int64 else 12)


def test_traced_indices(jit):
    def pick(x, rows, columns):
        return x[rows], x[rows, columns], x[x[:, 0].argmax()], np.take(x, columns), x.take(rows, 1)

    check(jit, pick, sample((4, 5)), ROWS.astype(np.int8), COLUMNS)


def test_a_captured_table(either_jit):
    table, x = sample(256), sample((3, 19), "uint8")
    check(either_jit, lambda x: tz.take(table, x), x, reference=lambda x: table[x])
    with pytest.raises(tz.TraceError, match=r"tz\.take"):
        either_jit(lambda x: table[x])(x)


@pytest.mark.parametrize("index", [4, -5, 2**40])
@pytest.mark.parametrize("form", [int, np.int64, lambda i: np.array([0, i])])
def test_an_index_out_of_range(either_jit, form, index):
    with pytest.raises(tz.OutOfRangeError, match=str(index)):
        either_jit(lambda x, i: x[i])(sample((4, 3)), form(index))


def test_each_index_array_is_checked_against_its_own_axis():
    with pytest.raises(tz.OutOfRangeError):
        tz.jit(lambda x, i: x[i * 0, i])(sample((4, 3)), np.array([3]))


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (s_[0, 0, 0], IndexError, "too many indices"),
        (s_[..., ...], IndexError, "one ellipsis"),
        (s_[1.5], IndexError, "must be integers"),
        (s_[:1.5], TypeError, "expected an int"),
        (s_[::0], ValueError, "step cannot be zero"),
        (s_[np.ones(5, bool)], IndexError, "mask of size 5"),
    ],
)
def test_malformed_keys(key, error, message):
    with pytest.raises(error, match=message):
        tz.jit(lambda x: x[key])(sample((4, 3)))


@pytest.mark.parametrize("shape", [(5, 19), (0, 3), (3, 0)])
def test_a_traced_mask_selects(jit, shape):
    check(jit, lambda x: (x[x > 0], x[x.sum(1) > 0, ::2], x[..., x.sum(0) > 9]), sample(shape))


def test_assigning(jit):
    def assign(x):
        results = {}
        for key in BASIC_KEYS:
            y = results[str(key)] = x.copy()
            y[key] = -x[key]
        return results

    check(jit, assign, sample((4, 5, 7)))


def test_assignment_broadcasts_and_casts(either_jit):
    def assign(x, i):
        y = x.astype("int32")
        y[0] = 2.9
        y[1:, ::2] = x[:1, None, ::2] * 10
        y[i, 1] = 7
        y[x < -1] = -8
        return y

    check(either_jit, assign, sample((4, 7)), np.int32(-2))


def test_assigning_through_a_mask_of_rows(either_jit):
    def assign(x):
        y = x.copy()
        y[x[:, 0] > 0] = x[0]
        return y

    check(either_jit, assign, sample((9, 7)))


REPEATS = np.array([[2, 0, 2], [-1, 2, 0]])


@pytest.mark.parametrize(
    "key",
    [
        s_[REPEATS],
        s_[1:, ::-2, REPEATS],
        s_[REPEATS, None, :, REPEATS[0] + 3],
        s_[:, REPEATS[1], REPEATS[0]],
        s_[1, :, [0, 0]],
        s_[sample((4, 5), "bool")],
        s_[[3, 3], 1:, np.arange(7) % 4 == 1],
        s_[[]],
    ],
    ids=range(8),
)
def test_assigning_through_index_arrays(either_jit, key):
    def assign(x, update):
        y = x.copy()
        y[key] = update
        y[key] += 1
        return y

    x = sample((4, 5, 7))
    check(either_jit, assign, x, sample(x[key].shape, seed=1))


def test_the_last_of_many_writers_wins(jit):
    def assign(x, indices, values):
        y = x.copy()
        y[indices] = values
        return y

    check(jit, assign, sample(300, "int64"), sample(40_000, "uint8"), sample(40_000, "int64"))


def test_the_last_writer_of_a_long_row_wins(jit):
    def assign(x, indices, rows):
        y = x.copy()
        y[indices] = rows
        return y

    check(jit, assign, sample((43, 1100)), sample(150, "uint8") % 41, sample((150, 1100), seed=1))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float32", "uint64"])
def test_assignment_keeps_every_bit(either_jit, dtype):
    def assign(x, indices, rows):
        y = x.copy()
        y[indices] = rows
        return y

    rows = np.resize(edge_values(dtype), (5, 67))
    check(either_jit, assign, sample((9, 67), dtype), np.array([8, 0, -1, 3, 0]), rows)


def test_an_assignment_leaves_earlier_versions_alone(jit):
    def assign(x, indices):
        first = x * 2
        second = first.copy()
        second[indices] = second[indices[::-1]]
        third = second.copy()
        third[indices // 2] = third.max(0)
        third[indices[:2]] = x[0]
        return third, first + 1, second

    check(jit, assign, sample((9, 21)), np.array([1, 7, 4, 0, 7]))


def test_only_what_survives_an_assignment_has_a_gradient(either_jit):
    def pull_back(x, indices, values, dy):
        def assign(x, values):
            y = x.copy()
            y[indices] = values
            return y

        return tz.vjp(assign, x, values)[1](dy)

    dy = np.float32([1, 2, np.inf, 4])
    found = either_jit(pull_back)(sample(4), np.array([2, 0, -2]), sample(3), dy)
    assert_same(found, (np.float32([0, 2, 0, 4]), np.float32([0, 1, np.inf])))


def test_assigning_out_of_range():
    def assign(x, indices):
        x.copy()[indices] = 0

    with pytest.raises(tz.OutOfRangeError, match="index 4"):
        tz.jit(assign)(sample(4), np.array([0, 4]))


def test_augmented_assignment(either_jit):
    def update(x, wide):
        y = x + 1
        alias = y
        alias *= 2
        y += wide
        y[1:] += y[:-1]
        # The same, as Python 3.12 and later run it.
        tail = y[2:]
        tail += 1
        y[2:] = tail
        y[0, 0] -= 3
        np.negative(y, out=y)
        row = (x * 2)[0]
        row += 1
        return y, row

    check(either_jit, update, sample((4, 7)), sample(7, "float64"))


def test_scalars_are_immutable(either_jit):
    def accumulate(x):
        first = total = x[0]
        total += x
        return first, total

    check(either_jit, accumulate, sample(5))


def test_a_numpy_array_cannot_take_traced_values():
    def accumulate(x):
        total = np.zeros(x.shape)
        total += x

    with pytest.raises(tz.TraceError, match=r"tz\.zeros"):
        tz.jit(accumulate)(sample((3, 4)))


def test_augmented_assignment_keeps_the_kind():
    def update(x):
        y = x + 1
        y += 0.5

    with pytest.raises(tz.DTypeError, match="float64 in int32"):
        tz.jit(update)(sample(3, "int32"))


def test_a_repeated_result_that_is_surely_empty(jit):
    def pick(indices, x):
        picked = tz.take(tz.maximum(x[1:], x[:-1]), indices, 0)
        return picked, picked

    results = jit(pick)(np.zeros(0, np.int64), np.array([4]))
    assert [result.shape for result in results] == [(0,), (0,)]
