"""Builds the loops in C that measure what the machine can do."""

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

COMPILER = os.environ.get("CC", "clang-22")
_FLAGS = "-O2 -march=native -mprefer-vector-width=512 -fopenmp -fPIC -shared"


def load_library(source: Path) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, source.name).with_suffix(".so")
        command = [COMPILER, *_FLAGS.split(), str(source), "-o", str(library)]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode:
            raise RuntimeError(f"{COMPILER} cannot build {source.name}: {run.stderr.strip()}")
        return ctypes.CDLL(str(library))
