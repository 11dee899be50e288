"""The steps of training and simulation that are raced."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

from bench.kinds import Input, Traffic, Workload

# The scalar loop's step is `x * DECAY + 1 / (1 + x * x)`.
DECAY = 0.5
RATE, BETA1, BETA2, ADAM_EPSILON = 1e-3, 0.9, 0.999, 1e-8


@dataclass(frozen=True)
class Step(Workload):
    """By `kind`, what is computed and what `shape` lists.

    - "lstm": the hidden states of an LSTM over `scan`; steps, batch, and input and hidden width.
    - "lstm_grad": the gradient of their squares' sum for all the weights; as for "lstm".
    - "per_example": `vmap(grad(f))` of a perceptron's loss; batch, and the width of each layer.
    - "adam": one step that updates a tree of parameters and moments in place; layers and width.
    - "scalar_loop": a `fori_loop` on one number; steps.
    """

    @property
    def inputs(self) -> list[Input]:
        if self.kind == "scalar_loop":
            return [Input((), self.dtype)]
        if self.kind == "adam":
            layers, width = self.shape
            tree = [Input(shape, self.dtype) for shape in [(width, width), (width,)] * layers]
            # The parameters, their gradients, and the two moments.
            return [*tree * 3, *(x._replace(values="positive") for x in tree)]
        shapes: list[tuple[int, ...]]
        if self.kind == "per_example":
            batch, *widths = self.shape
            shapes = [(batch, widths[0]), (batch, widths[-1])]
            shapes += [x for pair in itertools.pairwise(widths) for x in (pair, pair[1:])]
        else:
            steps, batch, width, hidden = self.shape
            gates = 4 * hidden
            shapes = [(steps, batch, width), (width, gates), (hidden, gates), (gates,)]
        return [Input(shape, self.dtype) for shape in shapes]

    @property
    def traffic(self) -> Traffic:
        """Of the inputs alone, as one array."""
        return Traffic(1, 0, 4 * sum(math.prod(x.shape) for x in self.inputs))

    def shrink(self) -> Step:
        return replace(self, shape=tuple(min(size, 6) for size in self.shape))

    def arrange(self, inputs: list[Any]) -> list[Any]:
        """The function's arguments, with weights of the size that a network starts from."""
        if self.kind == "scalar_loop":
            return inputs
        if self.kind == "adam":
            count = len(inputs) // 4
            parts = [inputs[start : start + count] for start in range(0, len(inputs), count)]
            return [[{"w": w, "b": b} for w, b in zip(x[::2], x[1::2], strict=True)] for x in parts]
        count = 2 if self.kind == "per_example" else 1
        return [[w * len(w) ** -0.5 for w in inputs[count:]], *inputs[:count]]


STEPS = [
    Step("lstm_1", "lstm", (200, 1, 128, 128)),
    Step("lstm_32", "lstm", (100, 32, 128, 128)),
    Step("lstm_wide", "lstm", (50, 64, 512, 512)),
    Step("lstm_grad_1", "lstm_grad", (200, 1, 128, 128)),
    Step("lstm_grad_32", "lstm_grad", (100, 32, 128, 128)),
    Step("lstm_grad_wide", "lstm_grad", (50, 64, 512, 512)),
    Step("per_example_small", "per_example", (256, 32, 64, 64, 10)),
    Step("per_example_large", "per_example", (64, 784, 256, 10)),
    Step("adam_small", "adam", (24, 64)),
    Step("adam_large", "adam", (12, 768)),
    Step("scalar_loop_1000", "scalar_loop", (1000,)),
    Step("scalar_loop_1000000", "scalar_loop", (1_000_000,)),
]
