import functools

import pytest

import tazza as tz

pytest.register_assert_rewrite("numpy_oracle")


@pytest.fixture(params=["tuned-static", "tuned-dynamic", "plain-static", "plain-dynamic"])
def jit(request):
    """`tz.jit` for each pipeline, with static and with dynamic sizes."""
    return _configure(request.param)


@pytest.fixture(params=["tuned-dynamic", "plain-static"])
def either_jit(request):
    """Half of `jit`, for tests that are about the tracer more than the kernels."""
    return _configure(request.param)


def _configure(mode):
    pipeline, sizes = mode.split("-")
    return functools.partial(tz.jit, optimize=pipeline == "tuned", dynamic=sizes == "dynamic")
