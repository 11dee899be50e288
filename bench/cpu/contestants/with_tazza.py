"""Tazza, called as users call it: on NumPy arrays, allocating its results."""

from typing import Any

import tazza as tz
from bench.cpu.contestants import Entry
from bench.kinds import Workload
from bench.workloads import define, define_in_numpy_notation

VERSION = tz.__version__

_FROM_PRIMITIVES = ("softmax", "layer_norm")
_IN_BOTH_NOTATIONS = (
    "affine",
    "affine_grad",
    "backprop_stats",
    "integral",
    "shuffle",
    "requantize",
    "bn_block",
)


def enter(who: str, w: Workload, inputs: list[Any]) -> Entry | None:
    if (who == "notation" and w.kind not in _IN_BOTH_NOTATIONS) or (
        who == "dynamic" and not inputs
    ):
        return None
    is_spelled_out = who == "notation" or w.kind in _FROM_PRIMITIVES
    formula = define_in_numpy_notation(w) if is_spelled_out else define(w, "cpu").function
    function = tz.jit(formula, dynamic=True if who == "dynamic" else None)
    return Entry([lambda: function(*inputs)])
