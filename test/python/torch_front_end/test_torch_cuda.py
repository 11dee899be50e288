"""The back end, autograd and SyncBatchNorm on CUDA tensors. These need a real GPU."""

import pytest

torch = pytest.importorskip("torch", minversion="2.10")

import test_torch_ops as ops
from test_torch_autograd import block, eager_block
from test_torch_compile import Block, sample
from test_torch_distributed_alone import assert_same_step, make_pair
from torch_checks import check, get_left

pytestmark = pytest.mark.real_gpu


@pytest.mark.parametrize("group", ops.GROUPS)
def test_rules_match_eager(cuda, group):
    cases = ops.GROUPS[group]
    inputs = {name: x.to(cuda) for name, x in ops.make_inputs().items()}
    with torch.device(cuda):
        ops.compare(ops.compile_cases(cases), cases, inputs, ops.TOLERANCES[torch.float32])
    ops.assert_all_fused(cases)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_a_model_at_several_batch_sizes(cuda, memory_format):
    # cuDNN would round float32 to TF32.
    options = {"device": cuda, "dtype": torch.float64, "memory_format": memory_format}
    check(Block().to(**options), *((sample(n, 3, 11, 13, **options),) for n in (4, 6, 3)))
    assert "aten._native_batch_norm_legit_functional.default" not in get_left()


def test_a_scalar_on_the_cpu(cuda):
    check(lambda x, scale: x * scale.exp(), (sample(5, 3, device=cuda), sample(grad=False)))
    assert not get_left()


def test_autograd(cuda):
    shapes = (3, 4, 2, 2), (4,), (4,)
    arguments = [sample(*shape, device=cuda, dtype=torch.float64) for shape in shapes]
    torch.testing.assert_close(block(*arguments), eager_block(*arguments))
    assert torch.autograd.gradcheck(block, arguments)
    assert torch.autograd.gradgradcheck(block, arguments)


def test_sync_batch_norm_alone(cuda):
    assert_same_step([layer.to(cuda) for layer in make_pair()], sample(3, 4, 5, 6, device=cuda))
