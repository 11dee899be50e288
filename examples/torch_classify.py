# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Names what is in photographs, with a pretrained ResNet-18 that is compiled by Tazza.

It needs timm, which downloads the model's 47 MB from Hugging Face the first time. It fails unless
each photograph's five likeliest classes are those that eager PyTorch gives, in the same order.
"""

import argparse
import sys
from pathlib import Path

import skimage.data
import timm.data
import torch
from PIL import Image, ImageOps

import tazza.torch

MODEL = "hf-hub:timm/resnet18.a1_in1k"
SAMPLES = ("chelsea", "coffee", "astronaut", "rocket")
TOP = 5


def read_photographs(paths: list[Path]) -> dict[str, Image.Image]:
    if not paths:
        return {name: Image.fromarray(getattr(skimage.data, name)()) for name in SAMPLES}
    photographs = {}
    for path in paths:
        try:
            with Image.open(path) as image:
                photographs[str(path)] = ImageOps.exif_transpose(image).convert("RGB")
        except OSError as error:
            sys.exit(f"cannot read {path}: {error.strerror or error}")
    return photographs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: four of scikit-image's")
    photographs = read_photographs(parser.parse_args().files)

    model = timm.create_model(MODEL, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    batch = torch.stack([transform(image) for image in photographs.values()])
    with torch.no_grad():
        logits = torch.compile(model, backend="tazza")(batch)
        expected = model(batch)

    labels = timm.data.ImageNetInfo()
    chances, classes = logits.softmax(1).topk(TOP)
    for row, name in enumerate(photographs):
        print(name)
        for chance, index in zip(chances[row].tolist(), classes[row].tolist(), strict=True):
            print(f"  {chance:6.1%}  {labels.index_to_description(index)}")

    print(f"\n{tazza.torch.report()}\n")
    print(f"The logits are within {(logits - expected).abs().max():.1e} of eager PyTorch's.")
    is_same = torch.equal(classes, expected.topk(TOP).indices)
    print(f"The top {TOP} {'equal' if is_same else 'DIFFER from'} eager PyTorch's.")
    return int(not is_same)


if __name__ == "__main__":
    sys.exit(main())
