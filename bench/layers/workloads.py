"""The layers that are raced. Images and filters have their channels last."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from bench.kinds import Input, Traffic, Workload


@dataclass(frozen=True)
class Layer(Workload):
    """By `kind`, what is computed and what `shape` lists.

    - "matmul": `a @ b`; any batch, then rows, terms and columns.
    - "matmul_transposed": the same with `a` stored transposed, as in a weight's gradient.
    - "linear": `gelu(x @ weights + bias)`; as for "matmul".
    - "conv": `relu(conv(x, filters) + bias)`; batch, side, and input and output channels.
    - "conv_grad": both gradients of a convolution; as for "conv".
    - "attention" and "causal": batch, heads, length and width.
    """

    window: int = 1
    stride: int = 1

    @property
    def padding(self) -> int:
        return self.window // 2

    @property
    def has_weights(self) -> bool:
        """Whether all inputs but the first are constants, which a contestant may pack."""
        return self.kind in ("linear", "conv")

    @property
    def flops(self) -> int:
        """Multiplications and additions by the definition, less those that a causal mask hides."""
        if self.kind.startswith("conv"):
            terms = math.prod(self.inputs[1].shape[1:]) * math.prod(self._get_convolved_shape())
            return (2 if self.kind == "conv" else 4) * terms
        if self.kind in ("attention", "causal"):
            return (4 if self.kind == "attention" else 2) * math.prod(self.shape) * self.shape[2]
        return 2 * math.prod(self.shape)

    @property
    def inputs(self) -> list[Input]:
        return [Input(shape, self.dtype) for shape in self._list_shapes()]

    @property
    def traffic(self) -> Traffic:
        """Of the inputs alone, as one array."""
        item_bytes = 8 if self.dtype == "float64" else 4
        return Traffic(1, 0, item_bytes * sum(map(math.prod, self._list_shapes())))

    def shrink(self) -> Layer:
        if not self.kind.startswith("conv"):
            return replace(self, shape=tuple(min(size, 24) for size in self.shape))
        batch, side, inputs, outputs = self.shape
        groups = min(self.groups, 4)
        channels = (groups * min(count // self.groups, 8) for count in (inputs, outputs))
        return replace(self, shape=(min(batch, 2), min(side, 10), *channels), groups=groups)

    def _get_convolved_shape(self) -> tuple[int, ...]:
        batch, side, _, outputs = self.shape
        side = (side + 2 * self.padding - self.window) // self.stride + 1
        return batch, side, side, outputs

    def _list_shapes(self) -> list[tuple[int, ...]]:
        if self.kind in ("attention", "causal"):
            return [self.shape] * 3
        if self.kind.startswith("conv"):
            batch, side, inputs, outputs = self.shape
            filters = (outputs, self.window, self.window, inputs // self.groups)
            last = (outputs,) if self.kind == "conv" else self._get_convolved_shape()
            return [(batch, side, side, inputs), filters, last]
        *stack, rows, terms, columns = self.shape
        first = (terms, rows) if self.kind == "matmul_transposed" else (rows, terms)
        shapes = [(*stack, *first), (*stack, terms, columns), (columns,)]
        return shapes if self.kind == "linear" else shapes[:2]


LAYERS = [
    Layer("matmul_1024", "matmul", (1024, 1024, 1024)),
    Layer("matmul_odd", "matmul", (1001, 777, 1203)),
    Layer("matmul_f64", "matmul", (1024, 1024, 1024), "float64"),
    Layer("matmul_64", "matmul", (64, 64, 64)),
    Layer("matmul_batched", "matmul", (96, 128, 64, 128), target=1.2),
    Layer("matmul_tiny_batched", "matmul", (100_000, 4, 4, 4), target=3),
    Layer("matmul_tall", "matmul", (200_000, 32, 10), target=1.3),
    Layer("matmul_deep", "matmul_transposed", (64, 50_176, 256), target=1.3),
    Layer("linear_gelu_128", "linear", (128, 768, 3072), target=1.3),
    Layer("linear_gelu_8", "linear", (8, 768, 3072)),
    Layer("linear_gelu_1", "linear", (1, 768, 3072)),
    Layer("conv_stem", "conv", (1, 224, 3, 64), window=7, stride=2, target=1.2),
    Layer("conv_3x3_56", "conv", (1, 56, 64, 64), window=3),
    Layer("conv_3x3_14", "conv", (8, 14, 256, 256), window=3),
    Layer("conv_3x3_7", "conv", (1, 7, 512, 512), window=3),
    Layer("conv_1x1_56", "conv", (1, 56, 256, 64)),
    Layer("conv_1x1_116", "conv", (1, 14, 116, 116), target=1.2),
    Layer("conv_depthwise", "conv", (1, 56, 144, 144), window=3, groups=144, target=1.2),
    Layer("conv_grouped", "conv", (1, 56, 128, 128), window=3, groups=32, target=1.5),
    Layer("conv_grad_3x3", "conv_grad", (16, 28, 128, 128), window=3),
    Layer("conv_grad_depthwise", "conv_grad", (16, 28, 116, 116), window=3, groups=116, target=1.5),
    Layer("attention_512", "attention", (1, 12, 512, 64), target=1.3),
    Layer("attention_causal_2048", "causal", (1, 12, 2048, 64), target=2),
]
