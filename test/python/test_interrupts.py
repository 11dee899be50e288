"""Ctrl-C stops work that would take hours, and leaves the process usable."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import tazza as tz

HUGE = 2**50
X = np.arange(3, dtype=np.float32)


def count(x):
    return tz.arange(HUGE) * x[1].astype(np.int64)


def stretch(x, *shape):
    return np.sin(np.broadcast_to(x, (*shape, 3)))


ENDLESS = {
    "sum": lambda x: stretch(x, HUGE).sum(),
    "columns": lambda x: stretch(x, HUGE).sum(0),
    "rows": lambda x: (tz.arange(HUGE // 128) ^ tz.arange(128)[:, None]).sum(1) + x[0],
    "maximum": lambda x: count(x).max(),
    "random": lambda x: tz.gaussian_fill((HUGE,), seed=1).sum() + x,
    "check": lambda x: x[count(x).max() % 3],
}


def interrupt(function, *args, is_under_way=None, **kwargs):
    """Calls `function`, and presses Ctrl-C once it has had time to be in its kernels."""
    ticks = []

    def tick(*_):
        if is_under_way() if is_under_way else function.compile_count:
            ticks.append(None)
        if len(ticks) == 2:
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            function(*args, **kwargs)
            while True:
                signal.pause()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert tz.sum(np.ones(2**20)) == 2**20


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("name", ENDLESS)
def test_a_kernel_stops(name, optimize):
    interrupt(tz.jit(ENDLESS[name], optimize=optimize), X)


def test_work_that_only_reads_an_argument_before_writing_it_stops():
    @tz.jit
    def function(x):
        x += stretch(x, HUGE).sum()

    x = X.copy()
    interrupt(function, x)
    np.testing.assert_array_equal(x, X)


@pytest.mark.parametrize("is_checked", [False, True])
def test_work_that_was_brief_with_other_data_stops(is_checked):
    @tz.jit
    def function(n):
        largest = tz.arange(n).max()
        return tz.take(X, largest % 3) if is_checked else largest % 3

    for _ in range(5):
        assert function(np.array(3)) == 2
    for _ in range(2):
        interrupt(function, np.array(HUGE))


def test_work_that_was_quick_on_another_thread_lets_the_main_one_run():
    script = """if True:
        import os, threading, time
        import numpy as np, tazza as tz

        def work():
            function = tz.jit(lambda n: tz.arange(n).max())
            for _ in range(1000):
                function(np.array(3))
            is_warm.set()
            function(np.array(2**50))

        is_warm = threading.Event()
        threading.Thread(target=work).start()
        is_warm.wait()
        time.sleep(0.2)
        os._exit(0)
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_large_argument_is_made_dense_in_pieces():
    x = np.broadcast_to(np.arange(2**22 + 1, dtype=">i4"), (1, 3, 2**22 + 1))
    np.testing.assert_array_equal(tz.copy(x), x)


def test_the_dense_copy_of_an_argument_stops():
    script = """if True:
        import signal
        import numpy as np, tazza as tz

        def get_peak():
            with open("/proc/self/status") as status:
                return int(status.read().split("VmHWM:")[1].split()[0]) * 1024

        def press(*_):
            if get_peak() > start + x.nbytes // 8:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt

        x, start = np.broadcast_to(1.0, 2**28), get_peak()
        signal.signal(signal.SIGALRM, press)
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        try:
            tz.sum(x)
        except KeyboardInterrupt:
            pass
        assert get_peak() < start + x.nbytes // 2
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_kernel_on_pytorchs_threads_stops():
    torch = pytest.importorskip("torch")
    interrupt(tz.jit(ENDLESS["sum"]), torch.from_numpy(X))


def test_an_exported_kernel_stops(tmp_path):
    _, library = tz.jit(ENDLESS["sum"]).export(
        tmp_path / "f", tz.Spec((3,), "float32"), shared=True
    )
    interrupt(tz.load(library)["lambda"], X, is_under_way=lambda: True)


@pytest.mark.parametrize("optimize", [False, True])
def test_a_call_stops_before_it_writes_out(optimize):
    out = np.full(3, 7, np.float32)
    interrupt(tz.jit(lambda x: x + ENDLESS["sum"](x), optimize=optimize), X, out=out)
    assert out.tolist() == [7, 7, 7]


def test_a_call_that_has_begun_to_write_out_finishes():
    def churn(x):
        for _ in range(8):
            x = np.sin(x)
        return x

    function, x = tz.jit(churn, optimize=False), np.ones(2**22)
    out = np.zeros_like(x)
    interrupt(function, x, out=out, is_under_way=lambda: out[0] != 0)
    assert (out == out[0]).all()


def test_a_handler_that_returns_lets_the_call_go_on():
    # Compiled now, since a slow handler would be interrupted by the next.
    seen = [tz.sum(np.ones(2**18))]
    # Traced now too, since what a handler computes during a trace becomes part of that.
    add_up = tz.jit(lambda x: (tz.arange(2**30) * x).sum())
    add_up(np.int64(0))
    previous = signal.signal(signal.SIGALRM, lambda *_: seen.append(tz.sum(np.ones(2**18))))
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.05)
    try:
        total = add_up(np.int64(1))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert total == 2**29 * (2**30 - 1)
    assert len(seen) > 1
    assert set(seen) == {2**18}


def test_a_compile_stops_and_the_process_can_go_on_fork_and_exit():
    script = """if True:
        import os, signal, threading, time
        import numpy as np, tazza as tz

        def slow(x):
            for i in range(300):
                x = np.sin(x) - np.flip(x).sum()
            return x

        def press():
            while not any(is_compiling(t) for t in os.listdir("/proc/self/task")):
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        def is_compiling(thread):
            with open(f"/proc/self/task/{thread}/comm") as name:
                return name.read() == "tazza-compiler\\n"

        signal.signal(signal.SIGINT, signal.default_int_handler)
        function, x = tz.jit(slow), np.ones(999)
        for then_fork in True, False:
            threading.Thread(target=press).start()
            try:
                function(x)
            except KeyboardInterrupt:
                assert function.compile_count == 0
            else:
                raise AssertionError("the compile ran to its end")
            if then_fork:
                if os.fork() == 0:
                    os._exit(int(tz.sum(x) != 999))
                assert os.wait()[1] == 0 and tz.sum(x) == 999
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(
    "loop",
    [
        lambda n: tz.while_loop(lambda x: x != n, lambda x: (x + 1) % 7, 0),
        lambda n: tz.while_loop(lambda x: x[0] != n, lambda x: (x + 1) % 7, tz.zeros(100))[0],
        lambda n: tz.fori_loop(0, n, lambda i, x: (x * x + 1) % 7, 0),
        lambda n: tz.scan(
            lambda _, k: (tz.fori_loop(0, k * n, lambda i, x: (x * x + 1) % 7, 0), None),
            0,
            np.arange(2),
        )[0],
    ],
    ids=["scalars", "arrays", "counted", "nested"],
)
def test_a_loop_that_was_brief_with_other_data_stops(loop, optimize):
    for number in np.array, int:
        function = tz.jit(loop, optimize=optimize, dynamic=True)
        for _ in range(5):
            assert function(number(2)) == 2
        interrupt(function, number(HUGE))
