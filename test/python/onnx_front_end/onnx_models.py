"""Builds small models, and runs them beside ONNX Runtime."""

import os

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tazza.onnx import InferenceSession

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def parse(text, opset=21, **constants):
    """`text` is a graph in ONNX's own syntax, and may be followed by functions."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} g {text}")
    for name, array in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def make_node(operator, inputs, outputs=1, opset=21, **attributes):
    """A model of one node, and its feeds. Only the sizes of vectors are declared."""
    feeds = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
    node = helper.make_node(operator, names, [f"y{i}" for i in range(outputs)], **attributes)
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(x.dtype),
            x.shape if x.ndim == 1 else [None] * x.ndim,
        )
        for name, x in feeds.items()
    ]
    results = [*map(helper.make_empty_tensor_value_info, node.output)]
    graph = helper.make_graph([node], "g", declared, results)
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def run_node(*args, **kwargs):
    model, feeds = make_node(*args, **kwargs)
    return InferenceSession(model).run(None, feeds)[0]


def open_peer(model):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options)


def assert_same(actual, expected, tolerance=1e-5):
    """`tolerance` is a share of each result's greatest element."""
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        if isinstance(theirs, list):
            assert_same(ours, theirs, tolerance)
        elif theirs.dtype.kind == "f":
            bound = tolerance * abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=bound, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)


def compare(model, *feeds, tolerance=1e-5, **options):
    session, peer = InferenceSession(model, **options), open_peer(model)
    for feed in feeds:
        assert_same(session.run(None, feed), peer.run(None, feed), tolerance)
    return session


def draw(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)
