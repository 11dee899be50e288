"""PyTorch's hand-written kernels."""

from typing import Any

import torch

from bench import pytorch
from bench.cpu.check import as_list
from bench.cpu.contestants import THREADS, Entry
from bench.kinds import Workload

VERSION = torch.__version__

torch.set_num_threads(THREADS)


def copy_in(arrays: list[Any]) -> list[Any]:
    """PyTorch aligns its own memory better than NumPy does."""
    return [torch.from_numpy(x).clone() for x in arrays]


def fetch(results: Any) -> list[Any]:
    return [(x.int_repr() if x.is_quantized else x).numpy() for x in as_list(results)]


def enter(who: str, w: Workload, inputs: list[Any]) -> Entry:
    return Entry(pytorch.list_eager_calls(w, copy_in(inputs), "cpu"), fetch)
