"""Takes the contestants through a workload in turns, so that a machine's drift hits all alike."""

import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.cpu import reference
from bench.cpu.contestants import CONTESTANTS, PEERS
from bench.kinds import Workload
from bench.report import Row, Timing

_ROOT = Path(__file__).parents[2]
_SECONDS_UNTIL_HUNG = 300
# A peer this many times slower than the fastest takes no more turns.
_OUT_OF_REACH = 2
_ENVIRONMENT = {
    # First calls are timed with their compiles.
    "TAZZA_CACHE_DIR": "",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
    "JAX_PLATFORMS": "cpu",
    "PYTHONFAULTHANDLER": "1",
    # Nothing may run during another's turn: no pool of compilers, and no OpenMP thread for 200 ms.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "KMP_BLOCKTIME": "10",
}
# A fresh page costs more than most kernels, so peers get a malloc that keeps its pages, huge ones.
_PEER_MALLOC = {"arena_max": 1, "mmap_max": 0, "trim_threshold": 1 << 40, "hugetlb": 1}


class WorkerError(Exception):
    pass


class Worker:
    """A contestant's process, which is replaced if it has died."""

    def __init__(self, who: str, python: str, logs: Path) -> None:
        self._who, self._python, self._log = who, python, logs / f"{who}.log"
        self._log.write_text("")
        try:
            self.version = self._start()
        except WorkerError:
            self.stop()
            raise

    def ask(self, request: str, *arguments: Any) -> Any:
        """Calls a method of the process's `Runner`."""
        if self._process.returncode is not None:
            self._start()
        try:
            self._connection.send((request, arguments))
            if not self._connection.poll(_SECONDS_UNTIL_HUNG):
                raise TimeoutError
            value, error = self._connection.recv()
        except (EOFError, OSError) as cause:
            self.stop()
            is_hung, status = isinstance(cause, TimeoutError), self._process.returncode
            fate = "hung" if is_hung else f"ended with status {status}"
            raise WorkerError(f"its process {fate}; see {self._log}") from cause
        if error:
            raise WorkerError(error)
        return value

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def _start(self) -> str:
        environment = {**os.environ, **_ENVIRONMENT, **CONTESTANTS[self._who].environment}
        if self._who in PEERS:
            tunables = (f"glibc.malloc.{name}={value}" for name, value in _PEER_MALLOC.items())
            environment["GLIBC_TUNABLES"] = ":".join(tunables)
        self._connection, theirs = multiprocessing.Pipe()
        command = [self._python, "-m", "bench.cpu.worker", self._who, str(theirs.fileno())]
        with theirs, self._log.open("a") as log:
            self._process = subprocess.Popen(
                command,
                cwd=_ROOT,
                env=environment,
                pass_fds=[theirs.fileno()],
                stdout=log,
                stderr=log,
            )
        return str(self.ask("start"))


def start_workers(
    names: Sequence[str], pythons: Sequence[str], logs: Path
) -> tuple[dict[str, Worker], dict[str, str]]:
    """Starts each in the first Python that can run it. Also says why the others are absent."""

    def start(who: str) -> Worker | str:
        errors = []
        for python in pythons if who in PEERS else pythons[:1]:
            try:
                return Worker(who, python, logs)
            except WorkerError as error:
                errors.append(str(error))
        return "; ".join(dict.fromkeys(errors))

    with ThreadPoolExecutor() as threads:
        outcomes = dict(zip(names, threads.map(start, names), strict=True))
    return (
        {who: each for who, each in outcomes.items() if isinstance(each, Worker)},
        {who: each for who, each in outcomes.items() if isinstance(each, str)},
    )


class _Heat:
    """The contestants' progress through one workload. A fault puts one out."""

    def __init__(self, w: Workload, workers: dict[str, Worker], folder: Path) -> None:
        self._workload, self._workers, self._folder = w, workers, folder
        self.timings: dict[str, Timing] = {}

    def prepare(self) -> None:
        w = self._workload
        inputs = reference.make_inputs(w)
        files = [self._save(f"input{index}", x) for index, x in enumerate(inputs)]

        def load(who: str) -> None:
            if timing := self._ask(who, "load", w, files):
                self.timings[who] = timing

        # The peers whose first calls are not reported make them beside the reference.
        untimed = [who for who in self._workers if who in PEERS and who != "xla"]
        with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) - 1)) as threads:
            loads = threads.map(load, untimed)
            expected = [
                (self._save(f"value{index}", value), self._save(f"bound{index}", bound))
                for index, (value, bound) in enumerate(reference.compute_expected(w, inputs))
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
        fastest_peer = min((times[who] for who in PEERS if times.get(who)), default=0)
        for who in self._list_running():
            if who in PEERS and times[who] > _OUT_OF_REACH * fastest_peer:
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


def race(w: Workload, workers: dict[str, Worker], rounds: int) -> Row:
    """Each contestant's time is the best of its rounds."""
    with tempfile.TemporaryDirectory(prefix="tazza-bench-") as folder:
        heat = _Heat(w, workers, Path(folder))
        heat.prepare()
    for _ in range(rounds):
        heat.run_round()
    heat.unload()
    timings = {who: heat.timings[who] for who in workers if who in heat.timings}
    return Row(w, w.traffic.total_bytes, timings)
