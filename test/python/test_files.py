"""Every tool writes a file as if in place, and names a file of the wrong kind."""

import gzip
import io
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tazza as tz

TOOLS = Path(__file__).parents[2] / "build" / "bin"
PROGRAM = """
func.func @f(%x: tensor<?x?xf32> {tazza.name = "x"}) -> tensor<?xf32> {
  %y = tazza.reduce <sum> %x along [1] : tensor<?x?xf32> -> tensor<?xf32>
  return %y : tensor<?xf32>
}
"""
X = np.arange(6, dtype=np.float32).reshape(2, 3)

# Each command, and a file that it writes.
WRITERS = [
    ("tazza-opt f.mlir -o out.mlir", "out.mlir"),
    ("tazza-run f.mlir --input x.npy --output out.npy", "out.npy"),
    ("tazza-compile f.mlir --target x86-64 -o out", "out.h"),
    ("tazza-compile f.mlir --target x86-64 -o out", "libout.a"),
    ("tazza-compile f.mlir --target x86-64 -o out --shared", "libout.so"),
    ("python -m tazza.caffe2 import net.pbtxt --input x=2 -o out.mlir", "out.mlir"),
]


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.mlir").write_text(PROGRAM)
    Path("net.pbtxt").write_text('op { type: "Relu" input: "x" output: "y" }')
    np.save("x.npy", X)


def run(command, *, status=0):
    tool, *words = command.split()
    program = sys.executable if tool == "python" else TOOLS / tool
    done = subprocess.run([program, *words], capture_output=True, check=False, umask=0o027)
    assert done.returncode == status, done.stderr
    return done


def get_mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize(("command", "name"), WRITERS)
def test_an_output_keeps_its_links_and_its_mode(command, name):
    link, target = Path(name), Path("private/target")
    target.parent.mkdir()
    link.symlink_to(target)
    run(command)
    assert get_mode(target) == (0o750 if link.suffix == ".so" else 0o640)
    written = target.read_bytes()

    target.write_text("old")
    target.chmod(0o600)
    run(command)
    assert link.is_symlink()
    assert (target.read_bytes(), get_mode(target)) == (written, 0o600)
    assert [path.name for path in Path().rglob(".*")] == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_an_output_keeps_its_owner():
    Path("out.mlir").touch()
    os.chown("out.mlir", 123, 456)
    run("tazza-opt f.mlir -o out.mlir")
    assert Path("out.mlir").stat()[4:6] == (123, 456)


def test_an_output_may_be_an_open_descriptor():
    assert b"func.func @f" in run("tazza-opt f.mlir -o /dev/stdout").stdout


def test_bytecode_is_read_everywhere():
    run("tazza-opt f.mlir --emit-bytecode -o f.mlirbc")
    assert Path("f.mlirbc").read_bytes().startswith(b"ML\xefR")
    assert tz.load("f.mlirbc").f(X).tolist() == [3, 12]
    run("tazza-run f.mlirbc --input x.npy --output y.npy")
    assert np.load("y.npy").tolist() == [3, 12]
    assert run("tazza-opt f.mlirbc").stdout == run("tazza-opt f.mlir").stdout
    run("tazza-compile f.mlirbc --target x86-64 --shared -o out")
    assert tz.load("libout.so").f(X).tolist() == [3, 12]


def test_bytecode_is_read_without_standard_streams():
    run("tazza-opt f.mlir --emit-bytecode -o f.mlirbc")
    command = '"$0" f.mlirbc --input x.npy --output y.npy <&- >&- 2>&-'
    subprocess.run(["sh", "-c", command, TOOLS / "tazza-run"], check=True)
    assert np.load("y.npy").tolist() == [3, 12]


def test_bytecode_holds_every_op_and_its_place():
    source = Path(__file__).parents[1] / "compatibility/ops.mlir"
    Path("ops.mlir").write_bytes(source.read_bytes())
    run("tazza-opt ops.mlir --emit-bytecode -o ops.mlirbc")
    text, bytecode = (run(f"tazza-opt ops.{s} --mlir-print-debuginfo") for s in ("mlir", "mlirbc"))
    assert text.stdout == bytecode.stdout


def test_damaged_bytecode_is_an_error():
    """Some of these make MLIR's reader abort."""
    whole = run("tazza-opt f.mlir --emit-bytecode").stdout
    cuts = [whole[:length] for length in range(1, len(whole), 16)]
    huge_counts = [whole[:i] + b"\xe0" + whole[i + 1 :] for i in range(17, 48)]
    for content in cuts + huge_counts:
        Path("damaged.mlirbc").write_bytes(content)
        with pytest.raises(tz.InvalidValueError, match=r"^damaged\.mlirbc"):
            tz.load("damaged.mlirbc")


def make_npz():
    file = io.BytesIO()
    np.savez(file, x=X)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (make_npz(), ".npz"),
        (PROGRAM.encode("utf-16"), "UTF-16"),
        (PROGRAM.encode("utf-16-be"), "UTF-16"),
        (gzip.compress(PROGRAM.encode()), "gzip"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
    ids=["npz", "utf-16", "unmarked", "gzip", "lfs"],
)
def test_a_file_of_another_kind_is_named(content, kind):
    Path("given").write_bytes(content)
    with pytest.raises(tz.InvalidValueError, match=f"^given.*{kind}"):
        tz.load("given")
    for command in (
        "tazza-opt given",
        "tazza-compile given -o out",
        "tazza-run given --input x.npy --output y.npy",
        "tazza-run f.mlir --input given --output y.npy",
        "python -m tazza.caffe2 import given",
    ):
        message = run(command, status=1).stderr.decode()
        assert "given" in message
        assert kind in message


def test_only_a_librarys_own_suffix_loads_native_code():
    run("tazza-compile f.mlir --target x86-64 --shared -o out")
    library = Path("libout.so")
    Path("link.mlir").symlink_to(library)
    for name in "model.mlir", "model", "model.so.mlir", "link.mlir":
        if not Path(name).exists():
            Path(name).write_bytes(library.read_bytes())
        with pytest.raises(tz.InvalidValueError, match=r"native code.*\.so"):
            tz.load(name)
    assert str(Path.cwd()) not in Path("/proc/self/maps").read_text()
    assert tz.load(library.replace("libout.so.1.2")).f(X).tolist() == [3, 12]
