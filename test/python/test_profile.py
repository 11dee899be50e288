"""`tz.profile` accounts for every dispatch. How long they take is not tested."""

import json
from itertools import pairwise

import gpu_harness
import numpy as np
import pytest

import tazza as tz

X = np.ones((30, 8), np.float32)
FIRST_LINE = 16


def running_totals(x):
    squares = x * x
    totals = squares.sum(0)
    return np.cumsum(totals)


def summarize(profile):
    return sorted(
        (k.dispatches, k.bytes, k.operations, [line - FIRST_LINE for _, line in k.source])
        for k in profile.kernels
    )


EXPECTED = [(1, 2 * 8 * 4, 8, [3]), (1, (30 + 1) * 8 * 4, 2 * 30 * 8, [1, 2])]


def test_bytes_arithmetic_and_lines(jit):
    profile = tz.profile(jit(running_totals), X)
    assert summarize(profile) == EXPECTED
    assert {file for kernel in profile.kernels for file, _ in kernel.source} == {__file__}
    times = [kernel.seconds for kernel in profile.kernels]
    assert times == sorted(times, reverse=True)
    assert min(times) > 0


def test_on_a_gpu(cuda):
    assert summarize(tz.profile(running_totals, tz.to_device(X, cuda))) == EXPECTED
    assert gpu_harness.is_usable()


def test_the_table():
    header, *rows, total, _ = str(tz.profile(running_totals, X)).splitlines()
    assert header.split()[:2] == ["kernel", "runs"]
    assert sorted(row.split()[-1] for row in rows) == [
        "test_profile.py:17-18",
        "test_profile.py:19",
    ]
    assert total.split()[:2] == ["total", "2"]


def test_the_trace_has_each_dispatch_and_the_table_each_kernel(tmp_path):
    def repeated(x, *, times):
        for _ in range(times):
            x = np.cumsum(x)
        return x

    profile = tz.profile(tz.jit(repeated, static_argnames="times"), X[0], times=5)
    assert [(k.dispatches, k.bytes) for k in profile.kernels] == [(5, 5 * 64)]
    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(e["name"], e["ph"], e["args"]["bytes"]) for e in events] == [
        ("repeated.kernel0", "X", 64)
    ] * 5
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(events))


def test_sizes_from_data_and_tables_that_are_barely_read():
    table, indices = np.ones(10_000, np.float32), np.arange(3)
    assert max(k.bytes for k in tz.profile(lambda t, i: t[i], table, indices).kernels) < 100

    def count_operations(count):
        x = (np.arange(100) < count).astype(np.float32)
        return sum(k.operations for k in tz.profile(lambda x: x[x > 0] * 3, x).kernels)

    assert count_operations(0) < count_operations(10) < count_operations(90)


def test_gradients_modules_and_programs_without_kernels():
    assert tz.profile(tz.grad(lambda x: np.tanh(x).sum()), X).kernels
    module = tz.parse(tz.jit(running_totals).lower(X).text())
    assert [row[:3] for row in summarize(tz.profile(module.running_totals, X))] == [
        row[:3] for row in EXPECTED
    ]
    assert tz.profile(lambda x: None, X).kernels == ()


def test_captured_weights_are_prepared_outside_the_profile():
    weights = tz.constant(np.ones((64, 512), np.float32))
    (kernel,) = tz.profile(lambda x: x * np.exp(weights).sum(0), weights[0].copy()).kernels
    assert kernel.operations == 512


def test_what_cannot_be_profiled(tmp_path):
    with pytest.raises(tz.OutOfRangeError):
        tz.profile(lambda x, i: x[i], X, np.array([99]))
    with pytest.raises(tz.TraceError, match="outside jit"):
        tz.jit(lambda x: tz.profile(np.exp, x))(X)
    spec = tz.Spec(X.shape, X.dtype)
    with pytest.raises(tz.TraceError, match="Spec has no data"):
        tz.profile(running_totals, spec)
    _, library = tz.jit(running_totals).export(tmp_path / "k", spec, shared=True)
    with pytest.raises(tz.UnsupportedError, match="exported library"):
        tz.profile(tz.load(library).running_totals, X)


def test_a_tensor_that_requires_grad():
    torch = pytest.importorskip("torch")
    x = torch.ones(30, 8, requires_grad=True)
    with pytest.raises(tz.InvalidValueError, match=r"profile grad\(f\)"):
        tz.profile(running_totals, x)
    with torch.no_grad():
        assert summarize(tz.profile(running_totals, x)) == summarize(tz.profile(running_totals, X))
