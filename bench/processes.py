"""Gives a contestant a process of its own, which answers requests and sleeps between them."""

from __future__ import annotations

import multiprocessing
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).parents[1]
# A fresh page costs more than most kernels. With this, malloc keeps its pages, and huge ones.
_TUNABLES = {"arena_max": 1, "mmap_max": 0, "trim_threshold": 1 << 40, "hugetlb": 1}
KEEPING_MALLOC = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{k}={v}" for k, v in _TUNABLES.items())}


class WorkerError(Exception):
    pass


class Worker:
    """A process that calls `serve`, and is replaced if it has died."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], log: Path, patience: float
    ) -> None:
        """`patience` is how many seconds a request may take."""
        self._command, self._log, self._patience = command, log, patience
        self._environment = {**os.environ, "PYTHONFAULTHANDLER": "1", **environment}
        self._log.write_text("")
        try:
            self.version = self._start()
        except WorkerError:
            self.stop()
            raise

    def ask(self, request: str, *arguments: Any) -> Any:
        """Calls a method of the process's runner."""
        if self._process.returncode is not None:
            self._start()
        try:
            self._connection.send((request, arguments))
            if not self._connection.poll(self._patience):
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
        self._connection, theirs = multiprocessing.Pipe()
        with theirs, self._log.open("a") as log:
            self._process = subprocess.Popen(
                [*self._command, str(theirs.fileno())],
                cwd=_ROOT,
                env=self._environment,
                pass_fds=[theirs.fileno()],
                stdout=log,
                stderr=log,
            )
        return str(self.ask("start"))


def _wait_until_idle() -> None:
    """Thread pools spin for a while, which would take a core from the next contestant."""
    for _ in range(100):
        start = time.process_time()
        time.sleep(0.005)
        if time.process_time() - start < 0.001:
            return


def serve(runner: object) -> None:
    """Answers each request with a value and an error, until the `Worker` is gone."""
    connection: Connection[Any, Any] = Connection(int(sys.argv[-1]))
    while True:
        try:
            request, arguments = connection.recv()
        except EOFError:
            return
        value, fault = None, None
        try:
            value = getattr(runner, request)(*arguments)
        except Exception as error:
            traceback.print_exc()
            fault = f"{type(error).__name__}: {error}"
        _wait_until_idle()
        connection.send((value, fault))


def unwind_when_terminated() -> None:
    """Unwinding stops the workers and deletes the large temporary files."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
