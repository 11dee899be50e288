"""Compares results that have been through quantization."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tazza.caffe2._values import Array


def check_quantized_results_close(
    outputs: Sequence[Sequence[Any]],
    ref: Array | None = None,
    symmetric: bool = False,
    atol_scale: float = 0.53,
) -> None:
    """Each output starts with an array, which must be near the first output's.

    The tolerance is `atol_scale` steps of a quantization that covers `ref`, or else that array.
    """
    expected = outputs[0][0]
    covered = expected if ref is None else ref
    low, high = np.min(covered, initial=0), np.max(covered, initial=0)
    step = (2 * max(-low, high) if symmetric else high - low) / 255
    for actual, *_ in outputs[1:]:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=atol_scale * step)
