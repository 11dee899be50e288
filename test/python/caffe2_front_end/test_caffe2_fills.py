"""The fills: their shapes, values, random streams and refusals."""

import numpy as np
import pytest
from caffe2_samples import assert_same, feed, floats, int32s, int64s, normal, run

import tazza as tz
from tazza.caffe2.proto import caffe2_pb2
from tazza.caffe2.python import core, workspace

WORDS = np.array([b"a", b"b"], object)

VALUES = [
    ("ConstantFill", [], {}, np.array(0, np.float32)),
    ("ConstantFill", [], {"shape": [2], "value": 2**40}, int64s(2**40, 2**40)),
    ("ConstantFill", [], {"shape": [1], "value": 0.1, "dtype": 13}, floats(0.1).astype(np.float64)),
    ("ConstantFill", [WORDS], {"extra_shape": [1], "value": 2.0}, floats([2], [2])),
    ("ConstantFill", [int64s(1, 2), floats(3)], {"input_as_shape": 1}, floats([3, 3])),
    ("Float16ConstantFill", [], {"shape": [1], "value": 1e5}, np.array([np.inf], np.float16)),
    ("DiagonalFill", [], {"shape": [4, 1], "value": 7}, int64s([7], [0], [7], [0])),
    (
        "DiagonalFill",
        [],
        {"shape": [2, 2, 2], "value": 1.0},
        floats([[1, 0], [0, 0]], [[0, 0], [0, 1]]),
    ),
    ("RangeFill", [normal(2, 2)], {"outputs": ["x0"]}, floats([0, 1], [2, 3])),
    ("LengthsRangeFill", [int32s(2, 0, 3)], {}, int32s(0, 1, 0, 1, 2)),
    ("GivenTensorFill", [], {"shape": [2], "values": [1, 2], "dtype": "int64"}, int64s(1, 2)),
    ("GivenTensorIntFill", [normal(2, 1)], {"values": [5, 6]}, int32s([5], [6])),
    ("GivenTensorByteStringToUInt8Fill", [], {"values": [b"\xff"]}, np.array(255, np.uint8)),
    ("UniformIntFill", [normal(2), int32s(4), int32s(4)], {}, int32s(4, 4)),
    ("UniformFill", [normal(2, 3), floats(2), floats(1)], {}, normal(0, 3)),
    ("GaussianFill", [], {"shape": [2], "mean": 3.0, "std": 0.0}, floats(3, 3)),
    ("XavierFill", [], {"shape": [0, 2**31 + 1]}, np.empty((0, 2**31 + 1), np.float32)),
]


@pytest.mark.parametrize(("kind", "inputs", "arguments", "expected"), VALUES)
def test_values(kind, inputs, arguments, expected):
    np.testing.assert_array_equal(run(kind, *inputs, **arguments), expected, strict=True)


def test_strings():
    assert run("GivenTensorStringFill", shape=[1, 2], values=["a", b"\0"]).tolist() == [
        [b"a", b"\0"]
    ]
    assert (
        run("ConstantFill", WORDS, dtype=core.DataType.STRING, value="c\0").tolist() == [b"c\0"] * 2
    )


@pytest.mark.parametrize(
    ("kind", "inputs", "arguments", "reason"),
    [
        ("RangeFill", [], {"shape": 3}, "not one int"),
        ("RangeFill", [], {"shape": [3.0]}, "not of floats"),
        ("RangeFill", [], {"shape": [-1, -2]}, "negative size"),
        ("RangeFill", [], {"extra_shape": [1]}, "need an input"),
        ("RangeFill", [normal(2)], {"shape": [2]}, "not from both"),
        ("RangeFill", [int32s(2)], {"input_as_shape": 1}, "int64"),
        ("RangeFill", [], {"shape": [2**40, 2**40]}, "RangeFill"),
        ("ConstantFill", [], {"shape": [2**45], "dtype": 4}, "ConstantFill"),
        ("ConstantFill", [], {"shape": [2**40, 2**40], "dtype": 4}, "ConstantFill"),
        ("ConstantFill", [], {"value": 256, "dtype": 6}, "does not fit uint8"),
        ("ConstantFill", [], {"value": 1, "dtype": 1}, "as a float"),
        ("DiagonalFill", [], {"shape": [2, 2, 3]}, "equal sizes"),
        ("GivenTensorFill", [], {"shape": [2], "values": [1, 2]}, "0 values"),
        ("LengthsRangeFill", [int32s(1, -1)], {}, "negative"),
        ("UniformFill", [], {"min": 1.0}, "less than max"),
        ("UniformFill", [normal(), floats(2), floats(1)], {}, "UniformFill"),
        ("GaussianFill", [], {"std": -1.0}, "negative"),
        ("MSRAFill", [], {"shape": [3]}, "rank"),
    ],
)
def test_refusals(kind, inputs, arguments, reason):
    with pytest.raises(RuntimeError, match=reason):
        run(kind, *inputs, **arguments)


@pytest.mark.parametrize(
    ("kind", "arguments", "draw"),
    [
        ("UniformFill", {"min": -2.0}, lambda **kw: tz.uniform_fill((3, 50), -2, 1, **kw)),
        ("UniformIntFill", {"max": 9}, lambda **kw: tz.uniform_int_fill((3, 50), 0, 9, **kw)),
        ("GaussianFill", {"std": 2.0}, lambda **kw: tz.gaussian_fill((3, 50), 0, 2, **kw)),
        ("XavierFill", {}, lambda **kw: tz.xavier_fill((3, 50), **kw)),
        ("MSRAFill", {}, lambda **kw: tz.msra_fill((3, 50), **kw)),
        ("Float16UniformFill", {}, lambda **kw: tz.uniform_fill((3, 50), **kw).astype("float16")),
    ],
)
def test_a_seed_selects_the_philox_stream(kind, arguments, draw):
    expected = draw(seed=0)
    assert_same(run(kind, shape=[3, 50], random_seed=0, **arguments), expected, expected.dtype)


def test_a_created_net_continues_its_stream_and_a_new_one_starts_over():
    feed()
    net = core.Net("seeded")
    net.Proto().device_option.CopyFrom(core.DeviceOption(caffe2_pb2.CPU, random_seed=5))
    net.UniformFill([], "a", shape=[7])
    net.UniformFill([], "b", shape=[7])
    net.UniformFill([], "other", shape=[7], random_seed=6)
    stream = tz.uniform_fill((2, 7), seed=5)

    workspace.CreateNet(net)
    for run_net, expected in [
        (workspace.RunNet, 0),
        (workspace.RunNet, 1),
        (workspace.RunNetOnce, 0),
    ]:
        run_net(net)
        a, b, other = workspace.FetchBlobs(["a", "b", "other"])
        assert a.tolist() == b.tolist() == stream[expected].tolist() != other.tolist()


def test_without_a_seed_every_run_and_every_operator_differs():
    feed()
    net = core.Net("unseeded")
    blobs = [net.UniformFill([], shape=[8]) for _ in range(2)]
    draws = set()
    for _ in range(2):
        workspace.RunNetOnce(net)
        draws |= {array.tobytes() for array in workspace.FetchBlobs(blobs)}
    assert len(draws) == 4
