"""The race of layers and its checks. Nothing here asserts on a time."""

import json
import sys

import pytest
from c_programs import ROOT, run

from bench.cpu.check import as_list, describe_mismatch
from bench.cpu.reference import make_inputs
from bench.layers import reference, report
from bench.layers.contestants import PEAK_FLOPS, with_tazza
from bench.layers.workloads import LAYERS, Layer
from bench.report import Row, Timing

ONE_OF_EACH_KIND = {(w.kind, w.stride): w.shrink() for w in LAYERS}.values()


@pytest.mark.parametrize("w", ONE_OF_EACH_KIND, ids=lambda w: w.name)
def test_a_check_passes_tazzas_results_and_no_spoiled_one(w):
    inputs = make_inputs(w)
    expected = reference.compute_expected(w, inputs)
    results = as_list(with_tazza.enter("dynamic", w, inputs).calls[0]())
    assert describe_mismatch(w, results, expected, is_peer=False) is None
    results[-1].flat[-1] += 1
    assert describe_mismatch(w, results, expected, is_peer=False)


def test_a_dry_run_writes_its_report(tmp_path):
    options = "--dry-run --rounds 1 --only matmul_f64 conv_stem --who numpy tazza --output"
    done = run(
        sys.executable, "-m", "bench.layers", *options.split(), tmp_path, cwd=ROOT, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "layers.md").read_text() == done.stdout
    rows = json.loads((tmp_path / "layers.json").read_text())["rows"]
    timed = [[who for who, each in row["timings"].items() if each["microseconds"]] for row in rows]
    assert timed == [["numpy", "tazza"], ["tazza"]]


@pytest.mark.parametrize(
    ("ours", "verdict"), [(50, "met"), (66, "met, at the peak"), (67, "missed")]
)
def test_a_target_is_met_by_its_ratio_or_near_the_peak(ours, verdict):
    layer = Layer("product", "matmul", (PEAK_FLOPS // 8, 2, 2), target=2)
    times = {"tazza": ours, "numpy": 400, "xla": 100, "peak": 60}
    row = Row(layer, 0, {who: Timing(time) for who, time in times.items()})
    assert report.judge(row) == ("xla", 100 / ours, verdict)
