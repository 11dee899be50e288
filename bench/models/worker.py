"""The process that compiles, checks and times one contestant in one case."""

import os
import statistics
import sys
import time
from pathlib import Path

import torch
from torch import nn
from torchvision.models import get_model

from bench.models.cases import CONTESTANTS, Case
from bench.models.check import Outcome, compare
from bench.processes import serve

_CLASSES = 1000
_LEAST_STEPS, _TURN_SECONDS = 2, 0.4


def _make_weights(case: Case) -> dict[str, torch.Tensor]:
    """With fresh running statistics, the signal would die out, and any answer pass the check."""
    model = get_model(case.model)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.normal_(layer.bias, std=0.2)
            layer.momentum = 1.0
    with torch.no_grad():
        model(torch.randn(8, 3, case.side, case.side))
    return dict(model.state_dict())


def _describe_inductors_vectors() -> str:
    """If its probe of the C++ compiler fails, Inductor silently emits scalar code."""
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    modules = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*.py")
    if not any("at::vec::" in module.read_text() for module in modules):
        raise RuntimeError("Inductor emitted no vector code, so the race would be unfair")
    return f"vectorized for {pick_vec_isa()}"


class Runner:
    """Each public method is a request. They come in this order, but only eager gets the `save`s."""

    def __init__(self, who: str) -> None:
        self._contestant = CONTESTANTS[who]

    def start(self) -> str:
        return str(torch.__version__)

    def save_inputs(self, case: Case, path: Path) -> None:
        torch.manual_seed(0)
        images = torch.randn(case.batch, 3, case.side, case.side)
        torch.save((_make_weights(case), images, torch.randint(_CLASSES, [case.batch])), path)

    def load(self, case: Case, inputs: Path) -> float:
        """Takes the first step, and returns its seconds."""
        self._weights, images, self._labels = torch.load(inputs)
        is_last = (self._contestant.format or case.format) == "channels_last"
        layout = torch.channels_last if is_last else torch.contiguous_format
        self._images = images.contiguous(memory_format=layout)
        self._model = get_model(case.model).to(memory_format=layout).train(case.mode == "training")
        self._model.load_state_dict(self._weights)
        self._optimizer = torch.optim.SGD(self._model.parameters(), lr=1e-3, momentum=0.9)

        start = time.perf_counter()
        if backend := self._contestant.backend:
            self._model.compile(backend=backend, fullgraph=True)
        self._step()
        return time.perf_counter() - start

    def save_outcome(self, path: Path) -> None:
        torch.save(self._step_from_the_start(), path)

    def check(self, expected: Path) -> dict[str, float]:
        torch.compiler.set_stance("fail_on_recompile")
        return compare(self._step_from_the_start(), torch.load(expected))

    def describe(self) -> str:
        if self._contestant.backend == "inductor":
            return _describe_inductors_vectors()
        if self._contestant.backend == "tazza":
            import tazza.torch

            # The log says what was fused.
            print(tazza.torch.report(), flush=True)
            return tazza.__version__
        return f"PyTorch {torch.__version__} on {torch.get_num_threads()} threads"

    def time(self) -> float:
        """The median seconds of a few steps."""
        # Another contestant has had the caches, and the threads are asleep.
        self._step_from_the_start()
        times: list[float] = []
        while len(times) < _LEAST_STEPS or sum(times) < _TURN_SECONDS:
            start = time.perf_counter()
            self._step()
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def _step(self) -> torch.Tensor:
        with torch.set_grad_enabled(self._model.training):
            logits: torch.Tensor = self._model(self._images)
        if self._model.training:
            self._optimizer.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(logits, self._labels))
            self._optimizer.step()
        return logits.detach()

    def _step_from_the_start(self) -> Outcome:
        if not self._model.training:
            return {"outputs": {"logits": self._step()}}
        self._model.load_state_dict(self._weights)
        return {
            "outputs": {"logits": self._step()},
            "statistics": dict(self._model.named_buffers()),
            "gradients": {name: p.grad for name, p in self._model.named_parameters()},
        }


if __name__ == "__main__":
    serve(Runner(sys.argv[1]))
