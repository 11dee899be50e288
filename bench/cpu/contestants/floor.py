"""The floor: loops that read and write a workload's least bytes, and compute nothing."""

import ctypes
import functools
import itertools
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench.cpu.contestants import THREADS, Entry
from bench.kinds import Workload

# The size of a Block in floor.c, and the room that it needs for prefetching and alignment.
_BLOCK_BYTES, _SPARE_BYTES = 256, 1 << 16
# Below this, the call through ctypes would be much of the time, and the floor too easy to reach.
_LEAST_BYTES = 3_000_000
_COMPILER = os.environ.get("CC", "clang-22")
_FLAGS = "-O2 -march=native -mprefer-vector-width=512 -fopenmp -fPIC -shared"

VERSION = _COMPILER


def _build() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".c"), Path(folder, "floor.so")
        command = [_COMPILER, *_FLAGS.split(), str(source), "-o", str(library)]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode:
            raise RuntimeError(f"{_COMPILER} cannot build {source.name}: {run.stderr.strip()}")
        move = ctypes.CDLL(str(library)).moveBlocks
    pointer, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    move.argtypes = [pointer, size, pointer, size, size, number, number, number]
    return move


_move = _build()


def _allocate(size: int) -> Any:
    """A pointer that keeps its memory alive."""
    memory = np.ones(size + _SPARE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % _BLOCK_BYTES :].ctypes.data_as(ctypes.c_void_p)


def enter(who: str, w: Workload, inputs: list[Any]) -> Entry | None:
    reads, writes, array_bytes = w.traffic
    if w.traffic.total_bytes < _LEAST_BYTES:
        return None
    source, target = _allocate(reads * array_bytes), _allocate(writes * array_bytes)
    calls: list[Any] = []
    # Some CPUs need several streams a core to reach their bandwidth.
    for parts, streams, prefetches in itertools.product(
        (1, 4), range(1 + bool(writes)), range(1 + bool(reads))
    ):
        arrays = source, reads * parts, target, writes * parts
        blocks = array_bytes // parts // _BLOCK_BYTES
        calls.append(functools.partial(_move, *arrays, blocks, streams, prefetches, THREADS))
    return Entry(calls, None)
