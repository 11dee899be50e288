"""XLA, through `jax.jit`."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from bench.cpu.contestants import Entry
from bench.layers.workloads import Layer

VERSION = jax.__version__


def _define(w: Layer) -> Callable[..., Any]:
    def conv(x: Any, filters: Any) -> Any:
        return jax.lax.conv_general_dilated(
            x,
            filters,
            [w.stride] * 2,
            [(w.padding, w.padding)] * 2,
            dimension_numbers=("NHWC", "OHWI", "NHWC"),
            feature_group_count=w.groups,
        )

    def attend(q: Any, k: Any, v: Any) -> Any:
        scores = q @ k.mT / math.sqrt(q.shape[-1])
        if w.kind == "causal":
            scores = jnp.where(jnp.tri(q.shape[-2], dtype=bool), scores, -jnp.inf)
        return jax.nn.softmax(scores) @ v

    formulas: dict[str, Callable[..., Any]] = {
        "matmul": jnp.matmul,
        "matmul_transposed": lambda a, b: a.T @ b,
        "linear": lambda x, weights, bias: jax.nn.gelu(x @ weights + bias, approximate=False),
        "conv": lambda x, filters, bias: jax.nn.relu(conv(x, filters) + bias),
        "conv_grad": lambda x, filters, dy: jax.vjp(conv, x, filters)[1](dy),
    }
    return formulas.get(w.kind, attend)


def enter(who: str, w: Layer, inputs: list[Any]) -> Entry:
    count, formula = 1 if w.has_weights else len(inputs), _define(w)
    function = jax.jit(lambda *arrays: formula(*arrays, *inputs[count:]))
    arguments = jax.block_until_ready([jnp.array(x) for x in inputs[:count]])

    def call() -> Any:
        results = function(*arguments)
        (results[-1] if isinstance(results, tuple) else results).block_until_ready()
        return results

    return Entry([call])
