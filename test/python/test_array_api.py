"""The array API standard: its names and signatures, its results, and other libraries' code."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy_oracle import assert_same, run_numpy, sample

import tazza as tz
from tazza import array_api

strict = pytest.importorskip("array_api_strict")

NAMES = [
    n
    for n in strict.__all__
    if n not in ("fft", "Device", "__version__") and "strict" not in n.lower()
]
LINALG = [name for name in strict.linalg.__all__ if hasattr(array_api.linalg, name)]


def describe(function):
    parameters = inspect.signature(function).parameters.values()
    # array-api-strict tells an option that was left out from None, and `axis` was once optional.
    return [
        (p.name, p.kind, None if "Undef" in repr(p.default) else p.default)
        if (function.__name__, p.name) != ("expand_dims", "axis")
        else p.kind
        for p in parameters
    ]


def test_names_and_signatures():
    pairs = [(getattr(array_api, name), getattr(strict, name)) for name in NAMES]
    pairs += [(getattr(array_api.linalg, name), getattr(strict.linalg, name)) for name in LINALG]
    assert len(LINALG) == 11
    for own, model in pairs:
        if inspect.isfunction(model):
            assert describe(own) == describe(model), model.__name__


# x and y hold floats, k integers, i indices and b bools.
CALLS = """
    xp.asarray([[1, 2]], dtype=xp.float32); xp.asarray(x, copy=True); xp.asarray(True)
    xp.arange(2, 9, 3); xp.arange(0.5, 3, dtype=xp.float32); xp.linspace(0, 1, 4, endpoint=False)
    xp.eye(2, 3, k=1); xp.full((2,), 7); xp.zeros(()); xp.ones((1, 2), dtype=xp.int8)
    xp.full_like(k, 3); xp.zeros_like(x, dtype=xp.bool); xp.ones_like(b); xp.empty((2, 0))
    xp.empty_like(x).shape; xp.meshgrid(i, i[:2], indexing="ij")[1]; xp.tril(x); xp.triu(x, k=1)
    xp.astype(x, xp.int16); xp.broadcast_arrays(x, x[0, :])[1]; xp.broadcast_to(i, (2, 3))
    xp.broadcast_shapes(x.shape, (2, 1, 1)); xp.can_cast(k, xp.int8); xp.iinfo(k).max
    float(xp.finfo(x).eps); xp.isdtype(k.dtype, ("bool", "integral"))
    xp.result_type(k, xp.uint8, 1) == xp.int32; xp.isdtype(x.dtype, xp.float32)
    xp.clip(x, -0.5); xp.clip(k, max=k[0, :]); xp.where(b, x, 0.0); xp.nonzero(b)
    xp.take(x, i, axis=1); xp.take_along_axis(x, xp.argsort(y)); xp.matmul(x, y.mT)
    xp.tensordot(x, y, axes=((0,), (0,))); xp.matrix_transpose(x); xp.vecdot(x, y, axis=-2)
    xp.concat([x, y], axis=None); xp.expand_dims(x, axis=-1); xp.flip(x, axis=0)
    xp.moveaxis(x, 0, 1); xp.permute_dims(x, (1, 0)); xp.repeat(x, i, axis=1); xp.repeat(x, 2)
    xp.reshape(x.T, (-1,), copy=True); xp.roll(x, (1, 2), axis=(0, 1)); xp.squeeze(x[:1, :], 0)
    xp.stack([x, y], axis=1); xp.tile(i, (2, 1)); xp.unstack(x, axis=1)
    xp.argmax(x); xp.argmin(x, axis=0, keepdims=True); xp.count_nonzero(b, axis=1)
    xp.searchsorted(x[0, :], y, side="right", sorter=xp.argsort(x[0, :])); xp.isin(i, i[:1])
    tuple(xp.unique_all(i)); tuple(xp.unique_counts(i)); tuple(xp.unique_inverse(i))
    xp.sort(xp.unique_values(i)); xp.sort(x, axis=0, descending=True)
    xp.argsort(i, descending=True)
    xp.cumulative_sum(i, include_initial=True); xp.cumulative_prod(x, axis=1); xp.diff(x, n=2)
    xp.max(x); xp.min(k, axis=0); xp.mean(x, axis=(0, 1), keepdims=True); xp.prod(x, axis=0)
    xp.sum(k); xp.sum(k, dtype=xp.float64); xp.std(x, correction=1); xp.var(x, correction=0.5)
    xp.all(b); xp.any(x, axis=0); xp.linalg.cross(x, y); xp.linalg.diagonal(x, offset=1)
    xp.linalg.matrix_norm(x, ord=1); xp.linalg.matrix_power(x[:3, :], 3); xp.linalg.trace(x)
    xp.linalg.outer(i, i); xp.linalg.vector_norm(x, axis=0, ord=3); x.to_device(x.device)
"""


def list_calls():
    yield from (call.strip() for line in CALLS.strip().splitlines() for call in line.split("; "))
    for name in NAMES:
        if getattr(getattr(strict, name), "__module__", "").endswith("_elementwise_functions"):
            operands = {"bitwise": ("k", "i32"), "logical": ("b", "~b")}.get(name[:7], "xy")
            count = len(inspect.signature(getattr(strict, name)).parameters)
            if name not in ("clip", "imag"):
                yield f"xp.{name}({', '.join(operands[:count])})"


def make_operands():
    k, i = sample((4, 3), "int32") >> 20, np.array([2, 0, 2])
    x, y = (sample((4, 3), "float64", seed) for seed in (1, 2))
    return {"x": x, "y": y, "k": k, "i": i, "i32": i.astype(np.int32), "b": y > 0}


def to_numpy(tree):
    def convert(x):
        return np.from_dlpack(x) if type(x).__name__ == "Array" else np.asarray(x)

    return tz.tree.map(convert, tree)


def evaluate(calls, xp, operands):
    return to_numpy({call: run_numpy(eval, call, {"xp": xp, **operands}) for call in calls})


def get_expected(calls):
    return evaluate(calls, strict, tz.tree.map(strict.asarray, make_operands()))


def test_results():
    calls = [*list_calls()]

    def run(**operands):
        xp = operands["x"].__array_namespace__()
        return {call: eval(call, {"xp": xp, **operands}) for call in calls}

    results = tz.jit(run, dynamic=True, optimize=False)(**make_operands())
    assert_same(to_numpy(results), get_expected(calls), rtol=1e-12)


def test_functions_work_outside_jit():
    calls = [*list_calls()][::7]
    assert_same(evaluate(calls, array_api, make_operands()), get_expected(calls), rtol=1e-12)


def test_what_the_namespace_tells_of_itself():
    info = array_api.__array_namespace_info__()
    assert info.capabilities().keys() == strict.__array_namespace_info__().capabilities().keys()
    assert info.default_device() in info.devices()
    assert info.default_dtypes()["real floating"] == array_api.zeros(1).dtype
    assert [*info.dtypes(kind=("bool", "real floating"))] == ["bool", "float32", "float64"]


def test_the_device_is_that_of_the_call(cuda):
    def make(x):
        return x.device, x + x.__array_namespace__().ones(2, device=x.device)

    device, result = tz.jit(make)(tz.to_device(np.ones(2), cuda))
    assert (device, result.to_numpy().tolist()) == ("cuda:0", [2, 2])
    with pytest.raises(tz.InvalidValueError, match="runs on one device"):
        tz.jit(lambda x: x.to_device(cuda))(np.ones(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.__array_namespace__(api_version="1999.12"), "versions .* not '1999.12'"),
        (lambda x: array_api.asarray(x, dtype=array_api.int8, copy=False), "takes a copy"),
        (lambda x: array_api.astype(x, array_api.complex64), "no complex numbers"),
        (lambda x: array_api.linalg.solve(x, x), "no matrix factorizations"),
        (lambda x: array_api.take(x, x.argmax(0)), "needs an axis"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tz.Error, match=message):
        tz.jit(call)(np.eye(2))


def test_scipy_and_scikit_learn_compile_unchanged():
    script = Path(__file__).with_name("array_api_libraries.py")
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    subprocess.run([sys.executable, script], env=environment, check=True, timeout=300)
