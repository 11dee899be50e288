"""The data of constants lies beside the code, and work on it alone is done once."""

import gc
import re
import subprocess
import sys

import c_programs
import numpy as np
import pytest
from numpy_oracle import assert_same

import tazza as tz

MIB = 1 << 20
ROWS = np.arange(3 * 96, dtype=np.float32).reshape(3, 96) % 5
VECTOR = tz.Spec((96,), "float32")


def draw(*shape, seed=0, dtype="float32"):
    """Small whole numbers, whose sums and products are exact."""
    return np.random.default_rng(seed).integers(0, 8, shape, np.uint8).astype(dtype)


def fold(w):
    """A layer whose scale comes from its weights alone, which are just enough to set apart."""
    return lambda x: x * tz.sum(tz.asarray(w) * 2 + 1, axis=0)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TAZZA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("make", [np.array, tz.constant], ids=["captured", "frozen"])
def test_an_array_that_is_used_often_is_stored_once(make):
    w = make(draw(MIB // 4))

    def add_often(x):
        for _ in range(260):
            x = x + w
        return x

    compiled, x = tz.jit(add_often), draw(MIB // 4, seed=1)
    assert_same(compiled(x), x + 260 * w)
    assert 2 * MIB < len(compiled.lower(x).text()) < 3 * MIB


def test_equal_arrays_that_a_function_makes_are_stored_once():
    def add_twice(x):
        ramp = np.arange(200.0)
        y = x + ramp + np.arange(200.0)
        ramp[0] = 7
        return y + ramp

    x = np.ones(200)
    assert_same(tz.jit(add_twice)(x), add_twice(x))
    assert len({*re.findall(r"dense_resource<\w+>", tz.jit(add_twice).lower(x).text())}) == 2


@pytest.mark.parametrize("mebibytes", [32, 64])
def test_a_large_array_stays_out_of_the_code_and_the_cache(cache, mebibytes):
    counts, indices = [], np.array([0, 12345, -1])
    for seed in range(2):
        table = draw(mebibytes * MIB, seed=seed, dtype="uint8")
        compiled = tz.jit(lambda i, table=table: tz.take(table, i))
        assert_same(compiled(indices), table[indices])
        counts.append(compiled.compile_count)
    assert counts == [1, 0]
    assert sum(entry.stat().st_size for entry in cache.iterdir()) < MIB
    assert len(compiled.lower(indices).text("llvm")) < MIB


def test_the_outcomes_of_cached_code_follow_the_weights(cache):
    counts = []
    for seed in range(2):
        w = draw(64, 96, seed=seed)
        compiled = tz.jit(fold(w))
        assert_same(compiled(ROWS), ROWS * (w * 2 + 1).sum(0))
        counts.append(compiled.compile_count)
    assert counts == [1, 0]


@pytest.mark.parametrize("make", [np.array, tz.constant], ids=["captured", "frozen"])
def test_new_weights_compile_nothing_without_a_cache(make):
    w = bias = None
    compiled = tz.jit(lambda x: fold(w)(x) + bias)
    for values in np.zeros((64, 96), "float32"), draw(64, 96), draw(64, 96, seed=1):
        w, bias = make(values), make(values[0, :1])
        assert_same(compiled(ROWS), ROWS * (w * 2 + 1).sum(0) + bias)
    assert compiled.compile_count == 1


@pytest.mark.filterwarnings("ignore:.*is traced again")
def test_a_write_to_a_captured_array_takes_effect():
    w = draw(64, 96)
    layer = fold(w)
    compiled, gradient = tz.jit(layer), tz.grad(lambda x: layer(x).sum())
    before, (_, pullback) = (w * 2 + 1).sum(0), tz.vjp(layer, ROWS[0])
    for row in range(12):
        w[row] += 1
        assert_same(compiled(ROWS), ROWS * (w * 2 + 1).sum(0))
        assert_same(gradient(ROWS[0]), (w * 2 + 1).sum(0))
    assert (compiled.compile_count, gradient.compile_count) == (1, 1)
    assert_same(pullback(np.ones(96, "float32")), (before,))


def test_a_write_between_two_uses_is_seen():
    w = np.arange(4.0)

    def function(x):
        y = x + w
        w[1:] += 1
        return y, x + w

    assert_same(tz.jit(function)(np.zeros(4)), (np.arange(4.0), np.array([0.0, 2, 3, 4])))


VIEWS = {
    "row": lambda w: w[3],
    "transpose": lambda w: w.T,
    "column": lambda w: w[:, 5],
    "reversed": lambda w: w[::-1, ::2],
    "repeated": lambda w: np.broadcast_to(w.T[:, None], (96, 2, 64)),
    "integers": lambda w: w.view("int32"),
    "unaligned": lambda w: w.reshape(-1).view("uint8")[1:41].view("int16"),
    "swapped": lambda w: w.view(">i4"),
}


@pytest.mark.parametrize("make", [np.array, tz.constant], ids=["captured", "frozen"])
@pytest.mark.parametrize("name", VIEWS)
def test_views(make, name):
    w, view = make(draw(64, 96)), VIEWS[name]
    x = np.ones(view(w).shape, "int8")
    assert_same(tz.jit(lambda x: (x * view(w), w))(x), (x * view(w), w))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float64"])
def test_printed_text_holds_the_data(dtype):
    long, short = draw(64, 300, dtype=dtype), draw(3, seed=1, dtype=dtype)
    function = tz.jit(lambda x: (np.maximum(x, long.T), short))
    x = draw(300, 64, seed=2, dtype=dtype)
    text = function.lower(x).text()
    assert len(re.findall("dense_resource<", text)) == 1
    assert_same(tz.parse(text).main(x), (np.maximum(x, long.T), short))


@pytest.mark.parametrize("stage", ["linalg", "dispatches", "loops"])
def test_later_stages_hold_it_too(stage):
    w = draw(64, 96)
    assert w.tobytes().hex().upper() in tz.jit(fold(w)).lower(ROWS).text(stage)


def write_program(value, type, resources=""):
    return f"""func.func @f(%x: {type}) -> {type} {{
      %w = tazza.constant {value} : {type}
      %y = tazza.add %x, %w : {type}
      return %y : {type}
    }}
    {{-# dialect_resources: {{builtin: {{{resources}}}}} #-}}"""


def test_stored_literals_are_weights_too(cache):
    x = np.int16([1, 2])
    for values in [3, 4], [5, 6]:
        module = tz.parse(write_program(f"dense<{values}>", "tensor<2xi16>"))
        assert_same(module.f(x), x + np.int16(values))
        assert len([*cache.iterdir()]) == 2


@pytest.mark.parametrize("shape", [(), (1,)])
def test_a_resource_of_one_element(shape):
    type = f"tensor<{'1x' * len(shape)}i16>"
    text = write_program('dense_resource<"a.b $">', type, '"a.b $": "0x010000000700"')
    assert tz.parse(text).f(np.ones(shape, "int16")) == 8


@pytest.mark.parametrize(
    ("resources", "message"),
    [("", "'w' is missing"), ('w: "0x020000000700"', "needs 4 bytes .* has 2")],
)
def test_a_resource_that_does_not_fit_is_refused(resources, message):
    with pytest.raises(tz.InvalidValueError, match=f"<text>:2:.*{message}"):
        tz.parse(write_program("dense_resource<w>", "tensor<2xi16>", resources))


def test_work_on_constants_leaves_the_call():
    def weigh(x, w):
        return x * tz.cumsum(w, axis=0)[::-1]

    w = draw(64, 96)
    captured = tz.jit(lambda x: weigh(x, w))
    assert_same(captured(w), w * w.cumsum(0)[::-1])
    assert (captured.lower(w).kernel_count, tz.jit(weigh).lower(w, w).kernel_count) == (1, 2)


def test_every_pipeline(jit):
    w = draw(64, 96)
    assert_same(jit(fold(w))(ROWS), ROWS * (w * 2 + 1).sum(0))


def test_a_size_that_comes_from_constants():
    w = draw(64, 96)
    select = tz.jit(lambda x: x[tz.sum(w, axis=0) > 224])
    assert_same(select(ROWS[0]), ROWS[0][w.sum(0) > 224])


def test_a_check_on_constants_still_fails():
    w = draw(64, 96, dtype="int32")
    with pytest.raises(tz.OutOfRangeError, match="out of range"):
        tz.jit(lambda x: x[tz.sum(w, axis=0)])(ROWS[0])


def test_code_outlives_its_arrays():
    w = tz.constant(draw(MIB))
    expected, module = w * 2, {"w": w}
    _, pullback = tz.vjp(lambda x: x * module["w"], np.ones(MIB, "float32"))
    del w, module["w"]
    gc.collect()
    assert_same(pullback(np.full(MIB, 2, "float32")), (expected,))


def test_on_a_device(cuda):
    w, odd, indices = draw(64, 96), draw(3, dtype="int8"), np.array([2, 0, 1])

    # The indices are read by the checks and again for the results.
    compiled = tz.jit(lambda x: fold(w)(x)[indices] + odd[:, None] + w[5], dynamic=True)
    for _ in range(2):
        expected = (ROWS * (w * 2 + 1).sum(0))[indices] + odd[:, None] + w[5]
        assert_same(np.asarray(tz.to_device(compiled(tz.to_device(ROWS, cuda)), "cpu")), expected)
        w[:] = draw(64, 96, seed=1)
    assert compiled.compile_count == 1


PEAK = """
import resource, sys, numpy as np, tazza as tz
def get_peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
x = np.arange(3)
tz.jit(lambda x: tz.take(np.arange(9), x))(x)
w = np.arange(16 << 20)
if sys.argv[1] == "frozen":
    source, w = w, tz.constant(w)
before = get_peak()
assert (tz.jit(lambda x: tz.take(w, x) + tz.take(w[1:], x))(x) == 2 * x + 1).all()
print((get_peak() - before) / w.nbytes)
"""


@pytest.mark.parametrize(("kind", "copies"), [("frozen", 0), ("captured", 1)])
def test_copies_in_memory(kind, copies):
    grown = subprocess.run([sys.executable, "-c", PEAK, kind], check=True, capture_output=True)
    assert float(grown.stdout) < copies + 0.25


SEVERAL_SIZES = """
import resource, numpy as np, tazza as tz
def get_resident():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
w = tz.constant(np.random.default_rng(0).integers(0, 4, (4096, 4096)).astype("float32"))
f = tz.jit(lambda x: x @ w, dynamic=False)
sums = f(np.ones((1, 4096), "float32"))
before = get_resident()
for rows in 2, 3:
    assert (f(np.ones((rows, 4096), "float32")) == sums).all()
print((get_resident() - before) / w.nbytes)
"""


def test_code_for_several_sizes_shares_its_packed_weights():
    grown = subprocess.run([sys.executable, "-c", SEVERAL_SIZES], check=True, capture_output=True)
    assert float(grown.stdout) < 0.5


def test_outcomes_that_only_start_alike_stay_apart():
    w = np.zeros((2, 10_000), "float32")
    w[1, -1] = 4
    functions = [tz.jit(lambda x, row=row: x + tz.sqrt(row)) for row in w]
    assert [f(np.float32(1))[-1] for f in functions] == [1, 3]


SHORT_OF_MEMORY = """
import resource, numpy as np, tazza as tz
x, w = np.arange(3), tz.constant(np.arange(16 << 20))
tz.jit(lambda x: tz.take(np.arange(9), x))(x)
pages = int(open("/proc/self/statm").read().split()[5])
resource.setrlimit(resource.RLIMIT_DATA, [pages * resource.getpagesize() + w.nbytes * 3 // 4] * 2)
assert (tz.jit(lambda x: tz.take(w, x))(x) == x).all()
for work in lambda: tz.constant(w), lambda: tz.jit(lambda x: tz.cumsum(w)[x])(x):
    try:
        work()
    except tz.OutOfMemoryError as error:
        print(error)
"""


def test_a_lack_of_memory_for_constants_is_an_error():
    done = c_programs.run(sys.executable, "-c", SHORT_OF_MEMORY, text=True)
    assert (done.returncode, done.stdout.count("cannot allocate")) == (0, 2), done.stderr


@pytest.mark.parametrize("shared", [False, True])
def test_an_export_stores_its_weights_once(tmp_path, shared):
    table = draw(MIB)
    function, spec = tz.jit(lambda i: tz.take(table, i) + tz.take(table[1:], i)), tz.Spec((2,), int)
    _, library = function.export(tmp_path / "k", spec, shared=shared)
    assert table.nbytes < library.stat().st_size < table.nbytes + MIB
    if shared:
        assert_same(tz.load(library)["lambda"](np.array([0, 9])), table[[0, 9]] + table[[1, 10]])


def test_an_export_stores_only_the_outcomes(tmp_path):
    w = draw(16384, 96)
    function = tz.jit(fold(w))
    _, library = function.export(tmp_path / "k", VECTOR, shared=True)
    assert library.stat().st_size < MIB < w.nbytes
    assert_same(tz.load(library)["lambda"](ROWS[0]), ROWS[0] * (w * 2 + 1).sum(0))
    _, again = function.export(tmp_path / "again/k", VECTOR, shared=True)
    assert again.read_bytes() == library.read_bytes()


CALLER = r"""
#include "first.h"
#include "second.h"
#include <stdio.h>

int main(void) {
  float x[96], y[96];
  tazza_tensor in = {x, TAZZA_FLOAT32, 1, {96}, {1}}, out = {y, TAZZA_FLOAT32, 1, {96}, {1}};
  for (int i = 0; i < 96; ++i)
    x[i] = 1;
  if (first_lambda(NULL, &in, &out) || second_lambda(NULL, &out, &in))
    return 1;
  return fwrite(x, sizeof x, 1, stdout) != 1;
}
"""


def test_a_c_program_needs_no_set_up_and_keeps_libraries_apart(tmp_path):
    expected, libraries = 1, []
    for seed, name in enumerate(["first", "second"]):
        w = draw(64, 96, seed=seed)
        expected = expected * (w * 2 + 1).sum(0)
        libraries.append(tz.jit(fold(w)).export(tmp_path / name, VECTOR)[1])
    (tmp_path / "main.c").write_text(CALLER)
    done = c_programs.run(c_programs.build(tmp_path / "main", tmp_path / "main.c", *libraries))
    assert done.returncode == 0
    assert_same(np.frombuffer(done.stdout, "float32"), expected)


def test_an_export_for_arm(tmp_path):
    w = draw(64, 96)
    (y,) = c_programs.call_on_arm(tmp_path, fold(w), [ROWS], [ROWS.dtype], dynamic=False)
    assert_same(y, ROWS * (w * 2 + 1).sum(0))


def test_an_export_for_a_device(tmp_path, cuda):
    w = draw(64, 96)
    function = tz.jit(lambda x: fold(w)(x) + w[1, :1] + w[2])
    _, library = function.export(tmp_path / "k", VECTOR, shared=True, target="cuda:sm_80")
    y = tz.load(library)["lambda"](tz.to_device(ROWS[0], cuda))
    assert_same(np.asarray(tz.to_device(y, "cpu")), ROWS[0] * (w * 2 + 1).sum(0) + w[1, 0] + w[2])
