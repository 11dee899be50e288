"""Quantization to uint8 and int8.

A scale and a zero point are scalars or, with `axis`, vectors along that axis.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

from tazza._base.dtypes import FLOAT32, INT32, DTypeLike, as_dtype, is_float
from tazza._ir.attributes import boolean
from tazza._ir.graph import Value
from tazza._ir.operands import (
    ArrayLike,
    as_integers,
    as_operand,
    as_value,
    convert,
    get_kind,
    promote_to_float,
)
from tazza._ir.options import as_axis, as_int
from tazza._ir.primitives import emit_several, pointwise
from tazza._ops.define import op

Mode: TypeAlias = Literal["onnx", "dnnlowp"]


def _resolve_axis(axis: int | None, x: Value) -> int | None:
    return None if axis is None else as_axis(axis, x.rank)


def _quantize(
    name: str,
    x: ArrayLike,
    scale: ArrayLike,
    zero_point: ArrayLike,
    dtype: DTypeLike,
    mode: Mode,
    axis: int | None,
) -> Value:
    value, factor = promote_to_float(x, scale)
    return pointwise(
        name,
        value,
        factor,
        as_integers(zero_point, INT32, "zero_point"),
        dtype=as_dtype(dtype),
        mode=str(mode),
        axis=_resolve_axis(axis, value),
    )


@op()
def choose_qparams(
    x: ArrayLike,
    *,
    dtype: DTypeLike = "uint8",
    symmetric: bool = False,
    axis: int | None = None,
    power_of_two: bool = False,
    precision: int = 8,
) -> tuple[Value, ...]:
    """A float32 scale and an int32 zero point that cover the finite values of `x`, and zero.

    This follows DNNLOWP. `symmetric` centres the zero point where the data has both signs,
    `power_of_two` rounds the scale up to one, and `precision` uses only that many bits.
    """
    (value,) = promote_to_float(x)
    along = _resolve_axis(axis, value)
    return emit_several(
        "choose_qparams",
        value,
        shapes=[() if along is None else (value.shape[along],)] * 2,
        dtype=as_dtype(dtype),
        axis=along,
        symmetric=boolean(symmetric),
        power_of_two=boolean(power_of_two),
        precision=as_int(precision),
    )


@op()
def quantize(
    x: ArrayLike,
    scale: ArrayLike,
    zero_point: ArrayLike,
    *,
    dtype: DTypeLike = "uint8",
    mode: Mode = "onnx",
    axis: int | None = None,
) -> Value:
    """Rounds floats to bytes, with ties going to even, and saturates.

    The mode "onnx" is `round(x / scale) + zero_point`, with NaN giving the zero point. The mode
    "dnnlowp" gives Caffe2's bytes, `round(fma(x, 1 / scale, zero_point))` in float32.
    """
    return _quantize("quantize", x, scale, zero_point, dtype, mode, axis)


@op()
def dequantize(
    q: ArrayLike, scale: ArrayLike, zero_point: ArrayLike, *, axis: int | None = None
) -> Value:
    """`scale * (q - zero_point)`, in the dtype of `scale`; for a Python number, in float32."""
    value, factor = as_value(q), as_operand(scale)
    kind = get_kind(factor)
    return pointwise(
        "dequantize",
        value,
        convert(factor, FLOAT32 if isinstance(kind, type) or not is_float(kind) else kind),
        as_integers(zero_point, INT32, "zero_point"),
        axis=_resolve_axis(axis, value),
    )


@op()
def fake_quantize(
    x: ArrayLike,
    scale: ArrayLike,
    zero_point: ArrayLike,
    *,
    dtype: DTypeLike = "uint8",
    mode: Mode = "onnx",
    axis: int | None = None,
) -> Value:
    """`quantize`, then `dequantize`."""
    return _quantize("fake_quantize", x, scale, zero_point, dtype, mode, axis)
