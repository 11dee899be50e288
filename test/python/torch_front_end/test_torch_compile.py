"""How the back end of `torch.compile` parts a graph, and lays out its tensors."""

import json
import logging
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch", minversion="2.10")

from torch import nn
from torch._dynamo.testing import AotEagerAndRecordGraphs
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch_checks import check, compile_afresh, get_graphs, get_left

import tazza as tz
import tazza.torch
from tazza.torch import _rules


def sample(*shape, grad=True, **options):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(**options).requires_grad_(grad)


def shorten(ops):
    return {op.split(".")[1] for op in ops}


class Block(nn.Module):
    """ShuffleNetV2's, between a stem and a head."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.stem = nn.Sequential(nn.Conv2d(3, 12, 3), nn.BatchNorm2d(12), nn.MaxPool2d(3, 2, 1))
        self.branch = nn.Sequential(nn.Conv2d(6, 6, 1), nn.BatchNorm2d(6), nn.ReLU(inplace=True))
        self.tail = nn.Conv2d(6, 4, 3, padding=1, groups=2)

    def forward(self, x):
        kept, other = self.stem(x).chunk(2, 1)
        y = torch.cat([kept, self.branch(other)], 1)
        n, c, h, w = y.shape
        y = y.view(n, 2, c // 2, h, w).transpose(1, 2).contiguous().view(n, c, h, w)
        low, high = y.chunk(2, 1)
        return self.tail(high), low.mean((2, 3)).softmax(1)


def test_the_entry_point_needs_no_import():
    script = """if True:
        import sys, torch
        assert torch.compile(lambda x: x + 1, backend="tazza")(torch.ones(2)).tolist() == [2, 2]
        print(sys.modules["tazza.torch"].report())
    """
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert output.stdout.splitlines() == [
        "inference: 1 ops fused into 1 regions, 0 left to PyTorch",
        "  fused   1 x add",
    ], output.stderr


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_only_convolutions_part_the_regions(memory_format):
    x = sample(4, 3, 11, 13, memory_format=memory_format)
    forward, backward = check(Block().to(memory_format=memory_format), (x,), (x,))
    assert (forward.kind, backward.kind) == ("forward", "backward")
    assert shorten(op for op, _ in forward.left) == {"convolution", "copy_"}
    assert shorten(op for op, _ in backward.left) == {
        "convolution_backward",
        "max_pool2d_with_indices_backward",
    }
    whole = {"_native_batch_norm_legit_functional", "relu", "cat", "transpose", "split"}
    assert any(whole <= shorten(ops) for ops in forward.fused)


@pytest.mark.parametrize(("batch", "last_is_converted"), [(10, True), (4, False)])
def test_convolutions_get_channels_last_images_unless_those_are_small(
    batch, last_is_converted, tmp_path
):
    compiled, x = compile_afresh(Block().eval()), sample(batch, 3, 11, 13, grad=False)
    with torch.no_grad():
        compiled(x)
        with torch.profiler.profile(record_shapes=True, acc_events=True) as profile:
            y, _ = compiled(x)
    trace = tmp_path / "trace.json"
    profile.export_chrome_trace(str(trace))
    events = sorted(json.loads(trace.read_text())["traceEvents"], key=lambda e: e["ts"])
    images = [e["args"]["Input Strides"][0] for e in events if e["name"] == "aten::convolution"]
    assert [strides[1] == 1 for strides in images] == [True, True, last_is_converted]
    assert y.is_contiguous()


def test_a_comparison_follows_the_default_dtype():
    compiled, x = compile_afresh(lambda x: x > 2**24 + 0.5), torch.tensor([2**24 + 1])
    assert not compiled(x)
    torch.set_default_dtype(torch.float64)
    try:
        assert compiled(x)
    finally:
        torch.set_default_dtype(torch.float32)


def test_frozen_batch_norm_has_gradients():
    check(Block().eval(), (sample(4, 3, 11, 13),))


def test_bfloat16_under_autocast():
    x = sample(8, 3, 11, 13)
    expected = Block()(x)
    with torch.autocast("cpu", torch.bfloat16):
        rounded, actual = Block()(x), compile_afresh(Block())(x)
    assert [y.dtype for y in actual] == [y.dtype for y in rounded]
    for ours, eagers, exact in zip(actual, rounded, expected, strict=True):
        assert (ours - exact).norm() <= 1.5 * (eagers - exact).norm()
    assert "aten._to_copy.default" not in get_left()


def test_a_second_batch_size_is_the_last_compile(caplog):
    caplog.set_level(logging.INFO, "tazza")
    model = Block()
    graphs = check(model, *((sample(n, 3, 11, 13),) for n in (4, 6, 3, 13, 2)))
    assert [graph.kind for graph in graphs] == ["forward", "backward"] * 2
    regions = sum(len(graph.fused) for graph in graphs)
    # A copy that restores a layout is not among the report's regions.
    assert regions / 2 < len(caplog.records) <= regions + 4


def test_every_size_can_be_dynamic():
    calls = [(sample(*shape),) for shape in [(4, 3, 11, 13), (5, 3, 16, 9), (2, 3, 21, 22)]]
    # PyTorch 2.10 itself traces max pooling again when a size changes between odd and even.
    unavoidable = AotEagerAndRecordGraphs()
    traced = torch.compile(Block(), backend=unavoidable, dynamic=True)
    for call in calls:
        traced(*call)
    assert len(check(Block(), *calls, dynamic=True)) == 2 * len(unavoidable.fw_graphs)


def test_sizes_are_operands():
    def spread(x, count):
        rows = x.exp().flatten(0, 1)
        return (rows / rows.shape[0] + count).view(x.shape[1], -1)[:, 1:count]

    check(spread, (sample(2, 3, 4), 3), (sample(5, 4, 3), 7), dynamic=True)


def test_a_size_that_depends_on_data_is_left():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        check(lambda x: (x[x.sin() > 0] * 2).sum(), (sample(9, grad=False),), fullgraph=True)
    assert get_left()["aten.mul.Tensor"] == "a size depends on data"


def test_an_op_without_a_rule_parts_two_regions():
    (graph,) = check(lambda x: (x * 2 + 1).sort(0)[0].exp(), (sample(5, 3, grad=False),))
    assert graph.fused == (("aten.mul.Tensor", "aten.add.Tensor"), ("aten.exp.default",))
    assert graph.left == (("aten.sort.default", "Tazza has no rule for it"),)


def test_an_op_that_is_not_needed_yet_waits_for_its_neighbours():
    def detour(x, w):
        early = x.exp()
        return early + (x @ w)

    (graph,) = check(detour, (sample(3, 3, grad=False), sample(3, 3, grad=False)))
    assert graph.fused == (("aten.exp.default", "aten.add.Tensor"),)


class AfterConvolution(nn.Module):
    def __init__(self, rest):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 4, 3), nn.Conv2d(4, 4, 3)
        self.rest = rest

    def forward(self, x):
        y = self.first(x)
        return self.second(y.tanh()), self.rest(y)


@torch.library.custom_op("tazza_test::read_memory", mutates_args=())
def read_memory(x: torch.Tensor) -> torch.Tensor:
    return x.as_strided((x.numel(),), (1,)).clone()


read_memory.register_fake(lambda x: x.new_empty(x.numel()))


@pytest.mark.parametrize(
    "rest",
    [
        pytest.param(lambda y: (y * 2)[1:, 2:].as_strided((5, 7), (9, 2), 3), id="as_strided"),
        pytest.param(lambda y: read_memory(y.detach() + 1), id="custom op"),
        pytest.param(lambda y: y.detach().view(torch.int16) != 0x7FFF, id="bytes"),
        pytest.param(lambda y: functional.dropout(y * 2), id="dropout"),
        pytest.param(lambda y: (z := y * 2, z[0], z.transpose(1, 2), z.view(-1)), id="views"),
        pytest.param(lambda y: (y, y.flatten(1)), id="the convolution's own"),
        pytest.param(lambda y: y.flatten(1) @ y.flatten(1).T, id="matmul"),
        pytest.param(lambda y: functional.avg_pool2d(y, 2).view(2, -1), id="pooling"),
        pytest.param(lambda y: y.permute(0, 2, 3, 1).softmax(1).mT * 2, id="permuted"),
    ],
)
def test_nothing_can_tell_that_layouts_changed(rest):
    check(AfterConvolution(rest), (sample(2, 3, 16, 17),))


def test_an_axis_of_size_one_has_eagers_stride():
    def segment(x, first, second):
        y = functional.conv2d(x, first)
        return y, functional.conv2d(y, second, stride=4).view(2, -1)

    arguments = sample(2, 3, 18, 18), sample(1, 3, 3, 3), sample(4, 1, 3, 3)
    check(segment, arguments)
    assert compile_afresh(segment)(*arguments)[0].stride() == segment(*arguments)[0].stride()


def test_updates_in_place_keep_their_order():
    def update(x, y):
        before = x * 2
        x[1:].add_(y.sort(0)[0])
        y.mul_(x[:-1].cumsum(0))
        return before, x.T, y + 1

    check(update, (sample(4, 3, grad=False), sample(3, 3, grad=False)))


def test_strided_and_broadcast_arguments():
    base = sample(6, 8, grad=False)
    check(
        lambda a, b, c: (a * b + c).sum(0), (base[:, ::2], base.T[:4].T, base[:1, 4:].expand(6, 4))
    )


def test_a_region_without_inputs_gives_tensors():
    check(lambda x: (torch.ones(3, 2) * 3, x.sort()[0]), (sample(4, grad=False),))


def test_checkpointing_and_retained_graphs():
    def block(x):
        return checkpoint(lambda t: t.sin().softmax(1) @ t.T, x, use_reentrant=False).square().sum()

    check(block, (sample(4, 5),))
    x = sample(4, 5)
    compiled = compile_afresh(block)
    compiled(x).backward()
    once, loss = x.grad.clone(), compiled(x)
    loss.backward(retain_graph=True)
    loss.backward()
    torch.testing.assert_close(x.grad, 3 * once)


def test_a_region_that_does_not_compile_runs_in_pytorch(monkeypatch, caplog):
    def refuse(*_):
        raise tz.TraceError("no")

    relu = torch.ops.aten.relu.default
    monkeypatch.setitem(_rules.RULES, relu, _rules.RULES[relu]._replace(translate=refuse))
    x = sample(3, 3, 12, 10)
    torch.testing.assert_close(compile_afresh(Block())(x), Block()(x))
    (graph,) = tazza.torch.report().graphs
    assert "did not compile (TraceError" in dict(graph.left)["aten.cat.default"]
    assert not any("aten.cat.default" in ops for ops in graph.fused)
    assert "left to PyTorch" in caplog.text


def test_a_call_that_tazza_refuses_leaves_the_region_compiled():
    x = sample(3)
    compiled = compile_afresh(lambda x: x.sin() * 2)
    jacobian = torch.autograd.functional.jacobian(compiled, x, vectorize=True)
    torch.testing.assert_close(jacobian, torch.diag(x.cos() * 2))
    assert all(graph.fused for graph in get_graphs())


def test_modes_are_ignored_and_options_refused():
    assert compile_afresh(lambda x: x + 1, mode="max-autotune")(torch.ones(1)).item() == 2
    assert len(get_graphs()) == 1
    with pytest.raises(Exception, match="has no options, but got epilogue_fusion"):
        compile_afresh(lambda x: x + 1, options={"epilogue_fusion": True})(torch.ones(1))
