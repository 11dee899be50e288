"""Attention and its gradients in float64, a query at a time, and problems drawn for each path."""

from dataclasses import dataclass

import numpy as np
from random_programs.arrays import allocate_guarded

import tazza as tz


def attend_slowly(q, k, v, mask=None, causal=False, scale=None, dy=None):
    """The result, and with `dy` also the gradients of q, k and v. Hidden keys are never read."""
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    scale = max(q.shape[-1], 1) ** -0.5 if scale is None else scale
    bias = np.zeros((*q.shape[:-1], k.shape[-2]))
    if mask is not None:
        bias += np.where(mask, 0, -np.inf) if mask.dtype == bool else mask.astype(np.float64)
    y = np.zeros((*q.shape[:-1], v.shape[-1]))
    dq, dk, dv = map(np.zeros_like, (q, k, v))
    for row in np.ndindex(q.shape[:-1]):
        *plane, query = row
        if plane:
            plane[-1] //= q.shape[-3] // k.shape[-3]
        (seen,) = np.nonzero(bias[row][: query + 1 if causal else None] != -np.inf)
        if not seen.size:
            continue
        at = (*plane, seen)
        with np.errstate(all="ignore"):
            scores = (k[at] * q[row]).sum(-1) * scale + bias[row][seen]
            weights = np.exp(scores - scores.max())[:, None]
            weights /= weights.sum()
            y[row] = (weights * v[at]).sum(0)
            if dy is not None:
                cotangent = dy[row].astype(np.float64)
                slopes = scale * weights * ((v[at] - y[row]) * cotangent).sum(-1, keepdims=True)
                dq[row] = (slopes * k[at]).sum(0)
                dk[at] += slopes * q[row]
                dv[at] += weights * cotangent
    return [y] if dy is None else [y, dq, dk, dv]


def assert_close(actual, expected):
    """Allows for the rounding of a float32 or float64 computation, and of a half result."""
    tolerance = {2: 1e-2, 4: 2e-5, 8: 1e-13}[actual.dtype.itemsize]
    assert actual.shape == expected.shape
    actual, is_finite = actual.astype(np.float64), np.isfinite(expected)
    np.testing.assert_array_equal(np.isfinite(actual), is_finite)
    size = np.abs(expected[is_finite]).max(initial=1)
    np.testing.assert_allclose(actual[is_finite], expected[is_finite], 0, tolerance * size)


@dataclass
class Problem:
    q: np.ndarray
    k: np.ndarray
    v: np.ndarray
    dy: np.ndarray | None
    mask: np.ndarray | None
    causal: bool
    scale: float | None

    @property
    def arguments(self):
        return [x for x in (self.q, self.k, self.v, self.dy, self.mask) if x is not None]

    def define(self):
        has_gradient, has_mask = self.dy is not None, self.mask is not None
        options = {"causal": self.causal, "scale": self.scale}

        def attend(q, k, v, *rest):
            def forward(q, k, v):
                return tz.attention(q, k, v, mask=rest[-1] if has_mask else None, **options)

            if not has_gradient:
                return (forward(q, k, v),)
            y, pull_back = tz.vjp(forward, q, k, v)
            return y, *pull_back(rest[0])

        return attend

    def check(self, results):
        expected = attend_slowly(
            self.q, self.k, self.v, self.mask, self.causal, self.scale, self.dy
        )
        for actual, wanted in zip(results, expected, strict=True):
            assert actual.dtype == self.q.dtype
            assert_close(actual, wanted)


# The choices of queries and of keys that lead to each path.
LENGTHS = {
    "one_query": ([1, 2], [1, 7, 16, 45, 300]),
    "short": ([3, 5, 8, 13], [1, 4, 9, 20]),
    "whole_tiles": ([64, 128], [96, 192]),
    "many_blocks": ([70, 141, 260], [101, 250, 333]),
    "empty": ([0, 1, 9], [0, 1, 9]),
}


def draw(kind, seed, *, has_gradient=False):
    """Operands end at an unreadable page. Some problems hold NaN or infinity."""
    rng = np.random.default_rng([seed, list(LENGTHS).index(kind)])

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def guard(values):
        array = allocate_guarded(values.shape, values.dtype)
        array[...] = values
        return array

    queries, keys = (pick(*choices) for choices in LENGTHS[kind])
    widths = {"whole_tiles": (16, 32, 64), "empty": (0, 1, 3)}.get(kind, (1, 5, 24, 37, 80, 150))
    widths = widths[:3] if kind == "short" else widths
    width, value_width = pick(*widths), pick(*widths)
    counts = (0, 1, 2) if kind == "empty" else (1, 2)
    batch, shared = pick((), (pick(*counts),)), pick(1, 2)
    planes, key_planes = (*batch, shared * pick(*counts)), (*batch, shared)
    if rng.random() < 0.2:
        planes = key_planes = ()
    dtype = np.dtype(pick("float32", "float32", "float32", "float64", "float16"))
    q, k, v, dy = (
        guard(rng.standard_normal(shape).astype(dtype))
        for shape in [
            (*planes, queries, width),
            (*key_planes, keys, width),
            (*key_planes, keys, value_width),
            (*planes, queries, value_width),
        ]
    )

    mask = None
    if shape := pick(None, None, (keys,), (queries, keys), (queries, 1), (*planes, queries, keys)):
        mask = rng.random(shape) < pick(0.02, 0.5, 0.95)
        if rng.random() < 0.5:
            mask[..., : keys // 2] = False
        if rng.random() < 0.5:
            mask = np.where(mask, 3 * rng.standard_normal(shape), -np.inf).astype(dtype)
        mask = guard(mask)
    causal = pick(False, True)
    if causal or mask is not None:
        for x, special in ((q, np.nan), (k, np.nan), (v, pick(np.nan, np.inf)), (dy, np.nan)):
            if x.size and rng.random() < 0.25:
                x.flat[rng.integers(x.size)] = special
    return Problem(q, k, v, dy if has_gradient else None, mask, causal, pick(None, 0.3, -0.1))
