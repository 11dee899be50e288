"""Arrays that are not NumPy's, on the CPU. The tests of PyTorch and JAX need those installed."""

import array
import ctypes
import gc
import warnings
import weakref

import numpy as np
import pytest
from numpy_oracle import BFLOAT16, DTYPES, assert_same, sample
from test_arrays import measure_peak_bytes

import tazza as tz

VIEWS = {
    "row-major": lambda x: x,
    "channels-last": lambda x: x.swapaxes(1, 3).swapaxes(2, 3),
    "sliced": lambda x: x[1:, :, ::2, 1:],
}


class Plain:
    """The least that DLPack asks for."""

    def __init__(self, data):
        self.data = data

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.data.__dlpack_device__()


class Old(Plain):
    """From before DLPack 1.0."""

    def __dlpack__(self, stream=None):
        return self.data.__dlpack__()


class Standard(Plain):
    """Of a library that follows the array API standard."""

    def __array_namespace__(self):
        return Standard

    @staticmethod
    def from_dlpack(other):
        return Standard(np.from_dlpack(other))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        yield jax


@pytest.mark.parametrize("kind", [Plain, Old, memoryview])
@pytest.mark.parametrize("layout", VIEWS)
def test_any_protocol_in_any_layout(kind, layout):
    x = VIEWS[layout](sample((3, 4, 5, 6)))
    assert_same(tz.negative(kind(x)), -x)
    assert_same(tz.negative(kind(x[::-1])), -x[::-1])

    out = VIEWS[layout](np.zeros((3, 4, 5, 6), np.float32))
    target = kind(out)
    assert tz.negative(x, out=target) is target
    assert_same(out, -x)


@pytest.mark.parametrize("kind", [Plain, memoryview])
def test_dense_memory_is_not_copied(kind):
    x = sample((2, 30, 40, 50)).transpose(0, 3, 1, 2)
    assert measure_peak_bytes(lambda: tz.sum(kind(x))) < x.nbytes / 10


def test_every_dtype_of_dlpack():
    for dtype in DTYPES:
        if dtype != BFLOAT16:
            x = sample(3, dtype)
            assert_same(tz.to_device(Plain(x), "cpu"), x)


def test_the_standard_library_s_buffers():
    assert_same(tz.negative(array.array("h", [1, 2])), np.array([-1, -2], np.int16))
    assert_same(tz.add(bytearray(b"ab"), 1), np.array([98, 99], np.uint8))
    assert_same(tz.negative((ctypes.c_double * 2)(1, 2)), np.array([-1.0, -2.0]))
    assert_same(tz.negative(memoryview(np.array([1, 2], ">i4"))), np.array([-1, -2], np.int32))


def test_results_are_of_the_first_library_that_is_not_numpy():
    x = sample(3)
    result = tz.add(x, Standard(x))
    assert type(result) is Standard
    assert_same(result.data, x + x)
    assert_same(tz.sum(Standard(x[:1])).data, np.asarray(x[0]))


def test_libraries_share_their_code():
    double, x = tz.jit(lambda x: x * 2), sample(3)
    for kind in (np.asarray, Plain, Standard, memoryview):
        double(kind(x))
    assert double.compile_count == 1


def test_nothing_is_kept():
    x = sample(3)
    reference, buffer = weakref.ref(x), bytearray(3)
    tz.add(Plain(x), buffer)
    del x
    gc.collect()
    assert reference() is None
    # This fails while a buffer is lent.
    buffer.append(1)


def test_derivatives():
    x, ones = sample(3), np.ones(3, np.float32)
    assert_same(tz.grad(lambda x: (x * x).sum())(Standard(x)).data, 2 * x)
    assert_same(tz.jvp(np.square, (Standard(x),), (Standard(ones),))[1].data, 2 * x)

    tz.testing.check_grads(np.square, (Standard(x),), order=1)

    changing = x.copy()
    square, pullback = tz.vjp(np.square, Standard(changing))
    changing[...] = 0
    assert_same(square.data, x * x)
    assert_same(pullback(Standard(ones))[0].data, 2 * x)
    assert_same(tz.jit(pullback)(ones)[0], 2 * x)
    with pytest.raises(tz.InvalidValueError, match="cotangent must have shape"):
        pullback(Standard(ones[:2]))


def test_captured_arrays_become_constants():
    x, table = sample(3), Plain(sample((3, 3)).T)
    assert_same(tz.jit(lambda x: (x + table, table))(x), (x + table.data, table.data))
    assert_same(tz.reshape(x, Plain(np.array([1, 3]))), x[None])


def test_what_cannot_be_read_or_written():
    class Elsewhere(Plain):
        def __dlpack__(self, **options):
            raise BufferError("it is on tape")

    class Broken(Plain):
        def __dlpack__(self, **options):
            return 3

    x = sample(3)
    with pytest.raises(tz.DTypeError, match="Elsewhere: it is on tape"):
        tz.negative(Elsewhere(x))
    with pytest.raises(tz.DTypeError, match="returned no tensor"):
        tz.negative(Broken(x))
    with pytest.raises(tz.DTypeError, match="not supported"):
        tz.negative(Plain(x.astype(np.complex64)))
    with pytest.raises(tz.TraceError, match="not hashable"):
        tz.jit(lambda x: 1.0, static_argnames="x")(Plain(x))
    x.flags.writeable = False
    for kind in (Plain, memoryview):
        with pytest.raises(tz.InvalidValueError, match="read-only"):
            tz.negative(x, out=kind(x))


# PyTorch


@pytest.mark.parametrize("layout", VIEWS)
def test_torch_in_any_layout(torch, layout):
    x = VIEWS[layout](torch.randn(3, 4, 5, 6))
    assert torch.equal(tz.negative(x), -x)
    assert torch.equal(tz.negative(x[:1].expand(x.shape)), -x[:1].expand(x.shape))
    expected = -x
    assert tz.negative(x, out=x) is x
    assert torch.equal(x, expected)


@pytest.mark.parametrize("dtype", [dtype.name for dtype in DTYPES])
def test_torch_dtypes(torch, dtype):
    x = torch.tensor([0, 1, 1, 0, 1])
    result = tz.astype(x, dtype)
    assert result.dtype == getattr(torch, dtype)
    assert torch.equal(tz.astype(result[::2], "int64"), x[::2])


def test_torch_results_are_ordinary_tensors(torch):
    x = torch.arange(6.0)
    total, count, empty = tz.jit(lambda x: (x.sum(), x.size, x[:0]), dynamic=True)(x)
    assert (total.shape, total.item(), count, empty.shape) == ((), 15, 6, (0,))
    assert tz.negative(x).resize_(100)[5] == -5
    assert tz.reshape(x, torch.Size([2, 3])).shape == (2, 3)
    assert tz.jit(lambda x, shape: x.reshape(shape))(x, torch.Size([2, 3])).shape == (2, 3)
    with pytest.raises(tz.OutOfMemoryError):
        tz.broadcast_to(x, (2**50, 6))
    with torch.inference_mode():
        assert tz.negative(x, out=torch.empty(6))[5] == -5


def test_torch_memory_is_not_copied(torch):
    x = torch.randn(2, 30, 40, 50).to(memory_format=torch.channels_last)
    assert measure_peak_bytes(lambda: tz.sum(x)) < x.nbytes / 10


def test_torch_gradients_are_never_lost(torch):
    weight = torch.nn.Parameter(torch.ones(3))
    with torch.no_grad():
        assert tz.negative(weight).tolist() == [-1, -1, -1]
    assert tz.negative(weight).requires_grad
    with pytest.raises(tz.InvalidValueError, match="requires grad"):
        tz.negative(torch.ones(3), out=weight)

    x, forward = torch.ones(3), torch.autograd.forward_ad
    with warnings.catch_warnings(action="ignore"), forward.dual_level():
        assert tz.sum(x) == 3
        assert forward.unpack_dual(tz.sum(forward.make_dual(x, 2 * x))).tangent == 6

    loss = (weight * x).sum()
    tz.negative(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_torch_tensors_that_are_more_than_their_memory(torch):
    class Units(torch.Tensor):
        pass

    negated = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    assert tz.add(negated, 0).tolist() == [-2, -4]
    with pytest.raises(tz.InvalidValueError, match="read-only"):
        tz.negative(torch.ones(2), out=negated)
    with pytest.raises(tz.InvalidValueError, match="broadcast"):
        tz.negative(torch.ones(2), out=torch.ones(1).expand(2))
    x = torch.ones(3)
    for odd in (x.to_sparse(), x.to("meta"), x.cfloat(), x.as_subclass(Units)):
        with pytest.raises(tz.Error):
            tz.negative(odd)
    for transform in (torch.vmap, torch.func.grad):
        with pytest.raises(tz.Error):
            transform(tz.sum)(x)


# JAX


@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float32"])
def test_jax_in_and_out(jax, dtype):
    x = sample((300, 400), dtype)
    result = tz.transpose(jax.numpy.asarray(x))
    assert isinstance(result, jax.Array)
    assert_same(np.asarray(result), x.T)


def test_jax_does_not_narrow_results(jax):
    total = tz.sum(jax.numpy.full(8, 2**30))
    assert isinstance(total, jax.Array)
    assert int(total) == 2**33


def test_jax_arrays_are_never_written(jax):
    x = jax.numpy.ones(3)
    with pytest.raises(tz.InvalidValueError, match="read-only"):
        tz.negative(x, out=x)
    with pytest.raises(tz.Error):
        jax.jit(tz.negative)(x)
