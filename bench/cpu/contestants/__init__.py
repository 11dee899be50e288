"""Who races. Each module here has a `VERSION`, and `enter(who, workload, inputs)`.

That returns an `Entry`, or None if the library has no way to run the workload.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Call = Callable[[], Any]

THREADS = len(os.sched_getaffinity(0))


class Entry(NamedTuple):
    # Ways to run the workload. The fastest that is right counts.
    calls: list[Call]
    # Turns what a call returns into arrays, untimed. None if there is nothing to check.
    fetch: Callable[[Any], Any] | None = lambda results: results


class Contestant(NamedTuple):
    label: str
    module: str
    environment: Mapping[str, str] = {}


# OpenMP threads that have just woken may otherwise share a core for much of a turn. Eager PyTorch
# does without, since its other thread pool would inherit the one core.
PINNED = {"OMP_PROC_BIND": "true"}
_TAZZA = f"{__name__}.with_tazza"
PEERS = {
    "caffe2": Contestant("Caffe2", f"{__name__}.with_caffe2"),
    "numpy": Contestant("NumPy", f"{__name__}.with_numpy"),
    "eager": Contestant("PyTorch", f"{__name__}.with_torch"),
    "inductor": Contestant("Inductor", f"{__name__}.with_inductor", PINNED),
    "xla": Contestant("XLA", f"{__name__}.with_jax"),
    "opencv": Contestant("OpenCV", f"{__name__}.with_opencv"),
}
# Tazza used in other ways, which are compared with the usual one.
VARIANTS = {
    "notation": Contestant("NumPy notation", _TAZZA),
    "dynamic": Contestant("Dynamic sizes", _TAZZA),
    "avx2": Contestant("AVX2", _TAZZA, {"TAZZA_TARGET": "x86-64-v3"}),
}
CONTESTANTS = {
    **PEERS,
    "floor": Contestant("Floor", f"{__name__}.floor", PINNED),
    "tazza": Contestant("Tazza", _TAZZA),
    **VARIANTS,
}
