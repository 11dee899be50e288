"""`python -m tazza.onnx`, the example that calls a network from C, and the race."""

import re
import sys

import numpy as np
import onnx
import pytest
from c_programs import ROOT, build, run
from onnx_models import assert_same, draw, parse
from PIL import Image

import tazza as tz
from tazza.onnx.__main__ import main

WEIGHTS = draw(40, 3)
LAYER = '(float[batch, 40] "input.1") => (float[batch, 3] "*/ y") { "*/ y" = MatMul("input.1", w) }'


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def convert(*options, text=LAYER):
        onnx.save(parse(text, w=WEIGHTS), "model.onnx")
        main(["model.onnx", *options])

    return convert


def test_a_library_has_the_models_names_and_any_batch(convert, tmp_path):
    convert("-o", "out/net", "--shared", "--target", "native")
    header = (tmp_path / "out/net.h").read_text()
    assert re.search(r"int net_run\([^)]*\*input_1,[^)]*y\);", header)
    assert "batch" in header
    for x in draw(1, 40), draw(7, 40):
        assert_same([tz.load("out/libnet.so").run(x)], [x @ WEIGHTS])


@pytest.mark.parametrize("size", ["batch=2", "input.1=2,40"])
def test_the_dialect_with_fixed_sizes(convert, tmp_path, size):
    convert("-o", "net.mlir", "--size", size)
    assert "tensor<2x40xf32>" in (tmp_path / "net.mlir").read_text()
    assert_same([tz.load("net.mlir").run(draw(2, 40))], [draw(2, 40) @ WEIGHTS])


def test_a_model_that_draws_takes_a_seed(convert):
    text = """(float[9] x) => (a, b, c, d) {
        a = RandomNormalLike(x)
        b = local.draw(x)
        c = local.draw(x)
        top = ReduceMax(x)
        any = Cast<to = 9>(top)
        d = If(any)<then_branch = t () => (e) { e = local.draw(x) }, else_branch = f () => (x) {}>
    }
    <domain: "local", opset_import: ["": 21]> draw (x) => (y) { y = RandomNormalLike(x) }"""
    convert("-o", "net.mlir", text=text)
    first, again, other = (tz.load("net.mlir").run(draw(9), np.uint64(seed)) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert len({*np.ravel([first, other])}) == 72


def test_sizes_with_a_question_mark_may_differ(convert):
    convert("-o", "new/net.mlir", text='(float["?", "?"] x) => (y) { y = Neg(x) }')
    assert_same([tz.load("new/net.mlir").run(draw(2, 3))], [-draw(2, 3)])


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ("rows=2", r"^error: 'rows' is neither one of the model's sizes, \['batch'\]"),
        ("batch=2,3", "takes one number"),
        ("input.1=2,41", r"has the shape \['batch', 40\], not \[2, 41\]"),
    ],
)
def test_wrong_sizes_write_nothing(convert, tmp_path, size, message):
    with pytest.raises(SystemExit, match=message):
        convert("-o", "net", "--size", size)
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


def test_the_classifier_example(tmp_path):
    text = """(float[1, 3, 224, 224] x) => (float[1, 6] y) {
        means = GlobalAveragePool(x)
        row = Flatten(means)
        y = MatMul(row, w)
    }"""
    onnx.save(parse(text, w=np.eye(3, 6, dtype=np.float32)), tmp_path / "colours.onnx")
    (tmp_path / "names.txt").write_text("red\ngreen\nblue\n")
    example = ROOT / "examples/classify"
    options = "colours.onnx", "--labels", "names.txt", "--output", "."
    run(sys.executable, example / "export.py", *options, cwd=tmp_path, check=True)
    program = build(tmp_path / "classify", example / "main.c", tmp_path / "libnet.a")

    # Only the square in the middle counts.
    image = Image.new("RGB", (900, 300), "red")
    image.paste("blue", (300, 0, 600, 300))
    image.save(tmp_path / "flag.ppm")
    lines = run(program, "flag.ppm", "labels.txt", cwd=tmp_path, text=True, check=True).stdout
    assert [line[8:] for line in lines.splitlines()][:2] == ["blue", "class 3"]
    assert "not a binary PPM" in run(program, "names.txt", cwd=tmp_path, text=True).stderr


def test_the_race_takes_any_file(tmp_path):
    onnx.save(parse(LAYER, w=WEIGHTS), tmp_path / "layer.onnx")
    options = "--model", tmp_path / "layer.onnx", "--shape", "2x40", "--rounds", "1"
    done = run(
        sys.executable, "-m", "bench.nets", *options, "--output", tmp_path, cwd=ROOT, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "| `layer` |" in done.stdout == (tmp_path / "nets.md").read_text()
