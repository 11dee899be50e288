"""tazza's functions on intervals, written in NumPy from the numerical contract."""

import types

from random_programs.reference import (
    channels,
    elementwise,
    fills,
    moving,
    products,
    quantization,
    reductions,
)

FUNCTIONS = {
    name: function
    for module in (channels, elementwise, fills, moving, products, quantization, reductions)
    for name, function in module.FUNCTIONS.items()
}
LIBRARY = types.SimpleNamespace(**FUNCTIONS)
