"""The operators. Importing these modules fills the table."""

from tazza.caffe2._operators import (
    backward,
    batch_norm,
    binary,
    channels,
    fills,
    joining,
    quantized,
    random_fills,
    reductions,
    shapes,
    unary,
)
from tazza.caffe2._operators.shapes import COPIES_TO_HOST

__all__ = [
    "COPIES_TO_HOST",
    "backward",
    "batch_norm",
    "binary",
    "channels",
    "fills",
    "joining",
    "quantized",
    "random_fills",
    "reductions",
    "shapes",
    "unary",
]
