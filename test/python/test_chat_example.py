"""examples/chat.py on a tiny random model, against NumPy in float64 with no cache."""

import itertools
import json
import shutil
import sys

import ml_dtypes
import numpy as np
import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import tazza as tz
from bench.chat.worker import WithTazza
from bench.chat.workload import CHUNK, CONTEXT
from examples import chat

HIDDEN, INNER, HEADS, SHARED_HEADS, SIZE, LAYERS, VOCABULARY = 64, 96, 4, 2, 16, 2, 256
CONFIG = {
    "hidden_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_key_value_heads": SHARED_HEADS,
    "num_hidden_layers": LAYERS,
    "rms_norm_eps": 1e-5,
    "rope_parameters": {"rope_theta": 100, "rope_type": "default"},
    "eos_token_id": VOCABULARY,
}
LAYER = {
    "input_layernorm": (HIDDEN,),
    "self_attn.q_proj": (HIDDEN, HIDDEN),
    "self_attn.k_proj": (SHARED_HEADS * SIZE, HIDDEN),
    "self_attn.v_proj": (SHARED_HEADS * SIZE, HIDDEN),
    "self_attn.o_proj": (HIDDEN, HIDDEN),
    "post_attention_layernorm": (HIDDEN,),
    "mlp.gate_proj": (INNER, HIDDEN),
    "mlp.up_proj": (INNER, HIDDEN),
    "mlp.down_proj": (HIDDEN, INNER),
}


@pytest.fixture(scope="module")
def weights():
    shapes = {"embed_tokens": (VOCABULARY, HIDDEN), "norm": (HIDDEN,)}
    shapes |= {f"layers.{i}.{name}": LAYER[name] for i in range(LAYERS) for name in LAYER}
    generator = np.random.default_rng(0)
    drawn = {name: generator.normal(len(s) == 1, 0.2, s).astype("f4") for name, s in shapes.items()}
    # Its scales are zero.
    drawn["layers.0.mlp.up_proj"][3] = 0
    return drawn


@pytest.fixture(scope="module")
def folder(tmp_path_factory, weights):
    folder, header, data = tmp_path_factory.mktemp("model"), {"__metadata__": {}}, b""
    for name, w in weights.items():
        offsets = [len(data), len(data := data + w.tobytes())]
        header[f"model.{name}.weight"] = {"dtype": "F32", "shape": w.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    (folder / "config.json").write_text(json.dumps(CONFIG))
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def decode(values, scales=1.0):
    if values.dtype == np.uint8:
        nibbles = np.empty((*values.shape[:2], 32))
        nibbles[..., ::2], nibbles[..., 1::2] = values % 16, values // 16
        return ((nibbles - 8) * scales).reshape(len(values), -1)
    return values.astype(np.float64) * scales


def compute_scores(w, tokens):
    """Those of the token after each, and every layer's keys and values."""
    count, cache = len(tokens), []
    turns = np.exp(1j * np.outer(range(count), 100 ** (-np.arange(0, SIZE, 2) / SIZE)))

    def normalize(x, name):
        return w[name] * x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + 1e-5)

    def rotate(x):
        pairs = (x[..., : SIZE // 2] + 1j * x[..., SIZE // 2 :]) * turns
        return np.concatenate([pairs.real, pairs.imag], axis=-1)

    x = w["embed_tokens"][tokens]
    for layer in (f"layers.{i}" for i in range(LAYERS)):
        y = normalize(x, f"{layer}.input_layernorm")
        heads = (w[f"{layer}.self_attn.{n}_proj"].reshape(-1, SIZE, HIDDEN) for n in "qkv")
        q, k, v = (y @ matrices.mT for matrices in heads)
        cache.append((rotate(k), v))
        k, v = np.repeat(cache[-1], HEADS // SHARED_HEADS, axis=1)
        shares = np.tril(np.exp(rotate(q) @ k.mT / SIZE**0.5))
        mixed = np.hstack(shares / shares.sum(axis=-1, keepdims=True) @ v)
        x = x + mixed @ w[f"{layer}.self_attn.o_proj"].T
        y = normalize(x, f"{layer}.post_attention_layernorm")
        gate, up = (y @ w[f"{layer}.mlp.{n}_proj"].T for n in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ w[f"{layer}.mlp.down_proj"].T
    return normalize(x, "norm") @ w["embed_tokens"].T, np.array(cache)


@pytest.mark.parametrize(
    ("width", "dtype", "step"),
    [
        ("float32", np.float32, 0),
        ("bfloat16", ml_dtypes.bfloat16, 2**-8),
        ("int8", np.int8, 1 / 253),
        ("int4", np.uint8, 1 / 7.9),
    ],
)
def test_each_width_generates_what_numpy_does(folder, weights, width, dtype, step):
    model = chat.Llama(str(folder), width, length=50)
    assert model.weights["layers.1.mlp.down_proj"][0].dtype == dtype
    stored = {name: decode(*parts) for name, parts in model.weights.items()}
    for name, w in weights.items():
        assert (abs(stored[name] - w) <= step * abs(w).max(axis=-1, keepdims=True)).all(), name
        assert np.linalg.norm(stored[name] - w) <= step * np.linalg.norm(w) * 3, name

    cache = [*model.cache]
    for count in 7, 2, 33:
        for array in cache:
            array.fill(np.nan)
        prompt = np.random.default_rng(count).integers(VOCABULARY, size=count).tolist()
        answer = [*itertools.islice(model.generate(prompt), 12)]
        tokens = prompt + answer[:-1]
        scores, expected = compute_scores(stored, tokens)
        assert answer == scores[count - 1 :].argmax(axis=1).tolist()
        assert len(set(answer)) > 3
        filled, rest = np.split(np.array(cache), [len(tokens)], axis=3)
        np.testing.assert_allclose(filled, expected, atol=1e-3)
        assert np.isnan(rest).all()
    assert len([*model.generate(prompt)]) == 50 - len(prompt) + 1
    assert model.predict.compile_count == 2


def test_a_step_touches_only_the_filled_part_of_the_cache(folder):
    model = chat.Llama(str(folder), length=100_000)
    report = tz.profile(model.predict, np.array([5]), 10, model.cache)
    assert sum(kernel.bytes for kernel in report.kernels) < model.cache[0].nbytes / 10


def test_the_benchmark_scores_the_tokens_after_the_context(folder, weights):
    tokens = np.random.default_rng(0).integers(VOCABULARY, size=CHUNK)
    scores = compute_scores(weights, tokens)[0]
    totals = np.log(np.exp(scores).sum(axis=1))
    losses = [totals[i] - scores[i, tokens[i + 1]] for i in range(CONTEXT, CHUNK - 1)]
    loss = WithTazza(str(folder), "float32", []).find_loss(tokens)
    assert loss == pytest.approx(np.mean(losses), rel=1e-4)


def run_main(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["chat.py", *map(str, arguments)])
    chat.main()


def test_the_command_prints_the_answer(folder, weights, monkeypatch, capsys):
    run_main(monkeypatch, "Où ?", "--model", folder, "--tokens", 20)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokens = tokenizer.encode(chat.TEMPLATE.format("Où ?")).ids
    for _ in range(20):
        tokens.append(compute_scores(weights, tokens)[0][-1].argmax())
    # The stream holds back bytes that may yet become a character.
    expected = tokenizer.decode(tokens[-20:]).rstrip("\N{REPLACEMENT CHARACTER}")
    assert expected
    assert capsys.readouterr().out == expected + "\n"


def test_bytes_that_are_no_text_become_question_marks(folder, monkeypatch, capsys):
    run_main(monkeypatch, "Why?", "--model", folder, "--tokens", 9)
    expected = capsys.readouterr().out
    run_main(monkeypatch, "Why\udcff", "--model", folder, "--tokens", 9)
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("model.safetensors", lambda data: data[:-1], "is cut short"),
        ("model.safetensors", lambda data: b"version https://git-lfs", "not in the safetensors"),
        ("config.json", lambda data: b'{"model_type": "gpt2"}', "has model_type = gpt2"),
        ("config.json", lambda data: data.replace(b"default", b"yarn"), "has rope_type = yarn"),
        ("config.json", lambda data: b"{}", "because of 'hidden_size'"),
        ("config.json", lambda data: data.replace(b'layers": 2', b'layers": 3'), "'layers.2."),
        ("config.json", lambda data: data.replace(b'heads": 2', b'heads": 4'), "broadcast"),
        ("model.safetensors", lambda data: b"", "is cut short"),
        ("tokenizer.json", lambda data: data[:-9], "Tokenizer"),
    ],
)
def test_a_bad_model_is_named(folder, tmp_path, monkeypatch, name, spoil, message):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes(spoil((folder / name).read_bytes()))
    with pytest.raises(SystemExit, match=message):
        run_main(monkeypatch, "--model", tmp_path)
