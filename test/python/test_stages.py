"""The tools take what each stage flag of tazza-opt gives."""

import re
import subprocess
from pathlib import Path

import gpu_harness
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tazza as tz

ROOT = Path(__file__).parents[2]

SOURCE = """
!Rows = tensor<?x3xf32>
func.func @f(%x: !Rows {tazza.name = "logits", tazza.sizes = ["n", ""]},
             %y: !Rows {tazza.sizes = ["n", ""]})
    -> (!Rows {tazza.name = "odds", tazza.sizes = ["n", ""]}, tensor<3xf32>) {
  %weights = tazza.constant dense<[1.0, 2.0, 4.0]> : tensor<3xf32>
  %a = tazza.affine_channel %x, %weights, %weights
      : (!Rows, tensor<3xf32>, tensor<3xf32>) -> !Rows
  %p = tazza.softmax %a {axes = array<i64: 1>} : (!Rows) -> !Rows
  %sum = tazza.reduce <sum> %y along [0] : !Rows -> tensor<3xf32>
  return %p, %sum : !Rows, tensor<3xf32>
}
"""
X = np.random.default_rng(0).standard_normal((50, 3), np.float32)

EARLY = ["--tazza-decompose", "--tazza-to-linalg"]
FOR_CPUS = [
    "--tazza-to-dispatches",
    "--tazza-to-affine",
    "--tazza-to-cpu-loops",
    "--tazza-cpu-pipeline",
    "--tazza-cpu-pipeline=plain",
]
FOR_GPUS = ["--tazza-to-dispatches=gpu", "--tazza-to-gpu", "--tazza-gpu-pipeline"]


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x", X)


def invoke(tool, text, *options):
    return subprocess.run(
        [ROOT / "build/bin" / tool, "-", *options],
        input=text,
        capture_output=True,
        text=True,
        env=gpu_harness.get_environment(),
    )


def run(tool, text, *options):
    process = invoke(tool, text, *options)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


def assert_right(probabilities, total):
    powers = np.exp((X + 1.0) * np.array([1, 2, 4]))
    assert_allclose(probabilities, powers / powers.sum(1, keepdims=True), rtol=1e-5)
    assert_allclose(total, X.sum(0, np.float64), rtol=1e-5)


FILES = ["--input", "x.npy", "--input", "x.npy", "--output", "p.npy", "--output", "sum.npy"]


def call(text, *arrays):
    for number, array in enumerate(arrays):
        np.save(f"{number}.npy", array)
    run("tazza-run", text, *(f"--input={n}.npy" for n in range(len(arrays))), "--output=y.npy")
    return np.load("y.npy")


def assert_runs(text, *options):
    run("tazza-run", text, *FILES, *options)
    assert_right(np.load("p.npy"), np.load("sum.npy"))


@pytest.mark.parametrize("flag", EARLY + FOR_CPUS)
def test_a_stage_runs_and_exports_on_a_cpu(flag):
    text = run("tazza-opt", SOURCE, flag)
    assert_runs(text)
    assert_runs(text, "-O0")
    run("tazza-compile", text, "-o", "late/net", "--shared")
    assert_right(*tz.load("late/libnet.so").f(X, X))
    header = Path("late/net.h").read_text()
    assert "logits" in header
    assert re.search(r"odds +float32\[n, 3\]", header)
    assert re.search(r"\[n, 3\]|\(n, 3\)", header)
    with pytest.raises(tz.InvalidValueError, match="the size 'n' is 50 in argument 0"):
        tz.load("late/libnet.so").f(X, X[:4])


@pytest.mark.parametrize("flag", ["--tazza-to-linalg", *FOR_CPUS, *FOR_GPUS])
def test_what_looks_like_a_model_cannot_bring_code_into_python(flag):
    Path("model.mlir").write_text(run("tazza-opt", SOURCE, flag))
    with pytest.raises(tz.InvalidValueError, match=r"model\.mlir: this module is already lowered"):
        tz.load("model.mlir")


@pytest.mark.parametrize("flag", EARLY + FOR_GPUS)
def test_a_stage_runs_and_exports_on_a_gpu(cuda, flag):
    text = run("tazza-opt", SOURCE, flag)
    assert_runs(text, "--device", cuda)
    run("tazza-compile", text, "-o", "net", "--shared", "--target", "cuda:sm_80")
    assert_right(*gpu_harness.run(tz.load("libnet.so").f, X, X))


@pytest.mark.parametrize("flag", FOR_CPUS + FOR_GPUS)
def test_a_stage_keeps_its_weights(cuda, flag):
    first, second = tz.constant(X * 2), tz.constant(X[:, 0] + 1)
    source = tz.jit(lambda x: x * first + second[:, None]).lower(X).text("tazza")
    assert "dense_resource" in source
    device = cuda if flag in FOR_GPUS else "cpu"
    text = run("tazza-opt", source, flag)
    run("tazza-run", text, "--input", "x.npy", "--output", "y.npy", "--device", device)
    assert_allclose(np.load("y.npy"), X * first + second[:, None], atol=1e-6)


def test_each_flag_takes_the_output_of_the_one_before():
    text = SOURCE
    for flag in [*EARLY, "--tazza-to-dispatches", "--tazza-to-cpu-loops", "--tazza-cpu-pipeline"]:
        text = run("tazza-opt", text, flag)
    assert_runs(text)
    assert "lowered past that stage" in invoke("tazza-opt", text, "--tazza-to-linalg").stderr


@pytest.mark.parametrize(
    ("flag", "target", "made_for"),
    [
        *[(flag, "cuda:sm_80", "a CPU") for flag in FOR_CPUS],
        *[(flag, "x86-64", "a GPU") for flag in FOR_GPUS],
        ("--tazza-to-gpu=chip=sm_90", "cuda:sm_80", "sm_90"),
        ("--tazza-cpu-pipeline=target=x86-64-v3", "x86-64", "a CPU with instructions for"),
    ],
)
def test_a_stage_for_another_target_is_refused(flag, target, made_for):
    text = run("tazza-opt", SOURCE, flag)
    process = invoke("tazza-compile", text, "-o", "net", "--target", target)
    assert process.returncode == 1
    assert f"this module was lowered for {made_for}" in process.stderr


@pytest.mark.parametrize("flag", ["--tazza-to-linalg", "--tazza-to-dispatches"])
@pytest.mark.parametrize("pipeline", [[], ["-O0"]], ids=["tuned", "plain"])
def test_a_combiner_may_have_its_operands_swapped(flag, pipeline):
    text = run("tazza-opt", SOURCE, flag)
    text, count = re.subn(r"(addf|maximumf) (%out\w*), (%\w+)", r"\1 \3, \2", text)
    assert count == 3
    assert_runs(text, *pipeline)


def test_linalg_may_be_canonicalized():
    def f(x):
        return (x * 2).reshape(25, 6)

    text = run("tazza-opt", tz.jit(f).lower(X).text("linalg"), "--canonicalize")
    assert "from_elements" not in text
    assert (call(text, X) == f(X)).all()


def test_idle_lanes_do_not_divide():
    x = np.arange(1, 8, dtype=np.int32)

    def f(a, b):
        return a ^ b

    text = tz.jit(f, dynamic=True).lower(x, x).text("linalg")
    assert "arith.xori" in text
    assert (call(text.replace("arith.xori", "arith.divsi"), x * 3, x) == 3).all()


def test_a_fault_in_a_lowered_program_is_its_authors():
    text = run(
        "tazza-opt",
        SOURCE,
        "--tazza-to-linalg",
        "--tazza-assign-buffers",
        "--tazza-outline-dispatches",
    )
    process = invoke("tazza-run", text, *FILES)
    assert process.returncode == 1
    assert re.search(r":\d+:\d+: .* must first go through --tazza-split-shape", process.stderr)


def test_a_module_between_two_stages_is_refused():
    text = run("tazza-opt", SOURCE, "--tazza-to-linalg", "--tazza-assign-buffers")
    process = invoke("tazza-run", text, *FILES)
    assert process.returncode == 1
    assert re.search(r":\d+:\d+: .* belongs to another stage", process.stderr)


def test_what_only_llvm_refuses_is_raised_and_not_printed():
    odd = 'llvm.func @odd() attributes {passthrough = ["noinline", "alwaysinline"]} { llvm.return }'
    lowered = run("tazza-opt", SOURCE, "--tazza-cpu-pipeline")
    process = invoke("tazza-run", lowered.replace("llvm.func", f"{odd} llvm.func", 1), *FILES)
    assert process.returncode == 1
    assert process.stderr.count("'noinline and alwaysinline' are incompatible") == 1


def test_each_pass_has_a_lit_test_that_runs_it_alone():
    passes = [
        (table.parent.relative_to(ROOT / "lib"), name)
        for table in (ROOT / "lib").rglob("Passes.td")
        for name in re.findall(r'Pass<\s*"tazza-([\w-]+)"', table.read_text())
    ]
    assert len(passes) > 20

    def is_tested(folder, name):
        test = ROOT / "test" / folder / f"{name}.mlir"
        lines = test.read_text().replace("\\\n", "").splitlines() if test.exists() else []
        return any(
            re.findall(r"--tazza-([\w-]+)", line) == [name] and "FileCheck" in line
            for line in lines
        )

    assert [name for folder, name in passes if not is_tested(folder, name)] == []
