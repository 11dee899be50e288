"""ONNX Runtime's operators on weights in blocks, which stay packed as far as the kernels."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._codes import unpack
from tazza.onnx._contrib import contrib_rule
from tazza.onnx._narrow import Narrow
from tazza.onnx._operators.common import is_float, pad_or_cut, resolve_axis, widen
from tazza.onnx._operators.scaling import map_scaled, restore
from tazza.onnx._registry import Tensor, Value
from tazza.onnx._values import as_decoded, as_tensor, holds

# What each code of bitsandbytes' FP4 and NF4 stands for.
_FP4 = [sign * step / 12 for sign in (1, -1) for step in (0, 1 / 16, 8, 12, 4, 6, 2, 3)]
_NF4 = [-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0]
_NF4 += [0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1]


def _require_bytes(x: Value, name: str) -> None:
    if x.dtype != np.uint8:
        raise tz.DTypeError(f"its {name} must be uint8, not {x.dtype}")


def _require_block(size: int) -> None:
    if size < 16 or size & (size - 1):
        raise tz.InvalidValueError(f"its block_size must be a power of 2 from 16 on, not {size}")


def _require_terms(a: Tensor, count: int) -> None:
    if not is_float(a) or not a.ndim:
        raise tz.DTypeError(f"it needs rows of floats, not {a.dtype} of rank {a.ndim}")
    extend.require_equal(a.shape[-1], count, "its rows have {} elements, but its weights take {}")


def _arrange(x: Tensor, name: str, *shape: int) -> Tensor:
    """Writers differ in which axes they flatten."""
    message = f"its {name} have {{}} elements, but the shape {list(shape)} has {{}}"
    extend.require_equal(x.size, int(np.prod(shape)), message)
    return x.reshape(shape)


@contrib_rule(
    "MatMulNBits",
    "A:T B scales:T zero_points? g_idx? bias:T?",
    # It is the least accuracy that a model accepts.
    idle=["accuracy_level"],
    K=int,
    N=int,
    accuracy_level=0,
    bits=4,
    block_size=int,
    weight_prepacked=0,
)
def matmul_blocks(
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    groups: None = None,
    bias: Tensor | None = None,
    *,
    k: int,
    n: int,
    bits: Literal[2, 4, 8],
    block_size: int,
    weight_prepacked: Literal[0],
) -> Tensor:
    _require_block(block_size)
    _require_bytes(b, "weights")
    _require_terms(a, k)
    count = -(-k // block_size)
    if holds(b.size == 0):
        # That stands for a projection that is left out.
        y = tz.zeros((*a.shape[:-1], n), widen(a).dtype)
    else:
        points: Any = 2 ** (bits - 1)
        if zeros is not None and is_float(zeros):
            points = _arrange(zeros, "zero points", n, count, 1)
        elif zeros is not None:
            _require_bytes(zeros, "packed zero points")
            packed = _arrange(zeros, "zero points", n, -(-count * bits // 8))
            points = unpack(packed, bits)[:, :count, None]
        codes = unpack(_arrange(b, "weights", n, count, block_size * bits // 8), bits)
        weights = restore(codes, _arrange(scales, "scales", n, count, 1), points)
        # Zeros in the rows keep the last block of the weights whole.
        rows = pad_or_cut(widen(a), [*[(0, 0)] * (a.ndim - 1), (0, count * block_size - k)])
        y = rows @ weights.reshape(n, count * block_size).T
    return (y if bias is None else y + widen(_arrange(bias, "biases", n))).astype(a.dtype)


def _choose_level(levels: list[float], codes: Tensor) -> Tensor:
    """Bit by bit, since a product would store what a gather gives."""
    half = len(levels) // 2
    if not half:
        return np.float32(levels[0])
    low, high = _choose_level(levels[:half], codes), _choose_level(levels[half:], codes)
    return np.where(codes & half == 0, low, high)


@contrib_rule(
    "MatMulBnb4",
    "A:T B absmax:T",
    idle=["training_mode"],
    K=int,
    N=int,
    block_size=int,
    quant_type=int,
    training_mode=0,
    transB=1,
)
def matmul_from_table(
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    *,
    k: int,
    n: int,
    block_size: int,
    quant_type: Literal[0, 1],
    trans_b: int,
) -> Tensor:
    _require_block(block_size)
    _require_bytes(b, "weights")
    _require_terms(a, k if trans_b else n)
    # Blocks may run on from one row into the next.
    rows, length = (1, n * k) if k % block_size else (n, k)
    codes = unpack(_arrange(b, "weights", rows, (length + 1) // 2), 4, low_first=False)
    levels = _choose_level(_NF4 if quant_type else _FP4, codes[:, :length].astype(np.int32))
    scales = _arrange(scales, "scales", rows, -(-length // block_size))
    weights = map_scaled(restore, levels, scales, None, 1, block_size).reshape(n, k)
    return (widen(a) @ (weights.T if trans_b else weights)).astype(a.dtype)


def _look_up(table: Value, indices: Tensor, axis: int) -> Tensor:
    if type(table) is Narrow:
        return as_decoded(table.take(indices, axis))
    return np.take(as_tensor(table), indices, axis, mode="clip")


@contrib_rule(
    "GatherBlockQuantized",
    "data:T indices scales zero_points:T?",
    bits=4,
    block_size=128,
    gather_axis=0,
    quantize_axis=1,
)
def gather_blocks(
    data: Value,
    indices: Tensor,
    scales: Tensor,
    zeros: Value = None,
    *,
    bits: Literal[2, 4, 8],
    block_size: int,
    gather_axis: int,
    quantize_axis: int,
) -> Tensor:
    rank, is_bytes = len(data.shape), type(data) is not Narrow
    axis, blocked = (resolve_axis(x, rank) for x in (gather_axis, quantize_axis))
    if is_bytes:
        _require_bytes(data, "data")
        if bits < 8 and not axis < blocked == rank - 1:
            raise tz.InvalidValueError("packed bytes have blocks in their rows, and stay rows")
    if block_size or is_bytes:
        _require_block(block_size)
    size, per_byte = data.shape[axis], 8 // bits if is_bytes else 1
    block_size = block_size or max(int(data.shape[blocked]), 1)
    step = block_size if axis == blocked else 1
    for parameter in (scales,) if zeros is None else (scales, zeros):
        if len(parameter.shape) != rank:
            raise tz.InvalidValueError(f"its scales and zero points need rank {rank}")
        if axis == blocked or not holds(parameter.shape[axis] == 1):
            message = f"axis {axis} of its scales or zero points has size {{}}, not {{}}"
            extend.require_equal(parameter.shape[axis], (size + step - 1) // step, message)

    places = np.where(indices < 0, indices + size, indices)
    q, factors = _look_up(data, places, axis), _look_up(scales, places // step, axis)
    points = None if zeros is None else _look_up(zeros, places // step, axis)
    if per_byte > 1:
        q = unpack(q, bits)
        points = None if points is None else unpack(points, bits)[..., : factors.shape[-1]]
    if is_bytes and points is None:
        points = tz.asarray(2 ** (bits - 1), np.uint8)
    if axis == blocked:
        y = restore(q, factors, points)
    else:
        moved = blocked + (indices.ndim - 1) * (blocked > axis)
        y = map_scaled(restore, q, factors, points, moved, block_size)
    # Unlike `Gather`, it gives zeros for an index that is out of range.
    is_inside = ((places >= 0) & (places < size)).reshape(*places.shape, *[1] * (rank - 1 - axis))
    return np.where(is_inside, y, 0).astype(scales.dtype)
