"""A quick run of random programs, and tests of the machinery that judges them."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy_oracle import BFLOAT16, DTYPES
from random_programs import reference
from random_programs.arrays import LAYOUTS
from random_programs.check import check_pipeline, describe_mismatch, predict
from random_programs.generate import generate
from random_programs.program import Input, Program, Step
from random_programs.reference.rounding import convert
from random_programs.search import search
from random_programs.shrink import shrink
from random_programs.worker import Worker

import tazza as tz


def make_chain(x, *expressions):
    steps = (Step((Input(f"v{i}", x.shape, x.dtype),), e) for i, e in enumerate(expressions))
    return Program((x,), tuple(steps), (f"v{len(expressions) - 1}",))


def test_random_programs_agree_with_numpy():
    reports = [outcome.report for outcome in search(range(240)) if outcome.report]
    assert not reports, "\n\n".join(reports)


@pytest.mark.parametrize("chip", ["80", "90"])
def test_random_programs_agree_with_numpy_on_a_gpu(cuda, monkeypatch, chip):
    monkeypatch.setenv("TAZZA_SIMT_CAPABILITY", chip)
    seeds = range(100 * int(chip), 100 * int(chip) + 40)
    reports = [outcome.report for outcome in search(seeds, pipelines=["cuda"]) if outcome.report]
    assert not reports, "\n\n".join(reports)


def test_programs_cover_every_function_dtype_and_layout():
    programs = [generate(seed)[0] for seed in range(1000, 1600)]
    inputs = [x for program in programs for x in program.inputs]
    source = "".join(program.write_function() for program in programs)
    assert set(re.findall(r"(?:tz|np)\.(\w+)", source)) == set(reference.FUNCTIONS)
    assert {x.dtype for x in inputs} == {dtype.name for dtype in DTYPES}
    assert {x.layout for x in inputs} == set(LAYOUTS)
    assert {0, 1, 2, 3, 4} <= {len(x.shape) for x in inputs}
    sizes = {size for x in inputs for size in x.shape}
    assert {0, 1} <= sizes
    assert max(sizes) > 100_000


def test_a_seed_always_gives_the_same_program():
    assert generate(7)[0] == generate(7)[0] != generate(8)[0]


@pytest.mark.parametrize(
    ("values", "expression", "ulps"),
    [
        ("spread", "tz.multiply(x0, 0.1)", 1),
        ("whole", "tz.cumsum(x0, 1)", 1),
        ("spread", "tz.gaussian_fill(x0.shape, seed=1)", 1),
        ("positive", "tz.exp(x0)", 9),
        ("positive", "tz.sum(x0, axis=1)", 70),
    ],
)
def test_comparison_catches_one_element_that_is_just_too_far_off(values, expression, ulps):
    x = Input("x0", (5, 67), "float32", values)
    program = make_chain(x, expression)
    (expected,), (actual,) = predict(program), tz.jit(program.define(tz))(x.make())
    assert describe_mismatch(actual, expected) is None
    actual.view(np.int32).flat[-1] += ulps
    assert describe_mismatch(actual, expected).startswith(f"1 of {actual.size} float32")


@pytest.mark.parametrize(
    "wrong", ["tz.negative(x0)", "tz.astype(x0, 'float64')", "x0[1:]", "tz.divide(x0, x0)"]
)
def test_check_catches_a_wrong_sign_dtype_shape_or_nan(wrong):
    zeros = Input("x0", (3,), "float32", (0, 0))
    expected = predict(make_chain(zeros, "tz.absolute(x0)"))
    assert check_pipeline(make_chain(zeros, wrong), expected, "tuned").kind == "wrong result"


def test_an_inexact_value_cannot_reach_a_discontinuous_op():
    x = Input("x0", (5,), "float32", "spread")
    assert predict(make_chain(x, "tz.argmax(tz.square(x0))")) is not None
    assert predict(make_chain(x, "tz.argmax(tz.tanh(x0))")) is None


def test_reference_rounds_to_bfloat16_once():
    assert convert(1 + 2.0**-8 + 2.0**-40, BFLOAT16) == 1 + 2.0**-7


def test_shrinker_removes_ops_and_then_sizes():
    x = Input("x0", (40, 300), "float32", "spread", "strided")
    program = make_chain(x, "tz.exp(x0)", "tz.add(v0, x0)", "tz.cumsum(v1, 1)", "tz.relu(v2)")

    def scans_a_long_row(candidate):
        is_long = any(x.shape[-1] > 8 for x in candidate.inputs)
        return predict(candidate) and is_long and "cumsum" in candidate.write_function()

    least = shrink(program, scans_a_long_row)
    assert len(least.steps) == 1
    assert [(x.shape, x.layout) for x in least.inputs] == [((1, 9), "row-major")]


def test_snippet_runs_as_a_script():
    x = Input("x0", (2, 3), "bfloat16", "edges")
    snippet = make_chain(x, "tz.isnan(x0)").write_snippet("plain")
    run = subprocess.run(
        [sys.executable, "-c", snippet],
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stdout.startswith("[array(")


def test_worker_reports_a_crash_and_carries_on():
    x = Input("x0", (3,), "float32")
    # Only the traced function has a `tz` with a `jit`, so the reference survives.
    dies = make_chain(x, "__import__('os')._exit(3) if 'jit' in dir(tz) else x0")
    worker = Worker()
    try:
        program, failure = worker.check(dies)
        assert (program, failure.pipeline, failure.kind) == (dies, "tuned", "crash")
        assert worker.check(make_chain(x, "tz.relu(x0)"))[1] is None
    finally:
        worker.stop()
