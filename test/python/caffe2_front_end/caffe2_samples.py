"""Inputs and one-line runners for the tests of the Caffe2 front end."""

import numpy as np
import pytest

pytest.importorskip("google.protobuf")
pytest.importorskip("hypothesis")

from tazza.caffe2.python import core, workspace


def normal(*shape, dtype=np.float32):
    """Values that differ from one call to the next only by their shape, and avoid 0."""
    values = np.random.default_rng([len(shape), *shape]).normal(size=shape)
    return np.asarray(values + np.copysign(0.1, values), dtype)


def positive(*shape):
    return np.asarray(abs(normal(*shape)) + np.float32(0.4))


def floats(*values):
    return np.array(values, np.float32)


def int32s(*values):
    return np.array(values, np.int32)


def int64s(*values):
    return np.array(values, np.int64)


def make_op(kind, count, outputs=1, **arguments):
    """An operator on the blobs x0, x1, ... The outputs are a list of names, or y0, y1, ..."""
    names = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    return core.CreateOperator(kind, [f"x{i}" for i in range(count)], names, **arguments)


def run(kind, *inputs, outputs=1, **arguments):
    """The output of one operator, or a list of several."""
    op = make_op(kind, len(inputs), outputs, **arguments)
    scratch = workspace.Workspace()
    for name, value in zip(op.input, inputs, strict=True):
        scratch.feed_blob(name, value)
    scratch.run(op)
    fetch = scratch.fetch_int8_blob if "Quantize" in kind else scratch.fetch_blob
    results = [fetch(name) for name in op.output]
    return results[0] if len(results) == 1 else results


def feed(**blobs):
    """Starts from an empty workspace."""
    workspace.ResetWorkspace()
    for name, value in blobs.items():
        workspace.FeedBlob(name, value)


def assert_same(actual, expected, dtype=np.float32):
    """Compares the shape and the dtype too."""
    expected = np.asarray(expected).astype(dtype)
    np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=1e-6, strict=True)
