"""Calls on PyTorch's tensors run on PyTorch's threads.

A pool's threads last as long as its process, so a fresh one runs `observe` for all the tests.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch", minversion="2.10")

TEAM = 4


def list_threads():
    return {task.name: (task / "comm").read_text() for task in Path("/proc/self/task").iterdir()}


def watch(work):
    """What `work` returns, and how many threads it starts: of Tazza's own, and of others."""
    before = list_threads()
    result = work()
    names = [name for task, name in list_threads().items() if task not in before]
    own = names.count("tazza-worker\n")
    return {"right": result, "own": own, "others": len(names) - own}


def run_in_fork(work):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            os.write(writer, json.dumps(work()).encode())
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    return json.loads(os.read(reader, 4096) or '"it hung or failed"')


def run_in_team(work):
    """What `work` returns on each thread of one of PyTorch's parallel loops."""
    results, size = [], ctypes.c_int64
    body = ctypes.CFUNCTYPE(None, size, size, ctypes.c_void_p)(lambda *_: results.append(work()))
    library = ctypes.CDLL("libtorch_cpu.so", os.RTLD_NOLOAD)
    library.torch_parallel_for(size(0), size(TEAM), size(1), body, None)
    return results


def observe():
    seen = {}
    torch.set_num_threads(TEAM)
    x = torch.arange(2.0**20).reshape(8, 8, 128, 128).sin()

    def import_and_call():
        import tazza as tz

        return np.array_equal(tz.relu(x), x.numpy().clip(0))

    seen["fork before import"] = run_in_fork(import_and_call)

    import tazza as tz

    @tz.jit
    def kernels(x):
        return x * 3, x.sum(), x.sum((0, 2, 3)), tz.integral_image(x)

    def compute(x):
        return [np.asarray(result).tobytes() for result in kernels(x)]

    tz.set_num_threads(1)
    expected = compute(x)

    def is_right():
        return compute(x) == expected

    def alternate():
        verdicts = []
        for count in (2, 3, TEAM, TEAM + 3):
            tz.set_num_threads(count)
            verdicts.append(is_right())
            x.cos()
        return all(verdicts)

    def use_one_of_torch():
        torch.set_num_threads(1)
        return watch(is_right)

    # A thread gets a team of its own at its first parallel loop, which shows if it ran one.
    with ThreadPoolExecutor(1) as other:
        seen["one of Tazza's"] = other.submit(watch, is_right).result()
        tz.set_num_threads(TEAM)
        seen["other thread"] = other.submit(watch, is_right).result()
        seen["alternation"] = other.submit(watch, alternate).result()
        seen["nested"] = watch(lambda: run_in_team(is_right))
        seen["fork"] = run_in_fork(is_right)
        seen["one of PyTorch's"] = run_in_fork(use_one_of_torch)
        seen["NumPy"] = watch(lambda: compute(x.numpy()) == expected)
    return seen


@pytest.fixture(scope="module")
def seen():
    environment = {**os.environ, "TAZZA_NUM_THREADS": str(TEAM)}
    command = [sys.executable, __file__]
    return json.loads(subprocess.check_output(command, env=environment, timeout=300))


def test_tensors_run_on_pytorchs_team(seen):
    assert seen["other thread"] == {"right": True, "own": 0, "others": TEAM - 1}


def test_the_bits_and_the_team_stay_whatever_tazzas_count(seen):
    assert seen["alternation"] == {"right": True, "own": 0, "others": 0}


@pytest.mark.parametrize("limit", ["one of Tazza's", "one of PyTorch's"])
def test_the_smaller_count_holds(seen, limit):
    assert seen[limit] == {"right": True, "own": 0, "others": 0}


def test_a_call_inside_a_parallel_loop(seen):
    assert seen["nested"] == {"right": [True] * TEAM, "own": 0, "others": 0}


@pytest.mark.parametrize("when", ["fork", "fork before import"])
def test_a_fork_does_not_wait_for_its_parents_team(seen, when):
    assert seen[when] is True


def test_numpys_arrays_keep_tazzas_pool_and_get_the_same_bits(seen):
    assert seen["NumPy"]["right"]
    assert seen["NumPy"]["own"] > 0


if __name__ == "__main__":
    print(json.dumps(observe()))
