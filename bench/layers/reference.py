"""A layer's results in float64, and the errors that the numerical contract allows."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.cpu.check import Expected
from bench.layers.workloads import Layer

# Relative to the sum of the magnitudes of a result's terms.
_TOLERANCES = {"float32": 1e-4, "float64": 1e-12}


def compute_expected(w: Layer, inputs: list[Any]) -> list[Expected]:
    wide, tolerance = [x.astype(np.float64) for x in inputs], _TOLERANCES[w.dtype]
    if w.kind in ("attention", "causal"):
        value, magnitude = _attend(w, *wide)
        return [Expected(value, tolerance * magnitude)]
    pairs = zip(_sum_terms(w, *wide), _sum_terms(w, *map(np.abs, wide)), strict=True)
    return [Expected(_activate(w, total), tolerance * magnitude) for total, magnitude in pairs]


def _activate(w: Layer, y: Any) -> Any:
    if w.kind == "linear":
        return y * (1 + np.vectorize(math.erf)(y / math.sqrt(2))) / 2
    return np.maximum(y, 0) if w.kind == "conv" else y


def _sum_terms(w: Layer, a: Any, b: Any, extra: Any = 0) -> list[Any]:
    if w.kind == "conv_grad":
        return _pull_back(w, a, b, extra)
    if w.kind == "conv":
        taps = _list_taps(w, _pad(w, a), b)
        y: Any = sum(_multiply("nhwgi,goi->nhwgo", patch, weights) for patch, weights in taps)
        return [y.reshape(*y.shape[:3], -1) + extra]
    return [(a.T if w.kind == "matmul_transposed" else a) @ b + extra]


def _pull_back(w: Layer, x: Any, filters: Any, dy: Any) -> list[Any]:
    padded, dy = _pad(w, x), dy.reshape(*dy.shape[:3], w.groups, -1)
    dx, dfilters = np.zeros_like(padded), np.zeros_like(filters)
    pairs = zip(_list_taps(w, padded, filters), _list_taps(w, dx, dfilters), strict=True)
    for (patch, weights), (dpatch, dweights) in pairs:
        dpatch += _multiply("nhwgo,goi->nhwgi", dy, weights)
        dweights += _multiply("nhwgo,nhwgi->goi", dy, patch)
    inside = slice(w.padding, w.padding + x.shape[1])
    return [dx[:, inside, inside], dfilters]


def _pad(w: Layer, x: Any) -> Any:
    return np.pad(x, [(width, width) for width in (0, w.padding, w.padding, 0)])


def _list_taps(w: Layer, padded: Any, filters: Any) -> Iterator[tuple[Any, Any]]:
    """Views of what each tap meets and of its weights, with the channels in groups."""
    padded = padded.reshape(*padded.shape[:3], w.groups, -1)
    filters = filters.reshape(w.groups, -1, *filters.shape[1:])
    starts = padded.shape[1] - w.window + 1
    for i, j in itertools.product(range(w.window), repeat=2):
        yield padded[:, i : i + starts : w.stride, j : j + starts : w.stride], filters[:, :, i, j]


def _multiply(subscripts: str, a: Any, b: Any) -> Any:
    return np.einsum(subscripts, a, b, optimize=True)


def _attend(w: Layer, q: Any, k: Any, v: Any) -> tuple[Any, Any]:
    value, magnitude = np.empty_like(q), np.empty_like(q)
    for head in np.ndindex(q.shape[:2]):
        weights = np.exp(q[head] @ k[head].T / math.sqrt(q.shape[-1]))
        weights = np.tril(weights) if w.kind == "causal" else weights
        weights /= weights.sum(-1, keepdims=True)
        value[head], magnitude[head] = weights @ v[head], weights @ np.abs(v[head])
    return value, magnitude
