"""Loops, checkpoints and custom rules as nodes of PyTorch's autograd."""

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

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
