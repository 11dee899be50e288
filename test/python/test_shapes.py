import numpy as np
import pytest
from numpy_oracle import assert_same, check, sample

import tazza as tz

PAD_MODES = ["constant", "edge", "reflect", "symmetric"]


def rearrange(x):
    n, c, w = x.shape
    return {
        "reshape": (x.reshape(w, n * c), np.reshape(x, (-1, 2, 3)), x.ravel(), x.T.flatten()),
        "transpose": (x.T, x.mT, x.transpose(1, 2, 0), np.transpose(x, [0, -1, 1])),
        "move": (x.swapaxes(0, -1), np.moveaxis(x, 0, -1), np.moveaxis(x, [0, 1], [2, 0])),
        "unit": (x[:, :1].squeeze(1), x[None].squeeze(), np.expand_dims(x, (0, -1))),
        "broadcast": np.broadcast_to(x[:, None], (2, n, 3, c, w)),
        "flip": (np.flip(x), np.flip(x, (2, 0))),
    }


def join(x):
    return {
        "concatenate": [np.concatenate([x, x[::-1] * 2, x[:0]], 0), np.concatenate((x, x), None)],
        "promote": np.concatenate([x, x > 0, x.astype("float64")], axis=-1),
        "stack": [np.stack([x, -x], axis) for axis in (0, 2, -1)],
        "split": (np.split(x, 3, axis=1), np.split(x, [1, 4, 100], -1)),
    }


@pytest.mark.parametrize("shape", [(2, 6, 7), (0, 6, 5)])
@pytest.mark.parametrize("function", [rearrange, join])
def test_against_numpy(jit, function, shape):
    check(jit, function, sample(shape))


def test_rank_zero(either_jit):
    def rearrange_scalar(x):
        return x.reshape(1, 1), x[None], x.T, x[()], x[...], np.stack([x, x]), x.ravel().squeeze()

    check(either_jit, rearrange_scalar, sample(()))


@pytest.mark.parametrize("mode", PAD_MODES)
def test_pad(jit, mode):
    def pad(x):
        return [np.pad(x, width, mode) for width in (1, (0, 2), ((7, 0), (1, 11)))]

    check(jit, pad, sample((3, 5), "int16"))
    check(jit, pad, sample((1, 2), "int16"))


def test_pad_values(either_jit):
    def pad(x, width):
        values = [x[0, 0], 2.5, (1, 2), ((1, 2), (3, 4))]
        return [np.pad(x, width, constant_values=value) for value in values]

    check(either_jit, pad, sample((3, 5)), 2)


def test_an_empty_axis_has_no_border(either_jit):
    check(either_jit, lambda x: np.pad(x, 1), sample((0, 2)))
    with pytest.raises(tz.InvalidValueError, match="empty"):
        either_jit(lambda x: np.pad(x, 1, "edge"))(sample((0, 2)))


def test_creation(either_jit):
    def create(xp, x, value):
        return (
            xp.zeros(x.shape),
            xp.ones((2, x.shape[0]), "int8"),
            xp.zeros(()),
            xp.full(x.size, value),
            xp.full((2, 3), x[0], "float16"),
            xp.asarray([[x[0, 0], 1], [value, x.shape[0]]]),
            np.zeros_like(x),
            np.ones_like(x, bool),
            np.full_like(x, value, shape=3),
        )

    x = sample((4, 3))
    check(either_jit, lambda *a: create(tz, *a), x, 0.1, reference=lambda *a: create(np, *a))


@pytest.mark.parametrize(
    ("bounds", "dtype"),
    [
        ((7,), None),
        ((9, -4, -3), None),
        ((5, 2), None),
        ((250, 256), "uint8"),
        ((0.1, 4.0, 0.3), None),
        ((0, 1, 0.1), "float32"),
        ((0.5, 6, 1.5), "int32"),
    ],
)
def test_arange(either_jit, bounds, dtype):
    expected = np.arange(*bounds, dtype=dtype)
    assert_same(either_jit(lambda *b: tz.arange(*b, dtype=dtype))(*bounds), expected)
    assert_same(either_jit(lambda: tz.arange(*bounds, dtype=dtype))(), expected)


def test_a_shape_from_data(either_jit):
    ones = either_jit(lambda shape: tz.ones(shape) + tz.arange(shape[1]))
    for shape in [(2, 3), (0, 4), (5, 1)]:
        assert_same(ones(np.array(shape)), np.ones(shape) + np.arange(shape[1]))
    assert ones.compile_count == 1
    with pytest.raises(tz.InvalidValueError, match="negative"):
        ones(np.array([-1, 2]))


def test_an_empty_array_may_have_a_long_axis(jit):
    assert jit(lambda n: tz.zeros((0, n)))(2**31 + 1).shape == (0, 2**31 + 1)


@pytest.mark.parametrize("shape", [(2**40, 2**40), (2**45,), (-1,), (2**70,)], ids=str)
def test_impossible_shapes(either_jit, shape):
    with pytest.raises(tz.Error) as failure:
        either_jit(tz.ones)(shape)
    assert isinstance(failure.value, ValueError | MemoryError)


def test_indices_beyond_32_bits(jit):
    count = 2**31 + 8
    last = jit(lambda n: (tz.arange(n).astype("uint8") + 1)[-9:])(count)
    assert_same(last, np.arange(count - 9, count).astype("uint8") + 1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.reshape(5, 2), r"cannot reshape \[3, 4\] to \[5, 2\]"),
        (lambda x: x.reshape(5, -1), r"cannot reshape \[3, 4\] to \[5, -1\]"),
        (lambda x: x.reshape(0, -1), "cannot reshape"),
        (lambda x: x.reshape(-1, -1), "only one size"),
        (lambda x: x.reshape((1,) * 16 + (12,)), "rank 17"),
        (lambda x: x.transpose(0), "not a permutation"),
        (lambda x: x.squeeze(0), "axis 0, which has size 3"),
        (lambda x: np.broadcast_to(x, (2, 4)), "cannot be broadcast"),
        (lambda x: np.concatenate([x, x.T]), "cannot join"),
        (lambda x: np.concatenate([x, x[0]], 1), "cannot join"),
        (lambda x: np.stack([x, x[0]]), "different shapes"),
        (lambda x: np.split(x, 2), "size 3 into 2"),
        (lambda x: np.pad(x, -1), "widths"),
        (lambda x: np.pad(x, [(1, 1)] * 3), "pair for each"),
        (lambda x: tz.arange(0, x.shape[0], 0), "zero"),
    ],
)
def test_malformed_calls(either_jit, function, message):
    with pytest.raises(tz.InvalidValueError, match=message):
        either_jit(function)(sample((3, 4)))


def test_rearranging_joins_the_kernel_that_reads_it():
    shuffled = tz.jit(lambda x: x.reshape(-1, 2, 3).swapaxes(1, 2)[::-1].reshape(-1, 6) * 2)
    assert shuffled.lower(tz.Spec(("n", 6), "float32")).kernel_count == 1


@pytest.mark.parametrize("is_reversed", [False, True])
def test_an_index_is_bounded_by_a_part_only_within_it(jit, is_reversed):
    def join_and_add(x, rest, w):
        turned, head = w.T.reshape(-1), x.reshape(2, 8)[0]
        total = np.concatenate([x[:8], rest]) + turned
        other = np.concatenate([head, rest]) + np.concatenate([rest, head])
        return (total[::-1], other[::-1]) if is_reversed else (total, other)

    check(jit, join_and_add, sample(16), sample(8, seed=1), sample((8, 2), seed=2))
