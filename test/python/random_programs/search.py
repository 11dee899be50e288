"""Checks a range of seeds on several workers, and reports what fails."""

import queue
from concurrent.futures import ThreadPoolExecutor

from random_programs.shrink import shrink
from random_programs.worker import Worker


def search(seeds, *, jobs=1, shrinks=True):
    """Yields each seed as it is done, with None or the report of its failure."""
    idle = queue.SimpleQueue()
    for _ in range(jobs):
        idle.put(Worker())

    def examine_on_idle_worker(seed):
        worker = idle.get()
        try:
            return seed, _examine(worker, seed, shrinks)
        finally:
            idle.put(worker)

    try:
        with ThreadPoolExecutor(jobs) as pool:
            yield from pool.map(examine_on_idle_worker, seeds)
    finally:
        for _ in range(jobs):
            idle.get().stop()


def _examine(worker, seed, shrinks):
    program, failure = worker.check(seed)
    if failure is None:
        return None
    # Each trial of a hang would take minutes.
    if shrinks and program and failure.pipeline != "reference" and failure.kind != "hang":
        program, failure = _shrink_failure(worker, program, failure)
    heading = f"seed {seed}, {failure.pipeline}, {failure.kind}: {failure.detail}"
    lines = [f"# {line}" for line in heading.splitlines()]
    return "\n".join([*lines, program.write_snippet(failure.pipeline)] if program else lines)


def _shrink_failure(worker, program, original):
    failures = {program: original}

    def fails(candidate):
        _, failure = worker.check(candidate, [original.pipeline])
        failures[candidate] = failure
        return failure and (failure.pipeline, failure.kind) == (original.pipeline, original.kind)

    least = shrink(program, fails)
    return least, failures[least]
