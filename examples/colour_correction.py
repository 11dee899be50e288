# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Learns the correction that takes a colour cast out of a photograph.

A copy of the photograph is given a cast and some noise. Gradient descent then finds the scale and
the bias of each channel that bring it closest to the original.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import skimage.data
from matplotlib.figure import Figure
from numpy.typing import NDArray

import tazza as tz

STEPS = 200
LEARNING_RATE = 0.8
MOMENTUM = 0.8
NOISE = 0.005
TOLERANCE = 0.005


class Correction(NamedTuple):
    scale: NDArray[np.float32]
    bias: NDArray[np.float32]


# What undoes the cast, and so what the descent should find.
TRUTH = Correction(np.array([1.4, 1.1, 0.8], "float32"), np.array([-0.3, -0.05, -0.1], "float32"))


def correct(image: Any, correction: Correction) -> Any:
    return tz.affine_channel(image, correction.scale, correction.bias, order="NHWC")


def measure_loss(correction: Correction, tinted: Any, original: Any) -> Any:
    return ((correct(tinted, correction) - original) ** 2).mean()


@tz.jit
def descend(correction: Correction, velocity: Correction, tinted: Any, original: Any) -> Any:
    """One step with momentum. The loss, its gradient and the update compile together."""
    loss, gradient = tz.value_and_grad(measure_loss)(correction, tinted, original)
    velocity = Correction(*(MOMENTUM * v + g for v, g in zip(velocity, gradient, strict=True)))
    moved = (p - LEARNING_RATE * v for p, v in zip(correction, velocity, strict=True))
    return Correction(*moved), velocity, loss


def fit(
    tinted: NDArray[np.float32], original: NDArray[np.float32]
) -> tuple[Correction, list[float]]:
    zeros = np.zeros(3, np.float32)
    correction, velocity = Correction(zeros + 1, zeros), Correction(zeros, zeros)
    losses = []
    for _ in range(STEPS):
        correction, velocity, loss = descend(correction, velocity, tinted, original)
        losses.append(float(loss))
    return correction, losses


def plot(losses: list[float], images: dict[str, NDArray[np.float32]], path: Path) -> None:
    figure = Figure(figsize=(12, 3), layout="constrained")
    *panels, curve = figure.subplots(1, len(images) + 1, squeeze=False)[0]
    for panel, (title, image) in zip(panels, images.items(), strict=True):
        panel.imshow(image.clip(0, 1))
        panel.set_title(title)
        panel.set_axis_off()
    curve.semilogy(losses)
    curve.set(title="Loss", xlabel="step", ylabel="mean squared error")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("build/colour_correction.png"))
    output = parser.parse_args().output

    original = skimage.data.coffee().astype(np.float32) / 255  # By Rachel Michetti, CC0.
    noise = tz.gaussian_fill(original.shape, std=NOISE, seed=0)
    tinted = (original - TRUTH.bias) / TRUTH.scale + noise

    correction, losses = fit(tinted, original)
    plot(losses, {"With a cast": tinted, "Corrected": correct(tinted, correction)}, output)

    with np.printoptions(precision=3, floatmode="fixed", suppress=True):
        print(f"scale  {correction.scale}, truly {TRUTH.scale}")
        print(f"bias   {correction.bias}, truly {TRUTH.bias}")
    print(f"loss   {losses[0]:.1e} to {losses[-1]:.1e} in {STEPS} steps")
    print(f"wrote  {output}")
    if not np.allclose(correction, TRUTH, rtol=0, atol=TOLERANCE):
        sys.exit(f"the correction is not within {TOLERANCE} of the true one")


if __name__ == "__main__":
    main()
