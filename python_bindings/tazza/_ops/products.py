"""The product of matrices."""

from __future__ import annotations

import numpy as np

from tazza._base.dtypes import DType, DTypeLike, as_dtype
from tazza._base.errors import DTypeError, InvalidValueError
from tazza._ir import products
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_value, result_type
from tazza._ir.products import Factor
from tazza._ops.define import op


def choose_dtype(
    values: list[Value], dtype: DTypeLike | None, casting: np._CastingKind = "same_kind"
) -> DType:
    """The dtype of a product: the operands' common one, unless another is asked for."""
    if dtype is None:
        return result_type(*values)
    for value in values:
        if not np.can_cast(value.dtype, as_dtype(dtype), casting):
            raise DTypeError(f"casting={casting!r} rules out {value.dtype} to {as_dtype(dtype)}")
    return as_dtype(dtype)


@op()
def matmul(a: ArrayLike, b: ArrayLike, *, dtype: DTypeLike | None = None) -> Value:
    """As `numpy.matmul`: the product of matrices or vectors, whose other axes broadcast.

    Args:
        a: Of shape (..., rows, terms), or a vector.
        b: Of shape (..., terms, columns), or a vector.
        dtype: That of the sums and the result, such as "int32" for bytes or "float32" for halves.
    """
    lhs, rhs = as_value(a), as_value(b)
    if 0 in (lhs.rank, rhs.rank):
        raise InvalidValueError(
            f"cannot multiply shapes {lhs.shape} and {rhs.shape} as matrices; use *"
        )
    rows, columns = ["row"] * (lhs.rank > 1), ["column"] * (rhs.rank > 1)
    # Batch axes are numbered from the end.
    batch = range(-max(lhs.rank, rhs.rank), -2)
    factors = [
        Factor(lhs, [*range(-lhs.rank, -2), *rows, "term"]),
        Factor(rhs, [*range(-rhs.rank, -2), "term", *columns]),
    ]
    factors = products.drop_stretched_axes(factors, batch)
    return products.multiply(factors, [*batch, *rows, *columns], choose_dtype([lhs, rhs], dtype))
