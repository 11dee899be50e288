"""The process in which one contestant opens one network, and is timed."""

import itertools
import os
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.cpu.contestants import THREADS
from bench.processes import serve

_TURN_SECONDS, _LEAST_CALLS = 0.4, 4


def _open_in_tazza(path: str, feeds: dict[str, Any]) -> Callable[[], Any]:
    import tazza.onnx

    session = tazza.onnx.InferenceSession(path)
    return lambda: session.run(None, feeds)


def _open_in_ort(path: str, feeds: dict[str, Any]) -> Callable[[], Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options)
    return lambda: session.run(None, feeds)


def _open_in_openvino(path: str, feeds: dict[str, Any]) -> Callable[[], Any]:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    # It is fastest with static sizes, and left alone computes in bfloat16 where the CPU can.
    model.reshape({name: [*x.shape] for name, x in feeds.items()})
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
    request = core.compile_model(model, "CPU", options).create_infer_request()
    return lambda: [*request.infer(feeds, share_inputs=True, share_outputs=True).values()]


class Runner:
    """Each public method is a request."""

    def start(self) -> str:
        return ""

    def open(self, who: str, path: str, feeds: dict[str, Any]) -> tuple[Any, float, float]:
        """The results, the seconds to them with the library's import, and the peak MiB."""
        openers = {"tazza": _open_in_tazza, "ort": _open_in_ort, "openvino": _open_in_openvino}
        start = time.perf_counter()
        self._call = openers[who](path, feeds)
        results = self._call()
        seconds = time.perf_counter() - start
        (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        return results, seconds, int(peak) / 1024

    def time(self) -> float:
        """The median of a turn's calls, in milliseconds. The first only warms the caches."""
        marks = [time.perf_counter()]
        while len(marks) <= _LEAST_CALLS or marks[-1] < marks[0] + _TURN_SECONDS:
            self._call()
            marks.append(time.perf_counter())
        return 1e3 * statistics.median(b - a for a, b in itertools.pairwise(marks[1:]))


if __name__ == "__main__":
    serve(Runner())
