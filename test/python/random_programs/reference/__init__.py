"""tazza's functions on intervals, written in NumPy from the numerical contract."""

import types

from random_programs.reference import (
    channels,
    control,
    elementwise,
    fills,
    moving,
    products,
    quantization,
    reductions,
    sorting,
)

_MODULES = (
    channels,
    control,
    elementwise,
    fills,
    moving,
    products,
    quantization,
    reductions,
    sorting,
)
FUNCTIONS = {name: function for module in _MODULES for name, function in module.FUNCTIONS.items()}
LIBRARY = types.SimpleNamespace(**FUNCTIONS)
