"""Random operators. One with a seed gives the same values in every call."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

import tazza as tz
from tazza.onnx._operators.common import convert, widen
from tazza.onnx._registry import Decoded, ElementType, Number, Tensor, Tree, rule
from tazza.onnx._values import as_decoded


class Stream(NamedTuple):
    """Stands for the attribute `seed` where the seed is data."""

    seed: Any
    stream: int


Seed: TypeAlias = float | Stream | None


def _locate(seed: Seed) -> dict[str, Any]:
    if isinstance(seed, Stream):
        return seed._asdict()
    return {} if seed is None else {"seed": int(np.float64(seed).view(np.uint64))}


def _pick(dtype: Any, x: Tensor) -> Any:
    return x.dtype if dtype is None else dtype


@rule("RandomNormal")
def normal(
    *, dtype: ElementType, mean: float, scale: float, seed: Seed = None, shape: list[Any]
) -> Tensor:
    return tz.gaussian_fill(shape, mean, abs(scale), dtype=dtype, **_locate(seed))


@rule("RandomNormalLike")
def normal_like(
    x: Tensor, *, dtype: ElementType = None, mean: float, scale: float, seed: Seed = None
) -> Tensor:
    return normal(dtype=_pick(dtype, x), mean=mean, scale=scale, seed=seed, shape=x.shape)


@rule("RandomUniform")
def uniform(
    *, dtype: ElementType, high: float, low: float, seed: Seed = None, shape: list[Any]
) -> Tensor:
    return tz.uniform_fill(shape, low, high, dtype=dtype, **_locate(seed))


@rule("RandomUniformLike")
def uniform_like(
    x: Tensor, *, dtype: ElementType = None, high: float, low: float, seed: Seed = None
) -> Tensor:
    return uniform(dtype=_pick(dtype, x), high=high, low=low, seed=seed, shape=x.shape)


@rule("Bernoulli")
def bernoulli(p: Tensor, *, dtype: ElementType = None, seed: Seed = None) -> Tensor:
    return tz.bernoulli_fill(p.shape, p, dtype=_pick(dtype, p), **_locate(seed))


@rule("Multinomial")
def multinomial(
    logits: Tensor, *, dtype: ElementType, sample_size: int, seed: Seed = None
) -> Tensor:
    shape = logits.shape[0], sample_size
    return tz.categorical_fill(shape, logits[:, None], dtype=dtype, **_locate(seed))


@rule("Dropout", since=12)
def dropout(
    x: Tree,
    ratio: Decoded | None = None,
    training: Number | None = None,
    *,
    seed: int | None = None,
) -> list[Tensor]:
    if not training:
        return [x, tz.ones(x.shape, np.bool)]
    share = 0.5 if ratio is None else 1 - widen(ratio).reshape(())
    mask = tz.bernoulli_fill(x.shape, share, **_locate(seed))
    return [convert(np.where(mask, widen(as_decoded(x)) / share, 0), x.dtype), mask]


@rule("Dropout", since=10, idle=["ratio"])
def keep_all(x: Tensor) -> list[Tensor]:
    return dropout(x)


@rule("Dropout", idle=["ratio"])
def keep_all_with_float_mask(x: Tensor) -> list[Tensor]:
    return [x, tz.ones_like(x)]
