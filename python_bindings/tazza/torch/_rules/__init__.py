"""What each of ATen's ops means, in Tazza's terms."""

from tazza.torch._rules import (
    activations,
    comparisons,
    fills,
    normalization,
    pointwise,
    pooling,
    reductions,
    shapes,
)
from tazza.torch._rules.dtypes import DTYPES, convert, round_to_half, to_numpy
from tazza.torch._rules.normalization import widen_statistics
from tazza.torch._rules.registry import RULES, bind

__all__ = [
    "DTYPES",
    "RULES",
    "activations",
    "bind",
    "comparisons",
    "convert",
    "fills",
    "normalization",
    "pointwise",
    "pooling",
    "reductions",
    "round_to_half",
    "shapes",
    "to_numpy",
    "widen_statistics",
]
