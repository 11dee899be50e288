"""PyTorch's eager kernels, and oneDNN's fused ones on packed weights, which Inductor would call."""

from typing import Any

import torch
from torch.nn import functional

from bench.cpu.check import as_list
from bench.cpu.contestants import Call, Entry
from bench.cpu.contestants.with_torch import copy_in
from bench.layers.workloads import Layer

VERSION = torch.__version__

_ONEDNN = torch.ops.mkldnn if torch.backends.mkldnn.is_available() else None  # type: ignore[no-untyped-call]


def _list_linear_calls(x: Any, weights: Any, bias: Any) -> list[Call]:
    calls: list[Call] = [lambda: functional.gelu(torch.addmm(bias, x, weights))]
    if onednn := _ONEDNN:
        packed = onednn._reorder_linear_weight(weights.T.contiguous(), len(x))
        calls.append(lambda: onednn._linear_pointwise(x, packed, bias, "gelu", [], "none"))
    return calls


def _list_convolution_calls(w: Layer, x: Any, filters: Any, last: Any) -> list[Call]:
    stride, padding, dilation = [w.stride] * 2, [w.padding] * 2, [1, 1]
    if w.kind == "conv_grad":
        options = None, stride, padding, dilation, False, [0, 0], w.groups, [True, True, False]
        return [lambda: torch.ops.aten.convolution_backward(last, x, filters, *options)[:2]]
    calls: list[Call] = [
        lambda: torch.conv2d(x, filters, last, stride, padding, 1, w.groups).relu_()
    ]
    if onednn := _ONEDNN:
        geometry = padding, stride, dilation, w.groups
        packed = onednn._reorder_convolution_weight(filters, *geometry, x.shape)
        calls.append(
            lambda: onednn._convolution_pointwise(x, packed, last, *geometry, "relu", [], "")
        )
    return calls


def enter(who: str, w: Layer, inputs: list[Any]) -> Entry:
    tensors = copy_in(inputs)
    if w.kind.startswith("conv"):
        views = [x.movedim(-1, 1) if x.ndim > 1 else x for x in tensors]
        calls = _list_convolution_calls(w, *views)
        return Entry(calls, lambda results: [y.movedim(1, -1).numpy() for y in as_list(results)])
    if w.kind == "linear":
        return Entry(_list_linear_calls(*tensors))
    if w.kind.startswith("matmul"):
        a, b = tensors[0].T if w.kind == "matmul_transposed" else tensors[0], tensors[1]
        return Entry([lambda: a @ b])
    q, k, v = tensors
    is_causal = w.kind == "causal"
    return Entry([lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)])
