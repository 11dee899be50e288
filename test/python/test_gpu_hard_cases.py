"""Layouts, streams and sizes that break GPU code, and when a call may wait for the device."""

import gpu_harness
import numpy as np
import pytest
from numpy_oracle import assert_same, sample, whole_numbers

import tazza as tz

pytestmark = pytest.mark.usefixtures("cuda")
static_and_dynamic = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@static_and_dynamic
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(
    "key",
    [np.s_[:, :64], np.s_[:, 1:65], np.s_[1:], np.s_[::-1, 2::2]],
    ids=["padded", "shifted", "dense", "strided"],
)
def test_a_view_whose_rows_are_not_aligned(key, dtype, dynamic):
    def function(x):
        return x + 1, x.T + 1, x.sum(0), x.sum(1), x.cumsum(1)

    x = whole_numbers((37, 67), dtype)[key]
    assert_same(gpu_harness.run(tz.jit(function, dynamic=dynamic), x, offset=1), function(x))


@static_and_dynamic
def test_more_planes_than_a_grids_second_axis_holds(dynamic):
    x = whole_numbers((70000, 1, 2, 2))
    expected = np.pad(x.cumsum(2).cumsum(3), [(0, 0), (0, 0), (1, 0), (1, 0)])
    assert_same(gpu_harness.run(tz.jit(tz.integral_image, dynamic=dynamic), x), expected)


@static_and_dynamic
@pytest.mark.real_gpu
def test_indices_beyond_32_bits(torch, dynamic):
    def call(function, array):
        return tz.jit(function, dynamic=dynamic)(array)

    x = torch.randint(0, 255, (2**31 + 8,), dtype=torch.uint8, device="cuda")
    x[-3] = 255
    matrix = x.view(8, -1)
    assert torch.equal(call(lambda x: x + 1, x), x + 1)
    assert torch.equal(call(lambda x: x.T.copy(), matrix), matrix.T)
    assert torch.equal(call(lambda x: x.max(0), matrix), matrix.amax(0))
    assert call(np.argmax, x).item() == 2**31 + 5

    totals = torch.stack([row.sum() for row in matrix])
    assert torch.equal(call(lambda x: x.sum(1, "int64"), matrix), totals)
    running = call(lambda x: x.cumsum(dtype="uint8"), x)
    assert torch.equal(running[1:] - running[:-1], x[1:])
    assert running[0] == x[0]


@pytest.mark.real_gpu
def test_work_joins_the_callers_current_stream(torch):
    function = tz.jit(lambda x: (x * 2, x.sum()))
    x = torch.zeros(2**20, device="cuda")
    function(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # This holds the stream for so many cycles, so that work on any other would see zeros.
        torch.cuda._sleep(10**8)
        doubled, total = function(x.fill_(3))
        assert (doubled.min().item(), total.item()) == (6, 3 * 2**20)


def count_waits(function, *args):
    """How often the host waits for the device during a call that compiles nothing."""
    count = gpu_harness.get_emulated
    args = gpu_harness.send(args)
    function(*args)
    launches, waits = count("launches"), count("synchronizations")
    function(*args)
    assert count("launches") > launches
    return count("synchronizations") - waits


def train(x, scale):
    def loss(x, scale):
        return tz.channel_shuffle(tz.relu(tz.batch_norm(x, scale, scale)), 2).sum()

    return tz.grad(loss, (0, 1))(x, scale)


X, SCALE = sample((3, 4, 67)), sample(4)
NEVER_WAIT = {
    "numbers": (lambda x, a, n: x[:, :n] * a, X, 0.5, 2),
    "split sum and scan": (lambda x: (x.sum(), x.cumsum()), sample(100_003)),
    "gradient": (train, X, SCALE),
    "constants": (lambda x: x * SCALE[:, None], X),
    "checked bounds": (lambda x, low: x + tz.uniform_fill(x.shape, low, 2.0), X, 1.0),
    "checked scale": (lambda x, scale: tz.quantize(x, scale, 3), X, 0.1),
    "chosen scale": (lambda x: tz.fake_quantize(x, *tz.choose_qparams(x)), X),
    "integral image": (tz.integral_image, X),
}


@static_and_dynamic
@pytest.mark.emulator
@pytest.mark.parametrize("case", NEVER_WAIT)
def test_a_call_does_not_wait_for_the_device(case, dynamic):
    function, *args = NEVER_WAIT[case]
    assert count_waits(tz.jit(function, dynamic=dynamic), *args) == 0


@pytest.mark.emulator
@pytest.mark.parametrize("function", [tz.lengths_range_fill, lambda indices: tz.take(X, indices)])
def test_a_size_or_check_that_depends_on_data_waits(function):
    assert count_waits(tz.jit(function), np.int32([3, 0, 2])) > 0
