"""A kernel's bits do not depend on how many threads run it."""

import numpy as np
import pytest

import tazza as tz

SHAPE = (6, 5, 211, 223)
PROGRAMS = {
    "uniform": lambda x: tz.uniform_fill(x.shape, seed=1),
    "uniform_int": lambda x: tz.uniform_int_fill(x.shape, 0, 3 * 2**29, seed=2),
    "gaussian": lambda x: tz.gaussian_fill(x.shape, seed=3, offset=1),
    "xavier": lambda x: tz.xavier_fill(x.shape, seed=4),
    "msra": lambda x: tz.msra_fill(x.shape, seed=5),
    "sum": lambda x: x.sum(),
    "column_sums": lambda x: x.sum((0, 1, 2)),
    "moments": lambda x: np.stack(tz.channel_moments(x)),
    "integral_image": tz.integral_image,
    "softmax": lambda x: tz.softmax(x, -1),
}


@pytest.fixture
def _restore_threads():
    count = tz.get_num_threads()
    yield
    tz.set_num_threads(count)


@pytest.mark.usefixtures("_restore_threads")
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_same_bits(name, dynamic):
    x = np.random.default_rng(0).standard_normal(SHAPE, dtype=np.float32)
    function = tz.jit(PROGRAMS[name], dynamic=dynamic)
    results = set()
    for count in (1, 2, 7):
        tz.set_num_threads(count)
        results.add(function(x).tobytes())
    assert len(results) == 1
