"""NumPy's BLAS, which has only the plain products."""

from typing import Any

import numpy as np

from bench.cpu.contestants import Entry
from bench.layers.workloads import Layer

VERSION = np.__version__


def enter(who: str, w: Layer, inputs: list[Any]) -> Entry | None:
    if not w.kind.startswith("matmul"):
        return None
    a, b = inputs[0].T if w.kind == "matmul_transposed" else inputs[0], inputs[1]
    return Entry([lambda: a @ b])
