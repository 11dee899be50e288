"""Sorts, selections and searches, on each pipeline, against NumPy's stable sort."""

import functools

import numpy as np
import pytest
from numpy_oracle import DTYPES, FLOATS, assert_same, compile_for_any_sizes, edge_values, sample

import tazza as tz

KERNEL_DTYPES = ["int32", "int64", "float32", "float64"]


def find_order(x, descending=False, axis=-1):
    x = x.astype(np.float64) if x.dtype in FLOATS else x
    if not descending:
        return np.argsort(x, axis, stable=True)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)


def assert_taken(values, x, order, axis=-1):
    """Compares bits, so that the signs of zeros and the payloads of NaNs count."""
    expected = np.take_along_axis(x, order, axis)
    assert_same(values.view(f"u{x.itemsize}"), expected.view(f"u{x.itemsize}"))


def draw_rows(length, dtype):
    """Rows that are random, in order, periodic, of few values, and of special ones."""
    random, edges = sample(length, dtype, seed=length), edge_values(dtype)
    if edges.dtype.kind == "f":
        edges = np.append(edges, -edges[-1])
    steps = np.arange(length)
    rows = [np.sort(random), np.sort(random)[::-1], steps % 9, abs(steps - length // 2), steps * 0]
    return np.stack(
        [random, *rows, np.random.default_rng(1).choice(edges, length)],
        dtype=dtype,
        casting="unsafe",
    )


@functools.cache
def compile_sorts(dtype):
    def sorts(x):
        return tz.sort(x), tz.argsort(x, descending=True)

    return compile_for_any_sizes(sorts, np.zeros((1, 1), dtype))


def test_nan_is_last_and_zeros_are_equal(everywhere):
    special = np.array([2, np.nan, 5, -np.nan, 1], np.float32)
    orders = everywhere(lambda x, y: (np.argsort(x), y.argsort()))(
        special, np.array([0, -0.0, 0, -0.0])
    )
    assert [order.tolist() for order in orders] == [[4, 0, 2, 1, 3], [0, 1, 2, 3]]


@pytest.mark.parametrize("dtype", KERNEL_DTYPES)
def test_every_length_around_a_vector_or_a_leaf(dtype):
    for length in [*range(140), 255, 256, 257, 1000, 5003]:
        x = draw_rows(length, dtype)
        values, indices = compile_sorts(dtype)(x)
        assert_taken(values, x, find_order(x))
        assert_same(indices, find_order(x, descending=True))
    assert compile_sorts(dtype)(x[:0])[0].shape == (0, length)


@pytest.mark.parametrize("dtype", KERNEL_DTYPES)
@pytest.mark.parametrize("count", [1, 3, 16])
def test_long_rows_are_shared_among_threads(dtype, count, set_threads):
    set_threads(count)
    rows = draw_rows(70_001, dtype)
    for x in rows, rows[:1], rows[-1:]:
        values, indices = compile_sorts(dtype)(x)
        assert_taken(values, x, find_order(x))
        assert_same(indices, find_order(x, descending=True))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_along_an_outer_axis(dtype):
    x = np.random.default_rng(0).choice(edge_values(dtype), (2, 11, 3))
    values, indices = tz.jit(lambda x: (tz.sort(x, 1), tz.argsort(x, 1)), optimize=False)(x)
    assert_taken(values, x, find_order(x, axis=1), 1)
    assert_same(indices, find_order(x, axis=1))


@pytest.mark.parametrize("everywhere", ["plain", "cuda"], indirect=True)
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_the_other_pipelines_at_static_and_dynamic_sizes(everywhere, dtype):
    sorts = everywhere(lambda x: (tz.sort(x), *tz.top_k(x, x.shape[1] // 2)))
    for length in 37, 300, 16, 17, 2, 0:
        x = draw_rows(length, dtype)
        values, greatest, indices = sorts(x)
        assert_taken(values, x, find_order(x))
        assert_same(indices, find_order(x, descending=True)[:, : length // 2])
        assert_taken(greatest, x, indices)


@pytest.mark.parametrize("length", [1, 3, 16, 100])
def test_rows_whose_static_length_fits_one_network(length):
    x = draw_rows(length, "float32")
    values, indices = tz.jit(lambda x: (tz.sort(x, descending=True), tz.argsort(x)))(x)
    assert_taken(values, x, find_order(x, descending=True))
    assert_same(indices, find_order(x))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_top_k_takes_the_earlier_of_equals(dtype):
    top_k = compile_for_any_sizes(lambda x, k: tz.top_k(x, k), np.zeros((1, 1), dtype), np.array(1))
    for length in 9, 128, 131, 4001, 40_000:
        x = draw_rows(length, dtype)
        order = find_order(x, descending=True)
        for k in 0, 1, 8, 9, length // 17, length // 2, length:
            values, indices = top_k(x, np.array(k))
            assert_same(indices, order[:, :k].copy())
            assert_taken(values, x, indices)
    with pytest.raises(ValueError, match="cannot take 10 of 9 elements"):
        top_k(draw_rows(9, dtype), np.array(10))


def test_the_functions_work_outside_jit():
    x = np.array([[4, 9, 1], [7, 7, 8]], np.int32)
    assert tz.sort(x, None).tolist() == [1, 4, 7, 7, 8, 9]
    assert [part.tolist() for part in tz.top_k(x, 1, axis=0)] == [[[7, 9, 8]], [[1, 0, 1]]]
    assert tz.sort(x, out=x).tolist() == [[1, 4, 9], [7, 7, 8]]
    with pytest.raises(ValueError, match="cannot take -1 of 3"):
        tz.top_k(x, -1)
    with pytest.raises(tz.AxisError):
        tz.sort(np.float32(1))


def test_a_partition_is_right_at_its_ranks_for_any_number_of_threads(set_threads):
    def partitions(x, ranks):
        return np.partition(x, ranks), np.argpartition(-x, ranks)

    compiled = compile_for_any_sizes(partitions, np.zeros((1, 1), "f4"), np.zeros(1, int))
    for length in 5, 1000, 70_001:
        x, ranks = draw_rows(length, "float32"), np.array([length // 2, -1, 3, 3])
        set_threads(1)
        values, indices = compiled(x, ranks)
        set_threads(8)
        assert_same(compiled(x, ranks), (values, indices))
        assert_taken(values[:, ranks], x, find_order(x)[:, ranks])
        assert_same(indices[:, ranks], find_order(-x)[:, ranks])
        for rank in ranks:
            assert_same(np.sort(values[:, :rank]), np.sort(x)[:, :rank])
            assert_same(np.sort(indices[:, :rank]), np.sort(find_order(-x)[:, :rank]))
    with pytest.raises(ValueError, match="kth is 70001, outside -70001 to 70000"):
        compiled(x, np.array([length]))


def test_searches_at_static_and_dynamic_lengths(everywhere):
    def search(table, x):
        return np.searchsorted(table, x), np.searchsorted(table, x, "right")

    compiled, x = everywhere(search), draw_rows(30, "float32")
    for length in 21, 64, 63, 2, 0:
        table = np.sort(draw_rows(length, "float32")[-1])
        assert_same(compiled(table, x), search(table, x))


def test_a_search_of_a_static_length_is_one_kernel():
    table, x = tz.Spec((100_000,), "float32"), tz.Spec((200_000,), "float32")
    assert tz.jit(lambda table, x: np.searchsorted(table, x)).lower(table, x).kernel_count == 1


def test_derivatives_follow_the_elements(everywhere):
    def derivatives(x, rows):
        weigh = tz.grad(lambda x: tz.top_k(x, 2)[0] @ np.array([1.0, 10]))
        by_place = tz.grad(lambda rows: (tz.sort(rows, 0) * np.arange(3.0)[:, None]).sum())
        moved = tz.jvp(tz.sort, (rows,), (np.arange(6.0).reshape(3, 2),))[1]
        unchosen = tz.grad(lambda x: tz.top_k(np.sqrt(x - 1), 1)[0].sum())
        return weigh(x), by_place(rows), moved, unchosen(x)[2], tz.grad(np.median)(x)

    results = everywhere(derivatives)(
        np.array([4.0, 9, 1, 7]), np.array([[5.0, 2], [1, 2], [5, 0]])
    )
    assert [result.tolist() for result in results] == [
        [0, 1, 0, 10],
        [[1, 1], [0, 2], [2, 0]],
        [[1, 0], [2, 3], [5, 4]],
        0,
        [0.5, 0, 0, 0.5],
    ]


def test_batches_of_sorts_searches_and_their_gradients():
    def describe(row, rank):
        found = np.searchsorted(np.sort(row), row)
        return tz.top_k(row, 2), found, np.partition(row, rank)[rank], tz.grad(np.median)(row)

    x, ranks = sample((3, 7)), np.array([0, 6, 2])
    top, found, ranked, slopes = tz.jit(tz.vmap(describe), optimize=False)(x, ranks)
    assert_same(top, tz.top_k(x, 2))
    assert_same(found, x.argsort().argsort())
    assert_same(ranked, np.sort(x)[[0, 1, 2], ranks])
    assert_same(slopes, (found == 3).astype(np.float32))


def test_a_partition_that_is_computed_again_keeps_its_order():
    x = sample(500, "f8")
    part = tz.checkpoint(lambda x: np.partition(x, 250))
    assert_same(tz.grad(lambda x: (part(x) ** 2).sum())(x), 2 * x)

    def in_a_loop(scale, x, count):
        return (tz.fori_loop(0, count, lambda _, y: np.partition(y, 150), scale * x),) * 2

    assert_same(*tz.jacfwd(in_a_loop, has_aux=True)(1.0, sample(9000, "f8"), np.array(1)))


@pytest.mark.parametrize("target", ["x86-64", "x86-64-v4", "aarch64"])
def test_other_widths_of_vector(target, tmp_path):
    def sorts(x):
        return tz.sort(x), tz.argsort(x.astype(np.float64))

    x, spec = draw_rows(3001, "float32"), tz.Spec((None, None), "float32")
    if target != "x86-64":
        assert "ret" in tz.jit(sorts).lower(spec, target=target).text("asm")
        return
    _, library = tz.jit(sorts).export(tmp_path / "sorts", spec, target=target, shared=True)
    values, indices = tz.load(library).sorts(x)
    assert_same(indices, find_order(x))
    assert_taken(values, x, indices)
