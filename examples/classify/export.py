# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Exports an ImageNet classifier as a C library, together with the work before and after it.

Without a model, it takes timm's ResNet-18 from Hugging Face, which needs the packages timm and
onnxscript. The folder also gets labels.txt and a photograph to try.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from PIL import Image

import tazza as tz
import tazza.onnx

SIDE, TOP = 224, 5
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255


def fetch_resnet() -> tuple[tazza.onnx.Network, list[str]]:
    import timm.data
    import torch

    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "resnet18.onnx")
        torch.onnx.export(model, (torch.zeros(1, 3, SIDE, SIDE),), path, verbose=False)
        net = tazza.onnx.load(path)
    return net, [*map(timm.data.ImageNetInfo().index_to_description, range(1000))]


def export(net: tazza.onnx.Network, labels: list[str], folder: Path) -> None:
    @tz.jit
    def classify(square: Any) -> Any:
        small = tz.resize(square[None].astype(np.float32), SIDE, antialias=True, order="NHWC")
        logits = net(((small - MEAN) / SPREAD).transpose(0, 3, 1, 2))
        return tz.top_k(tz.softmax(logits.ravel(), 0), TOP)

    classify.export(folder / "net", tz.Spec(("side", "side", 3), "uint8"))
    (folder / "labels.txt").write_text("".join(f"{label}\n" for label in labels), "utf-8")
    Image.fromarray(skimage.data.chelsea()).save(folder / "cat.ppm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", nargs="?", type=Path, help="takes 224x224 pixels, and gives logits"
    )
    parser.add_argument("--labels", type=Path, help="that model's classes, one on each line")
    parser.add_argument(
        "--output", type=Path, default="build/classify", help="default: %(default)s"
    )
    options = parser.parse_args()
    try:
        net, labels = (tazza.onnx.load(options.model), []) if options.model else fetch_resnet()
        if options.labels:
            labels = options.labels.read_text("utf-8-sig").splitlines()
        export(net, labels, options.output)
    except (ImportError, OSError, UnicodeError, tz.Error) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
