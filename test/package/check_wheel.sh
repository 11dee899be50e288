#!/usr/bin/env bash
# Installs a wheel in a fresh environment outside the checkout, and uses it there.
# usage: check_wheel.sh WHEEL PYTHON
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
wheel=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"$2" -m venv "$folder/venv"
cd "$folder"
unset PYTHONPATH
export TAZZA_CACHE_DIR=

install() { venv/bin/pip install --quiet --disable-pip-version-check --no-compile "$@"; }
# Runs a command that can find no compiler, linker or tool but the wheel's.
alone() { PATH=$folder/venv/bin "$@"; }

(($(stat -c %s "$wheel") < 45000000)) || { echo "$wheel is over 45 MB" >&2; exit 1; }
install "$wheel"
[[ $(venv/bin/pip freeze | grep -civE '^(numpy|tazza)\b') == 0 ]] ||
  { echo "$wheel needs more than NumPy" >&2; exit 1; }

# PyTorch finds the back end by this. The tests load it, where PyTorch is installed.
venv/bin/python - "$root/python_bindings" <<'PYTHON'
import sys
from importlib.metadata import distribution
from pathlib import Path

wheel, sources = distribution("tazza"), Path(sys.argv[1])
assert "torch" in wheel.metadata.get_all("Provides-Extra")
(entry,) = wheel.entry_points.select(group="torch_dynamo_backends", name="tazza")
module = wheel.locate_file(entry.module.replace(".", "/") + ".py")
assert f"def {entry.attr}(" in module.read_text(), entry
for source in (sources / "tazza/torch").rglob("*.py"):
    assert wheel.locate_file(source.relative_to(sources)).is_file(), f"the wheel lacks {source}"
PYTHON

cp "$root/examples/sharpen/filters.mlir" .
alone tazza-compile filters.mlir -o out/filters
test -s out/libfilters.a
alone tazza-opt --tazza-to-linalg - <filters.mlir >kernels.mlir
grep -q linalg.generic kernels.mlir
alone python -c "
import numpy as np
np.save('image.npy', np.uint8([[10, 50]]))
np.save('amount.npy', np.float32(1))"
# The library must find the wheel's tazza-opt to read this.
alone tazza-opt --emit-bytecode filters.mlir -o filters.mlirbc
alone tazza-run filters.mlirbc --input image.npy --input amount.npy --output sharp.npy

venv/bin/python - <<'PYTHON'
import numpy as np
import tazza as tz

np.testing.assert_array_equal(np.load("sharp.npy"), [[0, 60]])

@tz.jit
def centre(x):
    return x - x.mean(axis=0)

_, library = centre.export("out/centre", tz.Spec(("n", 3), "float32"), shared=True)
x = np.arange(15, dtype="float32").reshape(5, 3)
np.testing.assert_allclose(tz.load(library).centre(x), x - x.mean(axis=0), atol=1e-6)
PYTHON

prefix=$(venv/bin/python -c 'import tazza; print(tazza.__path__[0])')
cmake -GNinja -S "$root/examples/sharpen" -B app -DTazza_ROOT="$prefix" >/dev/null
cmake --build app

# The example reads its photograph with these.
install pillow scikit-image
alone python "$root/examples/adaptive_threshold.py" --output ink.png
echo "${wheel##*/} works"
