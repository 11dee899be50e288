"""`export`, seen through `load`."""

import os
import pickle
import re
import shutil
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest
from c_programs import compile_module
from numpy_oracle import assert_same, sample

import tazza as tz

VECTOR, ROWS = tz.Spec(("n",), "float32"), tz.Spec(("n", "c"), "float32")


@pytest.fixture
def ship(tmp_path):
    """Exports a function for one target, which is quicker than for the default three."""

    def export_and_load(function, *args, **kwargs):
        function = function if isinstance(function, tz.Function) else tz.jit(function)
        options = {"shared": True, "target": "x86-64", **kwargs}
        return tz.load(function.export(tmp_path / "kernels", *args, **options)[1])

    return export_and_load


def get_parameters(header):
    return re.findall(r"tazza_tensor \*(\w+)", header.read_text())


def test_lowered_text_compiles_to_the_same_header(tmp_path):
    @tz.jit
    def rescale(x, layers, *, shift):
        return x * layers[0]["w"] + shift, x.sum(1)

    layers, scalar = [{"w": tz.Spec(("c",), "float32")}], tz.Spec((), "float32")
    arguments = {"shift": scalar, "layers": layers}
    header, _ = rescale.export(tmp_path / "a/k", ROWS, target="x86-64", **arguments)
    text = rescale.lower(ROWS, **arguments).text("tazza")
    assert "tazza.check" not in text.partition("tazza.broadcast")[0]
    done = compile_module(text, tmp_path / "b/k", "--target=x86-64")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "b/k.h").read_text() == header.read_text()
    assert get_parameters(header)[:3] == ["x", "layers_0_w", "shift"]


def test_load_reads_only_the_start_of_a_library(tmp_path):
    _, library = tz.jit(abs).export(tmp_path / "k", VECTOR, shared=True, target="x86-64")
    os.truncate(library, 1 << 28)
    tracemalloc.start()
    try:
        module = tz.load(library)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1 << 24
    assert_same(module.abs(np.float32([-2])), np.float32([2]))


def test_the_default_targets(tmp_path):
    @tz.jit
    def block(x, scale, bias):
        return tz.channel_shuffle(np.maximum(tz.affine_channel(x, scale, bias), 0), 2)

    c, folder = tz.Spec((4,), "float32"), tmp_path / "new"
    images = tz.Spec(("n", 4, "h", "w"), "float32")
    paths = block.export(folder / "block", images, c, c, shared=True)
    assert paths == (folder / "block.h", folder / "libblock.so")
    assert sorted(folder.iterdir()) == sorted(paths)
    loaded = pickle.loads(pickle.dumps(tz.load(paths[1]).block))
    for shape in [(2, 4, 5, 37), (1, 4, 1, 1), (0, 4, 3, 3)]:
        x, scale, bias = sample(shape), sample(4, seed=1), sample(4, seed=2)
        expected = np.maximum(x * scale[:, None, None] + bias[:, None, None], 0)
        assert_same(loaded(x, scale, bias), expected[:, [0, 2, 1, 3]])


def test_a_gradient(ship):
    def loss(x, weights):
        return (x * x * weights).sum() / x.shape[0]

    library = ship(tz.value_and_grad(loss, argnums=(0, 1)), ROWS, tz.Spec(("c",), "float32"))
    x, weights = sample((5, 3)), sample(3, seed=1)
    expected = (np.asarray(loss(x, weights)), 2 * x * weights / 5, (x * x).mean(0))
    assert_same(library.loss(x, weights), expected, rtol=1e-5)


def test_sizes_of_one_name_are_equal(ship):
    def halves(a, b):
        assert a.shape[0] == b.shape[0]
        return a[: a.shape[0] // 2], b.reshape(-1)

    library = ship(halves, VECTOR, ROWS, target=["x86-64"])
    a, b = sample(7), sample((7, 2))
    assert_same(library.halves(a, b), (a[:3], b.ravel()))
    with pytest.raises(tz.InvalidValueError, match=r"\bn\b.*7.*6"):
        library.halves(a, b[:6])


def test_dividing_by_a_named_size(ship):
    def divide(a, b):
        return *divmod(a.shape[0], b.shape[1]), b.size // b.shape[1]

    library = ship(divide, VECTOR, ROWS)
    assert library.divide(sample(7), sample((7, 3))) == (2, 1, 7)
    with pytest.raises(tz.InvalidValueError, match="by zero"):
        library.divide(sample(7), sample((7, 0)))


def test_other_arguments_are_constants(ship):
    def lookup(table, indices, gain, options):
        return table[indices] * gain + options["shift"] if options["on"] else indices

    table = sample((5, 3)).T
    library = ship(lookup, table, tz.Spec((None,), "int64"), 0.1, {"shift": 2, "on": True})
    indices = np.array([2, 0, -1])
    assert_same(library.lookup(indices), table[indices] * 0.1 + 2)


def test_results_are_flat_and_row_major(ship):
    def parts(x):
        return {"turned": x.T, "nothing": None, "sizes": x.shape, "half": 0.5}

    x = sample((4, 3))
    results = ship(parts, tz.Spec(("n", 3), "float32")).parts(np.asfortranarray(x))
    assert_same(results, (x.T, np.array(4), np.array(3), np.array(0.5)))
    assert results[0].flags.c_contiguous


def test_parameters_follow_the_signature(ship, tmp_path):
    class Pair(NamedTuple):
        low: object
        high: object

    def gather(layers, *rest, first, second):
        return layers[0]["w"], *layers[1], *rest, first, second

    layers = [{"w": VECTOR, "b": 1.0}, Pair(VECTOR, VECTOR)]
    library = ship(gather, layers, VECTOR, second=VECTOR, first=VECTOR)
    arrays = tuple(sample((6, 2)))
    assert_same(library.gather(*arrays), arrays)
    names = ["layers_0_w", "layers_1_low", "layers_1_high", "rest_0", "first", "second"]
    assert get_parameters(tmp_path / "kernels.h")[:6] == names


def test_odd_names(ship):
    def größe(int, extra):
        return int + extra["a b"] - extra["a-b"]

    spec, x = tz.Spec(("{} */",), "float32"), sample(3)
    assert_same(ship(größe, spec, {"a b": spec, "a-b": spec}).größe(x, x, 2 * x), 0 * x)
    assert_same(ship(lambda x: -x, VECTOR)["lambda"](x), -x)


def test_a_seed_can_be_a_parameter(ship):
    def noise(x, seed):
        return x + tz.uniform_fill(x.shape, seed=seed)

    library, x = ship(noise, VECTOR, tz.Spec((), "uint64")), sample(9)
    assert_same(library.noise(x, 2**63), x + tz.uniform_fill((9,), seed=2**63))


def test_exporting_again_leaves_what_is_loaded(ship):
    def scale(x, factor):
        return x * factor

    libraries = [ship(scale, VECTOR, factor) for factor in (2, 3)]
    assert [library.scale(np.float32([1])).item() for library in libraries] == [2, 3]


def test_a_library_for_a_gpu(ship, cuda, tmp_path):
    def shift(x, by):
        return x + by

    library, x = ship(shift, VECTOR, tz.Spec((), "float32"), target="cuda:sm_80"), sample(9)
    assert_same(library.shift(tz.to_device(x, cuda), 2.0).to_numpy(), x + 2)
    with pytest.raises(tz.InvalidValueError, match="argument 0 is on cpu"):
        library.shift(x, 2.0)
    with pytest.raises(tz.InvalidValueError, match="code for cuda, not cpu"):
        tz.load(tmp_path / "libkernels.so", device="cpu")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x / int(x.shape[0]), "known only at run time"),
        (lambda x: x / len(x), "known only at run time"),
        (lambda x: sum(x[i] for i in range(x.shape[0])), "known only at run time"),
        (lambda x: x if x.shape[0] > 4 else -x, "known only at run time"),
        (lambda x: x + tz.gaussian_fill(x.shape), "needs a seed"),
        (lambda x: (x, "label"), "not a str"),
    ],
)
def test_what_cannot_be_exported(function, message, tmp_path):
    with pytest.raises(tz.TraceError, match=rf"test_export.py:\d+: .*{message}"):
        tz.jit(function).export(tmp_path / "kernels", VECTOR)
    assert not any(tmp_path.iterdir())


def test_a_constant_is_not_changed(tmp_path):
    def count(x, calls):
        calls += 1
        return x

    calls = np.zeros(1)
    with pytest.raises(tz.TraceError, match="an argument"):
        tz.jit(count).export(tmp_path / "kernels", VECTOR, calls)
    assert calls == 0


def test_bad_options(tmp_path):
    function, path = tz.jit(lambda x, target=1: x * target), tmp_path / "kernels"
    with pytest.raises(tz.Error, match="abacus"):
        function.export(path, VECTOR, target="abacus")
    with pytest.raises(tz.DTypeError, match="by position"):
        function.export(path, VECTOR, target=VECTOR)
    with pytest.raises(tz.DTypeError, match="takes a path"):
        function.export(VECTOR)
    with pytest.raises(tz.TraceError, match="static"):
        tz.jit(lambda x: x, static_argnames="x").export(path, VECTOR)
    assert not any(tmp_path.iterdir())


def test_what_cannot_be_loaded(tmp_path):
    _, archive = tz.jit(lambda x: x).export(tmp_path / "same", VECTOR, target="x86-64")
    with pytest.raises(tz.InvalidValueError, match="shared=True"):
        tz.load(archive)

    path = tmp_path / "libother.so"
    with pytest.raises(FileNotFoundError, match=r"no file .*libother"):
        tz.load(path)
    path.touch()
    with pytest.raises(tz.Error, match="libother"):
        tz.load(path)
    shutil.copy(np.fft._pocketfft_umath.__file__, path)
    with pytest.raises(tz.Error, match="libother"):
        tz.load(path)
