"""Products of vectors, matrices and tensors, and convolutions of vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tazza._base.dtypes import BOOL, DTypeLike, is_float
from tazza._base.errors import InvalidValueError
from tazza._ir import primitives, products, sizes
from tazza._ir.graph import Value, get_graph
from tazza._ir.operands import ArrayLike, as_value, promote, result_type
from tazza._ir.options import Axes, as_axes, as_int
from tazza._ir.products import Factor
from tazza._ir.sizes import Size
from tazza._ops.checks import require_at_most
from tazza._ops.creation import asarray
from tazza._ops.define import Result, op
from tazza._ops.numpy_api.registry import Array, replaces
from tazza._ops.products import matmul
from tazza._tracing.proxy import unwrap

_MODES = ("valid", "same", "full")


@replaces(np.matmul, np.linalg.matmul)
def _matmul(x1: Array, x2: Array, /, out: Any = None, *, dtype: DTypeLike | None = None) -> Any:
    product = matmul(x1, x2, dtype=dtype)
    if out is not None:
        # Rows and columns do not stretch to fill `out`, as batch axes do.
        count = (np.ndim(x1) > 1) + (np.ndim(x2) > 1)
        pairs = zip(np.shape(out[0])[::-1][:count], product.shape[::-1], strict=False)
        for room, size in pairs:
            require_at_most(room, size, "out= has an axis of size {} where the product has {}")
    return product


@replaces(np.vecdot, np.linalg.vecdot)
def _vecdot(x1: Array, x2: Array, /, out: Any = None, *, axis: int = -1) -> Any:
    a, b = (np.moveaxis(asarray(x), axis, -1) for x in (x1, x2))
    lengths = unwrap((a.shape[-1], b.shape[-1]))
    get_graph().require(lengths[0], "==", lengths[1], "cannot multiply {} terms by {}", *lengths)
    dtype = np.result_type(a, b)
    work = np.float32 if is_float(dtype) and dtype.itemsize == 2 else dtype
    return (a.astype(work) * b.astype(work)).sum(-1, work).astype(dtype)


@op(np.tensordot, np.linalg.tensordot, result=Result.ARRAY)
def tensordot(a: ArrayLike, b: ArrayLike, axes: int | Sequence[Axes] = 2) -> Value:
    lhs, rhs = as_value(a), as_value(b)
    if not isinstance(axes, Sequence):
        count = as_int(axes)
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        raise InvalidValueError(f"axes must be a number, or list some for each operand, not {axes}")
    left, right = as_axes(axes[0], lhs.rank), as_axes(axes[1], rhs.rank)
    if len(left) != len(right):
        raise InvalidValueError(f"cannot pair axes {left} with axes {right}")
    partners = dict(zip(right, left, strict=True))
    labels = [partners.get(axis, lhs.rank + axis) for axis in range(rhs.rank)]
    kept = [label for label in (*range(lhs.rank), *labels) if label not in left]
    factors = Factor(lhs, range(lhs.rank)), Factor(rhs, labels)
    return products.multiply(factors, kept, result_type(lhs, rhs))


def _sum_last_axis_with(axis: int, a: Array, b: Array) -> Any:
    a, b = asarray(a), asarray(b)
    if 0 in (a.ndim, b.ndim):
        return a * b
    product = tensordot(a, b, (-1, max(axis, -b.ndim)))
    return product if product.ndim else product[()]


@replaces(np.dot)
def _dot(a: Array, b: Array, out: Any = None) -> Any:
    return _sum_last_axis_with(-2, a, b)


@replaces(np.inner)
def _inner(a: Array, b: Array, /) -> Any:
    return _sum_last_axis_with(-1, a, b)


@replaces(np.vdot)
def _vdot(a: Array, b: Array, /) -> Any:
    return _vecdot(asarray(a).ravel(), asarray(b).ravel())


@replaces(np.outer)
def _outer(a: Array, b: Array, out: Any = None) -> Any:
    return asarray(a).ravel()[:, None] * asarray(b).ravel()


@replaces(np.linalg.outer)
def _outer_of_vectors(x1: Array, x2: Array, /) -> Any:
    a, b = asarray(x1), asarray(x2)
    if (a.ndim, b.ndim) != (1, 1):
        raise InvalidValueError(
            f"needs vectors, not shapes {unwrap(a.shape)} and {unwrap(b.shape)}"
        )
    return _outer(a, b)


@op(np.kron)
def kron(a: ArrayLike, b: ArrayLike) -> Value:
    lhs, rhs = as_value(a), as_value(b)
    # Counted from the end, the operands' axes alternate.
    left, right = range(-2 * lhs.rank, 0, 2), range(1 - 2 * rhs.rank, 0, 2)
    factors = Factor(lhs, left), Factor(rhs, right)
    terms = products.multiply(factors, sorted([*left, *right]), result_type(lhs, rhs))
    rank = max(lhs.rank, rhs.rank)
    shapes = [(1,) * (rank - x.rank) + x.shape for x in (lhs, rhs)]
    return primitives.reshape(terms, tuple(map(sizes.product, zip(*shapes, strict=True))))


@op()
def multi_dot(arrays: Sequence[ArrayLike]) -> Value:
    values = [*map(as_value, arrays)]
    # Neighbours share a label. A vector at either end lacks the outer one.
    last = len(values)
    start, stop = int(values[0].rank == 1), last + (values[-1].rank != 1)
    factors = [Factor(x, range(max(i, start), min(i + 2, stop))) for i, x in enumerate(values)]
    if any(x.rank != len(labels) for x, labels in factors):
        shapes = ", ".join(str(x.shape) for x in values)
        raise InvalidValueError(f"needs matrices, or vectors at the ends, not shapes {shapes}")
    kept = [label for label in (0, last) if start <= label < stop]
    return products.multiply(factors, kept, result_type(*values))


@replaces(np.linalg.multi_dot)
def _multi_dot(arrays: Sequence[Array], *, out: Any = None) -> Any:
    if len(arrays) < 2:
        raise InvalidValueError(f"needs two arrays or more, not {len(arrays)}")
    return _dot(*arrays) if len(arrays) == 2 else multi_dot([*arrays])


@op(np.convolve)
def convolve(a: ArrayLike, v: ArrayLike, mode: str | int = "full") -> Value:
    # Unlike np.correlate, this takes a scalar for a vector.
    vectors = (x if x.rank else primitives.flatten(x) for x in map(as_value, (a, v)))
    signal, taps = _as_vectors(*vectors)
    if sizes.is_less(signal.shape[0], taps.shape[0]):
        signal, taps = taps, signal
    return _slide(signal, primitives.flip(taps, [0]), mode, lateness=0)


@op(np.correlate)
def correlate(a: ArrayLike, v: ArrayLike, mode: str | int = "valid") -> Value:
    signal, taps = _as_vectors(as_value(a), as_value(v))
    # Where the second vector is the longer, NumPy's "same" rounds its start up.
    lateness = sizes.minimum(sizes.maximum(taps.shape[0] - signal.shape[0], 0), 1)
    is_swapped = sizes.is_less(signal.shape[0], taps.shape[0])
    if is_swapped:
        signal, taps = primitives.flip(taps, [0]), primitives.flip(signal, [0])
    return _slide(signal, taps, mode, lateness if is_swapped is None else int(is_swapped))


def _as_vectors(a: Value, v: Value) -> list[Value]:
    if (a.rank, v.rank) != (1, 1):
        raise InvalidValueError(f"needs vectors, not shapes {a.shape} and {v.shape}")
    for length in (*a.shape, *v.shape):
        get_graph().require(
            1, "<=", length, "cannot slide {} elements along {}", *v.shape, *a.shape
        )
    return promote(a, v)


def _slide(signal: Value, taps: Value, mode: str | int, lateness: Size) -> Value:
    """Correlates. "same" starts half of the shorter length in, plus `lateness` before halving."""
    if mode not in (*_MODES, *range(len(_MODES))):
        raise InvalidValueError(f"mode must be 'valid', 'same' or 'full', not {mode!r}")
    (length,), (width,) = signal.shape, taps.shape
    shorter = width if sizes.is_less(length, width) is False else sizes.minimum(length, width)
    longer = length + width - shorter
    start, count = {
        "valid": (shorter - 1, longer - shorter + 1),
        "same": ((shorter - 1 + lateness) // 2, longer),
        "full": (0, length + width - 1),
    }[mode if isinstance(mode, str) else _MODES[mode]]
    low, high = width - 1 - start, start + count - length

    def cut(x: Value) -> Value:
        padded = primitives.pad(x, primitives.scalar(0, x.dtype), (low,), (high,))
        return primitives.windows(padded, 0, count, width)

    # Past the signal's ends there are no terms, where zeros would make NaN of an infinite tap.
    needs_mask = is_float(signal.dtype) and (low, high) != (0, 0)
    mask = cut(primitives.splat(True, signal, BOOL)) if needs_mask else None
    factors = Factor(cut(signal), ["place", "tap"]), Factor(taps, ["tap"])
    return products.contract(*factors, ["place"], mask)
