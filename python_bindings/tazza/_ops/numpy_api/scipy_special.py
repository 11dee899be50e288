"""The ufuncs of `scipy.special`, which are looked for only once the user has imported them."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tazza._ops import neural, special
from tazza._ops.numpy_api.keywords import replaces_ufunc
from tazza._ops.numpy_api.registry import Array
from tazza._tracing.proxy import OVERRIDES


def _ndtr(x: Array) -> Any:
    return (special.erfc(x.astype(np.float64) * -math.sqrt(0.5)) / 2).astype(x.dtype)


def _logit(x: Array) -> Any:
    # Near a half the quotient would round to about 1, but `2 x - 1` is exact.
    is_central = abs(x - 0.5) < 0.25
    return np.where(is_central, 2 * np.arctanh(2 * x - 1), np.log(x) - np.log1p(-x))


def _multiply_logarithm(log: np.ufunc, pole: int, x: Array, y: Array) -> Any:
    """A factor of 0 hides a logarithm that is not finite, unless `y` is NaN."""
    is_hidden = (x == 0) & ((y <= pole) | (y == np.inf))
    return x * log(np.where(is_hidden, pole + 1, y)) + 0


def _xlogy(x: Array, y: Array) -> Any:
    return _multiply_logarithm(np.log, 0, x, y)


def _xlog1py(x: Array, y: Array) -> Any:
    return _multiply_logarithm(np.log1p, -1, x, y)


# Each takes traced floats of one dtype.
FORMULAS: dict[str, Callable[..., Any]] = {
    "digamma": special.digamma,
    "entr": lambda x: np.where(x < 0, -np.inf, 0 - _xlogy(x, x)),
    "erf": neural.erf,
    "erfc": special.erfc,
    "expit": neural.sigmoid,
    "gammaln": special.gammaln,
    "log_expit": lambda x: -neural.softplus(-x),
    "logit": _logit,
    "ndtr": _ndtr,
    "psi": special.digamma,
    "xlog1py": _xlog1py,
    "xlogy": _xlogy,
}


def register_imported() -> None:
    module = sys.modules.get("scipy.special")
    for name, formula in FORMULAS.items():
        # In its array API mode, SciPy wraps each ufunc in a function.
        public = getattr(module, name, None)
        ufunc = getattr(public, "__wrapped__", public)
        if isinstance(ufunc, np.ufunc) and ufunc not in OVERRIDES:
            replaces_ufunc(ufunc)(formula)
