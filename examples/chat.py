# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Streams a language model's answer to a prompt. The model is NumPy code that Tazza compiles.

It needs the packages huggingface_hub, tokenizers and ml_dtypes. The default model takes 270 MB,
and is downloaded the first time.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import tazza as tz

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WIDTHS, BLOCK = ("float32", "bfloat16", "int8", "int4"), 32
TEMPLATE = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)
# Settings of Llama's that this code does not implement, with the values that it assumes.
ASSUMED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "rope_scaling": None,
    "rope_type": "default",
    "attention_bias": False,
    "mlp_bias": False,
}


def find(model: str, name: str) -> Path:
    return Path(model, name) if Path(model).is_dir() else Path(hf_hub_download(model, name))


def read_safetensors(path: Path) -> Iterator[tuple[str, Any]]:
    """The file holds the length of a header, that header in JSON, and then the arrays."""
    dtypes = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
    with path.open("rb") as file:
        if not 0 < (length := int.from_bytes(file.read(8), "little")) < path.stat().st_size:
            raise ValueError(f"{path} is cut short, or is not in the safetensors format")
        for name, entry in json.loads(file.read(length)).items():
            if name != "__metadata__":
                start, end = entry["data_offsets"]
                file.seek(8 + length + start)
                if len(data := file.read(end - start)) != end - start:
                    raise ValueError(f"{path} is cut short")
                yield name, np.frombuffer(data, dtypes[entry["dtype"]]).reshape(entry["shape"])


@tz.jit(static_argnames="width")
def narrow(w: Any, width: str) -> tuple[Any, ...]:
    """The arrays that store a matrix of shape (outputs, inputs)."""
    w = w.astype(np.float32)
    if width == "int8":
        scales = abs(w).max(axis=1, keepdims=True) / 127
        return np.rint(w / np.where(scales == 0, 1, scales)).astype(np.int8), scales
    if width == "int4":
        blocks = w.reshape(w.shape[0], -1, BLOCK)
        low, high = blocks.min(axis=2, keepdims=True), blocks.max(axis=2, keepdims=True)
        # The largest magnitude becomes -8, the level that has no opposite.
        scales = (np.where(high > -low, high, low) / -8).astype(np.float16)
        levels = np.clip(np.rint(blocks / np.where(scales == 0, 1, scales)) + 8, 0, 15)
        nibbles = levels.astype(np.uint8)
        return nibbles[..., ::2] | nibbles[..., 1::2] << 4, scales
    return (w.astype(width),)


def widen(values: Any, scales: Any = None) -> Any:
    """Undoes `narrow`. Ahead of a product, this is done in registers."""
    if values.dtype == np.uint8:
        values = np.stack([values & 15, values >> 4], axis=-1).reshape(*scales.shape[:2], BLOCK)
        return ((values.astype(np.float32) - 8) * scales).reshape(values.shape[0], -1)
    return values.astype(np.float32) if scales is None else values.astype(np.float32) * scales


class Llama:
    def __init__(self, model: str = MODEL, width: str = "float32", length: int = 2048) -> None:
        self.config = config = json.loads(find(model, "config.json").read_bytes())
        # Version 5 of transformers saves these apart.
        config |= config.get("rope_parameters") or {}
        for key, assumed in ASSUMED.items():
            if config.get(key, assumed) != assumed:
                raise ValueError(f"{model} has {key} = {config[key]}, and this needs {assumed}")
        self.weights = {}
        for name, w in read_safetensors(find(model, "model.safetensors")):
            # The scores of tokens suffer most from 4 bits.
            kept = "int8" if width == "int4" and "layers" not in name else width
            parts = narrow(w, kept) if w.ndim == 2 else [w.astype(np.float32)]
            name = name.removeprefix("model.").removesuffix(".weight")
            self.weights[name] = [tz.constant(part) for part in parts]
        self.weights.setdefault("lm_head", self.weights["embed_tokens"])

        self.size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
        rates = config["rope_theta"] ** -np.linspace(0, 1, self.size // 2, endpoint=False)
        self.rates, self.length = tz.constant(rates.astype(np.float32)), length
        shape = 2, config["num_key_value_heads"], length, self.size
        self.cache = [np.zeros(shape, np.float32) for _ in range(config["num_hidden_layers"])]
        # A size of 1 is always compiled in, so a step gets code of its own.
        self.predict = tz.jit(self._predict, dynamic=True)

    def project(self, x: Any, name: str) -> Any:
        # Without `asarray`, NumPy itself would widen the matrix, once and in memory.
        return x @ widen(*map(tz.asarray, self.weights[name])).T

    def normalize(self, x: Any, name: str) -> Any:
        squares = (x * x).mean(axis=-1, keepdims=True)
        return x / np.sqrt(squares + self.config["rms_norm_eps"]) * self.weights[name][0]

    def rotate(self, x: Any, start: int) -> Any:
        angles = (start + tz.arange(x.shape[1])[:, None]).astype(np.float32) * self.rates
        (a, b), cos, sin = np.split(x, 2, axis=-1), np.cos(angles), np.sin(angles)
        return np.concatenate([a * cos - b * sin, b * cos + a * sin], axis=-1)

    def attend(self, x: Any, name: str, start: int, keys: Any, values: Any) -> Any:
        count, end = x.shape[0], start + x.shape[0]
        q, k, v = (
            self.project(x, f"{name}.{part}_proj").reshape(count, -1, self.size).swapaxes(0, 1)
            for part in "qkv"
        )
        keys[:, start:end], values[:, start:end] = self.rotate(k, start), v
        is_seen = tz.arange(end) <= start + tz.arange(count)[:, None]
        mixed = tz.attention(self.rotate(q, start), keys[:, :end], values[:, :end], mask=is_seen)
        return self.project(mixed.swapaxes(0, 1).reshape(count, -1), f"{name}.o_proj")

    def read(self, tokens: Any, start: int, cache: list[Any]) -> Any:
        """A state for each token. The cache has `start` tokens, and these join them."""
        x = widen(*(tz.take(part, tokens, axis=0) for part in self.weights["embed_tokens"]))
        for index, (keys, values) in enumerate(cache):
            name = f"layers.{index}"
            y = self.normalize(x, f"{name}.input_layernorm")
            x = x + self.attend(y, f"{name}.self_attn", start, keys, values)
            y = self.normalize(x, f"{name}.post_attention_layernorm")
            gate, up = (self.project(y, f"{name}.mlp.{part}_proj") for part in ("gate", "up"))
            x = x + self.project(tz.silu(gate) * up, f"{name}.mlp.down_proj")
        return self.normalize(x, "norm")

    def _predict(self, tokens: Any, start: int, cache: list[Any]) -> Any:
        return self.project(self.read(tokens, start, cache)[-1:], "lm_head").argmax(axis=-1)

    def generate(self, prompt: list[int]) -> Iterator[int]:
        """The likeliest token each time, until the cache is full."""
        tokens, start = np.array(prompt), 0
        while (end := start + len(tokens)) <= self.length:
            tokens, start = self.predict(tokens, start, self.cache), end
            yield int(tokens[0])


def answer(question: str, name: str, width: str, most: int) -> None:
    tokenizer = Tokenizer.from_buffer(find(name, "tokenizer.json").read_bytes())
    prompt = tokenizer.encode(TEMPLATE.format(question)).ids
    model = Llama(name, width, len(prompt) + most - 1)
    decoder, times = DecodeStream(skip_special_tokens=True), []
    for token in model.generate(prompt):
        times.append(time.perf_counter())
        if token == model.config["eos_token_id"]:
            break
        print(decoder.step(tokenizer, token) or "", end="", flush=True)
    print()
    # The first two tokens wait for the compiler.
    if len(times) > 2:
        print(f"{(len(times) - 2) / (times[-1] - times[1]):.0f} tokens a second", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prompt", nargs="?", default="Why is the sky blue?")
    add("--model", default=MODEL, help="a name on Hugging Face, or a folder, of a SmolLM2 model")
    add("--weights", choices=WIDTHS, default="float32", help="how they are stored")
    add("--tokens", type=int, default=256, help="the most that the answer may have")
    options = parser.parse_args()
    if options.tokens < 1:
        parser.error(f"--tokens must be at least 1, not {options.tokens}")
    try:
        # A shell can pass bytes that are no text.
        question = options.prompt.encode(errors="replace").decode()
        answer(question, options.model, options.weights, options.tokens)
    except KeyError as error:
        sys.exit(f"{options.model} is not a model that this can read, because of {error}")
    except (MemoryError, OSError, ValueError, tz.Error) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
