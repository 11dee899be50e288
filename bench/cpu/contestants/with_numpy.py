"""NumPy, with SciPy's `erf`."""

from typing import Any

import numpy as np

from bench.cpu import by_hand
from bench.cpu.contestants import Call, Entry
from bench.kinds import MAX_DRAW, Workload

VERSION = np.__version__


def enter(who: str, w: Workload, inputs: list[Any]) -> Entry:
    if inputs:
        formula = by_hand.define(w)
        return Entry([lambda: formula(*inputs)])
    generator = np.random.default_rng(0)
    fills: dict[str, Call] = {
        "uniform": lambda: generator.random(w.shape, np.float32).astype(w.dtype, copy=False),
        "gaussian": lambda: generator.standard_normal(w.shape, np.float32),
        "uniform_int": lambda: generator.integers(-MAX_DRAW, MAX_DRAW + 1, w.shape, np.int32),
    }
    return Entry([fills[w.kind]])
