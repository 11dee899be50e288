"""Takes the contestants through a workload in turns, so that a machine's drift hits all alike."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench.cpu import reference
from bench.cpu.check import PEER_LEEWAY, Expected
from bench.cpu.contestants import CONTESTANTS, PEERS, Contestant
from bench.host import describe_host
from bench.kinds import Workload
from bench.processes import KEEPING_MALLOC, Worker, WorkerError
from bench.report import Row, Timing

_SECONDS_UNTIL_HUNG = 300
# A peer this many times slower than the fastest takes no more turns.
_OUT_OF_REACH = 2
_ENVIRONMENT = {
    # First calls are timed with their compiles.
    "TAZZA_CACHE_DIR": "",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
    "JAX_PLATFORMS": "cpu",
    # Nothing may run during another's turn: no pool of compilers, and no OpenMP thread for 200 ms.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "KMP_BLOCKTIME": "10",
}


class Suite(NamedTuple):
    """Who races on a set of workloads, and what judges them."""

    contestants: Mapping[str, Contestant]
    peers: Collection[str]
    # Takes a workload and its inputs.
    compute_expected: Callable[[Any, list[Any]], Sequence[Expected]]


OPS = Suite(CONTESTANTS, PEERS, reference.compute_expected)


def start_worker(who: str, python: str, logs: Path, suite: Suite = OPS) -> Worker:
    contestant, is_peer = suite.contestants[who], who in suite.peers
    environment = {**_ENVIRONMENT, **contestant.environment, **(KEEPING_MALLOC if is_peer else {})}
    role = "peer" if is_peer else "ours"
    command = [python, "-m", "bench.cpu.worker", who, contestant.module, role]
    return Worker(command, environment, logs / f"{who}.log", _SECONDS_UNTIL_HUNG)


@contextlib.contextmanager
def run_workers(
    names: Sequence[str], pythons: Sequence[str], logs: Path, suite: Suite = OPS
) -> Iterator[tuple[dict[str, Worker], dict[str, str]]]:
    """Starts each in the first Python that can run it. Also says why the others are absent."""

    def start(who: str) -> Worker | str:
        errors = []
        for python in pythons if who in suite.peers else pythons[:1]:
            try:
                return start_worker(who, python, logs, suite)
            except WorkerError as error:
                errors.append(str(error))
        return "; ".join(dict.fromkeys(errors))

    with ThreadPoolExecutor() as threads:
        outcomes = dict(zip(names, threads.map(start, names), strict=True))
    workers = {who: each for who, each in outcomes.items() if isinstance(each, Worker)}
    absent = {who: each for who, each in outcomes.items() if isinstance(each, str)}
    with contextlib.ExitStack() as stack:
        for worker in workers.values():
            stack.callback(worker.stop)
        for who, why in absent.items():
            print(f"{who} cannot run: {why}", file=sys.stderr)
        yield workers, absent


def describe_setting(
    rounds: int, versions: Mapping[str, str], absent: Mapping[str, str], suite: Suite = OPS
) -> dict[str, str]:
    return {
        **describe_host(),
        "Rounds": f"{rounds}, of which the best median counts",
        "Errors allowed": f"the numerical contract's, and {PEER_LEEWAY} times those for peers",
        **{suite.contestants[who].label: version for who, version in versions.items()},
        **{suite.contestants[who].label: f"skipped ({why})" for who, why in absent.items()},
    }


class _Heat:
    """The contestants' progress through one workload. A fault puts one out."""

    def __init__(self, w: Workload, workers: dict[str, Worker], folder: Path, suite: Suite) -> None:
        self._workload, self._workers, self._folder = w, workers, folder
        self._peers, self._compute_expected = suite.peers, suite.compute_expected
        self.timings: dict[str, Timing] = {}

    def prepare(self) -> None:
        w = self._workload
        inputs = reference.make_inputs(w)
        files = [self._save(f"input{index}", x) for index, x in enumerate(inputs)]

        def load(who: str) -> None:
            if timing := self._ask(who, "load", w, files):
                self.timings[who] = timing

        # The peers whose first calls are not reported make them beside the reference.
        untimed = [who for who in self._workers if who in self._peers and who != "xla"]
        with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) - 1)) as threads:
            loads = threads.map(load, untimed)
            expected = [
                (self._save(f"value{index}", value), self._save(f"bound{index}", bound))
                for index, (value, bound) in enumerate(self._compute_expected(w, inputs))
            ]
            list(loads)
        for who in self._workers:
            if who not in untimed:
                load(who)
            elif who in self.timings:
                self.timings[who] = replace(self.timings[who], first_call_seconds=None)
        for who in self._list_running():
            if fault := self._ask(who, "check", w, expected):
                self.timings[who] = Timing(fault=fault)

    def run_round(self) -> None:
        times = {who: timing.microseconds or 0 for who, timing in self.timings.items()}
        fastest_peer = min((times[who] for who in self._peers if times.get(who)), default=0)
        for who in self._list_running():
            if who in self._peers and times[who] > _OUT_OF_REACH * fastest_peer:
                continue
            if time := self._ask(who, "time"):
                best = min(time, times[who] or time)
                self.timings[who] = replace(self.timings[who], microseconds=best)

    def unload(self) -> None:
        for who in list(self.timings):
            self._ask(who, "unload")

    def _list_running(self) -> list[str]:
        return [who for who in self._workers if who in self.timings and not self.timings[who].fault]

    def _ask(self, who: str, request: str, *arguments: Any) -> Any:
        try:
            return self._workers[who].ask(request, *arguments)
        except WorkerError as error:
            self.timings[who] = Timing(fault=str(error))
            return None

    def _save(self, name: str, array: Any) -> Path:
        path = self._folder / f"{name}.npy"
        np.save(path, array)
        return path


def race(w: Workload, workers: dict[str, Worker], rounds: int, suite: Suite = OPS) -> Row:
    """Each contestant's time is the best of its rounds."""
    with tempfile.TemporaryDirectory(prefix="tazza-bench-") as folder:
        heat = _Heat(w, workers, Path(folder), suite)
        heat.prepare()
    for _ in range(rounds):
        heat.run_round()
    heat.unload()
    timings = {who: heat.timings[who] for who in workers if who in heat.timings}
    return Row(w, w.traffic.total_bytes, timings)
