"""Results take their layouts from PyTorch's tensors."""

import numpy as np
import pytest
from test_arrays import measure_peak_bytes

import tazza as tz

torch = pytest.importorskip("torch")


ROW_MAJOR, CHANNELS_LAST = (0, 1, 2, 3), (0, 2, 3, 1)


def make(shape, order):
    return torch.empty_permuted(shape, order).normal_()


def shuffle(x):
    n, _, h, w = x.shape
    return x.reshape(n, 2, 3, h, w).swapaxes(1, 2).reshape(n, 6, h, w)


def centre_groups(x):
    groups = x.reshape(x.shape[0], 2, -1)
    return (groups - groups.mean(2, keepdims=True)).reshape(x.shape)


# Each is a function of a channels-last `x` and a row-major `y`, with the layout of its result.
CASES = {
    "elementwise": (lambda x, y: 1 + y * x, CHANNELS_LAST),
    "the other argument": (lambda x, y: 2 * y, ROW_MAJOR),
    "the other argument, transposed": (lambda x, y: y.swapaxes(2, 3), ROW_MAJOR),
    "per channel": (lambda x, y: x.mean((0, 2, 3), keepdims=True) - x, CHANNELS_LAST),
    "slice": (lambda x, y: x[:, 1:4, ::2], CHANNELS_LAST),
    "one row": (lambda x, y: x[:, :, :1], CHANNELS_LAST),
    "one pixel": (lambda x, y: x[:, :, :1, :1], ROW_MAJOR),
    "concatenate": (lambda x, y: np.concatenate([y, x], 1), CHANNELS_LAST),
    "shuffle": (lambda x, y: shuffle(x)[:, 1:], CHANNELS_LAST),
    "groups": (lambda x, y: centre_groups(x), CHANNELS_LAST),
    "zeros": (lambda x, y: np.zeros_like(x), CHANNELS_LAST),
    "to NHWC": (lambda x, y: x.transpose(CHANNELS_LAST), ROW_MAJOR),
    "merged pixels": (lambda x, y: x.reshape(x.shape[0], 6, -1), (0, 2, 1)),
    "flattened": (lambda x, y: x.reshape(x.shape[0], -1), (0, 1)),
    "reduced": (lambda x, y: x.sum(0), (1, 2, 0)),
    "argmax": (lambda x, y: x.argmax(2), (0, 2, 1)),
}


@tz.jit(optimize=False)
def run_cases(x, y):
    return {name: f(x, y) for name, (f, _) in CASES.items()}


# The second call leaves the batch size to run time.
@pytest.mark.parametrize("batch", [2, 3])
def test_results_follow_their_operands(batch):
    x, y = make((batch, 6, 4, 5), CHANNELS_LAST), make((batch, 6, 4, 5), ROW_MAJOR)
    for name, result in run_cases(x, y).items():
        f, order = CASES[name]
        np.testing.assert_allclose(result.numpy(), f(x.numpy(), y.numpy()), atol=1e-5, err_msg=name)
        assert result.stride() == torch.empty_permuted(result.shape, order).stride(), name


def test_other_arrays_give_row_major_results():
    x = make((2, 3, 4, 5), CHANNELS_LAST)
    assert tz.relu(x).stride() == x.stride()
    assert tz.relu(x.numpy()).flags.c_contiguous


def test_a_slice_keeps_its_layout_and_a_broadcast_has_none():
    x = make((2, 6, 4, 5), CHANNELS_LAST)
    for view in (x[:, 3:], x[..., ::2], x[:, :, 1:2]):
        assert torch.equal(tz.negative(view), -view)
        assert tz.negative(view).is_contiguous(memory_format=torch.channels_last)
    assert tz.negative(x[:, :1].expand(x.shape)).is_contiguous()


def test_with_layout_wins():
    x = make((2, 3, 1, 1), ROW_MAJOR)
    y = tz.with_layout(x, CHANNELS_LAST)
    assert (y.stride(), y._is_view()) == ((3, 1, 3, 3), False)
    assert tz.with_layout(make((2, 3, 4, 5), CHANNELS_LAST), ROW_MAJOR).is_contiguous()


def test_a_gradient_has_the_layout_of_its_argument():
    x, y = make((2, 3, 4, 5), CHANNELS_LAST), make((2, 3, 4, 5), ROW_MAJOR)
    explicit = tz.grad(lambda x, y: (x * y).sum(), argnums=(0, 1))(x, y)
    tz.multiply(x.requires_grad_(), y.requires_grad_()).sum().backward()
    for dx, dy in (explicit, (x.grad, y.grad)):
        assert (dx.stride(), dy.stride()) == (x.stride(), y.stride())
        assert torch.equal(dx, y)
        assert torch.equal(dy, x)


@pytest.mark.parametrize("order", [ROW_MAJOR, CHANNELS_LAST])
def test_out_and_cotangents_are_used_in_place(order):
    # A copy would be NumPy's, whose memory is traced. PyTorch's is not.
    x = make((2, 30, 40, 50), CHANNELS_LAST)
    other = make(x.shape, order)
    assert measure_peak_bytes(lambda: tz.negative(x, out=other)) < x.nbytes / 10
    assert torch.equal(other, -x)
    y = tz.negative(x.requires_grad_())
    for cotangent in (other, torch.ones(()).expand(x.shape)):
        peak = measure_peak_bytes(lambda dy=cotangent: y.backward(dy, retain_graph=True))
        assert peak < x.nbytes / 10
