# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Trains a small convolutional network to read handwritten digits, and exports it for C.

The images are those that scikit-learn ships, of 8 by 8 pixels. A fifth of them are held out.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import tazza as tz

SIDE, WHITE, CLASSES = 8, 16, 10
EPOCHS, BATCH = 12, 32
LEARNING_RATE, MOMENTUM = 0.05, 0.9
LEAST_ACCURACY = 0.97


class Network(NamedTuple):
    first: Any
    first_bias: Any
    second: Any
    second_bias: Any
    dense: Any
    dense_bias: Any


class Samples(NamedTuple):
    images: NDArray[np.uint8]
    labels: NDArray[np.int64]


def initialize(generator: np.random.Generator) -> Network:
    """Each layer has a row of weights and a bias for each of its outputs."""
    arrays = []
    for shape in (16, 3, 3, 1), (32, 3, 3, 16), (CLASSES, 32 * (SIDE // 2) ** 2):
        deviation = np.sqrt(2 / np.prod(shape[1:]))
        arrays += [generator.normal(0, deviation, shape), np.zeros(shape[0])]
    return Network(*(array.astype(np.float32) for array in arrays))


def score(net: Network, images: Any) -> Any:
    x = images[..., None].astype(np.float32) / WHITE
    x = np.maximum(tz.conv(x, net.first, net.first_bias, padding=1, order="NHWC"), 0)
    x = np.maximum(tz.conv(x, net.second, net.second_bias, padding=1, order="NHWC"), 0)
    x = tz.max_pool(x, 2, order="NHWC")
    return x.reshape(x.shape[0], net.dense.shape[1]) @ net.dense.T + net.dense_bias


def measure_loss(net: Network, batch: Samples) -> Any:
    log_chances = tz.log_softmax(score(net, batch.images))
    return -np.take_along_axis(log_chances, batch.labels[:, None], 1).mean()


@tz.jit
def descend(net: Network, velocity: Network, batch: Samples, rate: float) -> Any:
    """One step with momentum. The loss, its gradient and the update compile together."""
    loss, gradient = tz.value_and_grad(measure_loss)(net, batch)
    velocity = Network(*(MOMENTUM * v + g for v, g in zip(velocity, gradient, strict=True)))
    return Network(*(p - rate * v for p, v in zip(net, velocity, strict=True))), velocity, loss


@tz.jit
def classify(net: Network, images: Any) -> Any:
    return score(net, images).argmax(1)


def count_right(net: Network, samples: Samples) -> int:
    return int((classify(net, samples.images) == samples.labels).sum())


def train(training: Samples, held_out: Samples, generator: np.random.Generator) -> Network:
    net = initialize(generator)
    velocity = Network(*map(np.zeros_like, net))
    steps = len(training.labels) // BATCH
    for epoch in range(EPOCHS):
        rate, total = LEARNING_RATE * (1 - epoch / EPOCHS), 0.0
        for picks in generator.permutation(len(training.labels))[: steps * BATCH].reshape(
            steps, -1
        ):
            batch = Samples(training.images[picks], training.labels[picks])
            net, velocity, loss = descend(net, velocity, batch, rate)
            total += loss
        right = f"{count_right(net, held_out)} of {len(held_out.labels)} right"
        print(f"epoch {epoch + 1:2}: loss {total / steps:.4f}, held out {right}", flush=True)
    return net


def split_digits(generator: np.random.Generator) -> tuple[Samples, Samples]:
    digits = load_digits()
    order, cut = generator.permutation(len(digits.target)), len(digits.target) // 5
    images, labels = digits.images[order].astype(np.uint8), digits.target[order]
    return Samples(images[cut:], labels[cut:]), Samples(images[:cut], labels[:cut])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default="build/digits", help="a folder")
    folder = parser.parse_args().output
    folder.mkdir(parents=True, exist_ok=True)

    generator = np.random.default_rng(0)
    training, held_out = split_digits(generator)
    net = train(training, held_out, generator)
    if count_right(net, held_out) < LEAST_ACCURACY * len(held_out.labels):
        print(f"The network reads under {LEAST_ACCURACY:.0%} of the digits", file=sys.stderr)
        return 1

    # Only the Spec becomes a parameter, so the weights go into the library.
    _, library = classify.export(folder / "digits", net, tz.Spec(("n", SIDE, SIDE), "uint8"))
    rows = np.column_stack([held_out.labels, held_out.images.reshape(-1, SIDE * SIDE)])
    np.savetxt(folder / "held_out.txt", rows, "%d")
    source = Path(__file__).with_name("main.c")
    print(
        f"Wrote {library}. To use it from C:\n"
        f"  cc -I{folder} {source} {library} -pthread -o {folder}/read\n"
        f"  {folder}/read < {folder}/held_out.txt"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
