"""Branches and loops give what Python's own do."""

import collections
import functools
import re

import numpy as np
import pytest
from numpy_oracle import assert_same

import tazza as tz
from tazza._base.tree import get_leaves, map_leaves, replace_leaves
from tazza._ir.primitives import strided_slice
from tazza._tracing.array import TracedArray
from tazza._tracing.proxy import unwrap

X = np.float32([[1, -2, 3], [4, 5, -6], [-7, 8, 9], [1, 0, 2]])
State = collections.namedtuple("State", "count total")


def copy(tree):
    return map_leaves(lambda x: x.copy() if isinstance(x, np.ndarray) else x, tree)


class Python:
    @staticmethod
    def cond(pred, on_true, on_false, *operands):
        return (on_true if pred else on_false)(*copy(operands))

    @staticmethod
    def while_loop(goes_on, step, carry):
        carry = copy(carry)
        while goes_on(carry):
            carry = step(carry)
        return carry

    @staticmethod
    def fori_loop(lower, upper, step, carry):
        carry = copy(carry)
        for i in range(lower, upper):
            carry = step(i, carry)
        return carry

    @staticmethod
    def scan(step, carry, xs, reverse=False):
        outputs = [None] * len(get_leaves(xs)[0])
        for i in sorted(range(len(outputs)), reverse=reverse):
            carry, outputs[i] = copy(step(copy(carry), map_leaves(lambda x, i=i: x[i], xs)))
        columns = zip(*map(get_leaves, outputs), strict=True)
        return carry, replace_leaves(outputs[0], map(np.stack, columns))


def branches(lax, x):
    def clear(a, b):
        a[0] = 0
        return {"sum": a.sum() + b, "rows": a}

    def keep(a, b):
        return {"rows": -a, "sum": x[0, 0] * b}

    return [lax.cond(x[0, k] > 0, clear, keep, x, 2.0) for k in (0, 1)], x


def weak_carries(lax, x):
    def step(i, state):
        return State(state.count + 1, state.total + x[i].sum() * state.count)

    return lax.fori_loop(0, x.shape[0], step, State(0, 0))


def filled_rows(lax, x):
    def step(i, rows):
        rows[i] += rows[i - 1] * 2
        rows[i - 1, 1:] = i
        return rows

    return lax.fori_loop(1, x.shape[0], step, x), x


def swapped_carries(lax, x):
    return lax.fori_loop(0, 5, lambda i, pair: (pair[1], pair[0] + pair[1]), (x, x))


def shifted_scalars(lax, x):
    def step(i, last):
        return last[1], last[2], last[0] + x[i, 0]

    fibonacci = lax.fori_loop(0, 10, lambda i, pair: (pair[1], pair[0] + pair[1]), (0, 1))
    return fibonacci[0] * x, lax.fori_loop(0, x.shape[0], step, (*x[0],))


def writes_through_reshapes(lax, x):
    def scale(rows):
        rows.reshape(-1)[2:7] *= 2
        return rows

    return scale(lax.fori_loop(0, 2, lambda i, y: lax.cond(i > 0, scale, scale, scale(y)), x.T))


def index_arithmetic(lax, x):
    def step(i, total):
        even = lax.cond(i % 2 == 0, lambda: x[i // 2] * i, lambda: x[-i] / i)
        return total + np.where(i < 2.5, even, 2**i) + (i & 1) + (i > 1) + x[:i].sum(0)

    return lax.fori_loop(0, x.shape[0], step, np.zeros_like(x[0]))


def collatz(lax, x):
    def step(state):
        n, steps = state
        return lax.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

    return lax.while_loop(lambda state: state[0] != 1, step, (27, 0))[1] * x


def bounds_from_data(lax, x):
    low, high = x[0, 0].astype(np.int32), x[0, 2].astype(np.uint8)
    forward = lax.fori_loop(low, high, lambda i, total: total + x[i], x[0])
    return forward, lax.fori_loop(high, low, lambda i, total: total + x[i], x[0])


def reversed_scan(lax, x):
    def step(carry, row):
        carry = carry * 0.5 + row["x"] * row["k"]
        return carry, (carry.sum(), carry > 0)

    return lax.scan(step, x[0], {"x": x, "k": x[:, 0]}, reverse=True)


def nested_loops(lax, x):
    def shrink(total, row):
        small = lax.while_loop(lambda r: abs(r).max() > 1, lambda r: r / 2, row)
        return total + row[row > 0].sum(), lax.fori_loop(0, 3, lambda j, s: s + small[j] * j, 0.0)

    return lax.scan(shrink, 0.0, x)


def narrow_comparison(lax, x):
    pixels = (abs(x) * 20).astype(np.uint8)
    by_index = lax.fori_loop(250, 262, lambda i, n: n + (pixels < i).sum(), 0)
    return by_index, lax.while_loop(lambda n: (pixels + 70 > n).any(), lambda n: n + 150, 0)


PROGRAMS = [
    branches,
    weak_carries,
    filled_rows,
    swapped_carries,
    shifted_scalars,
    writes_through_reshapes,
    index_arithmetic,
    collatz,
    bounds_from_data,
    reversed_scan,
    nested_loops,
    narrow_comparison,
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_gives_what_python_does(either_jit, program):
    x = X.copy()
    assert_same(either_jit(lambda x: program(tz, x))(x), program(Python, X.copy()), rtol=1e-6)
    assert_same(x, X)


def test_a_body_that_only_passes_its_carries_on(either_jit):
    swap = either_jit(lambda pair: tz.fori_loop(0, 3, lambda _, pair: pair[::-1], pair))
    one, two = np.ones(1), np.full(1, 2.0)
    assert_same(swap((one, two)), (two, one))


def test_calls_outside_jit():
    assert tz.fori_loop(0, 5, lambda i, total: total + i, 0) == 10
    assert tz.while_loop(lambda n: n < 100, lambda n: n * 3, 1) == 243
    assert_same(tz.cond(np.False_, np.sin, np.negative, X), -X)
    carry, ys = tz.scan(lambda c, x: (0.5 * c + x,) * 2, 0.0, np.float32([1, 2, 3]), unroll=2)
    assert_same((carry, ys), (np.float32(4.25), np.float32([1, 2.5, 4.25])))


def test_a_scan_without_inputs_or_outputs(either_jit):
    count = either_jit(lambda n: tz.scan(lambda c, _: (c + 2, c), 1, None, length=n))
    assert_same(count(3), (7, np.array([1, 3, 5])))
    total = either_jit(lambda x: tz.scan(lambda c, row: (c + row, None), x[0] * 0, x))
    assert_same(total(X), (X.sum(0), None))


def test_loops_of_no_steps(either_jit):
    @either_jit
    def run(x, init):
        total = tz.fori_loop(0, x.shape[0], lambda i, total: total + x[i], init)
        never = tz.while_loop(lambda c: c[0] < 0, lambda c: c - 1, init)
        return total, never, tz.scan(lambda c, row: (c + row, c * row), init, x)

    assert_same(run(X[:0], X[0]), (X[0], X[0], (X[0], X[:0])))


def test_bounds_whose_difference_wraps_give_no_step():
    assert tz.fori_loop(np.array(5), np.array(-(2**63)), lambda i, n: n + 1, 0) == 0


def test_one_compile_serves_every_length():
    total = tz.jit(lambda x, n: tz.fori_loop(0, n, lambda i, s: s + x[i % x.shape[0]], 0.0))
    for size, steps in (2, 2), (3, 5), (7, 0), (9, 1000), (4, -3):
        assert total(np.ones(size), steps) == max(steps, 0)
    assert total.compile_count <= 2


def test_an_index_within_its_bounds_needs_no_check():
    def differences(x):
        def step(i, y):
            y[i - 1] = x[i] - x[i - 1 : i + 1][0]
            return y

        return tz.fori_loop(1, x.shape[0], step, x)

    for size in "n", 5:
        text = tz.jit(differences).lower(tz.Spec((size,), "float32")).text("dispatches")
        assert "scf.for" in text
        assert "<index>" not in text


def test_only_checks_that_hold_are_dropped():
    """The tracer would clamp a slice, so these are made as the dialect's own."""

    def slide(scale, shift, divisor, x):
        def step(i, total):
            start = unwrap(scale * i + shift * x.shape[0] // 2)
            return total + TracedArray(strided_slice(unwrap(x), (start,), (2,), (1,))).sum()

        return tz.fori_loop(0, x.shape[0] // divisor - 1, step, 0.0)

    for scale, shift, divisor in (1, 0, 1), (2, 0, 1), (2, 0, 2), (3, 0, 2), (1, 1, 2), (-1, 1, 1):
        run = tz.jit(functools.partial(slide, scale, shift, divisor), dynamic=True)
        for size in range(2, 12):
            x = np.arange(float(size))
            starts = [scale * i + shift * size // 2 for i in range(size // divisor - 1)]
            if all(0 <= start <= size - 2 for start in starts):
                assert run(x) == sum(x[start : start + 2].sum() for start in starts)
            else:
                with pytest.raises(IndexError):
                    run(x)


def test_a_check_in_a_loop_raises_at_its_line(either_jit):
    def step(i, total):
        return total + tz.asarray(X)[i]

    run = either_jit(lambda n: tz.fori_loop(0, n, step, X[0]))
    out, line = np.zeros(3, np.float32), step.__code__.co_firstlineno + 1
    with pytest.raises(IndexError, match=f"flow.py:{line}: index 4 is out of bounds .* size 4"):
        run(np.array(6), out=out)
    assert not out.any()
    assert_same(run(np.array(4)), X[0] + X.sum(0))


@pytest.mark.parametrize("index", [7, np.array(7), np.array([7])])
def test_a_branch_that_is_not_taken_makes_no_check(either_jit, index):
    pick = either_jit(lambda x, i, p: tz.cond(p, lambda: x[i].sum(), lambda: 0.5))
    for is_taken in False, np.False_:
        assert pick(X, index, is_taken) == 0.5
    for is_taken in True, np.True_:
        with pytest.raises(IndexError, match=r"^[^ ]*flow.py:\d+: [^/]*index 7"):
            pick(X, index, is_taken)


def test_unseeded_fills_differ_in_each_step():
    @tz.jit
    def draw():
        def inner(_, __):
            return None, tz.uniform_fill((2,), dtype="float64")

        def store(state):
            i, rows = state
            rows[i] = tz.scan(inner, None, length=3)[1]
            return i + 1, rows

        return tz.while_loop(lambda state: state[0] < 4, store, (0, tz.zeros((4, 3, 2))))[1]

    tz.manual_seed(1)
    first, second = draw(), draw()
    assert len(np.unique([first, second])) == 48
    tz.manual_seed(1)
    assert_same(draw(), first)


def test_a_seeded_fill_repeats():
    _, rows = tz.scan(lambda c, _: (c, tz.gaussian_fill((3,), seed=5)), None, length=2)
    assert_same(rows, np.stack([tz.gaussian_fill((3,), seed=5)] * 2))


def test_what_a_body_reads_is_checked():
    settings, table = {"step": 1.0}, np.ones(3)

    @tz.jit
    def run(x):
        def step(i, x):
            return tz.cond(i > 0, lambda: x + settings["step"], lambda: x * table)

        return tz.fori_loop(0, 3, step, x)

    assert run(np.ones(3)).tolist() == [3, 3, 3]
    settings["step"] = 2.0
    assert run(np.ones(3)).tolist() == [5, 5, 5]
    table[1] = 4
    assert run(np.ones(3)).tolist() == [5, 8, 5]


def test_an_exported_loop(tmp_path):
    @tz.jit
    def run(x):
        return nested_loops(tz, x), filled_rows(tz, x)[0]

    _, library = run.export(tmp_path / "k", tz.Spec(("n", 3), "f4"), shared=True, target="native")
    for x in X, X[:1]:
        expected = get_leaves((nested_loops(Python, x), filled_rows(Python, x)[0]))
        assert_same(tz.load(library).run(x), tuple(map(np.asarray, expected)), rtol=1e-6)


def write_outside(x):
    rows = x.copy()

    def step(i, carry):
        rows[i] = 0
        return carry

    return tz.fori_loop(0, 2, step, 0), rows


def write_outside_through_a_view(x):
    rows = x.copy()
    return tz.cond(x[0, 0] > 0, lambda: rows[0].fill(0), lambda: None), rows


def leak(x, use):
    kept = []
    tz.fori_loop(0, 2, lambda i, c: kept.extend([c + 1, i]) or c, x)
    return use(*kept)


def leak_to_the_other_branch(x):
    kept = []
    return tz.cond(x[0, 0] > 0, lambda: kept.append(-x) or x, lambda: kept[0])


def recurse(x):
    return tz.cond(x[0, 0] > 0, recurse, np.negative, x)


def loop(step, init):
    return tz.fori_loop(0, 4, step, init)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda x: loop(lambda i, c: c[0], x),
            "float32 of shape (4, 3) before a step and float32 of shape (3,) after",
        ),
        (
            lambda x: loop(lambda i, c: {"w": c["w"] > 0}, {"w": x}),
            "carry['w'] is float32 of shape (4, 3) before a step and bool",
        ),
        (
            lambda x: loop(lambda i, c: x[0, 0].astype("i4"), 0.5),
            "a Python float before a step and int32",
        ),
        (
            lambda x: loop(lambda i, c: (*c, x), (x,)),
            "must be a tuple of length 1, not a tuple of length 2",
        ),
        (lambda x: loop(lambda i, c: None, x), "before a step and None after"),
        (lambda x: loop(lambda i, c: c, object()), "the carry of fori_loop holds a object"),
        (
            lambda x: tz.cond(x[0, 0] > 0, lambda: x, lambda: x.T),
            "(4, 3) in the true branch and float32 of shape (3, 4) in the false",
        ),
        (lambda x: tz.cond(x > 0, lambda: x, lambda: x), "must be one bool, not shape (4, 3)"),
        (lambda x: tz.while_loop(lambda c: None, lambda c: c, x), "must be one bool, not NoneType"),
        (
            lambda x: tz.cond(x[0, 0] > 0, lambda: x[x > 0], lambda: x[x < 0]),
            "shape depends on data",
        ),
        (lambda x: tz.scan(lambda c, r: c, x, x), "must return a pair"),
        (lambda x: tz.scan(lambda c, r: (c, r), 0, x.sum()), "needs arrays with rows"),
        (lambda x: tz.scan(lambda c, r: (c, r), 0, (x, x.T)), "give both 4 and 3"),
        (lambda x: tz.scan(lambda c, r: (c, r), 0, x, length=2), "give both 4 and 2"),
        (lambda x: tz.scan(lambda c, r: (c, r), 0, None, length=-1), "cannot take -1 steps"),
        (lambda x: tz.scan(lambda c, r: (c, r), 0, None), "needs an array in xs, or a length"),
        (lambda x: tz.fori_loop(0, 2.5, lambda i, c: c, x), "expected an int, not float"),
        (lambda x: tz.fori_loop(-(2**62), 2**62, lambda i, c: c, x), "does not fit in 64 bits"),
        (lambda x: tz.fori_loop(0, 2, x, x), "fori_loop needs a function"),
        (
            lambda x: loop(lambda i, c: c if i > 1 else -c, x),
            "known only at run time, so Python cannot read it or branch on it. Use tz.cond",
        ),
        (
            lambda x: loop(lambda i, c: c * int(i), x),
            "the index of a loop is known only at run time",
        ),
        (lambda x: loop(lambda i, c: c + X[i], x), "tz.asarray(table)[i]"),
        (write_outside, "the body of fori_loop cannot change an array of the function around it"),
        (write_outside_through_a_view, "the true branch of cond cannot change an array"),
        (
            lambda x: leak(x, lambda value, i: value),
            "made in the body of fori_loop is used outside",
        ),
        (lambda x: leak(x, lambda value, i: x[i]), "made in the body of fori_loop is used outside"),
        (leak_to_the_other_branch, "made in the true branch of cond is used outside"),
        (recurse, "can nest at most 64 deep"),
    ],
)
def test_what_is_refused(function, message):
    with pytest.raises(tz.Error, match=re.escape(message)):
        tz.jit(function).lower(X)


def test_a_trace_goes_on_after_a_body_has_raised():
    def fail(i, carry):
        tz.fori_loop(0, carry.shape[0] + 1, lambda j, c: c + carry[j], carry[0])
        raise KeyError

    @tz.jit(dynamic=True)
    def run(x):
        with pytest.raises(KeyError):
            tz.fori_loop(0, 2, fail, x)
        return tz.zeros(x.shape[0] + 1) + x.sum()

    assert run(X).tolist() == [X.sum()] * 5
    assert "fori_loop" not in run.lower(X).text()


def test_a_carry_that_changes_a_dynamic_size_fails_the_call():
    swap = tz.jit(lambda x, y: tz.fori_loop(0, 2, lambda i, c: y + 1, x))
    module = tz.parse(swap.lower(tz.Spec(("n",), "f4"), tz.Spec(("m",), "f4")).text())
    assert_same(module.main(X[0], X[1]), X[1] + 1)
    with pytest.raises(ValueError, match=r"changes carry 0 from \[3\] to \[4\]"):
        module.main(X[0], X[:, 0].copy())


def test_a_body_that_is_sure_to_fail_fails_only_the_calls_that_run_it(either_jit):
    def counted(x, n):
        return tz.fori_loop(1, n, lambda i, total: total + x[i], 0.0)

    def tested(x, n):
        return tz.while_loop(lambda total: total + 1 < n, lambda total: total + x[1], 0.0)

    for function in map(either_jit, (counted, tested)):
        assert function(np.ones(1), np.int64(1)) == 0
        with pytest.raises(IndexError, match=rf"{__file__}:\d+: .*out of"):
            function(np.ones(1), np.int64(2))


@pytest.mark.parametrize("count", [0, 3])
def test_weights_are_packed_ahead_of_a_loop(count):
    def iterate(x, w, n):
        h = tz.fori_loop(0, n, lambda i, h: np.tanh(h @ w.T), x)
        return tz.while_loop(lambda s: s[0] < n, lambda s: (s[0] + 1, s[1] @ w), (0, h))[1]

    generator = np.random.default_rng(0)
    x, w = generator.normal(size=(3, 67)), generator.normal(size=(67, 67)) / 8
    expected = x
    for step in [lambda h: np.tanh(h @ w.T)] * count + [lambda h: h @ w] * count:
        expected = step(expected)
    for optimize in True, False:
        actual = tz.jit(iterate, optimize=optimize)(x, w, np.int64(count))
        np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_a_slice_in_a_loop_of_one_step_has_its_length():
    x = np.arange(6.0).reshape(3, 2)
    add = tz.jit(lambda x: tz.fori_loop(0, 1, lambda i, total: total + x[i : i + 1], x))
    np.testing.assert_array_equal(add(x), x + x[:1])
