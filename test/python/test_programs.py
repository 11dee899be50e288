"""`lower`, `parse` and `load`."""

import numpy as np
import pytest
from numpy_oracle import assert_same, sample

import tazza as tz

MODULE = """\
func.func @scale(%x: tensor<?x3xf32>, %s: tensor<3xf32>) -> tensor<?x3xf32> {
  %y = tazza.affine_channel %x, %s, %s
      : (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
func.func @swap(%a: tensor<f32>, %b: tensor<ui8>) -> (tensor<ui8>, tensor<f32>) {
  return %b, %a : tensor<ui8>, tensor<f32>
}
"""


@pytest.fixture(scope="module")
def module():
    return tz.parse(MODULE)


@pytest.fixture
def affine():
    return tz.jit(lambda x, s: tz.affine_channel(x, s, s))


def test_each_stage_has_its_text(affine):
    low = affine.lower(tz.Spec(("n", 3, 64), "float32"), sample(3))
    assert "tazza.affine_channel" in low.text("tazza")
    assert "tensor<?x3x64xf32>" in low.text()
    assert "linalg.generic" in low.text("linalg")
    assert "vector<" in low.text("loops")
    assert "define" in low.text("llvm")
    assert "mulps" in low.text("asm")
    assert affine.compile_count == 0


def test_the_plain_pipeline_has_no_vectors():
    low = tz.jit(lambda x: x * x, optimize=False).lower(sample(64))
    assert "vector<" not in low.text("loops")


@pytest.mark.parametrize(("target", "register"), [("x86-64-v3", "ymm"), ("x86-64-v4", "zmm")])
def test_targets(affine, target, register):
    assert register in affine.lower(sample((2, 3, 64)), sample(3), target=target).text("asm")


def test_unknown_stages_and_targets(affine):
    with pytest.raises(tz.Error, match="binary"):
        affine.lower(sample((2, 3)), sample(3)).text("binary")
    with pytest.raises(tz.Error, match="abacus"):
        affine.lower(sample((2, 3)), sample(3), target="abacus").text("asm")


def test_calling_a_module(module):
    x, s = sample((3, 5)).T, sample(3)
    assert_same(module.scale(x, s), x * s + s)
    assert_same(module["swap"](0.1, 7), (np.array(7, np.uint8), np.array(0.1, np.float32)))
    out = np.empty((5, 3), np.float32)
    assert module.scale(x, s, out=out) is out
    assert dir(module) == ["scale", "swap"]


@pytest.mark.parametrize(
    ("name", "args", "error", "message"),
    [
        ("scale", [sample((2, 3))], TypeError, "takes 2 arguments"),
        ("scale", [sample((2, 4)), sample(3)], ValueError, r"\[2, 4\], expected \[\?, 3\]"),
        ("scale", [sample((2, 3), "float64"), sample(3)], TypeError, "float64, expected float32"),
        ("scale", [None, None], TypeError, "not an array"),
        ("swap", [1.0, 2.5], TypeError, "as uint8"),
        ("swap", [1.0, 256], OverflowError, "256"),
        ("missing", [], AttributeError, "scale"),
    ],
)
def test_bad_calls(module, name, args, error, message):
    with pytest.raises(error, match=message):
        getattr(module, name)(*args)


def test_a_function_outlives_its_module():
    swap = tz.parse(MODULE, optimize=False).swap
    assert swap(1.0, 2) == (2, 1)


def test_loading_a_file_from_another_system(tmp_path):
    path = tmp_path / "module.mlir"
    path.write_bytes(MODULE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert tz.load(path).swap(1.0, 2) == (2, 1)


@pytest.mark.parametrize("text", [MODULE.replace("affine_channel", "nothing").encode(), b"\n\xff("])
def test_a_malformed_file_is_blamed(tmp_path, text):
    path = tmp_path / "broken.mlir"
    path.write_bytes(text)
    with pytest.raises(tz.InvalidValueError) as failure:
        tz.load(path)
    assert str(failure.value).startswith(f"{path}:2:")
