"""Inductor, through `torch.compile`."""

import ctypes
import sys
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config, cpu_vec_isa

from bench import pytorch
from bench.cpu.contestants import Entry
from bench.cpu.contestants.with_torch import copy_in, fetch
from bench.kinds import Workload

# conda-forge's PyTorch keeps SLEEF in a library that Inductor does not link to. Its probe for
# vector instructions then fails, and it silently emits scalar code.
if (_sleef := Path(sys.prefix, "lib/libsleef.so")).exists():
    ctypes.CDLL(str(_sleef), ctypes.RTLD_GLOBAL)
    config.cpp.vec_isa_ok = True

VERSION = f"{torch.__version__}, with {cpu_vec_isa.pick_vec_isa() or 'no'} vectors"


def enter(who: str, w: Workload, inputs: list[Any]) -> Entry:
    function, tensors = pytorch.compile_formula(w, "cpu"), copy_in(inputs)
    return Entry([lambda: function(*tensors)], fetch)
