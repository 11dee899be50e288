"""The CPU benchmark's machinery and its checks. Nothing here asserts on a time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tazza as tz
from bench.cpu import reference, report
from bench.cpu.check import as_list, describe_mismatch
from bench.cpu.contestants import with_tazza
from bench.cpu.workloads import WORKLOADS
from bench.kinds import FILLS, Workload
from bench.report import Row, Timing

ONE_OF_EACH_KIND = {(w.kind, w.is_approximate): w.shrink() for w in WORKLOADS}.values()


def test_a_wrong_result_fails_the_run_and_is_not_timed(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import tazza as tz\ntz.lengths_range_fill = lambda n, f=tz.lengths_range_fill: f(n) + 1\n"
    )
    options = "--dry-run --rounds 1 --only sum_all lengths_* --who tazza numpy --output"
    run = subprocess.run(
        [sys.executable, "-m", "bench.cpu", *options.split(), tmp_path],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYTHONPATH": f"{tmp_path}:{Path(tz.__file__).parents[1]}"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1, run.stderr
    assert "- lengths_range_fill, tazza: in result 0, element 0 is 1, not " in run.stdout
    assert (tmp_path / "race.md").read_text() == run.stdout
    assert "sum_all" in (tmp_path / "race.svg").read_text()
    rows = json.loads((tmp_path / "race.json").read_text())["rows"]
    timed = [[who for who, each in row["timings"].items() if each["microseconds"]] for row in rows]
    assert timed == [["numpy"], ["numpy", "tazza"]]


@pytest.mark.parametrize("w", ONE_OF_EACH_KIND, ids=lambda w: w.name)
def test_a_check_passes_tazzas_results_and_no_spoiled_one(w):
    inputs = reference.make_inputs(w)
    expected = reference.compute_expected(w, inputs)
    results = [np.array(x) for x in as_list(with_tazza.enter("tazza", w, inputs).calls[0]())]
    assert describe_mismatch(w, results, expected, is_peer=False) is None
    for index, result in enumerate(results):
        spoiled = result.copy()
        if w.kind in FILLS:
            spoiled.flat = np.sort(result, axis=None)
        else:
            spoiled.flat[-1] += 1
        changed = [*results[:index], spoiled, *results[index + 1 :]]
        assert describe_mismatch(w, changed, expected, is_peer=False)


@pytest.mark.parametrize(
    ("ours", "verdict"), [(50, "met"), (65, "met, at the floor"), (67, "missed")]
)
def test_a_target_is_met_by_its_ratio_or_near_the_floor(ours, verdict):
    times = {"tazza": ours, "numpy": 400, "xla": 100, "floor": 60}
    timings = {who: Timing(time) for who, time in times.items()}
    row = Row(Workload("sum", "sum", (8,), target=2), 32, timings)
    assert report.judge(row) == ("xla", 100 / ours, verdict)
