"""Tazza, called as users call it: on NumPy arrays, allocating its results."""

import functools
from collections.abc import Callable
from typing import Any

import tazza as tz
from bench.cpu.contestants import Entry
from bench.layers.workloads import Layer

VERSION = tz.__version__

# The inputs whose first axis is the batch, if that is not just the first input.
_BATCHED = {"conv_grad": (0, 2), "attention": (0, 1, 2), "causal": (0, 1, 2)}


def _define(w: Layer) -> Callable[..., Any]:
    conv = functools.partial(
        tz.conv, stride=w.stride, padding=w.padding, groups=w.groups, order="NHWC"
    )
    formulas: dict[str, Callable[..., Any]] = {
        "matmul": lambda a, b: a @ b,
        "matmul_transposed": lambda a, b: a.T @ b,
        "linear": lambda x, weights, bias: tz.gelu(x @ weights + bias),
        "conv": lambda x, filters, bias: tz.relu(conv(x, filters, bias)),
        "conv_grad": lambda x, filters, dy: tz.vjp(conv, x, filters)[1](dy),
        "attention": lambda q, k, v: tz.attention(q, k, v),
        "causal": lambda q, k, v: tz.attention(q, k, v, causal=True),
    }
    return formulas[w.kind]


def enter(who: str, w: Layer, inputs: list[Any]) -> Entry:
    count, formula = 1 if w.has_weights else len(inputs), _define(w)
    arguments, weights = inputs[:count], [*map(tz.constant, inputs[count:])]

    @tz.jit
    def layer(*arrays: Any) -> Any:
        return formula(*arrays, *weights)

    if who == "tazza":
        return Entry([lambda: layer(*arguments)])
    is_shared = w.kind == "matmul_transposed" or (w.kind == "matmul" and len(w.shape) > 3)
    batched = (0, 1) if is_shared else _BATCHED.get(w.kind, (0,))
    specs = [
        tz.Spec(("batch", *x.shape[1:]) if i in batched else x.shape, x.dtype)
        for i, x in enumerate(arguments)
    ]
    # `jit` would compile a batch of 1 in.
    function = tz.parse(layer.lower(*specs).text()).layer
    return Entry([lambda: function(*arguments)])
