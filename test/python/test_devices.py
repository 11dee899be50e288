"""Tazza's own arrays on a CUDA device, and how a call finds its device."""

import gc
import pickle
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from gpu_harness import upload
from numpy_oracle import DTYPES, assert_same, sample
from test_programs import MODULE

import tazza as tz

VIEWS = {
    "row-major": lambda x: x,
    "channels-last": lambda x: x.transpose(0, 3, 1, 2),
    "unaligned rows": lambda x: x[..., 1:],
    "strided": lambda x: x[1:, :, ::2],
    "reversed": lambda x: x[::-1, :, :, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[:, :1, :, :1], x.shape),
    "overlapping": lambda x: np.lib.stride_tricks.sliding_window_view(x[0, 0], (2, 3)),
    "one element": lambda x: np.broadcast_to(x[1, 2, 3, 4], (2, 2, 2, 2)),
}


class Foreign:
    """An array of a library that offers DLPack and no more."""

    def __init__(self, data):
        self.data = data
        self.streams = []

    def __dlpack__(self, stream, max_version):
        self.streams.append(stream)
        return self.data.__dlpack__(stream=stream, max_version=max_version)

    def __dlpack_device__(self):
        return self.data.__dlpack_device__()


def fetch(result):
    assert type(result) is tz.DeviceArray
    return result.to_numpy()


def test_copies_keep_their_values_and_layout(cuda):
    for dtype in DTYPES:
        x = sample((2, 3, 4), dtype).transpose(2, 0, 1)
        moved = tz.to_device(x, cuda)
        assert (moved.shape, moved.dtype, moved.ndim, moved.size) == (x.shape, dtype, 3, 24)
        assert_same(moved.to_numpy(), x)
        assert moved.to_numpy().strides == x.strides
    for x in (np.ones((0, 3)), np.array(2.5), sample(9)[::-2], np.array([1, 2], ">i4")):
        assert np.array_equal(tz.to_device(x, cuda).to_numpy(), x)


def test_a_device_array(cuda):
    x = tz.to_device([1, 2], cuda)
    assert tz.devices()[:2] == ["cpu", x.device] == ["cpu", "cuda:0"]
    assert repr(x) == "<tazza.DeviceArray of int64 and shape (2,) on cuda:0>"
    assert fetch(pickle.loads(pickle.dumps(x))).tolist() == [1, 2]
    copy = tz.to_device(x, "cuda:0")
    tz.negative(x, out=x)
    assert (fetch(x).tolist(), fetch(copy).tolist()) == ([-1, -2], [1, 2])
    for convert in (np.asarray, bool):
        with pytest.raises(tz.DTypeError, match="to_numpy"):
            convert(x)


@pytest.mark.parametrize("layout", VIEWS)
def test_every_layout(cuda, layout):
    x = VIEWS[layout](sample((3, 4, 5, 7)))
    view = upload(x, offset=1)
    assert_same(fetch(tz.negative(view)), -x)
    assert_same(view.to_numpy(), x)


def test_elements_that_are_not_aligned(cuda):
    x = sample(9, "int32")
    memory = tz.to_device(np.concatenate([np.zeros(1, np.uint8), x.view(np.uint8)]), cuda)
    assert_same(fetch(tz.negative(memory._view([9], [4], 1, tz._base.dtypes.to_code(x.dtype)))), -x)


def test_scalars_stay_on_the_host(cuda):
    def function(x, a, b, c, n):
        return x * a + b + c + n, a * 2

    compiled, x = tz.jit(function, dynamic=True), sample(5)
    scalars = 0.5, np.float32(2), np.array(3, np.float32), 4
    array, number = compiled(tz.to_device(x, cuda), *scalars)
    assert_same((fetch(array), number), function(x, *scalars))
    # Rank 0 alone does not make an array the host's.
    scalars = 0.5, np.float32(2), tz.to_device(scalars[2], cuda), 4
    assert_same(fetch(compiled(tz.to_device(x, cuda), *scalars)[0]), fetch(array))


def test_one_function_serves_both_devices(cuda):
    total, x = tz.jit(np.sum), np.arange(5)
    for _ in range(2):
        assert_same(total(x), np.int64(10))
        assert_same(fetch(total(tz.to_device(x, cuda))), np.array(10))
    assert total.compile_count == 2


def test_lists_and_captured_arrays_need_no_moving(cuda):
    x = tz.to_device([1, 2], cuda)
    assert fetch(tz.add(x, [10, 20])).tolist() == [11, 22]
    assert tz.add(np.array([1, 2]), [10, 20]).tolist() == [11, 22]
    assert fetch(tz.jit(lambda y: y + np.array([5, 6]) + x)(x)).tolist() == [7, 10]


def test_fills(cuda):
    expected = tz.uniform_fill(9, seed=1)
    assert_same(fetch(tz.uniform_fill(9, seed=1, device=cuda)), expected)
    assert_same(fetch(tz.jit(lambda: -tz.uniform_fill(9, seed=1, device="cuda:0"))()), -expected)
    assert_same(fetch(tz.jit(lambda: tz.uniform_fill(9, seed=1), device=cuda)()), expected)
    out = tz.to_device(np.zeros(9, np.float32), cuda)
    assert_same(fetch(tz.uniform_fill(9, seed=1, out=out)), expected)
    for lengths in ([2, 3], np.array([2, 3])):
        assert fetch(tz.lengths_range_fill(lengths, device=cuda)).tolist() == [0, 1, 0, 1, 2]

    tz.manual_seed(3)
    expected = tz.uniform_fill(9)
    tz.manual_seed(3)
    assert_same(fetch(tz.uniform_fill(9, device=cuda)), expected)


def test_out(cuda):
    x = sample((6, 6))
    moved = tz.to_device(x, cuda)
    assert tz.transpose(moved, out=moved) is moved
    assert_same(fetch(moved), x.T)

    column_major = tz.to_device(np.zeros((6, 6), np.float32).T, cuda)
    assert_same(fetch(tz.negative(moved, out=column_major)), -x.T)

    line, code = tz.to_device(np.arange(9), cuda), tz._base.dtypes.to_code(np.dtype(np.int64))
    tz.add(line._view([8], [8], 0, code), 10, out=line._view([8], [8], 8, code))
    assert fetch(line).tolist() == [0, *range(10, 18)]
    with pytest.raises(tz.InvalidValueError, match="must be dense"):
        tz.add(line._view([4], [8], 0, code), 10, out=line._view([4], [16], 0, code))
    assert fetch(line).tolist() == [0, *range(10, 18)]


def test_derivatives(cuda):
    x, ones = sample(5), np.ones(5, np.float32)
    moved, moved_ones = tz.to_device(x, cuda), tz.to_device(ones, cuda)

    def energy(x, scale):
        return (x * x).sum() * scale

    assert_same(fetch(tz.grad(energy)(moved, 1.0)), 2 * x)
    assert_same(fetch(tz.jvp(np.square, (moved,), (moved_ones,))[1]), 2 * x)
    _, pullback = tz.vjp(energy, moved, 2.0)
    tz.negative(moved, out=moved)
    for cotangent in (1.0, tz.to_device(np.float32(1), cuda)):
        gradient, number = pullback(cotangent)
        assert_same(fetch(gradient), 4 * x)
        assert number == pytest.approx((x * x).sum())
    with pytest.raises(tz.InvalidValueError, match="on cpu, but the call needs it on cuda:0"):
        tz.vjp(np.square, moved)[1](ones)


def test_modules(cuda):
    x, s = sample((3, 5)).T, sample(3)
    module = tz.parse(MODULE)
    result = module.scale(tz.to_device(x, cuda), tz.to_device(s, cuda))
    assert_same(fetch(result), module.scale(x, s))
    assert [*map(fetch, module.swap(tz.to_device(np.float32(2), cuda), 7))] == [7, 2]
    assert [*map(fetch, tz.parse(MODULE, device=cuda).swap(2.0, 7))] == [7, 2]


def test_a_declared_gradient(cuda):
    module = tz.parse("""
        func.func @f(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
          %z = tazza.multiply %x, %y : tensor<f32>
          return %z : tensor<f32>
        }
        func.func private @df(tensor<f32>, tensor<f32>) -> tensor<f32>
            attributes {tazza.grad = @f, tazza.wrt = [0]}
    """)
    assert fetch(module.df(tz.to_device(np.float32(2), cuda), 3.0)) == 3


def test_another_library_s_memory_is_held_until_the_work_is_done(cuda):
    x = sample(5)
    foreign = Foreign(tz.to_device(x, cuda))
    assert_same(fetch(tz.negative(foreign)), -x)
    assert set(foreign.streams) == {1}

    class Borrowed(Foreign):
        def __dlpack__(self, **options):
            return tz._native.borrow_on_device(self.data).__dlpack__(**options)

    lender, is_released = tz.to_device(x, cuda), threading.Event()
    weakref.finalize(lender, is_released.set)
    result = tz.negative(Borrowed(lender))
    del lender
    gc.collect()
    assert is_released.wait(60)
    assert_same(fetch(result), -x)


def test_a_call_has_one_device(cuda):
    x = sample(3)
    moved = tz.to_device(x, cuda)
    calls = {
        "argument 0 is on cuda:0 and argument 1 is on cpu": lambda: tz.add(moved, x),
        "argument 0 is on cpu and out= is on cuda:0": lambda: tz.negative(x, out=moved),
        "result 0 is on cuda:0, but out= is on cpu": lambda: tz.negative(moved, out=x),
        "function is on cuda and argument 0 is on cpu": lambda: tz.jit(abs, device=cuda)(x),
        "a fill is on cpu": lambda: tz.jit(lambda x: x + tz.range_fill(3, device="cpu"))(moved),
    }
    for message, call in calls.items():
        with pytest.raises(tz.InvalidValueError, match=message):
            call()


def test_what_a_device_cannot_do(cuda):
    moved = tz.to_device(sample(3), cuda)
    with pytest.raises(tz.Error, match="99"):
        tz.range_fill(3, device="cuda:99")
    with pytest.raises(tz.Error):
        tz.jit(abs, optimize=False)(moved)
    with pytest.raises(tz.OutOfMemoryError):
        tz.range_fill(2**45, device=cuda)
    with pytest.raises(tz.OutOfRangeError):
        tz.take(moved, [3])
    assert_same(fetch(tz.negative(moved)), -sample(3))


def test_the_driver_is_not_loaded_until_a_device_is_asked_for():
    script = """if True:
        import numpy as np, tazza as tz
        scale = tz.jit(lambda x, a: x * a)
        scale(np.ones(3), 2.0)
        assert ".entry" in scale.lower(np.ones(3), 2.0, target="cuda:sm_90").text("ptx")
        assert "libcuda" not in open("/proc/self/maps").read()
        if tz.devices() == ["cpu"]:
            try:
                tz.range_fill(3, device="cuda")
            except tz.UnsupportedError:
                pass
            else:
                raise SystemExit("there was no error")
    """
    subprocess.run([sys.executable, "-c", script], check=True)
