"""Files that are damaged or unusual, and models that need what Tazza lacks."""

import os
import re
import sys

import numpy as np
import onnx
import pytest
from c_programs import run
from onnx_models import draw, parse

import tazza as tz
from tazza.onnx import load

WEIGHTS = draw(300)
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a21\nsize 12345\n"


def make_model():
    return parse("(float[300] x) => (float[300] y) { y = Add(x, w) }", w=WEIGHTS)


def save_apart(folder, **entries):
    """Leaves the weights in `folder / "w.bin"`, whatever the model says."""
    model = make_model()
    (tensor,) = model.graph.initializer
    (folder / "w.bin").write_bytes(b"head" + tensor.raw_data)
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in ({"location": "w.bin", "offset": 4} | entries).items():
        tensor.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_every_kind_of_source(tmp_path):
    path, model = save_apart(tmp_path), make_model()
    for source in path, str(path), model, model.SerializeToString():
        np.testing.assert_array_equal(load(source)(WEIGHTS), 2 * WEIGHTS)


def test_the_links_of_a_hub_are_followed(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    save_apart(blobs)
    for number, name in enumerate(["model.onnx", "w.bin"]):
        (blobs / name).rename(blobs / str(number))
        (snapshot / name).symlink_to(f"../../blobs/{number}")
    np.testing.assert_array_equal(load(snapshot / "model.onnx")(WEIGHTS), 2 * WEIGHTS)


@pytest.mark.parametrize("location", ["../w.bin", "../inner/w.bin", "{}/w.bin", "link", "up/w.bin"])
def test_data_stays_in_the_models_folder(tmp_path, location):
    save_apart(tmp_path)
    (inner := tmp_path / "inner").mkdir()
    (inner / "link").symlink_to(tmp_path / "w.bin")
    (inner / "up").symlink_to(tmp_path)
    with pytest.raises(tz.InvalidValueError, match="leaves the model's folder"):
        load(save_apart(inner, location=location.format(inner)))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": 5}, "1200 bytes at offset 5 of .*w.bin', which has 1204"),
        ({"offset": -1}, "at offset -1"),
        ({"offset": "x"}, "'x'"),
        ({"length": 2**60}, "needs 1200 bytes"),
        ({"location": "absent"}, "there is no file .*absent"),
        ({"location": "."}, "is a folder"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "pointer"}, "Git LFS"),
        ({"location": ""}, "not the name of a file"),
    ],
)
def test_wrong_external_data(tmp_path, entries, message):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "pointer").write_bytes(POINTER)
    with pytest.raises(tz.InvalidValueError, match=message):
        load(save_apart(tmp_path, **entries))


def test_external_data_needs_a_path(tmp_path):
    with pytest.raises(tz.InvalidValueError, match="load the model by its path"):
        load(save_apart(tmp_path).read_bytes())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (POINTER, "Git LFS"),
        (b"", "empty"),
        (make_model().SerializeToString()[:700], "cut short"),
        (b"\x14\0\0\0ORTM\0\0", "ONNX Runtime's own format"),
        (b"<!DOCTYPE html><html>", "a web page"),
        (str(make_model()).encode(), "text formats"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model(tmp_path, content, message):
    (path := tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(tz.InvalidValueError, match=f"cannot load '{path}': .*{message}"):
        load(path)


def test_an_absent_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no file"):
        load(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a = Add(x, y)  y = Neg(a)", "a cycle through the value"),
        ("y = Neg(z)", "nothing defines the value 'z'"),
        ("y = Neg(x)  y = Abs(x)", "'y' is defined twice"),
        ("y = Add(x)", "'Add' node 'y' has 1 inputs"),
        ("y = Add(, x)", "leaves out its input 'A'"),
        ("y = Concat(x)", "lacks the attribute 'axis'"),
        ("y = Concat<axis = 0.5>(x)", "must be INT"),
    ],
)
def test_a_malformed_graph(nodes, message):
    with pytest.raises(tz.InvalidValueError, match=message):
        load(parse(f"(float[1] x) => (float[1] y) {{ {nodes} }}"))


def test_an_input_is_declared_once():
    with pytest.raises(tz.InvalidValueError, match="the input 'x' is declared twice"):
        load(parse("(float[1] x, float[1] x) => (float[1] y) { y = Neg(x) }"))


def nest(count, branches):
    """Each of `count` functions calls the next from within that many branches."""
    text = "(float[1] x, bool c) => (y) { y = local.f0(x, c) }"
    for i in range(count):
        body = f"r0 = local.f{i + 1}(a, c)" if i + 1 < count else "r0 = Neg(a)"
        for j in range(branches):
            body = f"r{j + 1} = If(c)<then_branch = t () => (r{j}) {{ {body} }}, "
            body += "else_branch = e () => (a) {}>"
        text += '<domain: "local", opset_import: ["": 21, "local": 1]>'
        text += f"f{i} (a, c) => (r{branches}) {{ {body} }}"
    return parse(text)


def test_nesting_has_a_limit():
    assert load(nest(4, 15))([2], True).tolist() == [-2]
    for count, branches in (65, 0), (5, 12), (40, 20):
        with pytest.raises(tz.InvalidValueError, match="nest more than 64 deep"):
            load(nest(count, branches))


def test_an_unknown_opset_of_another_domain():
    model = parse("(float[1] x) => (y) { y = ai.onnx.preview.training.Adam(x, x, x) }")
    model.opset_import.add(domain="ai.onnx.preview.training", version=9)
    with pytest.raises(tz.UnsupportedError, match=r"opset 9 of 'ai\.onnx\.preview\.training'"):
        load(model)


def test_an_input_that_is_lacking():
    text = """(int64[1] n, float[1, 2] x) => (y) {
        y = Scan<num_scan_inputs = 1, body = b (a) => (c) { c = Neg(a) }>(n, x)
    }"""
    with pytest.raises(tz.UnsupportedError, match="the input 'sequence_lens' of 'Scan'"):
        load(parse(text, opset=8))


def test_one_message_lists_all_that_is_lacking():
    model = parse("""(string[1] s, float[1] x) => (float[1] y) {
        a = local.Fused(x)
        b = local.Fused(a)
        c = Relu<gain = 2.0>(b)
        d = Resize<mode = "lanczos">(c)
        e = Cast<to = 14>(d)
        y = If(e)<then_branch = t () => (z) { z = ImageDecoder(x) }, else_branch = f () => (x) {}>
    }""")
    with pytest.raises(tz.UnsupportedError) as caught:
        load(model)
    assert str(caught.value).split("\n  ")[1:] == [
        "'Resize' with mode = 'lanczos'",
        "the attribute 'gain' of 'Relu'",
        "the element type complex64",
        "the element type string",
        "the operator 'ImageDecoder'",
        "the operator 'local.Fused' (2 times)",
    ]


@pytest.mark.parametrize(
    ("opset", "message"), [(99, "opset 99"), (6, "'Add' as it was in opset 6")]
)
def test_an_unknown_opset(opset, message):
    with pytest.raises(tz.UnsupportedError, match=message):
        load(parse("(float[1] x) => (float[1] y) { y = Add(x, x) }", opset=opset))


def test_damage_anywhere_gives_an_error_of_tazzas():
    text = "(float[2] x) => (float[2] y) { a = LeakyRelu<alpha = 0.5>(x)  y = Add(a, w) }"
    data = parse(text, w=draw(2)).SerializeToString()
    versions = [data[:end] for end in range(len(data))]
    versions += [
        data[:i] + bytes([b]) + data[i + 1 :] for i in range(len(data)) for b in (0, 127, 200)
    ]
    refusals = 0
    for version in versions:
        try:
            load(version)
        except tz.Error:
            refusals += 1
    assert refusals > len(data)


def test_what_claims_much_memory_is_refused_under_a_cap(tmp_path):
    large = make_model()
    large.graph.initializer[0].dims[:] = [2**20, 2**20]
    text = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    text += "f{} (a) => (c) {{ b = {}(a)  c = {}(b) }}"
    names = [f"local.f{i}" for i in range(1, 40)] + ["Neg"]
    functions = "".join(text.format(i, name, name) for i, name in enumerate(names))
    nested = parse("(float[1] x) => (float[1] y) { y = local.f0(x) }" + functions)
    script = """if True:
        import resource, sys, tazza.onnx
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 200_000_000,) * 2)
        for path in sys.argv[1:]:
            try:
                tazza.onnx.load(path)
            except tazza.Error as error:
                print(type(error).__name__, error)
    """
    paths = [tmp_path / "large.onnx", tmp_path / "nested.onnx"]
    for model, path in zip([large, nested], paths, strict=True):
        onnx.save(model, path)
    sound = onnx.load(path := save_apart(tmp_path), load_external_data=False)
    sound.graph.initializer[0].dims[:] = [2**27]
    path.write_bytes(sound.SerializeToString())
    os.truncate(tmp_path / "w.bin", 2**30)
    lines = run(sys.executable, "-c", script, *paths, path, text=True).stdout.splitlines()
    assert re.match("InvalidValueError .* the tensor 'w' cannot be read", lines[0])
    assert re.match("InvalidValueError .* nodes, with its functions written out", lines[1])
    assert re.match("OutOfMemoryError .* does not fit in memory", lines[2])
