"""Measures products of narrow types against the rate of memory, PyTorch, and float32.

Results are checked against NumPy's in float64 before they are timed. A wrong result fails the run,
and a missed target does not.
"""

import argparse
import contextlib
import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from bench.cpu.contestants import PINNED
from bench.cpu.report import write_table
from bench.host import describe_host, parse_count
from bench.processes import KEEPING_MALLOC, Worker, WorkerError, unwind_when_terminated

Start = Callable[[str, Mapping[str, str]], Worker]

_WIDTHS = "float32", "float16", "bfloat16", "int8", "int4"
_TERMS, _STORED_BYTES, _TINY_BYTES = 4096, 256 << 20, 4 << 20
# Rows, terms and columns.
_SIZES, _TINY_SIZES = [(16, 768, 3072), (256, 256, 256), (512, 1024, 1024)], [(5, 70, 33)]
_SECONDS_UNTIL_HUNG = 120


def _take_turns(rounds: int, *workers: Worker) -> list[float]:
    turns = [[worker.ask("time") for worker in workers] for _ in range(rounds)]
    return [min(column) for column in zip(*turns, strict=True)]


def _measure_rows(start: Start, options: Any) -> Iterator[list[str]]:
    size = _TINY_BYTES if options.dry_run else _STORED_BYTES
    yield ["One row times constants", "MiB", "ms", "GB/s", "Memory, GB/s", "Share"]
    ours, floors = start("tazza", {}), [start("floor", PINNED | KEEPING_MALLOC)]
    try:
        floors[0].ask("open_floor", size)
    except WorkerError as error:
        print(f"the rate of memory is left out: {error}", file=sys.stderr)
        floors = []
    for width in _WIDTHS:
        stored = ours.ask("open_row", width, _TERMS, size)
        seconds, *least = _take_turns(options.rounds, ours, *floors)
        rate, limit = stored / seconds / 1e9, size / least[0] / 1e9 if least else None
        beside = [f"{limit:.1f}", f"{rate / limit:.0%}"] if limit else ["", ""]
        yield [width, f"{stored / 2**20:.0f}", f"{1e3 * seconds:.3g}", f"{rate:.1f}", *beside]


def _write_times(name: str, sizes: tuple[int, ...], ours: float, theirs: float) -> list[str]:
    rate = 2 * sizes[0] * sizes[1] * sizes[2] / ours / 1e9
    figures = f"{1e3 * ours:.3g}", f"{rate:.0f}", f"{1e3 * theirs:.3g}", f"{theirs / ours:.2f}"
    return ["x".join(map(str, sizes)) + name, *figures]


def _measure_bfloat16(start: Start, options: Any) -> Iterator[list[str]]:
    yield ["bfloat16 by bfloat16", "ms", "Gop/s", "PyTorch, ms", "Speed-up"]
    workers = {"tazza": start("tazza", {}), "torch": start("torch", KEEPING_MALLOC)}
    for sizes in _TINY_SIZES if options.dry_run else _SIZES:
        for who, worker in workers.items():
            worker.ask("open_product", who, "bfloat16", sizes, False)
        yield _write_times("", sizes, *_take_turns(options.rounds, *workers.values()))


def _measure_bytes(start: Start, options: Any) -> Iterator[list[str]]:
    yield ["uint8 by int8", "ms", "Gop/s", "In float32, ms", "Speed-up"]
    workers = {dtype: start(dtype, {}) for dtype in ("int8", "float32")}
    listed = _TINY_SIZES if options.dry_run else _SIZES
    for is_constant, sizes in itertools.product((False, True), listed):
        for dtype, worker in workers.items():
            worker.ask("open_product", "tazza", dtype, sizes, is_constant)
        times = _take_turns(options.rounds, *workers.values())
        yield _write_times(", constant" * is_constant, sizes, *times)


_TABLES = {"row": _measure_rows, "bfloat16": _measure_bfloat16, "bytes": _measure_bytes}


def _start(
    stack: contextlib.ExitStack, folder: Path, name: str, environment: Mapping[str, str]
) -> Worker:
    command = [sys.executable, "-m", "bench.narrow.worker"]
    worker = Worker(command, environment, folder / f"{name}.log", _SECONDS_UNTIL_HUNG)
    stack.callback(worker.stop)
    return worker


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench narrow", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=_TABLES, default=_TABLES, help="the tables to make")
    add("--rounds", type=parse_count, default=3, metavar="N", help="turns each, by default 3")
    add("--dry-run", action="store_true", help="try everything at tiny sizes")
    add("--output", type=Path, default="build/bench", metavar="FOLDER", help="default: %(default)s")
    options = parser.parse_args()

    text = "".join(f"- {subject}: {text}\n" for subject, text in describe_host().items())
    print(text, end="", flush=True)
    for name in options.only:
        folder = options.output / "narrow"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with contextlib.ExitStack() as stack:
                heading, *rows = _TABLES[name](functools.partial(_start, stack, folder), options)
        except (OSError, WorkerError) as error:
            sys.exit(f"{name}: {error}; the logs are in {folder}")
        print(table := f"\n{write_table(heading, rows)}\n", end="", flush=True)
        text += table
    (options.output / "narrow.md").write_text(text)


if __name__ == "__main__":
    unwind_when_terminated()
    main()
