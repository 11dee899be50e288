"""The process in which transformers, or the example at one width, answers and is scored."""

import itertools
import re
import time
from pathlib import Path
from typing import Any

import numpy as np

import tazza as tz
from bench.chat.workload import CHUNK, CONTEXT, QUESTION, STEPS, chat
from bench.cpu.contestants import THREADS
from bench.processes import serve

# Tokens, each with the time at which it came.
Stream = list[tuple[int, float]]


class WithTazza:
    def __init__(self, model: str, width: str, prompt: list[int]) -> None:
        self._model, self._prompt = chat.Llama(model, width, CHUNK), prompt
        self._find_loss = tz.jit(self._compute_loss)

    def answer(self) -> Stream:
        tokens = itertools.islice(self._model.generate(self._prompt), 1 + STEPS)
        return [(token, time.perf_counter()) for token in tokens]

    def _compute_loss(self, tokens: Any, cache: list[Any]) -> Any:
        states = self._model.read(tokens, 0, cache)[CONTEXT:-1]
        logarithms = tz.log_softmax(self._model.project(states, "lm_head"), axis=-1)
        return -np.take_along_axis(logarithms, tokens[CONTEXT + 1 :, None], axis=-1).mean()

    def find_loss(self, tokens: Any) -> float:
        return float(self._find_loss(tokens, self._model.cache))


class WithTransformers:
    def __init__(self, model: str, prompt: list[int]) -> None:
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        messages = [{"role": "user", "content": QUESTION}]
        self._inputs = AutoTokenizer.from_pretrained(model).apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        if self._inputs["input_ids"].tolist() != [prompt]:
            raise ValueError("the model's template for a chat is not the example's")
        torch.set_num_threads(THREADS)
        self._model = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
        self._model.generation_config.eos_token_id = None

    def answer(self) -> Stream:
        import torch

        stream: Stream = []

        class Streamer:
            def put(self, tokens: Any) -> None:
                stream.append((int(tokens.flatten()[-1]), time.perf_counter()))

            def end(self) -> None:
                # The prompt came first.
                del stream[0]

        with torch.inference_mode():
            self._model.generate(
                **self._inputs, max_new_tokens=1 + STEPS, do_sample=False, streamer=Streamer()
            )
        return stream

    def find_loss(self, tokens: Any) -> float:
        import torch

        tokens = torch.as_tensor(tokens)
        with torch.inference_mode():
            scores = self._model(tokens[None], logits_to_keep=CHUNK - CONTEXT).logits[0, :-1]
            return float(torch.nn.functional.cross_entropy(scores, tokens[CONTEXT + 1 :]))


class Runner:
    """Each public method is a request."""

    def start(self) -> str:
        return ""

    def open(self, who: str, model: str, prompt: list[int]) -> tuple[list[int], float, float]:
        """The answer, the seconds to its second token, and the peak MiB."""
        start = time.perf_counter()
        self._speaker = (
            WithTazza(model, who, prompt) if who in chat.WIDTHS else WithTransformers(model, prompt)
        )
        stream = self._speaker.answer()
        (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        return [token for token, _ in stream], stream[1][1] - start, int(peak) / 1024

    def time(self) -> tuple[float, float]:
        """Tokens a second after the first, and the seconds to that one."""
        start = time.perf_counter()
        (_, first), *_, (_, last) = self._speaker.answer()
        return STEPS / (last - first), first - start

    def find_perplexity(self, chunks: Any) -> float:
        return float(np.exp(np.mean([self._speaker.find_loss(chunk) for chunk in chunks])))


if __name__ == "__main__":
    serve(Runner())
