"""A jitted function that writes to PyTorch's tensors, against the same function in eager mode."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import tazza as tz
from tazza._base import settings


def descend(parameters, gradients):
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter -= 0.5 * gradient


def scale_tail(x, w):
    x[1:] *= 3
    x[0] = w[0] * w[1]
    return x, (x * x * w).sum()


def test_an_optimizer_updates_parameters_under_no_grad():
    parameters = [torch.nn.Parameter(torch.ones(2, 3, 2, 2).to(memory_format=torch.channels_last))]
    loss, step = parameters[0].square().sum(), tz.jit(descend)
    with pytest.raises(tz.InvalidValueError, match=r"argument 0, which is a leaf .*no_grad"):
        step(parameters, [torch.ones(2, 3, 2, 2)])
    with pytest.raises(tz.InvalidValueError, match="or a view of one"):
        step([parameters[0][0]], [torch.ones(3, 2, 2)])
    with torch.no_grad():
        step(parameters, [torch.ones(2, 3, 2, 2)])
    assert (parameters[0] == 0.5).all()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_it_does_so_with_jit_disabled(monkeypatch):
    monkeypatch.setattr(settings, "IS_JIT_DISABLED", True)
    parameter, step = torch.nn.Parameter(torch.ones(2)), tz.jit(descend)
    with torch.no_grad():
        step([parameter], [torch.ones(2)])
    assert (parameter.tolist(), step.compile_count) == ([0.5, 0.5], 0)


def test_only_what_is_written_gets_a_new_version():
    written, read = torch.zeros(4, 4)[:, ::2], torch.ones(4, 2)
    tz.jit(descend)([written], [read])
    assert (written._version, read._version) == (1, 0)
    assert written._base[0].tolist() == [-0.5, 0, -0.5, 0]


def test_a_tensor_overlaps_a_numpy_array():
    def shift(x, y):
        x[:] = y
        return y + 0

    memory = np.arange(4.0)
    result = tz.jit(shift)(memory[1:], torch.from_numpy(memory)[:-1])
    assert isinstance(result, torch.Tensor)
    assert (memory.tolist(), result.tolist()) == ([0, 0, 1, 2], [0, 0, 1])


def test_an_expanded_tensor_is_refused():
    with pytest.raises(tz.InvalidValueError, match="elements share memory"):
        tz.jit(descend)([torch.zeros(1).expand(3)], [torch.ones(3)])


@pytest.mark.parametrize("has_history", [False, True])
def test_a_write_joins_autograd(has_history):
    def run(function):
        source = torch.tensor([1.0, 2.0, 3.0], requires_grad=has_history)
        x, w = source * 2, torch.tensor([0.5, -1.0, 2.0], requires_grad=True)
        returned, total = function(x, w)
        assert returned is x
        (total + x.sum()).backward()
        return x, total, w.grad, source.grad

    assert_close(run(tz.jit(scale_tail)), run(scale_tail))


def test_statistics_are_updated_beside_a_gradient():
    @tz.jit
    def centre(x, running, count):
        running += tz.stop_gradient(x.mean())
        count += 1
        return x - x.mean()

    x, running, count = torch.tensor([1.0, 3.0], requires_grad=True), torch.zeros(()), np.zeros(1)
    centre(x, running, count)[0].backward()
    assert (running.item(), running.requires_grad, count[0]) == (2, False, 1)
    assert x.grad.tolist() == [0.5, -0.5]


def test_a_write_that_autograd_cannot_follow_is_refused():
    w, x = torch.ones(3, requires_grad=True), np.zeros(3, np.float32)
    with pytest.raises(tz.InvalidValueError, match="argument 0, which is no tensor"):
        tz.jit(descend)([x], [w])
    assert not x.any()
    y = w * 2
    with pytest.raises(tz.TraceError, match="share in a call that PyTorch differentiates"):
        tz.jit(descend)([y[1:]], [y[:-1]])
