"""The example of gradient descent runs, which includes its own check of what it learns."""

import subprocess
import sys
from pathlib import Path

from PIL import Image

EXAMPLE = Path(__file__).parents[2] / "examples/colour_correction.py"


def test_colour_correction(tmp_path):
    output = tmp_path / "loss.png"
    subprocess.run([sys.executable, EXAMPLE, "--output", output], check=True)
    with Image.open(output) as image:
        assert image.format == "PNG"
