"""The examples in the manual and in examples/ run."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/control-flow.md",
        "docs/sorting.md",
        *(f"docs/{n}.md" for n in ("python", "gradients", "limits", "gpu", "pytorch", "extending")),
        "docs/batching.md",
        "docs/onnx.md",
    ],
)
def test_python_blocks(page):
    if page == "docs/pytorch.md":
        pytest.importorskip("torch", minversion="2.10")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), flags=re.S)
    assert blocks
    exec(compile("\n".join(blocks), page, "exec"), {})


def test_the_architecture_shows_what_its_lit_test_checks():
    def squeeze(text):
        return re.sub(r"\s+|\{\{.*?\}\}|\.\.\.|[{%]", "", text)

    test = (ROOT / "test/architecture.mlir").read_text()
    expected = [re.sub(r"//.*", "", test)]
    for prefix in re.findall(r"--check-prefix=(\w+)", test):
        expected.append("\n".join(re.findall(rf"^// {prefix}: (.*)", test, flags=re.M)))
    page = (ROOT / "docs/architecture.md").read_text()
    shown = re.findall(r"```mlir\n(.*?)```", page, flags=re.S)
    assert [*map(squeeze, shown)] == [*map(squeeze, expected)]


def test_adaptive_threshold(tmp_path):
    output = tmp_path / "ink.png"
    command = [sys.executable, ROOT / "examples/adaptive_threshold.py", "--output", output]
    subprocess.run(command, check=True, capture_output=True)
    with Image.open(output) as image:
        assert image.size == (576, 376)
        assert np.unique(image).tolist() == [0, 255]
