"""Comparisons of `torch.compile` with eager PyTorch."""

import copy

import torch
from torch.utils._pytree import tree_leaves

import tazza.torch
from tazza.torch._backend import compile_graph


def compile_afresh(function, **options):
    torch.compiler.reset()
    tazza.torch.report(clear=True)
    # gpu-check's archive has no entry points.
    return torch.compile(function, backend=compile_graph, **options)


def get_graphs():
    """The report's graphs, none of whose regions may have failed."""
    graphs = tazza.torch.report().graphs
    assert graphs
    assert not [entry for graph in graphs for entry in graph.left if "did not compile" in entry[1]]
    return graphs


def get_left():
    return {op: reason for graph in get_graphs() for op, reason in graph.left}


def describe_memory(tensors):
    """The strides that matter, and which tensors share memory."""
    addresses = [x.untyped_storage().data_ptr() for x in tensors]
    return [
        (addresses.index(address), [s for s, n in zip(x.stride(), x.shape, strict=True) if n > 1])
        for x, address in zip(tensors, addresses, strict=True)
    ]


def observe(function, owner, arguments):
    """All that a call and its backward pass show: the values, and the memory of some."""
    arguments = copy.deepcopy(arguments)
    torch.manual_seed(1)
    results = tree_leaves(function(*arguments))
    state = [*owner.parameters(), *owner.buffers()] if isinstance(owner, torch.nn.Module) else []
    tensors = [x for x in (*arguments, *state) if torch.is_tensor(x)]
    gradients = []
    if outputs := [y for y in results if y.requires_grad]:
        cotangents = [torch.randn(y.shape, dtype=y.dtype, device=y.device) for y in outputs]
        inputs = [x for x in tensors if x.requires_grad]
        gradients = torch.autograd.grad(outputs, inputs, cotangents, materialize_grads=True)
    return [*tensors, *results, *gradients], describe_memory([*tensors, *results])


def check(function, *calls, tolerance=1e-4, **options):
    """Makes each call, a tuple of arguments, both ways. A module's state goes along."""
    twin = copy.deepcopy(function)
    compiled = compile_afresh(twin, **options)
    for arguments in calls:
        expected, expected_memory = observe(function, function, arguments)
        actual, memory = observe(compiled, twin, arguments)
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)
        assert memory == expected_memory
    return get_graphs()
