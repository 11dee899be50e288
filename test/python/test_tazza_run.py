"""tazza-run from end to end: its options, its files and its errors."""

import io
import json
import re
import resource
import stat
import subprocess
from pathlib import Path

import gpu_harness
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

TAZZA_RUN = Path(__file__).parents[2] / "build" / "bin" / "tazza-run"

AFFINE = """
func.func @affine(%x: tensor<?x?xf32>, %s: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?x?xf32> {
  %y = tazza.affine_channel %x, %s, %b {order = "NHWC"}
      : (tensor<?x?xf32>, tensor<?xf32>, tensor<?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
"""

STATS = """
func.func @stats(%x: tensor<?x3xf32>, %m: tensor<3xf32>, %r: tensor<3xf32>, %dy: tensor<?x3xf32>)
    -> (tensor<3xf32>, tensor<3xf32>) {
  %ds, %db = tazza.channel_backprop_stats %x, %m, %r, %dy
      : (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<?x3xf32>)
      -> (tensor<3xf32>, tensor<3xf32>)
  return %ds, %db : tensor<3xf32>, tensor<3xf32>
}
"""

INTEGRAL = """
func.func @integral(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = tazza.integral_image %x : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
"""

# Small integers, so that every sum below is exact.
X = np.arange(3 * 67, dtype=np.float32).reshape(67, 3)
SCALE = np.array([2, -1, 3], np.float32)
BIAS = np.array([1, 0, -4], np.float32)
Y = X * SCALE + BIAS

INPUTS = "--input x.npy --input s.npy --input b.npy"
RUN_AFFINE = f"affine.mlir {INPUTS} --output y.npy"
RUN_STATS = f"stats.mlir {INPUTS} --input x.npy"

both_pipelines = pytest.mark.parametrize("pipeline", ["", "-O0"], ids=["tuned", "plain"])


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"affine": AFFINE, "stats": STATS, "integral": INTEGRAL}.items():
        Path(f"{name}.mlir").write_text(text)
    for name, array in {"x": X, "s": SCALE, "b": BIAS}.items():
        np.save(name, array)


def invoke(command, stdin=b"", **options):
    arguments = [TAZZA_RUN, *command.split()]
    return subprocess.run(arguments, input=stdin, capture_output=True, timeout=120, **options)


def run(command, stdin=b"", **options):
    """Returns the standard output of a command that must succeed quietly."""
    process = invoke(command, stdin, **options)
    assert (process.returncode, process.stderr.decode()) == (0, "")
    return process.stdout


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refuse(command, stdin=b"", **options):
    """Returns the message of a command that must fail, and change no file."""
    before = read_files()
    process = invoke(command, stdin, **options)
    assert process.returncode == 1, process.stderr
    assert read_files() == before
    return process.stderr.decode()


class TestResults:
    @both_pipelines
    def test_map(self, pipeline):
        assert run(f"{RUN_AFFINE} {pipeline}") == b""
        assert_array_equal(np.load("y.npy"), Y, strict=True)

    @both_pipelines
    def test_reduction_with_two_results(self, pipeline):
        run(f"{RUN_STATS} --output ds.npy --output db.npy {pipeline}")
        assert_allclose(np.load("ds.npy"), ((X - SCALE) * BIAS * X).sum(axis=0), rtol=2e-6)
        assert_array_equal(np.load("db.npy"), X.sum(axis=0), strict=True)

    @both_pipelines
    def test_scan(self, pipeline):
        run(f"integral.mlir --input x.npy --output y.npy {pipeline}")
        expected = np.pad(X.cumsum(axis=0).cumsum(axis=1), (1, 0))
        assert_array_equal(np.load("y.npy"), expected, strict=True)

    def test_empty_array(self):
        np.save("x.npy", X[:0])
        run(RUN_AFFINE)
        assert_array_equal(np.load("y.npy"), Y[:0], strict=True)

    @pytest.mark.parametrize(
        ("element", "dtype"),
        [
            ("i1", np.bool),
            *((f"i{bits}", f"int{bits}") for bits in (8, 16, 32, 64)),
            *((f"ui{bits}", f"uint{bits}") for bits in (8, 16, 32, 64)),
            *((f"f{bits}", f"float{bits}") for bits in (16, 32, 64)),
            ("bf16", ml_dtypes.bfloat16),
        ],
    )
    def test_every_dtype_comes_back_as_numpy_saves_it(self, element, dtype):
        tensor = f"tensor<?x3x{element}>"
        identity = f"func.func @f(%x: {tensor}) -> {tensor} {{ return %x : {tensor} }}"
        np.save("x.npy", (X % 100).astype(dtype))
        run("- --input x.npy --output y.npy", identity.encode())
        assert Path("y.npy").read_bytes() == Path("x.npy").read_bytes()


class TestOptions:
    def test_help_and_version(self):
        assert b"--entry" in run("--help")
        assert re.fullmatch(rb"tazza-run \d+\.\d+\.\d+\n", run("--version"))

    def test_entry_chooses_among_functions(self):
        Path("affine.mlir").write_text(INTEGRAL + AFFINE)
        assert "choose one with --entry: integral, affine" in refuse(RUN_AFFINE)
        assert "no public function 'nope'" in refuse(f"{RUN_AFFINE} --entry nope")
        run(f"{RUN_AFFINE} --entry=affine --device cpu")
        assert_array_equal(np.load("y.npy"), Y)

    def test_profile_needs_no_output(self):
        header, row, total, _ = run(f"affine.mlir {INPUTS} --profile").decode().splitlines()
        assert header.startswith("kernel")
        assert re.fullmatch(r"affine.kernel0 +1 .* 1.63 k .* 402 .* affine.mlir:3", row)
        assert total.startswith("total")

    def test_a_trace_is_written_with_the_results_or_not_at_all(self):
        assert "no/trace.json" in refuse(f"{RUN_AFFINE} --trace no/trace.json")
        assert not Path("y.npy").exists()
        (event,) = json.loads(invoke(f"{RUN_AFFINE} --trace -").stdout)["traceEvents"]
        assert event["args"] == {"bytes": 1632, "operations": 402, "source": "affine.mlir:3"}
        assert_array_equal(np.load("y.npy"), Y)

    def test_benchmark_needs_no_output(self):
        report = run(f"affine.mlir {INPUTS} --benchmark").decode()
        assert re.fullmatch(r"compile: [\d.]+ ms\nrun: [\d.]+ ms \(.*\)\n", report)

    @pytest.mark.parametrize(
        ("command", "message"),
        [
            ("", "expected a .mlir file"),
            (f"{RUN_AFFINE} --fast", "unknown option '--fast'"),
            (f"affine.mlir {INPUTS} --output - --trace -", "cannot share standard output"),
            (f"{RUN_AFFINE} --profile --benchmark", "choose one"),
            (f"{RUN_AFFINE} --entry", "--entry needs a value"),
            (f"{RUN_AFFINE} z.npy", "'affine.mlir' and 'z.npy'"),
            (f"{RUN_AFFINE} --device tpu", "unknown device 'tpu'"),
            (f"{RUN_AFFINE} --device cuda:-1", "unknown device 'cuda:-1'"),
            (f"{RUN_AFFINE} --device cuda:0x", "unknown device 'cuda:0x'"),
            (f"{RUN_AFFINE} --device cuda -O0", "-O0 compiles for the CPU alone"),
            (f"{RUN_AFFINE} --input x.npy", "'affine' has 3 arguments, but got 4 --input"),
            (f"affine.mlir {INPUTS}", "'affine' has 1 result, but got 0 --output"),
        ],
    )
    def test_misuse(self, command, message):
        assert message in refuse(command)


def emulate(**settings):
    variables = {f"TAZZA_SIMT_{name.upper()}": str(value) for name, value in settings.items()}
    return gpu_harness.get_environment() | variables


@pytest.mark.emulator
class TestCuda:
    @pytest.mark.parametrize(("capability", "target"), [(86, "sm_80"), (100, "sm_90")])
    def test_code_suits_the_chip(self, capability, target):
        run(f"{RUN_AFFINE} --device cuda", env=emulate(capability=capability, ptx_dir="."))
        assert_array_equal(np.load("y.npy"), Y, strict=True)
        modules = [path.read_text() for path in Path().glob("*.ptx")]
        assert {re.search(r"\.target (\w+)", text)[1] for text in modules} == {target}

    def test_second_device(self):
        run(f"{RUN_STATS} --output ds.npy --output db.npy --device cuda:1", env=emulate(devices=2))
        assert_array_equal(np.load("db.npy"), X.sum(axis=0), strict=True)

    def test_a_device_that_is_too_old_is_passed_over(self):
        run(f"{RUN_AFFINE} --device cuda", env=emulate(devices=2, first_capability=75))
        assert_array_equal(np.load("y.npy"), Y, strict=True)

    def test_empty_array(self):
        np.save("x.npy", X[:0])
        run(f"{RUN_AFFINE} --device cuda", env=emulate())
        assert_array_equal(np.load("y.npy"), Y[:0], strict=True)

    def test_benchmark_names_the_device(self):
        report = run(f"affine.mlir {INPUTS} --device cuda --benchmark", env=emulate())
        assert b"on Tazza SIMT emulator (not a GPU)" in report

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"devices": 0}, "there is no CUDA device 0"),
            ({"driver_version": 10020}, "driver is too old: it supports CUDA 10.2"),
            ({"capability": 75}, "needs compute capability 8.0"),
            ({"memory_bytes": X.nbytes + 100}, "is out of memory"),
        ],
    )
    def test_unfit_machine(self, settings, message):
        assert message in refuse(f"{RUN_AFFINE} --device cuda", env=emulate(**settings))

    def test_no_driver(self):
        # The loader takes this file for the driver, and so finds no real one.
        Path("libcuda.so.1").touch()
        message = refuse(f"{RUN_AFFINE} --device cuda", env=emulate() | {"LD_LIBRARY_PATH": "."})
        assert "CUDA needs an NVIDIA driver, and none could be loaded" in message


class TestInputs:
    @pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
    def test_big_endian_fortran_order(self, version):
        with Path("x.npy").open("wb") as file:
            np.lib.format.write_array(file, np.asfortranarray(X.astype(">f4")), version)
        run(RUN_AFFINE)
        assert_array_equal(np.load("y.npy"), Y, strict=True)

    def test_module_with_bom_and_crlf(self):
        Path("affine.mlir").write_text(AFFINE, encoding="utf-8-sig", newline="\r\n")
        run(RUN_AFFINE)
        assert_array_equal(np.load("y.npy"), Y)

    def test_array_through_standard_streams(self):
        command = "affine.mlir --input - --input s.npy --input b.npy --output -"
        assert_array_equal(np.load(io.BytesIO(run(command, Path("x.npy").read_bytes()))), Y)

    @pytest.mark.parametrize("name", ["affine.mlir", "s.npy"])
    def test_missing_file(self, name):
        Path(name).unlink()
        assert f"{name}: cannot open: No such file" in refuse(RUN_AFFINE)

    def test_truncated_array(self):
        Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:-4])
        assert re.search(r"x\.npy: .*truncated.* 804 bytes, but has 800", refuse(RUN_AFFINE))

    def test_malformed_module(self):
        Path("affine.mlir").write_text(AFFINE.replace("return %y", "return %z"))
        assert re.match(r"affine\.mlir:5:\d+: ", refuse(RUN_AFFINE))
        assert re.match(r"<stdin>:1:\d+: ", refuse("-", b"nonsense"))

    def test_module_without_functions(self):
        assert "no public function" in refuse("-")

    @pytest.mark.parametrize(
        ("scale", "message"),
        [
            (SCALE.astype(np.float64), "argument 1 has dtype float64, expected float32"),
            (SCALE[None], "argument 1 has rank 2 and shape [1, 3], expected rank 1"),
        ],
    )
    def test_wrong_type_names_the_file(self, scale, message):
        np.save("s.npy", scale)
        error = refuse(RUN_AFFINE)
        assert message in error
        assert "argument 1 is s.npy" in error

    @both_pipelines
    def test_channels_that_disagree_at_run_time(self, pipeline):
        np.save("s.npy", np.ones(17, np.float32))
        error, *notes = refuse(f"{RUN_AFFINE} {pipeline}").splitlines()
        assert "affine_channel" in error
        assert {"3", "17"} <= set(re.findall(r"\d+", error))
        assert "note: argument 1 is s.npy: float32 of shape (17,)" in notes


class TestOutputs:
    @pytest.mark.parametrize("second", ["missing/db.npy", "folder", "./ds.npy"])
    @pytest.mark.parametrize("first_exists", [False, True])
    def test_one_bad_path_writes_nothing(self, second, first_exists):
        Path("folder").mkdir()
        if first_exists:
            Path("ds.npy").write_text("earlier")
        assert f"{second}: " in refuse(f"{RUN_STATS} --output ds.npy --output {second}")

    def test_write_that_fails_midway_keeps_the_old_file(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (256, 256))

        Path("y.npy").write_text("earlier")
        assert "y.npy: cannot write" in refuse(RUN_AFFINE, preexec_fn=limit_file_size)

    def test_output_may_replace_an_input(self):
        before = read_files()
        run(f"affine.mlir {INPUTS} --output x.npy")
        assert_array_equal(np.load("x.npy"), Y)
        assert read_files().keys() == before.keys()

    def test_link_and_mode_survive(self):
        Path("target.npy").touch(mode=0o600)
        Path("y.npy").symlink_to("target.npy")
        run(RUN_AFFINE)
        assert Path("y.npy").is_symlink()
        assert stat.S_IMODE(Path("target.npy").stat().st_mode) == 0o600
        assert_array_equal(np.load("target.npy"), Y)
