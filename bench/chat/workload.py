"""The example, what it is asked, and the text that it is scored on."""

import importlib
from pydoc_data.topics import topics
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

# The examples are scripts, which mypy knows under other names.
chat: Any = importlib.import_module("examples.chat")

QUESTION, STEPS = "Why is the sky blue?", 64
# Parts of the language reference, which Python ships for `help`.
TEXT = " ".join(f"{topics['execmodel']} {topics['import']}".split())
# As in llama-perplexity, each chunk is read afresh, and its first half is only context.
CHUNKS, CHUNK, CONTEXT = 4, 512, 256


class Standing(NamedTuple):
    tokens_a_second: float
    prompt_seconds: float
    perplexity: float
    # These are not known of llama.cpp.
    answer: list[int] | None = None
    first_seconds: float | None = None
    peak_mebibytes: float | None = None
    # The instructions that llama.cpp was built for, on which its speed depends.
    features: str = ""


def encode(model: str) -> tuple[list[int], Any]:
    """The tokens of the prompt, and a row of them for each chunk of the text."""
    tokenizer = Tokenizer.from_str(chat.find(model, "tokenizer.json").read_text("utf-8"))
    chunks = np.reshape(tokenizer.encode(TEXT).ids[: CHUNKS * CHUNK], (CHUNKS, CHUNK))
    return tokenizer.encode(chat.TEMPLATE.format(QUESTION)).ids, chunks
