"""Matrix products, determinants and attention."""

from __future__ import annotations

from typing import Any

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._operators.common import is_float, widen
from tazza.onnx._registry import Tensor, rule
from tazza.onnx._values import holds


@rule("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@rule("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    trans_a: int,
    trans_b: int,
) -> Tensor:
    if b.ndim != 2:
        raise tz.InvalidValueError(f"its second operand must be a matrix, not of rank {b.ndim}")
    y = tz.matmul(
        a.mT if trans_a and a.ndim > 1 else a, b.T if trans_b else b, dtype=widen(a).dtype
    )
    y = y if alpha == 1 else alpha * y
    if c is not None and beta != 0:
        y = y + tz.broadcast_to(widen(c) if beta == 1 else beta * widen(c), y.shape)
    return y.astype(a.dtype)


@rule("Einsum")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    return np.einsum(equation, *operands).astype(operands[0].dtype)


@rule("Det")
def determinant(x: Tensor) -> Tensor:
    """Gaussian elimination, with the greatest element of each column as its pivot."""
    extend.require_equal(x.shape[-2], x.shape[-1], "it needs square matrices, not {} by {}")
    rows = tz.arange(x.shape[-1])[:, None]

    def eliminate(i: Any, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        matrix, product = state
        column = matrix[..., i, None]
        chosen = np.argmax(np.where(rows >= i, abs(column), -1), -2, keepdims=True)
        pivot_row = np.take_along_axis(matrix, chosen, -2)
        pivot = pivot_row[..., i, None]
        # Row i is never read again, so a swap need only move it.
        matrix = np.where(rows == chosen, matrix[..., i, None, :], matrix)
        factors = np.where((rows > i) & (pivot != 0), matrix[..., i, None] / pivot, 0)
        signed = np.where(chosen == i, pivot, -pivot)
        return matrix - factors * pivot_row, product * signed[..., 0, 0]

    start = widen(x), tz.ones(x.shape[:-2], widen(x).dtype)
    return tz.fori_loop(0, x.shape[-1], eliminate, start)[1].astype(x.dtype)


def _split_heads(x: Tensor, count: int | None) -> Tensor:
    if x.ndim == 4:
        return x
    if x.ndim != 3 or not count:
        raise tz.InvalidValueError("it needs operands of rank 4, or of rank 3 and counts of heads")
    return x.reshape(*x.shape[:2], count, x.shape[2] // count).transpose(0, 2, 1, 3)


def _restrict(mask: Tensor | None, allowed: Tensor) -> Tensor:
    if mask is None:
        return allowed
    return np.where(allowed, mask, -np.inf) if is_float(mask) else mask & allowed


@rule("Attention", idle=["qk_matmul_output_mode"])
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    past_k: Tensor | None = None,
    past_v: Tensor | None = None,
    lengths: Tensor | None = None,
    *,
    is_causal: int,
    q_num_heads: int | None = None,
    kv_num_heads: int | None = None,
    scale: float | None = None,
    softcap: float,
    softmax_precision: int | None = None,
    left_window_size: int = -1,
    right_window_size: int = -1,
    output_count: int,
) -> Any:
    # These need the scores themselves.
    if softcap or output_count > 3 or softmax_precision not in (None, 1) or q.dtype != v.dtype:
        return NotImplemented
    queries = _split_heads(q, q_num_heads)
    keys, values = (_split_heads(x, kv_num_heads) for x in (k, v))
    offset: Any = 0
    if past_k is not None or past_v is not None:
        keys, values = np.concatenate([past_k, keys], 2), np.concatenate([past_v, values], 2)
        offset = keys.shape[2] - _split_heads(k, kv_num_heads).shape[2]
    if mask is not None:
        mask = mask.astype(q.dtype) if mask.dtype != np.bool else mask
        lacking = keys.shape[2] - mask.shape[-1]
        if not holds(lacking == 0):
            widths = [*[(0, 0)] * (mask.ndim - 1), (0, lacking)]
            mask = tz.pad(mask, widths, constant_values=-np.inf if is_float(mask) else False)
    positions = tz.arange(keys.shape[2])
    if lengths is not None:
        mask = _restrict(mask, positions < lengths[:, None, None, None])
        offset = lengths[:, None, None, None] - queries.shape[2]
    ahead = positions - (tz.arange(queries.shape[2])[:, None] + offset)
    is_triangular = bool(is_causal) and holds(offset == 0)
    if is_causal and not is_triangular:
        mask = _restrict(mask, ahead <= 0)
    if left_window_size >= 0:
        mask = _restrict(mask, ahead >= -left_window_size)
    if right_window_size >= 0:
        mask = _restrict(mask, ahead <= right_window_size)
    y = tz.attention(queries, keys, values, mask=mask, causal=is_triangular, scale=scale)
    if q.ndim == 3:
        y = y.transpose(0, 2, 1, 3).reshape(*q.shape[:2], y.shape[1] * y.shape[3])
    return [y, keys, values]
