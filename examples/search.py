# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Searches sentences by meaning, with an ONNX model that Tazza compiles.

It needs the packages onnx, huggingface_hub and tokenizers. The default model takes 90 MB, and is
downloaded the first time.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tazza as tz
import tazza.onnx

BATCH, MAX_TOKENS, SHOWN = 32, 256, 3
SAMPLES = [
    "The ferry stops running when the wind picks up.",
    "Knead the dough until it springs back.",
    "Her violin had been in the family for a century.",
    "Interest rates fell for the third month in a row.",
    "The puppy chewed through another pair of slippers.",
    "A comet will be visible just before dawn.",
]


class Encoder:
    def __init__(self, model: str) -> None:
        def find(name: str) -> str:
            return str(Path(model, name)) if Path(model).is_dir() else hf_hub_download(model, name)

        self._net = tazza.onnx.load(find("onnx/model.onnx"))
        tokenizer = Tokenizer.from_file(find("tokenizer.json"))
        # From version 1 on, a tokenizer is compiled before use.
        self._tokenizer = getattr(tokenizer, "compile", lambda: tokenizer)()
        self._embed = tz.jit(self._pool)

    def _pool(self, ids: Any, mask: Any) -> Any:
        """The mean and the norm are compiled with the model, into one program."""
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._net.run(None, {x.name: feeds[x.name] for x in self._net.inputs})[0]
        sums = np.where(mask[..., None], states, 0).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def encode(self, sentences: list[str]) -> Any:
        """A unit vector for each."""
        vectors = []
        for start in range(0, len(sentences), BATCH):
            batch = self._tokenizer.encode_batch(sentences[start : start + BATCH])
            lengths = np.array([min(sum(x.attention_mask), MAX_TOKENS) for x in batch])
            mask = np.arange(lengths.max()) < lengths[:, None]
            ids = np.zeros(mask.shape, np.int64)
            ids[mask] = [i for x, n in zip(batch, lengths, strict=True) for i in x.ids[:n]]
            vectors.append(self._embed(ids, mask.astype(np.int64)))
        return np.concatenate(vectors)


def search(queries: list[str], sentences: list[str], encoder: Encoder) -> None:
    likeness = tz.matmul(encoder.encode(queries), encoder.encode(sentences).T)
    best = tz.top_k(likeness, min(SHOWN, len(sentences)))
    for query, scores, places in zip(queries, *best, strict=True):
        print(query)
        for score, place in zip(scores, places, strict=True):
            print(f"  {score:5.2f}  {sentences[place]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", nargs="*", default=["How do I bake bread?", "my naughty dog"])
    parser.add_argument("--file", type=Path, help="UTF-8 text with a sentence on each line")
    parser.add_argument(
        "--model",
        default="Xenova/all-MiniLM-L6-v2",
        help="a name on Hugging Face, or a folder, with onnx/model.onnx and tokenizer.json",
    )
    options = parser.parse_args()
    try:
        lines = options.file.read_text("utf-8-sig").splitlines() if options.file else SAMPLES
        if not (sentences := [line for line in lines if line.strip()]):
            sys.exit(f"{options.file} has no sentences")
        search(options.queries, sentences, Encoder(options.model))
    except UnicodeDecodeError as error:
        sys.exit(f"{options.file} is not UTF-8: {error}")
    except (OSError, ValueError, tz.Error) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
