"""OpenVINO. Install it with `--no-deps`, or it brings a package that reports usage."""

from typing import Any

import openvino

from bench.cpu.contestants import THREADS, Entry
from bench.layers.contestants import onnx_models
from bench.layers.workloads import Layer

VERSION = openvino.__version__

# Left alone, it computes in bfloat16 where the CPU can.
_OPTIONS = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
_CORE = openvino.Core()


def enter(who: str, w: Layer, inputs: list[Any]) -> Entry | None:
    # It would compute float64 in float32.
    if w.dtype != "float32" or (model := onnx_models.build(w, inputs)) is None:
        return None
    request = _CORE.compile_model(
        _CORE.read_model(model.data), "CPU", _OPTIONS
    ).create_infer_request()
    return Entry([lambda: request.infer(model.feeds, share_inputs=True, share_outputs=True)[0]])
