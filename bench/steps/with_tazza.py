"""Tazza, on NumPy arrays. Adam's step assigns to its arguments."""

import copy
from typing import Any

import numpy as np

import tazza as tz
from bench.cpu.contestants import Entry
from bench.steps.formulas import Library, advance_adam, define
from bench.steps.workloads import Step

VERSION = tz.__version__


def enter(who: str, w: Step, inputs: list[Any]) -> Entry:
    arguments = w.arrange(inputs)
    if w.kind != "adam":
        library = Library(np, tz.sigmoid, tz.scan, tz.fori_loop, tz.grad, tz.vmap)
        function = tz.jit(define(w, library))
        return Entry([lambda: function(*arguments)])

    @tz.jit
    def step(*trees: Any) -> None:
        for layers in zip(*trees, strict=True):
            for key in "wb":
                parameter, _, mean, square = leaves = [layer[key] for layer in layers]
                parameter[...], mean[...], square[...] = advance_adam(np, *leaves)

    def step_from_start(_: object) -> list[Any]:
        parameters, _, means, squares = trees = copy.deepcopy(arguments)
        step(*trees)
        return [x[key] for tree in (parameters, means, squares) for x in tree for key in "wb"]

    state = copy.deepcopy(arguments)
    return Entry([lambda: step(*state)], step_from_start)
