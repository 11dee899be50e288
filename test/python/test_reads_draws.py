"""Draws from other libraries' generators inside a traced function."""

import random
import threading

import pytest
from reads_harness import X

import tazza as tz


@pytest.fixture
def idle_thread():
    """Beside another thread, that a global generator has moved on does not say who drew."""
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    yield
    done.set()
    thread.join()


@pytest.mark.parametrize(
    ("setup", "draw"),
    [
        ("", "np.random.rand()"),
        ("", "np.random.seed() or 1"),
        ("", "np.random.ranf()"),
        ("from numpy.random import permutation as p", "p(3)"),
        ("", "random.random()"),
        ("", "random.choice([1, 2])"),
        ("g = np.random.default_rng(0)", "g.normal()"),
        ("g = np.random.default_rng(0)", "g.spawn(1)[0].normal()"),
        ("b = Box(g=[np.random.RandomState(0)])", "b.g[0].rand()"),
        ("g = random.Random(0)", "(lambda g=g: g.gauss())()"),
        ("import scipy.stats", "scipy.stats.norm.rvs()"),
        ("import statistics", "statistics.NormalDist().samples(1)[0]"),
    ],
)
@pytest.mark.usefixtures("idle_thread")
def test_a_draw_from_a_lasting_generator_is_refused(define, setup, draw):
    module = define(f"{setup}\nf = lambda x: (x * ({draw})).sum()")
    for compiled in (tz.jit(module.f), tz.jit(tz.grad(module.f))):
        with pytest.raises(tz.TraceError, match=r"<string>:2: .*tz\.uniform_fill"):
            compiled(X)


def test_a_draw_that_is_undone_follows_its_generator():
    def function(x):
        state = random.getstate()
        draw = random.random()
        random.setstate(state)
        return x * draw

    compiled = tz.jit(function, optimize=False)
    for _ in range(2):
        assert compiled(1.0) == random.random()


def test_export_refuses_a_draw(tmp_path):
    with pytest.raises(tz.TraceError, match="outlives the call"):
        tz.jit(lambda x: x + random.random()).export(tmp_path / "f", tz.Spec((3,), "float32"))
    assert not list(tmp_path.iterdir())


def test_another_thread_may_draw_meanwhile():
    is_tracing, has_drawn = threading.Event(), threading.Event()

    def function(x):
        is_tracing.set()
        has_drawn.wait()
        return -x

    def draw():
        is_tracing.wait()
        random.random()
        has_drawn.set()
        is_done.wait()

    is_done, thread = threading.Event(), threading.Thread(target=draw)
    thread.start()
    try:
        assert tz.jit(function)(1.0) == -1
    finally:
        is_done.set()
        thread.join()


def test_another_thread_may_run_the_same_code_meanwhile():
    k, is_tracing, has_run = 2, threading.Lock(), threading.Lock()

    def scale(x, signal, wait):
        return signal() or (wait() and x * k)

    def run():
        is_tracing.acquire()
        scale(1, int, bool)
        has_run.release()

    is_tracing.acquire(), has_run.acquire()
    thread = threading.Thread(target=run)
    thread.start()
    signals = [is_tracing.release, has_run.acquire]
    compiled = tz.jit(lambda x: scale(x, *signals))
    assert compiled(1.0) == 2
    thread.join()
    has_run.release()
    k = 3
    assert compiled(1.0) == 3
