"""The peak: a loop of FMAs on registers, which takes its turns as the others do."""

import ctypes
from pathlib import Path
from typing import Any

from bench.cpu.contestants import THREADS, Entry
from bench.layers.contestants import PEAK_FLOPS
from bench.layers.workloads import Layer
from bench.native import COMPILER, load_library

VERSION = COMPILER

_run = load_library(Path(__file__).with_suffix(".c")).multiplyAndAdd
_run.argtypes = [ctypes.c_long, ctypes.c_int, ctypes.c_float]


def enter(who: str, w: Layer, inputs: list[Any]) -> Entry:
    return Entry([lambda: _run(PEAK_FLOPS, THREADS, 0.5)], None)
