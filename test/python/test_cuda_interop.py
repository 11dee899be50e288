"""The CUDA arrays of PyTorch, CuPy and JAX. These need a real GPU."""

import gc
import os

import numpy as np
import pytest
from numpy_oracle import DTYPES, assert_same, sample

import tazza as tz

pytestmark = [pytest.mark.real_gpu, pytest.mark.usefixtures("cuda")]

# JAX would otherwise take most of the memory that the others need.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

VIEWS = {
    "row-major": lambda x: x,
    "channels-last": lambda x: x.swapaxes(1, 3).swapaxes(2, 3),
    "unaligned rows": lambda x: x[..., 1:],
    "unaligned start": lambda x: x.reshape(-1)[1:],
    "strided": lambda x: x[1:, :, ::2],
}
# A stream that is kept busy for this many clock cycles is still so when the host has moved on.
BUSY_CYCLES = 200_000_000

double = tz.jit(lambda x: x * 2)
add = tz.jit(lambda x, y: x + y)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU support")
    return jax


# PyTorch


@pytest.mark.parametrize("layout", VIEWS)
def test_torch_in_any_layout(torch, layout):
    memory = torch.randn(3, 4, 5, 7, device="cuda")
    x, expected = VIEWS[layout](memory), memory.clone()
    result = double(x)
    assert (type(result), result.device) == (torch.Tensor, x.device)
    assert torch.equal(result, x * 2)
    assert torch.equal(double(x[:1].expand(x.shape)), x[:1].expand(x.shape) * 2)

    assert double(x, out=x) is x
    VIEWS[layout](expected).mul_(2)
    assert torch.equal(memory, expected)


def test_torch_dtypes_and_scalars(torch):
    x = torch.tensor([0, 1, 1], device="cuda")
    results = tz.jit(lambda x: [x.astype(dtype) for dtype in DTYPES])(x)
    for dtype, result in zip(DTYPES, results, strict=True):
        assert (result.dtype, result.tolist()) == (getattr(torch, dtype.name), [0, 1, 1])
    assert add(x, torch.tensor(2)).tolist() == add(x, x.sum()).tolist() == [2, 3, 3]
    assert (tz.sum(x).device, tz.sum(x).item(), double(x[:0]).shape) == (x.device, 2, (0,))
    with pytest.raises(tz.InvalidValueError, match="one device"):
        add(x, x.cpu())
    weight = x.float().requires_grad_()
    double(weight).sum().backward()
    double(weight).backward(x.float())
    assert weight.grad.tolist() == [2, 4, 4]
    with pytest.raises(tz.OutOfMemoryError):
        tz.broadcast_to(x, (2**40, 3))


def test_torch_makes_no_copy(torch):
    x = torch.randn(8, 64, 32, 32, device="cuda").to(memory_format=torch.channels_last)
    out = torch.empty(x.shape, device="cuda")
    double(x, out=out)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    double(x, out=out)
    assert torch.cuda.max_memory_allocated() == before
    assert torch.equal(out, x * 2)


@pytest.mark.parametrize("layout", ["row-major", "strided"])
@pytest.mark.parametrize("is_default", [False, True])
def test_torch_input_that_is_still_being_written(torch, is_default, layout):
    stream = torch.cuda.default_stream() if is_default else torch.cuda.Stream()
    with torch.cuda.stream(stream):
        x = VIEWS[layout](torch.zeros(3, 4, 64, 64, device="cuda"))
        # Whatever is loaded or allocated on first use may wait for the device.
        double(x.fill_(0))
        torch.cuda._sleep(BUSY_CYCLES)
        x.fill_(3)
        result = double(x)
        assert not stream.query(), "the call waited for the device"
        x.fill_(0)
        assert result.eq(6).all()


def test_torch_beside_a_device_array(torch):
    own = tz.to_device(np.ones(4096, np.float32), "cuda")
    x = torch.zeros(4096, device="cuda")
    add(own, x), tz.negative(own, out=own), tz.negative(own, out=own), x.fill_(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        result = add(own, x.fill_(2))
        tz.negative(own, out=own)
        assert result.eq(3).all()
        assert torch.from_dlpack(own).eq(-1).all()
    assert torch.from_dlpack(own).data_ptr() == own._address


def test_torch_fills_derivatives_and_graphs(torch):
    x = torch.empty(1000, device="cuda")
    tz.uniform_fill(1000, seed=1, out=x)
    assert_same(tz.to_device(x, "cpu"), tz.uniform_fill(1000, seed=1))
    assert torch.equal(torch.from_dlpack(tz.uniform_fill(1000, seed=1, device=x.device)), x)
    assert torch.equal(tz.grad(lambda x: (x * x).sum())(x), 2 * x)
    assert torch.equal(tz.vjp(np.square, x)[1](torch.ones_like(x))[0], 2 * x)

    centre, graph = tz.jit(lambda x: x - x.max()), torch.cuda.CUDAGraph()
    centre(x)
    with torch.cuda.graph(graph):
        result = centre(x)
    x.mul_(3)
    graph.replay()
    assert torch.equal(result, x - x.max())


def test_torch_graph_survives_what_is_dropped_and_keeps_its_code(torch):
    weights = np.arange(4096, dtype=np.float32)
    x, own = torch.ones(4096, device="cuda"), tz.to_device(weights, "cuda")
    functions = [tz.jit(lambda x, y: x * weights + y - x.max()), tz.jit(lambda x: x - weights)]
    functions[0](x, own)
    with torch.cuda.stream(torch.cuda.Stream()):
        dropped = [torch.from_dlpack(functions[1](own)), functions[1](own)]

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = functions[0](x, own)
        functions.clear()
        dropped.clear()
        gc.collect()
    # This would take the place of code and constants that had been freed.
    tz.jit(lambda x: x * -weights)(x)
    x.fill_(3)
    graph.replay()
    assert_same(result.cpu().numpy(), 4 * weights - 3)


def test_torch_graph_draws_afresh_or_refuses(torch):
    out, seed = torch.empty(100, device="cuda"), torch.tensor(0, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(tz.UnsupportedError, match="every replay would repeat"):
            tz.uniform_fill(100, out=out)
        tz.uniform_fill(100, seed=seed.add_(1), out=out)
    for expected in (1, 2):
        graph.replay()
        assert_same(out.cpu().numpy(), tz.uniform_fill(100, seed=expected))


def test_torch_work_on_borrowed_memory_ends_before_that_is_freed(torch):
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        borrowed = torch.from_dlpack(tz.constant_fill(4096, 5.0, device="cuda"))
        result = borrowed + 1
        torch.cuda._sleep(BUSY_CYCLES)
        torch.add(borrowed, 2, out=result)
        del borrowed
        assert stream.query()
        assert result.eq(7).all()


# CuPy


@pytest.mark.parametrize("layout", VIEWS)
def test_cupy_in_any_layout(cupy, layout):
    expected = sample((3, 4, 5, 7))
    memory = cupy.asarray(expected)
    x, host = VIEWS[layout](memory), VIEWS[layout](expected)
    assert_same(double(x).get(), host * 2)
    assert_same(double(x[::-1]).get(), host[::-1] * 2)

    assert double(x, out=x) is x
    host *= 2
    assert_same(memory.get(), expected)


def test_cupy_input_that_is_still_being_written(cupy):
    write_late = cupy.ElementwiseKernel(
        "",
        "float32 y",
        f"for (long long start = clock64(); clock64() - start < {BUSY_CYCLES};); y = 3",
    )
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(256, "float32")
        double(x)
        write_late(x)
        result = double(x)
        assert not stream.done, "the call waited for the device"
        assert result.get().tolist() == [6] * 256
        assert tz.sum(x).shape == ()
        assert cupy.from_dlpack(tz.range_fill(3, device="cuda")).get().tolist() == [0, 1, 2]


def test_cupy_beside_torch(cupy, torch):
    x, y = torch.zeros(256, device="cuda"), cupy.ones(256, "float32")
    add(y, x), x.fill_(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(BUSY_CYCLES)
        assert add(y, x.fill_(2)).get().tolist() == [3] * 256


# JAX


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float32"])
def test_jax_in_and_out(jax, dtype):
    host = sample((30, 40), dtype)
    x = jax.numpy.asarray(host)
    result = tz.transpose(x)
    assert isinstance(result, jax.Array)
    assert result.device == x.device
    assert_same(np.asarray(result), host.T)
    assert_same(np.asarray(tz.transpose(x[:0])), host[:0].T)
    with pytest.raises(tz.InvalidValueError, match="read-only"):
        tz.positive(x, out=x)


def test_jax_does_not_narrow_results(jax):
    assert int(tz.sum(jax.numpy.full(8, 2**30))) == 2**33


def test_jax_memory_is_reused_only_in_order(jax):
    """Each array is dropped while the other library's work on it is still queued."""
    step = tz.jit(lambda x: np.flip(x) + 1)
    x = jax.numpy.zeros(2**24)
    for _ in range(50):
        x = step(x * 2) / 2
        jax.numpy.full(2**24, -1.0)
    assert float(x.min()) == float(x.max()) == 25
