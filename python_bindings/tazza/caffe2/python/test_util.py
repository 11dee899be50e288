"""The base class of Caffe2's tests."""

# ruff: noqa: N802

import unittest
from typing import Any

import numpy as np

from tazza.caffe2._values import Array
from tazza.caffe2.python import workspace


def rand_array(*dims: int) -> Array:
    """Uniform float32 values from -0.5 to 0.5, drawn so that `np.random.seed` repeats them."""
    return np.asarray(np.random.rand(*dims) - 0.5, np.float32)  # noqa: NPY002


def numOps(net: Any) -> int:
    return len(net.Proto().op)


class TestCase(unittest.TestCase):
    """Starts and ends each test with an empty workspace, and gives it another as `self.ws`."""

    def setUp(self) -> None:
        self.ws = workspace.Workspace()
        workspace.ResetWorkspace()

    def tearDown(self) -> None:
        workspace.ResetWorkspace()
