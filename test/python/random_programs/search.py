"""Checks a range of seeds on several workers, and reports what fails."""

import math
import queue
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from random_programs.modes import VALUES
from random_programs.runs import CPU_PIPELINES
from random_programs.shrink import shrink
from random_programs.worker import Worker


@dataclass(frozen=True)
class Outcome:
    seed: int
    # Not counting the shrinking.
    seconds: float
    # The failure and a script that shows it, or None.
    report: str | None
    # The reference could not tell what is right, so nothing ran.
    is_skipped: bool = False


def search(seeds, *, mode=VALUES, pipelines=CPU_PIPELINES, jobs=1, shrinks=True, seconds=math.inf):
    """Yields the outcome of each seed, in order. After `seconds`, it starts no more checks."""
    deadline = time.monotonic() + seconds
    idle = queue.SimpleQueue()
    for _ in range(jobs):
        idle.put(Worker(mode))

    def examine_on_idle_worker(seed):
        if time.monotonic() > deadline:
            return None
        worker = idle.get()
        try:
            return _examine(worker, seed, pipelines, deadline if shrinks else -math.inf)
        finally:
            idle.put(worker)

    try:
        with ThreadPoolExecutor(jobs) as pool:
            yield from filter(None, pool.map(examine_on_idle_worker, seeds))
    finally:
        for _ in range(jobs):
            idle.get().stop()


def count_allowed_skips(count):
    """Any more, and the generator or the reference has gone wrong."""
    return 2 + count // 20


def _examine(worker, seed, pipelines, shrinks_until):
    start = time.monotonic()
    program, failure = worker.check(seed, pipelines)
    seconds = time.monotonic() - start
    if failure is None:
        return Outcome(seed, seconds, None, is_skipped=program is None)
    # Each trial of a hang would take minutes.
    if program and failure.pipeline != "reference" and failure.kind != "hang":
        program, failure = _shrink_failure(worker, program, failure, shrinks_until)
    heading = f"seed {seed}, {failure.pipeline}, {failure.kind}: {failure.detail}"
    lines = [f"# {line}" for line in heading.splitlines()]
    if program:
        lines.append(program.write_snippet(failure.pipeline))
    return Outcome(seed, seconds, "\n".join(lines))


def _shrink_failure(worker, program, original, deadline):
    failures = {program: original}

    def fails(candidate):
        if time.monotonic() > deadline:
            return False
        _, failure = worker.check(candidate, [original.pipeline])
        failures[candidate] = failure
        return failure and (failure.pipeline, failure.kind) == (original.pipeline, original.kind)

    least = shrink(program, fails)
    return least, failures[least]
