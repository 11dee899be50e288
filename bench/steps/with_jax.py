"""XLA, through `jax.jit`. Adam's step is given its state's buffers."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from bench.cpu.contestants import Entry
from bench.steps.formulas import Library, advance_adam, define
from bench.steps.workloads import Step

VERSION = jax.__version__


def enter(who: str, w: Step, inputs: list[Any]) -> Entry:
    def place() -> Any:
        return jax.block_until_ready(jax.tree.map(jnp.array, w.arrange(inputs)))

    arguments = place()
    if w.kind != "adam":
        library = Library(jnp, jax.nn.sigmoid, jax.lax.scan, jax.lax.fori_loop, jax.grad, jax.vmap)
        function = jax.jit(define(w, library))

        def call() -> Any:
            results = function(*arguments)
            (results[-1] if isinstance(results, list) else results).block_until_ready()
            return results

        return Entry([call])

    @functools.partial(jax.jit, donate_argnums=(0, 2, 3))
    def advance(*trees: Any) -> Any:
        stepped = jax.tree.map(functools.partial(advance_adam, jnp), *trees)
        return jax.tree.transpose(jax.tree.structure(trees[0]), None, stepped)

    def step(trees: list[Any]) -> None:
        trees[0], trees[2], trees[3] = advance(*trees)
        trees[3][-1]["w"].block_until_ready()

    def step_from_start(_: object) -> list[Any]:
        step(trees := place())
        return [x[key] for i in (0, 2, 3) for x in trees[i] for key in "wb"]

    return Entry([lambda: step(arguments)], step_from_start)
