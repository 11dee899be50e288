"""Every example in the op reference is valid, and prints back as it parses."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SECTIONS = re.split(r"^### `(tazza\.\w+)`", (ROOT / "docs/ops.md").read_text(), flags=re.M)
OPS = dict(zip(SECTIONS[1::2], SECTIONS[2::2], strict=True))
# These appear only inside the ops whose examples show them.
NESTED = {
    "tazza.yield_masks": "tazza.attention_kernel",
    "tazza.prefix_sum": "tazza.scan_kernel",
    "tazza.product_sum": "tazza.contract_kernel",
    "tazza.yield": "tazza.cond",
}

KERNEL = "tazza.kernel private @scale(index, memref<?xf32>, memref<?xf32>)"


def run_opt(text):
    command = [ROOT / "build/bin/tazza-opt", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def wrap_in_function(example):
    """Makes the example's free values arguments, of the types that the parser asks for."""
    definitions = re.findall(r"^ *(?:%[%\w, ]+ =|\^bb0.*)", example, flags=re.M)
    defined = re.findall(r"%\w+", " ".join(definitions))
    types = {name: "none" for name in re.findall(r"%\w+", example) if name not in defined}
    while True:
        arguments = ", ".join(f"{name}: {type_}" for name, type_ in types.items())
        text = f"func.func @example({arguments}) {{\n{example}\nreturn\n}}\n{KERNEL}"
        wanted = re.search(r"value '(%\w+)' expects .*: '(.*)' vs 'none'", run_opt(text).stderr)
        if not wanted:
            return text
        types[wanted[1]] = wanted[2]


@pytest.mark.parametrize("name", OPS)
def test_example_round_trips(name):
    example = re.search(r"```mlir\n(.*?)```", OPS[NESTED.get(name, name)], flags=re.S)[1]
    first = run_opt(example if name == "tazza.kernel" else wrap_in_function(example))
    assert first.returncode == 0, first.stderr
    assert name in first.stdout
    assert run_opt(first.stdout).stdout == first.stdout
