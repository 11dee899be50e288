"""Stored programs and exported libraries that write to their arguments."""

import numpy as np
import pytest
from c_programs import ROOT, build, compile_module, run

import tazza as tz

ACCUMULATE = """
func.func @accumulate(%x: tensor<?xf32>, %total: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>)
    attributes {tazza.updates = array<i32: 1, -1>} {
  %sum = tazza.add %x, %total : tensor<?xf32>
  %before = tazza.negative %total : tensor<?xf32>
  return %sum, %before : tensor<?xf32>, tensor<?xf32>
}
"""

CALLER = r"""
#include "cache.h"
#include "frozen.h"
#include <stdio.h>

int main(void) {
  float cache[3][2] = {{0}}, row[2] = {1, 2}, total = 0;
  int64_t step = 1;
  tazza_tensor all = {cache, TAZZA_FLOAT32, 2, {3, 2}, {2, 1}};
  tazza_tensor one = {row, TAZZA_FLOAT32, 1, {2}, {1}}, at = {&step, TAZZA_INT64}, sum = {&total};
  if (cache_store_shapes(NULL, &all, &at, &one, &sum) || cache_store(NULL, &all, &at, &one, &sum))
    return 1;
  tazza_tensor inside = {cache[1], TAZZA_FLOAT32, 1, {2}, {1}};
  if (cache_store(NULL, &all, &at, &inside, &sum))
    puts(cache_last_error());
  tazza_tensor padded = {cache, TAZZA_FLOAT32, 2, {3, 1}, {2, 1}};
  one.sizes[0] = 1;
  step = 2;
  if (cache_store(NULL, &padded, &at, &one, &sum))
    puts(cache_last_error());
  printf("%g %g %g %g%s\n", cache[1][1], cache[2][0], cache[2][1], total,
         frozen_last_error() ? "" : "?");
}
"""


@tz.jit
def store(cache, i, row):
    cache[i] = row
    return cache.sum()


def export_store(path, **options):
    specs = tz.Spec(("n", "c"), "float32"), tz.Spec((), "int64"), tz.Spec(("c",), "float32")
    return store.export(path, *specs, target="x86-64", **options)


def test_a_c_program_passes_a_written_argument_once(tmp_path):
    header, library = export_store(tmp_path / "cache")
    assert "cache   float32[n, c], read and written" in header.read_text()
    assert "const tazza_tensor *cache" not in header.read_text()
    other = (ROOT / "test/compatibility/caller.mlir").read_text()
    compile_module(other, tmp_path / "frozen", "--target=x86-64").check_returncode()
    (source := tmp_path / "main.c").write_text(CALLER)
    program = build(tmp_path / "main", source, tmp_path / "libfrozen.a", library)
    overlap, values = run(program, text=True).stdout.splitlines()
    assert overlap == "function 'store': argument 0 overlaps argument 2 in memory"
    assert values == "2 1 0 2"


def test_a_loaded_library_writes_its_argument(tmp_path):
    loaded = tz.load(export_store(tmp_path / "cache", shared=True)[1]).store
    cache = np.zeros((2, 3), np.float32)
    assert loaded(cache.T, 2, np.float32([1, 2])) == 3
    with pytest.raises(tz.OutOfRangeError):
        loaded(cache, 2, np.ones(3, np.float32))
    with pytest.raises(tz.InvalidValueError, match="argument 0, which overlaps argument 2"):
        loaded(cache, 0, cache[1])
    with pytest.raises(tz.InvalidValueError, match="read-only"):
        loaded(tz.constant(cache), 0, np.ones(3, np.float32))
    assert cache.tolist() == [[0, 0, 1], [0, 0, 2]]


def test_an_exported_function_returns_a_copy_of_what_it_wrote(tmp_path):
    @tz.jit
    def double(x):
        x *= 2
        return x

    _, library = double.export(tmp_path / "d", tz.Spec((2,), "int64"), shared=True, target="x86-64")
    x = np.array([1, 2])
    result = tz.load(library).double(x)
    assert (x.tolist(), result.tolist(), result is x) == ([2, 4], [2, 4], False)
    with pytest.raises(tz.TraceError, match="an argument that is no Spec"):
        double.export(tmp_path / "d", x)


@pytest.mark.parametrize("optimize", [False, True])
def test_a_stored_program_updates_its_argument(optimize):
    accumulate, total = tz.parse(ACCUMULATE, optimize=optimize).accumulate, np.float32([1, 2])
    assert accumulate(np.float32([10, 20]), total).tolist() == [-1, -2]
    tz.profile(accumulate, total.copy(), total)
    assert total.tolist() == [11, 22]


def test_a_stored_program_updates_a_traced_argument():
    accumulate, total = tz.parse(ACCUMULATE).accumulate, np.float32([1, 2, 3])
    before = tz.jit(lambda total: accumulate(np.float32([10, 20]), total[1:]))(total)
    assert (before.tolist(), total.tolist()) == ([-2, -3], [1, 12, 23])


def test_an_update_of_another_size_is_refused():
    module = tz.parse("""
        func.func @assign(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32>
            attributes {tazza.updates = array<i32: 0>} {
          return %y : tensor<?xf32>
        }""")
    x = np.zeros(2, np.float32)
    with pytest.raises(tz.InvalidValueError, match=r"\b3\b"):
        module.assign(x, np.ones(3, np.float32))
    assert module.assign(x, np.float32([1, 2])) == ()
    assert x.tolist() == [1, 2]


def test_a_call_within_a_module_only_gives_values():
    module = tz.parse(f"""{ACCUMULATE}
        func.func @caller(%x: tensor<?xf32>) -> tensor<?xf32> {{
          %y:2 = call @accumulate(%x, %x)
              : (tensor<?xf32>, tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>)
          return %y#0 : tensor<?xf32>
        }}""")
    x = np.float32([1, 2])
    assert (module.caller(x).tolist(), x.tolist()) == ([2, 4], [1, 2])


def test_tazza_run_saves_one_update_after_the_results(tmp_path):
    np.save(tmp_path / "x.npy", np.float32([1, 2]))
    flags = "--input x.npy --input x.npy --output before.npy --output total.npy --benchmark"
    tool = ROOT / "build/bin/tazza-run"
    run(tool, "-", *flags.split(), input=ACCUMULATE, text=True, cwd=tmp_path).check_returncode()
    saved = [np.load(tmp_path / f"{name}.npy").tolist() for name in ("x", "before", "total")]
    assert saved == [[1, 2], [-1, -2], [2, 4]]
