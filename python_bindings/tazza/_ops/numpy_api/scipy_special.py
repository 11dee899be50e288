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


def _rel_entr(x: Array, y: Array) -> Any:
    is_inside = (x > 0) & (y > 0)
    p, q = (np.where(is_inside, z, 1).astype(np.float64) for z in (x, y))
    # The quotient may round to about 1, or leave the range of floats.
    is_near, is_safe = abs(p - q) < q / 2, (p / q > 1e-300) & (p / q < np.inf)
    far = np.where(is_safe, np.log(p / q), np.log(p) - np.log(q))
    inside = (p * np.where(is_near, np.log1p((p - q) / q), far)).astype(x.dtype)
    outside = np.where(np.isnan(x) | np.isnan(y), np.nan, np.where((x == 0) & (y >= 0), 0, np.inf))
    return np.where(is_inside, inside, outside.astype(x.dtype))


def _huber(delta: Array, r: Array) -> Any:
    loss = np.where(abs(r) <= delta, r * r / 2, delta * (abs(r) - delta / 2))
    return np.where(delta < 0, np.inf, loss)


# Each takes traced floats of one dtype.
FORMULAS: dict[str, Callable[..., Any]] = {
    "digamma": special.digamma,
    "entr": lambda x: np.where(x < 0, -np.inf, 0 - _xlogy(x, x)),
    "erf": neural.erf,
    "erfc": special.erfc,
    "expit": neural.sigmoid,
    "expm1": np.expm1,
    "gammaln": special.gammaln,
    "huber": _huber,
    "log1p": np.log1p,
    "log_expit": lambda x: -neural.softplus(-x),
    "logit": _logit,
    "ndtr": _ndtr,
    "psi": special.digamma,
    "rel_entr": _rel_entr,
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
