"""Projects outside the tree build against what `cmake --install` gives."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
DOUBLE = """
func.func @apply(%x: tensor<f32>) -> tensor<f32> {
  %y = tazza.add %x, %x : tensor<f32>
  return %y : tensor<f32>
}
"""
CALLER = """
#include "first.h"
#include "second.h"
#include <stdio.h>
int main(void) {
  float x = 3, y, z;
  tazza_tensor a = {&x, TAZZA_FLOAT32}, b = {&y, TAZZA_FLOAT32}, c = {&z, TAZZA_FLOAT32};
  return first_apply(NULL, &a, &b) || second_apply(NULL, &b, &c) || !printf("%g %g", y, z);
}
"""
MODEL_CALLER = """
#include "net.h"
#include "one.h"
#include <stdio.h>
int main(void) {
  float x[] = {1, 2, 3, 7}, y[4];
  tazza_tensor in = {x, TAZZA_FLOAT32, 2, {2, 2}, {2, 1}}, out = {y};
  if (net_run_shapes(NULL, &in, &out) || net_run(NULL, &in, &out))
    return 1;
  printf("%g %g %g %g%s", y[0], y[1], y[2], y[3], one_run(NULL, &in, &out) ? ", one row only" : "");
  in.sizes[0] = out.sizes[0] = 1;
  return one_run(NULL, &in, &out);
}
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved since")
    shutil.rmtree(folder)


def configure(project, prefix, *options):
    folders = ["-S", project, "-B", project / "build"]
    return ["cmake", "-GNinja", *folders, f"-DCMAKE_PREFIX_PATH={prefix}", *options]


def build(project, prefix, *options):
    run(*configure(project, prefix, *options))
    run("cmake", "--build", project / "build")
    return project / "build"


def build_example(name, tmp_path, prefix):
    project = shutil.copytree(ROOT / "examples" / name, tmp_path / name)
    strict = "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Wextra -Werror"
    return build(project, prefix, strict, "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON") / name


def write_project(folder, commands):
    start = "cmake_minimum_required(VERSION 3.20)\nproject(App C)\nfind_package(Tazza REQUIRED)\n"
    (folder / "CMakeLists.txt").write_text(start + commands)


def test_an_app_sharpens_a_photograph(tmp_path, prefix):
    photo = pytest.importorskip("skimage.data").coins()
    app = build_example("sharpen", tmp_path, prefix)
    source, sharp = tmp_path / "in.pgm", tmp_path / "out.pgm"
    Image.fromarray(photo).save(source)
    run(app, source, sharp, "1.5")

    x = np.pad(photo.astype(np.float64), 1, mode="edge")
    mean = (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]) / 4
    with Image.open(sharp) as image:
        np.testing.assert_array_equal(image, np.round(photo + 1.5 * (photo - mean)).clip(0, 255))
    assert "Tazza" not in run("ldd", app)

    source.write_bytes(source.read_bytes()[:-1])
    done = subprocess.run([app, source, sharp, "1.5"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, f"{source}: the image is cut short\n")


def test_an_app_embeds_the_jit(tmp_path, prefix):
    app = build_example("embed", tmp_path, prefix)
    powers = np.exp([1, 2, 3, 4])
    np.testing.assert_allclose([*map(float, run(app).split())], powers / powers.sum(), atol=1e-6)


def test_kernels_take_options_and_follow_their_file(tmp_path, prefix):
    source = tmp_path / "first.mlir"
    source.write_text(DOUBLE)
    (tmp_path / "main.c").write_text(CALLER)
    write_project(
        tmp_path,
        """
        add_executable(app main.c)
        tazza_add_kernels(app first.mlir TARGETS x86-64 x86-64-v3)
        tazza_add_kernels(library first.mlir NAME second SHARED)
        target_link_libraries(app library)
        """,
    )
    folder = build(tmp_path, prefix)
    assert run(folder / "app") == "6 12"
    assert "libsecond.so" in run("ldd", folder / "app")
    assert "for x86-64, x86-64-v3." in next(folder.rglob("first.h")).read_text()
    assert "no work to do" in run("cmake", "--build", folder)

    source.write_text(DOUBLE.replace("add", "multiply"))
    run("cmake", "--build", folder)
    assert run(folder / "app") == "9 81"


def save_model(path, bias):
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[batch, 2] "input.1") => (float[batch, 2] "onnx::Relu_0")
            <float[2] bias = {{{bias}, -5}}> {{
          shifted = Add("input.1", bias)
          "onnx::Relu_0" = Relu(shifted)
        }}""")
    onnx.save(model, path)


def test_an_app_takes_an_onnx_model(tmp_path, prefix):
    save_model(tmp_path / "net.onnx", bias=1)
    (tmp_path / "main.c").write_text(MODEL_CALLER)
    write_project(
        tmp_path,
        f"""
        add_executable(app main.c)
        set(Tazza_PYTHON "{sys.executable}")
        tazza_add_kernels(app net.onnx TARGETS x86-64)
        set(Tazza_PYTHON nowhere)
        tazza_add_kernels(app net.onnx NAME one TARGETS x86-64 SHARED SIZES batch=1
          PYTHON "{sys.executable}")
        """,
    )
    folder = build(tmp_path, prefix)
    assert run(folder / "app") == "2 0 4 2, one row only"
    assert 'float32[batch, 2], named "input.1"' in next(folder.rglob("net.h")).read_text()
    assert 'float32[1, 2], named "onnx::Relu_0"' in next(folder.rglob("one.h")).read_text()
    assert "no work to do" in run("cmake", "--build", folder)

    save_model(tmp_path / "net.onnx", bias=10)
    run("cmake", "--build", folder)
    assert run(folder / "app") == "11 0 13 2, one row only"


def test_mistakes_are_named(tmp_path, prefix):
    bare = tmp_path / "bare"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    bare.chmod(0o755)
    for commands, message in {
        f"tazza_add_kernels(k a.onnx PYTHON {bare})": "No module named 'tazza' Install tazza[onnx]",
        "tazza_add_kernels(k a.onnx PYTHON nowhere)": "'nowhere' failed: No such file",
        "tazza_add_kernels(k a.mlir SIZES n=1)": "are for a .onnx model",
        "tazza_add_kernels(k a.mlir b.mlir)": "not 'b.mlir'",
        "tazza_add_kernels(k a.mlir)\ntazza_add_kernels(k b/a.mlir)": "has kernels named 'a'",
        "find_package(Tazza REQUIRED COMPONENTS Nothing)": "no component 'Nothing'",
        "find_package(Tazza REQUIRED COMPONENTS Dialect)": "languages C and CXX",
    }.items():
        write_project(tmp_path, commands)
        done = subprocess.run(configure(tmp_path, prefix), capture_output=True, text=True)
        assert done.returncode != 0
        assert message in " ".join(done.stderr.split())


def test_the_tools_use_the_installed_library(prefix):
    for tool in ("tazza-compile", "tazza-opt", "tazza-run"):
        assert f"{prefix}/bin/../lib/libTazza.so" in run("ldd", prefix / "bin" / tool)
        assert run(prefix / "bin" / tool, "--version")


def test_the_installed_library_reads_bytecode(tmp_path, prefix):
    tool, source = prefix / "bin/tazza-opt", ROOT / "examples/sharpen/filters.mlir"
    run(tool, source, "--emit-bytecode", "-o", tmp_path / "filters.mlirbc")
    assert run(tool, tmp_path / "filters.mlirbc") == run(tool, source)


def test_another_mlir_project_loads_the_dialect(tmp_path, prefix):
    project = shutil.copytree(ROOT / "test/package/dialect", tmp_path / "dialect")
    compiler = os.environ.get("CXX", "clang++-22")
    app = build(project, prefix, f"-DCMAKE_CXX_COMPILER={compiler}") / "load"
    assert run(app, ROOT / "examples/sharpen/filters.mlir") == "tensor<?x?xf32>\n" * 4
    assert (prefix / "include/tazza/Dialect/Ops.td").is_file()
