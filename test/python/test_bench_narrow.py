"""The benchmark of narrow types and its checks. Nothing here asserts on a time."""

import sys

import pytest
from c_programs import ROOT, run

import tazza as tz
from bench.narrow.worker import Runner


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
def test_a_check_passes_tazzas_product_and_no_spoiled_one(dtype, monkeypatch):
    Runner().open_product("tazza", dtype, (3, 20, 5), True)
    matmul = tz.matmul
    monkeypatch.setattr(tz, "matmul", lambda a, b, dtype: matmul(a, b, dtype=dtype) + 1)
    with pytest.raises(ValueError, match="15 of its 15 results are wrong"):
        Runner().open_product("tazza", dtype, (3, 20, 5), True)


def test_a_dry_run_writes_its_report(tmp_path):
    options = "--dry-run --rounds 1 --only row bytes --output"
    command = sys.executable, "-m", "bench.narrow", *options.split(), tmp_path
    done = run(*command, cwd=ROOT, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "narrow.md").read_text() == done.stdout
    assert "| int4 | 4 |" in done.stdout
    assert "| 5x70x33, constant |" in done.stdout
