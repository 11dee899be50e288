"""The networks that are raced, and their files."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

_IMAGE = 3, 224, 224


def _export(model: Any, example: Any, open_axes: dict[int, str], path: Path) -> None:
    import torch

    # The data's file is named in the model's, so the folder is what is renamed once it is whole.
    draft = path.parent.with_suffix(".draft")
    draft.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model.eval(), (example,), draft / path.name, dynamic_shapes=[open_axes], verbose=False
    )
    draft.rename(path.parent)


def _from_torchvision(name: str, folder: Path) -> Path:
    if not (path := folder / name / "model.onnx").exists():
        import torch
        import torchvision

        torch.manual_seed(0)
        model = torchvision.models.get_model(name)
        # With statistics of their own, random weights keep the activations in range.
        torch.optim.swa_utils.update_bn([torch.randn(4, *_IMAGE)], model)
        _export(model, torch.zeros(2, *_IMAGE), {0: "batch"}, path)
    return path


def _from_transformers(repository: str, folder: Path) -> Path:
    if not (path := folder / repository.replace("/", "-") / "model.onnx").exists():
        import torch
        import transformers

        model = transformers.AutoModel.from_pretrained(repository, use_cache=False)
        is_speech = model.config.is_encoder_decoder
        model = model.get_encoder() if is_speech else model
        model.register_forward_hook(lambda module, inputs, outputs: outputs.last_hidden_state)
        if is_speech:
            _export(model, torch.zeros(2, 80, 3000), {0: "batch"}, path)
        else:
            _export(model, torch.ones(2, 9, dtype=torch.int64), {0: "batch", 1: "tokens"}, path)
    return path


def _quantize(name: str, folder: Path) -> Path:
    """As ONNX Runtime does statically: QDQ nodes, unsigned activations, a scale for each filter."""
    if not (path := folder / f"{name}_int8.onnx").exists():
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import numpy as np
        import onnx
        from onnxruntime import quantization

        original, draft = _from_torchvision(name, folder), path.with_name(f"draft_{path.name}")
        (declared,) = onnx.load(original, load_external_data=False).graph.input
        images = np.random.default_rng(1).standard_normal((8, 1, *_IMAGE), np.float32)
        feeds = ({declared.name: x} for x in images)
        samples = SimpleNamespace(get_next=lambda: next(feeds, None))
        options = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(original, draft, samples, **options)
        draft.rename(path)
    return path


def _fetch_minilm(file: str, folder: Path) -> Path:
    import huggingface_hub

    return Path(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx"))


class Net(NamedTuple):
    name: str
    # Takes a folder in which to keep what it makes.
    find_file: Callable[[Path], Path]
    # Of every input.
    shape: tuple[int, ...]
    # The speed-up wanted over the faster peer.
    target: float = 1.0
    # For the norm of the error, as a share of the result's. A step that is rounded the other way
    # grows through the layers of a quantized network.
    tolerance: float = 1e-4


NETS = [
    Net("shufflenet_v2", partial(_from_torchvision, "shufflenet_v2_x1_0"), (1, *_IMAGE), 1.8),
    Net("mobilenet_v2", partial(_from_torchvision, "mobilenet_v2"), (1, *_IMAGE), 1.5),
    Net("resnet18", partial(_from_torchvision, "resnet18"), (1, *_IMAGE), 1.1),
    Net("resnet18_batch16", partial(_from_torchvision, "resnet18"), (16, *_IMAGE), 1.1),
    Net("resnet50", partial(_from_torchvision, "resnet50"), (1, *_IMAGE), 1.1),
    Net("minilm_16", partial(_fetch_minilm, "model"), (1, 16), 1.3),
    Net("minilm_8x128", partial(_fetch_minilm, "model"), (8, 128), 1.1),
    Net("distilgpt2_64", partial(_from_transformers, "distilbert/distilgpt2"), (1, 64), 1.2),
    Net("whisper_encoder", partial(_from_transformers, "openai/whisper-tiny"), (1, 80, 3000)),
    Net("resnet18_int8", partial(_quantize, "resnet18"), (1, *_IMAGE), tolerance=0.1),
    Net("minilm_int8", partial(_fetch_minilm, "model_quantized"), (1, 128), tolerance=0.2),
]
