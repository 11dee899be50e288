"""Covariances, cross products, and the parts of `numpy.linalg` that need no factorization."""

import functools
from typing import Any

import numpy as np

from tazza._base.dtypes import DTypeLike
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._ir.options import Axes, as_axis_set, as_int
from tazza._ops import reductions
from tazza._ops.checks import require_equal
from tazza._ops.creation import arange, asarray, zeros
from tazza._ops.numpy_api.registry import (
    Array,
    as_floats,
    has_size,
    refuse_any,
    replaces,
    require_scalars,
)
from tazza._tracing.advice import report_unsupported
from tazza._tracing.proxy import unwrap
from tazza._transforms.derivatives import stop_gradient


def _as_variables(x: Array, dtype: DTypeLike, is_in_rows: bool) -> Array:
    if x.ndim > 2:
        raise InvalidValueError(f"observations have at most two axes, not {x!r}")
    rows = np.atleast_2d(x.astype(dtype))
    return rows if is_in_rows or x.ndim < 2 else rows.T


def _as_weights(weights: Array, name: str, count: Any) -> Array:
    vector = asarray(weights, np.float64)
    if vector.ndim != 1:
        raise InvalidValueError(f"{name} must be a vector, not {vector!r}")
    require_equal(vector.size, count, f"there are {{}} {name} for {{}} observations")
    refuse_any(vector < 0, f"{name} cannot be negative")
    return vector


@replaces(np.cov)
def _cov(
    m: Array,
    y: Array = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array = None,
    aweights: Array = None,
    *,
    dtype: DTypeLike | None = None,
) -> Any:
    require_scalars(ddof=ddof)
    x = _as_variables(asarray(m), dtype or np.float64, rowvar)
    if y is not None:
        y = asarray(y)
        is_one_row = y.ndim == 2 and has_size(y.shape[0], 1)
        x = np.concatenate([x, _as_variables(y, x.dtype, rowvar or is_one_row)])
    count, ddof = x.shape[1], int(not bias) if ddof is None else ddof

    weights = None
    if fweights is not None:
        weights = _as_weights(fweights, "fweights", count)
        refuse_any(weights != np.rint(weights), "fweights must be whole numbers")
    importance = 1.0 if aweights is None else _as_weights(aweights, "aweights", count)
    if aweights is not None:
        weights = importance if weights is None else weights * importance

    x = x - np.average(x, 1, weights, keepdims=True).astype(x.dtype)
    if weights is None:
        products, freedom = x @ x.T, asarray(count - ddof, np.float64)
    else:
        products, total = x @ (x * weights).T, weights.sum()
        freedom = total - ddof * (weights * importance).sum() / total
    covariance = (products / np.maximum(freedom, 0)).astype(products.dtype)
    return covariance.reshape(()) if has_size(x.shape[0], 1) else covariance


@replaces(np.corrcoef)
def _corrcoef(
    x: Array, y: Array = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Any:
    covariance = _cov(x, y, rowvar, dtype=dtype)
    if covariance.ndim == 0:
        return covariance / covariance
    deviations = np.sqrt(covariance.diagonal())
    ratios = covariance / deviations[:, None] / deviations
    # Only rounding passes the bounds, so they must not hide the derivative.
    return ratios + stop_gradient(np.where(np.isinf(ratios), 0, np.clip(ratios, -1, 1) - ratios))


def _get_components(x: Array, axis: int) -> list[Array]:
    vectors = np.moveaxis(x, axis, 0)
    if has_size(vectors.shape[0], 2):
        return [vectors[0], vectors[1]]
    require_equal(vectors.shape[0], 3, "the vectors have {} components, where 2 or {} are needed")
    return [vectors[0], vectors[1], vectors[2]]


@replaces(np.cross)
def _cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    dtype = np.result_type(asarray(a), asarray(b))
    p, q = _get_components(asarray(a, dtype), axisa), _get_components(asarray(b, dtype), axisb)

    def find_minor(i: int, j: int) -> Array:
        # A missing third component has no term, where a zero could make a NaN.
        if i >= len(p) or j >= len(q):
            return -(p[j] * q[i])
        return p[i] * q[j] if j >= len(p) or i >= len(q) else p[i] * q[j] - p[j] * q[i]

    if len(p) == len(q) == 2:
        return asarray(find_minor(0, 1))
    return np.stack([find_minor(1, 2), find_minor(2, 0), find_minor(0, 1)], axisc)


@replaces(np.linalg.cross)
def _cross_in_space(x1: Array, x2: Array, /, *, axis: int = -1) -> Any:
    for x in (x1, x2):
        length = np.moveaxis(asarray(x), axis, 0).shape[0]
        require_equal(length, 3, "the vectors have {} components, where {} are needed")
    return _cross(x1, x2, axis=axis)


def _require_ranks(matrix: Array, vector: Array) -> tuple[Array, Array]:
    matrix, vector = asarray(matrix), asarray(vector)
    if matrix.ndim < 2 or vector.ndim < 1:
        raise InvalidValueError(f"needs matrices and vectors, not {matrix!r} and {vector!r}")
    return matrix, vector


def _matvec(x1: Array, x2: Array, /, out: Any = None) -> Any:
    matrix, vector = _require_ranks(x1, x2)
    return (matrix @ vector[..., None])[..., 0]


def _vecmat(x1: Array, x2: Array, /, out: Any = None) -> Any:
    matrix, vector = _require_ranks(x2, x1)
    return (vector[..., None, :] @ matrix)[..., 0, :]


if hasattr(np, "matvec"):
    replaces(np.matvec)(_matvec)
    replaces(np.vecmat)(_vecmat)


@replaces(np.eye)
def eye(
    N: int,  # noqa: N803
    M: int | None = None,  # noqa: N803
    k: int = 0,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    device: str | None = None,
) -> Any:
    return _compare_with_diagonal(np.equal, N, M, k, dtype)


def _compare_with_diagonal(
    compare: np.ufunc,
    N: int,  # noqa: N803
    M: int | None = None,  # noqa: N803
    k: int = 0,
    dtype: DTypeLike | None = None,
) -> Any:
    require_scalars(k=k)
    # Unlike `arange`, this refuses a negative size.
    rows, columns = zeros((N, N if M is None else M)).shape
    return compare(arange(columns) - arange(rows)[:, None], k).astype(dtype or np.float64)


replaces(np.tri)(functools.partial(_compare_with_diagonal, np.less_equal))
replaces(np.identity)(lambda n, dtype=None: eye(n, dtype=dtype))
replaces(np.diagflat)(lambda v, k=0: np.diag(asarray(v).ravel(), k))


@replaces(np.linalg.matrix_power)
def _matrix_power(a: Array, n: int) -> Any:
    x, exponent = asarray(a), as_int(n)
    if x.ndim < 2:
        raise InvalidValueError(f"expected square matrices, not {x!r}")
    require_equal(x.shape[-2], x.shape[-1], "expected square matrices, not {} by {}")
    if exponent < 0:
        raise report_unsupported("a negative power of a matrix", "inv")
    if exponent < 2:
        return x if exponent else np.broadcast_to(eye(x.shape[-1], dtype=x.dtype), x.shape).copy()
    half = _matrix_power(x @ x, exponent // 2)
    return half @ x if exponent % 2 else half


@replaces(np.linalg.vector_norm)
def _vector_norm(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2
) -> Any:
    if isinstance(ord, str):
        raise DTypeError(f"the order of a vector's norm is a number, not {ord!r}")
    x = as_floats(x)
    axes = as_axis_set(unwrap(axis), x.ndim)
    if ord == 2:
        return reductions.norm(x, None, axes, keepdims)
    last = np.moveaxis(x, axes, tuple(range(-len(axes), 0)))
    norms = reductions.norm(
        last.reshape(*last.shape[: x.ndim - len(axes)], np.size(x, axes)), ord, -1
    )
    return np.expand_dims(norms, axes) if keepdims else norms


@replaces(np.linalg.matrix_norm)
def _matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | str = "fro") -> Any:
    return reductions.norm(x, ord, (-2, -1), keepdims)


@replaces(np.linalg.trace)
def _trace_of_matrices(x: Array, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Any:
    return np.trace(x, offset, -2, -1, dtype)


replaces(np.linalg.diagonal)(lambda x, /, *, offset=0: np.diagonal(x, offset, -2, -1))
replaces(np.linalg.matrix_transpose)(lambda x, /: np.swapaxes(x, -2, -1))
