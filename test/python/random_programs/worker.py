"""A process that checks programs, so that a crash or a hang costs only one of them."""

import multiprocessing
import os
import signal
import traceback

from random_programs.check import Failure
from random_programs.modes import VALUES
from random_programs.runs import CPU_PIPELINES

_SECONDS_UNTIL_HUNG = 120


def _serve(connection, mode):
    # Programs never recur, so caching them would only fill the disk.
    os.environ["TAZZA_CACHE_DIR"] = ""
    while True:
        try:
            job, pipelines = connection.recv()
        except EOFError:
            return
        try:
            failure = _run(mode, job, pipelines, connection)
        except Exception:
            failure = Failure("reference", "exception", traceback.format_exc())
        connection.send(("done", failure))


def _run(mode, job, pipelines, connection):
    program, expected = mode.generate(job) if isinstance(job, int) else (job, mode.predict(job))
    if expected is None:
        return None
    for pipeline in pipelines:
        connection.send((pipeline, program))
        if failure := mode.check_pipeline(program, expected, pipeline):
            return failure
    return None


class Worker:
    def __init__(self, mode=VALUES):
        self._mode = mode
        self._process = self._connection = None

    def check(self, job, pipelines=CPU_PIPELINES):
        """Takes a seed or a program. Returns the program, if it came to run, and its failure."""
        if self._process is None:
            self._start()
        self._connection.send((job, pipelines))
        stage, program = "reference", None
        while self._connection.poll(_SECONDS_UNTIL_HUNG):
            try:
                news, content = self._connection.recv()
            except (EOFError, ConnectionError):
                self._process.join()
                status = self.stop()
                cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                return program, Failure(stage, "crash", cause)
            if news == "done":
                # A kernel's fault on a GPU spoils its process.
                if content and "DeviceError" in content.kind:
                    self.stop()
                return program, content
            stage, program = news, content
        self.stop()
        return program, Failure(stage, "hang", f"no answer in {_SECONDS_UNTIL_HUNG} s")

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._mode), daemon=True)
        self._process.start()
        theirs.close()

    def stop(self):
        """Ends the process and returns its exit status. The next check starts another."""
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        process.join()
        self._connection.close()
        return process.exitcode
