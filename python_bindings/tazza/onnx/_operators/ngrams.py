"""Counts of runs of integers."""

from __future__ import annotations

import itertools
from typing import Literal

import numpy as np

import tazza as tz
from tazza.onnx._registry import Tensor, rule


def _find_rows(pool: Tensor, columns: list[Tensor]) -> Tensor:
    """For each run, its row in the pool or -1. Prefixes get numbers, a token at a time."""
    known = tz.zeros(pool.shape[0], np.int64)
    found, matches = tz.zeros_like(columns[0]), True
    for tokens, column in zip(pool.T, columns, strict=True):
        words = np.sort(tokens)
        keys = known * len(words) + np.searchsorted(words, tokens)
        wanted = found * len(words) + np.searchsorted(words, column)
        order = np.argsort(keys)
        known, found = np.searchsorted(keys[order], keys), np.searchsorted(keys[order], wanted)
        rows = np.take(order, found, mode="clip")
        matches &= (keys[rows] == wanted) & (tokens[rows] == column)
    return np.where(matches, rows, -1)


@rule("TfIdfVectorizer")
def count_ngrams(
    x: Tensor,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: Literal["TF", "IDF", "TFIDF"],
    ngram_counts: list[int],
    ngram_indexes: list[int],
    pool_int64s: list[int],
    weights: list[float] | None = None,
) -> Tensor:
    texts = np.atleast_2d(x).astype(np.int64)
    batch, length = tz.arange(texts.shape[0])[:, None], int(texts.shape[1])
    counts, first = tz.zeros((texts.shape[0], len(ngram_indexes)), np.float32), 0
    for n, (start, end) in enumerate(itertools.pairwise([*ngram_counts, len(pool_int64s)]), 1):
        pool = np.array(pool_int64s[start:end], np.int64).reshape(-1, n)
        gaps = min(max_skip_count + 1, (length - 1) // (n - 1)) if n > 1 else 1
        for gap in (
            range(1, gaps + 1) if len(pool) and min_gram_length <= n <= max_gram_length else ()
        ):
            columns = [texts[:, i * gap : length - (n - 1 - i) * gap] for i in range(n)]
            rows = _find_rows(tz.asarray(pool), columns)
            np.add.at(counts, (batch, first + np.maximum(rows, 0)), rows >= 0)
        first += len(pool)
    counts = np.minimum(counts, 1) if mode == "IDF" else counts
    y = tz.zeros((texts.shape[0], max(ngram_indexes) + 1), np.float32)
    y[:, ngram_indexes] = (
        counts * np.array(weights, np.float32) if weights and mode != "TF" else counts
    )
    return y if x.ndim == 2 else y[0]
