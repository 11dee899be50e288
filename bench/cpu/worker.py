"""The process that checks and times one contestant, and sleeps between requests."""

from __future__ import annotations

import importlib
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from bench.cpu.check import Expected, as_list, describe_mismatch
from bench.cpu.contestants import Call, Entry
from bench.kinds import Workload
from bench.processes import serve
from bench.report import Timing

_WARM_SECONDS, _BATCH_SECONDS, _TURN_SECONDS, _TRIAL_SECONDS = 0.01, 0.002, 0.06, 0.02
_LEAST_BATCHES = 3
# Of a contestant's ways, a few that a short trial cannot tell from the best stay in the race.
_CLOSE, _MOST_WAYS = 1.2, 3


def _time_batch(call: Call, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def _time(call: Call, seconds: float) -> float:
    """The median of batches that take about that long in all, in microseconds a call."""
    # Another contestant has had the caches, and the threads are asleep.
    warm_at = time.perf_counter() + _WARM_SECONDS
    each = _time_batch(call, 1)
    if each > seconds:
        return 1e6 * min(each, _time_batch(call, 1))
    while time.perf_counter() < warm_at:
        each = _time_batch(call, 1)
    count = max(1, int(_BATCH_SECONDS / each))
    batches = max(_LEAST_BATCHES, int(seconds / (count * each)))
    return 1e6 * statistics.median(_time_batch(call, count) for _ in range(batches))


def _read_memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class Runner:
    """Each public method is a request. A workload takes `load`, `check`, `time` and `unload`."""

    def __init__(self, who: str, module: str, role: str) -> None:
        self._who, self._module_name, self._is_peer = who, module, role == "peer"
        self.unload()

    def start(self) -> str:
        """Returns the library's version."""
        self._module = importlib.import_module(self._module_name)
        return str(self._module.VERSION)

    def load(self, w: Workload, inputs: list[Path]) -> Timing | None:
        """Makes the first call. None if the contestant has no way to run the workload."""
        entry: Entry | None = self._module.enter(self._who, w, [np.load(each) for each in inputs])
        if entry is None:
            return None
        self._entry, resident = entry, _read_memory("VmRSS")
        start = time.perf_counter()
        results = entry.calls[0]()
        first_call = time.perf_counter() - start
        del results
        return Timing(first_call_seconds=first_call, peak_bytes=_read_memory("VmHWM") - resident)

    def check(self, w: Workload, files: list[tuple[Path, Path]]) -> str | None:
        """Keeps the fastest ways that are right. If none is, says what is wrong."""
        expected = [Expected(*(np.asarray(np.load(f, "r")) for f in pair)) for pair in files]
        calls, fetch = self._entry
        trials = [_time(call, _TRIAL_SECONDS) if len(calls) > 1 else 0 for call in calls]
        fault, slowest = None, float("inf")
        for trial, call in sorted(zip(trials, calls), key=lambda pair: pair[0]):
            if trial > slowest or len(self._right_calls) == _MOST_WAYS:
                break
            if fetch:
                results = [np.asarray(result) for result in as_list(fetch(call()))]
                fault = describe_mismatch(w, results, expected, self._is_peer)
            if fault:
                print(f"{w.name}, way {calls.index(call)}: {fault}", flush=True)
            else:
                self._right_calls.append(call)
                slowest = min(slowest, _CLOSE * trial)
        return None if self._right_calls else fault

    def time(self) -> float:
        return min(_time(call, _TURN_SECONDS) for call in self._right_calls)

    def unload(self) -> None:
        self._entry = Entry([])
        self._right_calls: list[Call] = []


if __name__ == "__main__":
    serve(Runner(*sys.argv[1:4]))
