"""The names that a front end gives to a program's tensors."""

import pickle
import re

import numpy as np
import pytest
from c_programs import CC, compile_module, run

import tazza as tz
from tazza import extend

ROWS = tz.Spec(("batch size", 3), "float32")


def model(*inputs):
    return inputs[0] * 2, inputs[1].sum(axis=1)


NAMED = extend.with_names(
    model,
    arguments=["input.1", "mask"],
    results=[("onnx::Gemm_0", ("batch size", 3)), ("mask", ("of", "another", "rank"))],
)


def export(function, path, *specs):
    return tz.export(path, {"run": (function, *specs)}, target="x86-64")[0]


def test_a_header_has_the_names(tmp_path):
    header = " ".join(export(NAMED, tmp_path / "net", ROWS, ROWS).read_text().split())
    assert (
        '/* input_1 float32["batch size", 3], named "input.1" * mask float32["batch size", 3] '
        '* onnx_Gemm_0 float32["batch size", 3], named "onnx::Gemm_0" '
        '* mask_2 float32[?], named "mask" */ '
        "int net_run(const tazza_context *context, const tazza_tensor *input_1, "
        "const tazza_tensor *mask, tazza_tensor *onnx_Gemm_0, tazza_tensor *mask_2);"
    ) in header


def test_a_stored_program_keeps_them(tmp_path):
    text = pickle.loads(pickle.dumps(NAMED)).lower(ROWS, ROWS).text()
    assert '{tazza.name = "onnx::Gemm_0", tazza.sizes = ["batch size", ""]}' in text
    compile_module(text, tmp_path / "a/net", "--target=x86-64").check_returncode()
    header, _ = NAMED.export(tmp_path / "b/net", ROWS, ROWS, target="x86-64")
    assert (tmp_path / "a/net.h").read_text() == header.read_text()


def test_any_text_stays_text(tmp_path):
    names = [
        *("*/ int injected; /*", "a\n#error b", 'c"} : () {\\', "d??/\n", "\u202ee", "f\0g"),
        *("", "0", "\udc80", "{}", "%s", "int", "NULL", "context", "bytes", "/*", "é"),
    ]
    function = extend.with_names(
        lambda *xs: [x + 1 for x in xs], arguments=names, results=[(n, [n]) for n in names]
    )
    specs = [tz.Spec((n if n and n.isprintable() else None,), "int8") for n in names]
    header = export(function, tmp_path / "net", *specs)
    assert header.read_text().isascii()
    for language in ("c", "c++"):
        options = ("-x", language, "-ftrigraphs", "-Wall", "-Werror", header)
        done = run(CC, "-fsyntax-only", *options, text=True)
        assert done.returncode == 0, done.stderr
    assert not re.search(r"\binjected\b", run(CC, "-E", header, text=True).stdout)
    parsed = tz.parse(function.lower(*specs).text()).main
    assert [*map(list, parsed(*[np.int8([1])] * len(names)))] == [[2]] * len(names)


def test_an_update_takes_no_name(tmp_path):
    def step(state, x):
        state += x
        return x * 2

    named = extend.with_names(step, results=["y"])
    header = " ".join(export(named, tmp_path / "net", ROWS, ROWS).read_text().split())
    assert "tazza_tensor *state, const tazza_tensor *x, tazza_tensor *y);" in header


def test_a_jitted_function_keeps_its_options_and_its_own_names():
    plain = tz.jit(lambda x, mode: x * len(mode), static_argnames="mode")
    named = extend.with_names(plain, arguments=["a.b"])
    assert named(np.ones(2), ("p", "q")).tolist() == [2, 2]
    assert '"a.b"' in named.lower(ROWS, "p").text()
    assert '"a.b"' not in plain.lower(ROWS, "p").text()


def test_mistakes():
    with pytest.raises(tz.InvalidValueError, match="names for 2 arguments, but 3 are traced"):
        NAMED.lower(ROWS, ROWS, ROWS)
    with pytest.raises(tz.InvalidValueError, match="names for 1 results, but 2 are traced"):
        extend.with_names(model, results=["y"]).lower(ROWS, ROWS)
    with pytest.raises(tz.DTypeError, match="a name is a string, not 1"):
        extend.with_names(model, arguments=[1])
    with pytest.raises(tz.DTypeError, match="lists of names"):
        extend.with_names(model, arguments="xy")
    with pytest.raises(tz.InvalidValueError, match=r"list of 1 strings .* of result 0"):
        tz.parse("""func.func @f(%x: tensor<?xf32>) -> (tensor<?xf32> {tazza.sizes = []}) {
                      return %x : tensor<?xf32> }""")
