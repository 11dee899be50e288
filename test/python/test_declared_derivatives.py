"""Derivatives that a .mlir file declares."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import tazza as tz

ROOT = Path(__file__).parents[2]
MODULE = """
!S = tensor<f32>
!V = tensor<?xf32>
func.func private @loss(%x: !V, %w: !S) -> !S {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !V
  %ws = tazza.broadcast %w along [] to [%n] : !S -> !V
  %wx = tazza.multiply %ws, %x : !V
  %squares = tazza.multiply %wx, %wx : !V
  %sum = tazza.reduce <sum> %squares along [0] : !V -> !S
  return %sum : !S
}
func.func private @both(!V, !S) -> (!V, !S) attributes {tazza.grad = @loss, tazza.wrt = [0, 1]}
func.func private @curvature(!V, !S) -> !S attributes {tazza.grad = @slope, tazza.wrt = [1]}
func.func private @slope(!V, !S) -> !S attributes {tazza.grad = @loss, tazza.wrt = [1]}
func.func private @pull(!V, !S, !S) -> (!S, !V) attributes {tazza.vjp = @loss, tazza.wrt = [0]}
func.func private @push(!V, !S, !V, !S) -> !S attributes {tazza.jvp = @loss}
"""
X = np.array([1, 2], np.float32)


@pytest.mark.parametrize("optimize", [True, False])
def test_each_kind_and_order(optimize):
    module = tz.parse(MODULE, optimize=optimize)
    assert [result.tolist() for result in module.both(X, 3)] == [[18, 36], 30]
    assert module.curvature(X, 3) == 10
    assert [result.tolist() for result in module.pull(X, 3, 2)] == [45, [36, 72]]
    assert module.push(X, 3, X, 1) == 18 + 72 + 30
    with pytest.raises(ValueError, match=r"needs a tangent of shape \[2\], not \[1\]"):
        module.push(X, 3, X[:1], 1)


def test_tazza_run(tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "w.npy", np.float32(3))
    options = ["-", "--entry", "slope", "--input", "x.npy", "--input", "w.npy", "--output", "d.npy"]
    command = [ROOT / "build/bin/tazza-run", *options]
    subprocess.run(command, input=MODULE, text=True, cwd=tmp_path, check=True)
    assert np.load(tmp_path / "d.npy") == 30
