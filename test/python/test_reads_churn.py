"""What is compiled, kept and warned of when the state that a function reads keeps changing."""

import dataclasses
import filecmp
import gc
import itertools
import logging
import os
import queue
import random
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy_oracle import assert_same
from reads_harness import Box, X, block

import tazza as tz


def test_state_that_comes_back_finds_its_code(caplog):
    model = Box(is_training=True)
    compiled = tz.jit(lambda x: x * 2 if model.is_training else x)
    with caplog.at_level(logging.INFO, "tazza"):
        for model.is_training in [True, False] * 20:
            assert compiled(1.0) == 1 + model.is_training
    assert compiled.compile_count == 2
    assert "model.is_training has changed" in caplog.messages[1]


def test_a_change_that_leaves_the_program_compiles_nothing():
    w = np.ones(3)
    compiled = tz.jit(lambda x: x * w)
    compiled(X)
    w = w.copy()
    compiled(X)
    assert compiled.compile_count == 1


@pytest.mark.parametrize("transform", ["tz.jit(f)", "tz.grad(f)", "tz.grad(tz.jit(f))"])
def test_state_that_changes_on_every_call_warns(define, transform):
    module = define(f"f = lambda x: x * step\ncompiled = {transform}")

    def train():
        for module.step in range(11):
            assert module.compiled(1.0) == module.step

    with pytest.warns(RuntimeWarning, match="every call.*as an argument") as caught:
        train()
    assert [warning.filename for warning in caught] == [__file__]


def test_a_fresh_closure_of_changing_data_warns():
    with pytest.warns(RuntimeWarning, match="every call"):
        slopes = [tz.grad(lambda x, k=k: x * k)(1.0) for k in range(18)]
    assert slopes == [*range(18)]


def test_a_static_value_that_changes_on_every_call_warns():
    options = dataclasses.make_dataclass("Options", ["k"], unsafe_hash=True)(0)
    scale = tz.jit(lambda x, options: x * options.k, static_argnames="options", optimize=False)
    with pytest.warns(RuntimeWarning, match="a field of argument 1"):
        results = [scale(1.0, options) for options.k in range(10)]
    assert results == [*range(10)]


def test_a_static_argument_with_ever_new_values_warns():
    scale = tz.jit(lambda x, k: x * k, static_argnames="k", optimize=False)
    assert [scale(1.0, k) for k in range(60)] == [*range(60)]
    with pytest.warns(RuntimeWarning, match="static argument 1 has ever new values"):
        assert [scale(1.0, k) for k in range(60, 70)] == [*range(60, 70)]


def test_a_static_value_that_changes_now_and_then_does_not_warn():
    options = dataclasses.make_dataclass("Options", ["k"], unsafe_hash=True)(0)
    scale = tz.jit(lambda x, options: x * options.k, static_argnames="options", optimize=False)
    for options.k in range(10):
        assert [scale(1.0, options) for _ in range(20)] == [options.k] * 20


def test_one_change_does_not_warn_however_many_shapes_it_outdates():
    schedule = Box()
    compiled = tz.jit(lambda x: x.sum() * schedule.rate, dynamic=False, optimize=False)
    for schedule.rate in (1, 2):
        assert [compiled(np.ones(n)) / schedule.rate for n in range(10)] == [*range(10)]


def test_gradients_of_one_jitted_function_share_their_code():
    traces = []
    f = tz.jit(lambda x, y: traces.append(0) or x * y)
    for _ in range(3):
        assert tz.grad(f)(2.0, 3.0) == 3
        assert tz.grad(f, 1)(2.0, 3.0) == 2
        assert tz.grad(f, [1])(2.0, 3.0) == (2,)
        assert tz.value_and_grad(f)(2.0, 3.0) == (6, 3)
    assert len(traces) == 4


def test_state_that_changes_now_and_then_does_not_warn():
    schedule = Box()
    compiled = tz.jit(lambda x: x * schedule.rate, optimize=False)
    for schedule.rate in range(10):
        assert [compiled(1.0) for _ in range(20)] == [schedule.rate] * 20


def test_the_function_may_change_what_it_reads():
    count, steps, w = 0, itertools.count(1), np.zeros(1)

    def by_cell(x):
        nonlocal count
        count += 1
        return x * count

    def by_array(x):
        w[0] += 1
        return (x * w).sum()

    for function in (by_cell, by_array, lambda x: x * next(steps)):
        compiled = tz.jit(function, optimize=False)
        assert [compiled(1.0) for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize(
    ("setup", "counter", "read"),
    [
        ("n = 0", "global n; n", "n"),
        ("n = 0", "global n; n", "sys.modules['settings'].n"),
        ("n = 0", "globals()['n']", "n"),
        ("b = Box(n=0)", "b.n", "b.n"),
        ("b = Box(n=0)", "b.n", "sum(b.__dict__.values())"),
        ("class C: n = 0\nc = C()", "C.n", "c.n"),
        ("class C: n = 0", "C.n", "C().n"),
        ("s = [0]", "s[0]", "sum(s)"),
        ("d = {'n': 0}", "d['n']", "d['n']"),
    ],
)
def test_a_counter_that_decides_the_result_goes_on_counting(define, setup, counter, read):
    module = define(f"{setup}\n" + block("def f(x)", f"{counter} += 1", f"return x * {read}"))
    compiled = tz.jit(module.f, optimize=False)
    assert [compiled(1.0) for _ in range(3)] == [1, 2, 3]


def test_a_function_that_seeds_the_fills():
    @tz.jit
    def draw():
        tz.manual_seed(0)
        return tz.uniform_fill(3)

    assert_same(draw(), draw())


def test_a_blob_of_caffe2s_is_fetched_on_every_call():
    workspace = pytest.importorskip("tazza.caffe2.python.workspace")
    compiled = tz.jit(lambda x: x * workspace.FetchBlob("w"))
    for w in (X, -X):
        workspace.FeedBlob("w", w)
        assert_same(compiled(X), X * w)


def test_the_world_outside_is_asked_on_every_call(tmp_path):
    path, k, frames = tmp_path / "k", 0, queue.SimpleQueue()
    (first := tmp_path / "first").write_text("1")
    for frame in range(4):
        frames.put(frame)

    def in_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: k).result()

    for read in [
        lambda: float(path.read_text()),
        lambda: np.loadtxt(path),
        lambda: filecmp.cmp(path, first),
        lambda: len([*tmp_path.glob("k?")]),
        in_thread,
        lambda: frames.get(),
        lambda: next(iter([frames])).get(),
        time.perf_counter,
        lambda: np.random.default_rng().random(),
        lambda: np.random.RandomState().rand(),
        lambda: random.Random().random(),
        lambda: int.from_bytes(os.urandom(6)),
    ]:
        compiled, results = tz.jit(lambda x, read=read: x + read(), optimize=False), set()
        for k in range(2):
            path.write_text(str(10**k))
            path.with_name("k2").touch() if k else path.with_name("k2").unlink(missing_ok=True)
            results.add(float(compiled(0.0)))
        assert len(results) == 2


def test_old_state_is_let_go():
    w = np.ones(2**18)
    compiled, old = tz.jit(lambda x: x + w[0]), weakref.ref(w)
    compiled(1.0), compiled(X)
    w = np.zeros(2)
    compiled(1.0), compiled(X)
    gc.collect()
    assert old() is None


@pytest.mark.parametrize("wrap", [tz.constant, lambda w: Box(size=w.size, unread=w)])
def test_a_large_object_that_was_replaced_is_let_go(wrap):
    state = wrap(np.ones(2**18))
    compiled, old = tz.jit(lambda x: x + state.size), weakref.ref(state)
    compiled(1.0)
    state = wrap(np.ones(2))
    assert compiled(1.0) == 3
    gc.collect()
    assert old() is None


def test_a_function_that_its_state_holds_is_collected():
    owner = Box(k=2)
    owner.function = tz.jit(lambda x, owner=owner: x * owner.k)
    owner.function(1.0)
    reference = weakref.ref(owner)
    del owner
    gc.collect()
    assert reference() is None
