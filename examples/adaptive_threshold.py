# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Turns a photograph into ink on paper, whatever its lighting.

Each colour channel is normalized, the channels are averaged, and a pixel becomes ink where it is
darker than the window around it. An integral image gives every window's mean from four lookups.
"""

from __future__ import annotations

import argparse
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from numpy.typing import NDArray
from PIL import Image

import tazza as tz

RADIUS = 12
WINDOW = 2 * RADIUS + 1
# How much darker than its surroundings ink is, in standard deviations.
CONTRAST = 0.1


def window_means(table: Any) -> Any:
    """The mean of every whole window, from an integral image."""
    w = WINDOW
    return (table[w:, w:] - table[:-w, w:] - table[w:, :-w] + table[:-w, :-w]) / w**2


@tz.jit
def threshold(photo: Any) -> Any:
    x = photo.astype(np.float32)
    mean = x.mean(axis=(0, 1))
    scale = 1 / np.sqrt(((x - mean) ** 2).mean(axis=(0, 1)) + 1e-5)
    gray = tz.affine_channel(x, scale, -mean * scale, order="NHWC").mean(axis=2)
    # A window is a small difference of large sums, which float32 would blur.
    background = window_means(tz.integral_image(gray, dtype="float64"))
    is_paper = gray[RADIUS:-RADIUS, RADIUS:-RADIUS] > background - CONTRAST
    return is_paper.astype(np.uint8) * 255


def margin_in_numpy(photo: NDArray[np.uint8], dtype: type[np.floating[Any]]) -> Any:
    """How far each pixel is above its threshold."""
    x = photo.astype(dtype)
    mean = x.mean(axis=(0, 1))
    scale = 1 / np.sqrt(((x - mean) ** 2).mean(axis=(0, 1)) + 1e-5)
    gray = (x * scale - mean * scale).mean(axis=2)
    table = np.pad(gray.cumsum(0, dtype=np.float64).cumsum(1), ((1, 0), (1, 0)))
    return gray[RADIUS:-RADIUS, RADIUS:-RADIUS] - (window_means(table) - CONTRAST)


def threshold_in_numpy(photo: NDArray[np.uint8]) -> Any:
    return (margin_in_numpy(photo, np.float32) > 0).astype(np.uint8) * 255


def median_ms(call: Callable[[], object]) -> float:
    return 1e3 * float(np.median(timeit.repeat(call, number=1, repeat=21)))


def read_photo(path: Path | None) -> NDArray[np.uint8]:
    if path is None:
        return np.asarray(skimage.data.coffee())  # By Rachel Michetti, CC0.
    try:
        with Image.open(path) as image:
            photo = np.asarray(image.convert("RGB"))
    except OSError as error:
        sys.exit(f"cannot read {path}: {error}")
    if min(photo.shape[:2]) < WINDOW:
        sys.exit(f"{path} is smaller than the window of {WINDOW} x {WINDOW} pixels")
    return photo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, help="default: a cup of coffee")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/threshold.png"))
    arguments = parser.parse_args()
    photo = read_photo(arguments.photo)

    start = time.perf_counter()
    result = threshold(photo)
    first_call_ms = 1e3 * (time.perf_counter() - start)

    # Only a pixel within rounding error of its threshold may fall on the other side.
    margin = margin_in_numpy(photo, np.float64)
    differs = result != (margin > 0) * 255
    if (np.abs(margin[differs]) > 1e-5).any():
        sys.exit(f"{differs.sum()} pixels differ from NumPy's")

    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(result).save(arguments.output)

    tazza_ms = median_ms(lambda: threshold(photo))
    numpy_ms = median_ms(lambda: threshold_in_numpy(photo))
    print(f"photograph  {photo.shape[1]} x {photo.shape[0]}")
    print(f"check       {result.size - differs.sum()} of {result.size} pixels as NumPy in float64")
    print(f"compile     {first_call_ms - tazza_ms:.0f} ms")
    print(f"Tazza       {tazza_ms:.2f} ms on {tz.get_num_threads()} threads")
    print(f"NumPy       {numpy_ms:.2f} ms, {numpy_ms / tazza_ms:.1f} times as long")
    print(f"wrote       {arguments.output}")


if __name__ == "__main__":
    main()
