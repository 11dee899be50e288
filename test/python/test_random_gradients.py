"""A quick run of random programs' derivatives, and tests of the machinery that judges them."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from random_programs import reference
from random_programs.arrays import LAYOUTS
from random_programs.gradients.check import check_pipeline
from random_programs.gradients.differences import predict
from random_programs.gradients.generate import build
from random_programs.gradients.program import GradientProgram
from random_programs.modes import GRADIENTS
from random_programs.program import Input, Step
from random_programs.runs import CPU_PIPELINES
from random_programs.search import count_allowed_skips, search
from random_programs.shrink import shrink

import tazza as tz

X = Input("x0", (5, 67), "float64", "normal")
FIRST = X.make()[0, 0].item()

# Each gives no floats, gives floats that depend on nothing, has a straight-through gradient, or has
# no reverse mode.
NOT_DIFFERENTIATED = """
    isnan isinf isfinite signbit logical_and logical_or logical_xor logical_not argmax argmin
    bitwise_and bitwise_or bitwise_xor invert left_shift right_shift lengths_range_fill
    uniform_fill uniform_int_fill gaussian_fill xavier_fill msra_fill
    choose_qparams quantize dequantize fake_quantize argsort searchsorted while_loop
"""


def make_chain(*expressions):
    steps = (Step((Input(f"v{i}", X.shape, X.dtype),), e) for i, e in enumerate(expressions))
    return GradientProgram((X,), tuple(steps), (f"v{len(expressions) - 1}",))


@pytest.mark.parametrize(
    ("pipelines", "count"),
    [
        pytest.param(CPU_PIPELINES, 60, id="cpu"),
        pytest.param(["cuda"], 20, marks=pytest.mark.cuda, id="cuda"),
    ],
)
def test_derivatives_of_random_programs_agree_with_differences(pipelines, count):
    outcomes = list(search(range(count), mode=GRADIENTS, pipelines=pipelines))
    reports = [outcome.report for outcome in outcomes if outcome.report]
    assert not reports, "\n\n".join(reports)
    assert sum(outcome.is_skipped for outcome in outcomes) <= count_allowed_skips(len(outcomes))


def test_programs_cover_every_differentiable_function_and_layout():
    programs = [build(seed) for seed in range(500)]
    inputs = [x for program in programs for x in program.varied]
    source = "".join(program.write_function() for program in programs)
    missing = set(reference.FUNCTIONS) - set(re.findall(r"(?:tz|np)\.(\w+)", source))
    assert missing <= set(NOT_DIFFERENTIATED.split())
    assert {x.layout for x in inputs} == set(LAYOUTS)
    assert {0, 1, 2, 3, 4} <= {len(x.shape) for x in inputs}
    assert {0, 1} <= {size for x in inputs for size in x.shape}
    assert any(program.held for program in programs)


def test_differences_hold_the_true_slope_within_a_narrow_bound():
    program = make_chain("tz.exp(tz.sin(tz.cumsum(x0, 1)))")
    total, direction = X.make().cumsum(1), program.tangents[0].make()
    true_slope = np.exp(np.sin(total)) * np.cos(total) * direction.cumsum(1)
    (estimate,) = predict(program)
    assert np.all(np.abs(estimate.slope - true_slope) <= estimate.slope_error)
    assert np.median(estimate.slope_error) < 1e-7


@pytest.mark.parametrize(
    "expression",
    [
        pytest.param(f"tz.absolute(tz.subtract(x0, {FIRST}))", id="on a kink"),
        pytest.param(f"tz.maximum(x0, {FIRST + 1e-9})", id="beside a kink"),
        pytest.param(f"tz.where(tz.less(x0, {FIRST + 1e-9}), x0, 7.0)", id="beside a jump"),
        pytest.param("tz.floor(tz.divide(tz.exp(x0), tz.exp(x0)))", id="left to rounding"),
        pytest.param("tz.sqrt(tz.relu(x0))", id="flat on a pole"),
    ],
)
def test_a_point_without_a_sure_derivative_is_skipped(expression):
    assert predict(make_chain(expression)) is None


def test_a_tie_between_elements_that_move_together_is_checked():
    program = make_chain("tz.max(tz.pad(x0, ((0, 0), (2, 2)), 'edge'), axis=1)")
    assert check_pipeline(program, predict(program), "tuned") is None


@pytest.mark.parametrize(
    "wrong",
    [
        "tz.multiply(x0, tz.stop_gradient(x0))",
        "tz.square(x0) + 1e-7 * (x0 - tz.stop_gradient(x0))",
    ],
)
def test_check_catches_right_values_with_a_wrong_tangent(wrong):
    expected = predict(make_chain("tz.square(x0)"))
    assert check_pipeline(make_chain(wrong), expected, "tuned").kind == "jvp, wrong tangent"


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda g: tz.flip(g, 1), "wrong gradient"),
        (lambda g: g[:1], "wrong gradient"),
        (lambda g: g * np.nan, "wrong gradient"),
        (lambda g: tz.where(tz.range_fill(g.shape) == 100, 0.0, g), "wrong gradient"),
        (lambda g: g + 1e-8, "not the transpose"),
    ],
)
def test_check_catches_a_wrong_gradient(monkeypatch, spoil, kind):
    true_vjp = tz.vjp

    def spoiled_vjp(function, *primals):
        result, pullback = true_vjp(function, *primals)
        return result, lambda cotangents: tuple(map(spoil, pullback(cotangents)))

    program = make_chain("tz.square(x0)")
    expected = predict(program)
    assert check_pipeline(program, expected, "plain") is None
    monkeypatch.setattr(tz, "vjp", spoiled_vjp)
    assert check_pipeline(program, expected, "plain").kind == f"vjp, {kind}"


def test_shrunk_snippet_runs_as_a_script():
    def scans(candidate):
        return predict(candidate) and "cumsum" in candidate.write_function()

    least = shrink(make_chain("tz.exp(x0)", "tz.cumsum(v0, 1)", "tz.relu(v1)"), scans)
    assert (len(least.steps), [x.shape for x in least.inputs]) == (1, [(1, 1)])
    run = subprocess.run(
        [sys.executable, "-c", least.write_snippet("plain")],
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stdout.count("([array(") == 2
