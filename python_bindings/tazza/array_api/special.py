"""Special functions, which SciPy looks for here when its array API mode is on."""

from __future__ import annotations

from typing import Any

import numpy as np

from tazza._ops import creation
from tazza._ops.numpy_api.scipy_special import FORMULAS
from tazza.array_api._define import Array, compiled


def _define(name: str) -> Any:
    def formula(*operands: Array) -> Array:
        dtype = np.result_type(*operands, 0.0)
        floats = [creation.asarray(x, dtype) for x in operands]
        result = FORMULAS[name](*np.broadcast_arrays(*floats))
        return result if result.ndim else result[()]

    formula.__name__ = formula.__qualname__ = name
    return compiled(formula)


__all__ = [*FORMULAS]
globals().update({name: _define(name) for name in FORMULAS})
