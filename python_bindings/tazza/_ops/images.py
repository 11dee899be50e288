"""Ops on image planes."""

from __future__ import annotations

from collections.abc import Sequence

from tazza._base.dtypes import DTypeLike, as_dtype
from tazza._ir.attributes import integer_list
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_value
from tazza._ir.options import as_int
from tazza._ir.primitives import emit
from tazza._ops.define import op


@op()
def integral_image(
    x: ArrayLike, *, axes: Sequence[int] = (-2, -1), dtype: DTypeLike | None = None
) -> Value:
    """The summed-area table of each plane, with a leading row and column of zeros.

    Entry `[i, j]` is the sum of `x[:i, :j]` over the two `axes`. Without `dtype`, floats keep their
    type, and bools and integers give int64.

    A window's sum is a difference of large entries, so small windows of a large float32 image need
    `dtype="float64"`.
    """
    image = as_value(x)
    plane = [as_int(axis) for axis in (axes if isinstance(axes, Sequence) else [axes])]
    return emit(
        "integral_image",
        image,
        shape=tuple(
            size + (axis in plane or axis - image.rank in plane)
            for axis, size in enumerate(image.shape)
        ),
        axes=integer_list(*plane),
        dtype=None if dtype is None else as_dtype(dtype),
    )
