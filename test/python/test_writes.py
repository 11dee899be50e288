"""Writing to arguments and through views, which must do what it does in NumPy."""

import array
import copy
import re

import gpu_harness
import numpy as np
import pytest
from numpy_oracle import assert_same
from writes_harness import add_then_read, compare, increment, set_column

import tazza as tz

# ---- Arguments ----

LAYOUTS = {
    "dense": lambda m: m.reshape(4, 6),
    "column-major": lambda m: m.reshape(6, 4).T,
    "gaps": lambda m: m.reshape(4, 6)[:, 1::2],
    "reversed": lambda m: m.reshape(4, 6)[::-1, ::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_argument_is_written(either_jit, layout):
    row = -np.ones(4, np.float32)
    compare(either_jit, set_column, lambda m: (LAYOUTS[layout](m), -2, row))


@pytest.mark.parametrize("shape", [(), (0, 3), (1,)])
def test_the_smallest_arguments(either_jit, shape):
    x = np.ones(shape)
    assert either_jit(increment)(x) is x
    assert_same(x, np.full(shape, 2.0))


def test_arguments_that_compiled_code_cannot_reach_as_they_are():
    swapped, unaligned = np.arange(3, dtype=">i4"), np.zeros(13, np.uint8)[1:].view(np.int32)
    buffer, step = array.array("i", [5, 6, 7]), tz.jit(increment)
    for x in swapped, unaligned, buffer:
        assert step(x) is x
    assert [x.tolist() for x in (swapped, unaligned, buffer)] == [[1, 2, 3], [1] * 3, [6, 7, 8]]


def test_a_size_that_is_static_on_one_side(either_jit):
    def overwrite(x):
        x[:] = np.arange(24, 0, -1)

    compare(either_jit, overwrite, lambda m: (m,))


def test_a_tree_of_arguments_is_updated_and_returned_as_it_is():
    @tz.jit
    def descend(parameters, gradients):
        for name, value in parameters.items():
            value -= 0.5 * gradients[name]
        return parameters, gradients["w"], parameters["w"][:1]

    parameters = {"w": np.ones(2), "b": np.ones(())}
    gradients = copy.deepcopy(parameters)
    returned, unwritten, view = descend(parameters, gradients)
    assert all(returned[name] is x and (x == 0.5).all() for name, x in parameters.items())
    assert not np.shares_memory(unwritten, gradients["w"])
    assert not np.shares_memory(view, parameters["w"])


def test_an_item_that_is_replaced_beside_a_write_must_be_returned():
    def step(state, gives_state):
        state["count"] += 1
        state["w"] /= state["count"]
        return state if gives_state else None

    state = {"w": np.ones(1), "count": 1}
    with pytest.raises(tz.TraceError, match="replaces another item"):
        tz.jit(step)(state, False)
    assert (tz.jit(step)(state, True)["count"], state["w"][0]) == (2, 0.5)


def test_two_arguments_trade_places(jit):
    def swap(a, b):
        a[...], b[...] = b.copy(), a.copy()

    compare(jit, swap, lambda m: (m[:12], m[12:]))


def test_an_index_that_is_data(either_jit):
    def append(cache, length, row):
        cache[length] = row
        length += 1

    cache, length, step = np.zeros((2, 3)), np.array(0), either_jit(append)
    for value in 1, 2:
        step(cache, length, np.full(3, value))
    with pytest.raises(tz.OutOfRangeError, match="index 2 is out of bounds"):
        step(cache, length, np.ones(3, int))
    assert (cache.tolist(), length) == ([[1] * 3, [2] * 3], 2)


def test_a_failed_check_leaves_the_arguments_untouched(jit):
    def write_then_pick(x, y, indices):
        x[0] = 7
        y *= 2
        return x[indices]

    x, y = np.zeros(3), np.ones(6)[::2]
    with pytest.raises(tz.OutOfRangeError):
        jit(write_then_pick)(x, y, np.array([5]))
    assert (x.tolist(), y.tolist()) == ([0] * 3, [1] * 3)


def test_what_is_read_only_is_refused_before_anything_is_written():
    @tz.jit
    def write_both(first, second):
        first += 1
        second += 1

    first, locked = np.zeros(3, np.float32), np.zeros(3, np.float32)
    write_both(first.copy(), locked.copy())
    locked.flags.writeable = False
    for second in locked, tz.constant(locked), np.broadcast_to(first[:1].copy(), 3):
        with pytest.raises(tz.InvalidValueError, match=r"writes to argument 1, but .* read-only"):
            write_both(first, second)
    with pytest.raises(tz.InvalidValueError, match="argument 1, whose elements share memory"):
        write_both(first, np.lib.stride_tricks.as_strided(first.copy(), (2, 2), (4, 4)))
    assert not first.any()


def test_an_array_of_jax_is_refused():
    x = pytest.importorskip("jax.numpy").zeros(3)
    with pytest.raises(tz.InvalidValueError, match="is read-only"):
        tz.jit(increment)(x)
    assert not x.any()


def test_a_trace_that_is_repeated_writes_once():
    @tz.jit(dynamic=True)
    def needs_static_sizes(x):
        x += 1
        x[int(x.shape[0] / 2)] = 0

    x = np.zeros(4)
    needs_static_sizes(x)
    assert x.tolist() == [1, 1, 0, 1]


def test_the_disk_cache_tells_a_write_from_a_result(tmp_path, monkeypatch):
    monkeypatch.setenv("TAZZA_CACHE_DIR", str(tmp_path))
    x = np.zeros(3)
    for _ in range(2):
        function = tz.jit(lambda x: x + 1)
        function(x), function(x, out=x), function(x)
    assert (x.tolist(), function.compile_count) == ([2] * 3, 0)


def test_a_profile_changes_no_argument():
    x = np.zeros(4)
    tz.profile(increment, x)
    tz.profile(lambda x: x + 1, x, out=x)
    assert not x.any()
    tz.profile(lambda x: x + 1, x[:-1], out=x[1:])
    assert x.tolist() == [0, 1, 1, 1]


# ---- Views ----


def change_base(x):
    y = x + 1
    view = y[0]
    y += 1
    return view


def change_reshaped(x):
    y = np.zeros_like(x) + x
    y.reshape(-1)[::5] *= 2
    x.ravel()[3] = -1
    return y


def change_copy(x):
    flat, every_other = x.T.reshape(-1), x[0, ::2].ravel()
    flat[0] = every_other[1] = -1
    x[1] = 0
    return flat, every_other


def store_view_elsewhere(x):
    view = x[0]
    view += 1
    x[1] = view


def change_diagonal(x):
    square, windows = x[:, :4], np.lib.stride_tricks.sliding_window_view(x[0], 2)
    diagonal, stretched = square.diagonal(), np.broadcast_to(x[1], (2, 6))
    np.einsum("ii->i", square)[1:] = 0
    np.fill_diagonal(square[::-1], 5)
    return diagonal, windows, stretched


def change_by_functions(x):
    left, right = np.split(x, 2, 1)
    np.copyto(left, right.T[0, :, None], where=left > 6)
    np.add.at(right.T, [0, 0], 1)
    np.moveaxis(x[None], 0, 2).squeeze()[0].fill(9)
    np.negative(left, out=right[::-1], where=left > 8)


@pytest.mark.parametrize(
    "function",
    [
        change_base,
        change_reshaped,
        change_copy,
        store_view_elsewhere,
        change_diagonal,
        change_by_functions,
    ],
)
def test_a_write_reaches_every_view(either_jit, function):
    compare(either_jit, function, lambda m: (m.reshape(4, 6),))


def test_whether_a_reshape_is_a_view_follows_each_call():
    @tz.jit
    def clear_first(x):
        x.reshape(-1)[0] = -1

    x = np.zeros((4, 4))
    clear_first(x.T[:, 1:3])
    assert not x.any()
    clear_first(x[2:])
    assert x[2, 0] == -1
    with pytest.raises(tz.TraceError, match="view or a copy by the layout"):
        clear_first(x[::2])


def test_a_reshape_of_unknown_layout_is_refused_only_where_that_matters():
    def change(x, use_both):
        picked = x[:, [0, 1]]
        flat = picked.reshape(-1)
        flat[0] = 5
        return picked if use_both else flat

    x = np.zeros((2, 2))
    assert tz.jit(change)(x, False).tolist() == [5, 0, 0, 0]
    with pytest.raises(tz.TraceError, match="view or a copy by the layout"):
        tz.jit(change)(x, True)


# ---- Under other functions ----


def test_a_nested_call_writes_and_returns_its_argument(either_jit):
    inner = tz.jit(increment)

    def outer(x):
        row = inner(x[1])
        row *= 2
        return inner(x)

    compare(either_jit, outer, lambda m: (m.reshape(4, 6),))


def clipped_loss(x, calls):
    x[0] = 0
    calls += 1
    return (x * x).sum()


@pytest.mark.parametrize("wrap", [lambda f: f, tz.jit], ids=["alone", "jit"])
def test_a_function_that_is_differentiated_writes_too(wrap):
    x, calls = np.array([1.0, 2.0]), np.zeros((), int)
    assert wrap(tz.grad(clipped_loss))(x, calls).tolist() == [0, 4]
    assert (x.tolist(), calls) == ([0, 2], 1)

    x = np.array([1.0, 2.0])
    slope = wrap(lambda x, dx: tz.jvp(increment, (x,), (dx,))[1])(x, np.ones(2))
    assert (x.tolist(), slope.tolist()) == ([2, 3], [1, 1])


def test_a_write_that_a_derivative_would_lose_is_refused():
    x = np.ones(2)
    with pytest.raises(tz.TraceError, match="vjp works on copies"):
        tz.vjp(increment, x)
    with pytest.raises(tz.TraceError, match="cannot both write to an argument and reach"):
        tz.grad(add_then_read)(x, x)
    with pytest.raises(tz.TraceError, match="would change a captured array"):
        tz.jit(lambda: tz.grad(lambda y: increment(y).sum())(x))()
    assert x.tolist() == [1, 1]


def test_a_loop_reads_and_fills_an_argument(either_jit):
    def double_rows(x):
        first = x[0]
        x += 1

        def step(i, rows):
            rows[i] += first
            return rows

        x[...] = tz.fori_loop(1, x.shape[0], step, x)
        return first

    x = np.zeros((3, 2))
    assert either_jit(double_rows)(x).tolist() == [1, 1]
    assert x.tolist() == [[1, 1], [2, 2], [2, 2]]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: tz.fori_loop(0, 2, lambda i, c: x.T.fill(c) or c, 0.0), "function around it"),
        (lambda x: tz.cond(x[0, 0] > 0, lambda y: y.fill(1), lambda y: None, x), "operand of cond"),
        (lambda x: tz.scan(lambda c, row: (c, row.fill(1)), 0, x), "a row of xs would be lost"),
        (tz.vmap(increment), "would change an argument under vmap"),
        (lambda x: tz.while_loop(lambda y: increment(y).sum() < 0, abs, x), "would be lost"),
    ],
)
def test_a_write_that_a_region_would_lose_is_refused(function, message):
    with pytest.raises(tz.TraceError, match=message):
        tz.jit(function)(np.zeros((2, 2)))


# ---- On a GPU ----


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_argument_on_a_gpu(cuda, layout):
    expected = np.arange(24, dtype=np.float32)
    host, memory = LAYOUTS[layout](expected), tz.to_device(expected, cuda)
    code = tz._base.dtypes.to_code(host.dtype)
    cache = memory._view(host.shape, host.strides, host.ctypes.data - expected.ctypes.data, code)
    set_column(host, 1, -np.ones(4))
    tz.jit(set_column, dynamic=True)(cache, 1, tz.to_device(-np.ones(4), cuda))
    assert_same(memory.to_numpy(), expected)
    assert tz.negative(memory, out=memory) is memory
    assert_same(memory.to_numpy(), -expected)


def test_a_gpu_does_not_write_a_scalar_on_the_host(cuda):
    counter = tz.to_device(np.array(1), cuda)
    assert gpu_harness.fetch(tz.jit(increment)(counter)) == 2
    with pytest.raises(tz.InvalidValueError, match=re.escape("is on cpu, but the call needs it")):
        tz.jit(increment, device=cuda)(np.array(1))
