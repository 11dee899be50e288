"""The model benchmark's check and verdicts. Nothing here asserts on a measured time."""

import pytest

torch = pytest.importorskip("torch")

from bench.models import check, report
from bench.models.cases import Case, Record

TRAINING = Case("shufflenet_v2_x1_0", "training", 16, 224, "contiguous")


def make_outcome(**changes):
    ones = torch.ones(4)
    gradients = {"large": 100 * ones, "usual": ones, "small": ones / 10, "noise": 1e-9 * ones}
    return {"outputs": {"logits": ones}, "gradients": gradients | changes}


def test_the_check_passes_rounding():
    rounded = make_outcome(usual=torch.full([4], 1.01), noise=torch.full([4], -1e-9))
    differences = check.compare(rounded, make_outcome())
    assert differences == {"outputs": 0, "gradients": pytest.approx(0.01, rel=1e-4)}


@pytest.mark.parametrize(
    "wrong",
    [torch.zeros(4), torch.full([4], torch.nan), torch.full([1], 0.1), None],
    ids=["zero", "nan", "broadcast", "missing"],
)
def test_the_check_finds_one_small_wrong_tensor(wrong):
    with pytest.raises(check.MismatchError, match="small"):
        check.compare(make_outcome(small=wrong), make_outcome())


@pytest.mark.parametrize(
    ("steps", "cold", "verdicts"),
    [
        ([1, 1, 1], 10, ["met", "met", "met"]),
        ([2.5, 2.5, 2.5], 11, ["met", "missed", "missed"]),
        ([1.5, 1.9, 2.5], None, ["met", "met, within the noise"]),
        ([], None, []),
    ],
)
def test_targets_are_judged_only_where_measured(steps, cold, verdicts):
    peers = {"eager": Record([3, 3, 3]), "inductor": Record([2, 2, 2], 30)}
    records = peers | {"tazza": Record(steps, cold)}
    assert [each.verdict for each in report.judge(TRAINING, records)] == verdicts
    text = report.write_report({}, {TRAINING: records})
    assert "| ShuffleNetV2 training, batch 16 | 3000.0 ± 0.0 | 2000.0 ± 0.0 |" in text
    assert ("## Targets" in text) == bool(verdicts)
