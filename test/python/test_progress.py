"""A compile shows its progress on a terminal, and only there."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import pytest
from c_programs import CC, ROOT, build, run

TWO_KERNELS = """
func.func @f(%x: tensor<?xf32>, %y: tensor<?xf64>) -> (tensor<?xf32>, tensor<?xf64>) {
  %a = tazza.negative %x : tensor<?xf32>
  %b = tazza.sqrt %y : tensor<?xf64>
  return %a, %b : tensor<?xf32>, tensor<?xf64>
}
"""
PRELUDE = """
import contextlib, io, numpy as np, tazza as tz, threading
f, arrays = tz.jit(lambda x, y: (-x, abs(y))), (np.ones(300), np.ones(500))
specs = [tz.Spec(x.shape, x.dtype) for x in arrays]
"""
COMPILE = [ROOT / "build/bin/tazza-compile", "f.mlir", "-o", "k"]
RUN = "f.mlir --input x.npy --input y.npy --output a.npy --output b.npy"


def python(code):
    return [sys.executable, "-c", PRELUDE + code]


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAZZA_PROGRESS_DELAY", "0")
    monkeypatch.setenv("TAZZA_CACHE_DIR", "")
    (tmp_path / "f.mlir").write_text(TWO_KERNELS)
    np.save("x.npy", np.ones(3, np.float32))
    np.save("y.npy", np.ones(3))


def run_on_terminal(command, *, status=0, columns=80):
    """What the command writes to standard error."""
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, columns))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=writer) as process:
        os.close(writer)
        shown = b""
        # Reading fails once the other end has closed.
        with contextlib.suppress(OSError):
            while chunk := os.read(reader, 4096):
                shown += chunk
                Path("seen").touch()
        os.close(reader)
        assert (process.stdout.read(), process.wait()) == (b"", status), shown
    return shown.decode()


def render(text):
    """What stays on a terminal's first line."""
    line = ""
    for part in text.split("\r"):
        line = part + line[len(part) :]
    return line.rstrip()


@pytest.mark.parametrize(
    ("command", "total"),
    [
        (COMPILE, 6),
        ([ROOT / "build/bin/tazza-run", *RUN.split()], 2),
        (python("f(*arrays)"), 2),
        (python("threading.Thread(target=f, args=arrays).start()"), 2),
        (python("f.export('k', *specs, target=['x86-64', 'x86-64-v2'])"), 4),
    ],
    ids=["tazza-compile", "tazza-run", "jit", "thread", "export"],
)
def test_a_line_counts_the_kernels_and_is_erased(command, total):
    shown = run_on_terminal(command)
    counts = re.findall(r"\rtazza: compiling, (\d+) of (\d+) kernels done", shown)
    assert counts == [(str(done), str(total)) for done in range(total + 1)]
    assert (render(shown), shown[-1]) == ("", "\r")


def test_the_line_appears_though_no_kernel_ends(tmp_path, monkeypatch):
    linker = tmp_path / "linker"
    wait = "timeout 60 sh -c 'until [ -e seen ]; do sleep 0.05; done'"
    linker.write_text(f'#!/bin/sh\n{wait} && exec {CC} "$@"\n')
    linker.chmod(0o755)
    monkeypatch.setenv("CC", str(linker))
    monkeypatch.delenv("TAZZA_PROGRESS_DELAY")
    shown = run_on_terminal([*COMPILE, "--target=x86-64", "--shared"])
    assert ("2 of 2 kernels done" in shown, render(shown)) == (True, "")


def test_an_error_takes_the_place_of_the_line(tmp_path):
    (tmp_path / "k.h").mkdir()
    shown = run_on_terminal([*COMPILE, "--target=x86-64"], status=1)
    assert re.search(r"kernels done\r +\rtazza-compile: error: ", shown)


def test_the_line_never_wraps():
    shown = run_on_terminal([*COMPILE, "--target=x86-64"], columns=20)
    assert max(map(len, shown.split("\r"))) == 19


@pytest.mark.parametrize("command", [[*COMPILE, "--target=x86-64"], python("f(*arrays)")])
def test_nothing_shows_elsewhere_or_before_the_delay(command, monkeypatch):
    done = run(*command)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    monkeypatch.setenv("TAZZA_PROGRESS_DELAY", "inf")
    assert run_on_terminal(command) == ""


def test_nothing_shows_once_python_has_replaced_the_stream():
    code = "with contextlib.redirect_stderr(io.StringIO()): f(*arrays)"
    assert run_on_terminal(python(code)) == ""


def test_the_library_itself_never_prints(tmp_path):
    folder = ROOT / "build/lib"
    flags = f"-I{ROOT}/runtime/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lTazza"
    app = build(tmp_path / "embed", ROOT / "examples/embed/main.c", *flags)
    assert run_on_terminal(["sh", "-c", f"{app} > /dev/null"]) == ""
