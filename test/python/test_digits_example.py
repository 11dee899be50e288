"""The example of a convolutional network learns, and its library reads the digits from C."""

import re
import sys

import numpy as np
from c_programs import ROOT, build, run

EXAMPLE = ROOT / "examples/digits"


def test_digits(tmp_path):
    training = run(sys.executable, EXAMPLE / "train.py", "--output", tmp_path, text=True)
    assert training.returncode == 0, training.stderr
    losses = [*map(float, re.findall(r"loss (\S+),", training.stdout))]
    assert losses[-1] < losses[0] / 20

    program = build(tmp_path / "read", EXAMPLE / "main.c", tmp_path / "libdigits.a")
    samples = tmp_path / "held_out.txt"
    reading = run(program, input=samples.read_text(), text=True, check=True)
    *lines, summary = reading.stdout.splitlines()
    is_right = np.array([*map(int, "".join(lines))]) == np.loadtxt(samples)[:, 0]
    assert is_right.mean() >= 0.97
    assert summary == f"{is_right.sum()} of {is_right.size} right"
    assert summary == re.findall(r"held out (.*)", training.stdout)[-1]

    assert run(program, input="3 1 2", text=True).returncode == 1
