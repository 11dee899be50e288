"""The order of work among streams. The emulator runs a stream only when something waits for it."""

import contextlib
import ctypes
import gc
import subprocess
import sys
import types

import numpy as np
import pytest
from gpu_harness import get_emulated, get_environment, load_driver, set_emulated

import tazza as tz

pytestmark = [pytest.mark.emulator, pytest.mark.usefixtures("cuda")]

double = tz.jit(lambda x: x * 2)
add = tz.jit(lambda x, y: x + y)


def call_driver(name, *args):
    assert getattr(load_driver(), name)(*args) == 0


def make_library(stream):
    """As much of CuPy as Tazza uses, whose current stream is `stream`."""
    pool = []

    class Array:
        device = contextlib.nullcontext()

        def __init__(self, shape, dtype=np.float32):
            self.memory = tz.to_device(np.zeros(shape, dtype), "cuda")
            pool.append(self.memory)
            tz._native.wait_for_default_stream(0)

        def __dlpack__(self, stream, max_version):
            assert stream == -1, "this library is never asked to synchronize"
            return self.memory.__dlpack__(max_version=max_version)

        def __dlpack_device__(self):
            return self.memory.__dlpack_device__()

        def _copy(self, name, to, source):
            size = ctypes.c_size_t(self.memory.size * self.memory.dtype.itemsize)
            call_driver(name, ctypes.c_void_p(to), ctypes.c_void_p(source), size, stream)

        def fill(self, value):
            data = np.full(self.memory.shape, value, self.memory.dtype)
            self._copy("cuMemcpyHtoDAsync_v2", self.memory._address, data.ctypes.data)
            return self

        def tolist(self):
            data = np.empty(self.memory.shape, self.memory.dtype)
            self._copy("cuMemcpyDtoHAsync_v2", data.ctypes.data, self.memory._address)
            call_driver("cuStreamSynchronize", stream)
            return data.tolist()

    current = types.SimpleNamespace(ptr=stream.value)
    cuda = types.SimpleNamespace(get_current_stream=lambda device: current)
    return types.SimpleNamespace(ndarray=Array, empty=Array, cuda=cuda)


@pytest.fixture
def library(monkeypatch):
    context, stream, non_blocking = ctypes.c_void_p(), ctypes.c_void_p(), 1
    call_driver("cuInit", 0)
    call_driver("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call_driver("cuCtxPushCurrent_v2", context)
    call_driver("cuStreamCreate", ctypes.byref(stream), non_blocking)
    library = make_library(stream)
    library.stream = stream
    monkeypatch.setitem(sys.modules, "cupy", library)
    yield library
    call_driver("cuStreamSynchronize", stream)
    call_driver("cuStreamDestroy_v2", stream)
    call_driver("cuCtxPopCurrent_v2", ctypes.byref(context))


@pytest.mark.parametrize("stride", [4, 8])
def test_an_input_that_is_still_being_written(library, stride):
    x, view, out = library.empty(6), library.empty(3), library.empty(3)
    view.memory = x.memory._view([3], [stride], 0, tz._base.dtypes.to_code(x.memory.dtype))
    double(view, out=out)

    waits = get_emulated("synchronizations")
    x.fill(3)
    double(view, out=out)
    x.fill(0)
    assert get_emulated("synchronizations") == waits
    assert out.tolist() == [6, 6, 6]
    x.fill(4)
    assert double(view).tolist() == [8, 8, 8]


def test_an_array_of_another_stream_is_written_before_and_after(library):
    x, out = library.empty(3), library.empty(3)
    own = tz.constant_fill(3, 5.0, device="cuda")
    add(own, x.fill(1), out=out)
    tz.constant_fill(3, 0.0, out=own)
    assert own.to_numpy().tolist() == [0, 0, 0]
    assert out.tolist() == [6, 6, 6]

    double(x.fill(2), out=own)
    assert own.to_numpy().tolist() == [4, 4, 4]
    assert tz.to_device(x.fill(7), "cpu").tolist() == [7, 7, 7]
    assert tz.to_device(x.fill(8), "cuda").to_numpy().tolist() == [8, 8, 8]


def test_memory_that_is_lent_outlives_the_borrower_s_work(library):
    borrowed, out = library.empty(3), library.empty(3)
    own = tz.constant_fill(3, 5.0, device="cuda")
    capsule = own.__dlpack__(stream=library.stream.value)
    borrowed.memory = own
    double(borrowed, out=out)
    del borrowed, own, capsule
    call_driver("cuStreamSynchronize", None)
    assert out.tolist() == [10, 10, 10]


@contextlib.contextmanager
def capture(kind=1):
    spoiled = get_emulated("spoiled_captures")
    set_emulated("capturing", kind)
    try:
        yield
    finally:
        set_emulated("capturing", 0)
    assert get_emulated("spoiled_captures") == spoiled


@pytest.mark.parametrize("kind", [1, 2], ids=["non-blocking", "blocking"])
def test_a_capture_takes_device_arrays_and_survives_what_is_dropped(library, kind):
    x, out = library.empty(3).fill(1), library.empty(3)
    own, written = (tz.constant_fill(3, 5.0, device="cuda") for _ in range(2))
    dropped = [tz.jit(lambda x: x - 7), tz.range_fill(3, device="cuda")]
    dropped += [dropped[0](own), dropped[1].__dlpack__(stream=library.stream.value)]
    tz.negative(own, out=own)
    with capture(kind):
        add(own, x, out=out)
        double(x, out=written)
        own.__dlpack__(stream=library.stream.value)
        dropped.clear()
        gc.collect()
    assert out.tolist() == [-4, -4, -4]
    assert written.to_numpy().tolist() == [2, 2, 2]


def test_a_capture_takes_only_a_seed_that_a_replay_reads(library):
    x, out, seed = library.empty(4).fill(1), library.empty(4), library.empty((), np.int64).fill(3)

    def noisy(x):
        return x * tz.uniform_fill(4)

    for call in (
        lambda: tz.uniform_fill(4, out=out),
        lambda: tz.jit(noisy)(x, out=out),
        lambda: tz.vjp(noisy, x),
    ):
        call()
        with capture(), pytest.raises(tz.UnsupportedError, match="every replay would repeat"):
            call()
    with capture():
        tz.uniform_fill(4, seed=seed, out=out)
    assert out.tolist() == tz.uniform_fill(4, seed=3).tolist()


def test_a_call_that_a_replay_would_miss_is_refused(library):
    own = tz.range_fill(3, device="cuda")
    for call in (lambda: tz.uniform_fill(4, device="cuda"), lambda: double(own, out=own)):
        with capture(), pytest.raises(tz.UnsupportedError, match="would miss this call"):
            call()
    assert double(own).to_numpy().tolist() == [0, 2, 4]


def test_a_capture_takes_a_closure_s_device_array_only_as_a_constant(library):
    x, out, weights = library.empty(3).fill(1), library.empty(3), library.empty(3).fill(4)
    frozen = tz.constant(weights)
    weigh, weigh_frozen = tz.jit(lambda x: x * weights), tz.jit(lambda x: x * frozen)
    weigh(x, out=library.empty(3))
    with capture():
        with pytest.raises(tz.UnsupportedError, match="captured into a CUDA graph"):
            weigh(x, out=out)
        weigh_frozen(x, out=out)
    assert out.tolist() == [4, 4, 4]


def test_calls_leave_no_memory_or_code_behind():
    def work():
        x = tz.range_fill((40, 50), device="cuda")
        reversed_rows = x._view(x.shape, (200, -4), 196, tz._base.dtypes.to_code(x.dtype))
        tz.jit(lambda x: x - x.max())(reversed_rows, out=x).to_numpy()

    def count_live():
        gc.collect()
        tz.to_device(0, "cuda").to_numpy()
        return get_emulated("live_allocations"), get_emulated("live_modules")

    work()
    before = count_live()
    work()
    assert count_live() == before


def test_a_failure_of_the_driver_is_an_error():
    x = tz.to_device(np.ones(3), "cuda")
    double(x)
    calls = get_emulated("calls")
    double(x)
    errors = []
    for number in range(1, get_emulated("calls") - calls + 1):
        set_emulated("failing_call", get_emulated("calls") + number)
        try:
            assert double(x).to_numpy().tolist() == [2, 2, 2]
        except tz.Error as error:
            errors.append(error)
        finally:
            set_emulated("failing_call", 0)
    assert any("cuLaunchKernel" in str(error) for error in errors)

    too_long = x._view([2**16], [8], 0, tz._base.dtypes.to_code(x.dtype))
    with pytest.raises(tz.DeviceError):
        double(too_long).to_numpy()
    assert double(x).to_numpy().tolist() == [2, 2, 2]


def run_emulated(script, **settings):
    variables = {f"TAZZA_SIMT_{name.upper()}": str(value) for name, value in settings.items()}
    subprocess.run([sys.executable, "-c", script], env=get_environment() | variables, check=True)


def test_two_older_devices():
    script = """if True:
        import pytest, tazza as tz
        assert tz.devices() == ["cpu", "cuda:0", "cuda:1"]
        first, second = (tz.range_fill(3, device=name) for name in ("cuda", "cuda:1"))
        shift = tz.jit(lambda x: x + tz.range_fill(3, device="cuda"))
        assert "sm_80" in shift.lower(second).text("ptx")
        for x in (first, second, tz.to_device(first, "cuda:1")):
            assert (shift(x).device, shift(x).to_numpy().tolist()) == (x.device, [0, 2, 4])
        with pytest.raises(tz.InvalidValueError, match="cuda:0 and argument 1 is on cuda:1"):
            tz.add(first, second)
    """
    run_emulated(script, devices=2, capability=86)


def test_a_device_that_is_too_old_is_passed_over():
    script = """if True:
        import pytest, tazza as tz
        assert tz.devices() == ["cpu", "cuda:1"]
        assert tz.range_fill(3, device="cuda").device == tz.to_device(1, "cuda").device == "cuda:1"
        with pytest.raises(tz.UnsupportedError, match="needs compute capability 8.0"):
            tz.range_fill(3, device="cuda:0")
    """
    run_emulated(script, devices=2, first_capability=75)


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"capability": 75}, "has 7.5"), ({"driver_version": 12000}, "supports CUDA 12.0")],
)
def test_no_device_is_listed_that_cannot_be_used(setting, message):
    script = f"""if True:
        import pytest, tazza as tz
        assert tz.devices() == ["cpu"]
        with pytest.raises(tz.UnsupportedError, match={message!r}):
            tz.range_fill(3, device="cuda")
    """
    run_emulated(script, **setting)


def test_a_device_without_memory_pools():
    script = """if True:
        import tazza as tz
        centre = tz.jit(lambda x: x - x.max())
        assert centre(tz.range_fill(3, device="cuda")).to_numpy().tolist() == [-2, -1, 0]
    """
    run_emulated(script, memory_pools=0)
