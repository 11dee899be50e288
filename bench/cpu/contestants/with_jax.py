"""XLA, through `jax.jit`."""

from typing import Any

import jax
import jax.numpy as jnp

from bench.cpu.contestants import Entry
from bench.formulas import define_formulas
from bench.kinds import MAX_DRAW, Workload

VERSION = jax.__version__


def enter(who: str, w: Workload, inputs: list[Any]) -> Entry | None:
    formulas = define_formulas(w, jnp, jax.lax.erf, jax.vjp)
    formulas |= {
        "uniform": lambda key: jax.random.uniform(key, w.shape, w.dtype),
        "gaussian": lambda key: jax.random.normal(key, w.shape),
        "uniform_int": lambda key: jax.random.randint(key, w.shape, -MAX_DRAW, MAX_DRAW + 1),
    }
    # A result's size cannot depend on data.
    if w.kind not in formulas:
        return None
    function = jax.jit(formulas[w.kind])
    arguments = jax.block_until_ready([jnp.array(x) for x in inputs] or [jax.random.key(0)])

    def call() -> Any:
        results = function(*arguments)
        # All are ready at once, and `jax.block_until_ready` takes microseconds more.
        (results[-1] if isinstance(results, tuple) else results).block_until_ready()
        return results

    return Entry([call])
