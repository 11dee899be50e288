"""Without a process group, SyncBatchNorm is PyTorch's batch norm."""

import copy
import inspect
import pickle

import pytest

import tazza as tz

torch = pytest.importorskip("torch")

from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from tazza.torch import SyncBatchNorm


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def make_pair(**options):
    theirs = nn.SyncBatchNorm(4, **options)
    for parameter in theirs.parameters():
        nn.init.normal_(parameter)
    ours = SyncBatchNorm(4, **options)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_same_step(layers, x, **tolerances):
    dy, results = torch.randn_like(x), []
    for layer in layers:
        y = layer(x.requires_grad_())
        gradients = torch.autograd.grad(y, [x, *layer.parameters()], dy)
        results.append((y, gradients, list(layer.state_dict().values())))
    assert_close(*results, **tolerances)
    assert results[0][0].stride() == results[1][0].stride() or not x.numel()


@pytest.mark.parametrize(
    "options", [{"momentum": None}, {"affine": False, "track_running_stats": False, "eps": 0.5}]
)
def test_training_and_then_evaluation(options):
    layers = make_pair(**options)
    for is_training, size in [(True, 5), (True, 0), (True, 3), (False, 2)]:
        x = torch.randn(size, 3, 5, 4).permute(0, 3, 1, 2) + 2
        assert_same_step([layer.train(is_training) for layer in layers], x)


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_a_checkpoint_updates_the_statistics_as_often_as_in_pytorch(is_reentrant):
    layers, x = make_pair(), torch.randn(3, 4, 5, requires_grad=True)
    for layer in layers:
        checkpoint(layer, x, use_reentrant=is_reentrant).sum().backward()
    assert_close(*(layer.state_dict() for layer in layers))


def test_a_transposed_sequence_and_statistics_that_are_held():
    layers = make_pair(momentum=1)
    assert_same_step(layers, torch.randn(3, 5, 4).mT)
    for layer in layers:
        layer.track_running_stats = False
    assert_same_step(layers, torch.randn(3, 5, 4).mT)


def test_training_between_an_evaluation_and_its_backward_pass():
    layer, x = SyncBatchNorm(4, eps=0), torch.randn(5, 4, requires_grad=True)
    y = layer.eval()(x)
    layer.train()(x * 3)
    y.sum().backward()
    assert torch.equal(x.grad, torch.ones(5, 4))


def test_the_layer_itself_in_bfloat16():
    ours, theirs = make_pair(dtype=torch.bfloat16)
    x = torch.randn(64, 4).bfloat16() + 3
    with torch.no_grad():
        assert_close(ours(x), theirs.float()(x.float()).bfloat16())
    assert_close(ours.state_dict(), theirs.bfloat16().state_dict())


def test_second_derivatives():
    x = torch.randn(3, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(SyncBatchNorm(4, dtype=torch.float64), x)


@torch.no_grad()
def test_dynamo_steps_around_training_and_traces_evaluation():
    graphs = []

    def record(graph, _):
        calls = (node for node in graph.graph.nodes if node.op == "call_function")
        graphs.append([node.target.__name__ for node in calls])
        return graph

    def surround(layer):
        return lambda x: torch.cos(layer(torch.sin(x)))

    ours, theirs = make_pair()
    compiled, x = torch.compile(surround(ours), backend=record), torch.randn(8, 4)
    for is_training in (False, True, False):
        ours.train(is_training)
        assert_close(compiled(x), surround(theirs.train(is_training))(x))
    assert graphs[:3] == [["sin", "batch_norm", "cos"], ["sin"], ["cos"]]


def test_it_takes_pytorchs_arguments_and_pickles():
    ours, theirs = (
        inspect.signature(kind).parameters for kind in (SyncBatchNorm, nn.SyncBatchNorm)
    )
    for name, other in zip(ours, theirs, strict=False):
        assert (name, ours[name].default) == (other, theirs[other].default)
    assert len(ours) >= len(theirs)
    layer = make_pair()[0]
    assert_close(pickle.loads(pickle.dumps(layer)).state_dict(), layer.state_dict())


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (torch.ones(4), ValueError, "rank of 2 or more, not 1"),
        (torch.ones(2, 1), ValueError, "has 4 channels, but its input has 1"),
        (torch.ones(2, 0), ValueError, "at least one channel"),
        (torch.ones(1, 4, 1), ValueError, "more than 1 value"),
        (torch.ones(2, 4, dtype=torch.int32), TypeError, "needs floats, not torch.int32"),
    ],
)
def test_bad_input_changes_nothing(x, error, message):
    ours, theirs = make_pair()
    with pytest.raises(error, match=message):
        ours(x)
    assert_close(ours.state_dict(), theirs.state_dict())


def test_conversion_shares_tensors_and_keeps_modes():
    twice, frozen = nn.BatchNorm1d(4, 0.5, None), nn.BatchNorm1d(4, affine=False).eval()
    model = nn.Sequential(twice, nn.Sequential(frozen, nn.SyncBatchNorm(4)), twice)
    original, group = copy.deepcopy(model), object()
    tensors = model.state_dict(keep_vars=True)

    assert SyncBatchNorm.convert_sync_batchnorm(model, group) is model
    layers = [model[0], *model[1], model[2]]
    assert all(type(layer) is SyncBatchNorm and layer.process_group is group for layer in layers)
    assert model[0] is model[2]
    assert [layer.training for layer in layers] == [True, False, True, True]
    converted = model.state_dict(keep_vars=True)
    assert list(converted) == list(tensors)
    assert all(converted[name] is tensor for name, tensor in tensors.items())
    assert_same_step([model, original], torch.randn(8, 4))
    assert type(SyncBatchNorm.convert_sync_batchnorm(twice)) is SyncBatchNorm


class WithActivation(nn.BatchNorm1d):
    def forward(self, x):
        return super().forward(x).relu()


@pytest.mark.parametrize(
    ("layer", "reason"),
    [(WithActivation(4), "has its own forward"), (nn.LazyBatchNorm1d(), "has no size")],
)
def test_conversion_refuses_what_it_would_spoil(layer, reason):
    model = nn.Sequential(nn.BatchNorm1d(4), layer)
    with pytest.raises(tz.InvalidValueError, match=f"layer '1', a .*: it {reason}"):
        SyncBatchNorm.convert_sync_batchnorm(model)
    assert type(model[0]) is nn.BatchNorm1d
