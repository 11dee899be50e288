"""Loops, checkpoints and custom rules as nodes of PyTorch's autograd."""

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck

import tazza as tz


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_a_loop_with_a_branch_and_a_checkpoint():
    @tz.jit
    def recurrent(xs, w):
        def step(hidden, x):
            mixed = tz.checkpoint(lambda: np.tanh(hidden @ w))()
            hidden = tz.cond(x[0] > 0, lambda: mixed * x, lambda: mixed + x)
            return hidden, hidden

        return tz.scan(step, xs[0], xs)[1]

    torch.manual_seed(0)
    args = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(4, 2), (2, 2)]
    ]
    assert gradcheck(recurrent, args, check_forward_ad=True)
    assert gradgradcheck(recurrent, args)


@pytest.mark.parametrize("wrap", [lambda f: f, tz.jit, tz.checkpoint])
def test_a_rule_holds_for_three_orders_and_is_never_dropped(wrap):
    grow = tz.custom_vjp(lambda x: np.exp(x))
    grow.defvjp(lambda x: (grow(x),) * 2, lambda y, dy: (2 * y * dy,))
    x = torch.zeros((), requires_grad=True)
    y = wrap(grow)(x)
    for expected in 2, 4, 8:
        (y,) = torch.autograd.grad(y, x, create_graph=True)
        assert y == expected
    with pytest.raises(ValueError, match="was not traced for a derivative of this order"):
        torch.autograd.grad(y, x, create_graph=True)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_a_while_loop_refuses_only_a_backward_pass_that_reaches_it():
    @tz.jit
    def f(x):
        return x * x, tz.while_loop(lambda y: y < 9, lambda y: 2 * y, x)

    x = torch.tensor(3.0, requires_grad=True)
    square, doubled = f(x)
    assert (doubled.item(), torch.autograd.grad(square, x, retain_graph=True)[0].item()) == (12, 6)
    with pytest.raises(ValueError, match="no derivative in reverse mode"):
        doubled.backward()
    with forward_ad.dual_level():
        _, doubled = f(forward_ad.make_dual(x.detach(), torch.tensor(1.0)))
        assert forward_ad.unpack_dual(doubled).tangent.item() == 4
