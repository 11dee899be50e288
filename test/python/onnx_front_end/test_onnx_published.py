"""Published models, against ONNX Runtime. Some come from Hugging Face."""

import json
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import pytest
from c_programs import ROOT, run
from onnx_models import compare, draw
from tokenizers import Tokenizer

import tazza.onnx

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["A cat.", "The train to the coast leaves at nine.", "Bread rises in a warm kitchen."]


def download(repository, name):
    try:
        return huggingface_hub.hf_hub_download(repository, name)
    except OSError as error:
        pytest.skip(f"{repository} cannot be had: {error}")


@pytest.mark.parametrize("name", ["shufflenet", "squeezenet"])
def test_light_models(name):
    """Their weights are fills of one value, under which any softmax is even. So draw them."""
    model = onnx.load(LIGHT / f"light_{name}.onnx")
    shapes = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}
    for node in [x for x in model.graph.node if x.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]].tolist()
        if len(shape) > 1:
            weights = draw(*shape) * np.float32(np.prod(shape[1:]) ** -0.5)
            model.graph.initializer.append(onnx.numpy_helper.from_array(weights, node.output[0]))
            model.graph.node.remove(node)
    model.ir_version = 7
    (declared,) = tazza.onnx.load(model).inputs
    compare(model, {declared.name: draw(*declared.shape)}, tolerance=1e-4)


def test_minilm_with_padded_batches():
    tokenizer = Tokenizer.from_file(download(MINILM, "tokenizer.json"))
    tokenizer.enable_padding()

    def encode(sentences):
        ids = np.array([x.ids for x in tokenizer.encode_batch(sentences)])
        return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}

    batches = SENTENCES, SENTENCES[::2], [*SENTENCES, " ".join(SENTENCES)]
    path = download(MINILM, "onnx/model.onnx")
    assert compare(path, *map(encode, batches), dynamic=True).compile_count == 1


def test_a_voice():
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    settings = Path(download("rhasspy/piper-voices", f"{name}.json")).read_text()
    numbers = json.loads(settings)["phoneme_id_map"]

    def encode(phonemes):
        ids = np.array([[n for p in f"^{phonemes}$" for n in numbers[p] + numbers["_"]]])
        return {
            "input": ids,
            "input_lengths": np.array([ids.size]),
            "scales": np.float32([0, 1, 0]),
        }

    feeds = map(encode, ["həlˈoʊ wˈɜːld", "ðə tɹˈeɪn lˈiːvz æt nˈaɪn"])  # noqa: RUF001
    session = compare(download("rhasspy/piper-voices", name), *feeds, tolerance=1e-3, dynamic=True)
    assert session.compile_count == 1


def test_the_search_example(tmp_path):
    download(MINILM, "onnx/model.onnx")
    (tmp_path / "lines.txt").write_text("\n\n".join(SENTENCES))
    command = sys.executable, ROOT / "examples/search.py", "--file", tmp_path / "lines.txt"
    done = run(*command, "When is my departure?", text=True, check=True)
    assert done.stdout.splitlines()[1].endswith(SENTENCES[1])
