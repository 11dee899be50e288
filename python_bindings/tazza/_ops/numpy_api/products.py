"""Products with a vector. Those of two matrices need a kind of kernel that does not exist yet."""

from typing import Any

import numpy as np

from tazza._base.dtypes import is_float
from tazza._base.errors import InvalidValueError
from tazza._ir.graph import get_graph
from tazza._ops.creation import asarray
from tazza._ops.numpy_api.registry import Array, replaces
from tazza._tracing.advice import report_unsupported
from tazza._tracing.proxy import unwrap


@replaces(np.vecdot, np.linalg.vecdot)
def _contract(x1: Array, x2: Array, /, out: Any = None, *, axis: int = -1) -> Any:
    a, b = (np.moveaxis(asarray(x), axis, -1) for x in (x1, x2))
    sizes = unwrap((a.shape[-1], b.shape[-1]))
    get_graph().require(sizes[0], "==", sizes[1], "cannot multiply {} terms by {}", *sizes)
    dtype = np.result_type(a, b)
    work = np.float32 if is_float(dtype) and dtype.itemsize == 2 else dtype
    return (a.astype(work) * b.astype(work)).sum(-1, work).astype(dtype)


@replaces(np.matmul)
def _matmul(x1: Array, x2: Array, /, out: Any = None) -> Any:
    a, b = asarray(x1), asarray(x2)
    shapes = f"shapes {unwrap(a.shape)} and {unwrap(b.shape)}"
    if 0 in (a.ndim, b.ndim):
        raise InvalidValueError(f"cannot multiply {shapes} as matrices; use *")
    if 1 not in (a.ndim, b.ndim):
        raise report_unsupported(f"a product of matrices, of {shapes},", "matmul")
    return _contract(a, b if b.ndim == 1 else b.mT)


@replaces(np.dot)
def _dot(a: Array, b: Array, out: Any = None) -> Any:
    a, b = asarray(a), asarray(b)
    return a * b if 0 in (a.ndim, b.ndim) else _matmul(a, b)


@replaces(np.inner)
def _inner(a: Array, b: Array, /) -> Any:
    b = asarray(b)
    return _dot(a, b.mT if b.ndim > 1 and np.ndim(a) else b)


@replaces(np.vdot)
def _vdot(a: Array, b: Array, /) -> Any:
    return _contract(asarray(a).ravel(), asarray(b).ravel())


@replaces(np.outer)
def _outer(a: Array, b: Array, out: Any = None) -> Any:
    return asarray(a).ravel()[:, None] * asarray(b).ravel()
