"""ONNX Runtime. Its worker's environment turns the reports of usage off."""

from typing import Any

import onnxruntime

from bench.cpu.contestants import THREADS, Entry
from bench.layers.contestants import onnx_models
from bench.layers.workloads import Layer

VERSION = onnxruntime.__version__


def enter(who: str, w: Layer, inputs: list[Any]) -> Entry | None:
    if (model := onnx_models.build(w, inputs)) is None:
        return None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model.data, options, ["CPUExecutionProvider"])
    return Entry([lambda: session.run(None, model.feeds)])
