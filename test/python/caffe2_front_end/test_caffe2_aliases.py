"""`Alias`, whose output shares the memory of its input."""

import numpy as np
import pytest
from caffe2_samples import assert_same, feed, floats, int32s

import tazza as tz
from tazza.caffe2 import _import_command
from tazza.caffe2.python import core, workspace


def run(kind, inputs, outputs, **arguments):
    workspace.RunOperatorOnce(core.CreateOperator(kind, inputs, outputs, **arguments))


def fetch(*blobs):
    return [workspace.FetchBlob(blob).tolist() for blob in blobs]


@pytest.fixture
def aliased():
    """x, y and z share their memory."""
    feed(x=floats(1, -2))
    run("Alias", "x", "y")
    run("Alias", "y", "z")


def make_net():
    net = core.Net("aliasing")
    net.Alias("x", "y")
    net.Copy("y", "before")
    net.Scale("x", "x", scale=3.0)
    net.Copy("y", "after")
    net.Relu("y", "y")
    net.Negative("x", "back")
    net.GivenTensorFill([], "x", shape=[2], values=[7.0, 8.0])
    return net


def test_writes_within_a_net_are_seen_both_ways():
    feed()
    net = make_net()
    workspace.CreateNet(net, input_blobs=["x"])
    for _ in range(2):
        workspace.FeedBlob("x", floats(1, -2))
        workspace.RunNet(net)
        assert fetch("before", "after", "back", "y") == [[1, -2], [3, -6], [-3, 0], [7, 8]]


def test_an_imported_net_sees_them_too(tmp_path, capsys):
    init, net = core.Net("init"), make_net()
    init.Alias(init.ConstantFill([], "x", shape=[2]), "early")
    net.AddExternalOutput("before", "after", "back", "y")
    net.Proto().external_output.append("early")
    for name, proto in ("init", init), ("net", net):
        (tmp_path / name).write_bytes(proto.Proto().SerializeToString())
    _import_command.main([f"{tmp_path}/net", "--init", f"{tmp_path}/init", "--input", "x=2"])
    results = tz.parse(capsys.readouterr().out)[net.Name()](floats(1, -2))
    assert [x.tolist() for x in results] == [[1, -2], [3, -6], [-3, 0], [7, 8], [7, 8]]


def test_a_net_sees_an_alias_that_was_made_after_it_first_ran():
    feed(x=floats(1, -2), y=floats(0, 0))
    net = core.Net("doubling")
    net.Scale("x", "x", scale=2.0)
    net.Copy("y", "seen")
    workspace.CreateNet(net)
    workspace.RunNet(net)
    run("Alias", "x", "y")
    workspace.RunNet(net)
    assert fetch("seen") == [[4, -8]]


def test_what_is_fed_is_seen_in_the_aliases_own_shape(aliased):
    workspace.FeedBlob("z", floats(5, 6).reshape(2, 1))
    assert fetch("x", "y", "z") == [[5, 6], [5, 6], [[5], [6]]]


@pytest.mark.parametrize("value", [floats(1, 2, 3), int32s(1, 2), "text"], ids=repr)
def test_a_blob_that_needs_new_memory_parts_from_the_others(aliased, value):
    workspace.FeedBlob("x", value)
    workspace.FeedBlob("x", floats(9, 9))
    run("Negative", "y", "y")
    assert fetch("x", "y", "z") == [[9, 9], [-1, 2], [-1, 2]]


def test_a_blob_parts_when_it_is_removed_or_made_another_alias(aliased):
    del workspace.blobs["x"]
    workspace.FeedBlob("x", floats(3, 4))
    run("Alias", "x", "y")
    run("Negative", "y", "y")
    assert fetch("x", "y", "z") == [[-3, -4], [-3, -4], [1, -2]]


def test_an_alias_that_is_partly_overwritten_cannot_be_read(aliased):
    workspace.FeedBlob("x", floats(5))
    for read in (lambda: fetch("y"), lambda: run("Relu", "z", "w")):
        with pytest.raises(RuntimeError, match="partly overwritten"):
            read()
    run("Alias", "x", "y")
    assert fetch("y") == [[5]]


def test_a_net_that_fails_changes_no_alias(aliased):
    net = core.Net("failing")
    net.Negative("x", "x")
    net.Alias(net.Relu("x"), "y")
    net.Transpose("x", "never", axes=[1, 0])
    with pytest.raises(RuntimeError, match="Transpose"):
        workspace.RunNetOnce(net)
    assert fetch("z") == [[1, -2]]
    workspace.FeedBlob("x", floats(3, 4))
    assert fetch("y") == [[3, 4]]


def test_gradients_pass_through_an_alias_but_not_through_a_hidden_write():
    feed(x=floats(1, -2))
    net = core.Net("differentiated")
    net.Sqr(net.Relu(net.Alias(net.Scale("x", "h", scale=2.0), "y"), "y"), "loss")
    gradients = net.AddGradientOperators(["loss"])
    workspace.RunNetOnce(net)
    assert_same(workspace.FetchBlob(gradients["x"]), np.array([8, 0]))

    with pytest.raises(RuntimeError, match=r"Scale .* also changes the alias 'y'"):
        make_net().AddGradientOperators(["after"])
