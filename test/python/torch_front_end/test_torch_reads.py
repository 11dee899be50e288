"""What a function reads of PyTorch's state, and what PyTorch records of a call."""

import subprocess
import sys
import threading

import pytest

import tazza as tz

torch = pytest.importorskip("torch")

from torch.fx.experimental.proxy_tensor import make_fx

assert_close = torch.testing.assert_close


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "change",
    [
        lambda w: w.mul_(2),
        lambda w: w.data.mul_(2),
        lambda w: w[1:].view(torch.uint8).numpy().fill(0),
        lambda w: setattr(w, "data", w + 1),
    ],
)
def test_a_captured_tensor_is_checked(change, dtype):
    w, x = torch.ones(3, dtype=dtype), torch.arange(3).to(dtype)
    direct, derived = tz.jit(lambda x: x * w), tz.jit(lambda x: x * (w + 1))
    for _ in range(2):
        assert_close((direct(x), derived(x)), (x * w, x * (w + 1)))
        change(w)


def test_the_default_dtype_is_checked():
    compiled, x = tz.jit(lambda x: x * torch.ones(3)), torch.ones(3)
    assert compiled(x).dtype == torch.float32
    torch.set_default_dtype(torch.float64)
    try:
        assert compiled(x).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_module_is_checked():
    model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3))
    traces = []

    def function(x):
        traces.append(None)
        return x * model[0].bias + model[1].running_var * model.training

    compiled, x = tz.jit(function), torch.arange(3.0)
    with torch.no_grad():
        for change in [
            lambda: model[0].bias.add_(1),
            lambda: model[1].running_var.add_(1),
            lambda: model.__setitem__(0, torch.nn.Linear(3, 3)),
            model.eval,
            lambda: None,
        ]:
            traces.clear()
            assert_close([compiled(x), compiled(x)], [function(x)] * 2)
            assert len(traces) == 2
            change()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("use", [lambda w: w, lambda w: w * 2])
def test_a_parameter_in_a_closure_is_never_frozen(mode, use):
    w, x = torch.nn.Parameter(torch.ones(3)), torch.arange(3.0)
    compiled = tz.jit(lambda x: x * use(w))
    with mode():
        assert_close(compiled(x), x * use(w))
    with pytest.raises(tz.InvalidValueError, match="Pass it as an argument"):
        compiled(x)
    w.requires_grad_(False)
    assert_close(compiled(x), x * use(w))
    w.requires_grad_()
    with pytest.raises(tz.InvalidValueError, match="Pass it as an argument"):
        compiled(x)


def test_a_parameter_may_be_cut_off_on_purpose():
    w, x, traces = torch.nn.Parameter(torch.ones(3)), torch.arange(3.0), []
    frozen = tz.constant(w)

    @tz.jit
    def function(x):
        traces.append(None)
        with torch.no_grad():
            doubled = w * 2
        return x * w.detach() + doubled + frozen

    for _ in range(2):
        assert_close([function(x), function(x)], [x * w.detach() + w.detach() * 2 + 1] * 2)
        w.data += 1
    assert len(traces) == 2


def test_the_grad_mode_is_checked():
    compiled = tz.jit(lambda x: x * (1 + torch.is_grad_enabled()))
    assert compiled(1.0) == 2
    with torch.no_grad():
        assert compiled(1.0) == 1


def test_a_backward_pass_follows_a_change():
    w, x = torch.ones(2), torch.ones(2, requires_grad=True)
    compiled = tz.jit(lambda x: (x * w).sum())
    for _ in range(2):
        assert_close(torch.autograd.grad(compiled(x), x)[0], w)
        w += 1


GENERATOR = torch.Generator()


@pytest.mark.parametrize(
    "draw",
    [
        lambda: torch.rand(3),
        lambda: torch.empty(3).normal_(),
        lambda: torch.nn.functional.dropout(torch.ones(3)),
        lambda: torch.nn.Linear(3, 3).bias.detach(),
        lambda: torch.distributions.Gamma(1.0, 1.0).sample(),
        lambda: torch.randn(3, generator=GENERATOR),
    ],
)
def test_a_draw_is_refused_beside_other_threads(draw):
    is_done = threading.Event()
    threading.Thread(target=is_done.wait).start()
    try:
        with pytest.raises(tz.TraceError, match=r"tz\.uniform_fill") as failure:
            tz.jit(lambda x: x + draw())(torch.ones(3))
    finally:
        is_done.set()
    assert str(failure.value).startswith(f"{__file__}:{draw.__code__.co_firstlineno}:")


def test_a_generator_of_the_calls_own_is_fine():
    def function(x):
        return x + torch.rand(3, generator=torch.Generator().manual_seed(1))

    assert_close(tz.jit(function)(torch.ones(3)), function(torch.ones(3)))


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize(
    "record",
    [
        # Later versions of PyTorch have no public name for it.
        torch.jit._trace.trace,
        lambda f, x: make_fx(f)(x),
        lambda f, x: make_fx(f, pre_dispatch=True)(x),
    ],
)
def test_a_call_is_not_recorded_as_a_constant(record, requires_grad):
    x = torch.ones(3, requires_grad=requires_grad)
    for call in (tz.jit(lambda x: x * 2), tz.sin, tz.grad(lambda x: x.sum())):
        expected = call(x)
        with pytest.raises(tz.TraceError, match="cannot record"):
            record(lambda x: call(x) + 1, x)  # noqa: B023
        # Other modes record nothing.
        with torch.device("cpu"):
            assert_close(call(x), expected)


def test_workers_of_a_data_loader_draw_their_own_values():
    script = """
import torch, tazza as tz

class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, _):
        beside_a_tensor = tz.uniform_fill((), torch.zeros(()), dtype="float64")
        return float(tz.uniform_fill((), dtype="float64")), float(beside_a_tensor)

def train():
    tz.manual_seed(0)
    loader = torch.utils.data.DataLoader(Noise(), batch_size=None, num_workers=2)
    return [value for epoch in range(2) for pair in loader for value in pair]

first = train()
assert len(set(first)) == 8 and train() == first
"""
    subprocess.run([sys.executable, "-c", script], check=True)
