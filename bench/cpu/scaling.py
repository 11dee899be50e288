"""Measures how Tazza's time and memory grow with the size."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path

from bench.cpu.race import race, start_worker
from bench.cpu.report import get_timing, write_shape, write_table, write_time
from bench.kinds import Workload
from bench.processes import Worker
from bench.report import Row

FACTOR = 10


def list_sizes(workloads: list[Workload]) -> list[Workload]:
    """Each workload, and after it the same with a longer first axis."""
    return [
        replace(w, shape=(factor * w.shape[0], *w.shape[1:]))
        for w in workloads
        for factor in (1, FACTOR)
    ]


def measure(w: Workload, others: dict[str, Worker], rounds: int, logs: Path) -> Row:
    """In a new process, whose peak memory is this workload's."""
    with contextlib.ExitStack() as stack:
        worker = start_worker("tazza", sys.executable, logs)
        stack.callback(worker.stop)
        # The compiler's own memory should not count.
        race(w.shrink(), {"tazza": worker}, rounds=0)
        return race(w, others | {"tazza": worker}, rounds)


def _write_growth(small: float | None, large: float | None) -> str:
    return f"{large / small:.1f}" if small and large else ""


def write_section(rows: list[Row]) -> str:
    """The rows are those of `list_sizes`."""
    table = []
    for pair in zip(rows[::2], rows[1::2], strict=True):
        ours, floors = ([get_timing(row, who) for row in pair] for who in ("tazza", "floor"))
        table.append(
            [
                f"`{pair[0].workload.name}`",
                write_shape(pair[0].workload.shape),
                " to ".join(write_time(row, "tazza") for row in pair),
                _write_growth(*(timing.microseconds for timing in ours)),
                _write_growth(*(timing.microseconds for timing in floors)),
                " to ".join(f"{(timing.peak_bytes or 0) / 1e6:.0f}" for timing in ours),
                _write_growth(*(timing.peak_bytes for timing in ours)),
            ]
        )
    heading = ["Workload", "Shape", "Time", "Growth", "Floor's growth", "Peak MB", "Growth"]
    lead = (
        f"From the shape to {FACTOR} times its first axis. Peak memory counts results, not inputs."
    )
    return f"{lead}\n\n{write_table(heading, table)}"
