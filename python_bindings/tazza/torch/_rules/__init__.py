"""What each of ATen's ops means, in Tazza's terms."""

from tazza.torch._rules import (
    activations,
    fills,
    normalization,
    pointwise,
    reductions,
    shapes,
)
from tazza.torch._rules.registry import DTYPES, RULES, bind, convert, to_numpy

__all__ = [
    "DTYPES",
    "RULES",
    "activations",
    "bind",
    "convert",
    "fills",
    "normalization",
    "pointwise",
    "reductions",
    "shapes",
    "to_numpy",
]
