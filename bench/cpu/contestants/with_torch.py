"""PyTorch's hand-written kernels, and Inductor."""

from typing import Any

import torch

from bench import pytorch
from bench.cpu.check import as_list
from bench.cpu.contestants import THREADS, Entry
from bench.kinds import Workload

VERSION = torch.__version__


def _fetch(results: Any) -> list[Any]:
    return [(x.int_repr() if x.is_quantized else x).numpy() for x in as_list(results)]


def enter(who: str, w: Workload, inputs: list[Any]) -> Entry:
    torch.set_num_threads(THREADS)
    # PyTorch aligns its own memory better than NumPy does.
    tensors = [torch.from_numpy(x).clone() for x in inputs]
    if who == "eager":
        return Entry(pytorch.list_eager_calls(w, tensors, "cpu"), _fetch)
    function = pytorch.compile_formula(w, "cpu")
    return Entry([lambda: function(*tensors)], _fetch)
