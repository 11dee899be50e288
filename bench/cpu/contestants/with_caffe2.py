"""Caffe2, as PyTorch 1.10 shipped it. A net keeps its results' memory between runs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from caffe2.python import core, workspace

from bench.cpu.contestants import THREADS, Entry
from bench.kinds import EPSILON, MAX_DRAW, Workload

VERSION = torch.__version__

workspace.GlobalInit(["caffe2", f"--caffe2_omp_num_threads={THREADS}"])


class _Plan(NamedTuple):
    # The names of blobs, between spaces.
    inputs: str
    results: str
    timed: list[Any]
    # These run once, beforehand.
    untimed: tuple[Any, ...] = ()


def _op(name: str, inputs: str, outputs: str, **arguments: Any) -> Any:
    return core.CreateOperator(name, inputs.split(), outputs.split(), **arguments)


def _plan_one(name: str, inputs: str, results: str, **arguments: Any) -> _Plan:
    return _Plan(inputs, results, [_op(name, inputs, results, **arguments)])


def _plan_quantized(w: Workload) -> _Plan:
    engine = {"engine": "DNNLOWP"}
    shuffle = _op("ChannelShuffle", "q", "mixed", order=w.order, group=w.groups, kernel=1, **engine)
    if w.kind == "requantize":
        quantize = _op("Quantize", "x", "q", **engine)
        return _Plan("x", "y", [quantize, shuffle, _op("Dequantize", "mixed", "y", **engine)])
    # Bytes cannot be fed as a quantized blob.
    widen = _op("Cast", "x", "wide", to=core.DataType.FLOAT)
    quantize = _op("Quantize", "wide", "q", Y_scale=1.0, Y_zero_point=0, **engine)
    return _Plan("x", "mixed", [shuffle], (widen, quantize))


def _plan_training(w: Workload) -> _Plan:
    groups, mode = {"group": w.groups, "kernel": 1}, {"is_test": 0, "epsilon": EPSILON}
    running = tuple(_op("ConstantFill", "scale", name, value=1.0) for name in ("mean", "var"))
    timed = [
        _op("SpatialBN", "x scale bias mean var", "h mean var centre inv_std", **mode),
        _op("Sum", "h residual", "h"),
        _op("Relu", "h", "h"),
        _op("ChannelShuffle", "h", "y", **groups),
        _op("ChannelShuffleGradient", "dy", "dh", **groups),
        _op("ReluGradient", "h dh", "dh"),
        _op("SpatialBNGradient", "x scale dh centre inv_std", "dx dscale dbias", **mode),
    ]
    return _Plan("x residual scale bias dy", "y dx dh dscale dbias", timed, running)


def _plan(w: Workload) -> _Plan | None:
    if w.kind in ("shuffle", "requantize"):
        return _plan_quantized(w)
    if w.kind == "bn_block":
        return _plan_training(w)
    uniform = "Float16UniformFill" if w.dtype == "float16" else "UniformFill"
    summed = [] if w.axis is None else np.ravel(w.axis).tolist()
    return {
        "affine": _plan_one("AffineChannel", "x scale bias", "y", order=w.order),
        "affine_grad": _plan_one(
            "AffineChannelGradient", "dy x scale", "dx ds db", order=w.order, is_learnable=True
        ),
        "backprop_stats": _plan_one("ChannelBackpropStats", "x mean inv_std dy", "ds db"),
        "integral": _plan_one("IntegralImage", "x", "y"),
        "integral_grad": _Plan(
            "dy",
            "dx",
            [_op("IntegralImageGradient", "x dy", "dx")],
            (_op("ConstantFill", "", "x", shape=w.shape),),
        ),
        "uniform": _plan_one(uniform, "", "y", shape=w.shape),
        "gaussian": _plan_one("GaussianFill", "", "y", shape=w.shape),
        "uniform_int": _plan_one(
            "UniformIntFill", "", "y", shape=w.shape, min=-MAX_DRAW, max=MAX_DRAW
        ),
        "lengths": _plan_one("LengthsRangeFill", "lengths", "y"),
        "softmax": _plan_one("Softmax", "x", "y"),
        "gelu": _plan_one("Gelu", "x", "y", fast_gelu=w.is_approximate),
        "sum": _plan_one("ReduceSum", "x", "y", axes=summed or [0], keepdims=False),
        "transpose": _plan_one("Transpose", "x", "y", axes=w.permutation or [0]),
    }.get(w.kind)


def enter(who: str, w: Workload, inputs: list[Any]) -> Entry | None:
    workspace.ResetWorkspace()
    if (plan := _plan(w)) is None:
        return None
    for name, array in zip(plan.inputs.split(), inputs):
        workspace.FeedBlob(name, array)
    workspace.RunOperatorsOnce(plan.untimed)
    net = core.Net(w.kind)
    net.Proto().op.extend(plan.timed)
    workspace.CreateNet(net)
    net_name, results = net.Name(), plan.results.split()

    def fetch(_: Any) -> Any:
        if w.kind == "shuffle":
            return workspace.FetchInt8Blob(results[0]).data
        return workspace.FetchBlobs(results)

    return Entry([lambda: workspace.RunNet(net_name)], fetch)
