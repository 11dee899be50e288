"""The floor: loops that read and write a workload's least bytes, and compute nothing."""

import ctypes
import functools
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from bench.cpu.contestants import THREADS, Entry
from bench.kinds import Workload
from bench.native import COMPILER, load_library

# The size of a Block in floor.c, and the room that it needs for prefetching and alignment.
_BLOCK_BYTES, _SPARE_BYTES = 256, 1 << 16
# Below this, the call through ctypes would be much of the time, and the floor too easy to reach.
_LEAST_BYTES = 3_000_000

VERSION = COMPILER

_move = load_library(Path(__file__).with_suffix(".c")).moveBlocks
_POINTER, _SIZE, _NUMBER = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_move.argtypes = [_POINTER, _SIZE, _POINTER, _SIZE, _SIZE, _NUMBER, _NUMBER, _NUMBER]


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
