"""What tazza.extend gives a front end."""

import pickle

import numpy as np
import pytest
from numpy_oracle import assert_same

import tazza as tz
from tazza import extend

X = np.float32([[3, -1, 2], [0.5, 4, -2]])


def test_emit_keeps_dynamic_sizes(jit):
    @jit
    def reverse(x):
        (flipped,) = extend.emit("flip", x, shapes=[x.shape], axes=(1,))
        return flipped + x

    for x in (X, np.tile(X, (2, 3))):
        assert_same(reverse(x), x[:, ::-1] + x)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("flip", {"shapes": [(2, 3)]}, "axes"),
        ("flop", {"shapes": [(2, 3)]}, "flop"),
        ("negative", {"shapes": []}, "1 results, not 0"),
        ("negative", {"shapes": [(6,)]}, "rank 2"),
        ("negative", {"shapes": [(2, 3)], "a = 1, b": 2}, "not the name of an attribute"),
    ],
)
def test_emit_refuses(name, options, message, dynamic):
    with pytest.raises(tz.InvalidValueError, match=message):
        tz.jit(lambda x: extend.emit(name, x, **options), dynamic=dynamic)(X)


def test_emit_checks_static_sizes():
    with pytest.raises(tz.InvalidValueError, match=r"shape \(2, 3\), not \(3, 2\)"):
        tz.jit(lambda x: extend.emit("negative", x, shapes=[(3, 2)]))(X)


def test_emit_needs_a_trace():
    with pytest.raises(tz.TraceError, match="outside a function that is being traced"):
        extend.emit("negative", X, shapes=[X.shape])


def test_requirements(jit):
    @jit
    def head(x, count):
        extend.require(np.all(x != 0), "x holds a zero")
        extend.require_at_most(count, x.shape[0], "cannot take {} of {} rows")
        return x[:count]

    assert_same(head(X, 2), X)
    with pytest.raises(tz.InvalidValueError, match="cannot take 3 of 2 rows"):
        head(X, 3)
    with pytest.raises(tz.InvalidValueError, match="x holds a zero"):
        head(X * 0, 2)


def test_jit_closed_leaves_just_the_flagged_sizes_to_run_time():
    shapes = []

    def double(x):
        shapes.append([type(size) is int for size in x.shape])
        return x * 2

    function = extend.jit_closed(double, dynamic=[True, False])
    for x in (X, np.tile(X, (2, 1)), np.tile(X, (3, 1))):
        assert_same(function(x), x * 2)
    assert shapes == [[False, True]]
    with pytest.raises(tz.InvalidValueError, match="2 flags, but the arguments have 1"):
        function(X[0])
    restored = pickle.loads(pickle.dumps(extend.jit_closed(np.negative, dynamic=[True])))
    with pytest.raises(tz.InvalidValueError, match="1 flags"):
        restored(X)


def test_jit_closed_compiles_in_what_it_reads():
    factors = [2]
    function = extend.jit_closed(lambda x: x * factors[0])
    assert_same(function(X), X * 2)
    factors[0] = 3
    assert_same(function(X), X * 2)


def test_jit_closed_tells_a_failure_to_compile_from_one_to_run():
    def wrap(error):
        return NotImplementedError(type(error).__name__)

    with pytest.raises(NotImplementedError, match="TraceError"):
        extend.jit_closed(float, on_failure=wrap)(X)
    with pytest.raises(tz.OutOfRangeError):
        extend.jit_closed(tz.take, on_failure=wrap)(X, np.int64([6]))
