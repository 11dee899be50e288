"""OpenCV, writing into arrays that are allocated beforehand."""

from typing import Any

import cv2
import numpy as np

from bench.cpu.contestants import THREADS, Entry
from bench.formulas import Function
from bench.kinds import FILLS, MAX_DRAW, Workload

VERSION = cv2.__version__

_MOST_CHANNELS = 4


def _enter_each(function: Function, images: Any, outputs: Any, shape: tuple[int, ...]) -> Entry:
    """Calls `function(image, output)` along the first axis."""
    pairs = list(zip(images, outputs, strict=True))
    return Entry([lambda: [function(*pair) for pair in pairs]], lambda _: outputs.reshape(shape))


def _enter_fill(w: Workload) -> Entry:
    out = np.empty(w.shape, w.dtype)
    fill = cv2.randn if w.kind == "gaussian" else cv2.randu
    parameters = (-MAX_DRAW, MAX_DRAW + 1) if w.kind == "uniform_int" else (0, 1)
    return Entry([lambda: fill(out, *parameters)])


def _enter_sum(w: Workload, x: Any) -> Entry | None:
    if w.axis == 0:
        return Entry([lambda: cv2.reduce(x, 0, cv2.REDUCE_SUM)], np.ravel)
    if w.axis is None:
        row = x.reshape(1, -1)
        return Entry([lambda: cv2.sumElems(row)], lambda sums: np.float32(sums[0]))
    if (channels := w.shape[-1]) > _MOST_CHANNELS:
        return None
    image = x.reshape(-1, *w.shape[-2:])
    return Entry([lambda: cv2.sumElems(image)], lambda sums: np.float32(sums[:channels]))


def enter(who: str, w: Workload, inputs: list[Any]) -> Entry | None:
    cv2.setNumThreads(THREADS)
    if w.kind in FILLS:
        return None if w.dtype == "float16" else _enter_fill(w)
    x = inputs[0]
    if w.kind == "sum":
        return _enter_sum(w, x)
    if w.kind == "integral":
        planes, sides = x.reshape(-1, *w.shape[2:]), [side + 1 for side in w.shape[2:]]
        return _enter_each(
            lambda plane, out: cv2.integral(plane, out, cv2.CV_32F),
            planes,
            np.empty((len(planes), *sides), x.dtype),
            (*w.shape[:2], *sides),
        )
    if w.kind == "transpose":
        matrices = x[None] if x.ndim == 2 else x.reshape(*w.shape[:2], -1)
        outputs = np.empty(matrices.swapaxes(1, 2).shape, x.dtype)
        return _enter_each(cv2.transpose, matrices, outputs, x.transpose(w.permutation).shape)
    if w.kind == "affine" and w.order == "NHWC" and w.shape[-1] <= _MOST_CHANNELS:
        matrix = np.column_stack([np.diag(inputs[1]), inputs[2]])
        return _enter_each(
            lambda image, out: cv2.transform(image, matrix, out), x, np.empty_like(x), w.shape
        )
    return None
