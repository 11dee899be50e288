"""Ops on image planes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from tazza._base.dtypes import DTypeLike, as_dtype
from tazza._ir.attributes import integer_list
from tazza._ir.graph import Value
from tazza._ir.operands import ArrayLike, as_value, promote_to_float
from tazza._ir.options import ShapeLike, as_int, as_shape
from tazza._ir.primitives import dynamic_part, emit
from tazza._ops.channels import Order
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


@op()
def resize(
    x: ArrayLike,
    sizes: ShapeLike,
    *,
    mode: Literal["nearest", "linear", "cubic"] = "linear",
    align_corners: bool = False,
    antialias: bool = False,
    order: Order = "NCHW",
) -> Value:
    """Resamples the last axes, or for NHWC those ahead of the channels, as PyTorch's `interpolate`.

    Args:
        x: For "nearest", of any dtype. The other modes give floats.
        sizes: The new size of each of those axes. One number serves all beside batch and channels.
        mode: How neighbouring elements are weighed.
        align_corners: The centers of the first and last elements stay put, not their outer edges.
        antialias: Averages over all the elements that an axis shrinks to one.
        order: Where the channels are.
    """
    image = as_value(x) if mode == "nearest" else promote_to_float(as_value(x))[0]
    listed = as_shape(sizes)
    if not isinstance(sizes, Sequence) and not (isinstance(sizes, Value) and sizes.rank):
        listed *= max(image.rank - 2, 1)
    end = image.rank - (order == "NHWC")
    return emit(
        "resize",
        image,
        *dynamic_part(listed),
        shape=(*image.shape[: max(end - len(listed), 0)], *listed, *image.shape[end:]),
        static_sizes=listed,
        mode=str(mode),
        align_corners=bool(align_corners),
        antialias=bool(antialias),
        order=str(order),
    )
