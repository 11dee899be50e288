"""The race of steps and its checks. Nothing here asserts on a time."""

import sys

import numpy as np
import pytest
from c_programs import ROOT, run

from bench.cpu.check import as_list, describe_mismatch
from bench.cpu.reference import make_inputs
from bench.steps import reference, with_tazza
from bench.steps.workloads import STEPS


@pytest.mark.parametrize("w", {w.kind: w.shrink() for w in STEPS}.values(), ids=lambda w: w.kind)
def test_a_check_passes_tazzas_results_and_no_spoiled_one(w):
    inputs = make_inputs(w)
    expected = reference.compute_expected(w, inputs)
    (call,), fetch = with_tazza.enter("tazza", w, inputs)
    results = [*map(np.array, as_list(fetch(call())))]
    assert describe_mismatch(w, results, expected, is_peer=False) is None
    results[0].flat[-1] += 1e-3
    assert describe_mismatch(w, results, expected, is_peer=False)


def test_a_dry_run_writes_its_report(tmp_path):
    options = "--dry-run --rounds 1 --only scalar_loop_1000 --who tazza --output"
    done = run(sys.executable, "-m", "bench.steps", *options.split(), tmp_path, cwd=ROOT, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "steps.md").read_text() == done.stdout
    assert " ns " in done.stdout
